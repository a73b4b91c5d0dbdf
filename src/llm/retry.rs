//! When to ask a provider again, and how long to wait first. The rules are those of the official SDKs.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::event::Failure;
use crate::protocol::json::each;

const RETRIES: u32 = 2;
/// A provider that is only busy is worth more patience.
const RETRIES_WHEN_BUSY: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_mins(2);

/// One attempt's failure.
pub(super) struct Setback {
    failure: Failure,
    retries: u32,
    asked_wait: Option<Duration>,
}

fn asked_wait(headers: &HeaderMap, error: &Value) -> Option<Duration> {
    let number = |text: &str| text.trim().parse::<f64>().ok();
    let header = |name: &str| number(headers.get(name)?.to_str().ok()?);
    let in_gemini_s_error = || {
        each(&error["details"]).find_map(|it| number(it["retryDelay"].as_str()?.strip_suffix('s')?))
    };
    let seconds = header("retry-after-ms")
        .map(|ms| ms / 1000.0)
        .or_else(|| header("retry-after"))
        .or_else(in_gemini_s_error)?;
    Duration::try_from_secs_f64(seconds).ok()
}

fn is_out_of_credit(error: &Value) -> bool {
    error["code"] == "insufficient_quota" || error["type"] == "insufficient_quota"
}

impl Setback {
    pub(super) fn lasting(failure: Failure) -> Self {
        Self {
            failure,
            retries: 0,
            asked_wait: None,
        }
    }

    pub(super) fn passing(failure: Failure) -> Self {
        Self {
            retries: RETRIES,
            ..Self::lasting(failure)
        }
    }

    pub(super) fn of_status(
        failure: Failure,
        status: StatusCode,
        headers: &HeaderMap,
        error: &Value,
    ) -> Self {
        let advice = headers
            .get("x-should-retry")
            .and_then(|it| it.to_str().ok());
        let retries = match (status.as_u16(), advice) {
            _ if is_out_of_credit(error) => 0,
            (_, Some("false")) => 0,
            (429 | 503 | 529, _) => RETRIES_WHEN_BUSY,
            (408 | 409 | 500.., _) | (_, Some("true")) => RETRIES,
            _ => 0,
        };
        Self {
            failure,
            retries,
            asked_wait: asked_wait(headers, error),
        }
    }

    /// An error that came in a stream which had begun well.
    pub(super) fn of_event(failure: Failure, error: &Value) -> Self {
        if is_out_of_credit(error) || error["type"] == "invalid_request_error" {
            Self::lasting(failure)
        } else {
            Self::passing(failure)
        }
    }
}

pub(super) async fn with_retries<T>(
    mut attempt: impl AsyncFnMut() -> Result<T, Setback>,
) -> Result<T, Failure> {
    let mut retries = 0;
    loop {
        let setback = match attempt().await {
            Ok(done) => return Ok(done),
            Err(setback) => setback,
        };
        let wait = setback.asked_wait.unwrap_or(FIRST_WAIT * (1 << retries));
        if retries >= setback.retries || wait > LONGEST_WAIT {
            return Err(setback.failure);
        }
        retries += 1;
        tokio::time::sleep(wait).await;
    }
}
