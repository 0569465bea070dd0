//! A table's source columns, and which header belongs to which.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::inference::Remark;
use super::{Digits, Naming};
use crate::base::names::{self, TakenNames};
use crate::value::Type;
use crate::value::date_format::ColumnFormat;
use crate::value::header::NameSet;
use crate::value::unit::Unit;
use crate::value::votes::Votes;

/// What happens to a column's values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ColumnAction {
    #[default]
    Undecided,
    Output,
    /// New, under `new_columns: rescue`.
    Rescued,
    /// New, under `new_columns: fail`.
    Refused,
    /// New, in a file that lacks a dropped or hashed column. It may be that one under another header.
    Suspect,
    Deselected,
    /// New, where the catalog deselects some other column.
    LeftOut,
}

#[derive(Clone, Debug, Default)]
pub struct Column {
    pub name: String,
    /// The name that its headers ask for.
    pub base: String,
    /// Every spelling seen.
    pub headers: Vec<String>,
    pub action: ColumnAction,
    pub kind: Type,
    /// The user chose the type, so looser spellings and strings are converted to it.
    pub forced: bool,
    pub date_format: Option<ColumnFormat>,
    /// The one currency of its amounts, or percent.
    pub unit: Option<Unit>,
    /// What a row of units says of it.
    pub description: Option<String>,
    /// What batch files have room for, once that has been measured.
    pub digits: Option<Digits>,
    /// The type with which it has loaded.
    pub loaded: Option<Type>,
    /// The type that the target holds, where the table is rebuilt and `loaded` does not bind it.
    pub before_rebuild: Option<Type>,
    /// The type that this run's samples give.
    pub sampled: Option<Type>,
    /// An earlier run had it, and did not leave it out.
    pub was_selected: bool,
    /// The dropped and hashed columns that have stood beside it.
    pub beside: NameSet,
    /// Those of all its sampled values.
    pub votes: Votes,
    pub remarks: BTreeSet<Remark>,
}

#[derive(Clone, Default)]
pub struct Columns {
    pub list: Vec<Column>,
    by_header: HashMap<String, Vec<usize>>,
    by_base: HashMap<String, Vec<usize>>,
    taken: TakenNames,
}

/// The column of each header in a row. It is kept to be used again without allocating.
#[derive(Default)]
pub struct Binding {
    pub column_of: Vec<Option<usize>>,
    claimed: Vec<bool>,
}

impl Binding {
    /// Gives the cell the first of the candidates that no other cell has. They are used up as far as that one.
    fn claim(&mut self, cell: usize, mut candidates: impl Iterator<Item = usize>) {
        self.column_of[cell] = candidates.find(|&column| !self.claimed[column]);
        if let Some(column) = self.column_of[cell] {
            self.claimed[column] = true;
        }
    }
}

/// For each header, the candidates that no cell with that header has tried. Many equal headers then take one pass.
type Untried<'a> = HashMap<&'a str, std::slice::Iter<'a, usize>>;

/// A header that needs a column.
pub struct Claim<'a> {
    pub header: &'a str,
    pub blank: bool,
    pub position: usize,
    /// The name that the catalog gives it.
    pub name: Option<&'a str>,
}

fn matching_key(base: &str) -> String {
    base.trim().to_lowercase()
}

impl Columns {
    pub fn new(naming: &Naming) -> Self {
        let mut columns = Self::default();
        for name in naming.reserved() {
            columns.taken.insert(name);
        }
        columns
    }

    /// Adds a column under the first free form of its name.
    pub fn add(&mut self, mut column: Column) -> usize {
        let index = self.list.len();
        column.name = self.taken.claim(&column.name);
        self.by_base.entry(matching_key(&column.base)).or_default().push(index);
        column.headers.iter().for_each(|header| self.by_header.entry(header.clone()).or_default().push(index));
        self.list.push(column);
        index
    }

    pub fn add_header(&mut self, index: usize, header: &str) {
        if !self.list[index].headers.iter().any(|known| known == header) {
            self.list[index].headers.push(header.to_owned());
            self.by_header.entry(header.to_owned()).or_default().push(index);
        }
    }

    pub fn with_header(&self, header: &str) -> &[usize] {
        self.by_header.get(header).map_or(&[], Vec::as_slice)
    }

    /// The column that a user means by its name or by its header.
    pub fn find(&self, naming: &Naming, name: &str) -> Option<usize> {
        let by_base = || self.by_base.get(&matching_key(&naming.base(name)))?.first().copied();
        self.list
            .iter()
            .position(|column| column.name == name)
            .or_else(|| self.with_header(name).first().copied())
            .or_else(by_base)
    }

    /// Binds the headers that are known as they are spelled. Those with one column choose first.
    pub fn bind<'a>(&self, headers: impl Iterator<Item = (&'a str, bool)> + Clone, binding: &mut Binding) {
        binding.column_of.clear();
        binding.claimed.clear();
        binding.claimed.resize(self.list.len(), false);
        let mut some_wait = false;
        for (cell, (header, blank)) in headers.clone().enumerate() {
            binding.column_of.push(None);
            match self.with_header(header) {
                [] => {}
                &[only] if !blank => binding.claim(cell, std::iter::once(only)),
                _ => some_wait = true,
            }
        }
        if !some_wait {
            return;
        }
        let mut untried = Untried::default();
        for blanks in [false, true] {
            for (cell, (header, _)) in headers.clone().enumerate().filter(|(_, (_, blank))| *blank == blanks) {
                if binding.column_of[cell].is_none() {
                    let candidates = untried.entry(header).or_insert_with(|| self.with_header(header).iter());
                    binding.claim(cell, candidates.copied());
                }
            }
        }
    }

    /// Gives each header a column: its own, that of a like header, or a new one.
    pub fn resolve(&mut self, naming: &Naming, claims: &[Claim]) -> Vec<usize> {
        let mut binding = Binding::default();
        self.bind(claims.iter().map(|claim| (claim.header, claim.blank)), &mut binding);
        let mut open: Vec<(usize, String)> = (0..claims.len())
            .filter(|&cell| binding.column_of[cell].is_none())
            .map(|cell| (cell, naming.base(claims[cell].header)))
            .collect();
        open.sort_by_key(|(cell, _)| claims[*cell].blank);
        // `Price` may stand for `Price ($)`, but only where nothing fits better. `A` never stands for `A+`.
        for exactly in [true, false] {
            let mut untried = Untried::default();
            open.retain(|(cell, base)| {
                let own = naming.distinction(claims[*cell].header);
                let has_sign = |distinction: &str| distinction.contains(['+', '-']);
                let fits = |&index: &usize| {
                    let mut others = self.list[index].headers.iter().map(|header| naming.distinction(header));
                    others.all(|other| {
                        let may_stand_in = (own.is_empty() || other.is_empty()) && !has_sign(&own) && !has_sign(&other);
                        other == own || !exactly && !base.is_empty() && may_stand_in
                    })
                };
                let alike = self.by_base.get(&matching_key(base)).map_or(&[][..], Vec::as_slice);
                let candidates = untried.entry(claims[*cell].header).or_insert_with(|| alike.iter());
                binding.claim(*cell, candidates.copied().filter(fits));
                binding.column_of[*cell].is_none()
            });
        }
        // Headers whose own name is free go first, so that no `_2` takes a real column's name.
        for only_free in [true, false] {
            open.retain(|(cell, base)| {
                let Claim { name, position, .. } = claims[*cell];
                let name = name
                    .map(str::to_owned)
                    .or_else(|| naming.loadable_name(claims[*cell].header, base))
                    .unwrap_or_else(|| format!("column_{position}"));
                let waits = only_free && self.taken.contains(names::cut(&name, names::LONGEST));
                if !waits {
                    binding.column_of[*cell] = Some(self.add(Column { name, base: base.clone(), ..Column::default() }));
                }
                waits
            });
        }
        let indexes: Vec<usize> = binding.column_of.into_iter().flatten().collect();
        indexes.iter().zip(claims).for_each(|(&index, claim)| self.add_header(index, claim.header));
        indexes
    }
}
