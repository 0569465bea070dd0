//! Makes a row's names and cells of a record's tree.

use std::ops::Range;

use anyhow::Result;
use indexmap::IndexMap;

use super::outline::Outline;
use super::tree::Tree;
use crate::base::json_text::{write_key, write_string};
use crate::base::rules::Rule;
use crate::format::ReadOptions;
use crate::value::header::LITERAL_KEY_MARK;
use crate::value::row::{Cell, Kind};

/// The children of one name, by that name, its prefix and whether they are attributes.
type Groups<'a> = IndexMap<(&'a str, &'a str, bool), Vec<usize>, foldhash::fast::RandomState>;

#[derive(Default)]
pub struct Fields {
    pub names: Vec<String>,
    /// Their text is the tree's, or else in `scratch`.
    pub cells: Vec<Cell>,
    /// For each cell, where its text is written in the XML.
    pub written: Vec<Option<Range<usize>>>,
    pub scratch: Vec<u8>,
    /// Another record with the same tags may give other kinds of cells.
    pub is_irregular: bool,
    /// Each lifted name repeats those above it.
    bytes_of_names: usize,
}

pub struct Record<'a> {
    pub tree: &'a Tree,
    pub options: &'a ReadOptions,
}

impl<'a> Record<'a> {
    pub fn fill(&self, fields: &mut Fields, outline: &Outline) -> Result<()> {
        fields.names.clear();
        fields.cells.clear();
        fields.written.clear();
        fields.scratch.clear();
        (fields.is_irregular, fields.bytes_of_names) = (false, 0);
        self.add_children(0, Some(outline), "", self.options.flatten_depth, fields)?;
        if !self.tree.own_text(0).is_empty() {
            self.add_text(0, self.tree.name(0).to_owned(), fields);
        }
        Ok(())
    }

    fn keeps_names_apart(&self) -> bool {
        self.options.follows(Rule::XmlValues)
    }

    fn groups(&self, node: usize) -> Groups<'a> {
        let (tree, mut groups) = (self.tree, Groups::default());
        for child in tree.children(node) {
            let is_foreign = self.keeps_names_apart() && tree.prefix(child) != tree.prefix(node);
            let prefix = if is_foreign { tree.prefix(child) } else { "" };
            groups.entry((tree.name(child), prefix, tree.nodes[child].is_attribute)).or_default().push(child);
        }
        groups
    }

    fn outline_of<'o>(&self, child: usize, parent: Option<&'o Outline>) -> Option<&'o Outline> {
        parent.filter(|_| !self.tree.nodes[child].is_attribute)?.children.get(self.tree.name(child))
    }

    fn is_list(&self, group: &[usize], outline: Option<&Outline>) -> bool {
        group.len() > 1 || outline.is_some_and(|outline| outline.repeats) && !self.tree.is_empty(group[0])
    }

    fn add_text(&self, node: usize, name: String, fields: &mut Fields) {
        let node = &self.tree.nodes[node];
        fields.is_irregular |= node.written.is_none() && !node.text.is_empty();
        fields.cells.push(Cell::new(Kind::Text, node.text.clone(), false));
        fields.written.push(node.written.clone());
        fields.names.push(name);
    }

    /// Lifts `flatten` levels of them.
    fn add_children(
        &self,
        node: usize,
        outline: Option<&Outline>,
        above: &str,
        flatten: usize,
        fields: &mut Fields,
    ) -> Result<()> {
        for ((name, prefix, is_attribute), group) in self.groups(node) {
            let (child, own) = (group[0], self.outline_of(group[0], outline));
            let name = format!("{above}{name}");
            // These headers ask for the same column's name, and get two columns if a table has both.
            let marks = usize::from(is_attribute && self.keeps_names_apart()) + 2 * usize::from(!prefix.is_empty());
            let header = name.clone() + &LITERAL_KEY_MARK.repeat(marks);
            fields.bytes_of_names += name.len();
            self.options.limits.check_row(fields.bytes_of_names)?;
            self.options.limits.check_columns(fields.cells.len())?;
            let (has_more, is_nested) = (self.tree.nodes[child].end > child + 1, self.tree.has_elements(child));
            // The column's type says whether a lone value is a list of one.
            let is_list = match self.keeps_names_apart() && !has_more {
                true => group.len() > 1,
                false => self.is_list(&group, own),
            };
            fields.is_irregular |= !self.keeps_names_apart() && own.is_some_and(|own| own.repeats);
            if is_list || is_nested && flatten == 0 {
                let start = fields.scratch.len();
                let kind = self.write_group(&group, own, &mut fields.scratch);
                fields.cells.push(Cell::scratch(kind, start..fields.scratch.len(), false));
                fields.names.push(header);
                fields.is_irregular = true;
                continue;
            }
            // An amount stays a plain column, whether or not it has a currency as its attribute.
            let is_lifted = has_more || flatten > 0 && own.is_some_and(|own| !own.children.is_empty());
            if !is_lifted || !self.tree.own_text(child).is_empty() {
                self.add_text(child, header, fields);
            }
            if has_more {
                self.add_children(child, own, &format!("{name}__"), flatten.saturating_sub(1), fields)?;
            }
        }
        Ok(())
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
        let text = self.tree.own_text(node);
        if self.tree.nodes[node].end == node + 1 {
            return if text.is_empty() { out.extend_from_slice(b"null") } else { write_string(out, text.as_bytes()) };
        }
        let groups = self.groups(node);
        let mut uses: foldhash::HashMap<&str, usize> = Default::default();
        groups.keys().for_each(|(name, ..)| *uses.entry(name).or_default() += 1);
        for (place, (&(name, prefix, is_attribute), group)) in groups.iter().enumerate() {
            let is_child_elsewhere =
                is_attribute && self.keeps_names_apart() && outline.is_some_and(|own| own.children.contains_key(name));
            out.push(if place == 0 { b'{' } else { b',' });
            match uses[name] > 1 || is_child_elsewhere {
                true => write_key(out, &format!("{}{prefix}{name}", if is_attribute { "@" } else { "" })),
                false => write_key(out, name),
            }
            self.write_group(group, self.outline_of(group[0], outline), out);
        }
        if !text.is_empty() {
            out.extend_from_slice(b",\"#text\":");
            write_string(out, text.as_bytes());
        }
        out.push(b'}');
    }
}
