//! Picks the lines of a server's stderr that say what went wrong, and where in the author's own code.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use crate::protocol::text::pattern;

static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:[\s|│]*[\w.$]*(?:Error|Exception|Interrupt|Exit)\b(?:[:\[ ]|$)|\s*(?:Caused by|\[cause\]|error(?:\[\w+\])?:|fatal\b|panic:)|.*panicked at|\S+\(\d+,\d+\): error|\S+:\d+:\d+:? .*error)",
    )
});
static PYTHON_FRAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^[\s|]*File ".+", line \d+"#));
/// As Python's `rich` heads a frame, once its wrapped lines are joined.
static BOXED_FRAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^│❱]+\.py:\d+ ?in"));
/// JavaScript, the JVM, .NET and Rust put the innermost frame first.
static AT_FRAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s+at .*(?::(?:line )?\d+|\))"));
static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:site|dist)-packages|^\s+at [^:]*\)$|[/\\][Ll]ib[/\\]python|<frozen |node_modules|\bnode:|\.cargo[/\\]|/rustc/|at (?:java|kotlin)x?\.",
    )
});

static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"File "(?<a>[^"]+)", line (?<b>\d+)|\((?<c>[^()]+\.\w+):(?<d>\d+)(?::\d+)?\)|(?<e>[^\s()"']+\.\w+)(?::(?:line )?|\()(?<f>\d+)"#,
    )
});

/// The file and the line that a frame or a compiler's message names.
pub(crate) fn place(line: &str) -> Option<(PathBuf, usize)> {
    let found = PLACE.captures(line)?;
    let mut parts = found.iter().skip(1).flatten().map(|part| part.as_str());
    let (file, line) = (parts.next()?, parts.next()?.parse().ok()?);
    let of_url = url::Url::parse(file)
        .ok()
        .filter(|url| url.scheme() == "file")
        .and_then(|url| url.to_file_path().ok());
    Some((of_url.unwrap_or_else(|| file.into()), line))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Exception,
    /// The innermost frame of an exception that is not a library's.
    OwnFrame,
    Other,
}

fn inside_box(line: &str) -> Option<&str> {
    let is_border = |letter: char| letter == '│' || letter.is_whitespace();
    line.trim_start()
        .starts_with('│')
        .then(|| line.trim_matches(is_border))
        .filter(|text| !text.is_empty())
}

/// A Python frame that starts at this line: its lines, and the text that names its file.
fn python_frame(lines: &[&str], at: usize) -> Option<(Range<usize>, String)> {
    if PYTHON_FRAME.is_match(lines[at]) {
        let has_source = lines
            .get(at + 1)
            .is_some_and(|next| !PYTHON_FRAME.is_match(next));
        return Some((at..at + 1 + usize::from(has_source), lines[at].to_owned()));
    }
    if at > 0 && inside_box(lines[at - 1]).is_some() {
        return None;
    }
    let pieces: Vec<&str> = lines[at..]
        .iter()
        .map_while(|line| inside_box(line))
        .collect();
    let joined = pieces.concat();
    BOXED_FRAME
        .is_match(&joined)
        .then_some((at..at + pieces.len(), joined))
}

/// Python puts a bar before each line of an exception group.
fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t', '|']).len()
}

/// An exception is told by its place beside its frames, whatever it is called. Only one without frames needs its name.
pub(super) fn parts(lines: &[&str]) -> Vec<Part> {
    let mut parts = vec![Part::Other; lines.len()];
    // Python names an exception after its frames, on the first line that is indented less.
    let (mut last_own_frame, mut frame_indentation) = (0..0, None);
    // The other languages name it before them, in a message that may have many lines.
    let (mut awaits_own_frame, mut is_named) = (false, false);
    for (at, line) in lines.iter().enumerate() {
        let follows_box =
            at > 0 && lines[at - 1].trim_start().starts_with('╰') && !last_own_frame.is_empty();
        let ends_frames = frame_indentation.is_some_and(|depth| indentation(line) < depth);
        if let Some((frame, place)) = python_frame(lines, at) {
            frame_indentation = PYTHON_FRAME.is_match(line).then(|| indentation(line));
            if !LIBRARY.is_match(&place) {
                last_own_frame = frame;
            }
        } else if AT_FRAME.is_match(line) {
            let begins_stack = at > 0
                && !lines[at - 1].trim_start().starts_with("at ")
                && !lines[at - 1].trim_start().starts_with("...");
            if begins_stack && !is_named {
                parts[at - 1] = Part::Exception;
            }
            (awaits_own_frame, is_named) = (awaits_own_frame || begins_stack, false);
            if awaits_own_frame && !LIBRARY.is_match(line) {
                (parts[at], awaits_own_frame) = (Part::OwnFrame, false);
            }
        } else if follows_box
            || ends_frames
            || frame_indentation.is_none() && EXCEPTION.is_match(line)
        {
            parts[std::mem::take(&mut last_own_frame)].fill(Part::OwnFrame);
            parts[at] = Part::Exception;
            (frame_indentation, is_named, awaits_own_frame) =
                (None, !follows_box && !ends_frames, true);
        }
    }
    parts[last_own_frame].fill(Part::OwnFrame);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(text: &str) -> Vec<&str> {
        let lines: Vec<&str> = text.lines().collect();
        let parts = parts(&lines);
        lines
            .iter()
            .zip(parts)
            .filter(|(_, part)| *part != Part::Other)
            .map(|(line, _)| line.trim())
            .collect()
    }

    #[test]
    fn a_frame_names_its_file_and_line() {
        for (frame, file) in [
            ("    at charge (/my app/db.ts:12:34)", "/my app/db.ts"),
            ("    at async file:///my%20app/db.js:12:34", "/my app/db.js"),
            ("  File \"server.py\", line 12, in pay", "server.py"),
            ("src/db.ts(12,3): error TS2304", "src/db.ts"),
            ("thread 'main' panicked at src/main.rs:12:5:", "src/main.rs"),
        ] {
            assert_eq!(place(frame), Some((file.into(), 12)), "{frame}");
        }
        assert_eq!(place("    at Array.map (<anonymous>)"), None);
    }

    #[test]
    fn python_keeps_the_last_frame_of_the_authors() {
        let text = "Traceback (most recent call last):\n  File \"app/main.py\", line 3, in run\n    load()\n  File \"app/db.py\", line 9, in load\n    json.loads(text)\n  File \"/usr/lib/python3.12/json/decoder.py\", line 337, in decode\n    scan()\nValueError: bad";
        assert_eq!(
            kept(text),
            [
                "File \"app/db.py\", line 9, in load",
                "json.loads(text)",
                "ValueError: bad"
            ]
        );
    }

    #[test]
    fn node_keeps_the_first_frame_of_the_authors() {
        let text = "TypeError: no\n    at parse (/app/node_modules/zod/index.js:5:1)\n    at load (/app/db.js:9:2)\n    at run (/app/main.js:3:1)\n    at node:internal/main:1:1";
        assert_eq!(kept(text), ["TypeError: no", "at load (/app/db.js:9:2)"]);
    }

    #[test]
    fn an_exception_of_any_name_is_told_by_its_frames() {
        let python = "Traceback (most recent call last):\n  File \"app/pay.py\", line 3, in total\n    ValueError = Decimal(text)\n    ^^^^\ndecimal.InvalidOperation: no\nDuring handling of the above exception, another exception occurred:";
        assert_eq!(
            kept(python),
            [
                "File \"app/pay.py\", line 3, in total",
                "ValueError = Decimal(text)",
                "decimal.InvalidOperation: no"
            ]
        );
        let node = "starting\nOutOfStock: bolts\n    at Array.map (<anonymous>)\n    at take (/app/node_modules/db/index.js:5:1)\n    at async load (file:///app/db.js:9:2)\n    at run (/app/main.js:3:1)";
        assert_eq!(
            kept(node),
            ["OutOfStock: bolts", "at async load (file:///app/db.js:9:2)"]
        );
    }

    #[test]
    fn a_box_keeps_a_wrapped_frame_and_an_exception_of_any_name() {
        let text = "  ╭─ Traceback ─╮\n  │ /app/serve │\n  │ r.py:4 in load │\n  │ │\n  │ ❱ 4 │ get() │\n  │ │\n  │ /v/site-pac │\n  │ kages/db.py:7 in get │\n  │ │\n  │ ❱ 7 │ raise │\n  ╰──╯\n  NotFound: 12";
        assert_eq!(
            kept(text),
            ["│ /app/serve │", "│ r.py:4 in load │", "NotFound: 12"]
        );
    }
}
