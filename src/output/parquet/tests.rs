//! The library reads back what is encoded here, and finds true bounds.

use std::io::{Read, Seek};
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, Date32Array, Decimal128Array, Int64Array, RecordBatch, StringArray};
use fastrand::Rng;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::Compression;

use crate::base::scratch::Scratch;

fn batch_by_chance(random: &mut Rng) -> RecordBatch {
    let rows = [1, 9, 300, 45_000][random.usize(..4)];
    let mut numbers = || -> Vec<Option<i64>> {
        let (span, nulls) =
            ([1, 3, 300, 9000, 1 << 20, 1 << 53, i64::MAX][random.usize(..7)], [0, 0, 3, 10][random.usize(..4)]);
        let least = random.i64(-9000..9000) - span / 2;
        (0..rows).map(|_| (random.u8(..10) >= nulls).then(|| least + random.i64(0..span))).collect()
    };
    let decimals = |values: Vec<Option<i64>>, times: i128| {
        let values: Decimal128Array = values.into_iter().map(|value| Some(i128::from(value?) * times)).collect();
        Arc::new(values.with_precision_and_scale(38, 2).unwrap()) as ArrayRef
    };
    let texts = |values: Vec<Option<i64>>, start: &str| {
        let text = |value: i64| {
            if value % 7 == 0 { start.to_owned() } else { format!("{start}{}{value}", "\0".repeat(value as usize % 2)) }
        };
        Arc::new(values.into_iter().map(|value| value.map(text)).collect::<StringArray>()) as ArrayRef
    };
    let columns = [
        ("integer", Arc::new(Int64Array::from(numbers())) as ArrayRef),
        ("date", Arc::new(numbers().into_iter().map(|day| Some(day? as i32)).collect::<Date32Array>())),
        ("flag", Arc::new(numbers().into_iter().map(|flag| Some(flag? > 0)).collect::<BooleanArray>())),
        ("decimal", decimals(numbers(), 1)),
        ("long_decimal", decimals(numbers(), 1 << 60)),
        ("short", texts(numbers(), "")),
        ("middling", texts(numbers(), "fourteen bytes")),
        ("long", texts(numbers(), &format!("x{}", "é".repeat(40)))),
    ];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true))).unwrap()
}

#[test]
fn any_columns_read_back_with_true_bounds() {
    let codecs = [Compression::SNAPPY, Compression::UNCOMPRESSED, Compression::ZSTD(Default::default())];
    for seed in 0..24 {
        let batch = batch_by_chance(&mut Rng::with_seed(seed));
        let rows = batch.num_rows();
        let slices = (0..rows).step_by(4001).map(|first| batch.slice(first, 4001.min(rows - first))).collect();
        let (mut file, mut bytes) = (Scratch::new(usize::MAX), Vec::new());
        super::write(slices, batch.schema_ref(), &mut file, codecs[seed as usize % 3]).unwrap();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        let reader = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(bytes)).unwrap();
        let footer = Arc::clone(reader.metadata());
        assert!(reader.with_batch_size(rows).build().unwrap().next().unwrap().unwrap() == batch, "seed {seed}");

        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let stored = footer.file_metadata().schema_descr();
            let column = StatisticsConverter::try_new(field.name(), batch.schema_ref(), stored).unwrap();
            assert_eq!(column.row_group_null_counts(footer.row_groups()).unwrap().value(0), array.null_count() as u64);
            let [least, most] =
                [column.row_group_mins(footer.row_groups()), column.row_group_maxes(footer.row_groups())]
                    .map(Result::unwrap);
            let [below, above] = [&least, &most].map(|bound| {
                let order = delta_kernel::arrow::array::make_comparator(array, bound, Default::default()).unwrap();
                (0..rows).filter(|&row| array.is_valid(row)).map(|row| order(row, 0)).collect::<Vec<_>>()
            });
            assert!(below.iter().all(|order| order.is_ge()) && above.iter().all(|order| order.is_le()), "seed {seed}");
            let is_cut = field.name() == "long";
            assert!(is_cut || below.is_empty() || below.iter().any(|order| order.is_eq()), "seed {seed}");
        }
    }
}
