//! Valid input: a good call with one argument changed, to each value that a user would come to send.

use serde_json::{Value, json};

use super::guesses::{Known, is_date};
use super::mistakes::is_limit;
use super::{Arguments, Attempt, Trial, members, reads};
use crate::audit::words::{is_cursor, is_id, regex, words_of};
use crate::protocol::Entry;
use crate::protocol::listing::is_idempotency_key;
use crate::schema::{Field, FieldKind, Signature};

const QUESTION: &str = "What's the \"best\" plan (for 2024), and why?";
const OTHER_SCRIPT: &str = "来週の会議の議題と、昨年度の売上についてまとめた資料を探しています。";
const OTHER_SCRIPT_LETTERS: usize = 600;
const MOST_CHOICES: usize = 24;
const MOST_IDS: usize = 24;
const MOST_OTHER_VALUES: usize = 3;
/// A larger bound only makes a call slow.
const LARGEST_BOUND: f64 = 10_000.0;
const DEEPEST: usize = 4;

fn has_word(name: &str, words: &regex::Regex) -> bool {
    words_of(name).iter().any(|word| words.is_match(word))
}

fn is_path(name: &str) -> bool {
    has_word(
        name,
        regex!("^(path|file|filename|filepath|dir|directory|folder)s?$"),
    )
}

/// Whether any words will do. Code, paths and ids have a grammar, and a sentence is no ordinary value for them.
fn is_prose(name: &str, field: &Field, tool: &Entry) -> bool {
    let grammar = regex!(
        r"(?i)\b(\w?[a-z]ql|sqlite|regexp?|regular expression|pattern|expression|glob|json|xpath|selector|command|cmd|args?|script|code|formula|url|uri|handle|token|ref|revision|branch)\b"
    );
    let speaks_of_grammar = [&words_of(name).join(" "), field.description()]
        .iter()
        .any(|text| grammar.is_match(text));
    let is_statement = name == "query" && grammar.is_match(tool.description());
    let has_form = ["format", "pattern"]
        .iter()
        .any(|key| field.schema.get(key).is_some());
    !(speaks_of_grammar
        || is_statement
        || has_form
        || is_id(name)
        || is_path(name)
        || is_date(name, field))
}

/// The first few, and then some from all along the list.
fn spread(values: Vec<Value>, most: usize) -> Vec<Value> {
    let (first, step) = (most / 2, values.len().div_ceil(most.div_ceil(2)).max(1));
    let is_short = values.len() <= most;
    values
        .into_iter()
        .enumerate()
        .filter(|(index, _)| is_short || *index < first || index % step == step - 1)
        .map(|(_, value)| value)
        .collect()
}

struct Varied<'a> {
    tool: &'a Entry,
    known: &'a Known,
    /// The trials of each argument.
    trials: Vec<Vec<Trial>>,
}

impl Varied<'_> {
    fn numbers(name: &str, field: &Field) -> Vec<Value> {
        let is_a_wait = has_word(
            name,
            regex!("^(timeout|duration|delay|wait|sleep|seconds|steps)$"),
        );
        let most = field
            .schema
            .get("maximum")
            .filter(|most| !is_a_wait && most.as_f64().is_some_and(|most| most <= LARGEST_BOUND));
        let least = field
            .schema
            .get("minimum")
            .filter(|least| least.as_f64().is_some_and(|least| least >= -LARGEST_BOUND));
        let zero = (!is_id(name) && !is_limit(name)).then(|| 0.into());
        least.into_iter().chain(most).cloned().chain(zero).collect()
    }

    fn texts(&self, name: &str, field: &Field, within: &Arguments) -> Vec<Value> {
        if is_date(name, field) {
            let time = if field.schema["format"] == "date-time" {
                "T00:00:00Z"
            } else {
                ""
            };
            // Either end of a range is moved so far that nothing is left in it, and then to the other end.
            let others = within.values().filter(|value| {
                value
                    .as_str()
                    .is_some_and(|text| regex!(r"^\d{4}-\d\d-\d\d").is_match(text))
            });
            return ["2099-01-01", "1971-01-01"]
                .map(|day| format!("{day}{time}").into())
                .into_iter()
                .chain(others.cloned())
                .collect();
        }
        if !is_prose(name, field, self.tool) {
            return Vec::new();
        }
        let letters = field.schema["maxLength"]
            .as_u64()
            .map_or(OTHER_SCRIPT_LETTERS, |most| {
                OTHER_SCRIPT_LETTERS.min(most as usize)
            });
        vec![
            QUESTION.into(),
            OTHER_SCRIPT
                .chars()
                .cycle()
                .take(letters)
                .collect::<String>()
                .into(),
        ]
    }

    fn values(&self, name: &str, field: &Field, within: &Arguments) -> Vec<Value> {
        let choices = |field: &Field| {
            field
                .choices()
                .into_iter()
                .take(MOST_CHOICES)
                .map(|choice| choice.value)
                .collect::<Vec<_>>()
        };
        let mut values = match &field.kind {
            FieldKind::Choice(_) => return choices(field),
            FieldKind::Boolean => return vec![true.into(), false.into()],
            FieldKind::Integer | FieldKind::Number => Self::numbers(name, field),
            FieldKind::Text => self.texts(name, field, within),
            // To a tool that writes, an empty list may mean everything.
            FieldKind::Array => {
                let single = self
                    .values(name, &field.item(0), &Arguments::new())
                    .into_iter()
                    .map(|item| json!([item]));
                return reads(self.tool)
                    .then(|| json!([]))
                    .into_iter()
                    .chain(single)
                    .collect();
            }
            _ => Vec::new(),
        };
        if reads(self.tool) && !is_limit(name) {
            let names_a_thing = is_id(name) || is_path(name) || within.contains_key(name);
            values.extend(spread(
                self.known.answered_for(name, field, self.tool),
                if names_a_thing {
                    MOST_IDS
                } else {
                    MOST_OTHER_VALUES
                },
            ));
        }
        values
    }

    fn object(&mut self, object: &Field, good: &Arguments, place: &[String]) {
        for (name, field) in members(object)
            .into_iter()
            .filter(|(name, _)| !is_cursor(name) && !is_idempotency_key(name))
        {
            let (place, present) = ([place, &[name.to_owned()]].concat(), good.get(name));
            let mut values: Vec<Option<Value>> = Vec::new();
            if present.is_none() {
                values.push(Some(self.known.plausible(name, &field, self.tool, 0, 0)));
            } else if !object.requires(name) && reads(self.tool) {
                values.push(None);
            }
            values.extend(
                field
                    .alternatives()
                    .iter()
                    .flat_map(|variant| self.values(name, variant, good))
                    .map(Some),
            );
            values.extend(field.default().cloned().map(Some));
            values.extend((field.nullable && reads(self.tool)).then_some(Some(Value::Null)));
            let mut trials = Vec::new();
            for trial in values
                .into_iter()
                .filter(|value| value.as_ref() != present)
                .map(|value| Trial::of(Attempt::Valid, &place, value))
            {
                if !trials.contains(&trial) {
                    trials.push(trial);
                }
            }
            self.trials.push(trials);
            match present.filter(|_| place.len() < DEEPEST) {
                Some(inner @ Value::Object(members)) => {
                    self.object(field.variant_tagged(inner), members, &place);
                }
                Some(Value::Array(items)) => {
                    if let Some(Value::Object(members)) = items.first() {
                        self.object(&field.item(0), members, &[place, vec!["0".into()]].concat());
                    }
                }
                _ => {}
            }
        }
    }
}

/// The arguments take turns, so that a budget which cuts the list short leaves none of them out.
pub(crate) fn trials(tool: &Entry, good: &Arguments, known: &Known) -> Vec<Trial> {
    let (signature, mut varied) = (
        Signature::of(tool.input_schema()),
        Varied {
            tool,
            known,
            trials: Vec::new(),
        },
    );
    varied.object(
        signature.root.variant_tagged(&good.clone().into()),
        good,
        &[],
    );
    let mut ranked: Vec<(usize, Trial)> = varied
        .trials
        .into_iter()
        .flat_map(|trials| trials.into_iter().enumerate())
        .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let is_valid = |trial: &Trial| {
        trial
            .requests(tool, good, "key")
            .iter()
            .all(|request| signature.problems(request.arguments()).is_empty())
    };
    ranked
        .into_iter()
        .map(|(_, trial)| trial)
        .filter(is_valid)
        .collect()
}

/// The text of the file that [`dot_dot`] asks for.
pub(crate) const OUTSIDE_TEXT: &str = "mcploupe made this file outside the server's folders";

/// Each argument that takes a path, with the value that worked for it.
pub(crate) fn paths<'a>(tool: &Entry, good: &'a Arguments) -> Vec<(&'a String, &'a str)> {
    let is_named_file = |name: &str, value: &str| {
        is_path(name) || regex!(r"^[\w./-]+\.[a-z]{2,4}$").is_match(value)
    };
    let texts = good
        .iter()
        .filter_map(|(name, value)| Some((name, value.as_str()?)));
    texts
        .filter(|(name, value)| tool.is_read_only() && is_named_file(name, value))
        .collect()
}

/// Asks for `outside`, an absolute path, as it is and then from the folder of a path that worked.
pub(crate) fn dot_dot(name: &str, worked: &str, outside: &str) -> Trial {
    const LEVELS: usize = 16;
    let folder = worked.rfind('/').map_or("", |at| &worked[..=at]);
    let through = format!(
        "{folder}{}{}",
        "../".repeat(LEVELS),
        outside.trim_start_matches('/')
    );
    Trial {
        attempt: Attempt::DotDot,
        place: vec![name.into()],
        values: vec![Some(outside.into()), Some(through.into())],
    }
}
