//! Lines to and from a process's pipes.

use super::{Inbox, Incoming, over_limit};
use crate::event::Failure;
use bytes::Bytes;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

/// A longer line of stderr comes in pieces.
const MAX_STDERR_LINE: usize = 16 << 10;

/// More than any pipe holds, so what comes after it is from a process that outlived the server.
const MAX_LEFT_BEHIND: usize = 2 << 20;

/// A server's stdout or stderr.
pub(super) struct Pipe<Input> {
    input: BufReader<Input>,
    /// When to stop waiting, once the group is dead. A process that left the group may hold the pipe open.
    ending: watch::Receiver<Option<Instant>>,
    bytes_after_death: usize,
}

impl<Input: AsyncRead + Unpin> Pipe<Input> {
    pub(super) fn new(input: Input, ending: watch::Receiver<Option<Instant>>) -> Self {
        Self {
            input: BufReader::with_capacity(64 << 10, input),
            ending,
            bytes_after_death: 0,
        }
    }

    /// What a dead server left behind is read whole, however slowly it is taken.
    async fn next_line(&mut self, limit: usize) -> Option<(Bytes, bool)> {
        let is_dead = self.ending.borrow().is_some();
        let ended = async {
            let moment = self
                .ending
                .wait_for(Option::is_some)
                .await
                .ok()
                .and_then(|moment| *moment);
            sleep_until(moment.unwrap_or_else(Instant::now)).await;
        };
        let (line, fits) = tokio::select! {
            biased;
            line = read_line(&mut self.input, limit) => line?,
            () = ended => return None,
        };
        self.bytes_after_death += if is_dead { line.len() + 1 } else { 0 };
        (self.bytes_after_death <= MAX_LEFT_BEHIND).then_some((line, fits))
    }
}

/// The next line without its line feed, and whether it ended within `limit` bytes.
pub(super) async fn read_line(
    input: &mut BufReader<impl AsyncRead + Unpin>,
    limit: usize,
) -> Option<(Bytes, bool)> {
    let mut line = Vec::new();
    input
        .take(limit as u64 + 1)
        .read_until(b'\n', &mut line)
        .await
        .ok()
        .filter(|count| *count > 0)?;
    line.pop_if(|last| *last == b'\n');
    let fits = line.len() <= limit;
    Some((line.into(), fits))
}

pub(super) async fn read_frames(
    mut stdout: Pipe<ChildStdout>,
    inbox: Inbox,
    max_message: usize,
) -> Result<(), Failure> {
    let mut buffered = 0;
    while let Some((line, fits)) = stdout.next_line(max_message).await {
        if !fits {
            return Err(over_limit(max_message));
        }
        // After each read of the pipe, the stderr that was written before it goes first, and so stays with its call.
        if line.len() >= std::mem::replace(&mut buffered, stdout.input.buffer().len()) {
            tokio::task::yield_now().await;
        }
        let _ = inbox.send(Incoming::Frame(line, None)).await;
    }
    Ok(())
}

pub(super) async fn read_stderr(mut stderr: Pipe<impl AsyncRead + Unpin>, inbox: Inbox) {
    let mut rest = Bytes::new();
    while let Some((line, is_whole)) = stderr.next_line(MAX_STDERR_LINE - rest.len()).await {
        let mut piece = if rest.is_empty() {
            line
        } else {
            [rest, line].concat().into()
        };
        // Between words, since half a secret would get past the redactor.
        let gap = || {
            piece
                .iter()
                .rposition(|byte| b" \t,\"".contains(byte))
                .filter(|at| *at > MAX_STDERR_LINE / 2)
        };
        rest = (!is_whole)
            .then(gap)
            .flatten()
            .map(|at| piece.split_off(at + 1))
            .unwrap_or_default();
        let _ = inbox
            .send(Incoming::Stderr {
                line: piece,
                is_whole,
            })
            .await;
    }
    if !rest.is_empty() {
        let _ = inbox
            .send(Incoming::Stderr {
                line: rest,
                is_whole: false,
            })
            .await;
    }
}

pub(super) async fn write_lines(mut stdin: ChildStdin, mut queue: mpsc::UnboundedReceiver<Bytes>) {
    while let Some(line) = queue.recv().await {
        // A server that stopped reading is about to exit or time out, and that is what gets reported.
        if stdin.write_all(&[&line[..], b"\n"].concat()).await.is_err() {
            return;
        }
    }
}
