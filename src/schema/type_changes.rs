//! When the type of a loaded column may change. Few targets can follow such a change.

use super::{Column, ColumnAction, Digits, SchemaOptions, TableSchema, TypeChanges};
use crate::value::Type;

/// The type that a rebuild starts from. A loaded one stays unless the samples leave only text.
pub(super) fn type_for_rebuild(column: &Column, policy: TypeChanges) -> Option<Type> {
    let before = column.before_rebuild?;
    match column.sampled.map(|sampled| before.widen(sampled)) {
        Some(text @ (Type::String | Type::Binary)) if policy == TypeChanges::Send => Some(text),
        _ => Some(before),
    }
}

/// What a column needs, to hold a value.
#[derive(Clone, Copy)]
pub enum Room {
    WiderType,
    Text,
    /// In files of typed columns.
    Digits(Digits),
}

impl Column {
    /// A code such as `01067` shows that the integers before it were codes too, and as text they lose nothing.
    pub fn may_become_text(&self, options: &SchemaOptions) -> bool {
        options.alters_tables && self.kind == Type::Integer && !self.forced && !options.typing.has_basic_types
    }

    /// The type that it takes if any value in any file needs it: under `type_changes: send`, or where the tap can
    /// alter the table itself.
    pub fn wider_type(&self, options: &SchemaOptions) -> Option<Type> {
        let sends = options.type_changes == TypeChanges::Send && self.before_rebuild.is_some();
        let may_widen = (sends || options.alters_tables) && !self.forced;
        match self.kind {
            Type::Integer if may_widen => Some(Type::Number),
            Type::Date if may_widen => Some(Type::DateTime),
            _ => None,
        }
    }
}

impl TableSchema {
    /// Whether the files must be read before the schema is sent.
    pub fn may_widen(&self) -> bool {
        !self.options.alters_tables && self.output().any(|column| column.wider_type(&self.options).is_some())
    }

    pub fn make_room(&mut self, index: usize, room: Room) {
        let column = &mut self.columns.list[index];
        match room {
            Room::WiderType => column.kind = column.wider_type(&self.options).unwrap_or(column.kind),
            Room::Text => column.kind = Type::String,
            Room::Digits(digits) => self.make_room_for_digits(index, digits),
        }
    }

    fn make_room_for_digits(&mut self, index: usize, needed: Digits) {
        let column = &mut self.columns.list[index];
        let before = column.digits.replace(column.digits.unwrap_or_default().max(needed));
        let [old, new] =
            [before, column.digits].map(|digits| digits.map(|digits| digits.storage(column.kind).name(column.kind)));
        if let (Some(old), Some(new)) = (old, new)
            && old != new
            && !self.options.alters_tables
        {
            self.warnings.insert(format!(
                "column {} is {new} in the batch files from here on, and {old} in those before, since a value needs that; \
                 max_sampling_read and max_sampled_files say how many rows are measured",
                column.name
            ));
        }
    }

    /// For a preview, which does not read every value.
    pub fn widen_as_sampled(&mut self) {
        for index in 0..self.columns.list.len() {
            let column = &self.columns.list[index];
            if column.sampled == column.wider_type(&self.options) {
                self.make_room(index, Room::WiderType);
            }
        }
    }

    pub fn type_change_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.options.alters_tables {
            return warnings;
        }
        for column in self.columns.list.iter().filter(|column| column.action == ColumnAction::Output) {
            let Some(old) = column.loaded.or(column.before_rebuild).filter(|old| *old != column.kind) else { continue };
            let is_inferred = column.before_rebuild.is_some() && !column.forced;
            warnings.push(format!(
                "column {} changes from {} to {}. Targets keep the old type, and then round or fail: alter the column \
                 in the target, or drop the table and load it afresh{}",
                column.name,
                old.name(),
                column.kind.name(),
                if is_inferred { "; type_changes: hold would keep the type" } else { "" }
            ));
        }
        warnings
    }
}
