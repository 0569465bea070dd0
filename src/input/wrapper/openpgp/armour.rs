//! Finds the armour in a text. The library would read only the first of several, and ignore what follows it.

use std::io::{self, BufRead, Read};

/// Longer lines are cut, which does no harm to armour.
const LONGEST_LINE: u64 = 64 << 10;
const BEGIN: &[u8] = b"-----BEGIN PGP ";

/// Gives the lines from the next `BEGIN` to its `END`.
pub struct Armour<R> {
    text: R,
    line: io::Cursor<Vec<u8>>,
    has_ended: bool,
}

fn read_line(text: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    Ok(text.take(LONGEST_LINE).read_until(b'\n', line)? > 0)
}

/// What stands between one armour and the next.
pub struct Gap {
    pub has_words: bool,
    pub ends_in_armour: bool,
}

impl<R: BufRead> Armour<R> {
    pub fn before_first(text: R) -> Self {
        Self { text, line: io::Cursor::default(), has_ended: true }
    }

    /// Passes over the rest of this one, and goes on to the next.
    pub fn advance(&mut self) -> io::Result<Gap> {
        io::copy(self, &mut io::sink())?;
        // Two files that were joined may have no line end between them.
        let mut gap =
            Gap { has_words: false, ends_in_armour: memchr::memmem::find(self.line.get_ref(), BEGIN).is_some() };
        while !gap.ends_in_armour && read_line(&mut self.text, self.line.get_mut())? {
            let start = memchr::memmem::find(self.line.get_ref(), BEGIN);
            let before = &self.line.get_ref()[..start.unwrap_or(self.line.get_ref().len())];
            gap.has_words |= before.iter().any(u8::is_ascii_alphanumeric);
            if let Some(start) = start {
                self.line.set_position(start as u64);
                (self.has_ended, gap.ends_in_armour) = (false, true);
            }
        }
        Ok(gap)
    }

    pub fn starts_with(&self, start: &[u8]) -> bool {
        self.line.get_ref().get(self.line.position() as usize..).is_some_and(|line| line.starts_with(start))
    }
}

impl<R: BufRead> Read for Armour<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut count = self.line.read(buffer)?;
        while count < buffer.len() && !self.has_ended {
            let has_line = read_line(&mut self.text, self.line.get_mut())?;
            self.line.set_position(0);
            self.has_ended = !has_line || self.starts_with(b"-----END PGP ");
            count += self.line.read(&mut buffer[count..])?;
        }
        Ok(count)
    }
}

/// The packets of each armour in a file of keys, or else the whole file.
pub fn blocks(bytes: &[u8]) -> Vec<Vec<u8>> {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    let starts: Vec<usize> = memchr::memmem::find_iter(text.as_bytes(), BEGIN).chain([text.len()]).collect();
    if starts.len() == 1 {
        return vec![bytes.to_vec()];
    }
    let decode = |span: &[usize]| {
        let mut packets = Vec::new();
        pgp::armor::Dearmor::new(text[span[0]..span[1]].as_bytes()).read_to_end(&mut packets).ok().map(|_| packets)
    };
    starts.windows(2).filter_map(decode).collect()
}
