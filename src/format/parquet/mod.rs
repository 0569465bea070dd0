//! Parquet. Row groups are decoded side by side into Arrow batches, and each batch is a cut.

mod columns;
mod fetching;
mod footer;
mod group;
mod row_groups;
mod sizes;
mod source;
mod thrift;

use std::sync::Arc;

use anyhow::Result;

use super::columnar::{BatchCutter, DAMAGED};
use super::{BinaryFormat, Cutter, FormatName, ReadOptions, ReadRequest};
use crate::input::Input;

pub(super) struct Parquet;

impl BinaryFormat for Parquet {
    fn name(&self) -> FormatName {
        FormatName::Parquet
    }

    fn matches(&self, magic: &[u8]) -> bool {
        // A CSV header may start with "PAR1" too.
        let [b'P', b'A', b'R', b'1' | b'E', rest @ ..] = magic else { return false };
        !rest.iter().take(12).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
    }

    fn reads_in_place(&self) -> bool {
        true
    }

    fn open(&self, input: Input, options: &Arc<ReadOptions>, request: &ReadRequest) -> Result<Box<dyn Cutter>> {
        let blob = input.blob.clone();
        Ok(Box::new(BatchCutter::new(row_groups::open(input.into_random_access()?, options, request)?, blob)))
    }

    fn fingerprint(&self, input: Input, options: &ReadOptions, request: &ReadRequest, len: u64) -> Result<Option<u64>> {
        Ok(Some(row_groups::open(input.into_random_access()?, options, request)?.hash_of_first(len)?))
    }
}
