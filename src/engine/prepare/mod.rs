//! What has to be known of a table's files before its first row is written.

pub mod folder_keys;
pub mod heads;
pub mod inspect;
pub mod live_schema;
pub mod sampling;
pub mod unrelated_files;
