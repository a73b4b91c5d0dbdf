//! A JSON log line, as pino, bunyan, winston and structlog write them, as plain lines.

use serde_json::{Map, Value};

use crate::protocol::json::plain;

/// What every line has, and no reader needs beside one call.
const ROUTINE: [&str; 6] = ["time", "timestamp", "ts", "pid", "hostname", "v"];

/// Its level, message and other members, and then its stack. None for any other line.
pub(super) fn lines(line: &str) -> Option<Vec<String>> {
    let mut members: Map<String, Value> = serde_json::from_str(line).ok()?;
    let mut take = |names: &[&str]| names.iter().find_map(|name| members.shift_remove(*name));
    let (level, message) = (
        take(&["level", "levelname", "severity"]),
        take(&["msg", "message", "event"])?,
    );
    let level = match level.as_ref().map(|level| level.as_u64().ok_or(level)) {
        Some(Ok(number)) => ["TRACE ", "DEBUG ", "INFO ", "WARN ", "ERROR ", "FATAL "]
            [(number as usize / 10).clamp(1, 6) - 1]
            .into(),
        Some(Err(name)) => plain(name).to_uppercase() + " ",
        None => String::new(),
    };
    let stack = take(&["stack", "exception", "exc_info"]).or_else(|| {
        let error = members.get_mut("err")?.as_object_mut()?;
        error.retain(|name, _| name != "type" && name != "message");
        error.shift_remove("stack")
    });
    let others = members.iter().filter(|(name, value)| {
        !ROUTINE.contains(&name.as_str()) && value.as_object().is_none_or(|it| !it.is_empty())
    });
    let others: String = others
        .map(|(name, value)| format!("  {name}={}", plain(value)))
        .collect();
    let text = format!(
        "{level}{}{others}\n{}",
        plain(&message),
        stack.as_ref().map(plain).unwrap_or_default()
    );
    Some(text.lines().map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use super::lines;

    #[test]
    fn a_log_line_has_its_level_message_and_stack_and_other_json_stays() {
        let pino = r#"{"level":50,"time":1,"pid":2,"order":7,"err":{"type":"E","message":"no","stack":"E: no\n    at f (a.js:1:2)"},"msg":"failed"}"#;
        assert_eq!(
            lines(pino).unwrap(),
            ["ERROR failed  order=7", "E: no", "    at f (a.js:1:2)"]
        );
        assert_eq!(
            lines(r#"{"event":"saved","level":"info"}"#).unwrap(),
            ["INFO saved"]
        );
        assert_eq!(lines(r#"{"level":30}"#), None);
    }
}
