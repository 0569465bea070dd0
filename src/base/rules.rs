//! The rules by which exports of real systems are read. `skip_rules` turns them off by name.

use super::choice::choices;

choices! {
    Rule {
        All = "all",
        XmlRecords = "xml_records", XmlAncestors = "xml_ancestors", XmlValues = "xml_values", Sgml = "sgml",
        HiddenText = "hidden_text", RaisedMarks = "raised_marks", Spans = "spans",
        JsonEnvelopes = "json_envelopes", JsonGrids = "json_grids", JsonWrappers = "json_wrappers",
        Backslashes = "backslashes", Boxes = "boxes", FieldsLines = "fields_lines", ControlRecords = "control_records",
        RowCounts = "row_counts", WideCharacters = "wide_characters", TsvTabs = "tsv_tabs",
        Headings = "headings", Footers = "footers", InnerHeaders = "inner_headers", OuterTotals = "outer_totals",
        Manifests = "manifests"
    }
}

/// By default it has them all.
#[derive(Clone, Copy, Default)]
pub struct Rules {
    skipped: u32,
}

impl Rules {
    pub fn without(self, rule: Rule) -> Self {
        Self { skipped: self.skipped | if rule == Rule::All { u32::MAX } else { 1 << rule as u32 } }
    }

    #[inline]
    pub fn has(self, rule: Rule) -> bool {
        self.skipped & 1 << rule as u32 == 0
    }
}
