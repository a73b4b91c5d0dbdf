//! Ctrl-Z and `fg`. Windows has neither, so there the signals never come.

use std::io;

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(unix), expect(dead_code))]
pub(crate) enum Signal {
    Suspend,
    Continued,
}

/// While it listens, SIGTSTP no longer stops the process, which must call `suspend` itself.
pub(crate) struct JobControl {
    #[cfg(unix)]
    suspend: tokio::signal::unix::Signal,
    #[cfg(unix)]
    continued: tokio::signal::unix::Signal,
}

#[cfg(unix)]
impl JobControl {
    pub(crate) fn listen() -> io::Result<Self> {
        use signal_hook::consts::{SIGCONT, SIGTSTP};
        use tokio::signal::unix::signal;
        Ok(Self {
            suspend: signal(SIGTSTP.into())?,
            continued: signal(SIGCONT.into())?,
        })
    }

    pub(crate) async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.suspend.recv() => Signal::Suspend,
            _ = self.continued.recv() => Signal::Continued,
        }
    }
}

#[cfg(not(unix))]
impl JobControl {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self {})
    }

    pub(crate) async fn next(&mut self) -> Signal {
        std::future::pending().await
    }
}

/// Whether a shell runs us as a job. Without one, nothing would continue a stopped process.
pub(crate) fn has_shell() -> bool {
    #[cfg(unix)]
    return rustix::process::getsid(None)
        .is_ok_and(|session| session != rustix::process::getpgrp());
    #[cfg(not(unix))]
    false
}

/// Stops the whole job, a launcher such as `npx` included, and returns after `fg`.
pub(crate) fn suspend() {
    #[cfg(unix)]
    let _ = rustix::process::kill_current_process_group(rustix::process::Signal::STOP);
}
