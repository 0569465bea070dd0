//! Reads Delta tables, for a source and for the destination. `delta_kernel` follows the log; it reaches a table's
//! [`Folder`] through the tap's own stores, so it has their logins and retries.

mod adapter;
mod folder;
mod version;

pub use self::folder::Folder;
pub use self::version::{Batches, DataFile, Version};

pub const LOG: &str = "_delta_log";
