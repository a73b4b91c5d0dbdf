//! The core alone: frames are handed in, and the clock jumps from one timeout to the next.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Client, Journal, Options, Transmit};
use crate::event::{Cause, Failure, Time};
use crate::protocol::{ListKind, Request};
use crate::secrets::Secrets;
use crate::session::Outcome;
use crate::transport::{Endpoint, Incoming, Program};

struct Harness {
    client: Client,
    now: Time,
    opened: usize,
}

impl Harness {
    fn start() -> Self {
        let options = Options {
            is_live: true,
            ..Options::default()
        };
        let journal = Journal::new(Secrets::default(), 1);
        Self {
            client: Client::new(
                Endpoint::Process(Program::default()),
                options,
                journal,
                Time(0),
            ),
            now: Time(0),
            opened: 0,
        }
    }

    /// A legacy server that has listed these tools.
    fn ready(tools: &Value) -> Self {
        let mut harness = Self::start();
        let probe = harness.only("server/discover");
        harness
            .receive(&json!({ "id": probe["id"], "error": { "code": -32601, "message": "no" } }));
        harness.initialize();
        let list = harness.sent().pop().unwrap();
        harness.answer(&list, &json!({ "tools": tools }));
        harness
    }

    fn initialize(&mut self) {
        let capabilities = json!({ "tools": { "listChanged": true }, "tasks": { "requests": { "tools": { "call": {} } } } });
        let request = self.only("initialize");
        self.answer(
            &request,
            &json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities }),
        );
    }

    fn sent(&mut self) -> Vec<Value> {
        let mut frames = Vec::new();
        while let Some(transmit) = self.client.poll_transmit() {
            match transmit {
                Transmit::Frame { bytes, .. } => {
                    frames.push(serde_json::from_slice(&bytes).unwrap());
                }
                Transmit::Open(_) => self.opened += 1,
                _ => {}
            }
        }
        frames
    }

    #[track_caller]
    fn only(&mut self, method: &str) -> Value {
        let mut sent = self.sent();
        assert_eq!(
            sent.iter()
                .map(|frame| &frame["method"])
                .collect::<Vec<_>>(),
            [method]
        );
        sent.remove(0)
    }

    fn receive(&mut self, message: &Value) {
        let mut message = message.clone();
        message["jsonrpc"] = "2.0".into();
        self.client
            .handle(self.now, Incoming::Frame(message.to_string().into(), None));
    }

    fn answer(&mut self, request: &Value, result: &Value) {
        self.receive(&json!({ "id": request["id"], "result": result }));
    }

    fn close(&mut self, cause: Cause) {
        self.client
            .handle(self.now, Incoming::Closed(Failure::new(cause, "gone")));
    }

    /// Gives how far the clock went.
    fn jump_to_timeout(&mut self) -> Duration {
        let before = std::mem::replace(&mut self.now, self.client.poll_timeout().unwrap());
        self.client.handle_timeout(self.now);
        self.now.since(before)
    }

    fn failure_of(&self, call: usize) -> Option<Cause> {
        match self.client.session().calls[call].outcome()? {
            Outcome::NoAnswer(failure) => Some(failure.cause),
            _ => None,
        }
    }
}

fn modern() -> Value {
    json!({ "supportedVersions": ["2026-07-28"], "capabilities": {}, "resultType": "complete", "ttlMs": 0, "cacheScope": "private" })
}

#[test]
fn a_server_that_answers_the_probe_is_modern() {
    let mut harness = Harness::start();
    let probe = harness.only("server/discover");
    harness.answer(&probe, &modern());
    assert_eq!(
        harness.only("tools/list")["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"],
        "2026-07-28"
    );
}

#[test]
fn a_server_that_ignores_the_probe_gets_initialize_after_a_second_and_a_half() {
    let mut harness = Harness::start();
    harness.only("server/discover");
    assert_eq!(harness.jump_to_timeout(), Duration::from_millis(1500));
    harness.initialize();
    harness.jump_to_timeout();
    assert!(harness.client.is_ready() && !harness.client.session().server().unwrap().is_modern());
}

#[test]
fn a_slow_starter_that_answers_the_probe_late_is_still_modern() {
    let mut harness = Harness::start();
    let probe = harness.only("server/discover");
    harness.jump_to_timeout();
    let initialize = harness.only("initialize");
    harness.now = harness.now.after(Duration::from_secs(19));
    harness.answer(&probe, &modern());
    harness.receive(
        &json!({ "id": initialize["id"], "error": { "code": -32022, "message": "modern only" } }),
    );
    assert!(harness.client.session().server().unwrap().is_modern());
}

#[test]
fn a_slow_starter_that_initialize_has_tied_to_the_old_era_is_started_again() {
    for answers_in_order in [true, false] {
        let mut harness = Harness::start();
        let probe = harness.only("server/discover");
        harness.jump_to_timeout();
        let initialize = harness.only("initialize");
        let mut answers = [
            (probe, modern()),
            (
                initialize,
                json!({ "protocolVersion": "2025-11-25", "capabilities": {} }),
            ),
        ];
        answers.rotate_left(usize::from(!answers_in_order));
        for (request, result) in &answers {
            harness.answer(request, result);
        }
        let again = harness.only("server/discover");
        harness
            .receive(&json!({ "id": again["id"], "error": { "code": -32601, "message": "no" } }));
        harness.close(Cause::Quit);
        let patient = harness.only("server/discover");
        assert_eq!(
            harness.client.poll_timeout(),
            Some(harness.now.after(Duration::from_mins(1)))
        );
        harness.answer(&patient, &modern());
        assert!(harness.client.is_ready() && harness.client.is_modern());
    }
}

#[test]
fn a_round_that_asks_nothing_is_repeated_after_a_pause() {
    let mut harness = Harness::ready(&json!([]));
    harness
        .client
        .call(Request::tool("busy", json!({})))
        .unwrap();
    let first = harness.only("tools/call");
    harness.answer(
        &first,
        &json!({ "resultType": "input_required", "requestState": "later" }),
    );
    assert_eq!(harness.sent(), Vec::<Value>::new());
    assert_eq!(harness.jump_to_timeout(), Duration::from_millis(250));
    assert_eq!(
        harness.only("tools/call")["params"]["requestState"],
        "later"
    );
}

#[test]
fn a_server_that_exits_on_the_probe_is_started_again_without_it() {
    let mut harness = Harness::start();
    harness.only("server/discover");
    harness.close(Cause::Exited);
    harness.initialize();
    assert_eq!(harness.opened, 2);
}

#[test]
fn a_silent_handshake_ends_at_the_connect_timeout() {
    let mut harness = Harness::start();
    assert_eq!(
        harness.jump_to_timeout() + harness.jump_to_timeout(),
        Duration::from_mins(1)
    );
    harness.close(Cause::Quit);
    assert_eq!(harness.client.end().unwrap().cause, Cause::TimedOut);
}

#[test]
fn progress_puts_a_calls_timeout_off_and_silence_cancels_it() {
    let mut harness = Harness::ready(&json!([]));
    let call = harness
        .client
        .call(Request::tool("slow", json!({})))
        .unwrap();
    let token = harness.only("tools/call")["params"]["_meta"]["progressToken"].clone();
    harness.now = harness.now.after(Duration::from_secs(50));
    harness.receive(&json!({ "method": "notifications/progress", "params": { "progressToken": token, "progress": 1 } }));
    assert_eq!(harness.jump_to_timeout(), Duration::from_mins(1));
    harness.only("notifications/cancelled");
    assert_eq!(harness.failure_of(call), Some(Cause::TimedOut));
}

#[test]
fn a_call_does_not_time_out_while_its_question_is_open() {
    let mut harness = Harness::ready(&json!([]));
    harness
        .client
        .call(Request::tool("ask", json!({})))
        .unwrap();
    harness.receive(
        &json!({ "id": "q", "method": "elicitation/create", "params": { "message": "Who?" } }),
    );
    assert_eq!(harness.client.poll_timeout(), None);
}

#[test]
fn a_task_is_polled_at_the_servers_interval() {
    let mut harness = Harness::ready(
        &json!([{ "name": "bake", "inputSchema": {}, "execution": { "taskSupport": "required" } }]),
    );
    harness
        .client
        .call(Request::tool("bake", json!({})))
        .unwrap();
    let task = |status: &str| json!({ "taskId": "t", "status": status, "pollInterval": 7000 });
    let request = harness.only("tools/call");
    harness.answer(&request, &json!({ "task": task("working") }));
    for status in ["working", "completed"] {
        assert_eq!(harness.jump_to_timeout(), Duration::from_secs(7));
        let poll = harness.only("tasks/get");
        harness.answer(&poll, &task(status));
    }
    harness.only("tasks/result");
}

#[test]
fn a_burst_of_announcements_is_one_fetch() {
    let mut harness = Harness::ready(&json!([]));
    harness.now = Time(0).after(Duration::from_secs(5));
    for _ in 0..20 {
        harness.receive(&json!({ "method": "notifications/tools/list_changed" }));
    }
    assert!(harness.sent().is_empty());
    harness.jump_to_timeout();
    let list = harness.only("tools/list");
    harness.answer(
        &list,
        &json!({ "tools": [{ "name": "new", "inputSchema": {} }] }),
    );
    assert_eq!(harness.client.poll_timeout(), None);
    assert_eq!(
        harness
            .client
            .session()
            .listing(ListKind::Tools)
            .entries
            .len(),
        1
    );
}

#[test]
fn the_clock_stands_still_under_a_debugger_and_a_late_answer_is_kept() {
    let mut harness = Harness::ready(&json!([]));
    let call = harness
        .client
        .call(Request::tool("slow", json!({})))
        .unwrap();
    let request = harness.only("tools/call");
    for (line, is_timed) in [
        ("no Debugger attached.", true),
        ("Debugger attached.\r", false),
        ("Debugger ending on ws://localhost", true),
    ] {
        harness.now = harness.now.after(Duration::from_secs(50));
        harness.client.handle(
            harness.now,
            Incoming::Stderr {
                line: line.into(),
                is_whole: true,
            },
        );
        assert_eq!(
            harness.client.deadline_of(call).is_some(),
            is_timed,
            "{line}"
        );
    }
    assert_eq!(harness.jump_to_timeout(), Duration::from_mins(1));
    harness.answer(&request, &json!({ "content": [] }));
    assert_eq!(harness.failure_of(call), Some(Cause::TimedOut));
    assert!(matches!(
        harness.client.session().calls[call].late,
        Some((_, Outcome::Ok(_)))
    ));
}
