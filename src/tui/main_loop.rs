//! Waits for keys, events, jobs and signals, and draws when one of them has come.

use std::io;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;

use super::app::App;
use super::effect::{Effect, Fill, TerminalRequest};
use super::job;
use super::terminal::{Mouse, Screen};
use super::widgets::picture::Images;
use crate::os::job_control::{self, JobControl, Signal};
use crate::os::signals::Stop;
use crate::os::{clock, desktop};

/// A flood of events is drawn this often. A key is always drawn at once.
const FRAME: Duration = Duration::from_millis(16);

pub(super) async fn run(app: &mut App, mouse: Mouse, stop: &Stop) -> Result<()> {
    let mut job_control = JobControl::listen()?;
    let mut screen = Screen::open(mouse)?;
    crate::os::signals::hang_up_with_terminal();
    let (mut next_frame, mut is_stale) = (clock::now(), true);
    let mut had_listed = false;
    while !app.is_leaving() {
        app.react();
        // The user is waiting for the listings, so they do not wait for the next frame.
        if app.has_listed() && !std::mem::replace(&mut had_listed, true) {
            next_frame = clock::now();
        }
        if is_stale && next_frame <= clock::now() {
            draw(app, &mut screen)?;
            (next_frame, is_stale) = (clock::now().after(FRAME), false);
        }
        if let Some(request) = app.take_terminal_request() {
            serve(request, app, &mut screen, &mut job_control, stop).await?;
            (next_frame, is_stale) = (clock::now(), true);
            continue;
        }
        let timer = is_stale
            .then_some(next_frame)
            .into_iter()
            .chain(app.next_tick())
            .min();
        tokio::select! {
            biased;
            () = stop.wait() => break,
            signal = job_control.next() => match signal {
                Signal::Suspend => app.apply([Effect::Terminal(TerminalRequest::Suspend)]),
                // The shell has had the terminal, and has changed its modes.
                Signal::Continued => screen.hand_over(async {}).await?,
            },
            event = screen.next_event() => {
                let mut is_news = app.handle(event?);
                while !app.needs_main_loop() && let Some(event) = screen.typed_ahead() {
                    is_news |= app.handle(event?);
                }
                if !is_news {
                    continue;
                }
                next_frame = clock::now();
            }
            () = job::finished() => {}
            () = clock::until(timer) => {}
            () = app.step() => {}
        }
        is_stale = true;
    }
    Ok(())
}

fn draw(app: &mut App, screen: &mut Screen) -> io::Result<()> {
    app.update();
    // What was typed before a question is drawn must not answer it.
    while app.has_unseen_question()
        && let Some(event) = screen.typed_ahead()
    {
        app.handle(event?);
        app.update();
    }
    screen.draw(|frame| app.draw(frame))?;
    if app.take_wipe() {
        screen.wipe_and_draw(|frame| app.draw(frame))?;
    }
    Ok(())
}

async fn serve(
    request: TerminalRequest,
    app: &mut App,
    screen: &mut Screen,
    job_control: &mut JobControl,
    stop: &Stop,
) -> io::Result<()> {
    match request {
        TerminalRequest::Edit(text) => {
            let edited = screen
                .hand_over(edit(desktop::edit(&text), app, job_control))
                .await?;
            stop.forget_interrupt();
            app.apply(
                [edited.map_or_else(Effect::complain, |text| Effect::Fill(Fill::Json(text)))],
            );
        }
        TerminalRequest::EditFile(path, line) => {
            let edited = screen
                .hand_over(edit(
                    desktop::edit_file(&path, Some(line)),
                    app,
                    job_control,
                ))
                .await?;
            stop.forget_interrupt();
            app.apply(edited.err().map(Effect::complain));
        }
        TerminalRequest::Page(text) => {
            let paged = screen
                .hand_over(edit(desktop::page(&text), app, job_control))
                .await?;
            stop.forget_interrupt();
            app.apply(paged.err().map(Effect::complain));
        }
        TerminalRequest::ToggleMouse => app.apply([Effect::tell(match screen.toggle_mouse()? {
            Mouse::Captured => "The mouse selects and scrolls.",
            Mouse::LeftToTerminal => "The mouse is the terminal's.",
        })]),
        TerminalRequest::AskAboutImages => app.set_images(Images::of(screen.ask_about_images())),
        TerminalRequest::Redraw => screen.wipe_and_draw(|frame| app.draw(frame))?,
        TerminalRequest::Suspend if job_control::has_shell() => {
            // Left to the main loop, this signal would take the terminal a second time, and lose the keys typed meanwhile.
            let until_continued = async {
                job_control::suspend();
                while job_control.next().await != Signal::Continued {}
            };
            screen.hand_over(until_continued).await?;
        }
        TerminalRequest::Suspend => app.apply([Effect::tell("There is no shell to go back to.")]),
    }
    Ok(())
}

/// The connection goes on meanwhile, so that calls are timed truly and the server is never left waiting.
async fn edit<T>(
    editing: impl Future<Output = T>,
    app: &mut App,
    job_control: &mut JobControl,
) -> T {
    let mut editing = pin!(editing);
    loop {
        tokio::select! {
            edited = &mut editing => return edited,
            () = app.step() => app.react(),
            // Ctrl-Z in the editor stops the whole job.
            signal = job_control.next() => if signal == Signal::Suspend && job_control::has_shell() {
                job_control::suspend();
            },
        }
    }
}
