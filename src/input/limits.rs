//! The `max_` settings, which keep a hostile or damaged file from taking all memory or time.

use crate::base::file_error::{ErrorKind, FileError};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub row_bytes: usize,
    pub columns: usize,
    pub json_depth: usize,
    pub inflate_ratio: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { row_bytes: 32 << 20, columns: 10_000, json_depth: 128, inflate_ratio: 1000 }
    }
}

#[cold]
fn exceeded(message: String) -> FileError {
    FileError::new(ErrorKind::Limit, message)
}

impl Limits {
    #[inline]
    pub fn check_row(&self, bytes: usize) -> Result<(), FileError> {
        if bytes <= self.row_bytes { Ok(()) } else { Err(self.row_too_long()) }
    }

    #[cold]
    pub fn row_too_long(&self) -> FileError {
        exceeded(format!("a row is longer than {} bytes (max_row_bytes)", self.row_bytes))
    }

    #[inline]
    pub fn check_columns(&self, count: usize) -> Result<(), FileError> {
        if count <= self.columns { Ok(()) } else { Err(self.too_many_columns()) }
    }

    #[cold]
    fn too_many_columns(&self) -> FileError {
        exceeded(format!("there are more than {} columns (max_columns)", self.columns))
    }

    pub fn json_too_deep(&self) -> FileError {
        exceeded(format!("it is nested more than {} deep (max_json_depth)", self.json_depth))
    }

    /// Honest small files compress very well, so the ratio counts only past 1 GiB, unless it was lowered.
    pub fn check_inflation(&self, packed: u64, inflated: u64) -> Result<(), FileError> {
        let always_allowed = if self.inflate_ratio < Self::default().inflate_ratio { 0 } else { 1 << 30 };
        if inflated <= packed.saturating_mul(self.inflate_ratio).max(always_allowed) {
            return Ok(());
        }
        Err(exceeded(format!("it inflates to more than {} times its size (max_inflate_ratio)", self.inflate_ratio)))
    }

    /// How much of a file of that size may be in memory at once. It is far less than may stream past.
    pub fn most_in_memory(&self, stored: u64) -> u64 {
        const OF_ANY_FILE: u64 = 160 << 20;
        const TIMES_ITS_SIZE: u64 = 50;
        let usual = Self::default().inflate_ratio;
        stored.saturating_mul(TIMES_ITS_SIZE).max(OF_ANY_FILE).saturating_mul(self.inflate_ratio.max(usual)) / usual
    }

    pub fn check_in_memory(&self, stored: u64, held: u64) -> Result<(), FileError> {
        if held <= self.most_in_memory(stored) { Ok(()) } else { Err(self.too_much_in_memory(stored)) }
    }

    #[cold]
    pub fn too_much_in_memory(&self, stored: u64) -> FileError {
        let most = self.most_in_memory(stored) >> 20;
        exceeded(format!("a part of it that must be held in memory inflates to over {most} MiB (max_inflate_ratio)"))
    }
}
