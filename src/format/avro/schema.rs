//! An Avro schema as a list of types that refer to each other by place, so that one may hold its own kind.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::format::columnar::scalars::decimal_type;
use crate::value::Type;

pub type TypeId = usize;

#[derive(Clone, Copy)]
pub enum Unit {
    Millis,
    Micros,
    Nanos,
}

/// What a whole number stands for.
#[derive(Clone, Copy)]
pub enum Count {
    Plain,
    Date,
    Time(Unit),
    Timestamp { unit: Unit, is_utc: bool },
}

/// What some bytes stand for.
#[derive(Clone, Copy)]
pub enum Content {
    Binary,
    Text,
    Decimal {
        precision: i64,
        scale: i16,
    },
    /// A decimal that holds its own scale.
    BigDecimal,
    Uuid,
    Duration,
}

pub enum AvroType {
    Null,
    Boolean,
    Whole(Count),
    Float,
    Double,
    /// With their number, if that is fixed.
    Bytes(Option<usize>, Content),
    Enum(Vec<String>),
    Array(TypeId),
    Map(TypeId),
    Record(Vec<(String, TypeId)>),
    Union(Vec<TypeId>),
}

#[derive(Default)]
pub struct Schema {
    pub types: Vec<AvroType>,
    pub root: TypeId,
    /// By their full names.
    named: HashMap<String, TypeId>,
}

fn count_of(logical: &str) -> Count {
    let unit = match logical.rsplit('-').next() {
        Some("millis") => Unit::Millis,
        Some("micros") => Unit::Micros,
        Some("nanos") => Unit::Nanos,
        _ => return if logical == "date" { Count::Date } else { Count::Plain },
    };
    match logical.rsplit_once('-').unwrap_or_default().0 {
        "time" => Count::Time(unit),
        "timestamp" => Count::Timestamp { unit, is_utc: true },
        "local-timestamp" => Count::Timestamp { unit, is_utc: false },
        _ => Count::Plain,
    }
}

/// The specification has a reader ignore a logical type that it does not know, or that is not valid.
fn content_of(json: &Value, size: Option<usize>) -> Content {
    let scale = json.get("scale").map_or(Some(0), |scale| i16::try_from(scale.as_i64()?).ok());
    match (json["logicalType"].as_str(), size, json["precision"].as_u64().zip(scale)) {
        (Some("decimal"), _, Some((precision, scale))) => {
            Content::Decimal { precision: precision.min(999) as i64, scale }
        }
        (Some("big-decimal"), None, _) => Content::BigDecimal,
        (Some("uuid"), Some(16), _) => Content::Uuid,
        (Some("duration"), Some(12), _) => Content::Duration,
        _ => Content::Binary,
    }
}

fn list<'a>(json: &'a Value, key: &str) -> Result<&'a Vec<Value>> {
    json[key].as_array().with_context(|| format!("a type has no list of {key}"))
}

fn text(json: &Value) -> Result<String> {
    Ok(json.as_str().context("a name is missing")?.to_owned())
}

impl Schema {
    pub fn parse(json: &[u8]) -> Result<Self> {
        let mut schema = Self::default();
        schema.root = schema.add(&serde_json::from_slice(json)?, "")?;
        Ok(schema)
    }

    fn add(&mut self, json: &Value, namespace: &str) -> Result<TypeId> {
        let kind = match json {
            Value::String(name) => name,
            Value::Array(choices) => {
                let choices = choices.iter().map(|choice| self.add(choice, namespace)).collect::<Result<_>>()?;
                return Ok(self.push(AvroType::Union(choices)));
            }
            _ => match json.get("type").context("a type is missing")? {
                Value::String(name) => name,
                inner => return self.add(inner, namespace),
            },
        };
        let own = match kind.as_str() {
            "null" => AvroType::Null,
            "boolean" => AvroType::Boolean,
            "int" | "long" => AvroType::Whole(count_of(json["logicalType"].as_str().unwrap_or_default())),
            "float" => AvroType::Float,
            "double" => AvroType::Double,
            "string" => AvroType::Bytes(None, Content::Text),
            "bytes" => AvroType::Bytes(None, content_of(json, None)),
            "array" => AvroType::Array(self.add(&json["items"], namespace)?),
            "map" => AvroType::Map(self.add(&json["values"], namespace)?),
            "record" | "error" | "enum" | "fixed" if json.is_object() => return self.add_named(kind, json, namespace),
            name => {
                let known = self.named.get(&format!("{namespace}.{name}")).or(self.named.get(name));
                return known.copied().with_context(|| format!("the type {name} is not defined"));
            }
        };
        Ok(self.push(own))
    }

    fn add_named(&mut self, kind: &str, json: &Value, outer_namespace: &str) -> Result<TypeId> {
        let name = text(&json["name"])?;
        let (namespace, name) =
            name.rsplit_once('.').unwrap_or((json["namespace"].as_str().unwrap_or(outer_namespace), &name));
        // Its place is taken first, since its fields may refer to it.
        let id = self.push(AvroType::Null);
        self.named.insert(if namespace.is_empty() { name.to_owned() } else { format!("{namespace}.{name}") }, id);
        self.types[id] = match kind {
            "enum" => AvroType::Enum(list(json, "symbols")?.iter().map(text).collect::<Result<_>>()?),
            "fixed" => {
                let Some(size) = json["size"].as_u64() else { bail!("the type {name} has no size") };
                let size = Some(size.try_into()?);
                AvroType::Bytes(size, content_of(json, size))
            }
            _ => {
                let mut fields = Vec::new();
                for field in list(json, "fields")? {
                    fields.push((text(&field["name"])?, self.add(&field["type"], namespace)?));
                }
                AvroType::Record(fields)
            }
        };
        Ok(id)
    }

    fn push(&mut self, own: AvroType) -> TypeId {
        self.types.push(own);
        self.types.len() - 1
    }

    /// The type itself or, of a union of null and one other, that other.
    pub fn unless_null(&self, id: TypeId) -> &AvroType {
        let is_null = |id: TypeId| matches!(self.types[id], AvroType::Null);
        match &self.types[id] {
            AvroType::Union(choices) => match choices[..] {
                [null, other] | [other, null] if is_null(null) => &self.types[other],
                _ => &self.types[id],
            },
            own => own,
        }
    }

    /// `None` where only the values can tell.
    pub fn declared_type(&self, id: TypeId) -> Option<Type> {
        Some(match self.unless_null(id) {
            AvroType::Null | AvroType::Union(_) | AvroType::Bytes(_, Content::Binary | Content::BigDecimal) => {
                return None;
            }
            &AvroType::Bytes(_, Content::Decimal { precision, scale }) => return decimal_type(precision, scale.into()),
            AvroType::Boolean => Type::Boolean,
            AvroType::Whole(Count::Plain) => Type::Integer,
            AvroType::Whole(Count::Date) => Type::Date,
            AvroType::Whole(Count::Timestamp { .. }) => Type::DateTime,
            AvroType::Float | AvroType::Double => Type::Number,
            AvroType::Whole(Count::Time(_)) | AvroType::Bytes(..) | AvroType::Enum(_) => Type::String,
            AvroType::Array(_) => Type::Array,
            AvroType::Map(_) | AvroType::Record(_) => Type::Object,
        })
    }
}
