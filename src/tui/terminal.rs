//! Takes over the terminal, and gives it back on quit, signal and panic.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;

use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture, Event,
};
use crossterm::terminal::{
    BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate, EnterAlternateScreen,
    LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use crossterm::{cursor, execute};

use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};
use ratatui_image::picker::Picker;

use super::key_reader::KeyReader;

type Backend = CrosstermBackend<BufWriter<Stdout>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mouse {
    Captured,
    LeftToTerminal,
}

pub(super) struct Screen {
    /// Dropping it would report a terminal that has closed to that same terminal, and panic.
    terminal: ManuallyDrop<Terminal<Backend>>,
    /// Dropped while another program or a query reads the terminal.
    events: Option<KeyReader>,
    mouse: Mouse,
}

fn enter(mouse: Mouse) -> io::Result<Terminal<Backend>> {
    enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All))?;
    // An old Windows console has no bracketed paste.
    let _ = execute!(io::stdout(), EnableBracketedPaste);
    if mouse == Mouse::Captured {
        execute!(io::stdout(), EnableMouseCapture)?;
    }
    Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(
        64 << 10,
        io::stdout(),
    )))
}

/// Each step is tried, whatever came of the one before.
fn restore() {
    let _ = execute!(io::stdout(), DisableMouseCapture);
    let _ = execute!(io::stdout(), DisableBracketedPaste);
    let _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
    let _ = disable_raw_mode();
}

impl Screen {
    pub(super) fn open(mouse: Mouse) -> io::Result<Self> {
        let usual = std::panic::take_hook();
        // A release build ends at a panic on any thread, and runs no destructor.
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            usual(panic);
        }));
        Ok(Self {
            terminal: ManuallyDrop::new(enter(mouse).inspect_err(|_| restore())?),
            events: None,
            mouse,
        })
    }

    /// Only what changed is sent.
    pub(super) fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.terminal.draw(draw).map(drop)
    }

    pub(super) fn wipe_and_draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        execute!(io::stdout(), BeginSynchronizedUpdate)?;
        let size = self.terminal.size()?;
        self.terminal.resize(size.into())?;
        self.terminal.draw(draw)?;
        execute!(io::stdout(), EndSynchronizedUpdate)
    }

    pub(super) async fn next_event(&mut self) -> io::Result<Event> {
        self.events
            .get_or_insert_with(KeyReader::start)
            .next()
            .await
    }

    /// An event that is waiting already.
    pub(super) fn typed_ahead(&mut self) -> Option<io::Result<Event>> {
        self.events.get_or_insert_with(KeyReader::start).waiting()
    }

    pub(super) fn toggle_mouse(&mut self) -> io::Result<Mouse> {
        if self.mouse == Mouse::Captured {
            self.mouse = Mouse::LeftToTerminal;
            execute!(io::stdout(), DisableMouseCapture)?;
        } else {
            self.mouse = Mouse::Captured;
            execute!(io::stdout(), EnableMouseCapture)?;
        }
        Ok(self.mouse)
    }

    fn stop_reading(&mut self) {
        if let Some(reader) = self.events.take() {
            reader.stop();
        }
    }

    /// Lends the terminal to another program, and draws afresh afterwards.
    pub(super) async fn hand_over<T>(&mut self, work: impl Future<Output = T>) -> io::Result<T> {
        self.stop_reading();
        restore();
        let outcome = work.await;
        *self.terminal = enter(self.mouse)?;
        Ok(outcome)
    }

    /// None under tmux, which may never answer, and whose settings the query would change.
    pub(super) fn ask_about_images(&mut self) -> Option<Picker> {
        let is_multiplexed = std::env::var_os("TMUX").is_some()
            || std::env::var("TERM")
                .is_ok_and(|term| term.starts_with("tmux") || term.starts_with("screen"));
        if is_multiplexed {
            return None;
        }
        self.stop_reading();
        Picker::from_query_stdio().ok()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.stop_reading();

        if !std::thread::panicking() {
            restore();
        }
    }
}
