//! The encoder's cold half: values and rows that do not fit, and how they are rescued, rejected or refused.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::{Halt, NoRecord, Reject, RowEncoder};
use crate::base::error::excerpt;
use crate::base::file_error::{ErrorKind, FileError};
use crate::base::json_text::{write_key, write_string};
use crate::encode::coerce::{Coerced, coerce_cell};
use crate::encode::loss::Loss;
use crate::encode::loss::describe;
use crate::encode::tally::{Count, Tally};
use crate::encode::{BadValues, RecordWriter, RowNumbers};
use crate::schema::{Column, ColumnAction};
use crate::value::header::Header;
use crate::value::row::{Cell, Flaw, Kind, Row, Skip};
use crate::value::{is_missing_figure, is_null_marker};

impl<W: RecordWriter> RowEncoder<'_, W> {
    fn place(&self, header: &Header, row: &Row) -> String {
        row.position().in_sheet(header.sheet.as_deref()).in_file(self.file.path())
    }

    fn refuse(&self, header: &Header, row: &Row, message: String) -> Halt {
        Halt::Failed(FileError::new(ErrorKind::Refused, message).at(row.position().in_sheet(header.sheet.as_deref())))
    }

    /// Under `bad_values: fail`, ends the load.
    fn tolerate(&self, header: &Header, row: &Row, what: impl FnOnce() -> String) -> Result<(), NoRecord> {
        if self.layout.rescue.bad_values == BadValues::Rescue {
            return Ok(());
        }
        let message = format!("{}; bad_values: rescue would keep it and go on", what());
        Err(NoRecord::Halt(self.refuse(header, row, message)))
    }

    fn rescue(&mut self, header: &Header, row: &Row, name: &str, text: &[u8], what: impl FnOnce() -> String) {
        write_key(&mut self.rescued, name);
        write_string(&mut self.rescued, text);
        self.rescued.push(b',');
        let is_mark = is_null_marker(text.trim_ascii()) || is_missing_figure(text.trim_ascii());
        let Tally { marks, rescued, .. } = &self.outcome.tally;
        let needs_example = if is_mark { marks.first.is_none() } else { rescued.first.is_none() };
        let example = needs_example.then(|| format!("{}: {}", self.place(header, row), what()));
        let Tally { marks, rescued, .. } = &mut self.outcome.tally;
        rescued.count += u64::from(is_mark);
        if is_mark { marks } else { rescued }.note(|| example.unwrap_or_default());
    }

    /// Rescues text that belongs to no known column, unless it might be a deselected one's.
    fn rescue_unplaced(
        &mut self,
        header: &Header,
        row: &Row,
        name: &str,
        text: &[u8],
        what: impl Fn() -> String,
    ) -> Result<(), NoRecord> {
        self.tolerate(header, row, &what)?;
        if self.layout.withholds {
            self.count(header, row, |tally| &mut tally.withheld);
        } else {
            self.rescue(header, row, name, text, what);
        }
        Ok(())
    }

    fn count(&mut self, header: &Header, row: &Row, which: impl Fn(&mut Tally) -> &mut Count) {
        let place = which(&mut self.outcome.tally).first.is_none().then(|| self.place(header, row));
        which(&mut self.outcome.tally).note(|| place.unwrap_or_default());
    }

    /// Everything about a row but its fields' values.
    #[cold]
    pub(super) fn check_row(&mut self, header: &Header, row: &Row) -> Result<(), NoRecord> {
        let layout = self.layout;
        if header.open && row.cells.len() > self.width {
            self.bind(header, row.cells.len());
        }
        let has_value = |cell: usize| {
            row.cells
                .get(cell)
                .is_some_and(|&cell| !row.is_empty(cell) && !layout.options.typing.means_null(row.text(cell)))
        };
        let is_named = |cell: usize| cell < header.len() && !header.field(cell).blank;
        let is_unknown = |&cell: &usize| {
            cell < header.len()
                && self.binding.column_of[cell].is_none()
                && (is_named(cell) || has_value(cell) && !layout.options.drop_unnamed)
        };
        if self.loose_cells.iter().any(is_unknown) || self.needs_lineage {
            return Err(NoRecord::Halt(Halt::Unknown));
        }
        for cell in self.loose_cells.clone().into_iter().chain(self.width..row.cells.len()) {
            match self.binding.column_of.get(cell).copied().flatten().map(|column| &layout.columns.list[column]) {
                Some(column) if column.action == ColumnAction::Refused && (is_named(cell) || has_value(cell)) => {
                    let message = format!("column {} is new; new_columns: add or rescue would take it", column.name);
                    return Err(NoRecord::Halt(self.refuse(header, row, message)));
                }
                _ if !has_value(cell) => {}
                // Its header may be a value too, so it goes by its place.
                Some(column) if column.action == ColumnAction::Suspect => {
                    let message = format!(
                        "it lacks a column of drop_columns or hash_columns, and its field {} is new, so that may be the \
                         same under another header. Name that header there or in rename; or in schema_overrides, to load it",
                        header.position(cell)
                    );
                    return Err(NoRecord::Halt(self.refuse(header, row, message)));
                }
                Some(column) => self.rescue(header, row, &column.name, &raw_text(row, row.cells[cell]), || {
                    format!("column {} is new", column.name)
                }),
                None if layout.options.drop_unnamed => {}
                None => {
                    let what = || {
                        format!(
                            "it has {} fields, and the header {}",
                            header.position(row.cells.len() - 1),
                            header.position(header.len().max(1) - 1)
                        )
                    };
                    self.rescue_unplaced(
                        header,
                        row,
                        &format!("_c{}", header.position(cell)),
                        row.text(row.cells[cell]),
                        what,
                    )?;
                }
            }
        }
        match row.flaw {
            Flaw::None => {}
            Flaw::StrayQuote => {
                self.tolerate(header, row, || "it has a stray quote; check quotechar and escapechar".to_owned())?;
                self.count(header, row, |tally| &mut tally.stray_quotes);
            }
            Flaw::Withheld => {
                self.tolerate(header, row, || {
                    "it has a stray value, which may be of a dropped or hashed column".to_owned()
                })?;
                self.count(header, row, |tally| &mut tally.withheld);
            }
            Flaw::Unparsed if layout.rescue.rejects => {
                return Err(NoRecord::Reject("it is no JSON object".to_owned()));
            }
            Flaw::Unparsed => self.rescue_unplaced(header, row, "_raw", &row.source[row.raw.clone()], || {
                "it is no JSON object".to_owned()
            })?,
        }
        if row.cells.len() < header.required {
            self.tolerate(header, row, || {
                format!("it has {} fields, and the header {}", row.cells.len(), header.required)
            })?;
            self.count(header, row, |tally| &mut tally.short_rows);
        }
        Ok(())
    }

    #[cold]
    pub(super) fn rescue_value(
        &mut self,
        header: &Header,
        row: &Row,
        index: usize,
        loss: Loss,
    ) -> Result<(), NoRecord> {
        let (field, cell) = (&self.layout.fields[index], row.cells[self.cell_of_field[index]]);
        self.note_loss(header, row, (self.layout.column_of(field), field.is_key), &raw_text(row, cell), loss)
    }

    #[cold]
    pub(super) fn rescue_path_values(&mut self, header: &Header, row: &Row) -> Result<(), NoRecord> {
        let misfits = std::mem::take(&mut self.path_misfits);
        let outcome = misfits.iter().try_for_each(|misfit| {
            self.note_loss(header, row, (&misfit.column, false), misfit.text.as_bytes(), misfit.loss)
        });
        self.path_misfits = misfits;
        outcome
    }

    fn note_loss(
        &mut self,
        header: &Header,
        row: &Row,
        (column, is_key): (&Column, bool),
        text: &[u8],
        loss: Loss,
    ) -> Result<(), NoRecord> {
        let what = || describe(column, is_key, text, loss);
        match loss {
            Loss::Guessed(guess) => {
                let is_first = self.outcome.tally.guessed[guess as usize].first.is_none();
                let example = is_first.then(|| format!("{}: {}", self.place(header, row), what()));
                self.outcome.tally.guessed[guess as usize].note(|| example.unwrap_or_default());
                return Ok(());
            }
            Loss::Altered(_) => {}
            _ => self.tolerate(header, row, what)?,
        }
        self.rescue(header, row, &column.name, text, what);
        Ok(())
    }

    /// Notes a column that a wider type would have spared this misfit.
    #[cold]
    pub(super) fn try_wider_type(&mut self, header: &Header, row: &Row, index: usize) {
        let (layout, position) = (self.layout, self.cell_of_field[index]);
        let (field, cell) = (&layout.fields[index], row.cells[position]);
        let Some(kind) = layout.column_of(field).wider_type(&layout.options) else { return };
        if self.outcome.narrow_columns.contains(&field.column) {
            return;
        }
        let own = layout.column_of(field);
        let spelling = &mut |question| self.file.spelling(layout, question, own, header, position);
        let wider = Column { kind, unit: own.unit, ..Column::default() };
        let Coerced { loss, .. } =
            coerce_cell(&wider, cell, row.text(cell), &layout.options, spelling, &mut self.scratch);
        if matches!(loss, None | Some(Loss::Guessed(_))) {
            self.outcome.narrow_columns.push(field.column);
        }
    }

    /// In a file whose first row passed for data, whether that row has the names of the columns that it would fill.
    #[cold]
    pub(super) fn is_known_header(&self, row: &Row) -> bool {
        let is_name = |(&cell, column): (&Cell, &Option<usize>)| {
            let headers = column.map_or(&[][..], |column| &self.layout.columns.list[column].headers);
            headers.iter().any(|header| header.as_bytes() == row.text(cell))
        };
        row.cells.len() == self.binding.column_of.len() && row.cells.iter().zip(&self.binding.column_of).all(is_name)
    }

    pub(super) fn check_length_of_key(&self, row: &Row) -> Result<(), NoRecord> {
        /// What an index takes for each further column.
        const OVERHEAD: usize = 12;
        let cells = self.key_fields.iter().filter_map(|&field| row.cells.get(self.cell_of_field[field]));
        let bytes = cells.map(|&cell| row.text(cell).len() + OVERHEAD).sum::<usize>().saturating_sub(OVERHEAD);
        match W::LONGEST_KEY.filter(|longest| bytes > *longest) {
            Some(longest) => Err(NoRecord::Reject(format!("its key has {bytes} bytes, and an index holds {longest}"))),
            None => Ok(()),
        }
    }

    #[cold]
    pub(super) fn reject(&mut self, header: &Header, row: &Row, reason: String) -> Option<Halt> {
        if !self.layout.rescue.rejects {
            let message = format!("{reason}; rejects: true would send such rows to a stream of their own");
            return Some(self.refuse(header, row, message));
        }
        let example =
            self.outcome.tally.rejected.first.is_none().then(|| format!("{}: {reason}", self.place(header, row)));
        self.outcome.tally.rejected.note(|| example.unwrap_or_default());
        let numbers = self.row_numbers(row);
        self.outcome.empty_places.push(numbers.in_file);
        self.add_reject(header, row, numbers, reason);
        None
    }

    #[cold]
    pub(super) fn note_skipped(&mut self, header: &Header, row: &Row, why: Skip, is_counted: bool) {
        let mut numbers = RowNumbers::default();
        if is_counted {
            numbers = self.row_numbers(row);
            self.outcome.empty_places.push(numbers.in_file);
        }
        if matches!(why, Skip::Header | Skip::Units) {
            return;
        }
        // The reader tells of the titles above a grid's first table.
        if is_counted {
            let (place, withholds) = (self.place(header, row), self.layout.withholds);
            let example = || if withholds { place } else { format!("{place}: {}", excerpt(row.written().as_bytes())) };
            self.outcome.tally.skipped.entry(why).or_default().note(example);
        }
        if self.layout.rescue.rejects {
            self.add_reject(header, row, numbers, format!("skipped: {}", why.name()));
        }
    }

    fn add_reject(&mut self, header: &Header, row: &Row, numbers: RowNumbers, reason: String) {
        let mut raw = None;
        if self.layout.withholds {
            self.count(header, row, |tally| &mut tally.withheld);
        } else {
            raw = Some(String::from_utf8_lossy(&raw_row(header, row)).replace('\0', ""));
        }
        let (at, path) = (self.writer.end(), self.file.path().to_owned());
        self.outcome.rejects.push(Reject { at, path, numbers, reason, raw });
    }
}

#[cold]
pub(super) fn null_key(column: &Column, row: &Row, cell: Cell, loss: Option<Loss>) -> NoRecord {
    NoRecord::Reject(match loss {
        Some(loss) => describe(column, true, &raw_text(row, cell), loss),
        None => format!("the key column {} has no value", column.name),
    })
}

/// Digits with a zero in front, as a postcode has them.
pub(super) fn is_zero_padded(text: &[u8]) -> bool {
    matches!(text.trim_ascii(), digits @ [b'0', _, ..] if digits.iter().all(u8::is_ascii_digit))
}

fn raw_text<'a>(row: &Row<'a>, cell: Cell) -> Cow<'a, [u8]> {
    let text = row.text(cell);
    if cell.kind == Kind::Binary && str::from_utf8(text).is_err() {
        BASE64.encode(text).into_bytes().into()
    } else {
        text.into()
    }
}

/// The row as written or, for a binary format, as a JSON object of texts.
fn raw_row<'a>(header: &Header, row: &Row<'a>) -> Cow<'a, [u8]> {
    if !row.raw.is_empty() {
        return row.source[row.raw.clone()].into();
    }
    let filled = row.cells.iter().enumerate().filter(|(_, cell)| cell.kind != Kind::Null);
    let pairs = filled
        .map(|(index, &cell)| (header.name_of(index), String::from_utf8_lossy(&raw_text(row, cell)).into_owned()));
    pairs.collect::<serde_json::Value>().to_string().into_bytes().into()
}

/// The cell as the one item of a JSON array, unless it is empty or an array already.
#[cold]
pub(super) fn list_of_one(row: &Row, cell: Cell) -> Option<Vec<u8>> {
    let mut list = vec![b'['];
    match cell.kind {
        Kind::Object => list.extend_from_slice(row.text(cell)),
        Kind::Text if !row.is_empty(cell) => write_string(&mut list, row.text(cell)),
        _ => return None,
    }
    list.push(b']');
    Some(list)
}
