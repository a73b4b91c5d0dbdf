//! From a command's operands to the servers or stored sessions that they name.

use anyhow::{Result, anyhow, bail};

use super::runner::Runner;
use super::shared::{ServerArgs, Subject};
use super::{Context, habits};
use crate::app::locate::Target;
use crate::app::locate::server::{self, Server, ServerSpec};
use crate::app::setup::Setup;
use crate::client::Options;
use crate::config::server::{Configured, Input};
use crate::config::{hosts, project, trust};
use crate::event::{Cause, Failure};
use crate::os::{desktop, files};
use crate::protocol::ListKind;
use crate::render::{self, Doc, Role, text};
use crate::session::{ListingState, Session};
use crate::transport::restarts::Restarts;

pub(super) enum Reached {
    Live(Box<Server>),
    Stored(Box<Session>),
}

impl Reached {
    pub(super) fn server(&self) -> Option<&Server> {
        match self {
            Self::Live(server) => Some(server),
            Self::Stored(_) => None,
        }
    }
}

impl ServerArgs {
    pub fn is_given(&self) -> bool {
        self.server.is_some() || !self.words.is_empty()
    }
}

impl Subject {
    pub fn named(&self) -> Option<&str> {
        self.target.as_deref().or(self.server.server.as_deref())
    }
}

pub(super) fn resolve(text: &str) -> Result<Target> {
    Target::resolve(text).map_err(|error| match habits::with_target_corrected(text) {
        Some(line) => {
            anyhow!("{text} is neither a URL nor a server's name; did you mean this?\n  {line}")
        }
        None => error,
    })
}

fn ask_input(input: &Input<'_>) -> Result<String, String> {
    let variable = format!(
        "MCPLOUPE_INPUT_{}",
        heck::ToShoutySnakeCase::to_shouty_snake_case(input.id)
    );
    if let Ok(value) = std::env::var(&variable) {
        return Ok(value);
    }
    if !desktop::can_ask() {
        return input.default.map(str::to_owned).ok_or_else(|| {
            format!(
                "it needs the input {}, and there is no terminal to ask on; set {variable}",
                input.id
            )
        });
    }
    let default = input
        .default
        .filter(|_| !input.is_secret)
        .map(|default| format!(" [{default}]"))
        .unwrap_or_default();
    let answer = desktop::ask_keys(
        &text::inline(&format!("{}{default}: ", input.description)),
        if input.is_secret {
            desktop::Echo::Hidden
        } else {
            desktop::Echo::Shown
        },
    )
    .map_err(|error| error.to_string())?;
    Ok(if answer.is_empty() {
        input.default.unwrap_or_default().to_owned()
    } else {
        answer
    })
}

impl<'a> Context<'a> {
    /// Asks before a repository's file is used for the first time.
    fn require_trust(&self, entry: &Configured) -> Result<()> {
        let Some(folder) = self.setup.untrusted_folder(entry) else {
            return Ok(());
        };
        self.console
            .tell(&render::trust::request(entry, &self.setup.secrets)?);
        if !desktop::can_ask() {
            bail!(
                "this folder is not trusted yet, and there is no terminal to ask on; `mcploupe trust` trusts it, and --yes agrees for one run"
            );
        }
        let answer = desktop::ask_keys(
            "Trust this folder from now on? [y/N] ",
            desktop::Echo::Shown,
        );
        if !answer.is_ok_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
        {
            bail!("nothing was done");
        }
        Ok(trust::add(folder)?)
    }

    /// The server as the caller that `--as` names reaches it.
    fn as_caller(&self, server: Server) -> Result<Server> {
        match &self.flags.caller {
            Some(name) => self.setup.server_as(&server, Some(name)),
            None => Ok(server),
        }
    }

    pub(super) fn configured(&self, entry: &Configured) -> Result<Server> {
        self.require_trust(entry)?;
        let server = Server::configured(
            entry,
            &mut ask_input,
            &self.setup.overrides,
            &self.setup.secrets,
        )?;
        let is_project = entry.dialect == crate::config::dialect::Dialect::Project;
        self.console.note(format!(
            "{} in {}: {}",
            if is_project {
                "the server"
            } else {
                &entry.name
            },
            files::short(&entry.file),
            server.shown(&self.setup.secrets)
        ));
        for name in entry.unfilled() {
            self.console
                .warn(format!("it uses the variable {name}, which is not set"));
        }
        if entry.is_disabled() {
            self.console.warn(format!(
                "{} is disabled there, so {} does not start it",
                entry.name,
                entry.dialect.title()
            ));
        }
        self.as_caller(server)
    }

    pub(super) fn server_at(&self, target: Target) -> Result<Server> {
        match target {
            Target::Url(url) => self.as_caller(self.setup.server(ServerSpec {
                url: Some(url.into()),
                ..ServerSpec::default()
            })?),
            Target::Configured(entry) => self.configured(&entry),
            Target::Recording(path) => bail!(
                "{0} is a recording, which cannot be called; `-- mcploupe mock {0}` serves it",
                files::short(&path)
            ),
            Target::Stored(path, _) => bail!(
                "{} is a saved listing, which cannot be called",
                files::short(&path)
            ),
        }
    }

    /// A server that can be called.
    pub(super) fn live(&self, named: Option<&str>, words: &[String]) -> Result<Server> {
        match named {
            Some(text) => self.server_at(resolve(text)?),
            None if words.is_empty() => match Target::of_project(&project::find()?)? {
                Some(entry) => self.configured(&entry),
                None => bail!(
                    "name a server: -- COMMAND, or -s with a URL or a name that `mcploupe servers` lists; `mcploupe init` keeps one in mcploupe.toml"
                ),
            },
            None => self.as_caller(self.setup.server(ServerSpec {
                command: words.to_vec(),
                ..ServerSpec::default()
            })?),
        }
    }

    pub(super) fn reach(&self, named: Option<&str>, words: &[String]) -> Result<Reached> {
        let Some(target) = named.map(resolve).transpose()? else {
            return Ok(Reached::Live(self.live(None, words)?.into()));
        };
        Ok(match target.stored_session()? {
            Some(session) => {
                if self.setup.record.is_some() {
                    self.console
                        .warn("--record has nothing to record from a file");
                }
                Reached::Stored(session.into())
            }
            None => Reached::Live(self.server_at(target)?.into()),
        })
    }

    /// The server that the command line names, as the project's tests get it.
    pub(super) fn for_tests(&self, named: &ServerArgs) -> Result<(Server, Setup)> {
        let server = self.live(named.server.as_deref(), &named.words)?;
        self.watch_restarts_of(&server);
        let (server, mut setup) = self.setup.for_tests_of(server)?;
        setup.options.awaits_reload = self.is_rerun.get();
        Ok((server, setup))
    }

    pub(super) fn watch_restarts_of(&self, server: &Server) {
        if let Some(url) = server
            .foreign_url()
            .filter(|_| !self.setup.watched.is_empty())
        {
            self.restarts
                .borrow_mut()
                .get_or_insert_with(|| Restarts::watch(url.clone()));
        }
    }

    pub(super) fn runner(&'a self, server: Server, lists: &[ListKind]) -> Result<Runner<'a>> {
        match server.endpoint.peer().url {
            Some(_) if !self.flags.env.is_empty() && server.endpoint.program().is_none() => self
                .console
                .warn("-e has no effect on a server reached by URL"),
            None if !self.flags.header.is_empty() => self
                .console
                .warn("-H has no effect on a server started as a command"),
            _ => {}
        }
        let options = Options {
            lists: lists.into(),
            ..self.setup.options.clone()
        };
        Ok(Runner::start(self, server, options, self.setup.sink()?))
    }

    /// Does some work on a session that has these listings.
    pub(super) async fn with_listings<T>(
        &'a self,
        reached: Reached,
        lists: &[ListKind],
        work: impl FnOnce(&Session) -> Result<T>,
    ) -> Result<T> {
        match reached {
            Reached::Stored(session) => work(&session),
            Reached::Live(server) => {
                let listed = async |runner: &mut Runner<'_>| {
                    lists
                        .iter()
                        .try_for_each(|kind| answered(runner.session(), *kind))?;
                    runner.engine.let_go().await;
                    work(runner.session())
                };
                self.runner(*server, lists)?.run(listed).await
            }
        }
    }

    /// False, with the reason told, if a listing could not be completed.
    pub(super) fn is_complete(&self, session: &Session, kind: ListKind) -> Result<bool> {
        let listing = session.listing(kind);
        match &listing.state {
            ListingState::Complete => return Ok(true),
            ListingState::Unasked => bail!("the file holds no listing of {}s", kind.noun()),
            ListingState::Broken(why) => self.console.error(why),
            _ if !listing.fetches.is_empty() => return Ok(true),
            _ => self.console.error(format!(
                "the recording ends before {} was complete",
                kind.method()
            )),
        }
        Ok(false)
    }

    /// Asks, unless `--yes` has answered.
    pub(super) async fn confirm_unless_yes(
        &self,
        shown: &Doc,
        question: &str,
        otherwise: &str,
    ) -> Result<()> {
        if self.flags.yes {
            self.console.tell(shown);
            return Ok(());
        }
        self.confirm(shown, question, otherwise).await
    }

    /// Asks on the terminal. `otherwise` says what to do without one.
    pub(super) async fn confirm(&self, shown: &Doc, question: &str, otherwise: &str) -> Result<()> {
        self.console.tell(shown);
        if !desktop::can_ask() {
            bail!("there is no terminal to ask on; {otherwise}");
        }
        let agrees = tokio::select! {
            agrees = desktop::confirm(question) => agrees,
            () = self.stop.wait() => false,
        };
        if agrees {
            Ok(())
        } else {
            Err(anyhow!("nothing was done"))
        }
    }

    /// Every configured server that is switched on, once the user has agreed to start them.
    pub(super) async fn all_servers(&self) -> Result<Vec<Configured>> {
        let found = hosts::discover();
        for problem in &found.problems {
            self.console.warn(problem.to_string());
        }
        let (mut servers, mut doc) = (Vec::new(), Doc::of(Role::Plain, "This starts or dials:"));
        for entry in found
            .servers
            .into_iter()
            .filter(|entry| !entry.is_disabled())
        {
            match server::preview(&entry, &self.setup.secrets) {
                Ok(_)
                    if servers.iter().any(|known: &Configured| {
                        known.name == entry.name && known.is_same_as(&entry)
                    }) => {}
                Ok(shown) => {
                    doc.put(Role::Key, format!("  {}  ", entry.name))
                        .put(Role::Plain, &shown)
                        .line(Role::Dim, format!("  {}", files::short(&entry.file)));

                    if self.setup.untrusted_folder(&entry).is_some() {
                        doc.indented(4, |doc| render::trust::variables(doc, &entry));
                    }
                    // The question below covers it.
                    servers.push(entry.agreed_to());
                }
                Err(error) => self.console.warn(error.to_string()),
            }
        }
        if servers.is_empty() {
            bail!("no host's config names a server");
        }
        self.confirm_unless_yes(&doc, "Start them?", "pass --yes to start them")
            .await?;
        Ok(servers)
    }
}

/// A listing that got no answer is a failure of the connection, rather than a bad answer.
pub(super) fn answered(session: &Session, kind: ListKind) -> Result<()> {
    match &session.listing(kind).state {
        ListingState::Unanswered(why) => Err(Failure::new(Cause::Unusable, why).into()),
        _ => Ok(()),
    }
}
