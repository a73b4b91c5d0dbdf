//! Rules for the protocol itself: the faults that the client names, capabilities, and how lists change.

use std::collections::HashSet;

use super::hosts::SDK_FAILS;
use super::{Found, ReviewInput};
use crate::protocol::{FaultKind, ListKind};
use crate::session::Connection;
use crate::session::ListingState;
use crate::session::catalog::{Fetch, is_same};

pub(super) fn faults(input: &ReviewInput<'_>, kinds: &[FaultKind], found: &mut Found<'_>) {
    for sighting in input
        .session
        .faults_since(input.first_connection)
        .filter(|sighting| kinds.contains(&sighting.fault.kind))
    {
        let said = found.say_with_fix(
            input.server_name(),
            sighting.fault.to_string(),
            sighting.fault.fix(),
        );
        if sighting.fault.kind == FaultKind::BadEntry
            && sighting.method.as_deref() == Some(ListKind::Tools.method())
        {
            said.refused(&SDK_FAILS);
        }
    }
}

pub(super) fn broken_listing(input: &ReviewInput<'_>, found: &mut Found<'_>) {
    let is_declared = |kind: &ListKind| {
        input
            .session
            .server()
            .is_none_or(|server| server.declares(kind.capability()))
    };
    for kind in ListKind::ALL.into_iter().filter(is_declared) {
        if let ListingState::Broken(why) = &input.session.listing(kind).state {
            found.say(kind.method(), why);
        }
    }
}

/// The connections that speak for the server as it is now.
fn servers<'a>(input: &ReviewInput<'a>) -> impl Iterator<Item = &'a Connection> {
    let greeted = input
        .session
        .connections
        .iter()
        .rev()
        .filter(|connection| connection.revision.is_some());
    greeted.take(if input.is_one_build { usize::MAX } else { 1 })
}

pub(super) fn undeclared_capability(input: &ReviewInput<'_>, found: &mut Found<'_>) {
    servers(input).for_each(|server| undeclared_on(server, input, found));
}

fn undeclared_on(server: &Connection, input: &ReviewInput<'_>, found: &mut Found<'_>) {
    let capabilities = server.capabilities();
    for kind in ListKind::ALL
        .into_iter()
        .filter(|kind| !server.declares(kind.capability()))
    {
        let listing = input.session.listing(kind);
        let is_current = listing.fetches.last().is_some_and(|version| {
            input.session.connections[version.connection].opened == server.opened
        });
        if is_current && !listing.entries.is_empty() {
            found.say(
                kind.method(),
                format!(
                    "the server lists {}s, and does not declare the capability {}",
                    kind.noun(),
                    kind.capability()
                ),
            );
        }
    }
    for method in &server.used {
        let needed = match ListKind::changed_by(method).next() {
            Some(kind) if capabilities[kind.capability()]["listChanged"] != true => {
                format!("{}.listChanged", kind.capability())
            }
            None if method == "notifications/message" && !server.declares("logging") => {
                "logging".to_owned()
            }
            _ => continue,
        };
        found.say(
            method,
            format!("the server sent it, and does not declare {needed}"),
        );
    }
    for method in &server.used {
        let feature = method
            .split('/')
            .next()
            .filter(|feature| ["elicitation", "sampling", "roots"].contains(feature));
        if let Some(feature) =
            feature.filter(|feature| server.client_capabilities[feature].is_null())
        {
            found.say(
                method,
                format!("the server sent it, and the client did not declare {feature}"),
            );
        }
    }
}

/// Calls `visit` with each two successive versions of a listing that differ, and whether they differ in order alone.
fn changes(input: &ReviewInput<'_>, mut visit: impl FnMut(ListKind, &Fetch, &Fetch, bool)) {
    fn texts(version: &Fetch) -> HashSet<&str> {
        version
            .entries
            .iter()
            .map(|entry| entry.json.text())
            .collect()
    }
    // The eras have members of their own, so a listing is compared only with one of its era.
    for (kind, is_modern) in ListKind::ALL
        .into_iter()
        .flat_map(|kind| [(kind, false), (kind, true)])
    {
        let fetches = input.session.listing(kind).fetches.iter();
        let fetches: Vec<&Fetch> = fetches
            .filter(|it| input.session.connections[it.connection].is_modern() == is_modern)
            .collect();
        for pair in fetches.windows(2).filter(|pair| {
            pair[1].connection >= input.first_connection
                && !is_same(&pair[0].entries, &pair[1].entries)
        }) {
            visit(kind, pair[0], pair[1], texts(pair[0]) == texts(pair[1]));
        }
    }
}

pub(super) fn silent_list_change(input: &ReviewInput<'_>, found: &mut Found<'_>) {
    changes(input, |kind, old, new, is_reordered| {
        if old.connection == new.connection && !is_reordered && !new.was_announced {
            found.say(
                kind.method(),
                format!(
                    "the list went from {} to {} entries or changed one, without list_changed",
                    old.entries.len(),
                    new.entries.len()
                ),
            );
        }
    });
}

pub(super) fn list_varies(input: &ReviewInput<'_>, found: &mut Found<'_>) {
    // A call may change the list, and a test's variables may too.
    let first_call = input
        .session
        .history()
        .find(|call| call.is_tool())
        .map_or(usize::MAX, |call| call.connection);
    changes(input, |kind, old, new, is_reordered| {
        if input.is_one_build
            && old.connection != new.connection
            && new.connection <= first_call
            && !is_reordered
            && input.session.connections[new.connection].is_modern()
        {
            found.say(kind.method(), "two connections got different lists");
        }
    });
}

pub(super) fn unstable_order(input: &ReviewInput<'_>, found: &mut Found<'_>) {
    changes(input, |kind, old, new, is_reordered| {
        if is_reordered && (input.is_one_build || old.connection == new.connection) {
            found.say(kind.method(), "the same entries came in a different order");
        }
    });
}

pub(super) fn missing_field(input: &ReviewInput<'_>, found: &mut Found<'_>) {
    for (method, member) in servers(input).flat_map(|server| &server.omissions) {
        found.say(
            method,
            format!("its result has no {member}, which 2026-07-28 requires"),
        );
    }
}
