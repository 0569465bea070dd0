//! Spares each of many entries with one source a look at all of its files and folders.

use aho_corasick::AhoCorasick;
use anyhow::Result;
use foldhash::HashMap;

use crate::table::Selector;

/// The selectors of the entries, by the one top folder that each can match in.
pub struct Folders<'a>(HashMap<Option<&'a str>, Vec<&'a Selector>>);

impl<'a> Folders<'a> {
    pub fn new(selectors: &[&'a Selector]) -> Self {
        let mut by_folder: HashMap<_, Vec<_>> = HashMap::default();
        for selector in selectors {
            by_folder.entry(selector.top_folder.as_deref()).or_default().push(*selector);
        }
        // Any selector enters a table's log.
        by_folder.entry(None).or_default().extend(selectors.first());
        Self(by_folder)
    }

    pub fn enters(&self, folder: &str) -> bool {
        let selectors = [folder.split('/').next(), None].into_iter().filter_map(|top| self.0.get(&top));
        selectors.flatten().any(|selector| selector.enters(folder))
    }
}

/// For each text that a selector needs, the places of the paths that hold it.
#[derive(Default)]
pub struct Literals(HashMap<String, Vec<usize>>);

impl Literals {
    pub fn find<'a>(selectors: &[&Selector], paths: impl Iterator<Item = &'a str>) -> Result<Self> {
        if selectors.len() < 2 {
            return Ok(Self::default());
        }
        let mut texts: Vec<&String> = selectors.iter().flat_map(|selector| &selector.literals).collect();
        texts.sort_unstable();
        texts.dedup();
        let (searcher, mut places) = (AhoCorasick::new(&texts)?, vec![Vec::new(); texts.len()]);
        for (place, path) in paths.enumerate() {
            for found in searcher.find_overlapping_iter(path) {
                let own = &mut places[found.pattern().as_usize()];
                if own.last() != Some(&place) {
                    own.push(place);
                }
            }
        }
        Ok(Self(texts.into_iter().cloned().zip(places).collect()))
    }

    /// The selector takes no path but these. `None` stands for all.
    pub fn candidates(&self, selector: &Selector) -> Option<&[usize]> {
        selector
            .literals
            .iter()
            .filter_map(|text| self.0.get(text))
            .map(Vec::as_slice)
            .min_by_key(|places| places.len())
    }
}
