//! Answers a server's question with what a test's `answer` gives.

use serde_json::Value;

use crate::app::live::answers;
use crate::client::{Client, Refusal};
use crate::event::{Cause, Failure};
use crate::protocol::text::quotation;
use crate::schema::{Checker, Field};
use crate::session::Question;

/// A question that the test has no fitting answer to ends its call.
pub(super) fn answer(question: &Question, given: Option<&Value>, client: &mut Client) {
    let (schema, given) = (
        answers::schema_of(question),
        given.cloned().unwrap_or_default(),
    );
    let root = Field::root(schema.clone());
    let value_of = |name: &str| {
        given.get(name).cloned().or_else(|| {
            root.member(name)?
                .default()
                .filter(|it| !it.is_null())
                .cloned()
        })
    };
    let values = Value::Object(
        root.names()
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), value_of(name)?)))
            .collect(),
    );
    let problem = Checker::new(&schema)
        .problems(&values)
        .first()
        .map(|problem| format!("answer does not fit: {problem}"));
    match (
        given["action"].as_str().filter(|_| !root.lists("action")),
        problem.or(given.is_null().then(|| "the test has no answer".into())),
    ) {
        (Some("decline"), _) => client.decline(question.id, Refusal::Decline),
        (Some("cancel"), _) => client.decline(question.id, Refusal::Cancel),
        (_, None) => client.answer(question.id, answers::accepting(question, values)),
        (_, Some(problem)) => {
            let asked = quotation(
                question.params.value()["message"]
                    .as_str()
                    .unwrap_or(&question.method),
                120,
            );
            if let Some(call) = question.call {
                client.abandon(
                    call,
                    Failure::new(
                        Cause::Cancelled,
                        format!("the server asks \"{asked}\", and {problem}"),
                    ),
                );
            }
            client.decline(question.id, Refusal::Cancel);
        }
    }
}
