//! A string's `format`. It is only an annotation, so a mismatch is pointed out and never refused.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::{Value, json};

use super::Checker;
use crate::protocol::text::quotation;

/// Why this text is not of this format. Formats that JSON Schema does not define take anything.
pub(crate) fn mismatch(format: &str, text: &str) -> Option<String> {
    let validator = jsonschema::options()
        .should_validate_formats(true)
        .build(&json!({ "format": format }))
        .ok()?;
    if validator.is_valid(&text.into()) {
        return None;
    }
    Some(match format {
        "date" => "is not a date, such as 2027-01-15".into(),
        "date-time" => "is not a date-time, such as 2027-01-15T09:30:00Z".into(),
        "time" => "is not a time, such as 09:30:00Z".into(),
        other => format!("does not have the format {other}"),
    })
}

/// The SDK's validator also takes a space for the T.
pub(super) fn is_date_time(text: &str) -> bool {
    mismatch("date-time", &text.replacen(' ', "T", 1)).is_none()
}

/// The first string in a value that breaks its format: its place, the format and its JSON text.
pub(crate) fn first_breach(schema: &Value, value: &Value) -> Option<(String, String, String)> {
    if !schema.to_string().contains("\"format\"") || !Checker::new(schema).warnings.is_empty() {
        return None;
    }
    let validator = jsonschema::options()
        .offline()
        .should_validate_formats(true)
        .with_format("date-time", is_date_time)
        .build(schema)
        .ok()?;
    breach_in(&validator.validate(value).err()?)
}

fn breach_in(error: &ValidationError<'_>) -> Option<(String, String, String)> {
    match error.kind() {
        ValidationErrorKind::Format { format } => Some((
            error.instance_path().to_string(),
            format.clone(),
            quotation(&error.instance().to_string(), 40),
        )),
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            context.iter().flatten().find_map(breach_in)
        }
        _ => None,
    }
}
