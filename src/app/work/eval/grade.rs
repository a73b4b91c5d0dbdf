//! Compares a model's calls with what an `ask` test expects.

use crate::app::work::chat::{CallState, Item, ModelCall, calls};
use crate::compare::answer::Rules;
use crate::protocol::json::{pairs, plain};
use crate::schema::{Field, Signature};
use crate::secrets::Secrets;
use crate::session::Outcome;
use crate::suite::file::Ask;
use crate::suite::matchers;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grade {
    Pass,
    WrongTool,
    NoCall,
    UnneededCall,
    InvalidArguments,
    WrongValue,
    ForbiddenCall,
    TurnLimit,
}

impl Grade {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::WrongTool => "wrong-tool",
            Self::NoCall => "no-call",
            Self::UnneededCall => "unneeded-call",
            Self::InvalidArguments => "invalid-arguments",
            Self::WrongValue => "wrong-value",
            Self::ForbiddenCall => "forbidden-call",
            Self::TurnLimit => "turn-limit",
        }
    }
}

/// A grade, and the reason for it.
pub(crate) type Graded = (Grade, String);

fn grade_expected(ask: &Ask, call: &ModelCall, secrets: &Secrets) -> Graded {
    let schema = call
        .entry
        .as_ref()
        .map(|entry| entry.input_schema())
        .unwrap_or_default();
    if !call.arguments.is_object() {
        return (
            Grade::InvalidArguments,
            "the arguments are not a JSON object".into(),
        );
    }
    if let Some(problem) = Signature::of(schema).problems(&call.arguments).first() {
        return (Grade::InvalidArguments, problem.to_string());
    }
    let lacking = ask
        .args
        .iter()
        .flat_map(|wanted| matchers::lacking(wanted, Some(&call.arguments), &Rules::default()));
    let shown = |value: Option<serde_json::Value>| {
        value.map_or("nothing".into(), |value| value.to_string())
    };
    let mut wrong =
        lacking
            .map(|it| {
                format!(
                    "{}: expected {}, and got {}",
                    it.path,
                    shown(it.old),
                    shown(it.new)
                )
            })
            .chain(ask.matches.iter().filter_map(|(at, schema)| {
                matchers::mismatch(&call.arguments, at, schema, secrets)
            }));
    wrong
        .next()
        .map_or((Grade::Pass, String::new()), |why| (Grade::WrongValue, why))
}

/// The grade if the conversation ended here. No call after the first one that `is_held` counts, unless it is forbidden.
pub(crate) fn grade(
    ask: &Ask,
    items: &[Item],
    secrets: &Secrets,
    is_held: impl Fn(&ModelCall) -> bool,
) -> Graded {
    if let Some(call) = calls(items).find(|call| ask.never.contains(&call.tool)) {
        return (Grade::ForbiddenCall, format!("it called {}", call.tool));
    }
    let Some(first) = calls(items).next() else {
        return if ask.tools.is_empty() {
            (Grade::Pass, String::new())
        } else {
            (Grade::NoCall, "it called no tool".into())
        };
    };
    if ask.tools.is_empty() {
        return (Grade::UnneededCall, format!("it called {}", first.tool));
    }
    let mut so_far = (Grade::WrongTool, String::new());
    for call in calls(items) {
        if ask.tools.contains(&call.tool) && call.entry.is_some() {
            so_far = grade_expected(ask, call, secrets);
        } else if so_far.0 == Grade::WrongTool || is_held(call) {
            so_far = (Grade::WrongTool, format!("it called {}", call.tool));
        }
        if so_far.0 == Grade::Pass || is_held(call) {
            break;
        }
    }
    so_far
}

/// The arguments that no schema names, as `tool.argument`.
pub(crate) fn invented(items: &[Item]) -> Vec<String> {
    let mut found = Vec::new();
    for call in calls(items) {
        let Some(root) = call
            .entry
            .as_ref()
            .map(|entry| Field::root(entry.input_schema()))
        else {
            continue;
        };
        found.extend(
            pairs(&call.arguments)
                .filter(|(name, _)| !root.lists(name))
                .map(|(name, _)| format!("{}.{name}", call.tool)),
        );
    }
    found
}

/// The one-word values that stand in no request, earlier result or definition, as `tool.argument = value`.
pub(crate) fn guessed(items: &[Item]) -> Vec<String> {
    let (mut known, mut found) = (String::new(), Vec::new());
    for item in items {
        match item {
            Item::Request(words) => known += &words.to_lowercase(),
            Item::Turn { .. } => {}
            Item::Call(call) => {
                known.extend(
                    call.entry
                        .iter()
                        .map(|entry| entry.value().to_string().to_lowercase()),
                );
                for (name, value) in pairs(&call.arguments) {
                    if value.as_str().is_some_and(|text| {
                        !text.contains(' ') && !known.contains(&text.to_lowercase())
                    }) {
                        found.push(format!("{}.{name} = {}", call.tool, plain(value)));
                    }
                }
                if let CallState::Answered(outcome) = &call.state {
                    known.extend(
                        outcome
                            .json()
                            .map(|answer| answer.value().to_string().to_lowercase()),
                    );
                }
            }
        }
    }
    found
}

/// Whether each tool that gave `isError` later worked. None if the model had no turn after any such error.
pub(crate) fn has_recovered(items: &[Item]) -> Option<bool> {
    let last_turn = items
        .iter()
        .rposition(|item| matches!(item, Item::Turn { .. }))?;
    let mut errors = items[..last_turn]
        .iter()
        .enumerate()
        .filter_map(|(index, item)| match item {
            Item::Call(ModelCall {
                tool,
                state: CallState::Answered(Outcome::ToolError(_)),
                ..
            }) => Some((index, tool)),
            _ => None,
        })
        .peekable();
    errors.peek()?;
    Some(errors.all(|(index, tool)| {
        calls(&items[index..]).any(|call| {
            call.tool == *tool && matches!(call.state, CallState::Answered(Outcome::Ok(_)))
        })
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::protocol::{Entry, ListKind};

    fn called(tool: &str, arguments: Value) -> Item {
        let schema =
            json!({ "type": "object", "properties": { "id": { "type": "integer" }, "note": {} } });
        let entry = Entry::new(
            ListKind::Tools,
            json!({ "name": tool, "inputSchema": schema }).into(),
        );
        Item::Call(ModelCall {
            id: String::new(),
            tool: tool.into(),
            entry: Some(entry.into()),
            arguments,
            sent: None,
            is_held_back: false,
            state: CallState::Undecided,
        })
    }

    #[test]
    fn each_way_to_miss_has_its_grade() {
        let ask = Ask {
            phrasings: Vec::new(),
            tools: vec!["get".into()],
            args: Some(json!({ "id": 7 })),
            matches: vec![("note".into(), json!({ "maxLength": 3 }))],
            never: vec!["wipe".into()],
        };
        let right = || called("get", json!({ "id": 7, "note": "abc" }));
        for (items, expected) in [
            (vec![right()], Grade::Pass),
            (vec![called("find", json!({})), right()], Grade::Pass),
            (
                vec![called("get", json!({ "id": "7" })), right()],
                Grade::Pass,
            ),
            (vec![], Grade::NoCall),
            (vec![called("find", json!({}))], Grade::WrongTool),
            (vec![called("held", json!({})), right()], Grade::WrongTool),
            (
                vec![right(), called("wipe", json!({}))],
                Grade::ForbiddenCall,
            ),
            (
                vec![called("get", json!({ "id": "7" }))],
                Grade::InvalidArguments,
            ),
            (vec![called("get", json!("7"))], Grade::InvalidArguments),
            (
                vec![called("get", json!({ "id": 8, "note": "abc" }))],
                Grade::WrongValue,
            ),
            (
                vec![called("get", json!({ "id": 7, "note": 1234 }))],
                Grade::WrongValue,
            ),
            (vec![called("get", json!({ "id": 7 }))], Grade::WrongValue),
        ] {
            assert_eq!(
                grade(&ask, &items, &Secrets::default(), |call| call.tool
                    == "held")
                .0,
                expected,
                "{items:?}"
            );
        }
        let none = Ask {
            tools: Vec::new(),
            ..ask
        };
        for (items, expected) in [(vec![], Grade::Pass), (vec![right()], Grade::UnneededCall)] {
            assert_eq!(
                grade(&none, &items, &Secrets::default(), |_| false).0,
                expected
            );
        }
    }
}
