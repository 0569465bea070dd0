//! The table that ends a load: what has changed, and where the tables are.

use comfy_table::{CellAlignment, Table, presets};

use crate::base::error::some_of;
use crate::base::log;
use crate::engine::TableRun;

const MOST_TABLES: usize = 20;

#[derive(Default)]
pub struct Recap {
    /// A row for each table that has changed or failed.
    rows: Vec<[String; 5]>,
    unchanged: usize,
}

impl Recap {
    pub fn add(&mut self, name: &str, TableRun { outcome, summary, .. }: &TableRun) {
        let result = match (outcome, summary.all_warnings().len()) {
            (Err(_), _) if summary.is_rolled_back => "FAILED, and rolled back".to_owned(),
            (Err(_), _) => "FAILED".to_owned(),
            (Ok(()), 0) if !summary.has_changed_rows() => return self.unchanged += 1,
            (Ok(()), 0) => "ok".to_owned(),
            (Ok(()), warnings) => format!("{warnings} warning(s)"),
        };
        let [files, written, removed] =
            [summary.files, summary.tally.records, summary.deleted].map(|count| count.to_string());
        self.rows.push([log::harmless(name), files, written, removed, result]);
    }

    /// No entry takes the `untaken` paths.
    pub fn show(&self, place: &str, untaken: &[&str]) {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header([
            "table",
            "files read",
            "rows written",
            "rows removed",
            "result",
        ]);
        table.add_rows(self.rows.iter().take(MOST_TABLES));
        table.column_iter_mut().skip(1).take(3).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
        let mut lines = if self.rows.is_empty() { Vec::new() } else { vec![table.trim_fmt()] };
        if self.rows.len() > MOST_TABLES {
            lines.push(format!(" and {} more", self.rows.len() - MOST_TABLES));
        }
        if !untaken.is_empty() {
            let paths = log::harmless(&some_of(untaken, 3));
            lines
                .push(format!("No entry takes {paths}. If that is data, --init on its folder prints an entry for it."));
        }
        let idle =
            if self.unchanged > 0 { format!("{} table(s) had nothing new. ", self.unchanged) } else { String::new() };
        lines.push(format!("{idle}The tables are in {}", log::harmless(place)));
        log::plain(&lines.join("\n"));
    }
}
