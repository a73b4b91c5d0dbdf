//! A task's state, read from either era's spelling.

use std::time::Duration;

use serde_json::Value;

pub const EXTENSION: &str = rmcp::model::TASKS_EXTENSION_ID;

#[derive(Clone, Debug, PartialEq)]
pub struct TaskState {
    pub id: String,
    /// `working`, `input_required`, `completed`, `failed`, `cancelled`, or whatever else the server sent.
    pub status: String,
    pub message: Option<String>,
    pub time_to_live: Option<Duration>,
    pub poll_interval: Option<Duration>,
}

impl TaskState {
    pub fn of(task: &Value) -> Option<Self> {
        let millis = |modern: &str, legacy: &str| {
            let count = task.get(modern).unwrap_or(&task[legacy]).as_f64()?;
            Duration::try_from_secs_f64(count / 1000.0).ok()
        };
        Some(Self {
            id: task["taskId"].as_str()?.to_owned(),
            status: task["status"].as_str().unwrap_or("working").to_owned(),
            message: task["statusMessage"].as_str().map(str::to_owned),
            time_to_live: millis("ttlMs", "ttl"),
            poll_interval: millis("pollIntervalMs", "pollInterval"),
        })
    }

    pub fn is_over(&self) -> bool {
        matches!(self.status.as_str(), "completed" | "failed" | "cancelled")
    }
}
