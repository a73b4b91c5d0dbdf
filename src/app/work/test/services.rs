//! The project's services. Each starts when a file needs it, and ends after the last such file.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::sync::Mutex;
use url::Url;

use super::scene::Trouble;
use crate::app::locate::place::Overlay;
use crate::app::setup::Setup;
use crate::config::project;
use crate::event::{Cause, Failure};
use crate::os::clock;
use crate::suite::file::Surroundings;
use crate::transport::background::Background;
use crate::transport::restarts::dial;
use crate::transport::{Program, how_it_ended, web_client};

const POLL: Duration = Duration::from_millis(10);
/// How long one request to a service's address may take.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Service {
    /// How many files that need it have not ended.
    users: usize,
    /// A service that did not start is not tried again.
    process: Option<Result<Background, Trouble>>,
}

pub(crate) struct Services<'a> {
    setup: &'a Setup,
    all: Mutex<BTreeMap<String, Service>>,
}

/// The project's come first.
pub(crate) fn needed<'a>(file: &'a Surroundings, setup: &'a Setup) -> Vec<&'a String> {
    let (of_project, mut known) = (
        setup.tests.services.iter().map(toml::Spanned::get_ref),
        BTreeSet::new(),
    );
    of_project
        .chain(file.services.iter().map(|(_, name)| name))
        .filter(|name| known.insert(*name))
        .collect()
}

/// A gateway in front of a service answers with these while the service is still starting.
async fn answers(address: &Url) -> bool {
    if address.scheme() == "tcp" {
        return dial(address).await.is_some();
    }
    let Ok(client) = web_client(address, &[]).timeout(PATIENCE).build() else {
        return false;
    };
    client
        .get(address.clone())
        .send()
        .await
        .is_ok_and(|response| !(502..=504).contains(&response.status().as_u16()))
}

async fn start(name: &str, setup: &Setup) -> Result<Background, Trouble> {
    let service = project::named("service", &setup.services, name)?;
    let said = |why: String| format!("the service {name} {why}");
    let expand =
        |text: &String| project::expand(text).map_err(|why| said(format!("is not started: {why}")));
    let ready = service.ready.as_ref().map(expand).transpose()?;
    let address = ready
        .as_deref()
        .and_then(|text| Url::parse(text).ok())
        .filter(|url| ["http", "https", "tcp"].contains(&url.scheme()));
    if let Some(address) = &address
        && dial(address).await.is_some()
    {
        return Err(said(format!(
            "is not started: something listens at {} already",
            address.authority()
        ))
        .into());
    }
    let own = Overlay::of(&service.env, &BTreeMap::new(), &setup.secrets)
        .map_err(said)?
        .env;
    let program = Program {
        command: service
            .command
            .iter()
            .map(expand)
            .collect::<Result<_, _>>()?,
        env: [setup.test_env.0.clone().unwrap_or_default(), own].concat(),
        cwd: setup.project_folder.clone(),
        ..Program::default()
    };
    let mut process =
        Background::start(&program).map_err(|why| said(format!("is not started: {why}")))?;
    let limit = [Some(setup.options.timeout), setup.options.max_time]
        .into_iter()
        .flatten()
        .min()
        .unwrap_or_default();
    let deadline = clock::now().after(limit);
    let why = loop {
        let is_ready = match (&address, &ready) {
            (Some(address), _) => answers(address).await,
            (None, Some(text)) => process.has_written(text),
            (None, None) => true,
        };
        match process.status() {
            // A launcher such as `docker compose up -d` ends once the service is up.
            status if is_ready && status.is_none_or(|status| status.success()) => {
                return Ok(process);
            }
            Some(status) if !status.success() || address.is_none() => break how_it_ended(status),
            _ if deadline <= clock::now() => {
                break format!("was not ready within {} s", limit.as_secs_f64());
            }
            _ => tokio::time::sleep(POLL).await,
        }
    };
    Err(Trouble {
        failure: Failure::new(Cause::Exited, said(why)),
        output: process.output(),
        line: None,
    })
}

impl<'a> Services<'a> {
    pub(crate) fn new<'b>(files: impl Iterator<Item = &'b Surroundings>, setup: &'a Setup) -> Self {
        let mut all: BTreeMap<String, Service> = BTreeMap::new();
        for file in files {
            for name in needed(file, setup) {
                all.entry(name.clone()).or_default().users += 1;
            }
        }
        Self {
            setup,
            all: Mutex::new(all),
        }
    }

    /// Waits until the file's services are ready. Fails also if one has died since it was.
    pub(crate) async fn require(&self, file: &Surroundings) -> Result<(), Trouble> {
        for name in needed(file, self.setup) {
            let mut all = self.all.lock().await;
            let service = all.entry(name.clone()).or_default();
            let process = match &mut service.process {
                Some(process) => process,
                none => none.insert(start(name, self.setup).await),
            };
            let process = process.as_mut().map_err(|trouble| trouble.clone())?;
            if let Some(status) = process.status().filter(|status| !status.success()) {
                let failure = Failure::new(
                    Cause::Exited,
                    format!("the service {name} {}", how_it_ended(status)),
                );
                return Err(Trouble {
                    failure,
                    output: process.output(),
                    line: None,
                });
            }
        }
        Ok(())
    }

    /// Ends those that still run, since a shared server has used them to the last.
    pub(crate) async fn stop(self) {
        for process in self
            .all
            .into_inner()
            .into_values()
            .filter_map(|service| service.process?.ok())
        {
            process.stop().await;
        }
    }

    pub(crate) async fn release(&self, file: &Surroundings) {
        for name in needed(file, self.setup).into_iter().rev() {
            let mut all = self.all.lock().await;
            let service = all.entry(name.clone()).or_default();
            service.users = service.users.saturating_sub(1);
            if let Some(Ok(process)) = service.process.take_if(|_| service.users == 0) {
                process.stop().await;
            }
        }
    }
}
