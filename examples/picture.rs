//! Draws the manual's pictures from the real dashboard, with `python3`: `cargo build && cargo run --example picture`.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/product/screen.rs"]
mod screen;

use std::fmt::Write;
use std::path::Path;

use screen::Screen;

use vt100::Color;

const CELL: (f64, f64) = (8.4, 18.0);
const MARGIN: f64 = 10.0;
const SIZE: (u16, u16) = (104, 22);
const SERVER: &str = include_str!("shop.py");
const FRAME_SECONDS: usize = 3;
const BASIC: [&str; 16] = [
    "000000", "cd3131", "0dbc79", "b5a000", "2472c8", "bc3fbc", "11a8cd", "e5e5e5", "666666",
    "f14c4c", "23d18b", "f5f543", "3b8eea", "d670d6", "29b8db", "ffffff",
];

fn hex(colour: Color, usual: &str) -> String {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    match colour {
        Color::Default => usual.to_owned(),
        Color::Idx(index @ ..16) => BASIC[usize::from(index)].to_owned(),
        Color::Idx(index @ 232..) => format!("{:02x}", 8 + 10 * (index - 232)).repeat(3),
        Color::Idx(index) => hex(
            Color::Rgb(
                level((index - 16) / 36),
                level((index - 16) / 6 % 6),
                level((index - 16) % 6),
            ),
            usual,
        ),
        Color::Rgb(red, green, blue) => format!("{red:02x}{green:02x}{blue:02x}"),
    }
}

/// Borders and bars are drawn as shapes, since no font joins them up.
fn shape(symbol: &str, x: f64, y: f64, ink: &str) -> Option<String> {
    let (width, height) = CELL;
    if symbol == "▇" {
        return Some(format!(
            r##"<rect x="{x:.1}" y="{}" width="{:.1}" height="12" fill="#{ink}"/>"##,
            y + 3.0,
            width + 0.4
        ));
    }
    let arms = ["─━╭┏╰┗", "─━╮┓╯┛", "│┃╭┏╮┓", "│┃╰┗╯┛"].into_iter().zip([
        (width, 0.0),
        (-width, 0.0),
        (0.0, height),
        (0.0, -height),
    ]);
    let middle = format!("M{:.1} {}", x + width / 2.0, y + height / 2.0);
    let path: String = arms
        .filter(|(symbols, _)| symbols.contains(symbol))
        .map(|(_, (dx, dy))| format!("{middle}l{:.1} {}", dx / 2.0, dy / 2.0))
        .collect();
    let weight = if "━┃┏┓┗┛".contains(symbol) {
        2
    } else {
        1
    };
    (!path.is_empty())
        .then(|| format!(r##"<path d="{path}" stroke="#{ink}" stroke-width="{weight}"/>"##))
}

fn svg(screen: &vt100::Screen, (columns, rows): (u16, u16)) -> String {
    // As many terminals do, this says whether the terminal's own background is light.
    let is_light = std::env::var("COLORFGBG").is_ok_and(|colours| colours.ends_with(";15"));
    let (usual_ink, usual_paper) = if is_light {
        ("222222", "ffffff")
    } else {
        ("d0d0d0", "1c1c1c")
    };
    let page = screen
        .cell(0, 0)
        .map(|cell| hex(cell.bgcolor(), usual_paper))
        .unwrap_or_default();
    let (mut under, mut over) = (String::new(), String::new());
    for row in 0..rows {
        let y = MARGIN + f64::from(row) * CELL.1;
        // Each word is placed by itself, so that no font's widths can add up.
        let mut words: Vec<(String, u16, String)> = Vec::new();
        for (column, cell) in
            (0..columns).filter_map(|column| Some((column, screen.cell(row, column)?)))
        {
            let (x, symbol) = (MARGIN + f64::from(column) * CELL.0, cell.contents().trim());
            let colours = (
                hex(cell.fgcolor(), usual_ink),
                hex(cell.bgcolor(), usual_paper),
            );
            let (ink, paper) = if cell.inverse() {
                (colours.1, colours.0)
            } else {
                colours
            };
            if paper != page {
                let _ = write!(
                    under,
                    r##"<rect x="{x:.1}" y="{y}" width="8.8" height="18" fill="#{paper}"/>"##
                );
            }
            let ink = if cell.dim() { ink + "99" } else { ink };
            let marks = [
                (cell.bold(), r#" font-weight="bold""#),
                (cell.underline(), r#" text-decoration="underline""#),
            ];
            let style = format!(
                r##"fill="#{ink}"{}"##,
                marks
                    .iter()
                    .filter(|mark| mark.0)
                    .map(|mark| mark.1)
                    .collect::<String>()
            );
            let continues = |word: &&mut (String, u16, String)| {
                word.0 == style && usize::from(column - word.1) == word.2.len() && word.2.is_ascii()
            };
            match (
                shape(symbol, x, y, &ink),
                words.last_mut().filter(continues),
            ) {
                _ if symbol.is_empty() => {}
                (Some(shape), _) => under.push_str(&shape),
                (_, Some((.., text))) => text.push_str(symbol),
                _ => words.push((style, column, symbol.to_owned())),
            }
        }
        for (style, column, text) in words {
            let (x, text) = (
                MARGIN + f64::from(column) * CELL.0,
                text.replace('&', "&amp;").replace('<', "&lt;"),
            );
            let _ = writeln!(
                over,
                r#"<text x="{x:.1}" y="{}" {style}>{text}</text>"#,
                y + 13.5
            );
        }
    }
    let (width, height) = (
        f64::from(columns) * CELL.0 + 2.0 * MARGIN,
        f64::from(rows) * CELL.1 + 2.0 * MARGIN,
    );
    let font = r#"font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14""#;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height}\" {font}>\n<rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#{page}\"/>{under}\n{over}</svg>"
    )
}

/// Shows each frame in turn. A viewer that does not animate shows the first.
fn animated(frames: &[String]) -> String {
    let (opening, total) = (
        frames[0].lines().next().unwrap_or_default(),
        frames.len() * FRAME_SECONDS,
    );
    let mut out = format!(
        "{opening}\n<style>g{{opacity:0;animation:show {total}s step-end infinite}}@keyframes show{{0%{{opacity:1}}{:.2}%{{opacity:0}}}}</style>\n{}",
        100.0 / frames.len() as f64,
        frames[0]
    );
    for (index, frame) in frames.iter().enumerate().skip(1) {
        let _ = writeln!(
            out,
            "<g style=\"animation-delay:{}s\">{frame}</g>",
            index * FRAME_SECONDS
        );
    }
    out + "</svg>"
}

fn open(home: &Path, line: &str) -> anyhow::Result<Screen> {
    let program = std::env::current_exe()?
        .with_file_name("../mcploupe")
        .canonicalize()?;
    let own = [
        ("MCPLOUPE_HOME".into(), home.display().to_string()),
        ("TERM".into(), "xterm-256color".into()),
    ];
    let env: Vec<_> = std::env::vars().chain(own).collect();
    let words: Vec<String> = line.split(' ').map(String::from).collect();
    Ok(Screen::open(&program, &words, &env, home, SIZE))
}

fn frame(screen: &Screen, awaited: &str) -> String {
    screen.shows(awaited);
    // The rest of the frame may still be on its way.
    std::thread::sleep(std::time::Duration::from_millis(500));
    let shown = screen
        .shown
        .0
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner);
    svg(shown.parser.screen(), SIZE)
}

/// A call is kept as a test, a save breaks it, and the next save mends it.
fn edit_loop(home: &Path) -> anyhow::Result<String> {
    let save = |source: &str| std::fs::write(home.join("shop.py"), source);
    save(SERVER)?;
    let screen = open(home, "--theme dark --watch shop.py -- python3 shop.py")?;
    let mut frames = vec![frame(screen.shows("quote").keys("\r1000\r"), "1200")];
    frames.push(frame(screen.keys("<esc>K"), "With a snapshot"));
    frames.push(frame(
        screen
            .keys("\ra quote includes tax\r")
            .shows("Kept in")
            .keys("8r"),
        "tests ✓ 1",
    ));
    save(&SERVER.replace("net + tax", "net - tax"))?;
    frames.push(frame(&screen, "tests ✗ 1"));
    save(SERVER)?;
    frames.push(frame(&screen, "tests ✓ 1"));
    Ok(animated(&frames))
}

/// Keys, and what they bring up.
type Step = (&'static str, &'static str);

/// Each still picture's name, command line and steps.
#[rustfmt::skip]
const STILLS: [(&str, &str, &[Step]); 4] = [
    ("explore", "demo --theme dark", &[("", "find_tickets"), ("\r", "send"), ("\r", "✓ ok"), ("\t\t\t\t\t", "zoom"), ("#", "[table]")]),
    ("debug", "demo --theme dark", &[("", "find_tickets"), ("/triage_ticket\r", "send"), ("T-1042\th\tbiling\r", "UNKNOWN_TEAM")]),
    ("record", "open triage.jsonl --theme dark", &[("", "find_tickets"), ("4", "triage_ticket")]),
    ("cost", "demo --mirror --theme dark", &[("", "list_tickets"), ("6", "Safe to cut")]),
];

fn main() -> anyhow::Result<()> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
    let write = |name: &str, picture: String| {
        std::fs::write(
            repository.join(format!("docs/pictures/{name}.svg")),
            picture + "\n",
        )
    };
    write("dashboard", edit_loop(tempfile::tempdir()?.path())?)?;
    for (name, line, steps) in STILLS {
        let home = tempfile::tempdir()?;
        std::fs::copy(
            repository.join("sessions/triage.jsonl"),
            home.path().join("triage.jsonl"),
        )?;
        let screen = open(home.path(), line)?;
        for (keys, awaited) in steps {
            screen.keys(keys).shows(awaited);
        }
        write(name, frame(&screen, ""))?;
    }
    Ok(())
}
