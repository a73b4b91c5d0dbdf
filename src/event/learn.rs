//! Where the redactor finds secrets: in variables, headers, commands, addresses, text and JSON.

use super::placeholder::{OPENING, placeholders};
use super::redact::{DISTINCTIVE, Redactor};
use super::secret::{is_plain, is_secret, looks_random, sounds_secret};
use crate::protocol::json::tokens;
use crate::protocol::text::pattern;
use percent_encoding::percent_decode_str;
use regex::Regex;
use std::borrow::Cow;
use std::sync::LazyLock;

/// `name=value`, `name: value` and `"name": "value"` at any depth of escaping, or a bearer token.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u:(?<name>[\w-]*(?i:token|key|secret|pass|pwd|auth|credential|cookie|jwt|verifier|assertion|_pat|dsn)[\w-]*))",
        r#"(?:\\*["'] ?: ?\\*["'](?<quoted>[^"'\\]+)|(?<glue>=|: | = )\\*["']?(?:(?i-u:basic|bearer|token) )?(?<bare>[^\s&"'\\,;)]+))"#,
        r"|(?-u:(?i:bearer) (?<bearer>[\w.~+/=-]{12,}))",
    ))
});
/// Apart from the pattern above, where it would read on to the end of a list of addresses after every match.
static URL_LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r#"://(?<login>[^\s/:@"\\]*:(?<password>[^\s"\\]+))@"#));

/// A cheap test that spares most messages the pattern above. It passes over `progressToken`.
pub(super) static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)(?:^|(?u:[^s]|[^s]s|[^e]ss|[^r]ess))token|key|secret|pass|pwd|auth|credential|cookie|bearer|jwt|verifier|_pat|dsn|@",
    )
});

impl Redactor {
    /// Takes note of an environment variable. One that the user `gave` is a secret also if it looks random.
    pub fn learn_variable(&mut self, name: &str, value: &str, gave: bool) {
        let is_generated = || {
            !value.contains([' ', '/', '{'])
                && looks_random(&value.replace(|letter: char| "!#$%&*,;?@^".contains(letter), ""))
        };
        if is_secret(name, value) && !is_path(value) || gave && (looks_random(value) || is_generated()) {
            self.add(name, value);
        } else if gave {
            self.learn_url(value);
        } else if value.contains('@') {
            self.learn_from(value);
        }
    }

    pub fn reserve(&mut self, text: &str) {
        self.reserved.extend(placeholders(text).map(str::to_owned));
    }

    /// A secret that was found in a message. Under a reserved name it may be another one, so it gets `NAME.2`.
    fn add_found(&mut self, name: &str, value: &str) {
        let numbered = (2..).map(|number| format!("{name}.{number}"));
        let free = std::iter::once(name.to_owned()).chain(numbered).find(|name| !self.reserved.contains(name));
        self.add(&free.unwrap_or_default(), value);
    }

    pub fn learn_header(&mut self, name: &str, value: &str) {
        let credential = credential_of(value);
        let is_privileged = ["admin", "auth", "key", "token", "secret", "session", "sign"]
            .iter()
            .any(|word| name.to_lowercase().contains(word));
        if !credential.is_empty()
            && (sounds_secret(name) || looks_random(credential) || is_privileged && !is_plain(credential))
        {
            self.add(&name.to_lowercase(), credential);
        }
    }

    /// Takes note of `--token VALUE`, `--token=VALUE` and the like in a command line.
    pub fn learn_command(&mut self, words: &[String]) {
        for (index, word) in words.iter().enumerate() {
            let before = index.checked_sub(1).map(|before| &words[before]).filter(|it| !it.contains('='));
            let apart = before.filter(|_| !word.starts_with('-')).map(|option| (option.as_str(), word.as_str()));
            let option = apart.into_iter().chain(word.split_once('=')).find(|(option, _)| option.starts_with('-'));
            let (name, value) = option.map_or(("", word.as_str()), |(it, value)| (it.trim_start_matches('-'), value));
            let ends_in = |words: &[&str]| words.iter().any(|word| name.to_lowercase().ends_with(word));
            // `--auth oauth` is a setting, and `--token abc` is not.
            let is_credential = is_secret(name, value)
                || sounds_secret(name) && ends_in(&["token", "pass", "pwd"])
                || ends_in(&["key", "pat"]) && looks_random(value);
            match (name, value.split_once(':'), value.split_once('=')) {
                ("H" | "header", Some((name, value)), _) => self.learn_header(name, value.trim()),
                ("e" | "env", _, Some((name, value))) => self.learn_variable(name, value, true),
                _ if is_credential && !value.is_empty() && !is_path(value) => {
                    self.add(name, value);
                }
                (_, Some((name, value)), _) if value.starts_with(' ') && sounds_secret(name) => {
                    self.learn_header(name, value.trim())
                }
                _ => self.learn_url(word),
            }
        }
    }

    pub fn learn_url(&mut self, text: &str) {
        self.learn_from(text);
        let Some(url) = url::Url::parse(text).ok().filter(url::Url::has_host) else { return };
        if looks_random(url.username()) {
            self.add("url-user", url.username());
        }
        for (name, value) in url.query_pairs().filter(|(name, value)| sounds_secret(name) || looks_random(value)) {
            self.add(&name, &value);
        }
        // Hosted servers often put the key in the path.
        for part in url.path().split('/').filter(|part| part.len() >= 20 && looks_random(part)) {
            self.add("url-path", part);
        }
    }

    pub(super) fn learn_from(&mut self, text: &str) {
        if !SUSPECT.is_match(text) {
            return;
        }
        let logins = text.contains('@').then(|| URL_LOGIN.captures_iter(text)).into_iter().flatten();
        for found in logins.chain(CREDENTIAL.captures_iter(text)) {
            let group = |name| found.name(name).map(|group| group.as_str());
            let (name, value) = match (group("name"), group("bearer"), group("login").zip(group("password"))) {
                (Some(name), ..) => {
                    let value = credential_of(group("quoted").or(group("bare")).unwrap_or_default());
                    // Prose and source code name secrets all the time, without holding one.
                    let may_be_a_word = group("quoted").is_some()
                        || group("glue") == Some("=")
                            && name.to_lowercase().ends_with("password")
                            && !value.contains(['.', '_']);
                    if !is_secret(name, value) || is_plain(value) && !may_be_a_word {
                        continue;
                    }
                    (name.trim_start_matches('-'), value)
                }
                (_, Some(token), _) if looks_random(token) => ("bearer", token),
                // Digits and a slash are a port and a path.
                (.., Some((_, password)))
                    if password.trim_start_matches(|it: char| it.is_ascii_digit()).starts_with('/') =>
                {
                    continue;
                }
                (.., Some((login, password))) => {
                    ("url-password", if password.len() < DISTINCTIVE { login } else { password })
                }
                _ => continue,
            };
            if value.len() >= 4 && !value.contains(OPENING) && !value.starts_with(['<', '$', '{']) {
                self.add_found(name, &percent_decode_str(value).decode_utf8_lossy());
                self.add_found(name, value);
            }
        }
    }

    pub(super) fn learn_members(&mut self, text: &str, depth: usize) {
        // Lists of headers and variables put the name in one member and the value in the next.
        let mut label = Cow::Borrowed("");
        for (key, token) in strings(text) {
            let value = decode(token);
            let name = if key == "value" { label.as_ref() } else { key };
            let is_candidate = token.starts_with('"') || name.to_lowercase().ends_with("password");
            if is_candidate
                && !value.contains(OPENING)
                && SUSPECT.is_match(name)
                && is_secret(name, credential_of(&value))
            {
                self.add_found(name, credential_of(&value));
            } else if depth < 3 && SUSPECT.is_match(&value) && crate::protocol::Json::embedded(&value).is_some() {
                self.learn_members(&value, depth + 1);
            } else {
                self.learn_from(&value);
            }
            label = if matches!(key, "name" | "key") { value } else { "".into() };
        }
    }
}

fn is_path(value: &str) -> bool {
    value.starts_with(['/', '~']) && !looks_random(value.trim_start_matches('/')) || value.starts_with("/home/")
}

/// A header's value without its scheme.
pub(super) fn credential_of(value: &str) -> &str {
    let is_scheme = |word: &str| ["bearer", "basic", "token", "apikey"].contains(&word.to_lowercase().as_str());
    value.split_once(' ').filter(|(scheme, _)| is_scheme(scheme)).map_or(value, |(_, rest)| rest.trim())
}

/// The strings and numbers in JSON text, each with the key that it comes under; a key comes under none.
pub(super) fn strings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let (mut tokens, mut key) = (tokens(text).peekable(), "");
    std::iter::from_fn(move || {
        loop {
            let token = tokens.next()?;
            if tokens.peek() == Some(&":") {
                key = token.trim_matches('"');
                // Only a long key can be a secret; a short one that matches is a coincidence.
                if key.len() >= 2 * DISTINCTIVE {
                    return Some(("", token));
                }
            } else if token.starts_with(|first: char| first == '"' || first.is_ascii_digit()) {
                return Some((key, token));
            } else if matches!(token, "]" | "}") {
                key = "";
            }
        }
    })
}

pub(super) fn decode(token: &str) -> Cow<'_, str> {
    match token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.contains('\\') => {
            let with_lone_surrogates = || Some(crate::protocol::Json::parse(token).ok()?.string()?.to_owned());
            serde_json::from_str(token).ok().or_else(with_lone_surrogates).map_or(inner.into(), Cow::Owned)
        }
        inner => inner.unwrap_or(token).into(),
    }
}
