//! Errors are `anyhow` chains. A [`Usage`] anywhere in a chain makes the exit status 2.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};

/// The call, config, catalog or state is wrong, so running again will not help.
#[derive(Debug)]
pub struct Usage(pub String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

/// Builds an error that exits 2.
macro_rules! usage {
    ($($message:tt)*) => {
        anyhow::Error::new($crate::base::error::Usage(format!($($message)*)))
    };
}
pub(crate) use usage;

pub fn is_usage(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<Usage>())
}

/// The whole chain on one line, without the causes that libraries already repeat in their text.
pub fn describe(error: &anyhow::Error) -> String {
    let mut text = String::new();
    for cause in error.chain().map(ToString::to_string) {
        if !text.contains(&cause) {
            text += if text.is_empty() { "" } else { ": " };
            text += &cause;
        }
    }
    text
}

/// Turns a panic into an error. Parsers of binary formats panic on some damaged files.
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let cause = payload
            .downcast_ref::<&str>()
            .copied()
            .or_else(|| payload.downcast_ref::<String>().map(String::as_str))
            .unwrap_or("no cause given");
        Err(anyhow!("damaged or unexpected data stopped the reader ({cause})"))
    })
}

/// A user's value, cut short and quoted for a message.
pub fn excerpt(text: &[u8]) -> String {
    const LONGEST: usize = 80;
    let head = String::from_utf8_lossy(&text[..text.len().min(4 * LONGEST + 4)]);
    let mut short: String = head.chars().take(LONGEST).collect();
    if short.len() < head.len() {
        short.push('…');
    }
    format!("{short:?}")
}

/// The first few of `items`, and how many more there are.
pub fn some_of<S: AsRef<str>>(items: impl IntoIterator<Item = S>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(most).map(|item| item.as_ref().to_owned()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let error = contain::<()>(|| panic!("index 9")).unwrap_err();
        assert!(describe(&error).contains("index 9"));
    }
}
