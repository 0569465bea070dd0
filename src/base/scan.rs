//! Vectorised byte searches. Sixteen-byte vectors are part of every x86-64 and arm64 processor, and a build for AVX2
//! is no faster.

use wide::u8x16;

/// Up to `N` bytes from `at`, padded with a byte that no search looks for.
#[inline(always)]
pub fn window<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    let rest = bytes.get(at..).unwrap_or_default();
    rest.first_chunk().copied().unwrap_or_else(|| padded(rest))
}

/// The same from the start, but left where it is if it can be. A copy on the stack stalls the reads that follow.
#[inline(always)]
pub fn start_of<'a, const N: usize>(bytes: &'a [u8], spare: &'a mut Option<[u8; N]>) -> &'a [u8; N] {
    bytes.first_chunk().unwrap_or_else(|| spare.insert(padded(bytes)))
}

#[cold]
fn padded<const N: usize>(rest: &[u8]) -> [u8; N] {
    // 0xFF never occurs in UTF-8.
    let mut block = [0xFF; N];
    block[..rest.len()].copy_from_slice(rest);
    block
}

#[inline(always)]
fn equal(lanes: u8x16, byte: u8) -> u8x16 {
    lanes.simd_eq(u8x16::splat(byte))
}

/// The lanes that a JSON string must escape: control characters, `"` and `\`.
#[inline(always)]
fn unsafe_in_json(lanes: u8x16) -> u8x16 {
    // Flipping this bit keeps the control characters below 0x20, and turns the quote into 0x20.
    let flipped = lanes ^ u8x16::splat(b'"' ^ 0x20);
    flipped.min(u8x16::splat(0x20)).simd_eq(flipped) | equal(lanes, b'\\')
}

/// The first byte at or after `from` that a JSON string must escape.
#[inline(always)]
pub fn find_json_special(bytes: &[u8], mut from: usize) -> Option<usize> {
    while let Some(lanes) = bytes.get(from..)?.first_chunk() {
        let found = unsafe_in_json(u8x16::from_array(*lanes)).to_bitmask();
        if found != 0 {
            return Some(from + found.trailing_zeros() as usize);
        }
        from += 16;
    }
    (from..bytes.len()).find(|&at| matches!(bytes[at], ..0x20 | b'"' | b'\\'))
}

/// The same, or else one of `wanted`.
#[inline(always)]
pub fn find_json_special_or<const N: usize>(bytes: &[u8], mut from: usize, wanted: [u8; N]) -> Option<usize> {
    while from < bytes.len() {
        let lanes = u8x16::from_array(window(bytes, from));
        let found = wanted.iter().fold(unsafe_in_json(lanes), |found, &byte| found | equal(lanes, byte)).to_bitmask();
        if found != 0 {
            return Some(from + found.trailing_zeros() as usize);
        }
        from += 16;
    }
    None
}

#[inline(always)]
fn mask_of(bytes: &[u8], at: usize, test: impl Fn(u8x16) -> u8x16) -> u64 {
    let block: [u8; 64] = window(bytes, at);
    let mut mask = 0;
    for (index, lanes) in block.as_chunks::<16>().0.iter().enumerate() {
        mask |= u64::from(test(u8x16::from_array(*lanes)).to_bitmask()) << (16 * index);
    }
    mask
}

/// One bit for each byte that is the same in both.
#[inline(always)]
pub fn mask_equal(a: &[u8; 32], b: &[u8; 32]) -> u32 {
    let half = |index: usize| {
        u8x16::from_array(a.as_chunks().0[index]).simd_eq(u8x16::from_array(b.as_chunks().0[index])).to_bitmask()
    };
    half(0) | half(1) << 16
}

/// One bit for each of the first 64 bytes that a JSON string must escape.
#[inline(always)]
pub fn mask_json_special(bytes: &[u8]) -> u64 {
    mask_of(bytes, 0, unsafe_in_json)
}

/// One bit for each byte that lies between the same bytes of `lowest` and `highest`.
#[inline(always)]
pub fn mask_between(bytes: &[u8; 16], lowest: &[u8; 16], highest: &[u8; 16]) -> u32 {
    let [bytes, lowest, highest] = [bytes, lowest, highest].map(|lanes| u8x16::from_array(*lanes));
    let above = bytes - lowest;
    above.min(highest - lowest).simd_eq(above).to_bitmask()
}

/// One bit for each of the first `len` bytes that is a digit. The bits past them mean nothing.
#[inline(always)]
pub fn mask_digits(bytes: &[u8; 32], len: usize) -> u32 {
    let half = |index: usize| mask_between(&bytes.as_chunks().0[index], &[b'0'; 16], &[b'9'; 16]);
    if len <= 16 { half(0) } else { half(0) | half(1) << 16 }
}

/// The value of up to eight leading digits, and how many they are. It has no branch on that.
#[inline(always)]
pub fn leading_number(bytes: &[u8; 16]) -> Option<(u32, usize)> {
    let count = mask_between(bytes, &[b'0'; 16], &[b'9'; 16]).trailing_ones() as usize;
    if !(1..=8).contains(&count) {
        return None;
    }
    // With the digits at the word's end, each step joins neighbours.
    let ones = (u64::from_le_bytes(bytes.as_chunks().0[0]) << (64 - 8 * count)) & 0x0F0F_0F0F_0F0F_0F0F;
    let twos = (ones * 10 + (ones >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_FFFF_0000_FFFF;
    Some(((fours.wrapping_mul(10_000) + (fours >> 32)) as u32, count))
}

/// One bit for each of the 64 bytes from `at` that is one of `wanted`.
#[inline(always)]
pub fn mask_any<const N: usize>(bytes: &[u8], at: usize, wanted: [u8; N]) -> u64 {
    mask_of(bytes, at, |lanes| wanted.iter().fold(u8x16::splat(0), |found, &byte| found | equal(lanes, byte)))
}

/// The first of `wanted` in a block.
#[inline(always)]
pub fn find_in_block<const N: usize>(block: &[u8; 16], wanted: [u8; N]) -> Option<usize> {
    let lanes = u8x16::from_array(*block);
    let found = wanted.iter().fold(u8x16::splat(0), |found, &byte| found | equal(lanes, byte)).to_bitmask();
    (found != 0).then(|| found.trailing_zeros() as usize)
}

/// The first of `wanted`. For matches that lie close together it beats `memchr`, whose call costs more than its search.
#[inline(always)]
pub fn find_any<const N: usize>(bytes: &[u8], wanted: [u8; N]) -> Option<usize> {
    let (blocks, rest) = bytes.as_chunks::<64>();
    let in_blocks = blocks.iter().enumerate().find_map(|(index, block)| {
        let found = mask_any(block, 0, wanted);
        (found != 0).then(|| index * 64 + found.trailing_zeros() as usize)
    });
    in_blocks.or_else(|| Some(blocks.len() * 64 + rest.iter().position(|byte| wanted.contains(byte))?))
}

/// Yields, in order, the places of three chosen bytes and of every byte that JSON must escape.
pub struct Specials<'a> {
    bytes: &'a [u8],
    first: u8x16,
    /// The other two, unless both are the usual quote, which JSON must escape anyway.
    others: Option<[u8; 2]>,
    block: usize,
    mask: u64,
    /// The places of the first chosen byte in this block.
    firsts: u64,
}

impl<'a> Specials<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], from: usize, [first, others @ ..]: [u8; 3]) -> Self {
        let (first, others) = (u8x16::splat(first), Some(others).filter(|others| others != b"\"\""));
        let mut specials = Self { bytes, first, others, block: from, mask: 0, firsts: 0 };
        specials.load();
        specials
    }

    #[inline(always)]
    fn load(&mut self) {
        let block: [u8; 64] = window(self.bytes, self.block);
        self.firsts = mask_of(&block, 0, |lanes| lanes.simd_eq(self.first));
        self.mask = self.firsts | mask_json_special(&block);
        if let Some(others) = self.others {
            self.mask |= mask_any(self.bytes, self.block, others);
        }
    }

    /// Goes on from any place.
    #[inline(always)]
    pub fn restart_at(&mut self, at: usize) {
        self.block = at;
        self.load();
    }

    /// The next place, if it is in this block, as it is after [`Self::take_firsts`]. It is not passed.
    #[inline(always)]
    pub fn peek(&self) -> Option<usize> {
        (self.mask != 0).then(|| self.block + self.mask.trailing_zeros() as usize)
    }

    /// Passes over the places of the first chosen byte, up to the next other special byte or the end.
    #[inline(always)]
    pub fn take_firsts(&mut self, mut take: impl FnMut(usize)) {
        loop {
            let others = self.mask & !self.firsts;
            let mut run = self.mask & others.wrapping_sub(1) & !others;
            self.mask ^= run;
            while run != 0 {
                take(self.block + run.trailing_zeros() as usize);
                run &= run - 1;
            }
            if others != 0 || self.block + 64 >= self.bytes.len() {
                return;
            }
            self.block += 64;
            self.load();
        }
    }

    /// Goes on from `at`, which must not lie before a place already yielded.
    #[inline(always)]
    pub fn skip_to(&mut self, at: usize) {
        match at.checked_sub(self.block) {
            Some(offset @ ..64) => self.mask &= u64::MAX << offset,
            _ => self.restart_at(at),
        }
    }
}

impl Iterator for Specials<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.mask == 0 {
            self.block += 64;
            if self.block >= self.bytes.len() {
                return None;
            }
            self.load();
        }
        let at = self.block + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        Some(at)
    }
}

/// Counts `\n`, `\r\n` and a lone `\r` as one line end each.
pub fn count_line_ends(bytes: &[u8]) -> u64 {
    let lone_returns = memchr::memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leading_digits_have_their_value() {
        let mut random = fastrand::Rng::with_seed(2);
        for value in std::iter::repeat_with(|| random.u32(..) >> random.u32(..32)).take(5000).chain([99_999_999]) {
            let text = format!("{value}<9");
            let expected = (value < 100_000_000).then_some((value, text.len() - 2));
            assert_eq!(leading_number(&window(text.as_bytes(), 0)), expected);
        }
        assert_eq!(leading_number(&window(b"-1", 0)), None);
    }

    #[test]
    fn searches_agree_with_a_plain_loop() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let bytes: Vec<u8> = (0..random.usize(..200)).map(|_| random.u8(..0xF8)).collect();
            let special = |at: &usize| matches!(bytes[*at], ..0x20 | b'"' | b'\\');
            assert_eq!(find_json_special(&bytes, 0), (0..bytes.len()).find(special));
            let expected: Vec<_> = (0..bytes.len()).filter(|at| special(at) || b",;'".contains(&bytes[*at])).collect();
            assert_eq!(Specials::new(&bytes, 0, *b",;'").collect::<Vec<_>>(), expected);
        }
    }
}
