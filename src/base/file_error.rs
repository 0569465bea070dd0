//! Why a file could not be read, and where in it.

use std::fmt;

use super::error::{causes, join_causes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The server, the network or this machine failed. The file itself may be sound.
    Store,
    /// The file was written to while it was read.
    Changed,
    /// The file's bytes are damaged, or are not what the config says.
    Data,
    /// The file passes one of the `max_` limits.
    Limit,
    /// The config says that a row like this ends the load.
    Refused,
    /// A signal asked the run to stop.
    Stopped,
    /// The tap itself went wrong.
    Bug,
}

impl ErrorKind {
    /// Whether the file is to blame. Only such a file may be skipped as invalid.
    pub fn is_in_file(self) -> bool {
        matches!(self, Self::Data | Self::Limit)
    }
}

/// A place in a file. Text has lines, and other formats have rows. Both count from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub sheet: Option<String>,
    pub line: Option<u64>,
    pub row: Option<u64>,
    pub column: Option<String>,
}

impl Position {
    pub fn line(line: u64) -> Self {
        Self { line: Some(line), ..Self::default() }
    }

    pub fn row(row: u64) -> Self {
        Self { row: Some(row), ..Self::default() }
    }

    pub fn column(name: &str) -> Self {
        Self { column: Some(name.to_owned()), ..Self::default() }
    }

    pub fn in_sheet(self, sheet: Option<&str>) -> Self {
        Self { sheet: sheet.map(str::to_owned), ..self }
    }

    /// As messages give it: `a.xlsx, sheet "May", row 3`.
    pub fn in_file(&self, path: &str) -> String {
        let parts = [
            Some(path.to_owned()).filter(|path| !path.is_empty()),
            self.sheet.as_ref().map(|sheet| format!("sheet \"{sheet}\"")),
            self.line.map(|line| format!("line {line}")),
            self.row.map(|row| format!("row {row}")),
            self.column.as_ref().map(|column| format!("column {column}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

/// Code that knows the kind or the position raises one of these inside an `anyhow` or I/O error.
/// Where a file is handed back to the engine, `FileError::from` finds it again.
#[derive(Clone, Debug)]
pub struct FileError {
    pub kind: ErrorKind,
    /// Empty until [`Self::in_file`] names the file.
    pub path: String,
    pub position: Box<Position>,
    pub message: String,
}

impl FileError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, path: String::new(), position: Box::default(), message: message.into() }
    }

    /// Bad data at a known place.
    pub fn data(position: Position, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message).at(position)
    }

    pub fn at(self, position: Position) -> Self {
        Self { position: Box::new(position), ..self }
    }

    pub fn in_file(self, path: &str) -> Self {
        Self { path: path.to_owned(), ..self }
    }

    /// Adds advice or a circumstance to the end of the message.
    pub fn followed_by(mut self, text: &str) -> Self {
        self.message += text;
        self
    }

    /// Flattens a chain. It is of the kind `otherwise`, unless one of its causes is a `FileError`.
    pub fn classify(error: &anyhow::Error, otherwise: ErrorKind) -> Self {
        let mut texts = Vec::new();
        for cause in causes(error) {
            match cause.downcast_ref::<Self>() {
                // What a reader made of an outage, such as "it is damaged", would only mislead.
                Some(known) if !known.kind.is_in_file() => return known.clone(),
                Some(known) => {
                    texts.retain(|text: &String| !text.contains(&known.message));
                    texts.push(known.message.clone());
                    return Self { message: join_causes(texts), ..known.clone() };
                }
                None => texts.push(cause.to_string()),
            }
        }
        Self::new(otherwise, join_causes(texts))
    }
}

/// Whether a reader stopped at one of the `max_` limits, which is no sign of damage.
pub fn is_past_limit(error: &anyhow::Error) -> bool {
    error.downcast_ref::<FileError>().is_some_and(|error| error.kind == ErrorKind::Limit)
}

impl From<anyhow::Error> for FileError {
    fn from(error: anyhow::Error) -> Self {
        Self::classify(&error, ErrorKind::Data)
    }
}

impl From<FileError> for std::io::Error {
    fn from(error: FileError) -> Self {
        Self::other(error)
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position.in_file(&self.path).as_str() {
            "" => f.write_str(&self.message),
            place => write!(f, "{place}: {}", self.message),
        }
    }
}

impl std::error::Error for FileError {}

/// Gives a failed result its position.
pub trait At<T> {
    fn at(self, position: impl FnOnce() -> Position) -> Result<T, FileError>;
}

impl<T, E: Into<FileError>> At<T> for Result<T, E> {
    #[inline]
    fn at(self, position: impl FnOnce() -> Position) -> Result<T, FileError> {
        self.map_err(|error| error.into().at(position()))
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    fn through_a_library(error: FileError) -> FileError {
        anyhow::Error::new(std::io::Error::other(std::io::Error::from(error))).context("it is damaged").into()
    }

    #[test]
    fn the_kind_and_the_position_survive_a_library() {
        let limit = through_a_library(FileError::new(ErrorKind::Limit, "too long").at(Position::line(7)));
        assert_eq!(limit.kind, ErrorKind::Limit);
        assert_eq!(limit.in_file("a.csv").to_string(), "a.csv, line 7: it is damaged: too long");

        let outage = through_a_library(FileError::new(ErrorKind::Store, "HTTP 503"));
        assert_eq!((outage.kind, outage.to_string().as_str()), (ErrorKind::Store, "HTTP 503"));
        assert_eq!(FileError::from(anyhow!("odd bytes")).kind, ErrorKind::Data);
    }
}
