//! From rows to JSON bytes. A [`Layout`] is a table's schema with its keys escaped once, a
//! [`FileContext`] holds what is the same for all rows of a file, and an [`Encoder`] writes rows
//! into a [`Piece`] of output, rescuing what does not fit.

mod coerce;
mod encoder;
mod file;
mod layout;
mod quick;
mod tally;

pub use self::encoder::{Encoder, Halt, Piece};
pub use self::file::FileContext;
pub use self::layout::{Envelope, Layout, REJECT_COLUMNS};
pub use self::tally::Tally;
