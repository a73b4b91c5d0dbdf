//! A server as a child process. It and everything that it starts end when we do.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use bytes::Bytes;
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::ChildStdin;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::{Inbox, Incoming, Outbox, Outgoing, Program, over_limit, quit};
use crate::event::{Cause, Failure};

/// What hosts pass on to a server besides its own variables.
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
/// A longer line of stderr comes in pieces.
const MAX_STDERR_LINE: usize = 16 << 10;
#[cfg(unix)]
const AFTER_TERM: Duration = Duration::from_secs(1);
/// How long output and exit wait for each other, since either may come first.
const SETTLE: Duration = Duration::from_millis(300);

/// When to stop waiting for the pipes, once the group is dead. A process that left the group may hold them open.
type Ending = watch::Receiver<Option<Instant>>;

pub struct Process(Box<dyn ChildWrapper>);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.start_kill();
    }
}

pub fn spawn(program: &Program) -> Result<Process, Failure> {
    let failure = |why: String| Failure::new(Cause::Unreachable, why);
    let (name, arguments) = program.command.split_first().ok_or_else(|| failure("the command is empty".into()))?;
    let folder = program.cwd.as_deref().unwrap_or(".".as_ref());
    let cwd = std::path::absolute(folder).ok().filter(|cwd| cwd.is_dir());
    let cwd = cwd.ok_or_else(|| {
        failure(format!("cannot start {name}: its working directory {} does not exist", folder.display()))
    })?;
    let given_path = program.env.iter().rfind(|(key, _)| key.eq_ignore_ascii_case("PATH")).map(|(_, path)| path.into());
    // Windows does not find `npx.cmd` for `npx` by itself.
    let path = which::which_in(name, given_path.or(std::env::var_os("PATH")), &cwd).unwrap_or_else(|_| name.into());
    let mut command = CommandWrap::with_new(path, |command| {
        if !program.inherits_env {
            command.env_clear().envs(MINIMAL_ENV.iter().filter_map(|key| Some((key, std::env::var_os(key)?))));
        }
        command.args(arguments).envs(program.env.iter().cloned()).current_dir(&cwd);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    });
    // A session of its own also keeps the server away from our terminal.
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessSession);
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::KillOnDrop).wrap(process_wrap::tokio::JobObject);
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
    pub async fn run(mut self, mut outbox: Outbox, inbox: &Inbox, max_message: usize) -> Failure {
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (self.0.stdin().take(), self.0.stdout().take(), self.0.stderr().take())
        else {
            return Failure::new(Cause::Unreachable, "the server's pipes could not be opened");
        };
        let (lines, queue) = mpsc::unbounded_channel();
        let (end_pipes, ending) = watch::channel(None);
        let (mut writer, mut errors, mut frames) = (JoinSet::new(), JoinSet::new(), JoinSet::new());
        writer.spawn(write_lines(stdin, queue));
        errors.spawn(read_stderr(stderr, inbox.clone(), ending.clone()));
        frames.spawn(read_frames(stdout, inbox.clone(), max_message, ending));
        let (end, grace) = loop {
            tokio::select! {
                outgoing = outbox.recv() => match outgoing {
                    Some(Outgoing::Frame { bytes, .. }) => drop(lines.send(bytes)),
                    Some(Outgoing::Abort(_)) => {}
                    Some(Outgoing::Close(grace)) => break (quit(), grace),
                    None => break (quit(), Duration::ZERO),
                },
                status = self.0.inner_mut().wait() => break (exited(status), Duration::ZERO),
                read = frames.join_next() => break match read {
                    Some(Ok(Err(failure))) => (failure, Duration::ZERO),
                    _ => {
                        let status = timeout(SETTLE, self.0.inner_mut().wait()).await;
                        (status.map_or_else(|_| Failure::new(Cause::StreamClosed, "the server closed its stdout"), exited), Duration::ZERO)
                    }
                },
            }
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
    async fn stop(mut self, grace: Duration, stderr: &mut JoinSet<()>) {
        if timeout(grace, self.0.inner_mut().wait()).await.is_ok() {
            return;
        }
        #[cfg(unix)]
        if self.0.signal(tokio::signal::unix::SignalKind::terminate().as_raw_value()).is_ok() {
            // A wrapper such as `sh -c` dies at once. The server under it is done when it lets go of stderr.
            let _ = timeout(AFTER_TERM, async { (self.0.inner_mut().wait().await, stderr.join_next().await) }).await;
        }
    }
}

fn exited(status: io::Result<ExitStatus>) -> Failure {
    let message = match status {
        Ok(status) => status.code().map_or_else(
            || format!("the server was ended by {status}"),
            |code| format!("the server exited with status {code}"),
        ),
        Err(error) => format!("the server was lost: {error}"),
    };
    Failure::new(Cause::Exited, message)
}

async fn write_lines(mut stdin: ChildStdin, mut queue: mpsc::UnboundedReceiver<Bytes>) {
    while let Some(line) = queue.recv().await {
        // A server that stopped reading is about to exit or time out, and that is what gets reported.
        if stdin.write_all(&[&line[..], b"\n"].concat()).await.is_err() {
            return;
        }
    }
}

/// The next line without its line feed, and whether it ended within `limit` bytes.
pub(super) async fn read_line(input: &mut BufReader<impl AsyncRead + Unpin>, limit: usize) -> Option<(Bytes, bool)> {
    let mut line = Vec::new();
    input.take(limit as u64 + 1).read_until(b'\n', &mut line).await.ok().filter(|count| *count > 0)?;
    line.pop_if(|last| *last == b'\n');
    let fits = line.len() <= limit;
    Some((line.into(), fits))
}

/// What a dead server left in a pipe is read whole, however slowly it is taken.
async fn next_line(
    pipe: &mut BufReader<impl AsyncRead + Unpin>,
    limit: usize,
    ending: &mut Ending,
) -> Option<(Bytes, bool)> {
    let ended = async {
        let moment = ending.wait_for(Option::is_some).await.ok().and_then(|moment| *moment);
        sleep_until(moment.unwrap_or_else(Instant::now)).await;
    };
    tokio::select! {
        biased;
        line = read_line(pipe, limit) => line,
        () = ended => None,
    }
}

async fn read_frames(
    stdout: impl AsyncRead + Unpin,
    inbox: Inbox,
    max_message: usize,
    mut ending: Ending,
) -> Result<(), Failure> {
    let mut stdout = BufReader::with_capacity(64 << 10, stdout);
    while let Some((line, fits)) = next_line(&mut stdout, max_message, &mut ending).await {
        if !fits {
            return Err(over_limit(max_message));
        }
        let _ = inbox.send(Incoming::Frame(line, None)).await;
    }
    Ok(())
}

async fn read_stderr(stderr: impl AsyncRead + Unpin, inbox: Inbox, mut ending: Ending) {
    let (mut stderr, mut rest) = (BufReader::with_capacity(64 << 10, stderr), Bytes::new());
    while let Some((line, is_whole)) = next_line(&mut stderr, MAX_STDERR_LINE - rest.len(), &mut ending).await {
        let mut piece = if rest.is_empty() { line } else { [rest, line].concat().into() };
        // Between words, since half a secret would get past the redactor.
        let gap = || piece.iter().rposition(|byte| b" \t,\"".contains(byte)).filter(|at| *at > MAX_STDERR_LINE / 2);
        rest = (!is_whole).then(gap).flatten().map(|at| piece.split_off(at + 1)).unwrap_or_default();
        let _ = inbox.send(Incoming::Stderr { line: piece, is_whole }).await;
    }
    if !rest.is_empty() {
        let _ = inbox.send(Incoming::Stderr { line: rest, is_whole: false }).await;
    }
}
