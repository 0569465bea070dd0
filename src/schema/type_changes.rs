//! When the type of a loaded column may change. Few targets can follow such a change.

use super::{Column, ColumnAction, TableSchema, TypeChanges};
use crate::value::Type;

/// The type that a rebuild starts from. A loaded one stays unless the samples leave only text.
pub(super) fn type_for_rebuild(column: &Column, policy: TypeChanges) -> Option<Type> {
    let before = column.before_rebuild?;
    match column.sampled.map(|sampled| before.widen(sampled)) {
        Some(text @ (Type::String | Type::Binary)) if policy == TypeChanges::Send => Some(text),
        _ => Some(before),
    }
}

impl Column {
    /// The type that it takes, under `type_changes: send`, if any value in any file needs it.
    pub fn wider_type(&self, policy: TypeChanges) -> Option<Type> {
        let may_widen = policy == TypeChanges::Send && self.before_rebuild.is_some() && !self.forced;
        match self.kind {
            Type::Integer if may_widen => Some(Type::Number),
            Type::Date if may_widen => Some(Type::DateTime),
            _ => None,
        }
    }
}

impl TableSchema {
    pub fn may_widen(&self) -> bool {
        self.output().any(|column| column.wider_type(self.options.type_changes).is_some())
    }

    pub fn widen(&mut self, index: usize) {
        let column = &mut self.columns.list[index];
        column.kind = column.wider_type(self.options.type_changes).unwrap_or(column.kind);
    }

    /// For a preview, which does not read every value.
    pub fn widen_as_sampled(&mut self) {
        for index in 0..self.columns.list.len() {
            let column = &self.columns.list[index];
            if column.sampled == column.wider_type(self.options.type_changes) {
                self.widen(index);
            }
        }
    }

    pub fn type_change_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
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
