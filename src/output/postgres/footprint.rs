//! What the last commit left of a table. By it, a run sees what others have done to the table since.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::session::Session;
use crate::schema::metadata::{FILE_MODIFIED, FILE_PATH};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Footprint {
    /// The tap's own columns, such as `_file_path`. The bookmark has the others.
    pub own_columns: Vec<String>,
    /// The columns of the key that the tap made, if that is known.
    pub own_key: Option<Vec<String>>,
    pub has_rows: bool,
    /// The number of its file on the server, which a restore changes.
    storage: u32,
    /// A file whose rows it has, and that an older copy would lack.
    pub newest: Option<Witness>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Witness {
    pub path: String,
    /// In seconds since 1970.
    pub modified: i64,
}

const SECONDS: &str = "floor(extract(epoch FROM _file_modified))::bigint";

pub fn has_rows(session: &Session, name: &str) -> Result<bool> {
    session.holds(&format!("SELECT true FROM {} LIMIT 1", session.table(name)), &[])
}

fn storage(session: &Session, name: &str) -> Result<u32> {
    let rows =
        session.query("SELECT coalesce(pg_relation_filenode($1::text::regclass), 0)", &[&session.table(name)])?;
    Ok(rows.first().map_or(0, |row| row.get(0)))
}

impl Footprint {
    pub fn has_lineage(&self) -> bool {
        [FILE_PATH, FILE_MODIFIED].iter().all(|name| self.own_columns.iter().any(|own| own == name))
    }

    /// Notes the table as it is in the open transaction.
    pub fn take(&mut self, session: &Session, name: &str) -> Result<()> {
        (self.has_rows, self.storage) = (has_rows(session, name)?, storage(session, name)?);
        Ok(())
    }

    /// It reads the whole table.
    pub fn find_newest(&mut self, session: &Session, name: &str) -> Result<()> {
        self.newest = None;
        if self.has_lineage() {
            let statement = format!(
                "SELECT {FILE_PATH}, {SECONDS} FROM {} WHERE ({FILE_PATH}, {FILE_MODIFIED}) IS NOT NULL \
                 ORDER BY {FILE_MODIFIED} DESC LIMIT 1",
                session.table(name)
            );
            self.newest =
                session.query(&statement, &[])?.first().map(|row| Witness { path: row.get(0), modified: row.get(1) });
        }
        Ok(())
    }

    /// Only a table that was written anew is searched. People may delete rows from any other.
    pub fn refuse_older_copy(&self, session: &Session, name: &str) -> Result<()> {
        let Some(Witness { path, modified }) = &self.newest else { return Ok(()) };
        if storage(session, name)? == self.storage {
            return Ok(());
        }
        let table = session.table(name);
        // A time is rounded to the microsecond, which may carry into the next second.
        let statement = format!("SELECT true FROM {table} WHERE {FILE_PATH} = $1 AND {SECONDS} - $2 IN (0, 1) LIMIT 1");
        ensure!(
            session.holds(&statement, &[path, modified])?,
            "{table} is an older copy than its state: it lacks the rows of {path}, so nothing was loaded. Restore the \
             _lakefiles tables of the same time with it; or load the files that are still there again, with --reload '*'"
        );
        Ok(())
    }
}
