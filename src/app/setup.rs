//! What the flags and settings say about any connection that this run makes.

use std::path::PathBuf;

use anyhow::{Context, Result};
use heck::ToShoutySnakeCase;

use super::live::sink::EventSink;
use super::target::server::{Overrides, Server, ServerSpec};
use crate::client::Options;
use crate::compare::answer::{PathSet, Rules};
use crate::config::project::Project;
use crate::config::settings::Loaded;
use crate::cost::Pricing;
use crate::event::secrets::{GivenBy, Secrets};
use crate::llm::provider::{Choice, Provider};
use crate::transport::Endpoint;
use mcploupe_demo::Demo;

#[derive(Clone, Default)]
pub struct Setup {
    pub overrides: Overrides,
    pub options: Options,
    pub pricing: Pricing,
    pub secrets: Secrets,
    pub record: Option<PathBuf>,
    /// The dashboard and the proxy record unasked, unless this is set.
    pub is_unrecorded: bool,
    pub watched: Vec<PathBuf>,
    /// The flags that change what a server is sent, for a copied command to repeat.
    pub shaping_flags: Vec<String>,
    /// Where a test file's setup runs.
    pub project_folder: Option<PathBuf>,
    /// The project's paths for comparing answers.
    pub ignored: Vec<String>,
    pub unordered: Vec<String>,
    /// What a test's `${VAR}` may be beside the environment: the server's own variables, and `--secret`.
    pub variables: Vec<(String, String)>,
    /// The model, if the user has named one.
    pub llm: Option<Choice>,
    pub tests_folder: Option<PathBuf>,
}

impl Setup {
    pub fn provider(&self) -> Result<Provider> {
        let choice = self.llm.as_ref().context("name a model with --llm KIND:MODEL, such as --llm ollama:MODEL for a free local one; KIND may also be anthropic, openai, gemini or chat")?;
        Provider::new(choice, &self.secrets).map_err(anyhow::Error::msg)
    }

    pub fn take_project(&mut self, project: &Loaded<Project>) {
        self.tests_folder = Some(project.tests_folder());
        self.project_folder = Some(project.folder().to_owned());
        self.ignored.clone_from(&project.value.compare.ignore);
        self.unordered.clone_from(&project.value.compare.unordered);
    }

    pub fn for_tests_of(&self, server: &Server) -> Self {
        let own = if let Endpoint::Process(program) = &server.endpoint {
            &program.env
        } else {
            &self.overrides.env
        };
        Self {
            variables: [own.as_slice(), &self.variables].concat(),
            ..self.clone()
        }
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        let given = self
            .variables
            .iter()
            .rfind(|(own, _)| own == name || own.to_shouty_snake_case() == name);
        let value = given
            .map(|(_, value)| value.clone())
            .or_else(|| std::env::var(name).ok())?;
        self.secrets.learn_variable(name, &value, GivenBy::Flag);
        Some(value)
    }

    /// The project's rules for comparing, and these paths too.
    pub(crate) fn rules(
        &self,
        ignored: &[String],
        unordered: &[String],
    ) -> Result<Rules, globset::Error> {
        Ok(Rules {
            is_strict: false,
            ignored: PathSet::new(&[&self.ignored[..], ignored].concat())?,
            unordered: PathSet::new(&[&self.unordered[..], unordered].concat())?,
            local_zone: Some(jiff::tz::TimeZone::system()),
        })
    }
    pub fn server(&self, spec: ServerSpec) -> Result<Server> {
        Server::of_spec(spec, &self.overrides, &self.secrets)
    }

    /// This very program, serving the demo.
    pub fn demo(&self, demo: Demo) -> Result<Server> {
        let program = std::env::current_exe().context("cannot find the mcploupe program")?;
        // Under its bare name where that finds it, so that copied commands and recordings hold no path.
        let is_on_path = which::which("mcploupe")
            .ok()
            .and_then(|found| found.canonicalize().ok())
            == program.canonicalize().ok();
        let program = if is_on_path {
            "mcploupe".into()
        } else {
            program.display().to_string()
        };
        let command = [&program, "demo", "--serve"]
            .into_iter()
            .chain((demo == Demo::Mirror).then_some("--mirror"))
            .map(str::to_owned)
            .collect();
        self.server(ServerSpec {
            command,
            ..ServerSpec::default()
        })
    }

    /// Records only if `--record` was passed.
    pub fn sink(&self) -> Result<EventSink> {
        Ok(EventSink::requested(self.record.as_deref(), &self.secrets)?)
    }

    /// For the dashboard and the proxy, which record unless told not to.
    pub fn recording_sink(&self) -> Result<EventSink> {
        if self.record.is_some() || self.is_unrecorded {
            self.sink()
        } else {
            Ok(EventSink::automatic(&self.secrets))
        }
    }

    /// The files that we write, which a watcher must not react to.
    pub fn own_files(&self) -> Vec<PathBuf> {
        self.record
            .iter()
            .cloned()
            .chain([crate::os::files::state_dir()])
            .collect()
    }
}
