//! Tries what hosts do beside calling tools, in each era that the server speaks.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use super::guards;
use super::prober::{AFTERMATH, Prober, Start};
use crate::app::work::lifecycle;
use crate::audit::probing::{Attempt, Lapse, LapseKind, Trial, reads};
use crate::event::Failure;
use crate::os::clock;
use crate::protocol::{ListKind, Request, Revision};
use crate::session::{Connection, Outcome};

const PROMPTLY: Duration = Duration::from_secs(3);
/// A quicker call holds nobody up.
const SLOW: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

fn took(start: &Start) -> Duration {
    start
        .good
        .as_ref()
        .map(|good| good.took(good.started))
        .unwrap_or_default()
}

fn request_of(start: &Start) -> Request {
    Request::tool(&start.tool.key, start.arguments.clone().into())
}

impl Prober<'_> {
    fn report(&mut self, kind: LapseKind, start: Option<&Start>, message: String) {
        let subject = start
            .map(|start| start.tool.key.clone())
            .unwrap_or_default();
        self.evidence.lapses.push(Lapse {
            subject,
            ..Lapse::of_server(kind, message)
        });
    }

    fn report_eras(&mut self, tools: &[&String], works_in: &str, fails_in: &str) {
        let names = tools
            .iter()
            .map(|tool| tool.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        self.report(
            LapseKind::OtherEra,
            None,
            format!("the tests' calls of {names} work in {works_in}, and fail in {fails_in}"),
        );
    }

    /// Goes on in the legacy era if more of the tests' calls work there.
    pub(super) async fn choose_era(&mut self) -> Result<(), Failure> {
        let failed: BTreeSet<String> = self
            .starts
            .iter()
            .filter(|(_, start)| start.good.is_none())
            .map(|(name, _)| name.clone())
            .collect();
        if failed.is_empty() || !lifecycle::has_other_era(&self.server).await {
            return Ok(());
        }
        let speaks_legacy = lifecycle::speak_legacy(&self.server).await.unwrap_or(false);
        let in_legacy = if speaks_legacy {
            self.restore().await?
        } else {
            BTreeSet::new()
        };
        lifecycle::speak_newest(&self.server).await?;
        // Only a second failure tells the era from the data that the first run has left.
        let in_modern = self.restore().await?;
        let mended: Vec<&String> = failed
            .intersection(&in_legacy)
            .filter(|tool| !in_modern.contains(*tool))
            .collect();
        if !mended.is_empty() && in_legacy.len() > in_modern.len() {
            self.report_eras(&mended, &Revision::legacy().0, Revision::MODERN);
            let _ = lifecycle::speak_legacy(&self.server).await;
            self.rehearse().await?;
        }
        Ok(())
    }

    async fn ping(&mut self) {
        let answered =
            tokio::time::timeout(PROMPTLY, self.server.call(Request::new("ping", json!({})))).await;
        let why = match answered
            .as_ref()
            .map(|call| call.as_ref().ok().and_then(|call| call.outcome()))
        {
            Ok(Some(Outcome::Ok(_)) | None) => return,
            Ok(Some(Outcome::NoAnswer(why))) => format!("got no answer: {why}"),
            Ok(Some(refusal)) => format!("was refused: {}", refusal.text()),
            Err(_) => format!("got no answer within {} s", PROMPTLY.as_secs()),
        };
        self.report(LapseKind::Ping, None, format!("a ping {why}"));
    }

    /// Why the server does not answer a listing after this long, if it does not.
    async fn end_after(&self, wait: Duration) -> Option<String> {
        if let Some(why) = self.end_within(wait).await {
            return Some(why.message);
        }
        match self.server.refresh(&[ListKind::Tools]).await {
            Err(why) => Some(why.message),
            Ok(()) => self
                .server
                .look(|session| {
                    session
                        .listing(ListKind::Tools)
                        .state
                        .trouble()
                        .map(str::to_owned)
                })
                .await
                .ok()?,
        }
    }

    /// Cancels a call, or without one sends an unknown notification. Gives why the server did not get over that.
    async fn notify(&mut self, start: Option<&Start>) -> Option<String> {
        let Some(start) = start else {
            self.server
                .command(|client| client.notify("notifications/mcploupe/unknown"));
            return self.end_after(Duration::ZERO).await;
        };
        let sent = self.server.send(request_of(start)).await.ok()?;
        self.reach.calls += 1;
        let began = clock::now();
        if took(start) >= SLOW {
            self.try_blocking(start, sent.id).await;
        }
        drop(sent);
        // Many a server dies only when the cancelled work comes to its end.
        self.end_after(
            took(start)
                .min(LONGEST_WAIT)
                .saturating_sub(clock::now().since(began))
                + AFTERMATH,
        )
        .await
    }

    async fn try_notification(&mut self, start: Option<&Start>) -> Result<(), Failure> {
        if self.notify(start).await.is_none() {
            return Ok(());
        }
        let what = if start.is_some() {
            "a call was cancelled"
        } else {
            "an unknown notification"
        };
        let words = self.last_words().await;
        let restarted = self.restart().await;
        let again = match &restarted {
            Ok(()) => self.notify(start).await,
            Err(why) => Some(why.message.clone()),
        };
        if let Some(why) = again {
            self.report(
                LapseKind::Cancellation,
                start,
                format!("after {what}, {why}{words}"),
            );
        }
        restarted?;
        self.restart().await
    }

    /// Asks for a listing while a slow call runs.
    async fn try_blocking(&mut self, start: &Start, call: crate::session::CallId) {
        tokio::time::sleep(AFTERMATH).await;
        let began = clock::now();
        let _ = self.server.refresh(&[ListKind::Tools]).await;
        let listed = clock::now();
        let has_ended = tokio::time::timeout(
            AFTERMATH / 3,
            self.server
                .until(move |client| client.session().calls[call].ended),
        )
        .await
        .is_ok();
        let is_held_up = has_ended && listed.since(began) > SLOW / 2;
        if is_held_up
            && !self
                .evidence
                .lapses
                .iter()
                .any(|lapse| lapse.kind == LapseKind::Blocking)
        {
            self.report(LapseKind::Blocking, Some(start), format!("a listing that was asked for during this call waited {:.1} s, until the call had ended", listed.since(began).as_secs_f64()));
        }
    }

    async fn in_this_era(&mut self) -> Result<(), Failure> {
        let is_repeatable = |start: &&Start| {
            start.good.is_some() && reads(&start.tool) && !self.fatal.contains(&start.tool.key)
        };
        let readers: Vec<Start> = self
            .starts
            .values()
            .filter(is_repeatable)
            .cloned()
            .collect();
        // Among quick calls, which is the slowest differs from run to run.
        let mut slowest = readers
            .iter()
            .rev()
            .max_by_key(|start| Some(took(start)).filter(|took| *took >= SLOW))
            .cloned();
        let is_modern = self
            .server
            .look(|session| session.server().is_some_and(Connection::is_modern))
            .await?;
        if !is_modern {
            self.ping().await;
        }
        if let Some(mut start) = readers
            .iter()
            .filter(|start| start.arguments.is_empty())
            .min_by_key(|start| took(start) >= SLOW)
            .cloned()
        {
            let trial = Trial::unchanged(Attempt::NoArguments, 1);
            let calls = self.attempt(&mut start, &trial).await?;
            self.record(&start, &trial, &calls);
        }
        if self.is_lost().await {
            self.restart().await?;
        }
        self.try_notification(None).await?;
        if let Some(start) = &mut slowest {
            self.prepare(start).await?;
            self.try_notification(Some(start)).await?;
        }
        let endpoint = self
            .server
            .until(|client| Some(client.endpoint().clone()))
            .await?;
        let harmless = readers
            .iter()
            .find(|start| start.tool.is_read_only())
            .map(request_of);
        self.evidence
            .lapses
            .extend(guards::try_all(&endpoint, is_modern, harmless).await);
        Ok(())
    }

    pub(super) async fn try_conduct(&mut self) -> Result<(), Failure> {
        self.recover().await?;
        self.in_this_era().await?;
        let has_other_era = lifecycle::has_other_era(&self.server).await;
        self.evidence
            .lapses
            .extend(lifecycle::outlives_input(&self.server).await);
        if !has_other_era
            || !lifecycle::speak_legacy(&self.server)
                .await
                .map_err(|lapse| self.evidence.lapses.push(lapse))
                .unwrap_or(false)
        {
            return Ok(());
        }
        let in_legacy = self.restore().await?;
        self.in_this_era().await?;
        let is_broken = |start: &&Start| {
            start.good.is_some() && start.step.is_some() && !in_legacy.contains(&start.tool.key)
        };
        let doubted: BTreeSet<String> = self
            .starts
            .values()
            .filter(is_broken)
            .map(|start| start.tool.key.clone())
            .collect();
        if !doubted.is_empty() {
            lifecycle::speak_newest(&self.server).await?;
            let in_modern = self.restore().await?;
            let broken: Vec<&String> = doubted.intersection(&in_modern).collect();
            if !broken.is_empty() {
                self.report_eras(&broken, Revision::MODERN, &Revision::legacy().0);
            }
        }
        Ok(())
    }
}
