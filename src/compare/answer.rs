//! A structural comparison of two answers, as the user got them. It carries renamed ids from one call to the next.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;
use std::time::Duration;

use heck::ToSnakeCase;
use jiff::tz::TimeZone;
use regex::Regex;
use serde_json::{Value, json};

use crate::event::Time;
use crate::event::placeholder::{placeholder_in, without_names};
use crate::event::secret::looks_random;
use crate::protocol::Json;
use crate::protocol::json::{object, plain, walk, walk_mut};
use crate::protocol::text::pattern;
use crate::session::leads::continuation;
use crate::session::{Call, Outcome};

/// Clocks differ a little, and many timestamps are cut to whole seconds.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

/// A timestamp, or else a run of the characters that ids are made of.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)\w{3}, \d\d? \w{3} \d{4} \d\d:\d\d:\d\d (?:GMT|[+-]\d{4})|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?|\d{10}\.\d+|[\w-]+=*",
    )
});

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// Such as `structuredContent.items[2].id`.
    pub path: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

/// How many differences passed, by kind.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerated {
    pub timestamps: usize,
    pub ids: usize,
    pub ignored: usize,
    /// Values that the recording holds only a placeholder for, and so cannot be compared.
    pub secrets: usize,
}

#[derive(Default)]
pub struct Comparer {
    is_strict: bool,
    ignored: globset::GlobSet,
    /// Random-looking ids, old to new and new to old. One that stayed the same maps to itself.
    forward: HashMap<String, String>,
    backward: HashMap<String, String>,
    /// Timestamps that passed, which later answers may repeat.
    stamps: HashMap<String, String>,
    /// Handles that changed without looking random. They are reported, and still carried into later requests.
    handles: HashMap<String, Handle>,
    /// The tool whose answers are being compared.
    subject: String,
    spans: [(Time, Time); 2],
    /// For timestamps that name no zone, which may be local as well as UTC.
    local_zone: Option<TimeZone>,
    pub tolerated: Tolerated,
}

struct Handle {
    /// The key that it came under.
    key: String,
    /// The tool and the path that it came from.
    origin: String,
    fresh: Value,
}

impl Handle {
    /// A small number is many things' id, so it is carried only to an argument that is named like its source.
    fn belongs_at(&self, key: &str, text: &str) -> bool {
        let key = key.to_snake_case();
        let is_its_id = self.key == "id" && key.strip_suffix("_id").is_some_and(|noun| self.origin.contains(noun));
        let is_its_position = continuation(&self.key).is_some_and(|stem| key.contains(&stem) || stem.contains(&key));
        self.key == key || is_its_id || is_its_position || text.len() >= 6 && is_handle(&key)
    }
}

/// An answer without what only reflects the era.
pub fn essence(outcome: &Outcome) -> Value {
    match outcome {
        Outcome::Ok(result) | Outcome::ToolError(result) => {
            let mut result = result.value().clone();
            if let Some(members) = result.as_object_mut() {
                let of_era = |key: &str| matches!(key, "_meta" | "resultType" | "ttlMs" | "cacheScope");
                members.retain(|key, value| !of_era(key) && (key != "isError" || *value != false));
            }
            for tool in result.get_mut("tools").and_then(Value::as_array_mut).into_iter().flatten() {
                tool.as_object_mut().map(|members| members.shift_remove("execution"));
            }
            result
        }
        Outcome::ProtocolError(error) => {
            let mut error = error.value().clone();
            // 2026-07-28 renumbered "resource not found".
            if error["code"] == -32002 {
                error["code"] = crate::protocol::code::INVALID_PARAMS.into();
            }
            object([("error", error)])
        }
        Outcome::NoAnswer(failure) => json!({ "no answer": failure.message }),
    }
}

impl Comparer {
    /// A path matches at any depth unless it starts with `$.`, and covers all below it. `*` stands for one step.
    pub fn new(is_strict: bool, ignored: &[String], local_zone: TimeZone) -> Result<Self, globset::Error> {
        let mut set = globset::GlobSetBuilder::new();
        for path in ignored {
            let start = if path.starts_with('$') { "{,structuredContent/,content/*/text/}" } else { "**/" };
            let steps = slashed(path.trim_start_matches(['$', '.']));
            for glob in [format!("{start}{steps}"), format!("{start}{steps}/**")] {
                set.add(globset::GlobBuilder::new(&glob).literal_separator(true).empty_alternates(true).build()?);
            }
        }
        Ok(Self { is_strict, ignored: set.build()?, local_zone: Some(local_zone), ..Self::default() })
    }

    pub fn calls(&mut self, old: &Call, new: &Call) -> Vec<Difference> {
        let span = |call: &Call| (call.started, call.ended.unwrap_or(call.started));
        self.spans = [span(old), span(new)];
        self.subject = old.request.subject().to_owned();
        let chosen = random_words(&old.request.params);
        let [old, new] = [old, new].map(|call| call.outcome().map(essence).unwrap_or_default());
        // Neither an id that the caller chose nor one that is in both answers has been renamed.
        for word in random_words(&old).intersection(&random_words(&new)).chain(&chosen) {
            if !self.forward.contains_key(word) && !self.backward.contains_key(word) {
                self.rename(word, word);
            }
        }
        let mut differences = Vec::new();
        self.values("", Some(&old), Some(&new), &mut differences);
        differences
    }

    /// Declares that `old` goes by `new` from now on.
    fn rename(&mut self, old: &str, new: &str) {
        self.forward.insert(old.to_owned(), new.to_owned());
        self.backward.insert(new.to_owned(), old.to_owned());
    }

    /// Puts what the server issued this time in place of what it issued then.
    pub fn carry(&self, params: &mut Value) {
        walk_mut("", params, &mut |key, value| {
            if !value.is_string() && !value.is_number() {
                return;
            }
            let text = plain(value).into_owned();
            if let Some(Handle { fresh: handle, .. }) =
                self.handles.get(&text).filter(|handle| handle.belongs_at(key, &text))
            {
                *value = if value.is_string() { plain(handle).into_owned().into() } else { handle.clone() };
            } else if value.is_string() {
                let renamed = |word: &str| self.forward.get(word).or(self.stamps.get(word)).cloned();
                let by_word = || {
                    WORD.replace_all(&text, |found: &regex::Captures<'_>| {
                        renamed(&found[0]).unwrap_or_else(|| found[0].to_owned())
                    })
                    .into_owned()
                };
                *value = renamed(&text).unwrap_or_else(by_word).into();
            }
        });
    }

    fn values(&mut self, path: &str, old: Option<&Value>, new: Option<&Value>, differences: &mut Vec<Difference>) {
        let key = path.rsplit('.').next().unwrap_or_default().split('[').next().unwrap_or_default();
        let embedded =
            |value: Option<&Value>| value?.as_str().and_then(Json::embedded).filter(|json| !json.is_too_deep());
        match (old, new) {
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                let mut added: Vec<&String> = new.keys().filter(|name| !old.contains_key(*name)).collect();
                let below = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
                for (name, member) in old {
                    // A map may be keyed by ids.
                    let is_renamed = !new.contains_key(name)
                        && added
                            .first()
                            .is_some_and(|other| may_be_id("id", name, other) && self.words_agree(name, other, true));
                    let twin = if is_renamed { new.get(added.remove(0)) } else { new.get(name) };
                    self.values(&below(name), Some(member), twin, differences);
                }
                added.into_iter().for_each(|name| self.values(&below(name), None, new.get(name), differences));
                return;
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) => {
                for index in 0..old.len().max(new.len()) {
                    self.values(&format!("{path}[{index}]"), old.get(index), new.get(index), differences);
                }
                return;
            }
            _ => {}
        }
        if let Some((old, new)) = embedded(old).zip(embedded(new)) {
            return self.values(path, Some(old.value()), Some(new.value()), differences);
        }
        if old.zip(new).is_some_and(|(old, new)| self.scalars_agree(key, old, new)) {
            return;
        }
        if let Some((old, new)) = old.zip(new).filter(|(old, new)| is_handle(key) && !old.is_null() && !new.is_null()) {
            let origin = format!("{} {path}", self.subject).to_snake_case();
            self.handles.entry(plain(old).into_owned()).or_insert_with(|| Handle {
                key: key.to_snake_case(),
                origin,
                fresh: new.clone(),
            });
        }
        if self.ignored.is_match(slashed(path)) {
            self.tolerated.ignored += 1;
        } else {
            differences.push(Difference { path: path.to_owned(), old: old.cloned(), new: new.cloned() });
        }
    }

    fn scalars_agree(&mut self, key: &str, old: &Value, new: &Value) -> bool {
        let (Value::String(old), Value::String(new)) = (old, new) else {
            let are_numbers = old.is_number() && new.is_number();
            return old == new
                || are_numbers
                    && (is_same_number(old, new) || self.words_agree(&old.to_string(), &new.to_string(), false));
        };
        self.tolerated.secrets += usize::from(placeholder_in(old).is_some());
        let (old, new) = (without_names(old), without_names(new));
        // A cursor is opaque by definition, and often one run of base64.
        let is_opaque = |text: &str| {
            looks_random(text)
                && (is_handle(key)
                    || text.contains(['/', '+', '.'])
                        && text.len() >= 20
                        && !text.contains("//")
                        && text.ends_with('='))
        };
        if self.forward.contains_key(old.as_ref())
            || is_opaque(&old) && is_opaque(&new) && WORD.find(&old).is_none_or(|word| word.len() != old.len())
        {
            return self.words_agree(&old, &new, true);
        }
        let mut agree = WORD.split(&old).eq(WORD.split(&new));
        let is_aligned = agree;
        for (old, new) in WORD.find_iter(&old).zip(WORD.find_iter(&new)).take_while(|_| is_aligned) {
            agree &= self.words_agree(old.as_str(), new.as_str(), may_be_id(key, old.as_str(), new.as_str()));
        }
        agree
    }

    fn words_agree(&mut self, old: &str, new: &str, is_id: bool) -> bool {
        let known = self.forward.get(old).map(|renamed| renamed == new);
        if known.is_some() || is_id {
            if !known.unwrap_or_else(|| !self.backward.contains_key(new)) {
                return false;
            }
            self.rename(old, new);
            self.tolerated.ids += usize::from(old != new && known.is_none() && !self.is_strict);
        } else if old != new {
            let zone = self.local_zone.as_ref();
            let is_known = self.stamps.get(old).is_some_and(|stamp| stamp == new);
            if !(is_known || is_during(old, self.spans[0], zone) && is_during(new, self.spans[1], zone)) {
                return false;
            }
            self.stamps.insert(old.to_owned(), new.to_owned());
            self.tolerated.timestamps += usize::from(!is_known && !self.is_strict);
        }
        old == new || !self.is_strict
    }
}

fn random_words(value: &Value) -> HashSet<String> {
    let mut words = HashSet::new();
    walk("", value, &mut |_, value| {
        let found = WORD.find_iter(value.as_str().unwrap_or_default()).map(|word| word.as_str());
        words.extend(found.filter(|word| word.len() >= 8 && looks_random(word)).map(str::to_owned));
    });
    words
}

/// Whether two words under a key can be one id, issued twice.
fn may_be_id(key: &str, old: &str, new: &str) -> bool {
    // A short hex id is now and then all digits, so one random-looking side vouches for another of the same shape.
    let is_twin = |random: &str, other: &str| {
        let differs_in_hex =
            |(one, other): (u8, u8)| one == other || one.is_ascii_hexdigit() && other.is_ascii_hexdigit();
        looks_random(random) && random.len() == other.len() && random.bytes().zip(other.bytes()).all(differs_in_hex)
    };
    if old.len() < 8 || !(looks_random(old) && looks_random(new) || is_twin(old, new) || is_twin(new, old)) {
        return false;
    }
    let is_label = |part: &&str| {
        part.len() >= 3
            && !part.bytes().all(|it| it.is_ascii_hexdigit())
            && [u8::is_ascii_lowercase, u8::is_ascii_uppercase].iter().any(|case| part.as_bytes().iter().all(case))
    };
    let labels = |word| {
        [str::split(word, ['-', '_']).next(), str::rsplit(word, ['-', '_']).next()].map(|part| part.filter(is_label))
    };
    let is_relabelled =
        labels(old).into_iter().zip(labels(new)).any(|(old, new)| old.zip(new).is_some_and(|(old, new)| old != new));
    // A digest looks random and is not: it changes when the content does. A short code may be a colour or a model.
    let name = key.to_snake_case();
    let is_digest = name.split('_').any(|word| {
        word.starts_with("sha") && word != "share"
            || ["hash", "checksum", "digest", "md5", "commit", "fingerprint"].contains(&word)
    });
    let is_long_enough = old.len() >= 12
        || old.contains(['-', '_'])
        || is_handle(key)
        || ["text", "message", "uri", "url", "trace", "nonce"].contains(&name.as_str());
    !is_relabelled && !is_digest && is_long_enough
}

/// `1.0` and `1` are one number; two integers that only a float would confuse are not.
fn is_same_number(old: &Value, new: &Value) -> bool {
    let is_decimal = |number: &Value| number.to_string().contains(['.', 'e', 'E']);
    (is_decimal(old) || is_decimal(new)) && old.as_f64() == new.as_f64()
}

fn is_handle(key: &str) -> bool {
    let name = key.to_snake_case();
    let last = name.rsplit('_').next().unwrap_or_default();
    matches!(last, "id" | "ids" | "uuid" | "handle" | "cursor" | "token" | "etag" | "ref")
        || continuation(key).is_some()
}

fn is_during(word: &str, (start, end): (Time, Time), local_zone: Option<&TimeZone>) -> bool {
    let civil = || word.parse::<jiff::civil::DateTime>().ok();
    let in_zone = |zone: &TimeZone| Some(zone.to_timestamp(civil()?).ok()?.as_microsecond());
    let readings = match (
        word.parse::<jiff::Timestamp>().or_else(|_| jiff::fmt::rfc2822::parse(word).map(|it| it.timestamp())),
        word.parse::<f64>(),
    ) {
        (Ok(stamp), _) => vec![stamp.as_microsecond()],
        // Seconds to nanoseconds since the epoch.
        (_, Ok(count)) => [1e6, 1e3, 1.0, 1e-3].map(|scale| (count * scale) as i64).into(),
        _ => local_zone.into_iter().chain([&TimeZone::UTC]).filter_map(in_zone).collect(),
    };
    readings.into_iter().map(Time).any(|time| start <= time.after(CLOCK_SLACK) && time <= end.after(CLOCK_SLACK))
}

/// `a[0].b` as `a/0/b`, for a glob.
fn slashed(path: &str) -> String {
    path.replace("[]", "/*").replace(['[', '.'], "/").replace(']', "").trim_start_matches('/').to_owned()
}
