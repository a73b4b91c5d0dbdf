//! The one way to validate a call's arguments.

use serde_json::Value;

use super::{Checker, Field, Problem};
use crate::protocol::json::pairs;

/// A tool's or a prompt's input schema, compiled.
pub struct Signature {
    pub root: Field,
    checker: Checker,
}

impl Signature {
    pub fn of(schema: Value) -> Self {
        Self {
            checker: Checker::new(&schema),
            root: Field::root(schema),
        }
    }

    /// What could not be validated, and why.
    pub fn warnings(&self) -> &[String] {
        &self.checker.warnings
    }

    /// Stricter than JSON Schema, which lets unlisted names pass: here they are most likely typing mistakes.
    pub fn problems(&self, arguments: &Value) -> Vec<Problem> {
        let none = Value::Object(serde_json::Map::new());
        self.checker.argument_problems(
            &self.root,
            if arguments.is_null() {
                &none
            } else {
                arguments
            },
        )
    }

    /// The first problem of arguments that were written down earlier, in a test or a pinned call. A schema that lists no
    /// arguments takes any, and yet such a call that has one has most likely outlived it.
    pub fn problem_of_saved(&self, arguments: &Value) -> Option<String> {
        match pairs(arguments).next() {
            Some((stray, _)) if self.root.lists_none() => {
                Some(format!("{stray}: unknown argument"))
            }
            _ => self.problems(arguments).first().map(ToString::to_string),
        }
    }
}
