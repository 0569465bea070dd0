//! Tells the encoding of text that has no byte order mark.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{UTF_16BE, UTF_16LE};

use super::Charset;

/// UTF-16 with no BOM: delimiters and line ends put zero bytes on one side only.
pub fn unmarked_utf16(head: &[u8]) -> Option<Charset> {
    let pairs = head[..head.len().min(4096)].as_chunks::<2>().0;
    let zeros_at = |side: usize| pairs.iter().filter(|pair| pair[side] == 0 && pair[1 - side] != 0).count();
    memchr::memchr(0, pairs.as_flattened())?;
    let (first, second) = (zeros_at(0), zeros_at(1));
    let (many, few) = (first.max(second), first.min(second));
    let encoding = if second > first { UTF_16LE } else { UTF_16BE };
    (many >= 2 && many * 5 >= pairs.len() && few * 8 <= many).then_some(Charset::Web(encoding))
}

/// The encoding of text that is not all ASCII. `is_all` says that nothing follows it.
pub fn guess(text: &[u8], is_all: bool) -> Charset {
    // The library would say the same of UTF-8, far more slowly.
    if simdutf8::compat::from_utf8(text).map_or_else(|error| error.error_len().is_none() && !is_all, |_| true) {
        return Charset::UTF_8;
    }
    // UTF-8 with a damaged byte is still UTF-8, and any code page would garble all its other letters.
    let letters: usize = text.utf8_chunks().map(|chunk| chunk.valid().chars().filter(|c| !c.is_ascii()).count()).sum();
    if letters >= 2 * text.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count() {
        return Charset::UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(text, is_all);
    // The hint makes Western Europe's code page win where little tells them apart, as with a lone `£`.
    Charset::Web(detector.guess(Some(b"uk"), Utf8Detection::Deny))
}
