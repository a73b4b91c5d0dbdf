//! Whether a schema's change breaks a caller: an input may only widen, and an output only narrow.

mod bounds;
mod case;
mod digest;
mod gap;
mod inclusion;

use serde_json::Value;

use self::gap::{Gap, Reason, Side};
use self::inclusion::Inclusion;
use crate::protocol::text::excerpt;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Input,
    Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    Harmless,
    /// A keyword that we cannot reason about has changed.
    Unknown,
    Breaking,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Detail {
    pub text: String,
    pub impact: Impact,
}

pub fn details(old: &Value, new: &Value, role: Role) -> Vec<Detail> {
    if old == new {
        return Vec::new();
    }
    // Callers write inputs and read outputs. Either way they may use every name that the old schema lists.
    let (narrower, wider, old_side) = match role {
        Role::Input => (old, new, Side::Part),
        Role::Output => (new, old, Side::Whole),
    };
    let (mut details, mut gone) = (Vec::new(), std::collections::HashSet::new());
    for gap in Inclusion::gaps(narrower, wider, old_side) {
        if matches!(gap.reason, Reason::ListedOnlyBy(side) if side == old_side) {
            gone.insert(gap.path.clone());
        }
        let impact = if gap.is_unknown() {
            Impact::Unknown
        } else {
            Impact::Breaking
        };
        details.push(Detail {
            text: describe(&gap, role, old_side),
            impact,
        });
    }
    // What the other direction lacks is what has changed harmlessly.
    let old_side_reversed = if old_side == Side::Part {
        Side::Whole
    } else {
        Side::Part
    };
    for gap in Inclusion::gaps(wider, narrower, old_side)
        .iter()
        .filter(|gap| !gap.is_unknown() && !gone.contains(&gap.path))
    {
        details.push(Detail {
            text: describe(gap, role, old_side_reversed),
            impact: Impact::Harmless,
        });
    }
    let mut distinct: Vec<Detail> = Vec::new();
    for detail in details {
        if !distinct
            .iter()
            .any(|known| known.text.starts_with(&detail.text))
        {
            distinct.push(detail);
        }
    }
    distinct
}

fn describe(gap: &Gap, role: Role, old_side: Side) -> String {
    let noun = match (role, gap.path.trim_start_matches('.')) {
        (Role::Input, "") => "the input".to_owned(),
        (Role::Output, "") => "the output".to_owned(),
        (Role::Input, path) => format!("argument {path}"),
        (Role::Output, path) => format!("output field {path}"),
    };
    let is_old_part = old_side == Side::Part;
    let was_and_is = |part: &str, whole: &str| {
        if is_old_part {
            format!("was {part} and is {whole}")
        } else {
            format!("was {whole} and is {part}")
        }
    };
    let show = |value: &Value| {
        if value.is_null() {
            "none".to_owned()
        } else {
            excerpt(&value.to_string(), 80)
        }
    };
    match &gap.reason {
        Reason::Type { part, whole } => format!("{noun} {}", was_and_is(part, whole)),
        Reason::Opaque { name, part, whole } if part == whole => {
            format!("{noun}: a schema that its {name} refers to has changed")
        }
        Reason::Keyword { name, part, whole } | Reason::Opaque { name, part, whole } => {
            format!("{noun}: {name} {}", was_and_is(&show(part), &show(whole)))
        }
        Reason::Variant(name) if is_old_part => format!("{noun} has lost the variant {name}"),
        Reason::Variant(name) => format!("{noun} has the new variant {name}"),
        Reason::Required { is_listed: false } if is_old_part => {
            format!("{noun} is new and required")
        }
        Reason::Required { .. } if is_old_part => format!("{noun} is now required"),
        Reason::Required { .. } => format!("{noun} is now optional"),
        Reason::ListedOnlyBy(side) if *side == old_side => format!("{noun} is gone"),
        Reason::ListedOnlyBy(_) => format!("{noun} is new"),
        Reason::Closed if is_old_part => format!("{noun} no longer allows unlisted names"),
        Reason::Closed => format!("{noun} now allows unlisted names"),
        Reason::Undecided(why) => format!("{noun} {why}"),
    }
}
