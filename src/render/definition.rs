//! What a server offers, for a person: a listing, an entry with its signature, and the server itself.

use serde_json::Value;

use super::doc::Flow;
use super::text::{self, plural};
use super::{Doc, Role};
use crate::protocol::json::plain;
use crate::protocol::task::TaskSupport;
use crate::protocol::text::{dedented, excerpt};
use crate::protocol::{Entry, ListKind};
use crate::schema::{Field, FieldKind};
use crate::session::leads::Lead;
use crate::session::{Connection, Listing, ListingState, Session};

/// A signature ends here, since a schema may be recursive.
const MAX_DEPTH: usize = 4;
const MAX_FIELDS: usize = 300;

/// What the annotations promise, in a few words.
pub fn traits(entry: &Entry) -> String {
    if entry.kind != ListKind::Tools {
        return entry.value()["mimeType"]
            .as_str()
            .unwrap_or(entry.kind.noun())
            .to_owned();
    }
    let effect = match (entry.hint("readOnlyHint"), entry.hint("destructiveHint")) {
        (Some(true), _) => "read-only",
        (_, Some(true)) => "destructive",
        (Some(false), _) | (_, Some(false)) => "writes",
        _ => "may write",
    };
    let more = [
        (
            entry.hint("idempotentHint") == Some(true) && !entry.is_read_only(),
            "idempotent",
        ),
        (entry.is_for_app_only(), "app only"),
        (entry.hint("openWorldHint") == Some(true), "open world"),
        (entry.task_support() == TaskSupport::Required, "task"),
        (
            entry.task_support() == TaskSupport::Optional,
            "task if asked",
        ),
    ];
    [effect]
        .into_iter()
        .chain(more.into_iter().filter(|(is, _)| *is).map(|(_, word)| word))
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn describe(doc: &mut Doc, entry: &Entry) {
    if let Some(problem) = &entry.problem {
        doc.line(Role::Bad, format!("✗ this {} {problem}", entry.kind.noun()))
            .gap();
    }
    let value = entry.value();
    let title = [
        &value["title"],
        &value["annotations"]["title"],
        &value["name"],
    ]
    .into_iter()
    .find_map(Value::as_str);
    if let Some(title) = title.filter(|title| *title != entry.key) {
        doc.line(Role::Strong, title);
    }
    match entry.description().trim() {
        "" => doc.line(Role::Dim, "No description."),
        _ => doc.markdown(&dedented(entry.description())),
    };
}

pub fn signature(doc: &mut Doc, entry: &Entry) {
    let (title, addresses) = match entry.kind {
        ListKind::Skills => ("Files", entry.skill_files()),
        _ => ("App", entry.app_page().into_iter().collect()),
    };
    if !addresses.is_empty() {
        doc.heading(title);
        for uri in addresses {
            doc.lead(Lead::Read(uri.to_owned()))
                .line(Role::Link, format!("→ {}", text::inline(uri)));
        }
    }
    let input = (!matches!(entry.kind, ListKind::Resources | ListKind::Skills))
        .then(|| ("Input", entry.input_schema()));
    for (title, schema) in input.into_iter().chain(
        entry
            .output_schema()
            .map(|schema| ("Output", schema.clone())),
    ) {
        let before = doc.heading(title).len();
        let root = Field::root(schema);
        doc.indented(2, |doc| members(doc, &root, 0, &mut { MAX_FIELDS }));
        if doc.len() == before {
            doc.line(
                Role::Dim,
                if root.schema.get("properties").is_some() {
                    "  nothing"
                } else {
                    "  any object"
                },
            );
        }
    }
}

/// The bounds, format and default of a field, in a few words.
pub fn constraints(field: &Field) -> String {
    let schema = &field.schema;
    let range = |low: &str, high: &str, unit: &str| match (schema.get(low), schema.get(high)) {
        // JavaScript generators state the bounds of a safe integer.
        (low, Some(high)) if high.as_f64().is_some_and(|high| high > 9e15) => low
            .filter(|it| it.as_f64() > Some(-9e15))
            .map(|low| format!("≥ {low}{unit}")),
        (Some(low), Some(high)) => Some(format!("{low} to {high}{unit}")),
        (Some(low), None) => Some(format!("≥ {low}{unit}")),
        (None, high) => high.map(|high| format!("≤ {high}{unit}")),
    };
    let words = [
        schema["format"].as_str().map(str::to_owned),
        range("minimum", "maximum", ""),
        range("minLength", "maxLength", " characters"),
        range("minItems", "maxItems", " items"),
        schema["pattern"]
            .as_str()
            .map(|pattern| format!("/{}/", excerpt(pattern, 40))),
        field
            .default()
            .map(|default| format!("default {}", excerpt(&default.to_string(), 40))),
    ];
    words.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn members(doc: &mut Doc, field: &Field, depth: usize, budget: &mut usize) {
    match &field.kind {
        _ if depth > MAX_DEPTH => {}
        FieldKind::Array => members(doc, &field.item(0), depth + 1, budget),
        FieldKind::Union(variants) => {
            let shaped: Vec<&Field> = variants
                .iter()
                .filter(|it| !it.names().is_empty() || matches!(it.kind, FieldKind::Array))
                .collect();
            for variant in &shaped {
                let is_labelled =
                    shaped.len() > 1 && matches!(variant.kind, FieldKind::Object) && *budget > 0;
                if is_labelled {
                    doc.line(Role::Dim, format!("as {}", variant.variant_name()));
                }
                doc.indented(if is_labelled { 2 } else { 0 }, |doc| {
                    members(doc, variant, depth + 1, budget);
                });
            }
        }
        _ => {
            for (name, member) in field
                .names()
                .into_iter()
                .filter_map(|name| Some((name, field.member(name)?)))
            {
                // The arguments themselves are always listed.
                if *budget == 0 && depth > 0 {
                    return;
                }
                *budget = budget.saturating_sub(1);
                doc.put(Role::Key, name)
                    .put(Role::Warn, if field.requires(name) { "*" } else { "" })
                    .put(Role::Plain, "  ")
                    .hang();
                doc.put(Role::Number, member.label())
                    .line(Role::Dim, format!("  {}", constraints(&member)).trim_end());
                doc.indented(2, |doc| {
                    doc.line(Role::Plain, member.description().trim());
                    members(doc, &member, depth + 1, budget);
                });
            }
        }
    }
}

/// What a row of [`table`] says of an entry besides its name.
pub struct Summary {
    pub tokens: usize,
    gist: (Role, String),
}

impl Summary {
    pub fn of(entry: &Entry, tokens: usize) -> Self {
        let gist = match &entry.problem {
            Some(problem) => (Role::Bad, format!("✗ {problem}")),
            None if entry.is_for_app_only() => {
                (Role::Dim, "app only: the model does not see it".into())
            }
            None => {
                let first_line = entry.description().trim().lines().next();
                (Role::Dim, excerpt(first_line.unwrap_or_default(), 120))
            }
        };
        Self { tokens, gist }
    }
}

/// One row for each entry, with its price.
pub fn table(doc: &mut Doc, entries: &[std::sync::Arc<Entry>], summaries: &[Summary]) {
    let width = text::widest(entries.iter().map(|entry| entry.key.as_str()), 48);
    let largest = summaries.iter().map(|it| it.tokens).max().unwrap_or(0);
    let digits = text::count(largest).len() + 1;
    for (entry, Summary { tokens, gist }) in entries.iter().zip(summaries) {
        let key = text::inline(&entry.key);
        let gap = " ".repeat(2 + width.saturating_sub(text::widest([key.as_ref()], usize::MAX)));
        doc.flow(Flow::Cut)
            .put(Role::Key, key)
            .put(Role::Plain, gap)
            .put(Role::Bar, text::bar(*tokens, largest, 8));
        doc.put(
            Role::Plain,
            format!(" {:>digits$}  ", format!("≈{}", text::count(*tokens))),
        );
        doc.line(gist.0, &gist.1);
    }
}

/// How a listing arrived, or why it did not.
pub fn paging(listing: &Listing) -> String {
    let pages = format!(
        "{} in {}",
        plural(listing.pages.len(), "page"),
        text::duration(listing.pages.iter().map(|page| page.took).sum())
    );
    match &listing.state {
        ListingState::Unasked => "not asked for".into(),
        ListingState::Loading => format!("loading page {}", listing.pages.len() + 1),
        ListingState::Complete => pages,
        ListingState::Broken(why) | ListingState::Unanswered(why) => format!("{pages}: {why}"),
    }
}

pub fn server(session: &Session, connection: &Connection, first_connection: usize) -> Doc {
    const SHOWN_PAGES: usize = 50;
    let mut doc = Doc::default();
    doc.put(Role::Strong, connection.name())
        .line(Role::Plain, format!(" {}", connection.version()));
    let revision = connection
        .revision
        .as_ref()
        .map_or("no handshake yet".into(), ToString::to_string);
    doc.line(Role::Plain, connection.peer.to_string()).line(
        Role::Dim,
        format!("{}, {revision}", connection.peer.transport.name()),
    );
    faults(&mut doc, session.faults_since(first_connection));
    match connection.instructions() {
        "" => doc.heading("Instructions").line(Role::Dim, "None."),
        text => doc.heading("Instructions").markdown(&dedented(text)),
    };
    doc.heading("Capabilities")
        .json(&connection.capabilities().to_string())
        .heading("Listings");
    for kind in ListKind::ALL {
        let listing = session.listing(kind);
        doc.put(Role::Key, kind.method()).line(
            Role::Plain,
            format!(
                "  {}, {}",
                plural(listing.entries.len(), kind.noun()),
                paging(listing)
            ),
        );
        for (index, page) in listing
            .pages
            .iter()
            .enumerate()
            .take(if listing.pages.len() > 1 {
                SHOWN_PAGES
            } else {
                0
            })
        {
            let cursor = page.cursor.as_ref().map_or("no cursor".into(), |cursor| {
                format!("cursor {:?}", excerpt(&plain(cursor), 60))
            });
            doc.line(
                Role::Dim,
                format!(
                    "  page {}: {} in {}, {cursor}",
                    index + 1,
                    page.count,
                    text::duration(page.took)
                ),
            );
        }
    }
    doc
}

fn faults<'a>(doc: &mut Doc, sightings: impl Iterator<Item = &'a crate::session::Sighting>) {
    for (index, sighting) in sightings.enumerate() {
        if index == 0 {
            doc.heading("Faults");
        }
        let times = if sighting.count > 1 {
            format!(" ({} times)", text::count(sighting.count))
        } else {
            String::new()
        };
        doc.put(Role::Warn, "! ")
            .hang()
            .line(Role::Plain, format!("{}{times}", sighting.fault));
        doc.line(Role::Dim, format!("  fix: {}", sighting.fault.fix()));
    }
}
