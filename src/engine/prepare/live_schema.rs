//! A table's schema while it loads. It grows when rows show new headers, and the destination is told.

use anyhow::{Context, Result, bail};

use super::unrelated_files;
use crate::base::file_error::FileError;
use crate::base::{interrupt, parallel};
use crate::engine::read::{FileToRead, Resampled, Start};
use crate::engine::{TableContext, sampling};
use crate::format::FormatName;
use crate::output::TableWriter;
use crate::schema::TableSchema;
use crate::schema::sample::{Sample, Span};
use crate::table::TableFile;

/// After this many files with new columns, none further than this from the last, more of them are expected.
const LONG_STREAK: u32 = 16;
/// Samples are held until they are learnt.
const SAMPLES_AT_A_TIME: usize = 64;

pub struct LiveSchema {
    pub schema: TableSchema,
    /// What the destination was last told.
    defined: Option<serde_json::Value>,
    /// The load last sampled for unknown headers, and over how many rows.
    last_resample: Option<(usize, u64)>,
    /// How many files in close succession have had unknown headers, and the load after the last one sampled.
    streak: u32,
    sampled_until: usize,
}

impl LiveSchema {
    pub fn new(schema: TableSchema) -> Self {
        Self { schema, defined: None, last_resample: None, streak: 0, sampled_until: 0 }
    }

    pub fn is_defined(&self) -> bool {
        self.defined.is_some()
    }

    /// Tells the destination the schema, if it differs from the last.
    pub fn define(&mut self, writer: &mut dyn TableWriter) -> Result<()> {
        self.schema.settle_keys()?;
        // Batch files change with a column's digits too.
        let digits: Vec<_> = self.schema.output().map(|column| column.digits).collect();
        let described = Some(serde_json::json!([self.schema.to_json_schema(), digits]));
        if described != self.defined {
            writer.define(&self.schema)?;
            self.defined = described;
        }
        Ok(())
    }

    pub fn check_belongs(&self, context: TableContext, sample: &Sample) -> Result<(), FileError> {
        if !sample.format.is_some_and(FormatName::may_be_unrelated) {
            return Ok(());
        }
        unrelated_files::check(context, sample, &unrelated_files::known_names(context, &self.schema.save()))
    }

    /// Samples from the row that holds an unknown header. Each time in one file it looks four times as
    /// far, so that a file whose keys keep changing is not read again for each of them.
    pub fn resample(&mut self, context: TableContext, file: &TableFile, at: Start) -> Result<Resampled> {
        let rows = match self.last_resample {
            Some((load, rows)) if load == at.load => rows.saturating_mul(4),
            _ => self.schema.options.typing.sample_span,
        };
        self.last_resample = Some((at.load, rows));
        let sample = sampling::sample(context, file, Span { from: at.row, rows, until: None });
        if at.row == 0
            && let Err(error) = self.check_belongs(context, &sample)
        {
            return Ok(Err(error));
        }
        let (path, error) = (file.file.path(), sample.error.clone());
        if self.schema.learn(sample).with_context(|| path.to_owned())? {
            return Ok(Ok(()));
        }
        match error {
            Some(error) => bail!(error.in_file(path)),
            None => bail!("{path}: its columns cannot be told apart"),
        }
    }

    /// Each new column restarts the pipeline and repeats the whole schema. So where file after file brings one,
    /// the files after `load` are sampled too, twice as many each time.
    pub fn look_ahead(&mut self, context: TableContext, loads: &[FileToRead], load: usize) -> Result<()> {
        if load < self.sampled_until {
            return Ok(());
        }
        self.streak = if load < self.sampled_until + LONG_STREAK as usize { self.streak + 1 } else { 1 };
        let files = self.streak.checked_sub(LONG_STREAK).map_or(0, |doublings| 16usize << doublings.min(20));
        self.sampled_until = loads.len().min(load + 1 + files);
        let span = Span::first(self.schema.options.typing.sample_span);
        for loads in loads[load + 1..self.sampled_until].chunks(SAMPLES_AT_A_TIME) {
            let known = unrelated_files::known_names(context, &self.schema.save());
            let samples = parallel::map(loads, context.readers(), |load| sampling::sample(context, &load.file, span));
            for (load, sample) in loads.iter().zip(samples) {
                // Whatever is wrong with a file is reported when its turn comes.
                let is_sound = sample.error.is_none() && unrelated_files::check(context, &sample, &known).is_ok();
                if is_sound && load.from_row == 0 && sample.has_rows() && !self.schema.knows(&sample) {
                    self.schema.learn(sample).with_context(|| load.file.file.path().to_owned())?;
                }
            }
            interrupt::check()?;
        }
        Ok(())
    }
}
