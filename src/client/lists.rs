//! Fetching listings page by page, and keeping them and subscribed resources fresh.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::Client;
use crate::event::{Cause, Failure, Origin, Time};
use crate::protocol::json::object;
use crate::protocol::{Id, Json, LISTEN, ListKind, Request, code};
use crate::session::CallId;

/// Notifications this close together cause one fetch.
const COALESCE: Duration = Duration::from_millis(50);
/// Some servers announce a change whenever they are asked for the list. Each such echo doubles the wait, to 3.2 s.
const ECHO: Duration = Duration::from_secs(1);
const MAX_DOUBLINGS: u32 = 6;
const RELISTEN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Work {
    request: Option<Id>,
    /// When to begin again from page one.
    due: Option<Time>,
    was_repeated: bool,
    /// When to fetch it because the server has announced a change.
    stale: Option<Time>,
    began: Time,
    /// Announcements in a row that came right after a fetch and brought nothing new, and the version at the last.
    echoes: (u32, u64),
}

#[derive(Default)]
pub(super) struct Listening {
    request: Option<Id>,
    again: Option<Time>,
    /// Subscribed resources to read again, and when.
    stale: BTreeSet<String>,
    due: Option<Time>,
}

impl Client {
    pub(super) fn want_lists(&mut self) {
        for kind in &self.options.lists {
            self.lists[*kind].due = Some(Time::default());
        }
    }

    /// Whether every listing that was asked for has come to an end.
    pub fn has_listed(&self) -> bool {
        self.is_ready()
            && self
                .lists
                .values()
                .all(|work| work.request.is_none() && work.due.is_none())
    }

    /// Whether the tools are all there, though other listings may still be on their way.
    pub fn has_listed_tools(&self) -> bool {
        let work = &self.lists[ListKind::Tools];
        self.is_ready() && work.request.is_none() && work.due.is_none()
    }

    /// Fetches a listing again, whether or not the server declares it.
    pub fn refresh(&mut self, kind: ListKind) {
        self.lists[kind].due = Some(self.now);
        self.send_due_lists(self.now);
    }

    pub(super) fn list_timers(&self) -> impl Iterator<Item = Time> {
        let idle = self.lists.values().filter(|work| work.request.is_none());
        idle.flat_map(|work| [work.due, work.stale])
            .flatten()
            .chain(self.listening.again)
            .chain(self.listening.due)
    }

    pub(super) fn send_due_lists(&mut self, now: Time) {
        if !self.is_ready() {
            return;
        }
        for kind in ListKind::ALL {
            let work = &mut self.lists[kind];
            let earliest = work.due.into_iter().chain(work.stale).min();
            let Some(due) = earliest.filter(|due| *due <= now && work.request.is_none()) else {
                continue;
            };
            (work.due, work.stale, work.began) = (None, None, now);
            let is_undeclared = kind != ListKind::Tools
                && !self
                    .connection()
                    .is_some_and(|server| server.declares(kind.capability()));
            // What an earlier connection listed is asked for anyway, or it would stay on screen.
            let is_skipped = self.options.is_live
                && due == Time::default()
                && is_undeclared
                && self.session().listing(kind).entries.is_empty();
            // An extension's methods may be sent only to a server that declares it.
            let is_forbidden = is_undeclared && kind == ListKind::Skills;
            if !is_skipped && !is_forbidden {
                self.lists[kind].request = Some(self.request(None, kind.method(), json!({})));
            }
        }
        if self
            .listening
            .again
            .take_if(|again| *again <= now)
            .is_some()
        {
            self.listen();
            self.want_lists();
        }
        if self.listening.due.take_if(|due| *due <= now).is_some() {
            for uri in std::mem::take(&mut self.listening.stale) {
                let _ = self.call_as(Origin::User, Request::read(&uri));
            }
        }
    }

    fn list_of(&self, id: &Id) -> Option<ListKind> {
        ListKind::ALL
            .into_iter()
            .find(|kind| self.lists[*kind].request.as_ref() == Some(id))
    }

    pub(super) fn handle_list_response(&mut self, id: &Id, answer: &Result<Json, Json>) {
        let is_unsupported = answer
            .as_ref()
            .is_err_and(|error| error.value()["code"] == code::METHOD_NOT_FOUND);
        if self
            .listening
            .request
            .take_if(|request| request == id)
            .is_some()
            && !is_unsupported
        {
            self.listening.again = Some(self.now.after(RELISTEN));
        }
        let Some(kind) = self.list_of(id) else { return };
        // A cursor must not outlive its session.
        let next = self.session().listing(kind).next_cursor.clone();
        if next.is_some() && !self.is_ready() {
            self.lists[kind].due = Some(self.now);
        }
        let request = next
            .filter(|_| self.is_ready())
            .map(|cursor| self.request(None, kind.method(), object([("cursor", cursor)])));
        let work = &mut self.lists[kind];
        work.was_repeated &= request.is_some();
        work.request = request;
        if kind == ListKind::Tools && work.request.is_none() && self.is_ready() {
            self.repeat_calls();
        }
    }

    pub(super) fn handle_list_failure(&mut self, id: &Id, failure: &Failure) {
        if self
            .listening
            .request
            .take_if(|request| request == id)
            .is_some()
            && matches!(failure.cause, Cause::StreamClosed | Cause::Unreachable)
        {
            self.listening.again = Some(self.now.after(RELISTEN));
        }
        if let Some(kind) = self.list_of(id) {
            self.lists[kind] = Work::default();
            if self.is_ready() {
                self.repeat_calls();
            }
        }
    }

    /// After an HTTP session expired, each listing and call gets one more try. It did not run, so that is safe.
    pub(super) fn may_repeat(&mut self, id: &Id, call: Option<CallId>) -> bool {
        if let Some(run) = call.and_then(|call| self.runs.get_mut(&call)) {
            return run.allow_repeat();
        }
        let Some(work) = self
            .list_of(id)
            .map(|kind| &mut self.lists[kind])
            .filter(|work| !work.was_repeated)
        else {
            return false;
        };
        *work = Work {
            due: Some(self.now),
            was_repeated: true,
            ..Work::default()
        };
        true
    }

    pub(super) fn handle_change(&mut self, method: &str, params: &Value) {
        if !self.options.is_live {
            return;
        }
        for kind in ListKind::changed_by(method) {
            let version = self.session().listing(kind).version;
            let work = &mut self.lists[kind];
            if work.stale.is_none() {
                let is_echo = self.now < work.began.after(ECHO) && work.echoes.1 == version;
                work.echoes = (
                    if is_echo {
                        MAX_DOUBLINGS.min(work.echoes.0 + 1)
                    } else {
                        0
                    },
                    version,
                );
                work.stale = Some(self.now.after(COALESCE * (1 << work.echoes.0)));
            }
        }
        if let Some(uri) = params["uri"]
            .as_str()
            .filter(|_| method == "notifications/resources/updated")
        {
            // The update may name a part of the resource that was subscribed to.
            let within = || {
                self.subscriptions
                    .iter()
                    .rfind(|subscribed| uri.starts_with(*subscribed))
            };
            self.listening
                .stale
                .extend(self.subscriptions.get(uri).or_else(within).cloned());
            self.listening.due.get_or_insert(self.now.after(COALESCE));
        }
    }

    pub fn is_subscribed(&self, uri: &str) -> bool {
        self.subscriptions.contains(uri)
    }

    /// Subscribes to a resource, or ends the subscription. Each update then reads it again.
    pub fn toggle_subscription(&mut self, uri: &str) -> Result<bool, String> {
        if !self.is_ready() || self.capabilities()["resources"]["subscribe"] != true {
            return Err("the server does not offer subscriptions (resources.subscribe)".into());
        }
        let subscribes =
            !self.subscriptions.remove(uri) && self.subscriptions.insert(uri.to_owned());
        if self.is_modern() {
            self.listen();
        } else {
            self.request(
                None,
                if subscribes {
                    "resources/subscribe"
                } else {
                    "resources/unsubscribe"
                },
                json!({ "uri": uri }),
            );
        }
        Ok(subscribes)
    }

    /// Subscribes to those of these resources that are not subscribed to yet. False if nothing is sent.
    pub fn subscribe(&mut self, addresses: impl IntoIterator<Item = String>) -> bool {
        let known = self.subscriptions.len();
        if self.capabilities()["resources"]["subscribe"] == true {
            self.subscriptions.extend(addresses);
        }
        let is_new = self.subscriptions.len() > known;
        if is_new {
            self.listen();
        }
        is_new
    }

    /// A server may wait for its open requests before it exits, and this one never ends by itself.
    pub(super) fn stop_listening(&mut self) {
        if let Some(request) = self.listening.request.take().filter(|_| self.is_ready()) {
            self.withdraw(&request, "the client is closing");
        }
    }

    pub(super) fn listen(&mut self) {
        if !self.options.is_live && !self.options.listens {
            return;
        }
        if !self.is_modern() {
            for uri in self.subscriptions.clone() {
                self.request(None, "resources/subscribe", json!({ "uri": uri }));
            }
            return;
        }
        let announced = ["tools", "resources", "prompts"]
            .into_iter()
            .filter(|list| self.capabilities()[list]["listChanged"] == true);
        let mut wanted: Map<String, Value> = announced
            .map(|list| (format!("{list}ListChanged"), true.into()))
            .collect();
        wanted.extend((!self.subscriptions.is_empty()).then(|| {
            (
                "resourceSubscriptions".to_owned(),
                json!(self.subscriptions),
            )
        }));
        // The new stream opens before the old one closes, so that nothing falls between them.
        let new = (!wanted.is_empty())
            .then(|| self.request_patiently(None, LISTEN, json!({ "notifications": wanted })));
        if let Some(old) = std::mem::replace(&mut self.listening.request, new) {
            self.withdraw(&old, "the subscriptions changed");
        }
    }
}
