//! `skills`: lists a server's skills with what they cost, and checks their files.

use anyhow::{Result, bail};
use clap::Args;
use serde_json::{Value, json};

use crate::audit::skills::problems;
use crate::cli::command::Run;
use crate::cli::reach::{self, Reached};
use crate::cli::report::Report;
use crate::cli::runner::Runner;
use crate::cli::shared::{Common, Shared, Subject};
use crate::cli::{Context, Exit};
use crate::cost::definition::entry_tokens;
use crate::cost::result;
use crate::protocol::extensions::SKILLS;
use crate::protocol::{Entry, ListKind};
use crate::render::text::{self, count, plural};
use crate::render::{Doc, Role};
use crate::session::{Outcome, Session};

/// List every skill with its cost, and check its files
#[derive(Args)]
pub struct Skills {
    #[command(flatten)]
    pub subject: Subject,
}

impl Run for Skills {
    const ALSO_USES: &[Shared] = &[Shared::Tokens, Shared::Host];

    fn common(&self) -> Option<&Common> {
        Some(&self.subject.server.common)
    }

    async fn run(&self, cx: &Context<'_>) -> Result<Exit> {
        run(cx, &self.subject).await
    }
}

struct Priced<'a> {
    skill: &'a Entry,
    at_start: usize,
    /// Each file, with its tokens if it was read. `SKILL.md` is first.
    files: Vec<(&'a str, Option<usize>)>,
    problems: Vec<String>,
}

fn price<'a>(skill: &'a Entry, session: &Session, cx: &Context<'_>) -> Priced<'a> {
    let tokens = |uri: &str| match session.last_call(ListKind::Resources, uri)?.outcome()? {
        Outcome::Ok(answer) => Some(result::price(answer.value(), cx.setup.pricing).tokens),
        _ => None,
    };
    Priced {
        skill,
        at_start: entry_tokens(skill, cx.setup.pricing.family),
        files: skill
            .skill_files()
            .into_iter()
            .map(|uri| (uri, tokens(uri)))
            .collect(),
        problems: skill.problem.clone().map_or_else(
            || problems(skill, session, 0),
            |problem| vec![format!("it {problem}")],
        ),
    }
}

struct Listed<'a> {
    skills: Vec<Priced<'a>>,
    is_complete: bool,
}

impl Report for Listed<'_> {
    fn text(&self) -> Doc {
        table(&self.skills)
    }

    fn json(&self) -> Value {
        let one = |it: &Priced<'_>| {
            let files: Value = it
                .files
                .iter()
                .map(|(uri, tokens)| json!({ "uri": uri, "tokens": tokens }))
                .collect();
            json!({
                "uri": it.skill.key,
                "frontmatter": it.skill.value()["frontmatter"],
                "at_start": it.at_start,
                "loaded": it.files[0].1,
                "files": files,
                "problems": it.problems,
            })
        };
        json!({ "skills": self.skills.iter().map(one).collect::<Value>() })
    }

    fn exit(&self) -> Exit {
        Exit::good_if(self.is_complete && self.skills.iter().all(|skill| skill.problems.is_empty()))
    }
}

fn table(skills: &[Priced<'_>]) -> Doc {
    let mut doc = Doc::default();
    let shown = |tokens: Option<usize>| {
        tokens.map_or("not read".into(), |tokens| format!("≈{}", count(tokens)))
    };
    for Priced {
        skill,
        at_start,
        files,
        problems,
    } in skills
    {
        let name = skill.value()["frontmatter"]["name"]
            .as_str()
            .unwrap_or(&skill.key);
        doc.gap().put(Role::Key, text::inline(name));
        doc.line(
            Role::Plain,
            format!(
                "  ≈{} at start, {} when loaded",
                count(*at_start),
                shown(files[0].1)
            ),
        );
        doc.indented(2, |doc| {
            doc.line(Role::Dim, text::inline(skill.description()));
            for (uri, tokens) in files {
                doc.line(
                    Role::Plain,
                    format!("{:>8}  {}", shown(*tokens), text::inline(uri)),
                );
            }
            for problem in problems {
                doc.line(Role::Bad, format!("✗ {}", text::inline(problem)));
            }
        });
    }
    let at_start = text::tokens(skills.iter().map(|skill| skill.at_start).sum());
    doc.gap().line(
        Role::Dim,
        format!("{}, {at_start} at start", plural(skills.len(), "skill")),
    );
    doc
}

fn show(cx: &Context<'_>, session: &Session) -> Result<Exit> {
    if session
        .server()
        .is_some_and(|server| !server.declares(SKILLS))
    {
        bail!("the server has no skills: it does not declare the extension {SKILLS}");
    }
    let is_complete = cx.is_complete(session, ListKind::Skills)?;
    let skills: Vec<Priced<'_>> = session
        .listing(ListKind::Skills)
        .entries
        .iter()
        .map(|skill| price(skill, session, cx))
        .collect();
    cx.console.report(&Listed {
        skills,
        is_complete,
    })
}

async fn run(cx: &Context<'_>, subject: &Subject) -> Result<Exit> {
    let server = match cx.reach(subject.named(), &subject.server.words)? {
        Reached::Stored(session) => return show(cx, &session),
        Reached::Live(server) => server,
    };
    let read_and_show = async |runner: &mut Runner<'_>| {
        reach::answered(runner.session(), ListKind::Skills)?;
        let skills = runner.session().listing(ListKind::Skills).entries.clone();
        let sound = skills.iter().filter(|skill| skill.problem.is_none());
        runner
            .read_all(
                sound
                    .flat_map(|skill| skill.skill_files())
                    .map(str::to_owned)
                    .collect(),
            )
            .await?;
        show(cx, runner.session())
    };
    cx.runner(*server, &[ListKind::Skills])?
        .run(read_and_show)
        .await
}
