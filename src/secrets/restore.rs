//! Puts secrets back in their placeholders' places, each from the source that it came from or from `--secret`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Secrets;
use super::encoding::{NUMBER, encode};
use super::known::Known;
use super::placeholder::{
    OPENING, Placeholder, Source, escape, placeholder, placeholders, replace_each, unescape,
};
use crate::protocol::json::{rename_keys, walk_mut};

impl Known {
    fn value_for(&self, wanted: &Placeholder<'_>) -> Option<&String> {
        let by_name = |name: &str| {
            let from = |source| self.offered.get(&(source, name.to_owned()));
            from(Source::Flag).or_else(|| match wanted.source {
                Source::Flag => self.flagged.get(name),
                // What this run spots under the same name is another value.
                Source::Traffic | Source::Missing => None,
                source => from(source),
            })
        };
        // `NAME.2` is `NAME` unless it has a value of its own.
        let stem = wanted
            .name
            .rsplit_once('.')
            .filter(|(_, number)| number.parse::<u32>().is_ok());
        by_name(wanted.name)
            .or_else(|| self.reissued.get(wanted.name))
            .or_else(|| by_name(stem?.0))
    }
}

impl Secrets {
    /// Turns a stored value back into what it was. Gives the names of the secrets that this run does not have, whose
    /// placeholders stay and are marked as missing.
    pub fn restore(&self, value: &mut Value) -> BTreeSet<String> {
        self.fill(value, |text| unescape(&text).into_owned())
    }

    /// A recorded answer as this run would have stored it, so that it can be compared with a fresh one.
    pub fn as_stored_now(&self, json: &str) -> String {
        if !json.contains(OPENING) {
            return self.json(json).into_owned();
        }
        let Ok(mut value) = serde_json::from_str(json) else {
            return json.to_owned();
        };
        self.fill(&mut value, |text| text);
        self.json(&value.to_string()).into_owned()
    }

    fn fill(&self, value: &mut Value, finish: impl Fn(String) -> String) -> BTreeSet<String> {
        let mut missing = BTreeSet::new();
        let mut fill_text = |text: &str| {
            finish(replace_each(text, |wanted| {
                let secret = self.snapshot().value_for(wanted).cloned();
                let Some(secret) = secret else {
                    missing.insert(wanted.name.to_owned());
                    return placeholder(wanted.name, Source::Missing, wanted.encoding);
                };
                // Whatever it looks like, it is a secret from now on.
                self.add(wanted.name, &secret, wanted.source);
                escape(&encode(&secret, wanted.encoding)).into_owned()
            }))
        };
        walk_mut("", value, &mut |_, value| {
            rename_keys(value, |key| key.contains(OPENING).then(|| fill_text(key)));
            let Some(text) = value.as_str().filter(|text| text.contains(OPENING)) else {
                return;
            };
            let was_number = placeholders(text)
                .first()
                .is_some_and(|only| only.encoding == NUMBER);
            let filled = fill_text(text);
            *value = match filled.parse() {
                Ok(number) if was_number => Value::Number(number),
                _ => filled.into(),
            };
        });
        missing
    }

    /// Declares that the server gave out `fresh`, a value or this run's placeholder for one, where the recording has the
    /// secret called `recorded`.
    pub fn reissue(&self, recorded: &str, fresh: &str) {
        self.change(|known| {
            let value = replace_each(fresh, |it| {
                known
                    .offered
                    .get(&(it.source, it.name.to_owned()))
                    .cloned()
                    .unwrap_or_default()
            });
            known.add(recorded, &value, Source::Traffic);
            known.reissued.insert(recorded.to_owned(), value);
        });
    }
}
