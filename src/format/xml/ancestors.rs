//! What the elements around the records give to each of them: their attributes, and their plain children.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::scan::{Markup, element_end, markup_at, name_of, without_prefix};
use super::tree::Tree;
use crate::format::ReadOptions;
use crate::value::header::LITERAL_KEY_MARK;

/// A plain child may follow the records. It is looked for this far into its parent.
const LOOKAHEAD_BYTES: usize = 512 << 10;

#[derive(Clone, Default)]
pub struct Inherited {
    /// Each header with its text.
    pub fields: Vec<(String, String)>,
    /// Of those texts.
    pub bytes: usize,
}

/// An open element on the path to the records.
#[derive(Default)]
pub struct Ancestor {
    /// With what its own ancestors give.
    pub inherited: Arc<Inherited>,
    /// Where in the file the children start that are among those values, the first last.
    pub taken: Vec<u64>,
    pub has_values: bool,
    pub has_records: bool,
}

/// The children that start within reach of `from`, but for those named `next_on_path`. `None` if it needs more text.
fn other_children(tag: &StartTag, next_on_path: &str, most_depth: usize) -> Option<Vec<Range<usize>>> {
    let (bytes, from) = (tag.bytes, tag.span.end);
    let reach = &bytes[..bytes.len().min(from + LOOKAHEAD_BYTES)];
    let (mut children, mut at) = (Vec::new(), from);
    let mut walk = || loop {
        let start = at + memchr::memchr(b'<', &reach[at..])?;
        let markup;
        (markup, at) = markup_at(reach, start)?;
        let name = name_of(&reach[start..at]);
        match markup {
            Markup::End => return Some(()),
            Markup::Start => at = element_end(reach, at, name, most_depth)?,
            Markup::Empty => {}
            Markup::CData | Markup::Other => continue,
        }
        if without_prefix(name) != next_on_path.as_bytes() {
            children.push(start..at);
        }
    };
    (walk().is_some() || tag.is_last || reach.len() == from + LOOKAHEAD_BYTES).then_some(children)
}

/// The start tag of an ancestor, in the text that is pending.
pub struct StartTag<'a> {
    pub bytes: &'a [u8],
    pub span: Range<usize>,
    /// Where `bytes` start in the file, and whether they end it.
    pub offset: u64,
    pub is_last: bool,
}

impl Ancestor {
    /// The root has no `parent`, and its children describe the file. `None` if it needs more text.
    pub fn open(
        tag: StartTag,
        parent: Option<&Self>,
        next_on_path: &str,
        options: &ReadOptions,
    ) -> Result<Option<Self>> {
        let (bytes, span, offset) = (tag.bytes, tag.span.clone(), tag.offset);
        let mut children = Vec::new();
        if parent.is_some() && !bytes[..span.end].ends_with(b"/>") {
            let Some(found) = other_children(&tag, next_on_path, options.limits.json_depth) else { return Ok(None) };
            children = found;
        }
        let (mut tree, mut own, mut taken) = (Tree::default(), Vec::new(), Vec::new());
        tree.read(&bytes[span.clone()], 0, options)?;
        let name = tree.name(0).to_owned();
        add_attributes(&tree, 0, &name, &mut own);
        let mut plain: indexmap::IndexMap<String, Vec<(usize, Vec<_>)>> = Default::default();
        for child in children {
            // Inside its parent, `<field name="x">` has the name `x`.
            let wrapped = [b"<_>", &bytes[child.clone()], b"</_>"].concat();
            if tree.read(&wrapped, 0, options).is_ok() && tree.nodes.len() > 1 && !tree.has_elements(1) {
                let (header, mut fields) = (format!("{name}__{}", tree.name(1)), Vec::new());
                if !tree.own_text(1).is_empty() {
                    fields.push((header.clone() + &LITERAL_KEY_MARK.repeat(4), tree.own_text(1).to_owned()));
                }
                add_attributes(&tree, 1, &header, &mut fields);
                plain.entry(header).or_default().push((child.start, fields));
            }
        }
        // Of several with one name, none is sure to belong to a record.
        for (start, fields) in plain.into_values().filter(|alike| alike.len() == 1).flatten() {
            taken.push(offset + start as u64);
            own.extend(fields);
        }
        taken.reverse();
        let (mut inherited, has_values) =
            (parent.map(|parent| Arc::clone(&parent.inherited)).unwrap_or_default(), !own.is_empty());
        if has_values {
            let all = Arc::make_mut(&mut inherited);
            all.bytes += own.iter().map(|(name, text)| name.len() + text.len()).sum::<usize>();
            all.fields.append(&mut own);
            options.limits.check_columns(all.fields.len())?;
        }
        Ok(Some(Self { inherited, taken, has_values, has_records: false }))
    }
}

/// The marks keep a header apart from those of the record's own fields, which have up to three.
fn add_attributes(tree: &Tree, node: usize, above: &str, fields: &mut Vec<(String, String)>) {
    for attribute in tree.children(node) {
        let header = format!("{above}__{}{}", tree.name(attribute), LITERAL_KEY_MARK.repeat(5));
        fields.push((header, tree.own_text(attribute).to_owned()));
    }
}
