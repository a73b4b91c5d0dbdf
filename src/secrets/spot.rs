//! Spots credentials in traffic: a well-known shape, or a literal value under a name that can only mean a secret.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use super::look::{is_expression, is_sample, is_stand_in, is_words, looks_random};
use super::names::{NameClass, is_variable, secret_kind};
use super::placeholder::OPENING;
use super::shapes;
use crate::protocol::Json;
use crate::protocol::json::{Scalar, scalars};
use crate::protocol::text::pattern;

/// How a name that may be a credential's ends.
const NAME_END: &str =
    r"(?i:pass|pwd|secret|token|key|authorization|cookie|verifier|assertion|pin)[\w-]{0,16}";

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("(?-u){NAME_END}")));
/// The end of a name, and what joins it to a value.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let joints = [
        // `name="Password" value=…`, and Kubernetes' `name: PASSWORD` above `value: …`.
        r#"\\*["']?[\s,]+\\*["']?value\\*["']?[ \t]*[:=][ \t]*"#,
        // `password: str = …`.
        r":[ \t]*&?(?:'static )?(?:str|string|String)[ \t]*=[ \t]*",
        // Markdown's `**Password:** …`.
        r"(?::\*\*|\*\*:)[ \t]*",
        r#"\\*["']?\]?[ \t]*(?::=|=>|[:=])[ \t]*"#,
        // PHP's `define('DB_PASSWORD', …)`.
        r#"\\*["'],[ \t]*"#,
        // XML, and an option.
        r">|[ \t]+",
    ];
    pattern(&format!("(?-u)({NAME_END})({})", joints.join("|")))
});
/// The password in an address, in Go's `user:password@tcp(host)`, or in curl's `-u`.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"://[^\s/:@"\\]*:([^\s"\\/]*[^\s"\\/\d][^\s"\\/]*(?:/[^\s"\\/:]*)?|\d+)@"#,
        r#"|[A-Za-z0-9]:([^\s"\\/:]+)@(?:tcp|unix)\("#,
        r#"|curl [^\n]{0,80}?(?:-u|--user)[ =]["']?[^\s:]+:([^\s"']+)"#,
    ))
});
/// The signature that makes an address open a private file at Azure, AWS or Google.
static SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?-u)[?&](?:amp;)?(?:sig|X-Amz-Signature|X-Goog-Signature)=([\w%+/=-]{20,})")
});
/// What opens a YAML block, whose value is on the next line.
static BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[|>][+-]?[ \t]*\r?\n[ \t]+"));
static BEARER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\b[Bb]earer ([\w.~+/=-]{16,})"));
static COOKIES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)^[\w.-]+=[!#-:<-\[\]-~]*(?:; ?[\w.-]+=[!#-:<-\[\]-~]*)*"));
/// A terminal's colours, also as JSON writes them.
static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\x1b|\\u001[bB])\[[0-9;]*m"));
/// Where an unquoted value ends. `&`, `;` and `,` end it only before another name, since passwords hold them too.
static VALUE_END: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?-u)\s|\\+[nrt"]|["`]|</|'(?:[\s,;)\]}]|$)|[&;,](?:amp;)?[A-Za-z][a-zA-Z_ -]*[a-zD]="#,
    )
});
/// No credential that has a name before it is longer.
const LONGEST: usize = 8 << 10;
const LONGEST_NAME: usize = 64;
/// Machines make no shorter keys.
const SHORTEST_KEY: usize = 10;
/// JSON in a string is looked into this many times over.
const MAX_EMBEDDING: usize = 3;

/// How a value is written, which tells a literal from code.
#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Quoted,
    /// `NAME=value`, an option, an element or part of an address, where there is no code.
    Setting,
    /// Unquoted after `=` or `:`, where an expression or a type could stand too.
    Bare,
}

/// A place in a text where a credential would stand.
pub(super) struct Slot<'a> {
    pub name: &'a str,
    pub range: Range<usize>,
    syntax: Syntax,
}

/// Who wrote a JSON value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Author {
    /// What a client sends as a password is one.
    Client,
    /// A server also says things like `"password": "is too short"`.
    Server,
}

/// A name for the placeholder, and the secret.
pub(super) type Spotted = (String, String);

pub(super) fn slots(text: &str) -> Vec<Slot<'_>> {
    let mut slots = Vec::new();
    let mut from = 0;
    while let Some(found) = ASSIGNMENT.captures_at(text, from) {
        let (Some(name), Some(joint)) = (found.get(1), found.get(2)) else {
            break;
        };
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
        let start = text.as_bytes()[..name.start()]
            .iter()
            .rev()
            .take(LONGEST_NAME)
            .take_while(|it| is_in_name(it));
        let start = with_qualifier(text, name.start() - start.count()..name.end());
        from = joint.end();
        if let Some(slot) = slot_at(text, start..name.end(), joint.range()) {
            // What a secret holds is not looked into, which also keeps the search linear.
            if secret_kind(slot.name).is_some() {
                from = slot.range.end;
            }
            slots.push(slot);
        }
    }
    if text.contains('@') || text.contains("curl ") {
        let passwords = LOGIN
            .captures_iter(text)
            .filter_map(|found| found.iter().skip(1).flatten().next());
        slots.extend(passwords.map(|it| Slot {
            name: "url-password",
            range: it.range(),
            syntax: Syntax::Setting,
        }));
    }
    if text.contains("sig=") || text.contains("Signature=") {
        let signatures = SIGNATURE.captures_iter(text).filter_map(|it| it.get(1));
        slots.extend(signatures.map(|it| Slot {
            name: "url-signing-key",
            range: it.range(),
            syntax: Syntax::Setting,
        }));
    }
    if text.contains("earer ") {
        let tokens = BEARER.captures_iter(text).filter_map(|found| found.get(1));
        slots.extend(tokens.map(|it| Slot {
            name: "bearer-token",
            range: it.range(),
            syntax: Syntax::Setting,
        }));
    }
    slots
}

/// Where a name starts, which in prose may be two words, as "API key" is.
fn with_qualifier(text: &str, name: Range<usize>) -> usize {
    let Some(before) = text[..name.start].strip_suffix(' ') else {
        return name.start;
    };
    let start = before.len()
        - before
            .bytes()
            .rev()
            .take(LONGEST_NAME)
            .take_while(u8::is_ascii_alphabetic)
            .count();
    let is_one_name = ["key", "token"]
        .iter()
        .any(|word| text[name.clone()].eq_ignore_ascii_case(word))
        && secret_kind(&text[start..name.end].to_lowercase()).is_some();
    if is_one_name { start } else { name.start }
}

fn slot_at(text: &str, name: Range<usize>, joint: Range<usize>) -> Option<Slot<'_>> {
    let (before, name, start) = (&text[..name.start], &text[name], joint.end);
    let joint = &text[joint];
    let is_option = name.starts_with("--");
    let is_element = joint == ">";
    let is_docker = before.ends_with("ENV ") && is_variable(name);
    let is_in_list = joint.trim_end().ends_with(',')
        && !before
            .trim_end_matches(['"', '\'', '\\', ' '])
            .ends_with("define(");
    if joint.trim().is_empty() && !is_option && !is_docker
        || is_element && !before.ends_with(['<', ':'])
        || is_in_list
    {
        return None;
    }
    // In a connection string, and only there, this is short for a password.
    let name = if name.eq_ignore_ascii_case("pwd") && joint == "=" && before.ends_with(';') {
        "password"
    } else {
        name.trim_start_matches('-')
    };
    // Under any other name only a known word is looked for, so there is no need to read far.
    let reach = if secret_kind(name).is_some() || is_cookie(name) {
        LONGEST
    } else {
        LONGEST_NAME
    };
    let rest = &text[start..text.floor_char_boundary(start + reach)];
    if let Some(value) = enclosed(rest, joint) {
        return Some(Slot {
            name,
            range: start + value.start..start + value.end,
            syntax: Syntax::Quoted,
        });
    }
    let backslashes = rest.len() - rest.trim_start_matches('\\').len();
    let quote = rest[backslashes..]
        .starts_with(['"', '\'', '`'])
        .then(|| &rest[..=backslashes]);
    let opening = quote.map_or(0, str::len);
    let start_of_value = rest.len() - without_scheme(&rest[opening..]).len();
    let rest = &rest[start_of_value..];
    let is_setting =
        is_option || joint == "=" && (is_variable(name) || before.ends_with(['?', '&', ';']));
    let (length, syntax) = match quote {
        Some(quote) if ends_a_text(&text[..start], quote, rest) => return None,
        Some(quote) => (quoted_length(rest, quote)?, Syntax::Quoted),
        None if is_element => return None,
        None if is_cookie(name) => (COOKIES.find(rest)?.end(), Syntax::Setting),
        None if is_setting || is_docker => (unquoted_length(rest), Syntax::Setting),
        None => (unquoted_length(rest), Syntax::Bare),
    };
    let start = start + start_of_value;
    Some(Slot {
        name,
        range: start..start + length,
        syntax,
    })
}

/// A value that may stand on a line of its own: in an XML element, in triple quotes, or in a YAML block.
fn enclosed(rest: &str, joint: &str) -> Option<Range<usize>> {
    let triple = ["\"\"\"", "'''"]
        .into_iter()
        .find(|it| rest.starts_with(it));
    let inside = if joint == ">" {
        match rest.trim_start().strip_prefix("<![CDATA[") {
            Some(data) => rest.len() - data.len()..rest.find("]]>")?,
            None => {
                0..rest
                    .find('<')
                    .filter(|end| rest[*end..].starts_with("</"))?
            }
        }
    } else if let Some(quotes) = triple {
        quotes.len()..quotes.len() + rest[quotes.len()..].find(quotes)?
    } else {
        let start = BLOCK.find(rest).filter(|_| joint.trim() == ":")?.end();
        start
            ..rest[start..]
                .find('\n')
                .map_or(rest.len(), |end| start + end)
    };
    let value = rest[inside.clone()].trim_end();
    let end = inside.start + value.len();
    Some(end - without_scheme(value.trim_start()).len()..end)
}

/// In `input("Password: ")` the quote closes one that is open on its line, and what follows is code.
fn ends_a_text(before: &str, quote: &str, after: &str) -> bool {
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(2 * LONGEST_NAME))..];
    let line = near.rsplit('\n').next().unwrap_or_default();
    after.starts_with([')', ',', ' ']) && line.matches(quote).count() % 2 == 1
}

fn quoted_length(rest: &str, quote: &str) -> Option<usize> {
    let end = rest
        .match_indices(quote)
        .map(|(at, _)| at)
        .find(|at| !rest[..*at].ends_with('\\'))?;
    (!rest[..end].contains('\n')).then_some(end)
}

fn unquoted_length(rest: &str) -> usize {
    let mut value = &rest[..VALUE_END.find(rest).map_or(rest.len(), |end| end.start())];
    // Punctuation after the value belongs to the sentence or the statement, and so does a bracket that it did not open.
    while let Some(last) = value.chars().next_back() {
        let opener = [(')', '('), (']', '['), ('}', '{')]
            .into_iter()
            .find(|(closer, _)| *closer == last);
        if !",;.\\".contains(last) && opener.is_none_or(|(_, opener)| value.contains(opener)) {
            break;
        }
        value = &value[..value.len() - 1];
    }
    value.len()
}

/// A header's value without its scheme.
pub(super) fn without_scheme(value: &str) -> &str {
    let has_scheme = |scheme: &&str| {
        value
            .get(..scheme.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    };
    ["bearer ", "basic ", "token ", "apikey "]
        .into_iter()
        .find(has_scheme)
        .map_or(value, |it| value[it.len()..].trim_start())
}

fn is_cookie(name: &str) -> bool {
    name.eq_ignore_ascii_case("cookie") || name.eq_ignore_ascii_case("set-cookie")
}

/// `session=…` with a generated value. A dependency or a recipe under `cookie` is none.
fn is_session_cookie(name: &str, value: &str) -> bool {
    is_cookie(name)
        && value
            .split(';')
            .any(|pair| pair.split_once('=').is_some_and(|(_, it)| looks_random(it)))
}

/// A constant such as `META_KEY` may hold a long name, but hardly one with digits mixed in.
fn is_generated(value: &str) -> bool {
    value.len() >= SHORTEST_KEY && value.contains(char::is_numeric) && looks_random(value)
}

fn is_literal(name: &str, value: &str, syntax: Syntax) -> bool {
    let Some(kind) = secret_kind(name) else {
        return is_session_cookie(name, value) && !is_sample(value);
    };
    let may_be_code = match syntax {
        Syntax::Quoted => false,
        // A keyword argument is written like a setting, so a call or an index can stand here.
        Syntax::Setting => value.contains(['(', '[', '<', '{']),
        Syntax::Bare => true,
    };
    let is_code = may_be_code && is_expression(value) || value.contains("${");
    // Words with spaces between them are a label or a message.
    let may_have_spaces =
        kind == NameClass::Password && syntax == Syntax::Quoted && !is_words(value);
    if is_code || is_sample(value) || value.contains(char::is_whitespace) && !may_have_spaces {
        return false;
    }
    match (kind, syntax) {
        (NameClass::KeyIfGenerated, _) => is_generated(value),
        (NameClass::Key, _) => {
            value.len() >= SHORTEST_KEY && looks_random(value.trim_start_matches('/'))
        }
        // A word could be a variable or a type. With a digit in it and some length, it is hardly either.
        (NameClass::Password, Syntax::Bare) => {
            value.len() >= 6 && (!is_words(value) || value.contains(char::is_numeric))
        }
        (NameClass::Password, _) => value.len() >= 3,
    }
}

pub(super) fn in_text(text: &str, spotted: &mut Vec<Spotted>) {
    let text = &*COLOUR.replace_all(text, "");
    for slot in slots(text) {
        let value = &text[slot.range];
        if !value.contains(OPENING) && is_literal(slot.name, value, slot.syntax) {
            let decoded = percent_decode_str(value)
                .decode_utf8()
                .unwrap_or(Cow::Borrowed(value));
            spotted.push((slot.name.to_owned(), decoded.into_owned()));
            spotted.push((slot.name.to_owned(), value.to_owned()));
        }
    }
    spotted.extend(
        shapes::find(text)
            .into_iter()
            .map(|(name, range)| (name.to_owned(), text[range].to_owned())),
    );
}

pub(super) fn in_json(text: &str, author: Author, spotted: &mut Vec<Spotted>) {
    in_embedded_json(text, author, 0, spotted);
}

fn in_embedded_json(text: &str, author: Author, depth: usize, spotted: &mut Vec<Spotted>) {
    for scalar in scalars(text) {
        if let Some(parts) = scalar.long_text().filter(|_| !NAME.is_match(scalar.name())) {
            for part in parts {
                in_text(&part, spotted);
            }
            continue;
        }
        let value = scalar.text();
        if is_secret_member(&scalar, &value, author) {
            spotted.push((scalar.name().to_owned(), without_scheme(&value).to_owned()));
        } else if depth < MAX_EMBEDDING && Json::is_embedded(&value) {
            in_embedded_json(&value, author, depth + 1, spotted);
        } else if scalar.is_string() {
            in_text(&value, spotted);
        }
    }
}

fn is_secret_member(scalar: &Scalar<'_>, value: &str, author: Author) -> bool {
    let name = scalar.name();
    if !NAME.is_match(name) || value.contains(OPENING) {
        return false;
    }
    let has_scheme = without_scheme(value) != value;
    let value = without_scheme(value);
    let Some(kind) = secret_kind(name) else {
        return is_session_cookie(name, value);
    };
    match (author, kind) {
        _ if !scalar.is_string() => kind == NameClass::Password && value.len() >= 4,
        (_, NameClass::KeyIfGenerated) if !has_scheme => is_generated(value) && !is_sample(value),
        (Author::Client, _) => !is_stand_in(value),
        (Author::Server, _) if name.ends_with("phrase") => !is_sample(value),
        (Author::Server, _)
            if is_sample(value) || value.contains(char::is_whitespace) && is_words(value) =>
        {
            false
        }
        (Author::Server, NameClass::Password) => true,
        // `"api_key": "revoked"` is a status.
        (Author::Server, NameClass::Key | NameClass::KeyIfGenerated) => {
            !is_words(value) || value.contains(char::is_numeric)
        }
    }
}

/// The name and value of each credential in a text or a JSON document.
pub fn spotted_in(text: &str) -> Vec<(String, String)> {
    let mut spotted = Vec::new();
    if Json::is_embedded(text) {
        in_json(text, Author::Server, &mut spotted);
    } else {
        in_text(text, &mut spotted);
    }
    spotted
}
