//! Parquet's DELTA_BINARY_PACKED. It is a third of the size of plain integers, and spares Snappy its slowest input.

use super::chunk::write_varint;

const BLOCK: usize = 128;
const MINIBLOCK: usize = 32;

fn write_signed(value: i64, out: &mut Vec<u8>) {
    write_varint(((value << 1) ^ (value >> 63)) as usize, out);
}

fn pack(values: &[u64; MINIBLOCK], width: u32, out: &mut Vec<u8>) {
    let (mut waiting, mut bits) = (0u128, 0);
    for &value in values {
        (waiting, bits) = (waiting | u128::from(value) << bits, bits + width);
        if bits >= 64 {
            out.extend_from_slice(&(waiting as u64).to_le_bytes());
            (waiting, bits) = (waiting >> 64, bits - 64);
        }
    }
    out.extend_from_slice(&waiting.to_le_bytes()[..bits as usize / 8]);
}

/// No two of the values may differ by more than 64 signed bits hold.
pub fn write(values: &[i64], out: &mut Vec<u8>) {
    [BLOCK, BLOCK / MINIBLOCK, values.len()].into_iter().for_each(|number| write_varint(number, out));
    write_signed(values.first().copied().unwrap_or(0), out);
    for start in (1..values.len()).step_by(BLOCK) {
        let steps = values[start - 1..values.len().min(start + BLOCK)].windows(2).map(|pair| pair[1] - pair[0]);
        let (least, count, mut above_least) = (steps.clone().min().unwrap_or(0), steps.len(), [0; BLOCK]);
        above_least.iter_mut().zip(steps).for_each(|(above, step)| *above = step.abs_diff(least));
        let miniblocks = above_least.as_chunks::<MINIBLOCK>().0;
        let width_of =
            |miniblock: &[u64; MINIBLOCK]| 64 - miniblock.iter().fold(0, |all, above| all | above).leading_zeros();
        write_signed(least, out);
        out.extend(miniblocks.iter().map(|miniblock| width_of(miniblock) as u8));
        miniblocks[..count.div_ceil(MINIBLOCK)].iter().for_each(|miniblock| pack(miniblock, width_of(miniblock), out));
    }
}
