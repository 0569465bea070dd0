//! Shortcuts through well-formed quoting, where counting quotes tells what is inside them. They take
//! 64 bytes at a time, and leave whatever they cannot be sure of to the grammar.

use crate::base::scan::mask_any;

/// For each byte, whether the quotes up to and including it are odd in number. `carry` is all ones
/// if those before the block are, and is moved past it.
#[inline(always)]
fn odd_so_far(mut quotes: u64, carry: &mut u64) -> u64 {
    for step in [1, 2, 4, 8, 16, 32] {
        quotes ^= quotes << step;
    }
    let odd = quotes ^ *carry;
    *carry = 0u64.wrapping_sub(odd >> 63);
    odd
}

/// The first quote from `from` on that is not one of a pair, and whether a pair comes before it.
#[inline(always)]
pub fn lone_quote(bytes: &[u8], from: usize, quote: u8) -> Option<(usize, bool)> {
    let (mut carry, mut has_pairs) = (0, false);
    for block in (from..bytes.len()).step_by(64) {
        let quotes = mask_any(bytes, block, [quote]);
        let before_quote = quotes >> 1 | u64::from(bytes.get(block + 64) == Some(&quote)) << 63;
        let lone = quotes & odd_so_far(quotes, &mut carry) & !before_quote;
        has_pairs |= quotes & lone.wrapping_sub(1) & !lone != 0;
        if lone != 0 {
            return Some((block + lone.trailing_zeros() as usize, has_pairs));
        }
    }
    None
}

/// The first `\n` or `\r` outside quotes, from the field that starts at `from`. `None` unless every
/// quote before it opens a field, closes one or is doubled.
#[inline]
pub fn line_break(bytes: &[u8], from: usize, delimiter: u8, quote: u8) -> Option<usize> {
    // What the last byte of the block before allows or demands of this block's first.
    let (mut carry, mut may_open, mut must_end) = (0, 1, 0);
    for block in (from..bytes.len()).step_by(64) {
        let quotes = mask_any(bytes, block, [quote]);
        let is_all_inside = quotes == 0 && carry != 0;
        if is_all_inside {
            continue;
        }
        let delimiters = mask_any(bytes, block, [delimiter]);
        let inside = odd_so_far(quotes, &mut carry);
        let (closers, breaks) = (quotes & !inside, mask_any(bytes, block, *b"\n\r") & !inside);
        let stray_openers = quotes & inside & !((delimiters | closers) << 1 | may_open);
        let after_stray_closers = (closers << 1 | must_end) & !(delimiters | breaks | quotes);
        let stops = stray_openers | after_stray_closers | breaks;
        if stops != 0 {
            let first = stops.trailing_zeros();
            return (breaks >> first & 1 == 1).then_some(block + first as usize);
        }
        (may_open, must_end) = ((delimiters | closers) >> 63, closers >> 63);
    }
    None
}
