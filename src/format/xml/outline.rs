//! Which elements a document has at its start.

use indexmap::IndexMap;
use quick_xml::Reader;
use quick_xml::events::Event;

use super::names::is_data;

#[derive(Clone)]
pub struct Document {
    pub root: String,
    pub outline: Outline,
    /// The outline is of all of it.
    pub is_whole: bool,
}

/// All the elements at one path.
#[derive(Clone, Default)]
pub struct Outline {
    /// In the order in which they first come.
    pub children: IndexMap<String, Outline, foldhash::fast::RandomState>,
    pub attributes: Vec<String>,
    /// Some parent has several.
    pub repeats: bool,
    pub count: usize,
    /// How many of its parents have it.
    pub parents: usize,
    /// Its own attributes and texts, in all.
    pub values: usize,
    /// The number of the parent in which it was last seen.
    last_parent: usize,
}

const MOST_ATTRIBUTES: usize = 32;

impl Document {
    /// An error only ends the search, and is left for the reader.
    pub fn of(head: &[u8], deepest: usize) -> Option<Self> {
        let mut reader = Reader::from_reader(head);
        (reader.config_mut().expand_empty_elements, reader.config_mut().allow_dangling_amp) = (true, true);
        // The open elements are taken out of their parents, and put back at their places when they end.
        let (mut root, mut open, mut is_whole) = (None, Vec::<(usize, Outline)>::new(), false);
        loop {
            match reader.read_event() {
                Ok(Event::Start(tag)) if open.len() < deepest => {
                    let (place, mut own) = match open.last_mut() {
                        Some((_, parent)) => parent.take_child(tag.local_name().as_ref()),
                        None => (0, Outline::default()),
                    };
                    root.get_or_insert_with(|| tag.local_name().as_ref().to_owned());
                    own.count += 1;
                    for attribute in tag.attributes().with_checks(false).flatten().filter(|found| is_data(found.key)) {
                        own.values += 1;
                        own.note_attribute(attribute.key.local_name().as_ref());
                    }
                    open.push((place, own));
                }
                Ok(Event::Text(text)) if text.trim_ascii().is_empty() => {}
                Ok(Event::Text(_) | Event::CData(_)) => {
                    open.last_mut().into_iter().for_each(|(_, own)| own.values += 1)
                }
                Ok(Event::End(_)) if open.len() > 1 => close(&mut open),
                Ok(Event::End(_)) => {
                    is_whole = true;
                    break;
                }
                Ok(Event::Start(_) | Event::Eof) | Err(_) => break,
                Ok(_) => {}
            }
        }
        while open.len() > 1 {
            close(&mut open);
        }
        Some(Self { root: root?, outline: open.pop()?.1, is_whole })
    }
}

fn close(open: &mut Vec<(usize, Outline)>) {
    if let (Some((place, own)), Some((_, parent))) = (open.pop(), open.last_mut()) {
        parent.children[place] = own;
    }
}

impl Outline {
    fn take_child(&mut self, name: &str) -> (usize, Self) {
        let known = self.children.get_index_of(name);
        let place = known.unwrap_or_else(|| self.children.insert_full(name.to_owned(), Self::default()).0);
        let mut child = std::mem::take(&mut self.children[place]);
        let is_again = std::mem::replace(&mut child.last_parent, self.count) == self.count;
        child.repeats |= is_again;
        child.parents += usize::from(!is_again);
        (place, child)
    }

    fn note_attribute(&mut self, name: &str) {
        if self.attributes.len() < MOST_ATTRIBUTES && !self.attributes.iter().any(|known| known == name) {
            self.attributes.push(name.to_owned());
        }
    }

    /// Adds the same elements of another document.
    pub fn add(&mut self, other: &Self) {
        self.repeats |= other.repeats;
        self.count += other.count;
        self.parents += other.parents;
        self.values += other.values;
        other.attributes.iter().for_each(|name| self.note_attribute(name));
        for (name, child) in &other.children {
            self.children.entry(name.clone()).or_default().add(child);
        }
    }

    pub fn has_fields(&self) -> bool {
        !self.attributes.is_empty() || !self.children.is_empty()
    }

    /// The values in it and below it.
    pub fn weight(&self) -> usize {
        self.values + self.children.values().map(Self::weight).sum::<usize>()
    }

    /// The names of the children that each hold one value.
    pub fn plain_children(&self) -> impl Iterator<Item = &str> {
        let is_plain = |child: &Self| child.children.is_empty() && !child.repeats && child.values > 0;
        self.children.iter().filter(move |(_, child)| is_plain(child)).map(|(name, _)| name.as_str())
    }

    pub fn find(&self, path: &[String]) -> Option<&Self> {
        path.iter().try_fold(self, |at, name| at.children.get(name))
    }

    pub fn take(self, path: &[String]) -> Self {
        path.iter().fold(self, |mut at, name| at.children.swap_remove(name).unwrap_or_default())
    }
}
