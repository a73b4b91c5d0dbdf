//! The backend: generated tickets, the same on every run.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value;

pub(super) const COUNT: usize = 400;
pub(super) const TEAMS: [(&str, &str); 3] = [
    ("billing", "invoices, refunds and plans"),
    ("platform", "outages, the API and sign-in"),
    ("support", "how-to questions and everything else"),
];
pub(super) const STATUSES: [&str; 3] = ["open", "pending", "closed"];
pub(super) const PRIORITIES: [&str; 4] = ["low", "normal", "high", "urgent"];
pub(super) const AGENTS: [&str; 4] = ["agent-1", "agent-2", "agent-3", "agent-4"];

const THINGS: [&str; 10] = [
    "Invoice",
    "CSV export",
    "Password reset",
    "Webhook",
    "Dashboard",
    "Refund",
    "API key",
    "Search",
    "Mobile app",
    "Single sign-on",
];
const TROUBLES: [&str; 7] = [
    "fails with a timeout",
    "shows the wrong total",
    "never arrives",
    "is slow since the update",
    "returns error 500",
    "is missing for new users",
    "works only on the second try",
];

#[derive(Clone, Serialize)]
pub(super) struct Ticket {
    #[expect(
        clippy::struct_field_names,
        reason = "it is the name in the tools' results"
    )]
    pub ticket_id: String,
    pub subject: String,
    pub status: String,
    pub priority: String,
    pub team: String,
    pub assignee: String,
    #[serde(skip)]
    pub thread: Vec<(&'static str, String)>,
}

pub(super) struct Store {
    pub tickets: Vec<Ticket>,
    /// The arguments and result of each reply, by idempotency key.
    pub replies: HashMap<String, (Value, Value)>,
}

impl Store {
    pub(super) fn generated() -> Self {
        let ticket = |index: usize| {
            let pick = |salt: usize, choices: &[&str]| {
                choices[((index + 1).wrapping_mul(2_654_435_761).wrapping_mul(salt) >> 9 & 0xffff)
                    % choices.len()]
                .to_owned()
            };
            let subject = format!("{} {}", pick(3, &THINGS), pick(5, &TROUBLES));
            Ticket {
                ticket_id: format!("T-{}", 1001 + index),
                thread: vec![
                    ("customer", format!("{subject}. Can you have a look?")),
                    ("agent", "Thanks for the report. We are on it.".into()),
                ],
                subject,
                status: pick(7, &STATUSES),
                priority: pick(11, &PRIORITIES),
                team: pick(13, &TEAMS.map(|(name, _)| name)),
                assignee: pick(17, &AGENTS),
            }
        };
        Self {
            tickets: (0..COUNT).map(ticket).collect(),
            replies: HashMap::new(),
        }
    }

    pub(super) fn ticket(&mut self, id: &str) -> Option<&mut Ticket> {
        self.tickets
            .iter_mut()
            .find(|ticket| ticket.ticket_id == id)
    }

    /// The tickets that fit the `text`, `status` and `assignee` of a filter.
    pub(super) fn matching(&self, filter: &Value) -> Vec<&Ticket> {
        let text = filter["text"].as_str().unwrap_or_default().to_lowercase();
        let is = |key: &str, value: &str| filter[key].as_str().is_none_or(|wanted| wanted == value);
        let has_words = |ticket: &Ticket| {
            text.split_whitespace()
                .all(|word| ticket.subject.to_lowercase().contains(word))
        };
        self.tickets
            .iter()
            .filter(|ticket| {
                has_words(ticket)
                    && is("status", &ticket.status)
                    && is("assignee", &ticket.assignee)
            })
            .collect()
    }
}
