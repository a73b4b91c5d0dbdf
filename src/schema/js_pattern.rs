//! A `pattern` that JavaScript takes and the validator's own engine does not, such as `^[^]*$`.
//!
//! Only those go to a JavaScript engine, since that one has no limit on backtracking.

use jsonschema::paths::Location;
use jsonschema::{Keyword, ValidationError};
use serde_json::{Map, Value};

use crate::protocol::text::{excerpt, quotation};

/// The keyword that stands in for `pattern`.
pub(super) const KEYWORD: &str = "x-js-pattern";

struct JsPattern {
    source: String,
    regex: regress::Regex,
}

/// Compiles a pattern as JavaScript does, with the Unicode flag or else without it.
pub(crate) fn compile(source: &str) -> Result<regress::Regex, regress::Error> {
    regress::Regex::with_flags(source, "u").or_else(|_| regress::Regex::new(source))
}

impl<'i> Keyword<'i> for JsPattern {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) {
            return Ok(());
        }
        let (shown, pattern) = (
            quotation(&instance.to_string(), 40),
            excerpt(&self.source, 80),
        );
        Err(ValidationError::custom(format!(
            "{shown} does not match \"{pattern}\""
        )))
    }

    fn is_valid(&self, instance: &'i Value) -> bool {
        instance
            .as_str()
            .is_none_or(|text| self.regex.find(text).is_some())
    }
}

pub(super) fn keyword<'a>(
    _: &'a Map<String, Value>,
    source: &'a Value,
    _: Location,
) -> Result<Box<dyn for<'i> Keyword<'i>>, ValidationError<'a>> {
    let source = source.as_str().unwrap_or_default().to_owned();
    let regex = compile(&source).map_err(|error| ValidationError::custom(error.to_string()))?;
    Ok(Box::new(JsPattern { source, regex }))
}
