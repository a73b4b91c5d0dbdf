//! A step's `notifies`: asking the server for what it sends only on request, and waiting for each to arrive.

use std::time::Duration;

use serde_json::Value;

use crate::app::engine::Handle;
use crate::client::Client;
use crate::compare::answer::Rules;
use crate::event::Failure;
use crate::protocol::text::excerpt;
use crate::protocol::{ListKind, Message};
use crate::session::CallId;
use crate::suite::file::Notification;
use crate::suite::matchers;

const UPDATED: &str = "notifications/resources/updated";
const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
/// A notification on another stream, or from a background task, may come a little after the answer.
const AFTER_ANSWER: Duration = Duration::from_secs(1);
/// How long a server may take to confirm a subscription. One that never does is called anyway.
const CONFIRMATION: Duration = Duration::from_secs(5);

fn heard(client: &Client) -> impl Iterator<Item = &(Option<CallId>, Message)> {
    client.overheard.iter().flatten()
}

/// Subscribes and sets the log level as these need, and then begins to listen.
pub(super) async fn prepare(wanted: &[Notification], server: &Handle) -> Result<(), Failure> {
    let wanted = wanted.to_vec();
    let confirmations = server.until(move |client| {
        client.overheard = Some(Vec::new());
        if wanted.iter().any(|it| it.method == "notifications/message")
            && client.options.log_level.is_none()
        {
            client.set_log_level(Some("debug".into()));
        }
        let listed: Vec<String> = client
            .session()
            .listing(ListKind::Resources)
            .entries
            .iter()
            .map(|entry| entry.key.clone())
            .collect();
        let addresses = |it: &Notification| {
            it.params
                .as_ref()
                .and_then(|params| params["uri"].as_str())
                .map_or(listed.clone(), |uri| vec![uri.to_owned()])
        };
        let is_new = client.subscribe(
            wanted
                .iter()
                .filter(|it| it.method == UPDATED)
                .flat_map(addresses),
        );
        Some(
            is_new
                && client
                    .session()
                    .connection()
                    .is_some_and(crate::session::Connection::is_modern),
        )
    });
    let needs_word = confirmations.await?;
    let is_confirmed = move |client: &Client| {
        !client.is_waiting()
            && (!needs_word || heard(client).any(|(_, it)| it.method() == Some(ACKNOWLEDGED)))
    };
    let _ = tokio::time::timeout(
        CONFIRMATION,
        server.until(move |client| is_confirmed(client).then_some(())),
    )
    .await;
    server.command(|client| client.overheard = Some(Vec::new()));
    Ok(())
}

/// Each that has not come, by its line. `call` is the first of the step's calls.
pub(super) async fn missing(
    wanted: Vec<Notification>,
    call: CallId,
    server: &Handle,
) -> Vec<(usize, String)> {
    let own = move |client: &Client| -> Vec<(String, Value)> {
        let own = heard(client).filter(|(of, _)| of.is_none_or(|of| of >= call));
        // Progress with a token that no call has is no progress of this one.
        let own = own.filter(|(of, message)| {
            of.is_some() || message.method() != Some("notifications/progress")
        });
        own.map(|(_, message)| {
            (
                message.method().unwrap_or_default().to_owned(),
                message.params().clone(),
            )
        })
        .collect()
    };
    let has_come = |wanted: &Notification, came: &[(String, Value)]| {
        let fits = |params: &Value| {
            wanted.params.as_ref().is_none_or(|wanted| {
                matchers::lacking(wanted, Some(params), &Rules::default()).is_empty()
            })
        };
        came.iter()
            .any(|(method, params)| *method == wanted.method && fits(params))
    };
    let awaited = wanted.clone();
    let all = server.until(move |client| {
        let came = own(client);
        awaited.iter().all(|it| has_come(it, &came)).then_some(came)
    });
    let came = match tokio::time::timeout(AFTER_ANSWER, all).await {
        Ok(Ok(came)) => came,
        _ => server
            .until(move |client| Some(own(client)))
            .await
            .unwrap_or_default(),
    };
    server.command(|client| client.overheard = None);
    let why = |wanted: &Notification| {
        let mut others: Vec<String> = came
            .iter()
            .map(|(method, params)| {
                if *method == wanted.method {
                    format!("{method} {params}")
                } else {
                    method.clone()
                }
            })
            .collect();
        others.dedup();
        let params = wanted
            .params
            .as_ref()
            .map(|params| format!(" with {params}"))
            .unwrap_or_default();
        let others = if others.is_empty() {
            "nothing".into()
        } else {
            excerpt(&others.join(", "), 600)
        };
        (
            wanted.line,
            format!(
                "no {}{params} came; the server sent {others}",
                wanted.method
            ),
        )
    };
    wanted
        .iter()
        .filter(|it| !has_come(it, &came))
        .map(why)
        .collect()
}
