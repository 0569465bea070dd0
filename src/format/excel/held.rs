//! Bounds what calamine holds of a zipped workbook: all of its strings and styles, and one row of a sheet.

use std::io::Read;

use anyhow::Result;
use regex::bytes::Regex;
use zip::ZipArchive;

use crate::input::{Limits, Seekable};

pub fn check(zip: &mut ZipArchive<Seekable>, file_bytes: u64, limits: Limits) -> Result<()> {
    let mut held = 0u64;
    for index in 0..zip.len() {
        let part = zip.by_index_data(index)?;
        let (name, size) = (String::from_utf8_lossy(part.name_raw()).to_ascii_lowercase(), part.size());
        let is_named = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if is_named(&["sharedstrings", "styles.", "workbook.", "tables/", ".rels"]) {
            // The fast lane has a copy of its own.
            held = held.saturating_add(size.saturating_mul(2));
        } else if is_named(&["worksheets/"]) && name.ends_with(".xml") && size > limits.most_in_memory(file_bytes) {
            check_rows(zip.by_index(index)?, limits)?;
        }
    }
    Ok(limits.check_in_memory(file_bytes, held)?)
}

/// It takes a reading of its own, so it is only for a sheet that inflates far more than most.
fn check_rows(mut xml: impl Read, limits: Limits) -> Result<()> {
    let row = Regex::new(r"(?-u)</?(\w+:)?row[\s/>]")?;
    let (mut block, mut since_row) = (vec![0; 64 << 10], 0);
    while let Ok(count @ 1..) = xml.read(&mut block) {
        since_row = if row.is_match(&block[..count]) { 0 } else { since_row + count };
        limits.check_row(since_row)?;
    }
    Ok(())
}
