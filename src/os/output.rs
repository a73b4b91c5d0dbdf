//! Standard output and error, as writers that a signal to stop can interrupt.
//!
//! A plain write to a pipe that nobody reads waits for ever, and the signal would wait with it.

use std::io::{self, Write};

#[cfg(unix)]
mod unix {
    use std::fs::File;
    use std::io::{self, Write};
    use std::os::fd::AsFd;
    use std::sync::atomic::{AtomicBool, Ordering};

    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    /// How long a slow reader still gets once a signal has come.
    const PATIENCE: Timespec = Timespec {
        tv_sec: 0,
        tv_nsec: 200_000_000,
    };

    /// The reader has had that time, so no later write waits again.
    static HAS_GIVEN_UP: AtomicBool = AtomicBool::new(false);

    pub(super) struct Interruptible<Stream> {
        stream: Stream,
        /// A file takes any amount without waiting for a reader.
        is_file: bool,
    }

    impl<Stream: AsFd> Interruptible<Stream> {
        pub(super) fn new(stream: Stream) -> Self {
            let metadata = stream
                .as_fd()
                .try_clone_to_owned()
                .and_then(|copy| File::from(copy).metadata());
            Self {
                stream,
                is_file: metadata.is_ok_and(|metadata| metadata.is_file()),
            }
        }
    }

    impl<Stream: AsFd> Write for Interruptible<Stream> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if self.is_file {
                return Ok(rustix::io::write(&self.stream, bytes)?);
            }
            loop {
                let wait = if HAS_GIVEN_UP.load(Ordering::Relaxed) {
                    Timespec::default()
                } else {
                    PATIENCE
                };
                match poll(
                    &mut [PollFd::new(&self.stream, PollFlags::OUT)],
                    Some(&wait),
                ) {
                    Ok(0) if crate::os::signals::exit_code().is_some() => {
                        HAS_GIVEN_UP.store(true, Ordering::Relaxed);
                        return Err(io::ErrorKind::BrokenPipe.into());
                    }
                    Ok(0) | Err(rustix::io::Errno::INTR) => {}
                    // A pipe that has room has room for this much, so the write does not wait.
                    _ => {
                        return Ok(rustix::io::write(
                            &self.stream,
                            &bytes[..bytes.len().min(rustix::pipe::PIPE_BUF)],
                        )?);
                    }
                }
            }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
}

#[cfg(unix)]
pub(crate) fn stdout() -> impl Write {
    unix::Interruptible::new(io::stdout())
}

#[cfg(unix)]
pub(crate) fn stderr() -> impl Write {
    unix::Interruptible::new(io::stderr())
}

#[cfg(not(unix))]
pub(crate) fn stdout() -> impl Write {
    io::stdout()
}

#[cfg(not(unix))]
pub(crate) fn stderr() -> impl Write {
    io::stderr()
}
