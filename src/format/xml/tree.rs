//! One element with all that is in it, as a list of nodes.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::QName;
use quick_xml::{Reader, XmlVersion};

use super::names::{is_any_field, is_data, is_inline};
use crate::base::rules::Rule;
use crate::format::ReadOptions;
use crate::format::markup::text_of_entity;

/// An element or an attribute. Its descendants follow it.
#[derive(Clone, Default)]
pub struct Node {
    prefix: Range<usize>,
    name: Range<usize>,
    pub text: Range<usize>,
    /// Where its text is written in the XML, if nothing else lies there.
    pub written: Option<Range<usize>>,
    /// The index after its last descendant.
    pub end: usize,
    pub is_attribute: bool,
}

/// An element that has not ended yet.
struct Open {
    node: usize,
    /// Where its content starts: in the XML, among the open elements' own texts, and in all the text.
    content: usize,
    own_text: usize,
    all_text: usize,
    /// How many pieces of text its children part, and whether the last piece is still going on.
    pieces: usize,
    is_in_text: bool,
    has_inline_child: bool,
    has_other_descendant: bool,
}

#[derive(Default)]
pub struct Tree {
    pub text: String,
    /// The first is the element itself.
    pub nodes: Vec<Node>,
    /// After an error, how far the XML was read.
    pub offset: usize,
    open: Vec<Open>,
    own_texts: String,
    all_text: String,
}

impl Tree {
    pub fn name(&self, node: usize) -> &str {
        &self.text[self.nodes[node].name.clone()]
    }

    pub fn prefix(&self, node: usize) -> &str {
        &self.text[self.nodes[node].prefix.clone()]
    }

    pub fn own_text(&self, node: usize) -> &str {
        &self.text[self.nodes[node].text.clone()]
    }

    pub fn children(&self, node: usize) -> impl Iterator<Item = usize> {
        let is_inside = move |child: &usize| *child < self.nodes[node].end;
        std::iter::successors(Some(node + 1).filter(is_inside), move |&child| {
            Some(self.nodes[child].end).filter(is_inside)
        })
    }

    pub fn has_elements(&self, node: usize) -> bool {
        self.children(node).any(|child| !self.nodes[child].is_attribute)
    }

    pub fn is_empty(&self, node: usize) -> bool {
        self.nodes[node].text.is_empty() && self.nodes[node].end == node + 1
    }

    /// `depth` elements lie around this one. A start tag alone gives its attributes.
    pub fn read(&mut self, xml: &[u8], depth: usize, options: &ReadOptions) -> Result<()> {
        self.text.clear();
        self.nodes.clear();
        self.open.clear();
        self.own_texts.clear();
        self.all_text.clear();
        let xml = simdutf8::basic::from_utf8(xml)?;
        let mut reader = Reader::from_str(xml);
        reader.config_mut().allow_dangling_amp = true;
        loop {
            self.offset = reader.buffer_position() as usize;
            let event = reader.read_event().map_err(|error| anyhow!("the XML is cut off or damaged ({error})"))?;
            let after = reader.buffer_position() as usize;
            match event {
                Event::Start(_) | Event::Empty(_) if depth + self.open.len() >= options.limits.json_depth => {
                    bail!(options.limits.json_too_deep())
                }
                Event::Start(tag) => self.start(&tag, xml, after)?,
                Event::Empty(tag) => {
                    self.start(&tag, xml, after)?;
                    self.end(xml, None, options);
                }
                Event::End(_) => self.end(xml, Some(self.offset), options),
                Event::Text(text) => self.add_text(&text.xml10_content()),
                Event::CData(text) => self.add_text(&text.xml10_content()),
                Event::GeneralRef(entity) => self.add_text(&text_of_entity(&entity).map_err(anyhow::Error::msg)?),
                Event::Eof => break,
                _ => {}
            }
        }
        ensure!(!self.nodes.is_empty() && self.open.len() <= 1, "the XML is cut off or damaged");
        self.end(xml, None, options);
        Ok(())
    }

    fn keep(&mut self, text: &str) -> Range<usize> {
        self.text += text;
        self.text.len() - text.len()..self.text.len()
    }

    fn named(&mut self, name: QName) -> Node {
        let whole = self.keep(name.as_ref());
        let local = whole.end - name.local_name().as_ref().len();
        Node { prefix: whole.start..local, name: local..whole.end, end: self.nodes.len() + 1, ..Node::default() }
    }

    fn start(&mut self, tag: &BytesStart, xml: &str, content: usize) -> Result<()> {
        let (node, element) = (self.nodes.len(), self.named(tag.name()));
        self.nodes.push(element);
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.context("the XML has a damaged attribute")?;
            if is_data(attribute.key) {
                let start = (attribute.value.as_ptr() as usize).wrapping_sub(xml.as_ptr() as usize);
                let written = (start < xml.len()).then(|| start..start + attribute.value.len());
                let value = attribute.normalized_value(XmlVersion::Explicit1_0).context("in an XML attribute")?;
                let (named, text) = (self.named(attribute.key), self.keep(&value));
                self.nodes.push(Node { text, written, is_attribute: true, ..named });
            }
        }
        self.open.push(Open {
            node,
            content,
            own_text: self.own_texts.len(),
            all_text: self.all_text.len(),
            pieces: 0,
            is_in_text: false,
            has_inline_child: false,
            has_other_descendant: false,
        });
        Ok(())
    }

    fn add_text(&mut self, text: &str) {
        let Some(open) = self.open.last_mut() else { return };
        self.own_texts += text;
        self.all_text += text;
        if !text.trim_ascii().is_empty() && !std::mem::replace(&mut open.is_in_text, true) {
            open.pieces += 1;
        }
    }

    /// `content_end` is where its end tag starts, if it has one.
    fn end(&mut self, xml: &str, content_end: Option<usize>, options: &ReadOptions) {
        let Some(open) = self.open.pop() else { return };
        let (node, content) = (open.node, content_end.map(|end| open.content..end));
        self.nodes[node].end = self.nodes.len();
        let (is_leaf, is_record) = (!self.has_elements(node), self.open.is_empty());
        let is_mixed = options.follows(Rule::XmlValues)
            && open.pieces > usize::from(!open.has_inline_child)
            && !(is_record && open.has_other_descendant);
        let own = &self.own_texts[open.own_text..];
        let text = match &content {
            Some(content) if is_mixed && open.has_other_descendant => xml[content.clone()].trim_ascii(),
            _ if is_mixed => self.all_text[open.all_text..].trim_ascii(),
            // Text on lines of its own is only laid out.
            _ if !is_leaf || own.starts_with('\n') => own.trim_ascii(),
            _ => own,
        };
        self.text += text;
        self.nodes[node].text = self.text.len() - text.len()..self.text.len();
        self.nodes[node].written = content.filter(|_| is_leaf);
        self.own_texts.truncate(open.own_text);
        if is_mixed {
            let attributes = self.children(node).take_while(|&child| self.nodes[child].is_attribute).count();
            self.nodes.truncate(node + 1 + attributes);
            self.nodes[node].end = self.nodes.len();
        }
        self.tell_parent(&open);
        if !is_record && options.follows(Rule::XmlValues) {
            self.name_by_attribute(node);
        }
    }

    fn tell_parent(&mut self, child: &Open) {
        let name = &self.text[self.nodes[child.node].name.clone()];
        let Some(parent) = self.open.last_mut() else { return };
        let has_attributes = self.nodes.get(child.node + 1).is_some_and(|next| next.is_attribute);
        let is_inline = name.len() <= "underline".len() && is_inline(name);
        if is_inline && matches!(name, "br" | "BR" | "p" | "P") {
            self.all_text.push('\n');
        }
        parent.is_in_text = false;
        parent.has_inline_child |= is_inline;
        parent.has_other_descendant |= !is_inline || has_attributes || child.has_other_descendant;
    }

    /// `<field name="x">1</field>` and `<field name="x" value="1"/>` become `<x>1</x>`. The node has just ended.
    fn name_by_attribute(&mut self, node: usize) {
        let attribute = |tree: &Self, name: &str| {
            let mut attributes = tree.children(node).take_while(|&child| tree.nodes[child].is_attribute);
            attributes.find(|&child| tree.name(child).eq_ignore_ascii_case(name))
        };
        let name = attribute(self, "name").filter(|&name| !self.own_text(name).trim().is_empty());
        let Some(name) = name.filter(|_| is_any_field(self.name(node))) else { return };
        self.nodes[node].name = self.remove_attribute(node, name).text;
        if let Some(value) = attribute(self, "value").filter(|_| self.own_text(node).is_empty()) {
            let Node { text, written, .. } = self.remove_attribute(node, value);
            (self.nodes[node].text, self.nodes[node].written) = (text, written);
        }
    }

    fn remove_attribute(&mut self, node: usize, attribute: usize) -> Node {
        self.nodes[node].end -= 1;
        self.nodes[attribute + 1..].iter_mut().for_each(|later| later.end -= 1);
        self.nodes.remove(attribute)
    }
}
