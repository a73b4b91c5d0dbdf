//! Validates a test's requests and results against the definitions that the server lists.
//!
//! Any call may change a listing, and not every change is announced. So only a fresh listing may fail a step.

use std::sync::Arc;

use crate::app::engine::Handle;
use crate::event::Failure;
use crate::protocol::{Json, ListKind, PerKind, Request};
use crate::schema::suggestion;
use crate::session::{Call, Outcome, Schemas};
use crate::suite::file::{Expected, Step};

/// What has happened since a listing was fetched.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Since {
    #[default]
    Nothing,
    Calls,
    /// A call that may write has succeeded.
    Writes,
}

#[derive(Default)]
pub(super) struct Definitions(PerKind<Since>);

/// A request's definition in the listing as it was last fetched.
struct Listed {
    /// Or else why there is none.
    schemas: Result<Arc<Schemas>, String>,
    is_outdated: bool,
}

async fn listed(kind: ListKind, name: &str, server: &Handle) -> Result<Listed, Failure> {
    let name = name.to_owned();
    server
        .look(move |session| {
            let listing = session.listing(kind);
            let unknown = || {
                let names: Vec<&str> = listing
                    .entries
                    .iter()
                    .map(|entry| entry.key.as_str())
                    .collect();
                format!(
                    "no {} is named {name}; {}",
                    kind.noun(),
                    suggestion(&name, &names)
                )
            };
            let schemas = listing
                .find(&name)
                .map(|entry| session.schemas(entry))
                .ok_or_else(unknown);
            Listed {
                schemas,
                is_outdated: listing.is_announced,
            }
        })
        .await
}

impl Listed {
    fn refusal(&self, request: &Request) -> Option<String> {
        let problem = match &self.schemas {
            Ok(schemas) => schemas.input().problem_of_saved(request.arguments())?,
            Err(why) => return Some(why.clone()),
        };
        Some(format!(
            "{} does not take these arguments: {problem} (force = true sends them anyway)",
            request.subject()
        ))
    }
}

impl Definitions {
    pub(super) fn note(&mut self, call: &Call) {
        let may_write =
            call.is_tool() && call.entry.as_ref().is_none_or(|tool| !tool.is_read_only());
        let has_written = may_write && matches!(call.outcome(), Some(Outcome::Ok(_)));
        for kind in ListKind::ALL {
            if has_written {
                self.0[kind] = Since::Writes;
            } else if self.0[kind] == Since::Nothing {
                self.0[kind] = Since::Calls;
            }
        }
    }

    /// Fetches a listing again if there has been a call since the last time.
    pub(super) async fn refresh(&mut self, kind: ListKind, server: &Handle) -> Result<(), Failure> {
        match std::mem::take(&mut self.0[kind]) {
            Since::Nothing => Ok(()),
            _ => server.refresh(&[kind]).await,
        }
    }

    /// Why the step's definition refuses its request.
    pub(super) async fn refusal(
        &mut self,
        step: &Step,
        request: &Request,
        server: &Handle,
    ) -> Result<Option<String>, Failure> {
        // A resource has no schemas.
        let Some(kind) = request.list().filter(|kind| *kind != ListKind::Resources) else {
            return Ok(None);
        };
        let refusal = |listed: &Listed| listed.refusal(request).filter(|_| !step.is_forced);
        let known = listed(kind, request.subject(), server).await?;
        // A tool that is gone gives an error too, and must not pass for the one that is expected.
        let takes_any_error = step.outcome != Expected::Ok && step.checks.is_empty();
        let may_be_gone = takes_any_error && self.0[kind] == Since::Writes;
        if !known.is_outdated && !may_be_gone && refusal(&known).is_none() {
            return Ok(None);
        }
        self.refresh(kind, server).await?;
        Ok(refusal(&listed(kind, request.subject(), server).await?))
    }

    /// Why a result breaks its tool's `outputSchema`.
    pub(super) async fn off_schema(&mut self, call: &Call, server: &Handle) -> Option<String> {
        let mut problem = call.output_check()?.problems.first()?.clone();
        if self.refresh(ListKind::Tools, server).await.is_ok()
            && let Ok(Listed {
                schemas: Ok(schemas),
                ..
            }) = listed(ListKind::Tools, call.request.subject(), server).await
        {
            let members = call.answer()?.members();
            problem = schemas
                .output_problems(members.get("structuredContent").map(Json::value))
                .into_iter()
                .next()?;
        }
        Some(format!(
            "the result breaks the tool's outputSchema: {problem}"
        ))
    }
}
