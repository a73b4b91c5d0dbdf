//! A server as a child process. It and everything that it starts end when we do.

use std::ffi::OsString;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::pipe::{Pipe, read_frames, read_stderr, write_lines};
use super::{Inbox, Outbox, Outgoing, Program, quit};
use crate::config::dialect::{Inherited, is_withheld_by_gemini};
use crate::event::{Cause, Failure};

/// What the strictest hosts pass on to a server besides its own variables.
const MINIMAL_ENV: [&str; 21] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "LANG",
    "TMPDIR",
    "APPDATA",
    "LOCALAPPDATA",
    "HOMEDRIVE",
    "HOMEPATH",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "COMSPEC",
    "TEMP",
    "USERNAME",
    "USERPROFILE",
];
#[cfg(unix)]
const AFTER_TERM: Duration = Duration::from_secs(1);
/// How long output and exit wait for each other, since either may come first.
pub(super) const SETTLE: Duration = Duration::from_millis(300);

pub(super) struct Process(pub Box<dyn ChildWrapper>);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.start_kill();
    }
}

pub(super) fn spawn(
    program: &Program,
    [stdin, stdout, stderr]: [Stdio; 3],
) -> Result<Process, Failure> {
    let failure = |why: String| Failure::new(Cause::Unreachable, why);
    let (name, arguments) = program
        .command
        .split_first()
        .ok_or_else(|| failure("the command is empty".into()))?;
    let folder = program.cwd.as_deref().unwrap_or(".".as_ref());
    let cwd = std::path::absolute(folder).ok().filter(|cwd| cwd.is_dir());
    let cwd = cwd.ok_or_else(|| {
        failure(format!(
            "cannot start {name}: its working directory {} does not exist",
            folder.display()
        ))
    })?;
    let given_path = program
        .env
        .iter()
        .rfind(|(key, _)| key.eq_ignore_ascii_case("PATH"))
        .map(|(_, path)| path.into());
    // Windows does not find `npx.cmd` for `npx` by itself.
    let path = which::which_in(name, given_path.or(std::env::var_os("PATH")), &cwd)
        .unwrap_or_else(|_| name.into());
    let mut command = CommandWrap::with_new(path, |command| {
        match program.inherited {
            Inherited::All => {}
            Inherited::Nothing => drop(command.env_clear()),
            Inherited::AllButSecrets => {
                let is_passed = |(name, value): &(OsString, OsString)| {
                    !is_withheld_by_gemini(&name.to_string_lossy(), &value.to_string_lossy())
                };
                command
                    .env_clear()
                    .envs(std::env::vars_os().filter(is_passed));
            }
            Inherited::Minimal => {
                command.env_clear().envs(
                    MINIMAL_ENV
                        .iter()
                        .filter_map(|key| Some((key, std::env::var_os(key)?))),
                );
            }
        }
        command
            .args(arguments)
            .envs(program.env.iter().cloned())
            .current_dir(&cwd);
        command.stdin(stdin).stdout(stdout).stderr(stderr);
    });
    // A session of its own also keeps the server away from our terminal.
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessSession);
    #[cfg(windows)]
    command
        .wrap(process_wrap::tokio::KillOnDrop)
        .wrap(process_wrap::tokio::JobObject);
    command.spawn().map(Process).map_err(|error| {
        failure(match error.kind() {
            io::ErrorKind::NotFound if name.contains(' ') => {
                format!("cannot start {name}: no such program; give the program and its arguments as separate words")
            }
            io::ErrorKind::NotFound => format!("cannot start {name}: no such program; check the name and PATH"),
            _ => format!("cannot start {name}: {error}"),
        })
    })
}

impl Process {
    /// Carries frames until the end, and says what the end was.
    pub(super) async fn run(
        mut self,
        mut outbox: Outbox,
        inbox: &Inbox,
        max_message: usize,
    ) -> Failure {
        let (Some(stdin), Some(stdout), Some(stderr)) = (
            self.0.stdin().take(),
            self.0.stdout().take(),
            self.0.stderr().take(),
        ) else {
            return Failure::new(Cause::Unreachable, "the server's pipes could not be opened");
        };
        let (lines, queue) = mpsc::unbounded_channel();
        let (end_pipes, ending) = watch::channel(None);
        let (mut writer, mut errors, mut frames) = (JoinSet::new(), JoinSet::new(), JoinSet::new());
        writer.spawn(write_lines(stdin, queue));
        errors.spawn(read_stderr(
            Pipe::new(stderr, ending.clone()),
            inbox.clone(),
        ));
        frames.spawn(read_frames(
            Pipe::new(stdout, ending),
            inbox.clone(),
            max_message,
        ));
        let forwarding = async {
            loop {
                match outbox.recv().await {
                    Some(Outgoing::Frame { bytes, .. }) => drop(lines.send(bytes)),
                    Some(Outgoing::Abort(_)) => {}
                    Some(Outgoing::Close(grace)) => return grace,
                    None => return Duration::ZERO,
                }
            }
        };
        let (end, grace) = tokio::select! {
            grace = forwarding => (quit(), grace),
            status = self.0.inner_mut().wait() => (exited(status), Duration::ZERO),
            read = frames.join_next() => if let Some(Ok(Err(failure))) = read { (failure, Duration::ZERO) } else {
                let status = timeout(SETTLE, self.0.inner_mut().wait()).await;
                (status.map_or_else(|_| Failure::new(Cause::StreamClosed, "the server closed its stdout"), exited), Duration::ZERO)
            },
        };
        drop(lines);
        self.stop(grace, &mut errors).await;
        end_pipes.send_replace(Some(Instant::now() + SETTLE));
        frames.join_all().await;
        errors.join_all().await;
        end
    }

    /// With stdin closed: wait, TERM, wait, KILL.
    #[cfg_attr(not(unix), expect(unused_variables, clippy::needless_return))]
    pub(super) async fn stop(mut self, grace: Duration, stderr: &mut JoinSet<()>) {
        if timeout(grace, self.0.inner_mut().wait()).await.is_ok() {
            return;
        }
        #[cfg(unix)]
        if self
            .0
            .signal(tokio::signal::unix::SignalKind::terminate().as_raw_value())
            .is_ok()
        {
            // A wrapper such as `sh -c` dies at once. The server under it is done when it lets go of stderr.
            let _ = timeout(AFTER_TERM, async {
                (self.0.inner_mut().wait().await, stderr.join_next().await)
            })
            .await;
        }
    }
}

/// Words to follow a program's name, such as `exited with status 4`.
pub fn how_it_ended(status: ExitStatus) -> String {
    status.code().map_or_else(
        || format!("was ended by {status}"),
        |code| format!("exited with status {code}"),
    )
}

pub(super) fn exited(status: io::Result<ExitStatus>) -> Failure {
    let message = match status {
        Ok(status) => format!("the server {}", how_it_ended(status)),
        Err(error) => format!("the server was lost: {error}"),
    };
    Failure::new(Cause::Exited, message)
}
