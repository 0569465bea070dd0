//! Tables that are drawn with bars and dashes, as the consoles of databases and the screens of ERP systems print them.

use std::ops::Range;

use super::measure::Measure;

/// The bars of a table's header.
pub struct Bars {
    /// Under each measure.
    places: [Vec<usize>; 3],
    has_left_edge: bool,
    has_right_edge: bool,
}

fn characters(line: &[u8]) -> std::str::CharIndices<'_> {
    line.utf8_chunks().next().map_or("", |chunk| chunk.valid()).char_indices()
}

fn bars_in(line: &[u8]) -> Vec<Range<usize>> {
    let bars = characters(line).filter(|(_, character)| matches!(character, '|' | '│' | '┃' | '║' | '┆'));
    bars.map(|(at, bar)| at..at + bar.len_utf8()).collect()
}

/// A line such as `+----+----+`, `|:--|--:|` or `├──┼──┤`. In a row, dashes have spaces around them.
pub fn is_border(line: &[u8]) -> bool {
    let is_drawn = |character: char| "-=+|: ".contains(character) || ('─'..='╿').contains(&character);
    let has = |stroke: &str| memchr::memmem::find(line, stroke.as_bytes()).is_some();
    characters(line).all(|(_, character)| is_drawn(character))
        && ["---", "===", "|--", "+--", "--+", "--|", "──", "══", "━━", "╌╌"].into_iter().any(has)
}

impl Bars {
    /// If names between bars stand on a border, and most lines below have those bars too.
    pub fn find(lines: &[&[u8]]) -> Option<Self> {
        let count_in = |line: &[u8]| if is_border(line) { 0 } else { bars_in(line).len() };
        let on_border = (1..lines.len()).filter(|&below| is_border(lines[below])).map(|below| below - 1);
        // A title may have a box of its own.
        let mut candidates: Vec<usize> = on_border.filter(|&index| count_in(lines[index]) > 0).take(3).collect();
        candidates.sort_by_key(|&index| count_in(lines[index]) < 3);
        let index = *candidates.first()?;
        let (names, bars) = (lines[index], bars_in(lines[index]));
        let below =
            lines[index + 1..].iter().filter(|line| !is_border(line)).take_while(|line| !line.trim_ascii().is_empty());
        let (rows, others): (Vec<&&[u8]>, Vec<_>) = below.partition(|line| count_in(line) >= bars.len());
        let has_left_edge = names[..bars[0].start].trim_ascii().is_empty();
        let has_right_edge = has_left_edge && names[bars[bars.len() - 1].end..].trim_ascii().is_empty();
        let places = Measure::ALL.map(|measure| {
            let places = measure.places(names).enumerate().filter(|(_, at)| bars.iter().any(|bar| bar.start == *at));
            let mut places: Vec<(usize, usize)> = places.collect();
            places.dedup_by_key(|(_, at)| *at);
            places.into_iter().map(|(place, _)| place).collect()
        });
        let found = Self { places, has_left_edge, has_right_edge };
        (others.len() <= rows.len() + 2 && found.count() > 0).then_some(found)
    }

    pub fn count(&self) -> usize {
        (self.places[0].len() + 1).saturating_sub(usize::from(self.has_left_edge) + usize::from(self.has_right_edge))
    }

    /// The spans of a line's cells. A bar in a value is told by its place.
    pub fn cells(&self, line: &[u8]) -> Vec<Range<usize>> {
        let mut bars = bars_in(line);
        if bars.len() > self.places[0].len() {
            bars = self.those_in_place(line, &bars).unwrap_or(bars);
        }
        let starts = std::iter::once(0).chain(bars.iter().map(|bar| bar.end));
        let ends = bars.iter().map(|bar| bar.start).chain([line.len()]);
        let mut cells: Vec<Range<usize>> = starts.zip(ends).map(|(start, end)| start..end).collect();
        let is_blank = |cell: &Range<usize>| line[cell.clone()].trim_ascii().is_empty();
        cells.pop_if(|last| self.has_right_edge && is_blank(last));
        if self.has_left_edge && cells.len() > 1 && is_blank(&cells[0]) {
            cells.remove(0);
        }
        cells
    }

    fn those_in_place(&self, line: &[u8], bars: &[Range<usize>]) -> Option<Vec<Range<usize>>> {
        Measure::ALL.iter().zip(&self.places).find_map(|(measure, wanted)| {
            let places: Vec<usize> = measure.places(line).collect();
            let bar_at = |place: &usize| bars.binary_search_by_key(places.get(*place)?, |bar| bar.start).ok();
            wanted.iter().map(|place| Some(bars[bar_at(place)?].clone())).collect()
        })
    }

    /// psql puts a `+` where a value's padding would end, if the value goes on in the next line.
    pub fn has_wrapped_value(&self, line: &[u8]) -> bool {
        !self.has_left_edge && line.starts_with(b" ") && memchr::memmem::find(line, b"+| ").is_some()
    }
}
