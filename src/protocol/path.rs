//! A path to one value in an answer's data, such as `tickets[0].ticket_id`. `$` is the whole of it.

use serde_json::Value;

pub(crate) fn find<'a>(data: &'a Value, path: &str) -> Option<&'a Value> {
    let path = path
        .strip_prefix('$')
        .filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        .unwrap_or(path);
    let path = path.strip_prefix('.').unwrap_or(path);
    if path.is_empty() {
        return Some(data);
    }
    if let Some(rest) = path.strip_prefix('[') {
        let (index, rest) = rest.split_once(']')?;
        return find(data.get(index.parse::<usize>().ok()?)?, rest);
    }
    // A member's name may have a dot in it, so the longest name that is there wins.
    let ends = std::iter::once(path.len()).chain(path.rmatch_indices(['.', '[']).map(|(at, _)| at));
    ends.into_iter()
        .find_map(|end| Some((data.get(&path[..end])?, &path[end..])))
        .and_then(|(member, rest)| find(member, rest))
}

pub(crate) fn member(parent: &str, name: &str) -> String {
    if parent.is_empty() {
        name.to_owned()
    } else {
        format!("{parent}.{name}")
    }
}

/// Calls `visit` with each string, number, boolean and null, its path, and the name that it stands under.
pub(crate) fn leaves<'a>(
    path: &str,
    key: &'a str,
    value: &'a Value,
    visit: &mut impl FnMut(&str, &'a str, &'a Value),
) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                leaves(&format!("{path}[{index}]"), key, item, visit);
            }
        }
        Value::Object(members) => {
            for (name, inner) in members {
                leaves(&member(path, name), name, inner, visit);
            }
        }
        _ => visit(path, key, value),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_finds_its_value_and_a_near_miss_finds_none() {
        let data = json!({ "rows": [{ "id": 1 }, [2]], "a.b": 3, "a": { "c": null }, "$ref": 4 });
        for (path, value, miss) in [
            ("rows[0].id", json!(1), "rows[0].ID"),
            ("$.rows[1][0]", json!(2), "rows[1][1]"),
            ("a.b", json!(3), "a.b.c"),
            ("a.c", json!(null), "a[0]"),
            ("$ref", json!(4), "ref"),
            ("$", data.clone(), "rows[-1]"),
        ] {
            assert_eq!(find(&data, path), Some(&value), "{path}");
            assert_eq!(find(&data, miss), None, "{miss}");
        }
    }
}
