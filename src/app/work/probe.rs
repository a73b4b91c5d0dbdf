//! Sends the probes, one after another, to the tools that may be called.

use std::sync::Arc;

use futures::future::try_join_all;

use crate::app::engine::{Answers, Handle, NotCalled, Writes};
use crate::audit::mistakes::{self, Mistake, Probe};
use crate::event::{Cause, Failure, Origin};
use crate::protocol::{Entry, ListKind};
use crate::session::Session;
use crate::session::safety::Safety;

/// A server that a probe has killed is started again this many times.
const MAX_RESTARTS: usize = 5;

pub(crate) struct Plan {
    tools: Vec<Arc<Entry>>,
    writes: Writes,
    /// The tools that may write, and so are left alone.
    pub skipped: Vec<String>,
    /// Its good calls give the probes arguments that the tools take.
    pub recorded: Option<Arc<Session>>,
}

impl Plan {
    pub(crate) fn new(session: &Session, writes: Writes) -> Self {
        let (safety, listed) = (
            Safety::of(session),
            session.listing(ListKind::Tools).entries.iter().cloned(),
        );
        let (mut tools, writers): (Vec<_>, Vec<_>) =
            listed.partition(|tool| safety.allows_tool(&tool.key) || writes.name(&tool.key));
        tools.retain(|tool| tool.problem.is_none());
        // Tools that need the least go first: their answers give the others real ids.
        tools.sort_by_key(|tool| {
            tool.value()["inputSchema"]["required"]
                .as_array()
                .map_or(0, Vec::len)
        });
        Self {
            tools,
            writes,
            skipped: writers.iter().map(|tool| tool.key.clone()).collect(),
            recorded: None,
        }
    }
}

/// Gives the probe with its calls, unless one of them could not be sent.
async fn send(
    mut probe: Probe,
    server: &Handle,
    restarts: &mut usize,
) -> Result<Option<Probe>, Failure> {
    let at_once = if probe.mistake == Mistake::AllAtOnce {
        probe.requests.len().max(1)
    } else {
        1
    };
    for requests in probe.requests.chunks(at_once) {
        match server.listed().await {
            Err(end) if end.cause == Cause::Exited && *restarts < MAX_RESTARTS => {
                *restarts += 1;
                server.restart().await?;
            }
            listed => listed?,
        }
        match try_join_all(requests.iter().map(|request| server.call(request.clone()))).await {
            Ok(calls) => probe.calls.extend(calls.iter().map(|call| call.id)),
            Err(NotCalled::Ended(_) | NotCalled::MayWrite | NotCalled::NotSent(_)) => {
                return Ok(None);
            }
        }
    }
    Ok(Some(probe))
}

/// Reports each probe once its calls have ended. It ends early if the server cannot be started again.
pub(crate) async fn run(plan: Plan, server: &Handle, report: &mut impl FnMut(Probe)) {
    let server = server
        .by(Origin::Probe)
        .answering(Answers::Recorded(Vec::new()));
    let mut restarts = 0;
    let mut all = async || -> Result<(), Failure> {
        // No tool has this name, so nothing can be written.
        send(
            mistakes::unknown_tool(),
            &server.allowing(Writes::All),
            &mut restarts,
        )
        .await?
        .into_iter()
        .for_each(&mut *report);
        let server = server.allowing(plan.writes.clone());
        for tool in &plan.tools {
            let (tool, recorded, fresh_key) = (tool.clone(), plan.recorded.clone(), || {
                uuid::Uuid::new_v4().to_string()
            });
            for probe in server
                .look(move |session| {
                    mistakes::probes_of(&tool, session, recorded.as_deref(), fresh_key)
                })
                .await?
            {
                send(probe, &server, &mut restarts)
                    .await?
                    .into_iter()
                    .for_each(&mut *report);
            }
        }
        Ok(())
    };
    // The review tells of a server that is gone.
    let _ = all().await;
}
