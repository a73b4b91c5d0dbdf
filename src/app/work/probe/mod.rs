//! Probes a server: finds a call of each tool that works, varies it, and then tries what hosts do.

mod conduct;
mod guards;
mod plan;
mod prober;
mod rehearsal;
mod tools;

pub(crate) use self::plan::{DEFAULT_CALLS, Plan};
use self::prober::Prober;
use super::lifecycle;
use super::test::scene::Scene;
use super::test::services::Services;
use crate::app::engine::Handle;
use crate::audit::probing::Evidence;
use crate::event::Failure;

/// How far the probes got.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reach {
    pub tools: usize,
    /// The tools that were called, and those of which a call worked.
    pub probed: usize,
    pub worked: usize,
    pub calls: usize,
    /// The tools that may write, and so were left alone.
    pub skipped: Vec<String>,
    /// The tools of which no call worked.
    pub unreached: Vec<String>,
    /// Why less was tried than could have been.
    pub notes: Vec<String>,
}

/// Probes the tools of each scene in turn. The last is the project's usual one, which gets all tools that are left.
async fn probe_scenes(prober: &mut Prober<'_>, plan: &Plan) -> Result<(), Failure> {
    let scenes = plan.scenes();
    let services = Services::new(scenes.iter().map(|(file, _)| file), &plan.run.setup);
    let mut outcome = Ok(());
    for (index, (file, tests)) in scenes.iter().enumerate() {
        let is_last = index + 1 == scenes.len();
        if plan.needs_scene(file) {
            prober.stop_server().await;
            let started = async {
                services.require(file).await?;
                Scene::start(file, &plan.run).await
            };
            match started.await {
                Ok(scene) => prober.scene = Some(scene),
                Err(trouble) => prober.reach.notes.push(trouble.failure.message),
            }
        }
        outcome = prober.probe(tests, is_last).await;
        if let Some(scene) = prober.scene.take() {
            prober.stop_server().await;
            prober.reach.notes.extend(
                scene
                    .close()
                    .await
                    .err()
                    .map(|trouble| trouble.failure.message),
            );
        }
        if outcome.is_err() {
            break;
        }
    }
    services.stop().await;
    outcome
}

/// It ends on a new connection like the one that it began on. `progress` is told before each tool.
pub(crate) async fn run(
    plan: &Plan,
    server: &Handle,
    progress: &mut dyn FnMut(&Reach),
) -> (Evidence, Reach) {
    let Ok(mut prober) = Prober::new(plan, server, progress).await else {
        return Default::default();
    };
    let has_other_era = lifecycle::has_other_era(server).await;
    if let Err(why) = probe_scenes(&mut prober, plan).await {
        prober
            .reach
            .notes
            .push(format!("probing ended early: {why}"));
    }
    if has_other_era {
        server.command(|client| client.options.protocol = None);
    }
    // The review tells of a server that is gone.
    let _ = prober.start_as(None).await;
    prober.finish()
}
