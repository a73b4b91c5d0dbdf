//! Reviews a server as a model would meet it: one small function a rule, listed in [`rules::RULES`].

mod apps;
mod causes;
mod clarity;
mod errors;
pub mod hosts;
mod members;
mod probes;
pub mod probing;
mod proofs;
mod prose;
mod results;
pub mod rules;
mod shape;
mod siblings;
pub(crate) mod skills;
mod soundness;
#[cfg(test)]
mod tests;
mod wire;
mod words;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use globset::GlobMatcher;

use self::hosts::{HostVerdict, Refusal};
pub(crate) use self::probes::succeeded;
use self::probing::{Evidence, LapseKind};
use self::rules::{Check, RULES, Rule};
use crate::cost::sdk::{self, Sdk, Task};
use crate::event::Origin;
use crate::hosts::{Host, Reception, ToolFilter};
use crate::protocol::text::excerpt;
use crate::protocol::{Entry, ListKind};
use crate::secrets::Secrets;
use crate::session::catalog::Entries;
use crate::session::{Call, CallId, Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
    Hint,
}

impl Severity {
    pub const ALL: [Self; 3] = [Self::Error, Self::Warning, Self::Hint];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|severity| severity.name() == name)
    }
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Hint => "hint",
        }
    }
}

#[derive(Clone)]
pub struct Finding {
    pub rule: &'static Rule,
    /// `TOOL` or `TOOL.ARG` where it can be.
    pub subject: String,
    /// The evidence.
    pub message: String,
    /// The message without who refuses it, where it names them.
    pub cause: Option<String>,
    pub fix: Cow<'static, str>,
    pub call: Option<CallId>,
    /// Who is known to refuse it.
    pub refusals: Vec<Refusal>,
    /// What it has in common with the rule's other findings that one change would mend.
    pub shared_cause: Option<String>,
    /// The calls that must come before its call.
    pub before: Vec<CallId>,
    /// The keys with which its call is a test that fails until the fault is mended.
    pub test: Option<serde_json::Value>,
    /// Sending its call once does not show it.
    pub needs_probing: bool,
    /// The command that shows it again, once a front end has said how the server is reached.
    pub repeat: Option<String>,
}

impl Finding {
    /// Evidence quotes the server, and reports end up in CI logs.
    pub fn mask(&mut self, secrets: &Secrets) {
        for text in [&mut self.subject, &mut self.message] {
            *text = secrets.text(text).into_owned();
        }
    }

    /// The subject, and each that it is a part of: naming a tool covers its arguments.
    pub fn subjects(&self) -> impl Iterator<Item = &str> {
        self.subject
            .match_indices('.')
            .map(|(at, _)| &self.subject[..at])
            .chain([self.subject.as_str()])
    }
}

/// Where a rule puts what it finds.
pub struct Found<'a> {
    rule: &'static Rule,
    call: Option<CallId>,
    /// For the rules that compare a probe with its good call.
    session: Option<&'a Session>,
    instructions: &'a str,
    tools: &'a [Arc<Entry>],
    sdk: Option<Sdk>,
    findings: &'a mut Vec<Finding>,
}

impl Found<'_> {
    fn say(&mut self, subject: impl Into<String>, message: impl Into<String>) -> &mut Self {
        let (fix, task) = (self.rule.fix, self.rule.task());
        self.say_with_fix(subject, message, fix).with_recipe(task)
    }

    fn say_with_fix(
        &mut self,
        subject: impl Into<String>,
        message: impl Into<String>,
        fix: &'static str,
    ) -> &mut Self {
        let (subject, message) = (subject.into(), message.into());
        self.findings.push(Finding {
            rule: self.rule,
            subject,
            message,
            cause: None,
            fix: fix.into(),
            call: self.call,
            refusals: Vec::new(),
            shared_cause: None,
            before: Vec::new(),
            test: None,
            needs_probing: false,
            repeat: None,
        });
        self
    }

    fn with_latest(&mut self, change: impl FnOnce(&mut Finding)) -> &mut Self {
        self.findings.last_mut().map(change);
        self
    }

    /// The rule's findings that give the same cause are shown as one.
    fn because(&mut self, cause: impl Into<String>) -> &mut Self {
        self.with_latest(|finding| finding.shared_cause = Some(cause.into()))
    }

    /// Adds to the latest finding the keys of a test step that fails until it is mended.
    fn until(&mut self, test: serde_json::Value) -> &mut Self {
        self.with_latest(|finding| finding.test = Some(test))
    }

    fn is_shown_by_probing(&mut self) -> &mut Self {
        self.with_latest(|finding| finding.needs_probing = true)
    }

    /// Adds to the latest finding how its fix is done in the server's SDK.
    fn with_recipe(&mut self, task: Option<Task>) -> &mut Self {
        if let Some(finding) = self.findings.last_mut().filter(|_| task.is_some()) {
            finding.fix = sdk::with_recipe(&finding.fix, task, self.sdk).into();
        }
        self
    }

    /// Adds to the latest finding who is known to refuse it.
    fn refused(&mut self, refusals: &[Refusal]) {
        self.with_latest(|finding| finding.refusals = refusals.to_vec());
    }
}

/// All that there is to review.
pub struct ReviewInput<'a> {
    pub session: &'a Session,
    pub evidence: &'a Evidence,
    /// The server's code did not change between the session's connections.
    pub is_one_build: bool,
    /// What happened on earlier connections is left out, since the author may have fixed it.
    pub first_connection: usize,
}

impl ReviewInput<'_> {
    /// The well-formed tools; the others are faults of the wire.
    fn tools(&self) -> Vec<Arc<Entry>> {
        let entries = &self.session.listing(ListKind::Tools).entries;
        entries
            .iter()
            .filter(|tool| tool.problem.is_none())
            .cloned()
            .collect()
    }

    fn server_name(&self) -> &str {
        self.session.server_name()
    }
}

/// A rule that is switched off, everywhere or for some subjects.
#[derive(Clone)]
pub struct Silence {
    pub rule: &'static str,
    pub subject: Option<GlobMatcher>,
}

/// Remembers what it has reviewed, so that a live session pays only for what is new.
#[derive(Default)]
pub struct Reviewer {
    silences: Vec<Silence>,
    /// The tools and the instructions that were reviewed last, and what was found in them.
    definitions: Option<((Entries, String), Vec<Finding>)>,
    /// As of the latest review. Silencing a rule does not change what a host does.
    pub verdicts: Vec<HostVerdict>,
    /// The server's name and filter in a host's config.
    pub config: (Option<String>, ToolFilter),
    /// The one host to judge, in place of the usual ones.
    pub host: Option<Host>,
    /// As of the latest review, with what they were worked out from.
    receptions: Option<(String, Entries, Vec<Reception>)>,
    calls: HashMap<CallId, Vec<Finding>>,
}

/// What every rule may know of the server, beside what it is given.
#[derive(Clone, Copy)]
struct Background<'a> {
    session: Option<&'a Session>,
    instructions: &'a str,
    tools: &'a [Arc<Entry>],
    sdk: Option<Sdk>,
}

fn apply(
    background: &Background<'_>,
    call: Option<CallId>,
    run: impl Fn(&Check, &mut Found<'_>),
) -> Vec<Finding> {
    let (
        mut findings,
        Background {
            session,
            instructions,
            tools,
            sdk,
        },
    ) = (Vec::new(), *background);
    for rule in RULES {
        run(
            &rule.check,
            &mut Found {
                rule,
                call,
                session,
                instructions,
                tools,
                sdk,
                findings: &mut findings,
            },
        );
    }
    findings
}

fn of_definitions(input: &ReviewInput<'_>, background: &Background<'_>) -> Vec<Finding> {
    let all = input.tools();
    let for_model: Vec<Arc<Entry>> = all
        .iter()
        .filter(|tool| !tool.is_for_app_only())
        .cloned()
        .collect();
    apply(background, None, |check, found| {
        let tools = if found.rule.is_about_the_model() {
            &for_model
        } else {
            &all
        };
        match check {
            Check::Tool(check) => {
                for tool in tools {
                    check(tool, found);
                }
            }
            Check::Catalog(check) => check(tools, input.server_name(), found),
            _ => {}
        }
    })
}

fn of_call(call: &Call, background: &Background<'_>) -> Vec<Finding> {
    let is_for_app = call
        .entry
        .as_ref()
        .is_some_and(|tool| tool.is_for_app_only());
    let mut findings = apply(background, Some(call.id), |check, found| {
        if let Check::Call(check) | Check::CallAndProbe(check, _) = check
            && (!is_for_app || found.rule.severity == Severity::Error)
        {
            check(call, found);
        }
    });
    // The user did not see a probe being sent.
    for finding in findings.iter_mut().filter(|_| call.origin == Origin::Probe) {
        finding.message += &format!(
            " (sent {})",
            excerpt(&call.request.arguments().to_string(), 120)
        );
    }
    findings
}

impl<'a> Background<'a> {
    fn of(session: &'a Session) -> Self {
        let tools = &session.listing(ListKind::Tools).entries;
        Self {
            session: Some(session),
            instructions: session.instructions(),
            tools,
            sdk: Sdk::of(tools),
        }
    }
}

/// The findings on all that is neither a definition nor a call.
fn of_session(input: &ReviewInput<'_>, background: &Background<'_>) -> Vec<Finding> {
    apply(background, None, |check, found| match check {
        Check::Session(check) => check(input, found),
        Check::Faults(kinds) => wire::faults(input, kinds, found),
        Check::Probe(check) | Check::CallAndProbe(_, check) => {
            for probe in &input.evidence.probes {
                let calls: Vec<&Call> = probe
                    .calls
                    .iter()
                    .map(|id| &*input.session.calls[*id])
                    .collect();
                let earlier = found.findings.len();
                found.call = probe.calls.last().copied();
                if calls
                    .iter()
                    .all(|call| call.connection >= input.first_connection)
                {
                    check(probe, &calls, found);
                }
                for finding in &mut found.findings[earlier..] {
                    finding.needs_probing |= !probe.attempt.is_one_call();
                }
            }
        }
        Check::Lapse(kind) => of_lapses(input, *kind, found),
        _ => {}
    })
}

fn of_lapses(input: &ReviewInput<'_>, kind: LapseKind, found: &mut Found<'_>) {
    for lapse in input
        .evidence
        .lapses
        .iter()
        .filter(|lapse| lapse.kind == kind)
    {
        found.call = lapse.call;
        found.say(
            if lapse.subject.is_empty() {
                input.server_name()
            } else {
                &lapse.subject
            },
            &lapse.message,
        );
        match &lapse.shared_cause {
            _ if !lapse.is_in_answer => found.is_shown_by_probing(),
            Some(cause) => found.because(cause),
            None => {
                let is_refusable = lapse
                    .call
                    .is_some_and(|call| !input.session.calls[call].argument_problems().is_empty());
                found.until(if is_refusable {
                    serde_json::json!({ "outcome": "tool-error" })
                } else {
                    serde_json::json!({})
                })
            }
        };
    }
}

/// The tool calls to review. The latest comes first, so that it is the one which a repeated finding points to.
fn ended_calls<'a>(input: &ReviewInput<'a>) -> impl Iterator<Item = &'a Arc<Call>> {
    let first = input.first_connection;
    input
        .session
        .history()
        .rev()
        .filter(move |call| call.is_tool() && call.outcome().is_some() && call.connection >= first)
}

/// The findings on what crossed the wire, without those on the definitions. [`Reviewer::arrange`] makes a report of them.
pub fn of_traffic(session: &Session) -> Vec<Finding> {
    let input = ReviewInput {
        session,
        evidence: &Evidence::default(),
        is_one_build: false,
        first_connection: 0,
    };
    let background = Background::of(session);
    let of_calls = ended_calls(&input).flat_map(|call| of_call(call, &background));
    of_calls.chain(of_session(&input, &background)).collect()
}

impl Reviewer {
    pub fn new(silences: Vec<Silence>) -> Self {
        Self {
            silences,
            ..Self::default()
        }
    }

    /// What each host makes of the server.
    pub fn receive(&mut self, session: &Session) -> &[Reception] {
        let (view, entries) = (
            session.view(self.config.0.as_deref(), self.config.1.clone()),
            &session.listing(ListKind::Tools).entries,
        );
        let key = format!("{} {:?} {:?}", view.name, view.conduct, self.host);
        self.receptions
            .take_if(|(known, tools, _)| *known != key || !Arc::ptr_eq(tools, entries));
        let hosts: Vec<Host> = self
            .host
            .map_or_else(|| Host::usual().collect(), |host| vec![host]);
        &self
            .receptions
            .get_or_insert_with(|| {
                (
                    key,
                    entries.clone(),
                    hosts.into_iter().map(|host| host.receive(&view)).collect(),
                )
            })
            .2
    }

    /// The worst first, and those of one rule together.
    pub fn review(&mut self, input: &ReviewInput<'_>) -> Vec<Finding> {
        let entries = &input.session.listing(ListKind::Tools).entries;
        let instructions = input.session.instructions();
        let background = Background::of(input.session);
        let known = self
            .definitions
            .take()
            .filter(|((tools, text), _)| Arc::ptr_eq(tools, entries) && text == instructions);
        let reviewed = known.unwrap_or_else(|| {
            (
                (entries.clone(), instructions.to_owned()),
                of_definitions(input, &background),
            )
        });
        let mut findings = self.definitions.insert(reviewed).1.clone();
        for call in ended_calls(input) {
            findings.extend_from_slice(
                self.calls
                    .entry(call.id)
                    .or_insert_with(|| of_call(call, &background)),
            );
        }
        findings.extend(of_session(input, &background));
        let prepared: HashMap<CallId, &Vec<CallId>> = input
            .evidence
            .probes
            .iter()
            .flat_map(|probe| probe.calls.iter().map(|call| (*call, &probe.before)))
            .collect();
        for finding in &mut findings {
            finding.before = finding
                .call
                .and_then(|call| prepared.get(&call).copied().cloned())
                .unwrap_or_default();
        }
        let receptions = self.receive(input.session).to_vec();
        self.verdicts = hosts::verdicts(&receptions, &findings, entries);
        let refused = apply(&background, None, |_, found| {
            if found.rule.name == "host-rejects" {
                hosts::refusals(&receptions, input.server_name(), &findings, found);
            }
        });
        findings.extend(refused);
        self.arrange(findings)
    }

    /// Adds to the findings of several servers what only shows when they share one model.
    pub fn review_together(
        &self,
        servers: &[(String, Entries)],
        mut findings: Vec<Finding>,
    ) -> Vec<Finding> {
        findings.extend(apply(
            &Background {
                session: None,
                instructions: "",
                tools: &[],
                sdk: None,
            },
            None,
            |check, found| {
                if let Check::Servers(check) = check {
                    check(servers, found);
                }
            },
        ));
        self.arrange(findings)
    }

    /// Leaves out what is silenced or repeated, and puts the worst first.
    pub fn arrange(&self, mut findings: Vec<Finding>) -> Vec<Finding> {
        let silences = |silence: &Silence, finding: &Finding| {
            silence.rule == finding.rule.name
                && silence
                    .subject
                    .as_ref()
                    .is_none_or(|glob| finding.subjects().any(|it| glob.is_match(it)))
        };
        causes::drop_symptoms(&mut findings);
        let mut seen = HashSet::new();
        findings.retain(|finding| {
            let evidence = finding.call.is_none().then(|| finding.message.clone());
            let subject = finding.subject.clone();
            !self
                .silences
                .iter()
                .any(|silence| silences(silence, finding))
                && seen.insert((finding.rule.name, subject, evidence))
        });
        findings.sort_by_cached_key(|finding| {
            (
                finding.rule.severity,
                RULES.iter().position(|rule| rule.name == finding.rule.name),
            )
        });
        causes::merged(findings)
    }
}

/// The runs of findings that share a rule.
pub fn groups(findings: &[Finding]) -> impl Iterator<Item = &[Finding]> {
    findings.chunk_by(|one, other| one.rule.name == other.rule.name)
}
