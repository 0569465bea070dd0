//! Works out what a draft does to one version of a table, and rewrites the data files whose rows it changes.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::BooleanArray;
use arrow_array::cast::AsArray;
use delta_kernel::arrow::compute::filter_record_batch;
use delta_kernel::expressions::Scalar;
use delta_kernel::schema::{SchemaRef, StructField, StructType};
use delta_kernel::{Expression, Predicate};

use super::by_key::{Comparison, drop_ids};
use super::by_path::Fates;
use super::columns::{PRECISION, StoredType};
use super::convert::{Misfit, Target};
use super::draft::{Draft, Part, PartRows, each_batch};
use super::packing::{NewFile, Packers};
use super::table::Table;
use crate::schema::metadata::{FILE_PATH, ROW_ID};

/// All that one commit says of a table's data.
pub struct Settled {
    pub schema: SchemaRef,
    /// The draft's files that go in as they are, and the files that were written for this attempt alone.
    pub kept: Vec<NewFile>,
    pub rewritten: Vec<NewFile>,
    pub removed: foldhash::HashSet<String>,
}

impl Settled {
    pub fn changes_rows(&self) -> bool {
        !(self.kept.is_empty() && self.rewritten.is_empty() && self.removed.is_empty())
    }
}

/// A column of numbers gets more decimals, or becomes text, if that is what it takes to hold its old values too.
pub fn settle(table: &Table, draft: &Draft) -> Result<Settled> {
    let held = table.version.as_ref().map(|version| version.snapshot.schema());
    let mut fields = match &held {
        Some(held) if !draft.clears => draft.definition.beside_rows(held, &draft.own_columns)?,
        _ => draft.definition.alone(held.as_deref(), &draft.own_columns),
    };
    loop {
        let error = match settle_as(table, draft, &fields) {
            Ok(settled) => return Ok(settled),
            Err(error) => error,
        };
        let Some(Misfit { column, scale: Some(scale), .. }) = error.downcast_ref() else { return Err(error) };
        let Some(field) = fields.iter_mut().find(|field| field.name == *column) else { return Err(error) };
        field.data_type = match StoredType::of_held(&field.data_type) {
            Some(StoredType::Decimal(now)) if now < *scale && *scale <= PRECISION => StoredType::Decimal(*scale),
            _ => StoredType::String,
        }
        .in_delta();
    }
}

fn settle_as(table: &Table, draft: &Draft, fields: &[StructField]) -> Result<Settled> {
    let schema = Arc::new(StructType::try_new(fields.to_vec())?);
    let (mut held, mut removed) = (table.parts(), foldhash::HashSet::default());
    let keeps_equal_rows = draft.clears && has_values_of_its_owner(table, draft, &schema);
    if draft.clears && !keeps_equal_rows {
        removed.extend(held.drain(..).map(|part| part.file.path));
    }
    for (path, dropped) in &draft.dropped {
        let part = held.iter_mut().find(|part| part.file.path == *path);
        part.context("another writer has changed its files meanwhile; run again")?.dropped.clone_from(dropped);
    }
    let mut new: Vec<Part> = draft.written.iter().map(|new| Part::new(&new.file, &new.schema)).collect();
    let fates = find_changed_files(table, draft, &mut held)?;
    if keeps_equal_rows {
        drop_replaced_rows(table, draft, &schema, &mut [], &mut new)?;
        let compared = draft
            .definition
            .columns
            .iter()
            .filter(|column| column.is_compared || draft.definition.keys.contains(&column.name));
        let columns: Vec<&str> = compared.map(|column| column.name.as_str()).collect();
        let target = Target::new(&*schema.project(&columns)?, draft.definition.zone)?;
        Comparison { folder: &table.folder, target, columns }.keep_equal(&mut held, &mut new)?;
    } else {
        drop_replaced_rows(table, draft, &schema, &mut held, &mut new)?;
    }

    let fits = |own: &StructField| schema.field(&own.name).is_some_and(|field| field.data_type == own.data_type);
    let stays = |part: &Part| part.dropped.is_empty() && !part.has_file_changes && part.schema.fields().all(fits);
    let kept = new.iter().zip(&draft.written).filter(|(part, _)| stays(part)).map(|(_, file)| file.clone()).collect();
    held.retain(|part| !stays(part));
    new.retain(|part| !stays(part));
    removed.extend(held.iter().map(|part| part.file.path.clone()));
    held.append(&mut new);
    let rewritten = rewrite(table, &held, &fates, &Target::new(&schema, draft.definition.zone)?)?;
    Ok(Settled { schema, kept, rewritten, removed })
}

/// Whether a keyed table has columns that someone else fills. A rebuild then spares the rows that have not changed.
fn has_values_of_its_owner(table: &Table, draft: &Draft, schema: &StructType) -> bool {
    let Some(held) = table.version.as_ref().map(|version| version.snapshot.schema()) else { return false };
    let keeps_type =
        |field: &StructField| schema.field(&field.name).is_some_and(|now| now.data_type == field.data_type);
    !draft.definition.keys.is_empty()
        && table.keys() == draft.definition.keys
        && schema.fields().count() > draft.definition.columns.len()
        && held.fields().all(keeps_type)
}

/// The places of the parts whose statistics allow a value within these bounds.
fn candidates(table: &Table, parts: &[Part], column: &str, bounds: Option<[Scalar; 2]>) -> Result<Vec<usize>> {
    let has_type = |bounds: &[Scalar; 2]| {
        parts
            .first()
            .and_then(|part| part.schema.field(column))
            .is_some_and(|field| field.data_type == bounds[0].data_type())
    };
    let Some((version, [least, most])) = table.version.as_ref().zip(bounds.filter(has_type)) else {
        return Ok((0..parts.len()).collect());
    };
    let column = Expression::column([column]);
    let is_within =
        Predicate::and(column.clone().ge(Expression::literal(least)), column.clone().le(Expression::literal(most)));
    let files = version.files_where(Predicate::or(is_within, column.is_null()))?;
    let paths: foldhash::HashSet<String> = files.into_iter().map(|file| file.path).collect();
    Ok((0..parts.len()).filter(|&place| paths.contains(&parts[place].file.path)).collect())
}

fn bounds_of<T: Ord + Into<Scalar>>(values: impl Iterator<Item = T> + Clone) -> Option<[Scalar; 2]> {
    Some([values.clone().min()?.into(), values.max()?.into()])
}

fn find_changed_files(table: &Table, draft: &Draft, held: &mut [Part]) -> Result<Fates> {
    let changes = &draft.by_path.changes;
    if changes.is_empty() {
        return Ok(Fates::default());
    }
    // State has only a hash of an older file's path.
    let paths: Option<Vec<&str>> = changes.iter().map(|change| change.file.path.as_deref()).collect();
    let candidates = candidates(table, held, FILE_PATH, paths.and_then(|paths| bounds_of(paths.into_iter())))?;
    Fates::find(&table.folder, held, &candidates, changes)
}

/// Of the new rows, for a column of integers or of text.
fn bounds_of_new(written: &[NewFile], column: &str) -> Option<[Scalar; 2]> {
    let mut bounds = Vec::new();
    for (new, end) in written.iter().flat_map(|new| [(new, "minValues"), (new, "maxValues")]) {
        let of_end = new.action.column_by_name("stats")?.as_struct().column_by_name(end)?;
        bounds.push(of_end.as_struct().column_by_name(column).filter(|bound| bound.is_valid(0))?);
    }
    let integers: Option<Vec<i64>> =
        bounds.iter().map(|bound| Some(bound.as_primitive_opt::<arrow_array::types::Int64Type>()?.value(0))).collect();
    let texts: Option<Vec<&str>> = bounds.iter().map(|bound| Some(bound.as_string_opt::<i32>()?.value(0))).collect();
    integers.map_or_else(|| bounds_of(texts?.into_iter()), |integers| bounds_of(integers.into_iter()))
}

fn drop_replaced_rows(
    table: &Table,
    draft: &Draft,
    schema: &StructType,
    held: &mut [Part],
    new: &mut [Part],
) -> Result<()> {
    let (folder, definition) = (&table.folder, &draft.definition);
    let comparing = |columns: Vec<_>| {
        anyhow::Ok(Comparison { folder, target: Target::new(&*schema.project(&columns)?, definition.zone)?, columns })
    };
    if !draft.removed_ids.is_empty() {
        let ends = draft.removed_ids.keys().flat_map(|start| [start.clone(), format!("{start}~")]);
        for place in candidates(table, held, ROW_ID, bounds_of(ends))? {
            drop_ids(folder, &mut held[place], &draft.removed_ids)?;
        }
    }
    if definition.merges {
        let compared = definition.columns.iter().filter(|column| column.is_compared);
        let values = comparing(compared.map(|column| column.name.as_str()).collect())?;
        if draft.removes_repeats {
            values.drop_repeats(held)?;
        }
        return values.keep_missing(held, new);
    }
    let Some(first_key) = definition.keys.first() else { return Ok(()) };
    let keys = comparing(definition.keys.iter().map(String::as_str).collect())?;
    if table.keys() != definition.keys && !draft.clears {
        let mut all = table.parts();
        keys.keep_last(&mut [], &mut all)?;
        ensure!(
            all.iter().all(|part| part.dropped.is_empty()),
            "its rows repeat the new key, so nothing was loaded; --full-refresh would load the table afresh"
        );
    }
    if new.is_empty() {
        return Ok(());
    }
    let places = candidates(table, held, first_key, bounds_of_new(&draft.written, first_key))?;
    let may_clash = held.iter_mut().enumerate().filter(|(place, _)| places.binary_search(place).is_ok());
    let mut may_clash: Vec<&mut Part> = may_clash.map(|(_, part)| part).collect();
    let (parent_keys, positions) = definition.keys.split_at(definition.parent_keys().len());
    if !positions.is_empty() {
        comparing(parent_keys.iter().map(String::as_str).collect())?.keep_last_children(
            positions,
            &mut may_clash,
            new,
        )?;
    }
    keys.keep_last(&mut may_clash, new)
}

/// Writes the rows that stay of these parts to new files.
pub fn rewrite(table: &Table, parts: &[Part], fates: &Fates, target: &Target) -> Result<Vec<NewFile>> {
    let mut packers = Packers::new(&table.folder, table.options.threads);
    let is_emptied = |part: &Part| part.file.rows == Some(part.dropped.len() as u64) && !part.dropped.contains(&false);
    each_batch(
        &table.folder,
        parts.iter().filter(|part| !is_emptied(part)),
        Ok,
        |PartRows { part, first, mut batch }| {
            let mut kept: Vec<bool> = (first..first + batch.num_rows()).map(|row| part.keeps(row)).collect();
            if part.has_file_changes {
                batch = fates.carry_out(batch, &mut kept)?;
            }
            let rows = target.conform(&filter_record_batch(&batch, &BooleanArray::from(kept))?)?;
            packers.add(rows.clone(), &rows)
        },
    )?;
    packers.finish()
}
