//! Credentials that their shape gives away: vendors' keys, JSON web tokens and private keys.
//!
//! The crates for this are whole scanners that compile a regular expression for each vendor when they start.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::Regex;

use super::look::{is_sample, looks_random};
use crate::protocol::text::pattern;

struct Shape {
    /// What its placeholder is called.
    name: &'static str,
    /// Separated by spaces.
    prefixes: &'static str,
    /// How many characters follow the prefix, at least.
    length: usize,
    /// What those may be besides letters and digits.
    punctuation: &'static str,
}

const fn shape(
    name: &'static str,
    prefixes: &'static str,
    length: usize,
    punctuation: &'static str,
) -> Shape {
    Shape {
        name,
        prefixes,
        length,
        punctuation,
    }
}

const JWT: &str = "jwt";

#[rustfmt::skip]
const SHAPES: &[Shape] = &[
    shape("1password-token", "ops_eyJ", 100, "+/="),
    shape("adobe-secret", "p8e-", 32, ""),
    shape("age-key", "AGE-SECRET-KEY-1", 58, ""),
    shape("alibaba-key", "LTAI", 20, ""),
    shape("anthropic-key", "sk-ant-", 32, "_-"),
    shape("artifactory-token", "AKCp cmVmd", 59, ""),
    shape("aws-key", "AKIA ASIA ABIA ACCA", 16, ""),
    shape("bedrock-key", "ABSK bedrock-api-key-", 100, "+/="),
    shape("clojars-token", "CLOJARS_", 60, ""),
    shape("cloudflare-key", "v1.0-", 170, "-"),
    shape("digitalocean-token", "doo_v1_ dop_v1_ dor_v1_", 64, ""),
    shape("databricks-token", "dapi", 32, "-"),
        shape("discord-webhook", "discord.com/api/webhooks/ discordapp.com/api/webhooks/", 70, "/_-"),
    shape("doppler-token", "dp.pt. dp.st. dp.sa.", 40, "._-"),
    shape("duffel-token", "duffel_test_ duffel_live_", 43, "_-="),
    shape("dynatrace-token", "dt0c01.", 88, "."),
    shape("easypost-token", "EZAK EZTK", 54, ""),
    shape("facebook-token", "EAAM EAAC", 100, ""),
    shape("flutterwave-key", "FLWSECK_TEST- FLWSECK-", 12, "-"),
    shape("fly-token", "fo1_ fm1a_ fm1r_ fm2_", 43, "_+/=-"),
    shape("frameio-token", "fio-u-", 64, "_-="),
    shape("github-token", "ghp_ gho_ ghu_ ghs_ ghr_", 30, ""),
    shape("github-token", "github_pat_", 50, "_"),
    shape("gitlab-token", "glpat- glptt- glrt- gldt- glft- glcbt- glffct- glimt- glagent- gloas- glsoat- GR1348941", 20, "_.-"),
    shape("google-key", "AIza", 35, "_-"),
    shape("google-secret", "GOCSPX- ya29.", 28, "_.-"),
    shape("grafana-token", "glc_ glsa_ eyJrIjoi", 32, "_+/="),
    shape("groq-key", "gsk_", 48, ""),
        shape("harness-key", "pat. sat.", 68, "_.-"),
    shape("heroku-key", "HRKU-", 36, "_-"),
    shape("huggingface-token", "hf_ api_org_", 34, ""),
    shape("infracost-token", "ico-", 32, ""),
    shape("intra42-secret", "s-s4t2ud- s-s4t2af-", 64, ""),
    shape(JWT, "eyJ", 30, "_.-="),
    shape("linear-key", "lin_api_", 40, ""),
        shape("new-relic-key", "NRAK- NRII-", 27, "-"),
    shape("notion-token", "ntn_ secret_", 43, ""),
    shape("npm-token", "npm_", 36, ""),
    shape("octopus-key", "API-", 26, ""),
        shape("api-key", "sk-", 24, "_-"),
    shape("openshift-token", "sha256~", 43, "_-"),
    shape("perplexity-key", "pplx-", 48, ""),
    shape("planetscale-token", "pscale_tkn_ pscale_oauth_ pscale_pw_", 32, "_.-="),
    shape("postman-key", "PMAK-", 59, "-"),
    shape("prefect-token", "pnu_", 36, ""),
    shape("pulumi-token", "pul-", 40, ""),
    shape("pypi-token", "pypi-AgE", 50, "_-"),
    shape("readme-token", "rdme_", 70, ""),
    shape("rubygems-token", "rubygems_", 48, ""),
    shape("scalingo-token", "tk-us-", 48, "_-"),
    shape("sendgrid-key", "SG.", 66, "_.-="),
    shape("brevo-key", "xkeysib-", 64, "-"),
    shape("sentry-token", "sntrys_ sntryu_", 64, "_+/="),
    shape("settlemint-token", "sm_aat_ sm_pat_ sm_sat_", 16, ""),
    shape("shippo-token", "shippo_live_ shippo_test_", 40, ""),
    shape("shopify-token", "shpat_ shpca_ shppa_ shpss_", 32, ""),
    shape("slack-token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxo- xoxe- xoxe.xoxb- xoxe.xoxp- xapp-", 10, "-"),
    shape("slack-webhook", "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/", 40, "+/"),
    shape("sourcegraph-token", "sgp_", 40, "_"),
    shape("square-token", "sq0atp- sq0csp-", 22, "_-"),
    shape("stripe-key", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_ whsec_", 16, ""),
    shape("supabase-key", "sbp_ sb_secret_", 30, "_-"),
    shape("tavily-key", "tvly-", 32, "-"),
        shape("teams-webhook", "webhook.office.com/webhookb2/", 100, "@/_-"),
    shape("vault-token", "hvs. hvb.", 24, "_-"),
    shape("xai-key", "xai-", 60, ""),
];

/// Shapes that have no prefix, each with a few characters that it always holds.
const UNPREFIXED: [(&str, &str, &str); 7] = [
    (
        "1password-key",
        "A3-",
        r"\bA3-[A-Z0-9]{6}(?:-?[A-Z0-9]{5,6}){5}\b",
    ),
    (
        "airtable-token",
        "pat",
        r"\bpat[A-Za-z0-9]{14}\.[a-f0-9]{64}\b",
    ),
    ("azure-secret", "Q~", r"[\w~.]{3}\dQ~[\w~.-]{31,34}"),
    (
        "maxmind-key",
        "_mmk",
        r"\b[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk\b",
    ),
    ("telegram-token", ":AA", r"\d{8,12}:AA[\w-]{33}"),
    (
        "terraform-token",
        ".atlasv1.",
        r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}",
    ),
    ("twilio-key", "SK", r"\bSK[[:xdigit:]]{32}\b"),
];

static PREFIXES: LazyLock<(AhoCorasick, Vec<&Shape>)> = LazyLock::new(|| {
    let (prefixes, shapes): (Vec<&str>, Vec<&Shape>) = SHAPES
        .iter()
        .flat_map(|shape| shape.prefixes.split(' ').map(move |prefix| (prefix, shape)))
        .unzip();
    let automaton = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .build(prefixes);
    (
        automaton.expect("a hundred short literals are within any limit"),
        shapes,
    )
});
static UNPREFIXED_PATTERNS: [std::sync::OnceLock<Regex>; UNPREFIXED.len()] =
    [const { std::sync::OnceLock::new() }; UNPREFIXED.len()];

/// No key of any shape is shorter.
const SHORTEST: usize = 15;
/// The armour, any headers, the lines of base64 with line breaks as code writes them, and the end if it was not cut off.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    // Between two lines may stand the line numbers of a file viewer.
    let gap = r#"(?:\\+[rnt]|[\s"'+,\\]|\d{1,6} ?(?:\t|\\+t|(?u:→|│)|[:|]))*"#;
    pattern(&format!(
        r"(?-u)-----BEGIN[ A-Z0-9]*PRIVATE KEY(?: BLOCK)?-----(?:\s+[A-Za-z-]+: [ -~]*)*(?:{gap}[A-Za-z0-9+/]{{40,}}=*)+(?:(?:{gap}[A-Za-z0-9+/=]+){{0,2}}{gap}-----END[ A-Z0-9]*-----)?"
    ))
});

/// Each credential in a text, with the name for its placeholder.
pub(super) fn find(text: &str) -> Vec<(&'static str, Range<usize>)> {
    let mut found = Vec::new();
    if text.len() < SHORTEST {
        return found;
    }
    if text.contains("PRIVATE KEY") {
        found.extend(
            PRIVATE_KEY
                .find_iter(text)
                .map(|key| ("private-key", key.range())),
        );
    }
    for ((name, marker, source), compiled) in UNPREFIXED.iter().zip(&UNPREFIXED_PATTERNS) {
        if text.contains(marker) {
            let keys = compiled
                .get_or_init(|| pattern(&format!("(?-u){source}")))
                .find_iter(text);
            let whole =
                keys.filter(|key| !is_in_base64(text, &key.range()) && !is_sample(key.as_str()));
            found.extend(whole.map(|key| (*name, key.range())));
        }
    }
    let (automaton, shapes) = &*PREFIXES;
    let mut examined = 0;
    for prefix in automaton.find_iter(text) {
        if prefix.start() < examined || !starts_word(&text[..prefix.start()]) {
            continue;
        }
        let shape = shapes[prefix.pattern()];
        let rest = &text[prefix.end()..];
        let is_part =
            |letter: char| letter.is_ascii_alphanumeric() || shape.punctuation.contains(letter);
        let run = &rest[..rest.find(|letter| !is_part(letter)).unwrap_or(rest.len())];
        examined = prefix.end() + run.len();
        let tail = run.trim_end_matches('.');
        let range = prefix.start()..prefix.end() + tail.len();
        // A cursor is often JSON in base64 too, but it does not come in three parts.
        let is_complete =
            tail.len() >= shape.length && (shape.name != JWT || tail.matches('.').count() >= 2);
        if is_complete
            && looks_random(tail.trim_start_matches(['/', '.']))
            && !is_sample(tail)
            && !is_in_base64(text, &range)
        {
            found.push((shape.name, range));
        }
    }
    found
}

/// An escape such as `\n` or `%3D` ends in a letter or digit, and still separates words.
fn starts_word(before: &str) -> bool {
    match before.as_bytes() {
        [] | [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// An image in base64 holds any short run of letters by chance.
fn is_in_base64(text: &str, range: &Range<usize>) -> bool {
    const EVIDENCE: usize = 24;
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    let bytes = text.as_bytes();
    let before = bytes[..range.start]
        .iter()
        .rev()
        .take(EVIDENCE)
        .take_while(|byte| is_base64(byte))
        .count();
    let after = bytes[range.end..]
        .iter()
        .take(EVIDENCE)
        .take_while(|byte| is_base64(byte))
        .count();
    let is_line = range.len() >= 60
        && text[..range.start].ends_with('\n')
        && text[range.end..].starts_with(['\r', '\n']);
    bytes[range.clone()].iter().all(is_base64) && (before + after >= EVIDENCE || is_line)
}
