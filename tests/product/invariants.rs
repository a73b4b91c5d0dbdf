//! What must hold for any input to the parsers. The property tests and the fuzzer in `.fuzz/` both feed these.

use bytes::Bytes;
use mcploupe::audit::{ReviewInput, Reviewer};
use mcploupe::event::{Event, Origin, Time, What};
use mcploupe::protocol::Json;
use mcploupe::protocol::frame::Frame;
use mcploupe::protocol::text::is_invisible;
use mcploupe::recording::format;
use mcploupe::render::{Doc, definition, result, wire};
use mcploupe::schema::arguments::{Assignment, build};
use mcploupe::schema::form::{Direction, Form, Part};
use mcploupe::schema::{Field, Signature};
use mcploupe::secrets::Secrets;
use mcploupe::session::Session;
use serde_json::{Map, Value};

fn event(what: What) -> Event {
    Event {
        seq: 0,
        at: Time(0),
        connection: 1,
        origin: Origin::Host,
        call: None,
        what,
    }
}

fn assert_safe(doc: &Doc) {
    assert!(!doc.text().contains(is_invisible));
    for line in 0..doc.len().min(50) {
        assert_eq!(doc.rows(line, 17, None).len(), doc.height_of(line, 17));
    }
}

/// Any bytes are messages or a named fault, survive a recording unchanged, and show without driving the terminal.
pub(crate) fn frame(bytes: &[u8]) {
    let received = event(What::Received(Bytes::copy_from_slice(bytes)));
    let frame = Frame::parse(&Bytes::copy_from_slice(bytes));
    assert!(
        !frame.messages.is_empty()
            || !frame.faults.is_empty()
            || String::from_utf8_lossy(bytes).trim().is_empty()
    );
    let mut line = Vec::new();
    format::write(&mut line, &received).unwrap();
    assert_eq!(
        line.iter().position(|byte| *byte == b'\n'),
        Some(line.len() - 1)
    );
    assert_eq!(format::parse(&line).unwrap(), received);
    let What::Received(redacted) = Secrets::default().live_event(&received).what else {
        unreachable!()
    };
    let is_json = |bytes: &[u8]| {
        std::str::from_utf8(bytes)
            .is_ok_and(|text| Json::parse(text).is_ok_and(|json| json.is_object()))
    };
    assert!(is_json(&redacted) || !is_json(bytes));

    let (mut session, mut doc) = (Session::default(), Doc::default());
    for request in [
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t"}}"#,
        r#"{"jsonrpc":"2.0","id":2,"method":"tools/list"}"#,
    ] {
        session.apply(&event(What::Sent(request.into())));
    }
    session.apply(&received);
    wire::event(&mut doc, &received);
    show(&session, &mut doc);
}

fn show(session: &Session, doc: &mut Doc) {
    for call in session.history() {
        if let Some(outcome) = call.outcome() {
            result::body(doc, outcome, result::Style::Formatted);
        }
        result::advice(doc, call);
    }
    for tool in session
        .listing(mcploupe::protocol::ListKind::Tools)
        .entries
        .iter()
    {
        definition::describe(doc, tool);
        definition::signature(doc, tool);
    }
    Reviewer::default().review(&ReviewInput {
        session,
        evidence: &mcploupe::audit::probing::Evidence::default(),
        is_one_build: true,
        first_connection: 0,
    });
    assert_safe(doc);
}

/// Whatever lines of a recording parse can be folded, shown and written again.
pub(crate) fn recording(bytes: &[u8]) {
    let mut session = Session::default();
    for event in bytes
        .split(|byte| *byte == b'\n')
        .filter_map(|line| format::parse(line).ok())
    {
        session.apply(&event);
        let mut line = Vec::new();
        format::write(&mut line, &event).unwrap();
        assert_eq!(format::parse(&line).unwrap().what, event.what);
    }
    show(&session, &mut Doc::default());
}

/// Any words give an object or an error, and any object can be checked.
pub(crate) fn arguments(schema: &Value, words: &[&str]) {
    let (root, parsed) = (
        Field::root(schema.clone()),
        words
            .iter()
            .map(|word| Assignment::parse(word, |_| Ok("text".into()))),
    );
    if let Ok(built) = parsed
        .collect::<Result<Vec<_>, _>>()
        .and_then(|given| build(&root, Map::new(), &given))
    {
        assert!(built.is_object());
        Signature::of(schema.clone()).problems(&built);
    }
}

/// Any schema gives a form that starts empty. After any edits, each value that it shows is in what it sends, and loading that gives the same again.
pub(crate) fn form(schema: &Value, edits: &[u8]) {
    let mut form = Form::new(Field::root(schema.clone()));
    assert_eq!(form.value(), Value::Object(Map::new()));
    for [place, edit] in edits.as_chunks().0.iter().take(40).copied() {
        let rows = form.rows();
        let Some(row) = rows.get(usize::from(place) % rows.len().max(1)) else {
            break;
        };
        let node = form.node_mut(&row.place);
        match edit % 8 {
            0 if !row.place.is_empty() => node.set_null(),
            1 => form.unset(&row.place),
            _ if row.part == Part::Key => {
                node.name = mcploupe::schema::form::Name::Key(format!("k{edit}"));
            }
            _ if row.part == Part::Variant => node.step_variant(if edit % 2 == 0 {
                Direction::Forward
            } else {
                Direction::Backward
            }),
            _ if node.is_container() => _ = node.grow(),
            _ if node.is_typed() => {
                node.set_text(["", "1.50", "x", "true", "007", "-3"][usize::from(edit) % 6].into());
            }
            _ => node.step_choice(if edit % 2 == 0 {
                Direction::Forward
            } else {
                Direction::Backward
            }),
        }
    }
    let (sent, rows) = (form.value(), form.rows());
    if form.repeated_keys(&rows).is_empty() {
        for (row, shown) in rows
            .iter()
            .filter_map(|row| Some((row, form.node(&row.place).value()?)))
        {
            let found = row.path.iter().try_fold(&sent, |value, part| {
                value
                    .get(part)
                    .or_else(|| value.get(part.parse::<usize>().ok()?))
            });
            assert_eq!(found, Some(&shown), "at {:?} in {sent}", row.path);
        }
    }
    let mut again = Form::new(Field::root(schema.clone()));
    again.load(&sent);
    assert_eq!(again.value(), sent);
    Signature::of(schema.clone()).problems(&sent);
}

/// Any text is a test file or a project file, or else gets an error that names the file.
pub(crate) fn test_file(text: &str) {
    let path = std::path::Path::new("given.toml");
    let project = mcploupe::config::parse_toml::<mcploupe::config::project::Project>(path, text);
    for error in [
        mcploupe::app::suite::files::parse(path, text).err(),
        project.err(),
    ]
    .into_iter()
    .flatten()
    {
        assert!(error.to_string().contains("given.toml"), "{error}");
    }
}

/// Any text is a path, and the path that is shown for a value finds that value.
pub(crate) fn path(data: &Value, text: &str) {
    use mcploupe::protocol::path::Path;
    Path::parse(text).find(data);
    Path::leaves(data, &mut |path, value| {
        assert_eq!(
            Path::parse(&path.to_string()).find(data),
            Some(value),
            "{path}"
        );
    });
}

/// Every host has something to say of any schema, and every family a price.
pub(crate) fn hosts(schema: &Value) {
    use mcploupe::protocol::{Entry, ListKind};
    let tool = Entry::new(
        ListKind::Tools,
        serde_json::json!({ "name": "t", "inputSchema": schema }).into(),
    )
    .into();
    for host in mcploupe::hosts::Host::usual() {
        let given = host.give(&tool, "t");
        for family in mcploupe::cost::Family::ALL {
            assert!(mcploupe::cost::definition::given_tokens(&given, family) > 0);
        }
    }
}
