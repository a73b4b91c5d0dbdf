//! A call as a `mcploupe` command line that is safe to paste in a shell.

use serde_json::{Map, Value};

use super::locate::server::ServerSpec;
use crate::audit::Finding;
use crate::protocol::json::{pairs, plain};
use crate::protocol::text::{is_invisible, visible};
use crate::protocol::{CALL_TOOL, GET_PROMPT, READ_RESOURCE, Request};
use crate::schema::Signature;
use crate::schema::arguments::{Assignment, build};
use crate::secrets::Secrets;
use crate::session::{Call, Session};
use crate::suite::write;

/// The words that name a server and shape what it is sent. `target` is the `FILE:NAME` of a configured server.
pub(crate) fn server_words(
    spec: &ServerSpec,
    target: Option<String>,
    flags: &[String],
    secrets: &Secrets,
) -> Vec<String> {
    let spec = spec.redacted(secrets);
    let mut server: Vec<String> = flags
        .iter()
        .map(|flag| secrets.text(flag).into_owned())
        .collect();
    server.extend(
        spec.env
            .iter()
            .flat_map(|(name, value)| ["-e".into(), format!("{name}={value}")]),
    );
    server.extend(
        spec.headers
            .iter()
            .flat_map(|(name, value)| ["-H".into(), format!("{name}: {value}")]),
    );
    server.extend(
        spec.cwd
            .iter()
            .flat_map(|cwd| ["--cwd".into(), cwd.display().to_string()]),
    );
    match target.or(spec.url.clone()) {
        Some(target) => server.extend(["-s".into(), target]),
        None if spec.command.is_empty() => {}
        None => server.extend(["--".into()].into_iter().chain(spec.command.clone())),
    }
    server
}

pub(crate) fn command_line(call: &Call, server: &[String], secrets: &Secrets) -> String {
    let request = Request::new(&call.request.method, secrets.masked(&call.request.params));
    let schema = call
        .entry
        .as_ref()
        .map_or_else(|| Map::new().into(), |entry| entry.input_schema());
    line_of(&request_words(&request, &schema), server)
}

/// The command that shows a finding again. `check` is the one that found it, without the server's words.
pub(crate) fn repeat(
    finding: &Finding,
    session: &Session,
    check: &[String],
    server: &[String],
    secrets: &Secrets,
) -> String {
    match (finding.call.map(|call| &session.calls[call]), &finding.test) {
        (Some(call), _) if finding.before.is_empty() && !finding.needs_probing => {
            command_line(call, server, secrets)
        }
        (Some(call), Some(keys)) => {
            let calls: Vec<_> = finding
                .before
                .iter()
                .chain([&call.id])
                .map(|id| session.calls[*id].clone())
                .collect();
            let test = write::test(
                finding.rule.name,
                &calls,
                session,
                &write::Callers::new(),
                &write::Check::Keys(keys.clone()),
                &|value| secrets.masked(value),
            );
            let lines: Vec<String> = test
                .lines()
                .filter(|line| !line.is_empty())
                .map(|line| quote(&visible(line)))
                .collect();
            format!(
                "printf '%s\\n' {} | {}",
                lines.join(" "),
                line_of(&["test".into(), "-".into()], server)
            )
        }
        _ => line_of(check, server),
    }
}

fn line_of(words: &[String], server: &[String]) -> String {
    let quoted = words.iter().chain(server).map(|word| {
        quote(&word.replace(|letter| is_invisible(letter) || letter == '\n', "\u{fffd}"))
    });
    format!("mcploupe {}", quoted.collect::<Vec<_>>().join(" "))
}

/// `k=v` needs no quotes, although a shell would read it as an assignment at the start of a line.
fn quote(word: &str) -> String {
    let is_plain = word
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_=:.,/+@".contains(&byte));
    if is_plain && !word.is_empty() && !word.starts_with('=') {
        word.to_owned()
    } else {
        shlex::try_quote(word).map(Into::into).unwrap_or_default()
    }
}

fn is_typable(text: &str) -> bool {
    !text.starts_with('-')
        && !text.contains(|letter: char| is_invisible(letter) || letter.is_control())
}

fn request_words(request: &Request, schema: &Value) -> Vec<String> {
    let verb = match request.method.as_str() {
        CALL_TOOL => "call",
        GET_PROMPT => "prompt",
        READ_RESOURCE => "read",
        _ => "",
    };
    if verb.is_empty() || !is_typable(request.subject()) {
        return vec![
            "send".into(),
            request.method.clone(),
            visible(&request.params.to_string()).into(),
        ];
    }
    let mut words = vec![verb.to_owned(), request.subject().to_owned()];
    let (arguments, signature) = (request.arguments(), Signature::of(schema.clone()));
    let means = |name: &str, value: &Value, word: &String| {
        let built = Assignment::parse(word, |_| Err(String::new()))
            .and_then(|it| build(&signature.root, Map::new(), &[it]));
        is_typable(word) && built.is_ok_and(|built| built.get(name) == Some(value))
    };
    let spell = |(name, value): (&String, &Value)| {
        [
            format!("{name}={}", plain(value)),
            format!("{name}:={}", visible(&value.to_string())),
        ]
        .into_iter()
        .find(|word| means(name, value, word))
    };
    words.extend(
        pairs(arguments)
            .map(spell)
            .collect::<Option<Vec<_>>>()
            .unwrap_or_else(|| vec!["--args".into(), visible(&arguments.to_string()).into()]),
    );
    if verb != "read" && !signature.problems(arguments).is_empty() {
        words.push("--force".into());
    }
    words
}
