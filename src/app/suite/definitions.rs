//! Holds a test's requests and results to the definitions that the server lists.

use std::collections::HashMap;
use std::sync::Arc;

use crate::app::live::server::LiveServer;
use crate::event::Failure;
use crate::protocol::json::pairs;
use crate::protocol::{Entry, Json, ListKind, PerKind, Request};
use crate::schema::{Checker, Field, suggestion};
use crate::session::Session;
use crate::suite::file::Expected;

#[derive(Default)]
pub(super) struct Definitions {
    /// Compiling a schema takes longer than most calls, so each is compiled once.
    compiled: PerKind<HashMap<String, Compiled>>,
    /// How many calls had been made when each listing was last fetched.
    fetched_after: PerKind<usize>,
}

struct Compiled {
    entry: Arc<Entry>,
    root: Field,
    input: Checker,
    output: Option<Checker>,
    /// A schema that lists no arguments takes any, and yet a test that sends one has most likely outlived it.
    lists_no_arguments: bool,
}

impl Compiled {
    fn of(entry: &Arc<Entry>) -> Self {
        let schema = entry.input_schema();
        let input = Checker::new(&schema);
        let root = Field::root(schema);
        Self {
            entry: entry.clone(),
            lists_no_arguments: root.lists_none(),
            root,
            input,
            output: entry.output_schema().map(Checker::new),
        }
    }
}

/// The listing that has a request's schemas. A resource has none.
fn listing_of(request: &Request) -> Option<ListKind> {
    request.list().filter(|kind| *kind != ListKind::Resources)
}

impl Definitions {
    fn compiled(&mut self, entry: &Arc<Entry>) -> &Compiled {
        let known = &mut self.compiled[entry.kind];
        if !known
            .get(&entry.key)
            .is_some_and(|compiled| Arc::ptr_eq(&compiled.entry, entry))
        {
            known.insert(entry.key.clone(), Compiled::of(entry));
        }
        &known[&entry.key]
    }

    /// Fetches a listing again if there has been a call since the last time, because any call may change it.
    pub(super) async fn refresh(
        &mut self,
        kind: ListKind,
        live: &mut LiveServer,
    ) -> Result<(), Failure> {
        let calls = live.client().session().calls.len();
        if std::mem::replace(&mut self.fetched_after[kind], calls) == calls {
            return Ok(());
        }
        live.client_mut().refresh(kind);
        live.until_listed().await
    }

    /// Fetches the request's listing again if the server has announced that it changed, or if an error is expected.
    /// A tool that is gone gives an error too, and must not pass for that.
    pub(super) async fn update_for(
        &mut self,
        request: &Request,
        expected: Expected,
        live: &mut LiveServer,
    ) -> Result<(), Failure> {
        let Some(kind) = listing_of(request) else {
            return Ok(());
        };
        if expected != Expected::Ok || live.client().session().listing(kind).is_announced {
            self.refresh(kind, live).await?;
        }
        Ok(())
    }

    /// Why the request's definition refuses it. Not every change is announced, so only a fresh listing may refuse.
    pub(super) async fn refusal(
        &mut self,
        request: &Request,
        live: &mut LiveServer,
    ) -> Result<Option<String>, Failure> {
        let Some(kind) = listing_of(request) else {
            return Ok(None);
        };
        if self
            .misfit(kind, request, live.client().session())
            .is_none()
        {
            return Ok(None);
        }
        self.refresh(kind, live).await?;
        Ok(self.misfit(kind, request, live.client().session()))
    }

    /// Why the listing, as it was last fetched, refuses a request.
    pub(super) fn misfit(
        &mut self,
        kind: ListKind,
        request: &Request,
        session: &Session,
    ) -> Option<String> {
        let (listing, name) = (session.listing(kind), request.subject());
        let Some(entry) = listing.find(name) else {
            let names: Vec<&str> = listing
                .entries
                .iter()
                .map(|entry| entry.key.as_str())
                .collect();
            return Some(format!(
                "no {} is named {name}; {}",
                kind.noun(),
                suggestion(name, &names)
            ));
        };
        let (compiled, arguments) = (self.compiled(entry), request.arguments());
        let problem = match pairs(arguments).next() {
            Some((stray, _)) if compiled.lists_no_arguments => format!("{stray}: unknown argument"),
            _ => compiled
                .input
                .argument_problems(&compiled.root, arguments)
                .first()?
                .to_string(),
        };
        Some(format!(
            "{name} does not take these arguments: {problem} (force = true sends them anyway)"
        ))
    }

    /// Why a result breaks its tool's `outputSchema`. Here too, only a fresh listing may fail it.
    pub(super) async fn off_schema(
        &mut self,
        tool: &Arc<Entry>,
        result: &Json,
        live: &mut LiveServer,
    ) -> Option<String> {
        let why = self.breach(tool, result)?;
        let refreshed = self.refresh(ListKind::Tools, live).await;
        let listing = live.client().session().listing(ListKind::Tools);
        match (refreshed, listing.find(&tool.key)) {
            (Ok(()), Some(tool)) => self.breach(tool, result),
            _ => Some(why),
        }
    }

    fn breach(&mut self, tool: &Arc<Entry>, result: &Json) -> Option<String> {
        let checker = self.compiled(tool).output.as_ref()?;
        let problem = match result.value().get("structuredContent") {
            Some(data) => checker.problems(data).first()?.to_string(),
            None => "structuredContent is missing".into(),
        };
        Some(format!(
            "the result breaks the tool's outputSchema: {problem}"
        ))
    }
}
