//! Panics. One in the tap's own code is a bug: it is logged, and the run exits 3 whatever else happens.
//! The libraries that parse binary formats panic on some damaged files, and that is the file's fault.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;

use super::file_error::{ErrorKind, FileError};
use super::log;

static HAS_MET_A_BUG: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// This thread is inside [`contain_library`].
    static IS_IN_LIBRARY: Cell<bool> = const { Cell::new(false) };
    /// This thread's last panic was a library's own.
    static WAS_LIBRARY: Cell<bool> = const { Cell::new(false) };
}

pub fn install_hook() {
    let own_sources = file!().strip_suffix("panics.rs").and_then(|folder| folder.get(..folder.len() - "base/".len()));
    std::panic::set_hook(Box::new(move |panic| {
        let is_own = panic.location().zip(own_sources).is_none_or(|(at, sources)| at.file().starts_with(sources));
        WAS_LIBRARY.set(IS_IN_LIBRARY.get() && !is_own);
        if !WAS_LIBRARY.get() {
            HAS_MET_A_BUG.store(true, Ordering::Relaxed);
            log::error(format!("a bug in tap-lakefiles; please report it: {panic}"));
        } else if std::env::var_os("TAP_LAKEFILES__TRACE_PANICS").is_some() {
            log::info(format!("a library {panic}"));
        }
    }));
}

pub fn has_met_a_bug() -> bool {
    HAS_MET_A_BUG.load(Ordering::Relaxed)
}

/// Turns a panic into an error, so that the run still ends with a true STATE.
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no cause given");
        let error = if WAS_LIBRARY.take() {
            FileError::new(ErrorKind::Data, format!("damaged or unexpected data stopped the reader ({cause})"))
        } else {
            FileError::new(ErrorKind::Bug, format!("the tap panicked ({cause})"))
        };
        Err(error.into())
    })
}

/// As [`contain`], for work that gives a file's bytes to a library.
pub fn contain_library<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let was_in_library = IS_IN_LIBRARY.replace(true);
    let outcome = contain(work);
    IS_IN_LIBRARY.set(was_in_library);
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_own_panic_is_a_bug_even_around_a_library() {
        let error = FileError::from(contain_library::<()>(|| panic!("index 9")).unwrap_err());
        assert!(error.kind == ErrorKind::Bug && error.message.contains("index 9"));
    }
}
