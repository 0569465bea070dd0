//! The types of columns: those that the tap makes, those that it can write to, and the way from one to another.

use anyhow::Result;
use chrono_tz::Tz;

use super::session::Session;
use crate::value::Type;

const TYPES: [(Type, &str); 7] = [
    (Type::Integer, "bigint"),
    (Type::Number, "numeric"),
    (Type::String, "text"),
    (Type::Boolean, "boolean"),
    (Type::Date, "date"),
    (Type::DateTime, "timestamp with time zone"),
    (Type::Object, "jsonb"),
];
const DIGITS_OF_BIGINT: i32 = 19;

pub fn stored_type(kind: Type) -> Type {
    match kind {
        Type::Binary => Type::String,
        Type::Array => Type::Object,
        other => other,
    }
}

pub fn sql_type(kind: Type) -> &'static str {
    TYPES.iter().find(|(own, _)| *own == kind).map_or("text", |(_, name)| name)
}

/// The type of which a column holds every value exactly.
pub fn kind_of(sql_type: &str) -> Option<Type> {
    if let Some(digits) = sql_type.strip_prefix("numeric(").and_then(|rest| rest.strip_suffix(')')) {
        let (precision, scale) = digits.split_once(',')?;
        let (precision, scale): (i32, i32) = (precision.parse().ok()?, scale.parse().ok()?);
        return (scale >= 0 && precision - scale >= DIGITS_OF_BIGINT).then_some(Type::Integer);
    }
    match sql_type.rsplit('.').next()? {
        "character varying" | "citext" => Some(Type::String),
        "timestamp without time zone" | "timestamp(6) with time zone" => Some(Type::DateTime),
        "json" => Some(Type::Object),
        name => TYPES.iter().find(|(_, own)| *own == name).map(|(kind, _)| *kind),
    }
}

/// Each column's type, by its name. A domain counts as the type that it is made of.
pub fn of_table(session: &Session, name: &str) -> Result<foldhash::HashMap<String, String>> {
    let rows = session.query(
        "SELECT attname::text, CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) \
         ELSE format_type(atttypid, atttypmod) END FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid \
         WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped",
        &[&session.table(name)],
    )?;
    Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
}

/// It fails for a value that the new type would round, cut or read another way.
pub fn conversion(column: &str, from: Option<Type>, to: Type, zone: Tz) -> String {
    let (new, zone) = (sql_type(to), zone.name());
    let refusal = format!("('cannot convert ' || {column})::{new}");
    match (from, to) {
        (Some(Type::Integer), Type::Number) => column.to_owned(),
        (Some(Type::Number), Type::Integer) => {
            format!("CASE WHEN {column} = trunc({column}) THEN {column}::bigint ELSE {refusal} END")
        }
        (Some(Type::Date), Type::DateTime) => format!("{column}::timestamp AT TIME ZONE '{zone}'"),
        (Some(Type::DateTime), Type::Date) => {
            let local = format!("({column} AT TIME ZONE '{zone}')");
            format!("CASE WHEN {local} = date_trunc('day', {local}) THEN {local}::date ELSE {refusal} END")
        }
        (Some(Type::Date), Type::String) => format!("to_json({column}) #>> '{{}}'"),
        (Some(Type::DateTime), Type::String) => format!("replace(to_json({column}) #>> '{{}}', '+00:00', 'Z')"),
        (_, Type::Date) => {
            format!(r"CASE WHEN {column}::text ~ '^\d{{4}}-\d\d-\d\d$' THEN {column}::text::date ELSE {refusal} END")
        }
        (_, Type::DateTime) => {
            let starts = format!(r"WHEN {column}::text ~ '^\d{{4}}-\d\d-\d\d");
            let with_zone = format!(r"{starts}[ T][\d:.]+(Z|[+-][\d:]+)$' THEN {column}::text::timestamptz");
            let local = format!(r"{starts}([ T][\d:.]+)?$' THEN {column}::text::timestamp AT TIME ZONE '{zone}'");
            format!("CASE {with_zone} {local} ELSE {refusal} END")
        }
        _ => format!("{column}::text::{new}"),
    }
}
