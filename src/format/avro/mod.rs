//! Avro container files. They are decoded here, straight to text: Arrow's reader refuses a record that holds its own
//! kind, and no library bounds what a few bytes decode to.

#[cfg(feature = "avro")]
mod blocks;
#[cfg(feature = "avro")]
mod cutter;
#[cfg(feature = "avro")]
mod records;
#[cfg(feature = "avro")]
mod schema;
#[cfg(feature = "avro")]
mod values;

use std::sync::Arc;

use anyhow::Result;

use super::{BinaryFormat, Cutter, FormatName, ReadOptions, ReadRequest};
use crate::input::Input;

const MARK: &[u8] = b"Obj\x01";

pub(super) struct Avro;

impl BinaryFormat for Avro {
    fn name(&self) -> FormatName {
        FormatName::Avro
    }

    fn matches(&self, magic: &[u8]) -> bool {
        magic.starts_with(MARK)
    }

    #[cfg(feature = "avro")]
    fn open(&self, input: Input, options: &Arc<ReadOptions>, request: &ReadRequest) -> Result<Box<dyn Cutter>> {
        Ok(Box::new(cutter::AvroCutter::open(input, options, request)?))
    }

    #[cfg(not(feature = "avro"))]
    fn open(&self, _: Input, _: &Arc<ReadOptions>, _: &ReadRequest) -> Result<Box<dyn Cutter>> {
        Err(crate::base::error::not_built_with("avro"))
    }
}
