//! The one path that discovery, preview and sync share. It has a folder for each step:
//!
//! 1. [`list`] lists the sources, and maps their files to tables.
//! 2. [`identify`] has a table planned, and reads the files that the plan asks about.
//! 3. [`prepare`] finds its schema, and checks the files where a setting needs that.
//! 4. [`read`] turns the files into blocks of records, on several threads.
//! 5. [`apply`] carries out the plan's changes, on a destination's writer.
//! 6. [`commit`] keeps the table's state true to what was written.
//!
//! [`sync_table`] puts steps 2 to 6 in order, and a [`Summary`] counts what happened. Afterwards [`put_away`] moves
//! the loaded files to `archive_to`. [`verify`] takes steps 1, 2 and 4, and compares the records with the table's rows.

pub mod apply;
pub mod commit;
mod context;
mod history;
pub mod identify;
pub mod list;
pub mod prepare;
pub mod put_away;
mod read;
mod refresh;
mod summary;
mod sync;
pub mod verify;

pub use self::context::TableContext;
pub use self::list::admission::{Admission, admit};
pub use self::list::listing::sheets_of;
pub use self::list::{NoMatch, Source, survey};
pub use self::prepare::sampling;
pub use self::refresh::rows_lost_by_refresh;
pub use self::summary::Summary;
pub use self::sync::{TableRun, sync_table};
