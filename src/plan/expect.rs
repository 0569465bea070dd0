//! The guards of `expect`. Each gives the cause where it fails.

use crate::base::error::some_of;
use crate::base::file_error::{ErrorKind, FileError};
use crate::schema::Naming;
use crate::schema::sample::{Sample, SampledSheet};
use crate::value::Nanos;

#[derive(Clone, Default)]
pub struct Expectations {
    pub columns: Vec<String>,
    pub min_rows: Option<u64>,
    pub max_rescued_share: Option<f64>,
    /// The reader itself checks the trailer.
    pub has_trailer: bool,
    pub max_deleted_share: Option<f64>,
    pub fresh_hours: Option<f64>,
}

impl Expectations {
    /// Whether a file has to be read to its end before any row of it is sent.
    pub fn need_all_rows(&self) -> bool {
        self.min_rows.is_some()
            || self.max_rescued_share.is_some()
            || self.has_trailer
            || self.max_deleted_share.is_some()
    }

    pub fn check_columns(&self, sample: &Sample, naming: &Naming) -> Result<(), FileError> {
        let no_columns = [SampledSheet::default()];
        for sheet in if sample.sheets.is_empty() { &no_columns[..] } else { &sample.sheets } {
            let is_there = |wanted: &str| {
                let names = [wanted.to_lowercase(), naming.likeness(wanted)];
                sheet
                    .real_columns()
                    .any(|column| column.header == wanted || names.contains(&naming.likeness(&column.header)))
            };
            let lacking: Vec<&String> = self.columns.iter().filter(|wanted| !is_there(wanted)).collect();
            if !lacking.is_empty() {
                let has = some_of(sheet.real_columns().map(|column| &column.header), 20);
                let mut error = broken(format!("it lacks {} (expect.columns); it has {has}", some_of(lacking, 20)));
                error.position.sheet.clone_from(&sheet.sheet);
                return Err(error);
            }
        }
        Ok(())
    }

    /// `rescued` of the `read` rows had rescued values. A file that is resumed has more `rows` than were read.
    pub fn check_rows(&self, rows: u64, read: u64, rescued: u64) -> Result<(), FileError> {
        if let Some(least) = self.min_rows.filter(|least| rows < *least) {
            return Err(broken(format!("it has {rows} row(s), and expect.min_rows is {least}")));
        }
        if let Some(most) = self.max_rescued_share.filter(|most| exceeds(rescued, read, *most)) {
            let share = format!("{rescued} of its {read} row(s) have values that do not fit");
            return Err(broken(format!("{share}, and expect.max_rescued_share is {most}")));
        }
        Ok(())
    }

    pub fn check_shrinking(&self, before: u64, after: u64) -> anyhow::Result<()> {
        if let Some(most) = self.max_deleted_share.filter(|most| exceeds(before.saturating_sub(after), before, *most)) {
            anyhow::bail!(
                "the table would shrink from {before} to {after} row(s), and expect.max_deleted_share is {most}. \
                 Nothing was sent; if the files are right, raise it for one run"
            );
        }
        Ok(())
    }

    pub fn check_freshness(&self, newest: Option<Nanos>, now: Nanos) -> anyhow::Result<()> {
        let Some(most) = self.fresh_hours else { return Ok(()) };
        let Some(newest) = newest else { anyhow::bail!("it has no file, and expect.fresh_hours is {most}") };
        let hours = now.seconds().saturating_sub(newest.seconds()) as f64 / 3600.0;
        anyhow::ensure!(hours <= most, "its newest file is {hours:.1} hours old, and expect.fresh_hours is {most}");
        Ok(())
    }
}

fn exceeds(part: u64, whole: u64, share: f64) -> bool {
    part > 0 && part as f64 / whole as f64 > share
}

fn broken(message: String) -> FileError {
    FileError::new(ErrorKind::Data, message)
}
