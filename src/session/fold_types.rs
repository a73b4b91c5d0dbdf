//! Validates each of the server's messages against the types of its era, and reports what does not fit as faults.

use super::fold::{Fold, is_call};
use crate::protocol::conform::{Breach, mismatches, without_long_texts};
use crate::protocol::json::Members;
use crate::protocol::types::{self, Type};
use crate::protocol::{DISCOVER, Era, Fault, FaultKind, INITIALIZE, Json};

impl Fold<'_> {
    pub(super) fn era(&mut self) -> Era {
        if self.connection().is_modern() {
            Era::Modern
        } else {
            Era::Legacy
        }
    }

    /// Gives the first mismatch that is more than a matter of spelling.
    fn validate(&mut self, what: &str, json: &Json, kind: &Type) -> Option<String> {
        let mut first = None;
        for mismatch in mismatches(json, kind, self.era()) {
            let fault = match mismatch.breach {
                Breach::Type if is_call(what) => FaultKind::BadResult,
                Breach::Type => FaultKind::BadMember,
                Breach::UnknownTag => FaultKind::UnknownContent,
                Breach::Spelling => FaultKind::RefusedSpelling,
            };
            self.session.report(
                self.at,
                Fault::new(fault, format!("in {what}, {mismatch}")),
                Some(what),
            );
            if fault != FaultKind::RefusedSpelling {
                first.get_or_insert_with(|| mismatch.to_string());
            }
        }
        first
    }

    pub(super) fn check_params(&mut self, method: &str, params: Option<&Json>) {
        self.validate(
            method,
            &params
                .cloned()
                .unwrap_or_else(|| serde_json::json!({}).into()),
            types::params(method),
        );
    }

    /// The result that ends a call, which may have come inside a task.
    pub(super) fn check_result(&mut self, method: &str, result: &Json) -> Option<String> {
        let shortened = is_call(method)
            .then(|| without_long_texts(result))
            .flatten();
        self.validate(
            method,
            shortened.as_ref().unwrap_or(result),
            types::result(method),
        )
    }

    /// Every answer but the one that ends a call.
    pub(super) fn check_answer(
        &mut self,
        method: &str,
        answer: &Result<Json, Json>,
        members: &Members,
    ) {
        let is_call = is_call(method);
        match (answer, members.string("resultType")) {
            // A legacy server may refuse the probe in any way, or answer it with anything.
            _ if method == DISCOVER && self.era() == Era::Legacy => {}
            (Err(error), _) => {
                drop(self.validate(&format!("the error of {method}"), error, &types::ERROR));
            }
            (Ok(result), Some("input_required")) if is_call => {
                self.validate(method, result, &types::INPUT_REQUIRED);
            }
            (Ok(result), Some("task")) if is_call => {
                drop(self.validate(method, result, &types::NEW_TASK));
            }
            (Ok(result), _)
                if is_call && members.get("task").is_some() && members.get("content").is_none() =>
            {
                self.validate(method, result, &types::NEW_LEGACY_TASK);
            }
            _ if is_call
                || method == "tasks/result"
                || (method == INITIALIZE && self.era() == Era::Modern) => {}
            (Ok(result), _) => drop(self.check_result(method, result)),
        }
    }
}
