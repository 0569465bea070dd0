//! A manifest or an index page among a table's files must not become rows.

use std::collections::BTreeSet;

use crate::base::file_error::{ErrorKind, FileError};
use crate::engine::TableContext;
use crate::format::FormatName;
use crate::schema::SavedSchema;
use crate::schema::sample::Sample;

type Names = BTreeSet<String>;

fn is_suspect(context: TableContext, sample: &Sample) -> bool {
    context.spec().read.format == FormatName::Detect
        && context.table.files.len() > 1
        && sample.format.is_some_and(FormatName::may_be_unrelated)
}

fn names_of(context: TableContext, sample: &Sample) -> Names {
    sample.headers().map(|header| context.spec().schema.naming.likeness(header)).collect()
}

pub fn known_names(context: TableContext, schema: &SavedSchema) -> Names {
    schema.headers().iter().map(|header| context.spec().schema.naming.likeness(header)).collect()
}

pub fn check(context: TableContext, sample: &Sample, known: &Names) -> Result<(), FileError> {
    if !is_suspect(context, sample) || known.is_empty() {
        return Ok(());
    }
    let own = names_of(context, sample);
    if own.is_empty() || !own.is_disjoint(known) {
        return Ok(());
    }
    let kind = sample.format.unwrap_or_default().to_string().to_uppercase();
    let message = format!(
        "it is {kind} and shares no column with the table's other files, so it is probably a manifest or an index \
         page; leave it out with extensions or exclude"
    );
    Err(FileError::new(ErrorKind::Data, message))
}

/// Empties the samples of unrelated files, and gives each its error.
pub fn set_aside(context: TableContext, saved: &SavedSchema, samples: &mut [(usize, Sample)]) {
    if !samples.iter().any(|(_, sample)| is_suspect(context, sample)) {
        return;
    }
    let names: Vec<(Names, &Sample)> = samples.iter().map(|(_, sample)| (names_of(context, sample), sample)).collect();
    let mut known = known_names(context, saved);
    known.extend(names.iter().filter(|(_, sample)| !is_suspect(context, sample)).flat_map(|(own, _)| own.clone()));
    if known.is_empty() {
        let relatives = |own: &Names| names.iter().take(64).filter(|(other, _)| !other.is_disjoint(own)).count();
        let usual = names.iter().max_by_key(|(own, sample)| (relatives(own), sample.rows));
        known = usual.map(|(own, _)| own.clone()).unwrap_or_default();
    }
    for (_, sample) in samples {
        if let Err(error) = check(context, sample, &known) {
            *sample = Sample { error: Some(error), ..Sample::default() };
        }
    }
}
