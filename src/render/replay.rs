//! A replay's outcome: as lines, JSON and JUnit.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Value, json};

use super::text::{self, plural};
use super::{Doc, Role, diff};
use crate::app::replay::{Replay, Replayed};
use crate::protocol::Request;
use crate::protocol::text::excerpt;

/// A request in one line.
pub fn title(request: &Request) -> String {
    let detail = match request.list() {
        Some(_) => request.arguments(),
        None => &request.params,
    };
    let is_empty = detail.as_object().is_none_or(serde_json::Map::is_empty);
    if is_empty {
        request.subject().to_owned()
    } else {
        format!("{} {}", request.subject(), excerpt(&detail.to_string(), 100))
    }
}

pub fn call(doc: &mut Doc, replayed: &Replayed) {
    let (role, sign) = if replayed.differences.is_empty() { (Role::Good, "✓ ") } else { (Role::Bad, "✗ ") };
    doc.put(role, sign).hang().put(Role::Plain, text::inline(&title(&replayed.sent)));
    doc.line(Role::Dim, format!("  {}", text::duration(replayed.took)))
        .indented(4, |doc| diff::answers(doc, &replayed.differences));
}

fn differing(replay: &Replay) -> usize {
    replay.results.iter().filter(|result| !result.differences.is_empty()).count()
}

pub fn summary(doc: &mut Doc, replay: &Replay) {
    let (differing, tolerated) = (differing(replay), replay.comparer.tolerated);
    doc.gap().put(
        if differing == 0 { Role::Good } else { Role::Bad },
        format!("{} same, {differing} different", replay.results.len() - differing),
    );
    let notes = [
        (replay.calls.len() - replay.results.len(), "call", "not reached"),
        (replay.left_out, "unanswered call", "left out"),
        (tolerated.timestamps, "timestamp", "passed as the time of the call"),
        (tolerated.ids, "id", "passed as renamed"),
        (tolerated.ignored, "difference", "ignored"),
        (tolerated.secrets, "secret", "not compared"),
    ];
    for (count, noun, what) in notes.into_iter().filter(|(count, ..)| *count > 0) {
        doc.put(Role::Dim, format!("; {} {what}", plural(count, noun)));
    }
    doc.end();
}

pub fn json(replay: &Replay) -> Value {
    let call = |it: &Replayed| {
        let differences = it.differences.iter().map(|it| {
            let sides = [("old", &it.old), ("new", &it.new)]
                .into_iter()
                .filter_map(|(side, value)| Some((side.to_owned(), value.clone()?)));
            Value::Object([("path".to_owned(), it.path.as_str().into())].into_iter().chain(sides).collect())
        });
        json!({ "method": it.recorded.request.method, "params": it.recorded.request.params, "sent": it.sent.params, "same": it.differences.is_empty(), "differences": differences.collect::<Value>() })
    };
    let (differing, tolerated) = (differing(replay), replay.comparer.tolerated);
    json!({
        "same": replay.results.len() - differing, "different": differing,
        "not_reached": replay.calls.len() - replay.results.len(), "left_out": replay.left_out,
        "tolerated": { "timestamps": tolerated.timestamps, "ids": tolerated.ids, "ignored": tolerated.ignored, "secrets": tolerated.secrets },
        "calls": replay.results.iter().map(call).collect::<Value>(),
    })
}

pub fn junit(name: &str, replay: &Replay) -> Result<String, quick_junit::SerializeError> {
    let mut suite = TestSuite::new(name);
    for (index, call) in replay.calls.iter().enumerate() {
        let result = replay.results.get(index);
        let kind =
            if result.is_some_and(|it| it.is_answered) { NonSuccessKind::Failure } else { NonSuccessKind::Error };
        let mut status = TestCaseStatus::non_success(kind);
        match result {
            Some(result) if result.differences.is_empty() => status = TestCaseStatus::success(),
            Some(result) => {
                let mut doc = Doc::default();
                diff::answers(&mut doc, &result.differences);
                status.set_message(plural(result.differences.len(), "difference")).set_description(doc.text());
            }
            None => _ = status.set_message("the replay ended before this call"),
        }
        let mut case = TestCase::new(format!("{} {}", index + 1, text::inline(&title(&call.request))), status);
        case.set_classname(name).set_time(result.map(|it| it.took).unwrap_or_default());
        suite.add_test_case(case);
    }
    let mut report = Report::new("mcploupe replay");
    report.add_test_suite(suite);
    report.to_string()
}
