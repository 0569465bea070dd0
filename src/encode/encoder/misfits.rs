//! The encoder's cold half: values and rows that do not fit, and how they are rescued, rejected or refused.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::{Encoder, Fault, Halt};
use crate::base::error::excerpt;
use crate::base::json_text::{write_key, write_string, write_string_without_nul};
use crate::config::choices::BadValues;
use crate::encode::REJECT_COLUMNS;
use crate::encode::coerce::{self, Outcome};
use crate::encode::tally::{Count, Tally};
use crate::schema::{Column, Fate};
use crate::value::row::{Cell, Flaw, Header, Kind, Row};
use crate::value::votes::Question;

impl Encoder<'_> {
    fn place(&self, header: &Header, row: &Row) -> String {
        let sheet = header.sheet.as_ref().map(|sheet| format!(", sheet \"{sheet}\"")).unwrap_or_default();
        format!("{}{sheet}, {}", self.file.path(), row.place())
    }

    /// Under `bad_values: fail`, ends the load.
    fn tolerate(&self, header: &Header, row: &Row, what: impl FnOnce() -> String) -> Result<(), Fault> {
        if self.layout.spec.bad_values == BadValues::Rescue {
            return Ok(());
        }
        Err(Fault::Halt(Halt::Refused(format!(
            "{}: {}; bad_values: rescue would keep it and go on",
            self.place(header, row),
            what()
        ))))
    }

    fn rescue(&mut self, header: &Header, row: &Row, name: &str, text: &[u8], what: impl FnOnce() -> String) {
        write_key(&mut self.rescued, name);
        write_string(&mut self.rescued, text);
        self.rescued.push(b',');
        let example =
            self.piece.tally.rescued.first.is_none().then(|| format!("{}: {}", self.place(header, row), what()));
        self.piece.tally.rescued.note(|| example.unwrap_or_default());
    }

    /// Rescues text that belongs to no known column, unless it might be a deselected one's.
    fn rescue_unplaced(
        &mut self,
        header: &Header,
        row: &Row,
        name: &str,
        text: &[u8],
        what: impl Fn() -> String,
    ) -> Result<(), Fault> {
        self.tolerate(header, row, &what)?;
        if self.layout.withholds {
            self.count(header, row, |tally| &mut tally.withheld);
        } else {
            self.rescue(header, row, name, text, what);
        }
        Ok(())
    }

    fn count(&mut self, header: &Header, row: &Row, which: impl Fn(&mut Tally) -> &mut Count) {
        let place = which(&mut self.piece.tally).first.is_none().then(|| self.place(header, row));
        which(&mut self.piece.tally).note(|| place.unwrap_or_default());
    }

    /// Everything about a row but its fields' values.
    #[cold]
    pub(super) fn check_shape(&mut self, header: &Header, row: &Row) -> Result<(), Fault> {
        let layout = self.layout;
        if header.open && row.cells.len() > self.width {
            self.bind(header, row.cells.len());
        }
        let has_value = |cell: usize| {
            row.cells
                .get(cell)
                .is_some_and(|&cell| !row.is_empty(cell) && !layout.spec.typing.means_null(row.text(cell)))
        };
        let is_named = |cell: usize| cell < header.len() && !header.field(cell).blank;
        let is_unknown = |&cell: &usize| {
            cell < header.len()
                && self.binding.column_of[cell].is_none()
                && (is_named(cell) || has_value(cell) && !layout.spec.drop_unnamed)
        };
        if self.loose_cells.iter().any(is_unknown) || header.sheet.is_some() && !layout.has_sheets {
            return Err(Fault::Halt(Halt::Unknown));
        }
        for cell in self.loose_cells.clone().into_iter().chain(self.width..row.cells.len()) {
            match self.binding.column_of.get(cell).copied().flatten().map(|column| &layout.columns.list[column]) {
                Some(column) if column.fate == Fate::Refused && (is_named(cell) || has_value(cell)) => {
                    let place = self.place(header, row);
                    return Err(Fault::Halt(Halt::Refused(format!(
                        "{place}: column {} is new; new_columns: add or rescue would take it",
                        column.name
                    ))));
                }
                _ if !has_value(cell) => {}
                Some(column) => self.rescue(header, row, &column.name, &raw_text(row, row.cells[cell]), || {
                    format!("column {} is new", column.name)
                }),
                None if layout.spec.drop_unnamed => {}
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
            Flaw::Unparsed if layout.reject_opening.is_some() => {
                return Err(Fault::Reject("it is no JSON object".to_owned()));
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

    /// A value that no shortcut takes.
    #[inline(never)]
    pub(super) fn unusual_value(&mut self, header: &Header, row: &Row, index: usize) -> Result<(), Fault> {
        let (layout, file, position) = (self.layout, self.file, self.steps[index].cell);
        let (field, cell) = (&layout.fields[index], row.cells.get(position).copied().unwrap_or_default());
        let column = &layout.columns.list[field.column];
        self.spellings.resize(layout.fields.len(), [None; 2]);
        let known = &mut self.spellings[index];
        let mut spelling = |question: Question| {
            let name = || {
                if position < header.len() {
                    header.field(position).name.to_owned()
                } else {
                    header.positional_name(position)
                }
            };
            *known[question as usize]
                .get_or_insert_with(|| file.spelling(layout, question, header.sheet.as_deref(), &name()))
        };
        let outcome = coerce::fully(self.out, column, cell, row.text(cell), &layout.spec, &mut spelling);
        let is_null = matches!(outcome, Outcome::Null | Outcome::Misfit(_) | Outcome::NoSuchTime);
        if is_null {
            self.out.extend_from_slice(b"null");
        }
        if outcome == Outcome::Written || outcome == Outcome::Null && !field.is_key {
            return Ok(());
        }
        let text = raw_text(row, cell);
        let what = || describe(column, field.is_key, &text, outcome);
        match outcome {
            _ if is_null && field.is_key => return Err(Fault::Reject(what())),
            Outcome::Altered(_) => {}
            _ => self.tolerate(header, row, what)?,
        }
        self.rescue(header, row, &column.name, &text, what);
        Ok(())
    }

    #[cold]
    pub(super) fn reject(&mut self, header: &Header, row: &Row, reason: &str) -> Option<Halt> {
        let place = self.place(header, row);
        let Some(opening) = &self.layout.reject_opening else {
            return Some(Halt::Refused(format!(
                "{place}: {reason}; rejects: true would send such rows to a stream of their own"
            )));
        };
        let start = self.out.len();
        let [path, number, why, raw] = REJECT_COLUMNS.map(|(name, _)| name);
        let known =
            serde_json::json!({path: self.file.path(), number: self.rows_before + self.piece.rows + 1, why: reason})
                .to_string();
        self.out.extend_from_slice(opening);
        self.out.extend_from_slice(&known.as_bytes()[1..known.len() - 1]);
        self.out.push(b',');
        write_key(self.out, raw);
        if self.layout.withholds {
            self.out.extend_from_slice(b"null");
            self.count(header, row, |tally| &mut tally.withheld);
        } else {
            write_string_without_nul(self.out, &raw_row(header, row));
        }
        self.out.extend_from_slice(b"}}\n");
        self.piece.rejects.push(start..self.out.len());
        self.piece.tally.rejected.note(|| format!("{place}: {reason}"));
        None
    }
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
    let pairs = filled.map(|(index, &cell)| {
        let name =
            if index < header.len() { header.field(index).name.to_owned() } else { header.positional_name(index) };
        (name, String::from_utf8_lossy(&raw_text(row, cell)).into_owned())
    });
    pairs.collect::<serde_json::Value>().to_string().into_bytes().into()
}

fn describe(Column { name, kind, .. }: &Column, is_key: bool, text: &[u8], outcome: Outcome) -> String {
    let (column, value, kind) = (if is_key { "the key column" } else { "column" }, excerpt(text), kind.name());
    match outcome {
        Outcome::Altered(how) => format!("{column} {name}: {value} {how}"),
        Outcome::Damaged => format!("{column} {name}: {value} holds a value that JSON cannot"),
        Outcome::Misfit(Some(Question::Mark)) => {
            format!("{column} {name}: {value} may have another decimal mark (set decimal)")
        }
        Outcome::Misfit(Some(Question::Order)) => {
            format!("{column} {name}: {value} may have day and month in another order (set date_order)")
        }
        Outcome::NoSuchTime => {
            format!("{column} {name}: {value} is a time that the clocks skipped, or is out of range (see timezone)")
        }
        Outcome::Misfit(None) => {
            format!("{column} {name}: {value} is no {kind} (see schema_overrides and null_values)")
        }
        Outcome::Null | Outcome::Written => format!("{column} {name} has no value"),
    }
}
