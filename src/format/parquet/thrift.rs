//! Walks a footer in Thrift's compact form, to correct the types that its lists claim for their elements.
//! Most readers never look at those, so some writers got them wrong unnoticed.

const INT32: u8 = 5;
const INT64: u8 = 6;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
const STRUCT: u8 = 12;
/// A footer nests less deeply than this.
const DEEPEST: usize = 16;

/// The type of a list's elements, by the numbers of the fields that lead to it in parquet.thrift.
fn element_type(path: &[i64]) -> Option<u8> {
    match path {
        [2 | 4 | 5 | 7] | [4, 1 | 4] | [4, 1, 3, 8 | 13] => Some(STRUCT),
        [4, 1, 3, 2] | [4, 1, 3, 17, 2] => Some(INT32),
        [4, 1, 3, 3] => Some(BINARY),
        [4, 1, 3, 16, 2 | 3] => Some(INT64),
        _ => None,
    }
}

/// `None` if it is no Thrift, or has nothing to correct.
pub fn with_right_list_types(footer: &[u8]) -> Option<Vec<u8>> {
    let mut walker = Walker { bytes: footer.to_vec(), at: 0, path: Vec::new() };
    walker.value(STRUCT, 0)?;
    Some(walker.bytes).filter(|mended| mended != footer)
}

struct Walker {
    bytes: Vec<u8>,
    at: usize,
    path: Vec<i64>,
}

impl Walker {
    fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn skip(&mut self, count: u64) -> Option<()> {
        self.at = self.at.checked_add(count.try_into().ok()?).filter(|&end| end <= self.bytes.len())?;
        Some(())
    }

    fn value(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            _ if depth > DEEPEST => None,
            // A boolean in a list, or a byte.
            1..=3 => self.skip(1),
            4..=INT64 => self.varint().map(drop),
            7 => self.skip(8),
            BINARY => self.varint().and_then(|length| self.skip(length)),
            LIST | SET => self.list(depth),
            MAP => self.map(depth),
            STRUCT => self.fields(depth),
            _ => None,
        }
    }

    fn list(&mut self, depth: usize) -> Option<()> {
        let head = self.byte()?;
        let kind = element_type(&self.path).unwrap_or(head & 15);
        self.bytes[self.at - 1] = head & !15 | kind;
        let length = if head >> 4 == 15 { self.varint()? } else { u64::from(head >> 4) };
        (0..length).try_for_each(|_| self.value(kind, depth + 1))
    }

    fn map(&mut self, depth: usize) -> Option<()> {
        let length = self.varint()?;
        let kinds = if length == 0 { 0 } else { self.byte()? };
        (0..length).try_for_each(|_| self.value(kinds >> 4, depth + 1).and_then(|()| self.value(kinds & 15, depth + 1)))
    }

    fn fields(&mut self, depth: usize) -> Option<()> {
        let mut number = 0i64;
        loop {
            let head = self.byte()?;
            number = match head >> 4 {
                _ if head == 0 => return Some(()),
                0 => (self.varint()? >> 1) as i64,
                step => number.saturating_add(step.into()),
            };
            // A field's boolean is in its head.
            if head & 15 > 2 {
                self.path.push(number);
                self.value(head & 15, depth + 1)?;
                self.path.pop();
            }
        }
    }
}
