//! Finding out which era and HTTP transport a server speaks, and opening the conversation.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Client, Phase, RESTART_GRACE, Transmit, options};
use crate::event::{Cause, Failure, Note, Time};
use crate::protocol::frame::{self, describe_error};
use crate::protocol::{DISCOVER, Era, Fault, FaultKind, INITIALIZE, Id, Json, Revision, code};
use crate::transport::{Endpoint, HttpTransport};

/// How long `server/discover` gets before `initialize` is tried as well. A later answer still counts.
const PROBE_WAIT: Duration = Duration::from_millis(1500);
/// A server that has just started may answer its two waiting requests in either order.
const OVERTAKING: Duration = Duration::from_millis(100);
const REDIAL: Duration = Duration::from_millis(250);
const MAX_PROBES: usize = 3;

/// What earlier attempts have taught us.
#[derive(Default)]
pub(super) struct Detection {
    /// The probe killed the server or was ignored, so it is not sent again.
    skips_probe: bool,
    /// Reported only if the next attempt succeeds: a server that always exits did not exit because of the probe.
    suspicion: Option<Fault>,
    /// Why Streamable HTTP failed, while the old transport is being tried.
    streamable_failure: Option<Failure>,
    /// When the last HTTP session was begun.
    session_began: Time,
}

impl Detection {
    pub(super) fn restart(&mut self) {
        *self = Self::default();
    }
}

#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(super) struct Handshake {
    probe: Option<Id>,
    initialize: Option<Id>,
    probes: usize,
    probe_ends: Option<Time>,
    redial: Option<Time>,
    deadline: Time,
    is_modern: bool,
    /// The server said that it is modern, before it took `initialize` too.
    was_modern: bool,
    is_initialized: bool,
    is_renewal: bool,
}

impl Handshake {
    pub(super) fn awaited(&self) -> &'static str {
        if self.initialize.is_some() {
            INITIALIZE
        } else {
            DISCOVER
        }
    }

    pub(super) fn next_timer(&self) -> Time {
        self.probe_ends
            .into_iter()
            .chain(self.redial)
            .fold(self.deadline, Time::min)
    }
}

impl Client {
    fn handshake(&mut self, change: impl FnOnce(&mut Handshake)) {
        if let Phase::Opening(handshake) = &mut self.phase {
            change(handshake);
        }
    }

    fn insists_on(&self, era: Era) -> bool {
        self.options
            .protocol
            .as_ref()
            .is_some_and(|revision| revision.era() == era)
    }

    pub(super) fn begin_handshake(&mut self) {
        self.phase = Phase::Opening(Handshake::default());
        self.extend_handshake();
        self.greet();
    }

    fn greet(&mut self) {
        let is_sse = matches!(&self.endpoint, Endpoint::Remote(remote) if remote.transport == HttpTransport::Sse);
        if self.insists_on(Era::Legacy)
            || self.detection.skips_probe
            || is_sse && !self.insists_on(Era::Modern)
        {
            self.initialize(None);
        } else {
            self.probe();
        }
    }

    /// Starts the clocks again, as after a login.
    pub(super) fn extend_handshake(&mut self) {
        let (now, deadline) = (self.now, self.deadline(self.options.connect_timeout));
        self.handshake(|it| {
            (it.deadline, it.probe_ends) = (deadline, it.probe_ends.map(|_| now.after(PROBE_WAIT)));
        });
    }

    fn probe(&mut self) {
        let id = self.request_patiently(None, DISCOVER, json!({}));
        // Over HTTP a legacy server refuses at once, and a slow answer is more often a cold start or a login.
        let wait = if self.endpoint.is_streamable() {
            3 * PROBE_WAIT
        } else {
            PROBE_WAIT
        };
        let ends = self.now.after(wait.min(self.options.connect_timeout / 2));
        // The probe of a server that we start waits until it listens, however long that takes.
        let is_starting = self.endpoint.is_streamable() && self.endpoint.program().is_some();
        let ends = (!self.insists_on(Era::Modern) && !self.options.awaits_discover && !is_starting)
            .then_some(ends);
        self.handshake(|it| (it.probe, it.probes, it.probe_ends) = (Some(id), it.probes + 1, ends));
    }

    fn initialize(&mut self, offered: Option<Revision>) {
        let revision = self
            .options
            .protocol
            .clone()
            .or(offered)
            .unwrap_or_else(Revision::legacy);
        let params = json!({ "protocolVersion": revision.0, "capabilities": self.options.capabilities.declared(Era::Legacy), "clientInfo": options::identity() });
        self.detection.session_began = self.now;
        let id = self.request_patiently(None, INITIALIZE, params);
        self.handshake(|it| (it.initialize, it.probe_ends) = (Some(id), None));
    }

    fn refuse(&mut self, message: String) {
        self.finish(Failure::new(Cause::Unusable, message), RESTART_GRACE);
    }

    /// False if the answer is not to a request of the handshake.
    pub(super) fn handle_greeting(&mut self, id: &Id, answer: &Result<Json, Json>) -> bool {
        let Phase::Opening(handshake) = &mut self.phase else {
            return false;
        };
        if handshake.probe.take_if(|probe| probe == id).is_some() {
            self.handle_probe_answer(answer.as_ref().map(Json::value).map_err(Json::value));
        } else if handshake
            .initialize
            .take_if(|initialize| initialize == id)
            .is_some()
        {
            self.handle_initialize_answer(answer.as_ref().err().map(Json::value));
        } else {
            return false;
        }
        true
    }

    fn handle_probe_answer(&mut self, answer: Result<&Value, &Value>) {
        let Phase::Opening(handshake) = &mut self.phase else {
            return;
        };
        let (supported, code) = match answer {
            Ok(result) => (&result["supportedVersions"], None),
            Err(error) => (
                &error["data"]["supported"],
                error["code"].as_i64().filter(|code| code::is_modern(*code)),
            ),
        };
        let best = Revision::best_of(supported);
        let offers_modern = best == Some(Revision::modern());
        handshake.is_modern = answer.is_ok() && offers_modern;
        let described = answer.map_or_else(describe_error, |_| {
            format!("a result that lists {supported}")
        });
        if handshake.initialize.is_some() {
            // Its answer decides.
        } else if handshake.is_initialized && handshake.is_modern && !handshake.was_modern {
            self.confirm_modern();
        } else if handshake.was_modern && !handshake.is_modern {
            self.start_over_as_modern();
        } else if handshake.is_modern || handshake.is_initialized {
            self.become_ready();
        } else if offers_modern
            && code == Some(code::UNSUPPORTED_VERSION)
            && handshake.probes < MAX_PROBES
        {
            self.probe();
        } else if self.insists_on(Era::Modern) {
            self.refuse(format!(
                "the server does not speak {}: {DISCOVER} was answered with {described}",
                Revision::MODERN
            ));
        } else if code.is_some() && best.is_none() || offers_modern {
            let listed = if supported.is_null() {
                String::new()
            } else {
                format!(" (it supports {supported})")
            };
            self.refuse(format!(
                "the server refused {DISCOVER} with {described}{listed}"
            ));
        } else {
            self.initialize(best);
        }
    }

    /// A slow starter has said yes to both requests. It is modern if it still says so now.
    fn confirm_modern(&mut self) {
        self.handshake(|it| (it.is_modern, it.was_modern) = (false, true));
        self.probe();
    }

    /// Our `initialize` has tied this process to the old era, so a new one is given all the time that it needs.
    fn start_over_as_modern(&mut self) {
        self.options.awaits_discover = true;
        self.reopen();
    }

    fn handle_initialize_answer(&mut self, error: Option<&Value>) {
        let is_automatic = self.options.protocol.is_none();
        let Phase::Opening(handshake) = &mut self.phase else {
            return;
        };
        handshake.is_initialized = error.is_none();
        match error {
            None if handshake.is_modern => self.confirm_modern(),
            None if handshake.probe.is_some() => {
                handshake.probe_ends = Some(self.now.after(OVERTAKING));
            }
            None => self.become_ready(),
            Some(_) if handshake.is_modern => self.become_ready(),
            Some(error)
                if is_automatic
                    && error["code"] == code::UNSUPPORTED_VERSION
                    && handshake.probes < MAX_PROBES =>
            {
                if handshake.probe.is_none() {
                    self.probe();
                }
                self.handshake(|it| it.probe_ends = None);
            }
            Some(error) => self.refuse(format!(
                "the server refused {INITIALIZE} with {}",
                describe_error(error)
            )),
        }
    }

    fn become_ready(&mut self) {
        let Phase::Opening(handshake) = std::mem::replace(&mut self.phase, Phase::Ready) else {
            return;
        };
        (
            self.detection.streamable_failure,
            self.options.awaits_reload,
        ) = (None, false);
        if let Some(fault) = self.detection.suspicion.take() {
            self.emit(None, Note::Fault(fault).into());
        }
        if !self.is_modern() {
            self.transmit(
                None,
                &frame::notification("notifications/initialized", json!({})),
            );
            self.send_log_level();
        }
        self.send_due_lists(self.now);
        self.listen();
        if handshake.is_renewal {
            self.repeat_calls();
        }
    }

    /// Asks for log messages from this level up, or for none.
    pub fn set_log_level(&mut self, level: Option<String>) {
        self.options.log_level = level;
        if self.is_ready() && !self.is_modern() {
            self.send_log_level();
        }
    }

    fn send_log_level(&mut self) {
        if let Some(level) = self
            .options
            .log_level
            .clone()
            .filter(|_| !self.capabilities()["logging"].is_null())
        {
            self.request(None, "logging/setLevel", json!({ "level": level }));
        }
    }

    pub(super) fn handle_handshake_timer(&mut self, now: Time) {
        let Phase::Opening(handshake) = &mut self.phase else {
            return;
        };
        if handshake.deadline <= now {
            let (awaited, seconds) = (
                handshake.awaited(),
                self.options.connect_timeout.as_secs_f64(),
            );
            let message = format!(
                "the server did not answer {awaited} within {seconds} s; --connect-timeout allows more"
            );
            self.finish(Failure::new(Cause::TimedOut, message), RESTART_GRACE);
        } else if handshake.redial.take_if(|redial| *redial <= now).is_some() {
            self.greet();
        } else if handshake.probe_ends.take_if(|ends| *ends <= now).is_some() {
            if handshake.was_modern {
                self.start_over_as_modern();
            } else if handshake.is_initialized {
                if let Some(probe) = handshake.probe.take() {
                    self.detection.suspicion = Some(Fault::new(FaultKind::IgnoredDiscover, ""));
                    self.waits.remove(&probe);
                    self.transmits.push_back(Transmit::Abort(probe));
                }
                self.become_ready();
            } else {
                self.initialize(None);
            }
        }
    }

    /// A request of the handshake got no JSON-RPC answer over HTTP.
    pub(super) fn handle_handshake_failure(&mut self, id: &Id, failure: Failure) {
        let Phase::Opening(handshake) = &mut self.phase else {
            return;
        };
        let is_final = matches!(
            failure.cause,
            Cause::Unauthorized | Cause::Unreachable | Cause::Limit
        );
        let redial = self.now.after(REDIAL);
        if self.options.awaits_reload
            && matches!(failure.cause, Cause::Unreachable | Cause::StreamClosed)
            && redial < handshake.deadline
        {
            *handshake = Handshake {
                redial: Some(redial),
                deadline: handshake.deadline,
                is_renewal: handshake.is_renewal,
                ..Handshake::default()
            };
        } else if handshake.probe.take_if(|probe| probe == id).is_some() {
            if is_final || self.insists_on(Era::Modern) {
                self.finish(failure, RESTART_GRACE);
            } else {
                self.handle_probe_answer(Err(&Value::Null));
            }
        } else if handshake
            .initialize
            .take_if(|initialize| initialize == id)
            .is_some()
        {
            match &mut self.endpoint {
                _ if handshake.is_modern => self.become_ready(),
                Endpoint::Remote(remote)
                    if remote.transport == HttpTransport::Detect
                        && failure.cause == Cause::Rejected
                        && !handshake.is_renewal =>
                {
                    remote.transport = HttpTransport::Sse;
                    self.detection.streamable_failure = Some(failure);
                    self.reopen();
                }
                _ => self.finish(failure, RESTART_GRACE),
            }
        }
    }

    /// The link closed during the handshake. Gives the failure to report, and whether to try again.
    pub(super) fn after_failed_opening(
        &mut self,
        handshake: &Handshake,
        failure: Failure,
    ) -> (Failure, bool) {
        if let (Some(first), Endpoint::Remote(remote)) =
            (self.detection.streamable_failure.take(), &mut self.endpoint)
        {
            remote.transport = HttpTransport::Detect;
            return (
                if failure.cause == Cause::Rejected {
                    first
                } else {
                    failure
                },
                false,
            );
        }
        let may_be_the_probe = failure.cause == Cause::Exited
            && handshake.probes > 0
            && !self.insists_on(Era::Modern)
            && !self.detection.skips_probe;
        if may_be_the_probe {
            self.detection.skips_probe = true;
            self.detection.suspicion = Some(Fault::new(FaultKind::ExitedOnDiscover, ""));
        }
        (failure, may_be_the_probe)
    }

    /// Opens a new HTTP session, unless one was opened since the expired request was sent.
    pub(super) fn renew_session(&mut self, expired: &Id) {
        let sent = self
            .connection()
            .and_then(|connection| connection.pending(expired))
            .map(|request| request.at);
        if !self.is_ready() {
            return;
        }
        if sent.is_some_and(|sent| sent < self.detection.session_began) {
            self.send_due_lists(self.now);
            return self.repeat_calls();
        }
        self.emit(
            None,
            Note::Fault(Fault::new(FaultKind::SessionExpired, "")).into(),
        );
        self.open_new_session();
    }

    pub(super) fn open_new_session(&mut self) {
        let revision = self
            .connection()
            .and_then(|connection| connection.revision.clone());
        self.phase = Phase::Opening(Handshake {
            is_renewal: true,
            ..Handshake::default()
        });
        self.extend_handshake();
        self.initialize(revision);
    }
}
