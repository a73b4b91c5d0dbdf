//! What the flags and settings say about any connection that this run makes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use heck::ToShoutySnakeCase;

use super::engine::sink::EventSink;
use super::locate::Target;
use super::locate::server::{Overrides, Server, ServerSpec};
use crate::client::Options;
use crate::compare::answer::{PathSet, Rules};
use crate::config::project::{self, Project};
use crate::config::server::Configured;
use crate::config::settings::Loaded;
use crate::config::trust;
use crate::cost::Pricing;
use crate::llm::provider::{Choice, Provider};
use crate::secrets::{GivenBy, Secrets};

use mcploupe_demo::Demo;

/// The variables of a test's commands, or why they cannot be told.
#[derive(Clone)]
pub struct TestEnv(pub Result<Vec<(String, String)>, String>);

impl Default for TestEnv {
    fn default() -> Self {
        Self(Ok(Vec::new()))
    }
}

#[derive(Clone, Default)]
pub struct Setup {
    /// A repository's files are used without asking.
    pub trusts_all: bool,
    pub test_env: TestEnv,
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
    /// The names that `--secret` gives.
    pub flag_variables: Vec<String>,
    /// The model, if the user has named one.
    pub llm: Option<Choice>,
    pub tests_folder: Option<PathBuf>,
    /// The project's `[test]`, `[callers]` and `[services]`.
    pub tests: project::Tests,
    pub callers: BTreeMap<String, project::Caller>,
    pub services: BTreeMap<String, project::Service>,
}

impl Setup {
    pub fn provider(&self) -> Result<Provider> {
        let choice = self.llm.as_ref().context("name a model with --llm KIND:MODEL, such as --llm ollama:MODEL for a free local one; KIND may also be anthropic, openai, gemini or chat")?;
        Provider::new(choice, &self.secrets).map_err(anyhow::Error::msg)
    }

    pub fn take_project(&mut self, project: &Loaded<Project>) {
        self.tests_folder = Some(project.tests_folder());
        self.project_folder = Some(project.folder().to_owned());
        self.tests.clone_from(&project.value.test);
        self.callers.clone_from(&project.value.callers);
        self.services.clone_from(&project.value.services);
        self.ignored.clone_from(&project.value.compare.ignore);
        self.unordered.clone_from(&project.value.compare.unordered);
    }

    /// The folder that the user must trust before this entry is used, unless they have.
    pub fn untrusted_folder<'a>(&self, entry: &'a Configured) -> Option<&'a Path> {
        entry
            .repository
            .as_deref()
            .filter(|folder| !self.trusts_all && !trust::has(folder))
    }

    /// A caller's definition sets variables and reads the user's, so it is used only in a trusted folder.
    pub fn server_as(&self, server: &Server, caller: Option<&str>) -> Result<Server> {
        let project = project::find()?;
        anyhow::ensure!(
            caller.is_none() || self.trusts_all || trust::has(project.folder()),
            "callers come from {}, and its folder is not trusted yet; `mcploupe trust` trusts it",
            project::FILE
        );
        server.as_caller(caller, &project.value.callers, &self.secrets)
    }

    /// The server and the setup for the project's tests. However the server was named, it and the tests' commands get the
    /// project's variables, or a `setup` would reset the data that the server uses by default.
    pub fn for_tests_of(&self, mut server: Server) -> Result<(Server, Self)> {
        let (project, mut setup) = (project::find()?, self.clone());
        setup.take_project(&project);
        let of_project = || -> Result<_> {
            let entry = Target::of_project(&project)?;
            let variables = entry
                .map(|entry| entry.variables_set(&self.overrides.env))
                .transpose()?;
            for (name, value) in variables.iter().flatten() {
                self.secrets.learn_variable(name, value, GivenBy::Config);
            }
            Ok([variables.unwrap_or_default(), self.overrides.env.clone()].concat())
        };
        setup.test_env.0 = match server.template.program_mut() {
            Some(program) => {
                program.env.extend(of_project()?);
                Ok(program.env.clone())
            }
            // Without a process or a setup, nothing needs a variable that is not set.
            None => of_project().map_err(|error| format!("{error:#}")),
        };
        setup.flag_variables = self
            .variables
            .iter()
            .map(|(name, _)| name.clone())
            .collect();
        let own = setup.test_env.0.as_ref().unwrap_or(&self.overrides.env);
        setup.variables = [own.as_slice(), &self.variables].concat();
        Ok((server, setup))
    }

    pub fn is_given_by_flag(&self, name: &str) -> bool {
        self.flag_variables.iter().any(|own| own == name)
    }

    /// What `${NAME}` is in a test whose file has these variables. A flag wins over them.
    pub fn variable_in_test(&self, own: &[(String, String)], name: &str) -> Option<String> {
        let own = own
            .iter()
            .rfind(|(own, _)| own == name)
            .filter(|_| !self.is_given_by_flag(name));
        own.map(|(_, value)| value.clone())
            .or_else(|| self.variable(name))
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
