//! JSON and JSON Lines. [`lines`] and [`stream`] cut records out of the text, and [`records`] reads
//! them with the validating [`syntax`] scanner.
//!
//! The scanner is this project's own because no JSON crate keeps a number's digits, admits a bare
//! `NaN` as the fault of one field, and allocates nothing.

mod lines;
mod path;
mod records;
mod stream;
mod syntax;

use std::sync::Arc;

pub use self::path::JsonPath;
pub use self::syntax::{is_valid, mend};
use super::{Cutter, Want};
use crate::config::ReadOptions;
use crate::input::Text;

pub(super) fn open(text: Text, by_line: bool, options: &Arc<ReadOptions>, want: &Want) -> Box<dyn Cutter> {
    if by_line && options.json_path.is_none() {
        Box::new(lines::LineCutter::new(text, options, want))
    } else {
        Box::new(stream::StreamCutter::new(text, options, want))
    }
}
