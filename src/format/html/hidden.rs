//! The parts of a cell that a browser does not show, such as the keys by which a table is sorted.

use std::collections::HashSet;

use html5gum::{StartTag, Token};

const MOST_CLASSES: usize = 10_000;

/// An element that is being passed over.
pub struct Hidden {
    name: Vec<u8>,
    /// How many of that name are open, and how many tables in it.
    depth: usize,
    tables: usize,
}

impl Hidden {
    pub fn new(tag: &StartTag<()>) -> Self {
        Self { name: tag.name.to_vec(), depth: 1, tables: 0 }
    }

    /// Whether the token still lies in it. It ends with its cell at the latest. In a layout, a table ends it too: that may
    /// be a tab which the reader opens.
    pub fn holds(&mut self, token: &Token<()>, is_in_layout: bool) -> bool {
        let (name, is_start) = match token {
            Token::StartTag(tag) => (&tag.name[..], true),
            Token::EndTag(tag) => (&tag.name[..], false),
            _ => return self.depth > 0,
        };
        match name {
            _ if self.depth == 0 => return false,
            b"table" if is_start && is_in_layout => return false,
            b"table" if is_start => self.tables += 1,
            b"table" if self.tables > 0 => self.tables -= 1,
            _ if self.tables > 0 => {}
            b"td" | b"th" | b"tr" | b"tbody" | b"thead" | b"tfoot" | b"table" => return false,
            _ if name == self.name && is_start => self.depth += 1,
            _ if name == self.name => self.depth -= 1,
            _ => {}
        }
        true
    }
}

fn hides(style: &[u8]) -> bool {
    let style: Vec<u8> = style.iter().filter(|byte| !byte.is_ascii_whitespace()).map(u8::to_ascii_lowercase).collect();
    let is_hiding = |declaration: &[u8]| {
        matches!(declaration.strip_suffix(b"!important").unwrap_or(declaration), b"display:none" | b"visibility:hidden")
    };
    style.split(|&byte| byte == b';').any(is_hiding)
}

/// The classes that a page's own styles hide, whatever the screen.
#[derive(Default)]
pub struct Styles {
    hiding: HashSet<Vec<u8>>,
}

impl Styles {
    /// A class that some other rule names may be shown by that one.
    pub fn add(&mut self, css: &[u8]) {
        let (mut depth, mut start, mut selectors) = (0usize, 0, &css[..0]);
        let mut shown = Vec::new();
        for at in memchr::memchr2_iter(b'{', b'}', css) {
            let text = &css[std::mem::replace(&mut start, at + 1)..at];
            if css[at] == b'{' {
                (depth, selectors) = (depth + 1, text);
                continue;
            }
            let is_hiding = hides(text);
            for selector in selectors.split(|&byte| byte == b',').map(<[u8]>::trim_ascii) {
                let Some(dot) = memchr::memrchr(b'.', selector) else { continue };
                let is_plain = matches!(&selector[..dot], b"" | b"span" | b"div" | b"td" | b"th");
                if is_hiding && is_plain && depth == 1 && self.hiding.len() < MOST_CLASSES {
                    self.hiding.insert(selector[dot + 1..].to_vec());
                } else if !is_hiding && memchr::memmem::find(text, b"display").is_some() {
                    shown.push(&selector[dot + 1..]);
                }
            }
            (depth, selectors) = (depth.saturating_sub(1), &css[..0]);
        }
        shown.into_iter().for_each(|class| _ = self.hiding.remove(class));
    }

    pub fn hide(&self, tag: &StartTag<()>) -> bool {
        let attribute = |name: &[u8]| tag.attributes.get(name).map(|value| &value[..]);
        let has_hiding_class =
            |classes: &[u8]| classes.split(u8::is_ascii_whitespace).any(|class| self.hiding.contains(class));
        let is_empty = tag.self_closing
            || matches!(&tag.name[..], b"img" | b"input" | b"br" | b"hr" | b"wbr" | b"col" | b"link" | b"meta");
        !tag.attributes.is_empty()
            && !is_empty
            && (attribute(b"hidden").is_some()
                || attribute(b"style").is_some_and(hides)
                || attribute(b"class").is_some_and(has_hiding_class))
    }
}
