//! Finds the lists in each row, and builds a record for each of their elements.

use super::children::{Child, Children};
use crate::base::file_error::{ErrorKind, FileError};
use crate::format::json::{is_valid, items, key_as_text, members, write_cell};
use crate::format::transform::names::steps_of;
use crate::format::transform::nested::kind_of_json;
use crate::format::transform::{Action, ColumnPath, POSITION, Transform};
use crate::input::Limits;
use crate::value::Type;
use crate::value::header::{Header, LITERAL_KEY_MARK, NameSet};
use crate::value::row::{Cell, Flaw, Kind, Row, RowSink, Skip};
use anyhow::Result;
use foldhash::HashMap;
use std::ops::ControlFlow;

/// A chunk ends once its records come to this much.
const CHUNK_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Fit {
    No,
    /// The list lies inside it.
    Holds,
    /// The name is only that of its last part, as `parts` is of `items__parts`.
    ByItsEnd,
    Exactly,
}

struct Name {
    text: String,
    /// Its place in the source's header, if it is from there.
    source: Option<usize>,
    is_position: bool,
    /// For each list to explode.
    fits: Vec<Fit>,
    /// The names of its keys, and that of its position.
    keys: HashMap<Vec<u8>, usize>,
    position: Option<usize>,
}

/// A name by its place, and its cell.
type Field = (usize, Cell);

pub struct Builder<'a> {
    transform: &'a Transform,
    lists: Vec<(NameSet, &'a ColumnPath)>,
    limits: Limits,
    children: Children,
    source: Header,
    /// Those of the source come first.
    names: Vec<Name>,
    headers: HashMap<Vec<usize>, usize>,
    signature: Vec<usize>,
    rows_before: u64,
    pub rows_read: u64,
    /// Of the row in hand: its flaw, its number, and the cells past its header.
    flaw: Flaw,
    number: u64,
    extra: Vec<Cell>,
    /// What the records come to when they are spelled out, and what they did before that row.
    weight: usize,
    weight_before: usize,
    pub failure: Option<FileError>,
}

impl<'a> Builder<'a> {
    pub fn new(transform: &'a Transform, limits: Limits, rows_before: u64) -> Self {
        Self {
            transform,
            lists: transform.of(&[Action::Explode]).map(|(bit, _, path)| (bit, path)).collect(),
            limits,
            children: Children::default(),
            source: Header::default(),
            names: Vec::new(),
            headers: HashMap::default(),
            signature: Vec::new(),
            rows_before,
            rows_read: 0,
            flaw: Flaw::None,
            number: 0,
            extra: Vec::new(),
            weight: 0,
            weight_before: 0,
            failure: None,
        }
    }

    /// With no row, it still has the source's columns but for the lists.
    pub fn finish(mut self) -> Children {
        if self.children.headers.is_empty() {
            let fields = (0..self.source.len()).map(|name| (name, Cell::default())).collect();
            self.expand(0, fields).ok();
            self.children.rows.clear();
        }
        self.children
    }

    fn add_name(&mut self, text: String, source: Option<usize>, is_position: bool) -> usize {
        let own = steps_of(&text);
        let fit = |(_, list): &(NameSet, &ColumnPath)| match () {
            _ if is_position || own.is_empty() => Fit::No,
            _ if own == list.steps || (self.transform.is_named)(&text, &list.text) => Fit::Exactly,
            _ if list.steps.starts_with(&own) => Fit::Holds,
            _ if source.is_none() && own.ends_with(&list.steps) => Fit::ByItsEnd,
            _ => Fit::No,
        };
        let fits = self.lists.iter().map(fit).collect();
        self.names.push(Name { text, source, is_position, fits, keys: HashMap::default(), position: None });
        self.names.len() - 1
    }

    fn name_of_key(&mut self, parent: usize, key: &[u8]) -> usize {
        if let Some(&known) = self.names[parent].keys.get(key) {
            return known;
        }
        let key_text = key_as_text(key);
        let mark = if key_text.eq_ignore_ascii_case(POSITION) { LITERAL_KEY_MARK } else { "" };
        let above = self.names[parent].text.trim_end_matches(LITERAL_KEY_MARK);
        let name = self.add_name(format!("{above}__{key_text}{mark}"), None, false);
        self.names[parent].keys.insert(key.to_vec(), name);
        name
    }

    fn position(&mut self, list: usize, number: usize) -> Field {
        let name = self.names[list].position.unwrap_or_else(|| {
            self.add_name(
                format!("{}__{POSITION}", self.names[list].text.trim_end_matches(LITERAL_KEY_MARK)),
                None,
                true,
            )
        });
        self.names[list].position = Some(name);
        let is_null = number == 0 && !self.transform.has_positions_in_key;
        let digits = Cell { kind: Kind::Integer, plain: true, ..Cell::default() };
        (name, if is_null { Cell::default() } else { self.keep(digits, itoa::Buffer::new().format(number).as_bytes()) })
    }

    fn keep(&mut self, like: Cell, text: &[u8]) -> Cell {
        let all = &mut self.children.text;
        all.extend_from_slice(text);
        Cell::new(like.kind, all.len() - text.len()..all.len(), like.plain)
    }

    fn cell_of_json(&mut self, value: &[u8]) -> Cell {
        let cell = write_cell(value, &mut self.children.text, self.limits.json_depth).unwrap_or_default();
        // XML's values are all strings, and are typed as CSV text is.
        Cell {
            kind: if self.source.has_unmarked_lists && cell.kind == Kind::String { Kind::Text } else { cell.kind },
            ..cell
        }
    }

    /// The cell's JSON, if it is an object or a list, or text that spells one.
    fn json_in(&self, cell: Cell) -> Option<Vec<u8>> {
        let text = self.children.text[cell.start as usize..cell.end as usize].trim_ascii();
        let kind = kind_of_json(text)?;
        (cell.kind == kind || is_valid(text, kind, self.limits.json_depth)).then(|| text.to_vec())
    }

    fn add_members(&mut self, parent: usize, object: &[u8], fields: &mut Vec<Field>) {
        for (key, value) in members(object) {
            fields.push((self.name_of_key(parent, key), self.cell_of_json(value)));
        }
    }

    /// The place of a list among the fields. The objects that it lies in are lifted on the way.
    fn find_list(&mut self, step: usize, fields: &mut Vec<Field>) -> Option<usize> {
        loop {
            let find = |fit: Fit| fields.iter().position(|(name, _)| self.names[*name].fits[step] == fit);
            if let Some(place) = find(Fit::Exactly).or_else(|| find(Fit::ByItsEnd)) {
                return Some(place);
            }
            let place = find(Fit::Holds)?;
            let (name, cell) = fields[place];
            let object = self.json_in(cell).filter(|json| json[0] == b'{');
            if object.is_none() && cell.start < cell.end && cell.kind != Kind::Null {
                return None;
            }
            let mut lifted = Vec::new();
            self.add_members(name, &object.unwrap_or_default(), &mut lifted);
            fields.splice(place..=place, lifted);
        }
    }

    /// Explodes the lists from `step` on.
    fn expand(&mut self, step: usize, mut fields: Vec<Field>) -> Result<(), FileError> {
        let Some(&(bit, path)) = self.lists.get(step) else { return self.add_child(&fields, None) };
        let Some(place) = self.find_list(step, &mut fields) else {
            if self.transform.has_positions_in_key {
                let list = self.name_of_missing_list(path);
                fields.push(self.position(list, 0));
            }
            return self.expand(step + 1, fields);
        };
        self.children.found |= bit;
        let (list, cell) = fields[place];
        let json = self.json_in(cell);
        let elements: Vec<&[u8]> = match &json {
            Some(json) if json[0] == b'[' => items(json).collect(),
            Some(object) => vec![object],
            None => Vec::new(),
        };
        if elements.is_empty() {
            let text = &self.children.text[cell.start as usize..cell.end as usize];
            let is_lone = json.is_none() && cell.kind != Kind::Null && !text.trim_ascii().is_empty();
            let own = [self.position(list, is_lone.into())].into_iter().chain(is_lone.then_some((list, cell)));
            fields.splice(place..=place, own);
            return self.expand(step + 1, fields);
        }
        for (element, number) in elements.into_iter().zip(1..) {
            let mut own = Vec::with_capacity(fields.len() + 8);
            own.extend_from_slice(&fields[..place]);
            own.push(self.position(list, number));
            match element[0] {
                b'{' => self.add_members(list, element, &mut own),
                _ if element == b"null" => {}
                _ => own.push((list, self.cell_of_json(element))),
            }
            own.extend_from_slice(&fields[place + 1..]);
            self.expand(step + 1, own)?;
        }
        Ok(())
    }

    fn name_of_missing_list(&mut self, path: &ColumnPath) -> usize {
        let text = path.text.replace('.', "__");
        let known = self.names.iter().rposition(|name| name.source.is_none() && name.text == text);
        known.unwrap_or_else(|| self.add_name(text, None, false))
    }

    fn header_of(&mut self, fields: &[Field]) -> usize {
        self.signature.clear();
        self.signature.extend(fields.iter().map(|(name, _)| name));
        if let Some(&known) = self.headers.get(&self.signature) {
            return known;
        }
        let mut header = self.source.without_fields();
        header.required = 0;
        for name in fields.iter().map(|(name, _)| &self.names[*name]) {
            // A list's plain elements have its name, but not its type.
            match name.source.filter(|_| name.position.is_none()) {
                Some(index) => {
                    header.floats.extend(self.source.floats.contains(&index).then_some(header.len()));
                    header.push_like(self.source.field(index));
                }
                None => header.push(&name.text, name.is_position.then_some(Type::Integer)),
            }
        }
        self.children.headers.push(header);
        self.headers.insert(self.signature.clone(), self.children.headers.len() - 1);
        self.children.headers.len() - 1
    }

    fn add_child(&mut self, fields: &[Field], skip: Option<Skip>) -> Result<(), FileError> {
        self.limits.check_columns(fields.len())?;
        self.weight += size_of::<Child>()
            + fields.iter().map(|(_, cell)| size_of::<Cell>() + (cell.end - cell.start) as usize).sum::<usize>();
        if self.weight - self.weight_before > self.limits.row_bytes {
            let message = format!("explode makes more than {} bytes of one row (max_row_bytes)", self.limits.row_bytes);
            return Err(FileError::new(ErrorKind::Limit, message));
        }
        let (header, start) = (self.header_of(fields), self.children.cells.len());
        self.children.cells.extend(fields.iter().map(|(_, cell)| cell).chain(&self.extra));
        let cells = start..self.children.cells.len();
        self.children.rows.push(Child { header, cells, raw: 0..0, number: self.number, flaw: self.flaw, skip });
        Ok(())
    }

    fn begin(&mut self, row: &Row) {
        self.number = if row.number > 0 { row.number } else { self.rows_before + self.rows_read + 1 };
        (self.flaw, self.weight_before) = (row.flaw, self.weight);
        self.extra.clear();
    }

    /// For a row that has no cells to explode.
    fn pass_on(&mut self, row: &Row, skip: Option<Skip>) {
        let text = self.keep(Cell::default(), row.written().as_bytes());
        if let (Ok(()), Some(child)) = (self.add_child(&[], skip), self.children.rows.last_mut()) {
            child.raw = text.start as usize..text.end as usize;
        }
        self.rows_read += 1;
    }
}

impl RowSink for Builder<'_> {
    fn header(&mut self, header: &Header) {
        self.source = header.clone();
        self.names.clear();
        self.headers.clear();
        for (index, field) in header.fields().enumerate() {
            self.add_name(field.name.to_owned(), Some(index), false);
        }
    }

    fn found(&mut self, names: NameSet) {
        self.children.found |= names;
    }

    fn row(&mut self, header: &Header, row: &Row) -> ControlFlow<()> {
        if self.weight >= CHUNK_BYTES {
            return ControlFlow::Break(());
        }
        self.begin(row);
        if row.flaw == Flaw::Unparsed {
            self.pass_on(row, None);
            return ControlFlow::Continue(());
        }
        let mut cells: Vec<Cell> = row.cells.iter().map(|&cell| self.keep(cell, row.text(cell))).collect();
        self.extra = cells.split_off(cells.len().min(header.len()));
        cells.resize(header.len(), Cell::default());
        let rows_before = self.children.rows.len();
        if let Err(error) = self.expand(0, cells.into_iter().enumerate().collect()) {
            self.children.rows.truncate(rows_before);
            self.failure = Some(error.at(row.position().in_sheet(header.sheet.as_deref())));
            return ControlFlow::Break(());
        }
        self.rows_read += 1;
        ControlFlow::Continue(())
    }

    fn skipped(&mut self, _: &Header, row: &Row, why: Skip, is_counted: bool) {
        if is_counted {
            self.begin(row);
            self.pass_on(row, Some(why));
        }
    }
}
