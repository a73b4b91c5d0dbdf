//! A reviewer that heeds the project's `mcploupe.toml`.

use crate::audit::rules::RULES;
use crate::audit::{Reviewer, Severity, Silence};
use crate::config::{FileError, project};
use crate::schema::suggestion;

pub(crate) fn reviewer() -> Result<Reviewer, FileError> {
    let project = project::find()?;
    let names: Vec<&'static str> = RULES.iter().map(|rule| rule.name).collect();
    let mut silences = Vec::new();
    for project::Silence { rule, subject, .. } in &project.value.silence {
        let unknown = || {
            project.error_at(
                rule,
                format!(
                    "no rule is named {rule}; {}",
                    suggestion(rule.get_ref(), &names)
                ),
            )
        };
        let rule = *names
            .iter()
            .find(|name| *name == rule.get_ref())
            .ok_or_else(unknown)?;
        let glob = subject.as_ref().map(|it| {
            globset::Glob::new(it.get_ref()).map_err(|error| project.error_at(it, error))
        });
        silences.push(Silence {
            rule,
            subject: glob.transpose()?.map(|glob| glob.compile_matcher()),
        });
    }
    Ok(Reviewer::new(silences))
}

/// The mildest finding that fails a command: that of `--fail-on`, else the project's, else an error.
pub(crate) fn failing_severity(flag: Option<&str>) -> Result<Severity, FileError> {
    let project = project::find()?;
    let unknown = |name| project.error_at(name, "fail_on takes error, warning or hint");
    let in_project = project.value.check.fail_on.as_ref();
    let in_project = in_project
        .map(|name| Severity::named(name.get_ref()).ok_or_else(|| unknown(name)))
        .transpose()?;
    Ok(flag
        .and_then(Severity::named)
        .or(in_project)
        .unwrap_or(Severity::Error))
}
