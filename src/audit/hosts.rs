//! Who refuses what the specification allows, and what that means for each host.
//!
//! A host that has been measured is judged by its model in `hosts/`. Each refusal here is from a host's own source or
//! documents, or from a public report.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::words::{arguments, regex, schema_of, subject};
use super::{Finding, Found, Severity};
use crate::cost::sdk::Task;
use crate::hosts::{Basis, Host, Reception};
use crate::protocol::Entry;
use crate::protocol::json::{each, pairs};
use crate::schema::reference;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// The whole server, or every request to the model, fails.
    Fails,
    /// The tool is left out, or its calls fail.
    LosesTool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Who {
    Host(Host),
    TypeScriptSdk,
    /// An API or a client that no host's verdict depends on.
    Other(&'static str),
}

impl Who {
    pub fn title(self) -> &'static str {
        match self {
            Self::Host(host) => host.title(),
            Self::TypeScriptSdk => "the TypeScript SDK",
            Self::Other(title) => title,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub who: Who,
    pub harm: Harm,
    pub source: &'static str,
    /// The day of the report, or the day on which the source was read.
    pub date: &'static str,
}

const fn fails(who: Who, source: &'static str, date: &'static str) -> Refusal {
    Refusal {
        who,
        harm: Harm::Fails,
        source,
        date,
    }
}

const fn loses(who: Who, source: &'static str, date: &'static str) -> Refusal {
    Refusal {
        who,
        harm: Harm::LosesTool,
        source,
        date,
    }
}

const READ: &str = "2026-12-31";

const VSCODE_SOURCE: &str = "https://github.com/microsoft/vscode/blob/main/src/vs/workbench/contrib/mcp/common/mcpServer.ts";
const TYPESCRIPT_SDK: &str = "https://github.com/modelcontextprotocol/typescript-sdk";
/// These hosts use some version of the TypeScript SDK's client, so they may refuse what it refuses.
const ON_TYPESCRIPT_SDK: [Host; 2] = [Host::ClaudeDesktop, Host::Cursor];

pub static SDK_FAILS: [Refusal; 1] = [fails(Who::TypeScriptSdk, TYPESCRIPT_SDK, READ)];
pub static SDK_FAILS_CALL: [Refusal; 2] = [
    loses(Who::TypeScriptSdk, TYPESCRIPT_SDK, READ),
    loses(Who::Host(Host::GeminiCli), "measured", "2027-01-01"),
];
#[rustfmt::skip]
pub static ODD_NAME: [Refusal; 3] = [
    fails(Who::Host(Host::ClaudeDesktop), "https://github.com/evoila/meho/issues/2745", "2026-08-02"),
    fails(Who::Other("OpenAI's API"), "https://github.com/openai/codex/issues/8174", "2025-12-17"),
    fails(Who::Other("Anthropic's API"), "https://github.com/github/copilot-cli/issues/1879", "2026-03-06"),
];
pub static TOO_MANY_TOOLS: [Refusal; 1] = [fails(
    Who::Host(Host::VsCode),
    "https://github.com/microsoft/vscode-copilot-release/issues/11653",
    "2025-06-05",
)];
pub static INVALID_INPUT: [Refusal; 1] = [loses(Who::Host(Host::VsCode), VSCODE_SOURCE, READ)];

enum Place {
    /// Given the tool and the server's name.
    Tool(fn(&Entry, &str) -> bool),
    /// Given each argument's name and schema.
    Argument(fn(&str, &Value) -> bool),
    /// Given each schema within the input schema.
    Input(fn(&Value) -> bool),
    Output(fn(&Value) -> bool),
}

pub struct Construct {
    pub what: &'static str,
    pub fix: &'static str,
    pub refusals: &'static [Refusal],
    task: Option<Task>,
    place: Place,
}

fn has_odd_enum(schema: &Value) -> bool {
    each(&schema["enum"]).any(|value| value.as_str().is_none_or(str::is_empty) && !value.is_null())
}

fn has_repeated_choice(schema: &Value) -> bool {
    let mut seen = std::collections::HashSet::new();
    each(&schema["enum"]).any(|value| !seen.insert(value.to_string()))
}

fn has_empty_enum(schema: &Value) -> bool {
    schema["enum"].as_array().is_some_and(Vec::is_empty)
}

#[rustfmt::skip]
pub static CONSTRUCTS: &[Construct] = &[
    Construct {
        what: "a dot in the name", fix: "Write _ for the dot.", task: None, refusals: &ODD_NAME,
        place: Place::Tool(|tool, _| tool.key.contains('.') && regex!(r"^[a-zA-Z0-9_.-]+$").is_match(&tool.key)),
    },
    Construct {
        what: "a name of more than 64 characters", fix: "Shorten the name.", task: None,
        place: Place::Tool(|tool, _| tool.key.len() > 64),
        refusals: &[
            fails(Who::Host(Host::ClaudeDesktop), "https://github.com/evoila/meho/issues/2745", "2026-08-02"),
            fails(Who::Other("OpenAI's API"), "https://github.com/microsoft/foundry-dev-tools/issues/201", "2025-05-09"),
        ],
    },
    Construct {
        what: "60 characters or more in the server's and the tool's name together", fix: "Shorten either name.", task: None,
        place: Place::Tool(|tool, server| server.len() + tool.key.len() >= 60 && tool.key.len() <= 64),
        refusals: &[loses(Who::Host(Host::Cursor), "https://github.com/ComposioHQ/composio/issues/2788", "2026-02-27")],
    },
    Construct {
        what: "anyOf, oneOf, allOf, enum or not at the root of the schema", task: None,
        fix: "List all properties at the root, and say in the description which go together.",
        place: Place::Tool(|tool, _| ["anyOf", "oneOf", "allOf", "enum", "not"].iter().any(|keyword| schema_of(tool).get(keyword).is_some())),
        refusals: &[
            
            fails(Who::Other("OpenAI's API"), "https://github.com/dcc-mcp/dcc-mcp-blender/issues/64", "2026-05-30"),
            fails(Who::Other("Anthropic's API"), "https://github.com/makenotion/notion-mcp-server/issues/341", "2026-08-05"),
        ],
    },
    Construct {
        what: "an argument's name that is not 1 to 64 letters, digits, _, . or -", fix: "Rename the argument.", task: None,
        place: Place::Argument(|name, _| !regex!(r"^[a-zA-Z0-9_.-]{1,64}$").is_match(name)),
        refusals: &[fails(Who::Other("Anthropic's API"), "https://github.com/decocms/studio/issues/6874", "2026-09-02")],
    },
    Construct {
        what: "true or false as a property's schema", fix: "Write {} for any value.", task: None,
        place: Place::Tool(|tool, _| [schema_of(tool)].into_iter().chain(tool.output_schema()).any(|root| pairs(&root["properties"]).any(|(_, it)| it.is_boolean()))),
        refusals: &[fails(Who::TypeScriptSdk, "https://github.com/anomalyco/opencode/issues/49464", "2026-09-17")],
    },
    Construct {
        what: "a tuple, written as a list under items", fix: "Use a list of one type with a fixed length, or an object.", task: Some(Task::PlainList),
        place: Place::Input(|schema| schema["items"].is_array()),
        refusals: &[
            
            fails(Who::Host(Host::VsCode), "https://github.com/advanced-security/codeql-development-mcp-server/issues/262", "2026-04-23"),
            fails(Who::Other("ChatGPT"), "https://github.com/oomkapwn/enquire-mcp/issues/354", "2026-07-18"),
            fails(Who::Other("OpenAI's API"), "https://github.com/vercel/ai/issues/2271", "2024-07-14"),
            fails(Who::Other("Anthropic's API"), "https://github.com/hyperdxio/hyperdx/issues/2925", "2026-08-17"),
        ],
    },
    Construct {
        what: "an array without items, as in a tuple of prefixItems", fix: "Give the array an items schema.", task: Some(Task::PlainList),
        place: Place::Input(|schema| schema["type"] == "array" && schema.get("items").is_none_or(|items| items == false)),
        refusals: &[
            fails(Who::Host(Host::VsCode), "https://github.com/ruvnet/ruflo/issues/1404", "2026-03-23"),
            fails(Who::Other("OpenAI's API"), "https://github.com/ruvnet/ruflo/issues/1294", "2026-03-05"),
            fails(Who::Other("Gemini's API"), "https://github.com/router-for-me/CLIProxyAPI/issues/5292", "2026-08-27"),
        ],
    },
    Construct {
        what: "an enum that is empty or repeats a value", fix: "List each value once, and leave out an argument that has none.", task: None,
        place: Place::Input(|schema| has_empty_enum(schema) || has_repeated_choice(schema)),
        refusals: &[loses(Who::Host(Host::VsCode), VSCODE_SOURCE, READ)],
    },
    Construct {
        what: "an enum with a number, a boolean or the empty string", fix: "Use words, or a type with bounds.", task: None,
        place: Place::Input(has_odd_enum),
        refusals: &[fails(Who::Other("Gemini's API"), "https://github.com/sbroenne/mcp-server-excel/issues/607", "2026-04-24")],
    },
    Construct {
        what: "an empty enum in the outputSchema", fix: "Leave the enum out.", task: None,
        place: Place::Output(has_empty_enum), refusals: &SDK_FAILS,
    },
    Construct {
        what: "OpenAPI's nullable with no type in the outputSchema", fix: "Write \"type\": [\"string\", \"null\"].", task: None,
        place: Place::Output(|schema| schema["nullable"].is_boolean() && schema.get("type").is_none()), refusals: &SDK_FAILS,
    },
    Construct {
        what: "OpenAPI's nullable in the outputSchema, which JSON Schema ignores, so that a null is refused", task: None,
        fix: "Write \"type\": [\"string\", \"null\"].",
        place: Place::Output(|schema| schema["nullable"] == true && schema["type"].is_string()),
        refusals: &[loses(Who::Other("the Python SDKs"), "https://github.com/PrefectHQ/fastmcp/issues/1280", "2025-07-28")],
    },
    Construct {
        what: "a pattern in the outputSchema that JavaScript cannot compile with the u flag", fix: "Write the pattern as JavaScript does.", task: None,
        place: Place::Output(|schema| schema["pattern"].as_str().is_some_and(|source| regress::Regex::with_flags(source, "u").is_err())),
        refusals: &SDK_FAILS,
    },
];

impl Construct {
    fn stops_a_host(&self) -> bool {
        self.refusals
            .iter()
            .any(|refusal| !matches!(refusal.who, Who::Other(_)))
    }

    fn subjects(&self, tool: &Entry, server: &str) -> Vec<String> {
        let mut subjects = Vec::new();
        match self.place {
            Place::Tool(is_in) => subjects.extend(is_in(tool, server).then(|| tool.key.clone())),
            Place::Argument(is_it) => subjects.extend(
                arguments(tool)
                    .filter(|(name, schema)| is_it(name, schema))
                    .map(|(name, _)| subject(tool, &[name])),
            ),
            Place::Input(is_it) => reference::visit(schema_of(tool), &mut |path, schema| {
                subjects.extend(is_it(schema).then(|| subject(tool, path)));
            }),
            Place::Output(is_it) => {
                let mut is_in = false;
                reference::visit(
                    tool.output_schema().unwrap_or(&Value::Null),
                    &mut |_, schema| is_in |= is_it(schema),
                );
                subjects.extend(is_in.then(|| tool.key.clone()));
            }
        }
        subjects
    }
}

impl Found<'_> {
    /// Adds to the latest finding who is known to refuse it, and names them in its message.
    pub(super) fn refused_by(&mut self, refusals: &[Refusal]) {
        self.refused(refusals);
        if let Some(finding) = self.findings.last_mut() {
            let names: Vec<&str> = refusals.iter().map(|refusal| refusal.who.title()).collect();
            finding.cause = Some(finding.message.clone());
            finding.message += &format!(": refused by {}", names.join(", "));
        }
    }
}

fn report(
    constructs: impl Iterator<Item = &'static Construct>,
    tools: &[Arc<Entry>],
    server: &str,
    found: &mut Found<'_>,
) {
    for construct in constructs {
        for subject in tools
            .iter()
            .flat_map(|tool| construct.subjects(tool, server))
        {
            found
                .say_with_fix(subject, format!("it has {}", construct.what), construct.fix)
                .with_recipe(construct.task)
                .refused_by(construct.refusals);
        }
    }
}

pub fn host_rejects(tools: &[Arc<Entry>], server: &str, found: &mut Found<'_>) {
    report(
        CONSTRUCTS
            .iter()
            .filter(|construct| construct.stops_a_host()),
        tools,
        server,
        found,
    );
}

pub fn api_rejects(tools: &[Arc<Entry>], server: &str, found: &mut Found<'_>) {
    report(
        CONSTRUCTS
            .iter()
            .filter(|construct| !construct.stops_a_host()),
        tools,
        server,
        found,
    );
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    NothingKnown,
    /// The server breaks the protocol in a way that we have no report on for this host.
    CannotTell,
    Loses(Vec<String>),
    Fails,
}

#[derive(Clone, Debug)]
pub struct HostVerdict {
    pub host: Host,
    pub verdict: Verdict,
    /// The first cause.
    pub why: String,
}

impl Finding {
    fn harm_to(&self, host: Host) -> Option<Harm> {
        self.refusals
            .iter()
            .filter(|refusal| refusal.who == Who::Host(host))
            .map(|refusal| refusal.harm)
            .min()
    }

    /// A warning that only tells what others refuse does not concern this host.
    pub fn concerns(&self, host: Host) -> bool {
        self.rule.severity == Severity::Error
            || self.refusals.is_empty()
            || self.harm_to(host).is_some()
            || self.may_stop(host)
    }

    fn is_refused_by_sdk(&self) -> bool {
        self.refusals
            .iter()
            .any(|refusal| refusal.who == Who::TypeScriptSdk)
    }

    /// Whether it may stop a host, with no measurement or report to say so.
    fn may_stop(&self, host: Host) -> bool {
        let is_error = self.rule.severity == Severity::Error;
        if host.is_measured() {
            is_error
                && !self.is_refused_by_sdk()
                && !["invalid-schema", "stdout-noise"].contains(&self.rule.name)
        } else {
            is_error || self.is_refused_by_sdk() && ON_TYPESCRIPT_SDK.contains(&host)
        }
    }
}

fn verdict(reception: &Reception, findings: &[Finding], names: &HashSet<&str>) -> HostVerdict {
    let host = reception.host;
    let with = |harm: Harm| {
        findings
            .iter()
            .filter(move |finding| finding.harm_to(host) == Some(harm))
    };
    let why = |finding: &Finding| {
        format!(
            "{}: {}",
            finding.subject,
            finding.cause.as_ref().unwrap_or(&finding.message)
        )
    };
    let tool_of = |finding: &Finding| {
        finding
            .subjects()
            .find(|subject| names.contains(subject))
            .unwrap_or(&finding.subject)
            .to_owned()
    };
    let modelled = reception.lost.iter().map(|loss| {
        (
            loss.tool.key.clone(),
            format!("{}: {}", loss.tool.key, loss.why),
        )
    });
    let mut lost: Vec<(String, String)> = modelled
        .chain(with(Harm::LosesTool).map(|finding| (tool_of(finding), why(finding))))
        .collect();
    let mut seen = HashSet::new();
    lost.retain(|(tool, _)| seen.insert(tool.clone()));
    let (verdict, why) = if let Some(why) = reception
        .failure
        .clone()
        .or_else(|| with(Harm::Fails).next().map(why))
    {
        (Verdict::Fails, why)
    } else if let Some((_, first)) = lost.first().cloned() {
        (
            Verdict::Loses(lost.into_iter().map(|(tool, _)| tool).collect()),
            first,
        )
    } else if let Some(why) = findings
        .iter()
        .find(|finding| finding.may_stop(host))
        .map(why)
        .or(reception.doubt.clone())
    {
        (Verdict::CannotTell, why)
    } else {
        (Verdict::NothingKnown, String::new())
    };
    HostVerdict { host, verdict, why }
}

pub fn verdicts(
    receptions: &[Reception],
    findings: &[Finding],
    tools: &[Arc<Entry>],
) -> Vec<HostVerdict> {
    let names: HashSet<&str> = tools.iter().map(|tool| tool.key.as_str()).collect();
    receptions
        .iter()
        .map(|reception| verdict(reception, findings, &names))
        .collect()
}

/// A finding for each thing that the hosts' models refuse, unless one of `known` already tells of it.
pub(super) fn refusals(
    receptions: &[Reception],
    server: &str,
    known: &[Finding],
    found: &mut Found<'_>,
) {
    let is_serious = |finding: &&Finding| {
        finding.rule.severity == Severity::Error
            || finding.rule.name == "host-rejects"
            || finding.rule.name == "task-only"
    };
    let told: HashSet<&str> = known
        .iter()
        .filter(is_serious)
        .flat_map(Finding::subjects)
        .collect();
    let mut causes: BTreeMap<(&str, &str), Vec<Refusal>> = BTreeMap::new();
    for reception in receptions {
        let (source, date) = match reception.host.model().basis {
            Basis::Measured(_) => ("measured", "2027-01-02"),
            Basis::Read { source, date } => (source, date),
        };
        let who = Who::Host(reception.host);
        // A measured host's failure is its verdict, and most often the echo of an error.
        if let Some(why) = reception
            .failure
            .as_deref()
            .filter(|_| !reception.host.is_measured())
        {
            causes
                .entry((server, why))
                .or_default()
                .push(fails(who, source, date));
        }
        for loss in reception
            .lost
            .iter()
            .filter(|loss| loss.tool.problem.is_none() && !told.contains(loss.tool.key.as_str()))
        {
            causes
                .entry((&loss.tool.key, &loss.why))
                .or_default()
                .push(loses(who, source, date));
        }
    }
    for ((subject, why), refusals) in causes {
        found.say(subject, why).because(why).refused_by(&refusals);
    }
}
