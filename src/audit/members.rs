//! Rules for members of the wrong type, in listed entries and in every other message.

use super::hosts::SDK_FAILS;
use super::{Found, ReviewInput};
use crate::protocol::conform::{Breach, mismatches};
use crate::protocol::{DISCOVER, Era, FaultKind, INITIALIZE, ListKind, types};
use crate::session::Connection;

/// Looking no further back than this keeps a listing of distinct mistakes linear.
const RECENT_CAUSES: usize = 20;

/// Many entries share a mistake when an SDK makes it. It is told once.
fn entries(input: &ReviewInput<'_>, breach: Breach, found: &mut Found<'_>) {
    // A saved listing does not say which era it is from, so only what both forbid counts.
    let eras: &[Era] = match input.session.server().map(Connection::is_modern) {
        Some(true) => &[Era::Modern],
        Some(false) => &[Era::Legacy],
        None => &[Era::Legacy, Era::Modern],
    };
    for kind in ListKind::ALL {
        let mut causes: Vec<(String, &str, usize)> = Vec::new();
        for entry in input
            .session
            .listing(kind)
            .entries
            .iter()
            .filter(|entry| entry.problem.is_none())
        {
            let mut own = mismatches(&entry.json, types::entry(kind), eras[0]);
            own.retain(|it| {
                it.breach == breach
                    && eras[1..]
                        .iter()
                        .all(|era| mismatches(&entry.json, types::entry(kind), *era).contains(it))
            });
            for message in own.iter().map(ToString::to_string) {
                match causes
                    .iter_mut()
                    .rev()
                    .take(RECENT_CAUSES)
                    .find(|(known, ..)| *known == message)
                {
                    Some((.., count)) => *count += 1,
                    None => causes.push((message, &entry.key, 1)),
                }
            }
        }
        for (message, key, count) in causes {
            let others = if count > 1 {
                format!(", as in {} more", count - 1)
            } else {
                String::new()
            };
            let said = found.say(key, format!("in this {}, {message}{others}", kind.noun()));
            if kind == ListKind::Tools && breach == Breach::Type {
                said.refused(&SDK_FAILS);
            }
        }
    }
}

fn faults(input: &ReviewInput<'_>, kind: FaultKind, found: &mut Found<'_>) {
    for sighting in input
        .session
        .faults_since(input.first_connection)
        .filter(|sighting| sighting.fault.kind == kind)
    {
        let detail = &sighting.fault.detail;
        let said = found.say(input.server_name(), detail);
        if sighting.method.as_deref().is_some_and(|method| {
            [INITIALIZE, DISCOVER, ListKind::Tools.method()].contains(&method)
        }) {
            said.refused(&SDK_FAILS);
        }
    }
}

pub(super) fn wrong_type(input: &ReviewInput<'_>, found: &mut Found<'_>) {
    faults(input, FaultKind::BadMember, found);
    entries(input, Breach::Type, found);
}

pub(super) fn client_refuses(input: &ReviewInput<'_>, found: &mut Found<'_>) {
    for sighting in input.session.faults_since(input.first_connection) {
        if matches!(
            sighting.fault.kind,
            FaultKind::RefusedSpelling | FaultKind::LoneSurrogate
        ) {
            found.say_with_fix(
                input.server_name(),
                sighting.fault.to_string(),
                sighting.fault.fix(),
            );
        }
    }
    entries(input, Breach::Spelling, found);
}
