//! SIGTERM and SIGINT ask a sync to stop at the next chunk. A second signal ends it at once, and so does a
//! target that takes nothing more.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use crossbeam_channel::{Receiver, select};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::file_error::{ErrorKind, FileError};

/// How often a wait that nothing can wake looks for a signal.
pub const POLLING: Duration = Duration::from_millis(100);
/// How long a run has to send its last STATE.
#[cfg(unix)]
const GRACE: Duration = Duration::from_millis(1500);

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// Nothing is ever sent on it. It closes at the first signal, which wakes all who wait.
static WAKER: OnceLock<Receiver<()>> = OnceLock::new();

/// `status` is the exit status of a run that does not end in time.
pub fn listen(status: i32) -> std::io::Result<()> {
    for signal in [SIGTERM, SIGINT] {
        flag::register_conditional_shutdown(signal, status, Arc::clone(&REQUESTED))?;
        flag::register(signal, Arc::clone(&REQUESTED))?;
    }
    #[cfg(unix)]
    {
        let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT])?;
        let (keeps_open, waker) = crossbeam_channel::bounded(0);
        WAKER.get_or_init(|| waker);
        std::thread::Builder::new().spawn(move || {
            signals.forever().next();
            drop(keeps_open);
            std::thread::sleep(GRACE);
            // Standard error may be blocked too.
            std::thread::spawn(|| super::log::error(stopped().message));
            std::thread::sleep(POLLING);
            signal_hook::low_level::exit(status);
        })?;
    }
    Ok(())
}

fn waker() -> Receiver<()> {
    WAKER.get().cloned().unwrap_or_else(crossbeam_channel::never)
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

fn stopped() -> FileError {
    FileError::new(ErrorKind::Stopped, "stopped by a signal; the next run goes on from the last STATE")
}

pub fn check() -> Result<(), FileError> {
    if requested() { Err(stopped()) } else { Ok(()) }
}

/// Waits for a message or a signal. `None` means that the channel has closed.
pub fn receive<T>(channel: &Receiver<T>) -> Result<Option<T>, FileError> {
    check()?;
    select! {
        recv(channel) -> message => Ok(message.ok()),
        recv(waker()) -> _ => Err(stopped()),
    }
}

/// Sleeps, unless a signal comes first.
pub fn sleep(duration: Duration) -> Result<(), FileError> {
    receive(&crossbeam_channel::after(duration)).map(drop)
}
