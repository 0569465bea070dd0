//! What a table's schema takes from the state and the catalog, and leaves for the next run.

use super::TableSchema;
use crate::schema::columns::Claim;
use crate::schema::known::{ListedTable, SavedColumn, SavedSchema};
use crate::schema::metadata::{DELETED_AT, ROW_ID, SECTION, SHEET};
use crate::schema::{Column, ColumnAction};
use std::sync::Arc;

impl TableSchema {
    pub(super) fn restore(&mut self, saved: &SavedColumn, rebuilds: bool) {
        let base = saved.base.clone().unwrap_or_else(|| saved.name.clone());
        let mut headers = saved.headers().cloned().collect::<Vec<_>>();
        // A header that `rename` or `column_names` now sends elsewhere is no longer this column's.
        headers.retain(|header| self.options.naming.likeness(header) == base.trim().to_lowercase());
        let action = if saved.deselected { ColumnAction::Deselected } else { ColumnAction::Undecided };
        self.columns.add(Column {
            name: saved.name.clone(),
            base,
            headers,
            action,
            loaded: saved.kind.filter(|_| !rebuilds),
            before_rebuild: saved.kind.filter(|_| rebuilds),
            was_selected: !saved.deselected,
            unit: saved.unit,
            digits: saved.digits,
            description: saved.description.clone().filter(|_| !rebuilds),
            ..Column::default()
        });
    }

    /// Discovery has no state and may have named a column otherwise, so they are matched by header.
    pub(super) fn follow_catalog(&mut self, listed: &ListedTable) {
        let options = Arc::clone(&self.options);
        let (metadata, source): (Vec<_>, Vec<_>) = listed.columns.iter().partition(|column| {
            options.naming.reserved().contains(&column.name.to_lowercase())
                || column.is_metadata
                || column.headers.is_empty() && [SECTION, ROW_ID, DELETED_AT].contains(&column.name.as_str())
        });
        self.has_sections |= metadata.iter().any(|column| column.name == SECTION);
        self.has_sheets |= metadata.iter().any(|column| column.name == SHEET);
        self.deselected_metadata =
            metadata.iter().filter(|column| !column.selected).map(|column| column.name.clone()).collect();
        let (with_headers, without): (Vec<_>, Vec<_>) =
            source.into_iter().partition(|column| !column.headers.is_empty());
        let claims: Vec<_> = with_headers
            .iter()
            .map(|column| Claim { header: &column.headers[0], blank: false, position: 0, name: Some(&column.name) })
            .collect();
        let mut indexes = self.columns.resolve(&options.naming, &claims);
        for column in &without {
            let known = self.columns.list.iter().position(|known| known.name == column.name);
            let fresh = || Column { name: column.name.clone(), base: column.name.clone(), ..Column::default() };
            indexes.push(known.unwrap_or_else(|| self.columns.add(fresh())));
        }
        for (index, column) in indexes.into_iter().zip(with_headers.into_iter().chain(without)) {
            column.headers.iter().for_each(|header| self.columns.add_header(index, header));
            self.columns.list[index].action =
                if column.selected { ColumnAction::Undecided } else { ColumnAction::Deselected };
            self.listed.insert(index, column.clone());
        }
    }

    pub fn save(&self) -> SavedSchema {
        let kept = self
            .columns
            .list
            .iter()
            .filter(|column| matches!(column.action, ColumnAction::Output | ColumnAction::Deselected));
        let columns = kept.map(|column| SavedColumn {
            name: column.name.clone(),
            base: Some(column.base.clone()).filter(|base| *base != column.name),
            headers: Some(column.headers.clone()).filter(|headers| *headers != [column.name.as_str()]),
            kind: if column.action == ColumnAction::Output { Some(column.kind) } else { column.loaded },
            deselected: column.action == ColumnAction::Deselected,
            unit: column.unit,
            digits: column.digits,
            description: column.description.clone(),
        });
        SavedSchema {
            columns: columns.collect(),
            sheets: self.has_sheets,
            sections: self.has_sections,
            folders: self.folder_keys.clone(),
            transformed: self.transformed.clone(),
            spelling: self.evidence | self.evidence_for_later,
        }
    }
}
