//! The names of a row's cells, and what else its format knows of them.

use std::ops::Range;

use super::Type;

/// One of the tables that lie in a grid.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Section {
    /// From 1, or 0 where the format has no grid.
    pub number: usize,
    pub title: Option<String>,
    /// The title is the heading of a group of its rows.
    pub is_group: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    pub name: &'a str,
    /// The file gave no name, so this one is made from the position.
    pub blank: bool,
    /// The type that the file's own schema settles.
    pub declared: Option<Type>,
}

/// Ends a header to keep it apart from another with the same letters: an attribute from a child, or a key `a__b` from
/// `b` inside `a`. It is the word joiner, which shows as nothing.
pub const LITERAL_KEY_MARK: &str = "\u{2060}";

/// One bit for each name in `drop_columns`, `hash_columns` and `explode`.
pub type NameSet = u128;

/// The names of the cells in the rows that follow.
#[derive(Clone, Debug, Default)]
pub struct Header {
    names: String,
    fields: Vec<(Range<usize>, bool, Option<Type>)>,
    /// A row with fewer cells than this is short.
    pub required: usize,
    /// Cells past the last name may form columns too, as in a sheet or a file with no header.
    pub open: bool,
    /// None was found, so the first row is taken for data.
    pub is_missing: bool,
    /// The format keeps no empty cell, so no row is short.
    pub is_sparse: bool,
    /// A list of one looks like its item, as in XML.
    pub has_unmarked_lists: bool,
    /// How many cells lie left of the table's first column.
    pub origin: usize,
    /// What separates the fields, if one byte does. It makes one decimal mark more likely than the other.
    pub delimiter: Option<u8>,
    pub sheet: Option<String>,
    pub section: Section,
    /// For each field, what a row of units says of it. It may be shorter than the header.
    pub units: Vec<String>,
    /// The fields that the file declares as binary floats, in order.
    pub floats: Vec<usize>,
    /// The dropped and hashed columns that the file has beside these fields.
    pub beside: NameSet,
}

impl Header {
    pub fn push(&mut self, name: &str, declared: Option<Type>) {
        let (start, blank) = (self.names.len(), name.trim().is_empty());
        if blank {
            let name = self.positional_name(self.len());
            self.names += &name;
        } else {
            self.names += name;
        }
        self.fields.push((start..self.names.len(), blank, declared));
    }

    pub fn push_like(&mut self, field: Field) {
        let start = self.names.len();
        self.names += field.name;
        self.fields.push((start..self.names.len(), field.blank, field.declared));
    }

    /// All that is known of the rows but their fields.
    pub fn without_fields(&self) -> Self {
        let (sheet, section) = (self.sheet.clone(), self.section.clone());
        Self {
            names: String::new(),
            fields: Vec::new(),
            units: Vec::new(),
            floats: Vec::new(),
            sheet,
            section,
            ..*self
        }
    }

    /// Adds columns left of the table, whose own columns keep their positions.
    pub fn prepend<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        let before = self.len();
        names.for_each(|name| self.push(name, None));
        let added = self.len() - before;
        self.fields.rotate_right(added);
        self.units.splice(..0, std::iter::repeat_n(String::new(), added));
        self.origin += added;
        self.required += added;
    }

    pub fn clear(&mut self) {
        self.names.clear();
        self.fields.clear();
    }

    pub fn len(&self) -> usize {
        self.fields.len()
    }

    pub fn field(&self, index: usize) -> Field<'_> {
        let (span, blank, declared) = &self.fields[index];
        Field { name: &self.names[span.clone()], blank: *blank, declared: *declared }
    }

    pub fn fields(&self) -> impl Iterator<Item = Field<'_>> + Clone {
        (0..self.len()).map(|index| self.field(index))
    }

    /// The place of a cell in the table, from 1.
    pub fn position(&self, index: usize) -> usize {
        (index + 1).saturating_sub(self.origin)
    }

    /// The name of any cell, also of one past the header's end.
    pub fn name_of(&self, index: usize) -> String {
        if index < self.len() { self.field(index).name.to_owned() } else { self.positional_name(index) }
    }

    pub fn positional_name(&self, index: usize) -> String {
        match self.position(index) {
            0 => format!("column_left_{}", self.origin - index),
            position => format!("column_{position}"),
        }
    }
}
