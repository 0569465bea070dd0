//! The types that a column can have.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Type {
    #[default]
    String,
    Integer,
    Number,
    Boolean,
    Date,
    DateTime,
    Object,
    Array,
    /// A string of base64.
    Binary,
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::Date => "date",
            Self::DateTime => "date-time",
            Self::Object => "object",
            Self::Array => "array",
            Self::Binary => "binary",
        }
    }

    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Integer | Self::Number)
    }

    /// The narrowest type that holds the values of both.
    pub fn widen(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Integer, Self::Number) | (Self::Number, Self::Integer) => Self::Number,
            (Self::Date, Self::DateTime) | (Self::DateTime, Self::Date) => Self::DateTime,
            (Self::Binary, _) | (_, Self::Binary) => Self::Binary,
            _ => Self::String,
        }
    }

    pub fn from_json_schema(types: &[String], format: Option<&str>) -> Option<Self> {
        let named = |name: &str| serde_json::from_value::<Self>(name.into()).ok().filter(|&kind| kind != Self::Binary);
        let kinds = types.iter().filter(|name| *name != "null").map(|name| named(name)).collect::<Option<Vec<_>>>()?;
        match (kinds.into_iter().reduce(Self::widen)?, format.and_then(named)) {
            (Self::String, Some(temporal @ (Self::Date | Self::DateTime))) => Some(temporal),
            (kind, _) => Some(kind),
        }
    }

    pub fn to_json_schema(self, nullable: bool) -> Value {
        let (base, mut schema) = match self {
            Self::Date | Self::DateTime => ("string", json!({"type": null, "format": self.name()})),
            Self::Binary => ("string", json!({"type": null, "contentEncoding": "base64"})),
            Self::Object => ("object", json!({"type": null, "additionalProperties": true})),
            other => (other.name(), json!({})),
        };
        schema["type"] = if nullable { json!([base, "null"]) } else { json!([base]) };
        schema
    }
}
