//! What each host's model gets of a server: by our model of the host, or by running the user's copy.

mod script;
mod trial;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use self::script::Script;
use crate::app::serve::understudy::Part;
use crate::audit::hosts::{HostVerdict, Verdict};
use crate::hosts::{Given, Host, ModelView, Reception};
use crate::protocol::Entry;
use crate::protocol::text::quotation;

const CONTROL: &str = "control_tool";
/// The words that a host adds are its own, so a description may be this much longer or shorter than our model's.
const OWN_WORDS: usize = 200;

/// One host's view of a server.
pub(crate) struct Showing {
    pub verdict: HostVerdict,
    pub given: Vec<Given>,
    /// Each lost tool's name, and why where that is known.
    pub lost: Vec<(String, String)>,
    /// The lost tools that the model is offered all the same.
    uncallable: Vec<String>,
    pub run: Option<Ran>,
}

#[derive(Default)]
pub(crate) struct Ran {
    pub version: Option<String>,
    /// Where our model of the host says otherwise.
    pub differences: Vec<String>,
    /// Each recorded call's tool, and what the host handed back.
    pub results: Vec<(String, Value)>,
}

impl Showing {
    pub(crate) fn modelled(reception: &Reception, verdict: HostVerdict) -> Self {
        let why = |tool: &String| {
            reception
                .lost
                .iter()
                .find(|loss| loss.tool.key == *tool)
                .map_or(String::new(), |loss| loss.why.clone())
        };
        let (given, lost) = match &verdict.verdict {
            Verdict::Fails => (
                Vec::new(),
                reception
                    .kept
                    .iter()
                    .map(|(tool, _)| tool)
                    .chain(reception.lost.iter().map(|loss| &loss.tool))
                    .map(|tool| (tool.key.clone(), String::new()))
                    .collect(),
            ),
            Verdict::Loses(tools) => (
                reception
                    .given()
                    .filter(|it| !tools.contains(&it.tool.key))
                    .collect(),
                tools.iter().map(|tool| (tool.clone(), why(tool))).collect(),
            ),
            _ => (reception.given().collect(), Vec::new()),
        };
        Self {
            verdict,
            given,
            lost,
            uncallable: reception
                .lost
                .iter()
                .filter(|loss| loss.is_offered)
                .map(|loss| loss.tool.key.clone())
                .collect(),
            run: None,
        }
    }
}

/// The user's copy of a host, if it is one that can be run and is on `PATH`.
pub(crate) fn program(host: Host) -> Option<PathBuf> {
    which::which(host.model().program?.0).ok()
}

/// Without the description of the argument that Gemini CLI adds.
fn comparable(schema: &Value) -> Value {
    let mut schema = schema.clone();
    if let Some(added) = schema.pointer_mut("/properties/wait_for_previous/description") {
        *added = json!("");
    }
    schema
}

fn differences(ours: &Showing, real: &Showing) -> Vec<String> {
    if (ours.verdict.verdict == Verdict::Fails) != (real.verdict.verdict == Verdict::Fails) {
        return vec![format!(
            "the server {} in our model",
            if ours.verdict.verdict == Verdict::Fails {
                "fails"
            } else {
                "does not fail"
            }
        )];
    }
    let find =
        |all: &'_ [Given], tool: &str| all.iter().find(|given| given.tool.key == tool).cloned();
    let unexpected = real
        .lost
        .iter()
        .filter(|(tool, _)| find(&ours.given, tool).is_some())
        .map(|(tool, _)| format!("{tool} is not lost in our model"));
    let changed = real.given.iter().filter_map(|real| {
        let tool = &real.tool.key;
        Some(match find(&ours.given, tool) {
            None if ours.uncallable.contains(tool) => return None,
            None => format!("{tool} is lost in our model"),
            Some(ours) if ours.name != real.name => {
                format!("{tool} is named {} in our model", ours.name)
            }
            Some(ours) if comparable(&ours.schema) != comparable(&real.schema) => {
                format!("{tool} has the schema {} in our model", ours.schema)
            }
            Some(ours) if ours.description.len().abs_diff(real.description.len()) > OWN_WORDS => {
                format!(
                    "{tool} has {} bytes of description in our model",
                    ours.description.len()
                )
            }
            Some(_) => return None,
        })
    });
    unexpected.chain(changed).collect()
}

async fn try_host(
    host: Host,
    program: &Path,
    view: &ModelView,
    part: &Part,
    ours: &Showing,
) -> Result<Showing> {
    let (_, launch) = host.model().program.context("it cannot be run")?;
    let name = view.name.clone();
    let expected = |tool: &Arc<Entry>| {
        let given = ours
            .given
            .iter()
            .find(|given| Arc::ptr_eq(&given.tool, tool));
        (
            tool.clone(),
            given.map_or_else(
                || (host.model().tool_name)(&name, &tool.key),
                |given| given.name.clone(),
            ),
        )
    };
    let control = Arc::new(Entry::new(
        crate::protocol::ListKind::Tools,
        json!({ "name": CONTROL }).into(),
    ));
    let (script, said) = trial::run(
        program,
        launch,
        &name,
        &Part::control(CONTROL),
        Script::new(&name, vec![expected(&control)], &[]),
    )
    .await?;
    ensure!(
        script.was_asked(),
        "it sent the stand-in model no request; it said: {}",
        quotation(&said, 200)
    );
    ensure!(
        script.given().len() == 1,
        "a plain control tool did not come through"
    );

    let listed: Vec<&Arc<Entry>> = view
        .listed
        .iter()
        .filter(|tool| view.filter.allows(tool))
        .collect();
    let (script, said) = trial::run(
        program,
        launch,
        &name,
        part,
        Script::new(
            &name,
            listed.iter().copied().map(expected).collect(),
            &part.calls,
        ),
    )
    .await?;
    ensure!(
        script.is_done || script.given().is_empty(),
        "it ended in the middle of the run; it said: {}",
        quotation(&said, 200)
    );
    let given = script.given();
    let why = |tool: &str| {
        ours.lost
            .iter()
            .find(|(lost, _)| lost == tool)
            .map(|(_, why)| why.clone())
    };
    let is_lost = |tool: &&&Arc<Entry>| match given.iter().find(|it| it.tool.key == tool.key) {
        Some(_) => ours.uncallable.contains(&tool.key),
        None => !tool.is_for_app_only(),
    };
    let lost: Vec<(String, String)> = listed
        .iter()
        .filter(is_lost)
        .map(|tool| (tool.key.clone(), why(&tool.key).unwrap_or_default()))
        .collect();
    let is_all_lost_alone =
        matches!(ours.verdict.verdict, Verdict::Loses(_)) && ours.given.is_empty();
    let verdict = match () {
        () if lost.is_empty() => Verdict::NothingKnown,
        () if given.is_empty() && !is_all_lost_alone => Verdict::Fails,
        () => Verdict::Loses(lost.iter().map(|(tool, _)| tool.clone()).collect()),
    };
    let why = if verdict == ours.verdict.verdict {
        ours.verdict.why.clone()
    } else {
        String::new()
    };
    let mut real = Showing {
        verdict: HostVerdict { host, verdict, why },
        given,
        lost,
        uncallable: ours.uncallable.clone(),
        run: None,
    };
    real.run = Some(Ran {
        version: trial::version(program).await,
        differences: differences(ours, &real),
        results: script.results,
    });
    Ok(real)
}

/// Runs a host with a control tool, and then with an understudy of the server. What it does wins over `ours`.
pub(crate) async fn run(program: &Path, view: &ModelView, part: &Part, ours: Showing) -> Showing {
    let host = ours.verdict.host;
    try_host(host, program, view, part, &ours)
        .await
        .unwrap_or_else(|why| Showing {
            verdict: HostVerdict {
                host,
                verdict: Verdict::CannotTell,
                why: format!("{why:#}"),
            },
            given: Vec::new(),
            lost: Vec::new(),
            uncallable: Vec::new(),
            run: Some(Ran::default()),
        })
}
