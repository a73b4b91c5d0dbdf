//! Making any text safe and fit for a terminal, and writing numbers for people.

use std::borrow::Cow;
use std::time::Duration;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::protocol::text::is_invisible;

/// A server's text as text in Markdown: no markup, mention or table break gets through.
pub(crate) fn for_markdown(text: &str) -> String {
    let escape = |letter: char| match letter {
        '@' => "@<!-- -->".to_owned(),
        _ if "\\`*_[]<>|#&~!:$".contains(letter) => format!("\\{letter}"),
        _ => letter.to_string(),
    };
    inline(text).chars().map(escape).collect()
}

/// Spells out every character that could drive the terminal or hide text. Line feeds and tabs stay.
pub(crate) fn safe(text: &str) -> Cow<'_, str> {
    if !text.contains(is_invisible) {
        return text.into();
    }
    let mut spelled = String::with_capacity(text.len());
    for letter in text.chars() {
        match u32::from(letter) {
            _ if !is_invisible(letter) => spelled.push(letter),
            code @ ..0x100 => spelled.push_str(&format!("\\x{code:02x}")),
            code => spelled.push_str(&format!("\\u{code:04x}")),
        }
    }
    spelled.into()
}

/// Safe, and on one line.
pub(crate) fn inline(text: &str) -> Cow<'_, str> {
    if text.contains(['\n', '\t']) {
        safe(&text.replace("\r\n", " ").replace(['\n', '\t'], " "))
            .into_owned()
            .into()
    } else {
        safe(text)
    }
}

/// Safe, on one line, and cut with a mark if it takes more columns than there are.
pub(crate) fn cut(text: &str, columns: usize) -> String {
    let text = inline(&text[..text.floor_char_boundary(columns.saturating_mul(16))]);
    if text.width() <= columns {
        return text.into_owned();
    }
    let mut used = 0;
    let fits = |letter: &&str| {
        used += letter.width();
        used < columns
    };
    text.graphemes(true)
        .take_while(fits)
        .chain((columns > 0).then_some("…"))
        .collect()
}

/// Like [`cut`], but what goes is the middle: names and addresses of one family differ at their ends.
pub(crate) fn cut_middle(text: &str, columns: usize) -> String {
    let text = inline(text);
    if text.width() <= columns {
        return text.into_owned();
    }
    let mut used = 0;
    let fits = |letter: &&str| {
        used += letter.width();
        used <= columns * 2 / 3
    };
    let start = text.len()
        - text
            .graphemes(true)
            .rev()
            .take_while(fits)
            .map(str::len)
            .sum::<usize>();
    cut(&text, columns - text[start..].width()) + &text[start..]
}

/// Exactly as wide as asked.
pub(crate) fn fit(text: &str, columns: usize) -> String {
    let text = cut(text, columns);
    let gap = " ".repeat(columns.saturating_sub(text.width()));
    text + &gap
}

/// The width of a column for these texts.
pub(crate) fn widest<'a>(texts: impl IntoIterator<Item = &'a str>, limit: usize) -> usize {
    texts
        .into_iter()
        .map(|text| inline(text).width())
        .max()
        .unwrap_or(0)
        .min(limit)
}

pub(crate) fn count(number: usize) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    groups.join(",")
}

pub(crate) fn signed(number: isize) -> String {
    format!(
        "{}{}",
        if number < 0 { '−' } else { '+' },
        count(number.unsigned_abs())
    )
}

/// `1 tool`, `2 tools`.
pub(crate) fn plural(number: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        count(number),
        if number == 1 { "" } else { "s" }
    )
}

pub(crate) fn tokens(number: usize) -> String {
    format!("≈{}", plural(number, "token"))
}

/// `1.0% of 200k`.
pub(crate) fn share(tokens: usize, window: usize) -> String {
    let size = match window {
        _ if window.is_multiple_of(1_000_000) => format!("{}M", window / 1_000_000),
        _ if window.is_multiple_of(1000) => format!("{}k", window / 1000),
        _ => count(window),
    };
    format!("{:.1}% of {size}", 100.0 * tokens as f64 / window as f64)
}

pub(crate) fn duration(span: Duration) -> String {
    match span.as_secs() {
        0 if span.as_micros() < 9950 => format!("{:.1} ms", span.as_secs_f64() * 1000.0),
        0 => format!("{} ms", span.as_millis()),
        1..60 => format!("{:.1} s", span.as_secs_f64()),
        seconds @ 60..3600 if seconds % 60 == 0 => format!("{} min", seconds / 60),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

pub(crate) fn size(bytes: usize) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// A bar that is `columns` wide in all. Anything above nothing shows.
pub(crate) fn bar(part: usize, whole: usize, columns: usize) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (8 * part * columns).div_ceil(whole.max(1)).min(8 * columns);
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8] + &" ".repeat(columns - eighths.div_ceil(8))
}
