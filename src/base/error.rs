//! Errors travel as `anyhow` chains. A [`Usage`] anywhere in a chain makes the exit status 2, and a
//! [`super::file_error::FileError`] says what kind of trouble a file is in.

use std::error::Error;

/// The call, config, catalog or state is wrong, so running again will not help.
#[derive(Debug)]
pub struct Usage(pub String);

impl std::fmt::Display for Usage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Usage {}

/// Builds an error that exits 2.
macro_rules! usage {
    ($($message:tt)*) => {
        anyhow::Error::new($crate::base::error::Usage(format!($($message)*)))
    };
}
pub(crate) use usage;

/// For what a cargo feature would add.
#[allow(dead_code, reason = "a build may have every feature")]
pub fn not_built_with(feature: &str) -> anyhow::Error {
    anyhow::anyhow!("this build lacks the cargo feature \"{feature}\"; build with --features {feature}")
}

pub fn is_usage(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| cause.is::<Usage>())
}

/// Every cause of an error, the outermost first. Unlike `chain`, it also gives the errors that
/// `std::io::Error` wraps.
pub fn causes(error: &anyhow::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    let outermost: &(dyn Error + 'static) = error.as_ref();
    std::iter::successors(Some(outermost), |&cause| match cause.downcast_ref::<std::io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => cause.source(),
    })
}

/// The whole chain on one line.
pub fn describe(error: &anyhow::Error) -> String {
    join_causes(error.chain().map(ToString::to_string))
}

/// Libraries often repeat a cause in their own text. Such a cause is not told again.
pub(super) fn join_causes(causes: impl IntoIterator<Item = String>) -> String {
    let mut text = String::new();
    for cause in causes {
        if !text.contains(&cause) {
            text += if text.is_empty() { "" } else { ": " };
            text += &cause;
        }
    }
    text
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
