//! Columns of text.

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use parquet::basic::Encoding;
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::chunk::{Chunk, Summary, write_places};
use crate::base::scan::window;
use crate::value::plain;

/// A dictionary is given up once it has more values than these, and than a quarter of the rows so far.
const FEW_VALUES: usize = 256;
const DICTIONARY_BYTES: usize = 1 << 20;
const LONGEST_BOUND: usize = 64;

/// A text, and whatever follows it in its buffer, for copies and comparisons of a fixed size.
#[derive(Clone, Copy)]
struct Text<'a> {
    onward: &'a [u8],
    len: usize,
}

impl<'a> Text<'a> {
    fn bytes(self) -> &'a [u8] {
        &self.onward[..self.len]
    }

    /// Its first 16 bytes, padded with zeros. Where those of two texts differ, they sort as the texts do.
    #[inline(always)]
    fn start(self) -> u128 {
        u128::from_be_bytes(window(self.onward, 0)) & !u128::MAX.unbounded_shr(8 * self.len.min(16) as u32)
    }

    #[inline(always)]
    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.len as u32).to_le_bytes());
        plain::append(out, self.onward, self.len);
    }
}

/// Gives `take` each text that is not null, for as long as it returns true. Says whether it took all.
#[inline(always)]
fn each<'a>(arrays: &'a [ArrayRef], mut take: impl FnMut(Text<'a>) -> bool) -> bool {
    for array in arrays.iter().filter(|array| array.null_count() < array.len()) {
        let texts = array.as_string::<i32>();
        let (data, nulls) = (texts.value_data(), texts.nulls());
        for (row, ends) in texts.value_offsets().windows(2).enumerate() {
            let text = Text { onward: &data[ends[0] as usize..], len: (ends[1] - ends[0]) as usize };
            if nulls.is_none_or(|nulls| nulls.is_valid(row)) && !take(text) {
                return false;
            }
        }
    }
    true
}

fn bytes_of(array: &ArrayRef) -> usize {
    let offsets = array.as_string::<i32>().value_offsets();
    (offsets[array.len()] - offsets[0]) as usize
}

/// The least text and the greatest, each with its start.
#[derive(Default)]
struct Bounds<'a>(Option<[(u128, &'a [u8]); 2]>);

impl<'a> Bounds<'a> {
    #[inline(always)]
    fn note(&mut self, text: Text<'a>) {
        let own = (text.start(), text.bytes());
        let [least, most] = self.0.get_or_insert([own; 2]);
        if own.0 <= least.0 || own.0 >= most.0 {
            (*least, *most) = (own.min(*least), own.max(*most));
        }
    }

    /// A long text is cut. The last of all characters then makes the greatest a bound again.
    fn into_statistics(self, nulls: usize) -> Statistics {
        let [least, most] = [0, 1].map(|end| self.0.map(|ends| String::from_utf8_lossy(ends[end].1)));
        let start = |text: &str| text[..text.floor_char_boundary(LONGEST_BOUND)].to_owned();
        let is_cut = |text: &str| text.len() > LONGEST_BOUND && !text[start(text).len()..].starts_with(char::MAX);
        let upper = |text: &str| if is_cut(text) { format!("{}{}", start(text), char::MAX) } else { text.to_owned() };
        let [low, high] = [least.as_deref().map(start), most.as_deref().map(upper)];
        let (is_low_exact, is_high_exact) = (low.as_deref() == least.as_deref(), high.as_deref() == most.as_deref());
        let [low, high] = [low, high].map(|bound| bound.map(|text| text.into_bytes().into()));
        let statistics = ValueStatistics::new(low, high, None, Some(nulls as u64), false);
        Statistics::ByteArray(statistics.with_min_is_exact(is_low_exact).with_max_is_exact(is_high_exact))
    }
}

/// The one text that all its rows have, as those of a file have its path.
fn only_text(array: &ArrayRef) -> Option<Text<'_>> {
    let (texts, len) = (array.as_string::<i32>(), bytes_of(array) / array.len().max(1));
    let (offsets, is_full) = (texts.value_offsets(), texts.null_count() == 0 && !texts.is_empty());
    let data = &texts.value_data()[offsets[0] as usize..][..bytes_of(array)];
    let is_even = || offsets.windows(2).all(|ends| (ends[1] - ends[0]) as usize == len);
    (is_full && data[len..] == data[..data.len() - len] && is_even()).then_some(Text { onward: data, len })
}

#[derive(Default)]
struct Dictionary<'a> {
    distinct: Vec<Text<'a>>,
    bytes: usize,
    /// Most texts are told apart by their start and length alone.
    short: foldhash::HashMap<(u128, u8), u16>,
    long: foldhash::HashMap<&'a [u8], u16>,
}

impl<'a> Dictionary<'a> {
    /// `None` once it has too many values for that many rows.
    #[inline(always)]
    fn place_of(&mut self, text: Text<'a>, rows: usize) -> Option<u16> {
        let known = match text.len {
            ..=16 => self.short.get(&(text.start(), text.len as u8)),
            _ => self.long.get(text.bytes()),
        };
        known.copied().or_else(|| self.add(text, rows))
    }

    #[inline(never)]
    fn add(&mut self, text: Text<'a>, rows: usize) -> Option<u16> {
        let place = self.distinct.len() as u16;
        match text.len {
            ..=16 => self.short.insert((text.start(), text.len as u8), place),
            _ => self.long.insert(text.bytes(), place),
        };
        self.distinct.push(text);
        self.bytes += text.len;
        let is_small = self.distinct.len() <= FEW_VALUES.max(rows / 4).min(u16::MAX.into());
        (is_small && (self.bytes <= DICTIONARY_BYTES || place == 0)).then_some(place)
    }
}

/// The distinct texts and each text's place among them, where they are few enough to pay.
fn dictionary(arrays: &[ArrayRef]) -> Option<(Vec<Text<'_>>, Vec<u16>)> {
    let (mut dictionary, mut places) =
        (Dictionary::default(), Vec::with_capacity(arrays.iter().map(|array| array.len()).sum()));
    for array in arrays {
        match only_text(array) {
            Some(text) => places.resize(places.len() + array.len(), dictionary.place_of(text, places.len())?),
            None => {
                let add = |text| dictionary.place_of(text, places.len()).map(|place| places.push(place)).is_some();
                each(std::slice::from_ref(array), add).then_some(())?;
            }
        }
    }
    (dictionary.distinct.len() < places.len()).then_some((dictionary.distinct, places))
}

pub fn encode(arrays: &[ArrayRef], chunk: &mut Chunk) -> Result<Summary> {
    let mut bounds = Bounds::default();
    if let Some((distinct, places)) = dictionary(arrays) {
        let (mut plain, mut rest) = (Vec::new(), &places[..]);
        for &text in &distinct {
            text.write(&mut plain);
            bounds.note(text);
        }
        chunk.add_dictionary(&plain, distinct.len())?;
        chunk.add_pages(
            arrays,
            Encoding::RLE_DICTIONARY,
            |_| 0,
            |_, count, out| write_places(rest.split_off(..count).unwrap_or_default(), distinct.len(), out),
        )?;
    } else {
        chunk.add_pages(arrays, Encoding::PLAIN, bytes_of, |page, _, out| {
            each(page, |text| {
                text.write(out);
                bounds.note(text);
                true
            });
        })?;
    }
    let statistics = bounds.into_statistics(arrays.iter().map(|array| array.null_count()).sum());
    Ok(Summary { statistics, text_bytes: Some(arrays.iter().map(bytes_of).sum()) })
}
