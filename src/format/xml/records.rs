//! Makes rows of the elements that the cutter has read.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::outline::Outline;
use crate::base::file_error::{At, Position};
use crate::base::json_text::{write_key, write_string};
use crate::format::ReadOptions;
use crate::value::cut::Rows;
use crate::value::row::{Cell, Header, Kind, Row, RowSink};

/// An element or an attribute. Its descendants follow it.
#[derive(Clone, Default)]
pub struct Node {
    pub name: Range<usize>,
    pub text: Range<usize>,
    /// The index after its last descendant.
    pub end: usize,
    pub is_attribute: bool,
}

pub struct Records {
    pub text: String,
    pub nodes: Vec<Node>,
    /// The node of each record.
    pub starts: Vec<usize>,
    pub rows_before: u64,
    pub outline: Arc<Outline>,
    pub options: Arc<ReadOptions>,
}

#[derive(Default)]
struct Fields {
    names: Vec<String>,
    /// Each lifted name repeats those above it.
    bytes_of_names: usize,
    cells: Vec<Cell>,
    scratch: Vec<u8>,
}

impl Records {
    fn name(&self, node: usize) -> &str {
        &self.text[self.nodes[node].name.clone()]
    }

    fn own_text(&self, node: usize) -> &str {
        &self.text[self.nodes[node].text.clone()]
    }

    fn text_cell(&self, node: usize) -> Cell {
        Cell::new(Kind::Text, self.nodes[node].text.clone(), false)
    }

    fn children(&self, node: usize) -> impl Iterator<Item = usize> {
        let is_inside = move |child: &usize| *child < self.nodes[node].end;
        std::iter::successors(Some(node + 1).filter(is_inside), move |&child| {
            Some(self.nodes[child].end).filter(is_inside)
        })
    }

    fn has_elements(&self, node: usize) -> bool {
        self.children(node).any(|child| !self.nodes[child].is_attribute)
    }

    /// The children, with those of one name together. An attribute stays apart from an element of its name.
    fn groups(&self, node: usize) -> Vec<Vec<usize>> {
        let (mut groups, mut places) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for child in self.children(node) {
            let place = *places.entry((self.name(child), self.nodes[child].is_attribute)).or_insert(groups.len());
            groups.resize(groups.len().max(place + 1), Vec::new());
            groups[place].push(child);
        }
        groups
    }

    fn outline_of<'a>(&self, child: usize, parent: Option<&'a Outline>) -> Option<&'a Outline> {
        parent.filter(|_| !self.nodes[child].is_attribute)?.children.get(self.name(child))
    }

    fn is_list(&self, group: &[usize], outline: Option<&Outline>) -> bool {
        let is_empty = |&node: &usize| self.nodes[node].text.is_empty() && self.nodes[node].end == node + 1;
        group.len() > 1 || outline.is_some_and(|outline| outline.repeats) && !group.iter().all(is_empty)
    }

    fn write_group(&self, group: &[usize], outline: Option<&Outline>, out: &mut Vec<u8>) -> Kind {
        if !self.is_list(group, outline) {
            self.write_json(group[0], outline, out);
            return Kind::Object;
        }
        for (place, &node) in group.iter().enumerate() {
            out.push(if place == 0 { b'[' } else { b',' });
            self.write_json(node, outline, out);
        }
        out.push(b']');
        Kind::Array
    }

    /// Inside an object or an array every value is a string, so that none changes its type from row to row.
    fn write_json(&self, node: usize, outline: Option<&Outline>, out: &mut Vec<u8>) {
        let (groups, text) = (self.groups(node), self.own_text(node));
        if groups.is_empty() {
            return if text.is_empty() { out.extend_from_slice(b"null") } else { write_string(out, text.as_bytes()) };
        }
        // Attributes come first.
        let mut elements = HashSet::new();
        if self.nodes[groups[0][0]].is_attribute {
            let firsts = groups.iter().map(|group| group[0]);
            elements.extend(firsts.filter(|&child| !self.nodes[child].is_attribute).map(|child| self.name(child)));
        }
        for (place, group) in groups.iter().enumerate() {
            let name = self.name(group[0]);
            let is_hidden = self.nodes[group[0]].is_attribute && elements.contains(name);
            out.push(if place == 0 { b'{' } else { b',' });
            write_key(out, &if is_hidden { format!("@{name}") } else { name.to_owned() });
            self.write_group(group, self.outline_of(group[0], outline), out);
        }
        if !text.is_empty() {
            out.extend_from_slice(b",\"#text\":");
            write_string(out, text.as_bytes());
        }
        out.push(b'}');
    }

    /// Makes fields of a node's children, lifting `flatten` levels of them.
    fn add_fields(
        &self,
        node: usize,
        outline: Option<&Outline>,
        prefix: &str,
        flatten: usize,
        fields: &mut Fields,
    ) -> Result<()> {
        for group in self.groups(node) {
            let (child, own) = (group[0], self.outline_of(group[0], outline));
            let name = format!("{prefix}{}", self.name(child));
            fields.bytes_of_names += name.len();
            self.options.limits.check_row(fields.bytes_of_names)?;
            self.options.limits.check_columns(fields.cells.len())?;
            if self.is_list(&group, own) || self.has_elements(child) && flatten == 0 {
                let start = fields.scratch.len();
                let kind = self.write_group(&group, own, &mut fields.scratch);
                fields.cells.push(Cell::scratch(kind, start..fields.scratch.len(), false));
                fields.names.push(name);
                continue;
            }
            // An amount stays a plain column, whether or not it has a currency as its attribute.
            let is_lifted =
                self.nodes[child].end > child + 1 || flatten > 0 && own.is_some_and(|own| !own.children.is_empty());
            if !is_lifted || !self.own_text(child).is_empty() {
                fields.cells.push(self.text_cell(child));
                fields.names.push(name.clone());
            }
            self.add_fields(child, own, &format!("{name}__"), flatten.saturating_sub(1), fields)?;
        }
        Ok(())
    }

    /// Most records have only plain children, and the same as the record before.
    fn is_like_the_last(&self, record: usize, names: &[String]) -> bool {
        self.nodes[record].end == record + 1 + names.len()
            && self.nodes[record].text.is_empty()
            && (record + 1..)
                .zip(names)
                .all(|(child, name)| self.nodes[child].end == child + 1 && self.name(child) == name)
    }
}

impl Rows for Records {
    fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.nodes[..])
    }

    fn read(&self, window: Range<u64>, sink: &mut dyn RowSink) -> Result<()> {
        let (mut fields, mut header, mut was_plain) = (Fields::default(), Header::default(), false);
        header.has_unmarked_lists = true;
        sink.header(&header);
        for index in window {
            let (record, number) = (self.starts[index as usize], self.rows_before + index + 1);
            fields.cells.clear();
            if was_plain && self.is_like_the_last(record, &fields.names) {
                fields.cells.extend(self.children(record).map(|child| self.text_cell(child)));
            } else {
                fields.names.clear();
                fields.scratch.clear();
                fields.bytes_of_names = 0;
                let added = self.add_fields(record, Some(&self.outline), "", self.options.flatten_depth, &mut fields);
                added.at(|| Position::row(number))?;
                if !self.own_text(record).is_empty() {
                    fields.cells.push(self.text_cell(record));
                    fields.names.push(self.name(record).to_owned());
                }
                self.options.limits.check_columns(fields.cells.len()).at(|| Position::row(number))?;
                let repeats = |name: &String| self.outline.children.get(name).is_some_and(|own| own.repeats);
                was_plain = fields.scratch.is_empty()
                    && self.is_like_the_last(record, &fields.names)
                    && !fields.names.iter().any(repeats);
                if !header.fields().map(|field| field.name).eq(&fields.names) {
                    header.clear();
                    fields.names.iter().for_each(|name| header.push(name, None));
                    sink.header(&header);
                }
            }
            let Fields { cells, scratch, .. } = &fields;
            let row = Row { source: self.text.as_bytes(), scratch, cells, first_line: number, ..Row::default() };
            if sink.row(&header, &row).is_break() {
                break;
            }
        }
        Ok(())
    }
}
