//! Differences: between two texts, two answers and two catalogs.

use std::collections::HashMap;

use imara_diff::{Algorithm, BasicLineDiffPrinter, Diff, InternedInput, UnifiedDiffConfig};
use serde_json::{Value, json};

use super::text::{self, plural};
use super::{Doc, Role};
use crate::compare::answer::Difference;
use crate::compare::catalog::Change;
use crate::compare::schema::{Detail, Impact};
use crate::protocol::text::{excerpt, from_parting};

const SHOWN_DIFFERENCES: usize = 50;
const SHOWN_LINES: usize = 400;

pub(crate) fn lines(doc: &mut Doc, old: &str, new: &str) {
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let mut config = UnifiedDiffConfig::default();
    config.context_len(2);
    let unified = diff
        .unified_diff(&BasicLineDiffPrinter(&input.interner), config, &input)
        .to_string();
    for (index, line) in unified.lines().enumerate() {
        if index > SHOWN_LINES {
            doc.line(Role::Dim, "  … and more");
            return;
        }
        let (role, sign) = match line.as_bytes().first() {
            Some(b'@') => {
                doc.line(Role::Dim, if index > 0 { "  …" } else { "" });
                continue;
            }
            Some(b'-') => (Role::Removed, "- "),
            Some(b'+') => (Role::Added, "+ "),
            _ => (Role::Dim, "  "),
        };
        doc.put(role, sign).hang().line(role, &line[1..]);
    }
}

pub(crate) fn answers(doc: &mut Doc, differences: &[Difference]) {
    for Difference { path, old, new, .. } in differences.iter().take(SHOWN_DIFFERENCES) {
        match (old, new) {
            // A diff by lines would not show that their endings differ.
            (Some(Value::String(old)), Some(Value::String(new)))
                if (old.contains('\n') || new.contains('\n'))
                    && old.contains('\r') == new.contains('\r') =>
            {
                doc.line(Role::Key, path)
                    .indented(2, |doc| lines(doc, old, new));
            }
            _ => {
                let [old, new] = [old, new].map(|value| value.as_ref().map(Value::to_string));
                let shown = from_parting(
                    [&old, &new].map(|it| it.as_deref().unwrap_or_default()),
                    400,
                );
                for ((role, sign, value), shown) in
                    [(Role::Removed, "-", old), (Role::Added, "+", new)]
                        .into_iter()
                        .zip(shown)
                {
                    if value.is_some() {
                        doc.line(role, format!("{sign} {path}: {shown}"));
                    }
                }
            }
        }
    }
    if differences.len() > SHOWN_DIFFERENCES {
        doc.line(
            Role::Dim,
            format!(
                "… and {} more",
                text::count(differences.len() - SHOWN_DIFFERENCES)
            ),
        );
    }
}

pub(crate) fn mark(change: &Change) -> (Role, &'static str) {
    match (&change.old, &change.new) {
        (None, _) => (Role::Added, "+"),
        (_, None) => (Role::Removed, "−"),
        _ => (Role::Warn, "~"),
    }
}

pub(crate) fn change(doc: &mut Doc, change: &Change) {
    let (role, sign) = mark(change);
    doc.put(
        role,
        format!(
            "{sign} {} {} {}",
            change.kind.noun(),
            change.key,
            change.verb()
        ),
    );
    doc.put(
        Role::Dim,
        format!("  {} tokens", text::signed(change.tokens)),
    )
    .line(
        Role::Bad,
        if change.new.is_none() {
            "  breaking"
        } else {
            ""
        },
    );
    for each in &change.details {
        detail(doc.put(Role::Plain, "    "), each);
    }
}

fn detail(doc: &mut Doc, detail: &Detail) {
    let (role, verdict) = match detail.impact {
        Impact::Breaking => (Role::Bad, "breaking: "),
        Impact::Unknown => (Role::Warn, "cannot tell: "),
        Impact::Harmless => (Role::Plain, ""),
    };
    doc.put(role, verdict).line(Role::Plain, &detail.text);
}

/// Takes out the details that many entries share, as after an SDK's upgrade. Gives each once, with those entries.
fn take_shared(changes: &mut Vec<Change>) -> Vec<(Detail, Vec<String>)> {
    const MANY: usize = 3;
    let (mut all, mut places) = (Vec::<(Detail, Vec<String>)>::new(), HashMap::new());
    for change in &*changes {
        for detail in &change.details {
            let place = *places.entry(detail.text.clone()).or_insert(all.len());
            if place == all.len() {
                all.push((detail.clone(), Vec::new()));
            }
            all[place].1.push(change.key.clone());
        }
    }
    changes.retain_mut(|change| {
        let had_details = !change.details.is_empty();
        change
            .details
            .retain(|detail| all[places[&detail.text]].1.len() < MANY);
        !had_details || !change.details.is_empty()
    });
    all.retain(|(_, keys)| keys.len() >= MANY);
    all
}

/// The two definitions of a changed entry, line by line.
pub(crate) fn definitions(doc: &mut Doc, change: &Change) {
    if let Some((old, new)) = change.old.as_ref().zip(change.new.as_ref()) {
        lines(
            doc,
            &format!("{:#}\n", old.value()),
            &format!("{:#}\n", new.value()),
        );
    }
}

/// `+1 −2 ~3, +288 tokens`.
pub(crate) fn tally(changes: &[Change]) -> String {
    let counted = ["+", "−", "~"].map(|sign| {
        (
            sign,
            changes
                .iter()
                .filter(|change| mark(change).1 == sign)
                .count(),
        )
    });
    let counts: Vec<String> = counted
        .iter()
        .filter(|(_, count)| *count > 0)
        .map(|(sign, count)| format!("{sign}{count}"))
        .collect();
    format!(
        "{}, {} tokens",
        counts.join(" "),
        text::signed(changes.iter().map(|change| change.tokens).sum())
    )
}

pub(crate) fn catalogs(changes: &[Change]) -> Doc {
    if changes.is_empty() {
        return Doc::of(Role::Good, "✓ nothing changed");
    }
    let mut doc = Doc::default();
    let mut own = changes.to_vec();
    let shared = take_shared(&mut own);
    for each in &own {
        change(&mut doc, each);
    }
    for same in shared.chunk_by(|one, other| one.1 == other.1) {
        let keys = &same[0].1;
        doc.put(Role::Warn, format!("~ {} changed alike  ", keys.len()))
            .line(Role::Dim, text::inline(&excerpt(&keys.join(", "), 200)));
        for (each, _) in same {
            detail(doc.put(Role::Plain, "    "), each);
        }
    }
    let (role, verdict) = verdict(&own, &shared);
    doc.gap()
        .put(role, verdict)
        .line(Role::Plain, format!("  {}", tally(changes)));
    doc
}

/// A comment for a pull request.
pub(crate) fn catalogs_markdown(changes: &[Change]) -> String {
    if changes.is_empty() {
        return "### ✓ nothing changed\n".into();
    }
    let mut own = changes.to_vec();
    let shared = take_shared(&mut own);
    let said = |detail: &Detail| match detail.impact {
        Impact::Breaking => format!("**breaking:** {}", text::for_markdown(&detail.text)),
        Impact::Unknown => format!("**cannot tell:** {}", text::for_markdown(&detail.text)),
        Impact::Harmless => text::for_markdown(&detail.text),
    };
    let mut rows = vec![format!(
        "### {}\n\n{}\n\n| | what | tokens | changes |\n|---|---|--:|---|",
        verdict(&own, &shared).1,
        tally(changes)
    )];
    for change in &own {
        let details = match (&change.old, &change.new) {
            (None, _) => "added".into(),
            (_, None) => "**breaking:** removed".into(),
            _ => change
                .details
                .iter()
                .map(said)
                .collect::<Vec<_>>()
                .join("<br>"),
        };
        let (noun, tokens) = (change.kind.noun(), text::signed(change.tokens));
        rows.push(format!(
            "| {} | {noun} {} | {tokens} | {details} |",
            mark(change).1,
            text::for_markdown(&change.key)
        ));
    }
    for (detail, keys) in &shared {
        rows.push(format!(
            "| ~ | {} | | {} |",
            text::for_markdown(&excerpt(&keys.join(", "), 200)),
            said(detail)
        ));
    }
    rows.join("\n") + "\n"
}

fn verdict(own: &[Change], shared: &[(Detail, Vec<String>)]) -> (Role, String) {
    let count = |impact: Impact| {
        // One for each line that says so. An entry that was removed has no such lines.
        let lines = |change: &Change| {
            let details = change.details.iter().filter(|it| it.impact == impact);
            details.count().max(usize::from(change.impact() == impact))
        };
        own.iter().map(lines).sum::<usize>()
            + shared.iter().filter(|(it, _)| it.impact == impact).count()
    };
    let undecided = |count: usize| {
        format!(
            "cannot tell whether {} would break a caller",
            plural(count, "change")
        )
    };
    match (count(Impact::Breaking), count(Impact::Unknown)) {
        (0, 0) => (Role::Good, "✓ nothing breaks".into()),
        (0, unknown) => (Role::Warn, format!("? {}", undecided(unknown))),
        (breaking, 0) => (
            Role::Bad,
            format!("✗ {}", plural(breaking, "breaking change")),
        ),
        (breaking, unknown) => (
            Role::Bad,
            format!(
                "✗ {}; {}",
                plural(breaking, "breaking change"),
                undecided(unknown)
            ),
        ),
    }
}

pub(crate) fn catalogs_json(changes: &[Change]) -> Value {
    let change = |change: &Change| {
        let details: Vec<Value> =
            change.details.iter().map(|it| json!({ "text": it.text, "breaking": it.impact != Impact::Harmless, "cannot_tell": it.impact == Impact::Unknown })).collect();
        json!({ "kind": change.kind.noun(), "name": change.key, "change": change.verb(), "tokens": change.tokens, "breaking": change.is_breaking(), "details": details })
    };
    let tokens: isize = changes.iter().map(|change| change.tokens).sum();
    json!({ "breaking": changes.iter().any(Change::is_breaking), "tokens": tokens, "changes": changes.iter().map(change).collect::<Value>() })
}
