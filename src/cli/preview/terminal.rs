//! The preview for a person at a terminal.

use std::collections::BTreeMap;
use std::fmt::Write;

use comfy_table::{Attribute, Cell, CellAlignment, Color, ContentArrangement, Table, presets};
use serde_json::value::RawValue;

use super::{ColumnView, Group, TableView};
use crate::base::log::harmless;
use crate::schema::metadata::{DELETED_AT, Lineage, RESCUED_DATA, ROW_ID, SECTION, reserved_names};

const WIDEST_CELL: usize = 32;
const RESCUED_MARK: &str = "⚠ ";

struct Screen {
    text: String,
    width: usize,
}

pub fn render(groups: &[Group]) -> String {
    let from_environment = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let width = from_environment.or(Table::new().width()).or(Table::new().use_stderr().width()).unwrap_or(100).max(20);
    let mut screen = Screen { text: String::new(), width: width.into() };
    groups.iter().for_each(|group| screen.group(group));
    screen.text
}

fn shortened(text: &str, room: usize) -> String {
    let safe = harmless(text);
    let mut end = safe.char_indices().nth(room).map_or(safe.len(), |(at, _)| at);
    if end == safe.len() && width_of(&safe) <= room {
        return safe;
    }
    while end > 0 && width_of(&safe[..end]) >= room {
        end = safe.floor_char_boundary(end - 1);
    }
    format!("{}…", &safe[..end])
}

fn width_of(text: &str) -> usize {
    unicode_width::UnicodeWidthStr::width(text)
}

impl Screen {
    fn table(&self) -> Table {
        let mut table = Table::new();
        table
            .load_style(presets::UTF8_FULL_CONDENSED)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(self.width as u16);
        if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
            table.force_no_tty();
        }
        table
    }

    fn show(&mut self, table: &Table) {
        let _ = writeln!(self.text, "{table}");
    }

    /// Wraps at spaces where it can, with later lines indented.
    fn line(&mut self, text: &str) {
        let options = textwrap::Options::new(self.width)
            .subsequent_indent("  ")
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.text += &textwrap::fill(&harmless(text), options);
        self.text.push('\n');
    }

    fn group(&mut self, group: &Group) {
        self.line(&format!(
            "{}: {} file(s), {} table(s)",
            group.label.as_ref().unwrap_or(&group.name),
            group.file_count,
            group.table_count
        ));
        self.line(&format!("in {}, matching {}", group.path, group.pattern));
        if !group.files.is_empty() {
            self.files(group);
        }
        if let Some(layouts) = &group.layouts {
            let counts: Vec<String> = layouts.iter().map(|(layout, count)| format!("{layout} {count}")).collect();
            self.line(&format!("tables by excel_layout: {}", counts.join(", ")));
        }
        group.detected.iter().for_each(|text| self.line(&format!("detected: {text}")));
        group.warnings.iter().for_each(|text| self.line(&format!("warning: {text}")));
        group.error.iter().for_each(|text| self.line(&format!("error: {text}")));
        let (detailed, rest): (Vec<_>, Vec<_>) = group.tables.iter().partition(|table| table.columns.is_some());
        detailed.into_iter().for_each(|table| self.rows(table));
        if !rest.is_empty() {
            self.line(&format!(
                "other tables: {}",
                crate::base::error::some_of(rest.iter().map(|table| &table.name), 50)
            ));
        }
        self.text.push('\n');
    }

    fn files(&mut self, group: &Group) {
        let mut table = self.table();
        table.set_header(
            ["file", "date", "table", "action"].map(|title| Cell::new(title).add_attribute(Attribute::Bold)),
        );
        for file in &group.files {
            let date = file.date.as_deref().unwrap_or_default().trim_end_matches("T00:00:00Z");
            let action = Cell::new(format!("{}: {}", file.action, file.reason)).fg(if file.action == "load" {
                Color::Green
            } else {
                Color::DarkGrey
            });
            table.add_row([
                Cell::new(harmless(&file.path)),
                Cell::new(date),
                Cell::new(harmless(&file.tables.join(", "))),
                action,
            ]);
        }
        self.show(&table);
        if let more @ 1.. = group.file_count.saturating_sub(group.files.len()) {
            self.line(&format!("and {more} more"));
        }
    }

    fn skipped(&mut self, view: &TableView) {
        if view.skipped.is_empty() {
            return;
        }
        let mut table = self.table();
        table.set_header(["no data", "why", "text"].map(|title| Cell::new(title).add_attribute(Attribute::Bold)));
        for row in &view.skipped {
            let text = harmless(row.text.as_deref().unwrap_or_default().trim_end_matches([',', ';']));
            table.add_row([harmless(&row.at), row.why.to_owned(), shortened(&text, WIDEST_CELL)]);
        }
        self.show(&table);
    }

    /// Columns that do not fit side by side go on in further blocks.
    fn rows(&mut self, view: &TableView) {
        self.text.push('\n');
        self.line(&format!("table {} ({} file(s))", view.name, view.file_count));
        self.skipped(view);
        let parse = |row| serde_json::from_str::<BTreeMap<String, &RawValue>>(RawValue::get(row)).unwrap_or_default();
        let rows: Vec<_> = view.rows.iter().flatten().map(|row| parse(row)).collect();
        let rescued: Vec<BTreeMap<String, String>> =
            rows.iter().map(|row| serde_json::from_str(&plain(row.get(RESCUED_DATA))).unwrap_or_default()).collect();
        let own_names = || reserved_names(Lineage::SmartSource).chain([SECTION, ROW_ID, DELETED_AT]);
        let (own, source): (Vec<&ColumnView>, Vec<_>) =
            view.columns.iter().flatten().partition(|column| own_names().any(|name| name == column.name));
        let room = WIDEST_CELL.min(self.width - 4);
        let column = |column: &ColumnView| {
            let title = format!("{}\n{}", shortened(&column.name, self.width - 4), column.kind);
            let align =
                if matches!(column.kind, "integer" | "number") { CellAlignment::Right } else { CellAlignment::Left };
            let values = rows.iter().zip(&rescued).map(|(row, rescued)| match rescued.get(&column.name) {
                Some(raw) => Cell::new(shortened(&format!("{RESCUED_MARK}{raw}"), room)).fg(Color::Yellow),
                None => Cell::new(shortened(&plain(row.get(&column.name)), room)),
            });
            [Cell::new(title).add_attribute(Attribute::Bold)]
                .into_iter()
                .chain(values)
                .map(|cell| cell.set_alignment(align))
                .collect::<Vec<Cell>>()
        };
        let has_loose = rescued
            .iter()
            .flat_map(BTreeMap::keys)
            .any(|key| !view.columns.iter().flatten().any(|column| column.name == *key) && key != "_file_path");
        let shown =
            source.into_iter().chain(own.iter().copied().filter(|column| column.name == RESCUED_DATA && has_loose));
        let mut blocks: Vec<(usize, Vec<Vec<Cell>>)> = Vec::new();
        for cells in shown.map(column) {
            let needed =
                3 + cells.iter().flat_map(|cell| cell.content().lines().map(width_of).max()).max().unwrap_or(0);
            match blocks.last_mut().filter(|(used, _)| used + needed <= self.width) {
                Some((used, block)) => {
                    *used += needed;
                    block.push(cells);
                }
                None => blocks.push((1 + needed, vec![cells])),
            }
        }
        for (_, block) in blocks {
            let mut table = self.table();
            table.set_header(block.iter().map(|cells| cells[0].clone()));
            table.add_rows((1..=rows.len()).map(|row| block.iter().map(move |cells| cells[row].clone())));
            self.show(&table);
        }
        self.line(&format!("also: {}", own.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ")));
        if rescued.iter().any(|rescued| !rescued.is_empty()) {
            self.line(&format!("{RESCUED_MARK}marks a value that does not fit; it is rescued to {RESCUED_DATA}"));
        }
    }
}

/// A string without its quotes, null as nothing, and any other value as it was written.
fn plain(value: Option<&&RawValue>) -> String {
    let written = value.map_or("null", |value| value.get());
    serde_json::from_str::<Option<String>>(written).map_or_else(|_| written.to_owned(), Option::unwrap_or_default)
}
