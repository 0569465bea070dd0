//! The objects in which document stores wrap a value to state its type: `{"$oid": "…"}`, or `{"N": "7"}`.

use super::members::{inside_quotes, items, members};
use super::syntax::{self, skip_space};
use crate::value::row::Kind;
use crate::value::temporal::{in_range, iso};

/// The rewriting calls itself for each level.
pub const DEEPEST: usize = 128;

/// Every wrapper of Extended JSON has a key that starts so.
pub const EXTENDED_MARK: &[u8] = b"\"$";

fn only_member(value: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut members = members(value);
    members.next().filter(|_| value[0] == b'{' && members.next().is_none())
}

/// A quick look at whether the record's first value is an object with a key such as `S`, or it has only an `Item`.
#[inline]
pub fn may_have_typed_attributes(record: &[u8]) -> bool {
    let Some(colon) = record.iter().position(|&byte| byte == b':') else { return false };
    let value = skip_space(record, colon + 1);
    record.get(value) == Some(&b'{')
        && (record[..colon].trim_ascii_end().ends_with(b"\"Item\"")
            || matches!(record[skip_space(record, value + 1)..], [b'"', b'S' | b'N' | b'B' | b'M' | b'L', ..]))
}

/// Appends a valid record with plain values in the place of its wrappers, and says whether it had any.
pub fn unwrap_record(record: &[u8], out: &mut Vec<u8>) -> bool {
    let start = out.len();
    let item = only_member(record).filter(|(key, _)| key == b"Item").map(|(_, item)| item);
    for attributes in item.into_iter().chain([record]) {
        if members(attributes).next().is_some() && write_attributes(attributes, out).is_some() {
            return true;
        }
        out.truncate(start);
    }
    let mut has_wrapper = false;
    write_each(record, out, &mut |value, out| write_extended(value, out, &mut has_wrapper));
    has_wrapper
}

type WriteValue<'a> = &'a mut dyn FnMut(&[u8], &mut Vec<u8>) -> Option<()>;

/// Writes an object or an array, with each of its values as `write` has it.
fn write_each(value: &[u8], out: &mut Vec<u8>, write: WriteValue) -> Option<()> {
    let is_object = value[0] == b'{';
    out.push(value[0]);
    for (place, item) in items(value).enumerate() {
        let is_key = is_object && place % 2 == 0;
        if place > 0 {
            out.push(if is_object && !is_key { b':' } else { b',' });
        }
        if is_key { out.extend_from_slice(item) } else { write(item, out)? }
    }
    out.push(if is_object { b'}' } else { b']' });
    Some(())
}

/// Digits that are no number of JSON stay a string.
fn write_number(string: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let digits = inside_quotes(string)?;
    let is_number = |value: syntax::Value| {
        value.end == digits.len() && matches!(value.kind, Kind::Integer | Kind::Long | Kind::Number | Kind::Error)
    };
    out.extend_from_slice(if syntax::scalar(digits, 0).is_ok_and(is_number) { digits } else { string });
    Some(())
}

/// `None` unless every value of the object is wrapped.
fn write_attributes(object: &[u8], out: &mut Vec<u8>) -> Option<()> {
    object.starts_with(b"{").then_some(())?;
    write_each(object, out, &mut write_attribute)
}

fn write_attribute(wrapper: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (kind, value) = only_member(wrapper)?;
    match (kind, value[0]) {
        (b"S" | b"B", b'"') | (b"BOOL", b't' | b'f') | (b"SS" | b"BS", b'[') => out.extend_from_slice(value),
        (b"NULL", b't') => out.extend_from_slice(b"null"),
        (b"N", _) => write_number(value, out)?,
        (b"NS", b'[') => write_each(value, out, &mut write_number)?,
        (b"L", b'[') => write_each(value, out, &mut write_attribute)?,
        (b"M", _) => write_attributes(value, out)?,
        _ => return None,
    }
    Some(())
}

fn write_extended(value: &[u8], out: &mut Vec<u8>, has_wrapper: &mut bool) -> Option<()> {
    if !matches!(value[0], b'{' | b'[') {
        out.extend_from_slice(value);
        return Some(());
    }
    if only_member(value).and_then(|(kind, inner)| write_unwrapped(kind, inner, out)).is_some() {
        *has_wrapper = true;
        return Some(());
    }
    write_each(value, out, &mut |value, out| write_extended(value, out, has_wrapper))
}

/// It writes nothing where it gives `None`.
fn write_unwrapped(kind: &[u8], value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match (kind, value[0]) {
        (b"$numberInt" | b"$numberLong" | b"$numberDouble" | b"$numberDecimal", _) => write_number(value, out)?,
        (b"$oid" | b"$uuid" | b"$symbol" | b"$date", b'"') => out.extend_from_slice(value),
        (b"$date", _) => {
            let digits = only_member(value).map_or(Some(value), |(_, millis)| inside_quotes(millis))?;
            let moment = chrono::DateTime::from_timestamp_millis(str::from_utf8(digits).ok()?.parse().ok()?)?;
            let moment = Some(moment.naive_utc()).filter(|moment| in_range(moment.date()))?;
            out.extend_from_slice(format!("\"{}\"", iso(moment)).as_bytes());
        }
        (b"$binary", b'{') => out.extend_from_slice(members(value).find(|(key, _)| key == b"base64")?.1),
        _ => return None,
    }
    Some(())
}
