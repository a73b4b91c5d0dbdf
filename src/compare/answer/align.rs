//! Lines two answers up, and gives the pairs of values that are not equal.

use std::collections::{HashMap, VecDeque};
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use imara_diff::{Algorithm, Diff, InternedInput};
use serde_json::{Map, Value};

use super::Rules;
use super::ids::is_id_name;
use super::renames::Renames;
use super::words::{WordKind, split};
use crate::protocol::Json;
use crate::protocol::json::plain;
use crate::secrets::look::looks_random;

pub(super) struct Pair {
    pub path: String,
    /// The name that the values stand under.
    pub key: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

fn embedded(value: &Value) -> Option<Json> {
    value
        .as_str()
        .and_then(Json::embedded)
        .filter(|json| !json.is_too_deep())
}

fn below<T>(
    path: &mut String,
    step: impl std::fmt::Display,
    work: impl FnOnce(&mut String) -> T,
) -> T {
    let length = path.len();
    let _ = write!(path, "{step}");
    let outcome = work(path);
    path.truncate(length);
    outcome
}

pub(super) fn member_step(path: &str, name: &str) -> String {
    if path.is_empty() {
        name.to_owned()
    } else {
        format!(".{name}")
    }
}

/// Calls `visitor` with every value of an answer and its path, also inside strings that hold JSON.
pub(super) fn visit(value: &Value, path: &mut String, visitor: &mut impl FnMut(&str, &Value)) {
    if let Some(json) = embedded(value) {
        return visit(json.value(), path, visitor);
    }
    visitor(path, value);
    match value {
        Value::Object(members) => {
            for (name, member) in members {
                below(path, member_step(path, name), |path| {
                    visit(member, path, visitor);
                });
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                below(path, format_args!("[{index}]"), |path| {
                    visit(item, path, visitor);
                });
            }
        }
        _ => {}
    }
}

pub(super) fn pairs(old: &Value, new: &Value, rules: &Rules, renames: &Renames) -> Vec<Pair> {
    let mut aligner = Aligner {
        rules,
        renames,
        pairs: Vec::new(),
    };
    aligner.values(&mut String::new(), "", Some(old), Some(new));
    aligner.pairs
}

struct Aligner<'a> {
    rules: &'a Rules,
    renames: &'a Renames,
    pairs: Vec<Pair>,
}

impl Aligner<'_> {
    fn values(&mut self, path: &mut String, key: &str, old: Option<&Value>, new: Option<&Value>) {
        match (old, new) {
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                return self.objects(path, old, new);
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) => {
                return self.arrays(path, key, old, new);
            }
            // An id that was renamed earlier must not come back under its old name.
            (Some(old), Some(new)) if is_equal(old, new) && !self.renames.has_id_in(old) => return,
            (Some(old), Some(new)) => {
                if let Some((old, new)) = embedded(old).zip(embedded(new)) {
                    return self.values(path, key, Some(old.value()), Some(new.value()));
                }
            }
            _ => {}
        }
        self.pairs.push(Pair {
            path: path.clone(),
            key: key.to_owned(),
            old: old.cloned(),
            new: new.cloned(),
        });
    }

    fn objects(&mut self, path: &mut String, old: &Map<String, Value>, new: &Map<String, Value>) {
        let only_in = |one: &'_ Map<String, Value>, other: &Map<String, Value>| -> Vec<String> {
            one.keys()
                .filter(|name| !other.contains_key(*name))
                .cloned()
                .collect()
        };
        let (gone, added) = (only_in(old, new), only_in(new, old));
        // A map may be keyed by ids or dates. Such names are paired, and then judged like any two values.
        let [old_keys, new_keys] = [&gone, &added].map(|names| {
            names
                .iter()
                .filter(|name| may_vary(name))
                .collect::<Vec<&String>>()
        });
        let old_values: Vec<&Value> = old_keys.iter().map(|name| &old[*name]).collect();
        let new_values: Vec<&Value> = new_keys.iter().map(|name| &new[*name]).collect();
        let partners = self.partners(&mut format!("{path}.*"), "", &old_values, &new_values);
        let renamed: HashMap<&String, &String> = old_keys
            .iter()
            .zip(partners)
            .filter_map(|(name, partner)| Some((*name, new_keys[partner?])))
            .collect();
        for (name, member) in old {
            below(path, member_step(path, name), |path| {
                let new_name = renamed.get(name).copied().unwrap_or(name);
                if new_name != name {
                    let [old, new] = [name, new_name].map(|name| Some(name.as_str().into()));
                    self.pairs.push(Pair {
                        path: path.clone(),
                        key: String::new(),
                        old,
                        new,
                    });
                }
                self.values(path, name, Some(member), new.get(new_name));
            });
        }
        let taken: std::collections::HashSet<&String> = renamed.into_values().collect();
        for name in added.iter().filter(|name| !taken.contains(name)) {
            below(path, member_step(path, name), |path| {
                self.values(path, name, None, new.get(name));
            });
        }
    }

    fn arrays(&mut self, path: &mut String, key: &str, old: &[Value], new: &[Value]) {
        let partners = if self.rules.unordered.names(path) {
            let [old, new] = [old, new].map(|items| items.iter().collect::<Vec<_>>());
            self.partners(&mut format!("{path}[0]"), key, &old, &new)
        } else if old.len() == new.len() {
            (0..old.len()).map(Some).collect()
        } else {
            self.partners_in_order(&mut format!("{path}[0]"), key, old, new)
        };
        let mut is_taken = vec![false; new.len()];
        for (index, (item, partner)) in old.iter().zip(partners).enumerate() {
            if let Some(partner) = partner {
                is_taken[partner] = true;
            }
            below(path, format_args!("[{index}]"), |path| {
                self.values(path, key, Some(item), partner.map(|at| &new[at]));
            });
        }
        for (index, item) in new
            .iter()
            .enumerate()
            .filter(|(index, _)| !is_taken[*index])
        {
            below(path, format_args!("[{index}]"), |path| {
                self.values(path, key, None, Some(item));
            });
        }
    }

    /// For each old item, its partner among the new, so that an item added in the middle does not shift the rest.
    fn partners_in_order(
        &self,
        path: &mut String,
        key: &str,
        old: &[Value],
        new: &[Value],
    ) -> Vec<Option<usize>> {
        let mut print = |item| self.fingerprint(path, key, item, Likeness::ButForWhatVaries);
        let mut input = InternedInput::default();
        input.update_before(old.iter().map(&mut print));
        input.update_after(new.iter().map(&mut print));
        let (mut partners, mut next) = (Vec::new(), 0);
        for hunk in Diff::compute(Algorithm::Myers, &input).hunks() {
            partners.extend((next..hunk.after.start as usize).map(Some));
            next = hunk.after.end as usize;
            let mut changed = hunk.after.start as usize..next;
            partners.extend(hunk.before.map(|_| changed.next()));
        }
        partners.extend((next..new.len()).map(Some));
        partners
    }

    /// For each old item, its partner among the new: an equal one, else one that differs only in what may vary, else
    /// the next that is left.
    fn partners(
        &self,
        path: &mut String,
        key: &str,
        old: &[&Value],
        new: &[&Value],
    ) -> Vec<Option<usize>> {
        let mut partners = vec![None; old.len()];
        let mut free: Vec<usize> = (0..new.len()).collect();
        for likeness in [Likeness::Equal, Likeness::ButForWhatVaries, Likeness::Any] {
            let mut by_print: HashMap<u64, VecDeque<usize>> = HashMap::new();
            for index in free {
                by_print
                    .entry(self.fingerprint(path, key, new[index], likeness))
                    .or_default()
                    .push_back(index);
            }
            for (item, partner) in old
                .iter()
                .zip(&mut partners)
                .filter(|(_, partner)| partner.is_none())
            {
                let mut carried = (*item).clone();
                crate::protocol::json::walk_mut("", &mut carried, &mut |_, value| {
                    if let Some(fresh) = self.renames.apply(value) {
                        *value = fresh;
                    }
                });
                let print = self.fingerprint(path, key, &carried, likeness);
                *partner = by_print.get_mut(&print).and_then(VecDeque::pop_front);
            }
            free = by_print.into_values().flatten().collect();
            free.sort_unstable();
        }
        partners
    }

    fn fingerprint(&self, path: &mut String, key: &str, value: &Value, likeness: Likeness) -> u64 {
        if likeness == Likeness::Any || self.rules.ignored.names(path) {
            return 0;
        }
        let mut hasher = DefaultHasher::new();
        std::mem::discriminant(value).hash(&mut hasher);
        match value {
            Value::Object(members) => {
                let print = |(name, member): (&String, &Value)| {
                    let print = below(path, member_step(path, name), |path| {
                        self.fingerprint(path, name, member, likeness)
                    });
                    (print != 0).then(|| (name.clone(), print))
                };
                let mut prints: Vec<(String, u64)> = members.iter().filter_map(print).collect();
                prints.sort_unstable();
                prints.hash(&mut hasher);
            }
            Value::Array(items) => {
                let print = |item| {
                    below(path, "[0]", |path| {
                        self.fingerprint(path, key, item, likeness)
                    })
                };
                let mut prints: Vec<u64> = items.iter().map(print).collect();
                if self.rules.unordered.names(path) {
                    prints.sort_unstable();
                }
                prints.hash(&mut hasher);
            }
            _ if likeness == Likeness::Equal => plain(value).hash(&mut hasher),
            _ if is_id_name(key) && value.is_string() => {}
            _ => {
                for word in split(&plain(value))
                    .iter()
                    .filter(|word| !may_vary(word.text))
                {
                    word.text.hash(&mut hasher);
                }
            }
        }
        hasher.finish()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    Equal,
    ButForWhatVaries,
    Any,
}

fn may_vary(text: &str) -> bool {
    looks_random(text)
        || split(text)
            .iter()
            .any(|word| !matches!(word.kind, WordKind::Word | WordKind::Other))
}

/// `1.0` and `1` are one number. Two numbers that only a float would confuse are not.
fn is_equal(old: &Value, new: &Value) -> bool {
    let (Value::Number(old), Value::Number(new)) = (old, new) else {
        return old == new;
    };
    let [old_text, new_text] = [old, new].map(|number| {
        let text = number.as_str();
        if text.contains('.') && !text.contains('e') {
            text.trim_end_matches('0').trim_end_matches('.')
        } else {
            text
        }
    });
    old_text == new_text
        || (old_text.contains('e') || new_text.contains('e')) && old.as_f64() == new.as_f64()
}
