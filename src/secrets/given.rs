//! The secrets among what the user hands us: variables, headers, addresses, command lines and answers.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Secrets;
use super::known::{Known, stem_of};
use super::look::{is_plain_word, is_stand_in, looks_random};
use super::names::{is_credential, mentions_credential, suggests_credential};
use super::placeholder::Source;
use super::spot::{slots, spotted_in, without_scheme};
use crate::protocol::json::{pairs, walk};

use crate::protocol::text::pattern;

/// A database's address without a scheme: Oracle's `user/password@host` and MySQL's `user:password@tcp(host)`.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^(?:jdbc:[a-z:]+:)?[\w$#-]+[/:]"?(?<password>[^\s/"][^\s"]*?)"?@(?<host>[^@\s]+)$"#)
});
/// What follows the `@` of a package, a repository or an image, which are written the same way.
static VERSION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:[v^~]?\d+(?:\.\w+){0,2}(?:-[\w.]+)?|sha256:.*|[0-9a-f]{7,40}|latest|next|beta|main|master|HEAD)$",
    )
});

#[derive(Clone, Copy, PartialEq)]
pub enum GivenBy {
    /// `-e`, `--env-file` or `-H`.
    Flag,
    Config,
}

impl Secrets {
    pub fn learn_variable(&self, name: &str, value: &str, by: GivenBy) {
        self.change(|known| known.learn_pair(name, value, Source::Variable, by));
    }

    pub fn learn_header(&self, name: &str, value: &str, by: GivenBy) {
        self.change(|known| {
            known.learn_pair(
                &name.to_lowercase(),
                without_scheme(value),
                Source::Header,
                by,
            );
        });
    }

    /// Our own environment, which a server inherits. It is looked at on first use.
    pub fn inherit(&self, variables: Vec<(String, String)>) {
        self.change(|known| known.inherited = variables);
    }

    pub fn learn_url(&self, url: &str) {
        self.change(|known| known.learn_within("", url, Source::Url));
    }

    /// Takes note of `--token VALUE`, `--token=VALUE` and the like, and of credentials within any word.
    pub fn learn_command(&self, words: &[String]) {
        self.change(|known| {
            for (option, value) in options(words) {
                match (option, value.split_once(':'), value.split_once('=')) {
                    ("H" | "header", Some((name, value)), _) => {
                        known.learn_given(
                            &name.to_lowercase(),
                            without_scheme(value.trim()),
                            Source::Option,
                        );
                    }
                    ("e" | "env", _, Some((name, value))) => {
                        known.learn_given(name, value, Source::Option);
                    }
                    ("u" | "user", Some((_, password)), _) if password.parse::<u32>().is_err() => {
                        known.add("password", password, Source::Option);
                    }
                    _ if is_named_secret(option, value) => known.add(option, value, Source::Option),
                    _ => known.learn_within("", value, Source::Option),
                }
            }
        });
    }

    /// Lets `--answer` fill the placeholder of an answer.
    pub fn offer_answer(&self, field: &str, value: &str) {
        self.change(|known| known.offer(field, value, Source::Answer));
    }

    /// Takes note of which fields of the questions in a message ask for a secret.
    pub(super) fn learn_questions(&self, message: &Value) {
        walk("", message, &mut |_, params| {
            let fields: Vec<_> = pairs(&params["requestedSchema"]["properties"]).collect();
            for (name, field) in &fields {
                // With several fields, the question's own words may be about any of them.
                let prose = [&field["description"], &params["message"]]
                    .into_iter()
                    .filter(|_| fields.len() == 1);
                let mut labels = [&field["title"], &field["format"]]
                    .into_iter()
                    .chain(prose)
                    .filter_map(Value::as_str);
                let is_typed = field["enum"].is_null()
                    && field["oneOf"].is_null()
                    && field["type"] != "boolean";
                let is_secret =
                    is_typed && (mentions_credential(name) || labels.any(mentions_credential));
                self.change(|known| {
                    if is_secret {
                        known.asked.insert((*name).clone())
                    } else {
                        known.asked.remove(*name)
                    }
                });
            }
        });
    }
}

/// Each word of a command as a value, with the name of the option that it belongs to, if any.
pub(super) fn options(words: &[String]) -> Vec<(&str, &str)> {
    let mut previous = "";
    let mut options = Vec::new();
    for word in words {
        let (option, value) = match word.split_once('=') {
            Some((option, value)) if word.starts_with('-') => (option, value),
            _ if previous.starts_with('-') && !previous.contains('=') && !word.starts_with('-') => {
                (previous, &**word)
            }
            _ => ("", &**word),
        };
        options.push((option.trim_start_matches('-'), value));
        previous = word;
    }
    options
}

fn is_named_secret(name: &str, value: &str) -> bool {
    let is_switch = ["true", "false", "none", "null", "0", "1"]
        .iter()
        .any(|word| value.eq_ignore_ascii_case(word));
    let is_path =
        value.starts_with(['/', '~', '.']) && !looks_random(value.trim_start_matches('/'));
    if is_switch || is_path || is_stand_in(value) {
        return false;
    }
    is_credential(name) || suggests_credential(name) && looks_random(value)
}

impl Known {
    fn learn_pair(&mut self, name: &str, value: &str, source: Source, by: GivenBy) {
        self.offer(name, value, source);
        if by == GivenBy::Flag {
            self.flagged.insert(stem_of(name), value.to_owned());
        }
        self.learn_given(name, value, source);
    }

    /// Names are a poor guide, so a random-looking value that was handed over on purpose is a secret under any name.
    fn learn_given(&mut self, name: &str, value: &str, source: Source) {
        if is_named_secret(name, value) || looks_random(value) || name == "cookie" {
            self.add(name, value, source);
        } else {
            self.learn_within(name, value, source);
        }
    }

    pub(super) fn learn_inherited(&mut self) {
        for (name, value) in std::mem::take(&mut self.inherited) {
            if is_named_secret(&name, &value) {
                self.add(&name, &value, Source::Variable);
                continue;
            }
            for (part, secret) in spotted_in(&value) {
                let name = if secret == value {
                    name.clone()
                } else {
                    format!("{name}-{part}")
                };
                self.add(&name, &secret, Source::Variable);
            }
        }
    }

    /// The credentials inside a value, such as an address. They are named after `holder`, if it has a name.
    fn learn_within(&mut self, holder: &str, text: &str, source: Source) {
        let mut found = spotted_in(text);
        // The user wrote this, so there is no sample text or source code to tell a credential from.
        let named = slots(text)
            .into_iter()
            .map(|slot| (slot.name, &text[slot.range]));
        found.extend(
            named
                .filter(|(name, value)| is_named_secret(name, value))
                .map(|(name, it)| (name.into(), it.into())),
        );
        if let Some(login) = text.contains('@').then(|| LOGIN.captures(text)).flatten()
            && !VERSION.is_match(&login["host"])
            && !is_stand_in(&login["password"])
        {
            found.push(("password".into(), login["password"].into()));
            // A password of one plain word is masked only beside what shows it to be one.
            if is_plain_word(&login["password"]) {
                found.push((
                    "login".into(),
                    text[..text.len() - login["host"].len() - 1].into(),
                ));
            }
        }
        if let Ok(url) = url::Url::parse(text)
            && url.has_host()
        {
            if looks_random(url.username()) {
                found.push(("url-user".into(), url.username().into()));
            }
            found.extend(
                url.query_pairs()
                    .filter(|(_, it)| looks_random(it))
                    .map(|(name, it)| (name.into(), it.into())),
            );
            // Hosted servers often put the key in the path.
            let keys = url
                .path()
                .split('/')
                .filter(|part| part.len() >= 20 && looks_random(part));
            found.extend(keys.map(|key| ("url-path".into(), key.into())));
        }
        for (name, value) in found {
            let name = if holder.is_empty() {
                name
            } else {
                format!("{holder}-{name}")
            };
            self.add(&name, &value, source);
        }
    }
}
