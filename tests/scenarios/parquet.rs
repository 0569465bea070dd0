//! Parquet's odd types, and the footers of old writers.

use serde_json::json;

use crate::support::{Lake, fixture};

const UUID: &str = "00112233-4455-6677-8899-aabbccddeeff";

#[test]
fn a_nested_value_reads_as_it_would_at_the_top() {
    let keys = json!({"flatten_depth": 1, "timezone": "Asia/Tokyo"});
    assert_eq!(
        Lake::with("a.parquet", fixture("nested_styles.parquet")).sync(keys.clone()).rows(),
        json!([{"span": "P14M3DT4.5S", "who__n": 1, "who__id": UUID, "ids": [UUID]}])
    );
    assert_eq!(
        Lake::with("a.parquet", fixture("nested_int96.parquet")).sync(keys).rows(),
        json!([{"name": "x", "valid__to": "9999-12-31T00:00:00Z", "all": ["9999-12-31T00:00:00Z"]}])
    );
}

#[test]
fn a_footer_with_a_harmless_mistake_is_read() {
    let whole = fixture("nested_int96.parquet");
    let want = Lake::with("a.parquet", &whole).sync(json!({})).rows();
    // The count of rows before the list of one row group; and a column's list of encodings, said to be of 16 bits.
    for (right, wrong) in
        [(&b"\x16\x02\x19\x1c"[..], &b"\x16\x00\x19\x1c"[..]), (b"\x15\x0c\x19\x35", b"\x15\x0c\x19\x34")]
    {
        let (mut bytes, at) = (whole.clone(), whole.windows(right.len()).position(|bytes| bytes == right).unwrap());
        bytes[at..at + wrong.len()].copy_from_slice(wrong);
        assert_eq!(Lake::with("a.parquet", bytes).sync(json!({})).rows(), want);
    }
}
