//! How many digits a column has room for, in the files whose types have a size.

use serde::{Deserialize, Serialize};

use crate::value::Type;

/// What 64 and 128 bits hold.
const SHORT_DECIMAL: u32 = 18;
const LONG_DECIMAL: u32 = 38;
/// A short decimal is chosen only if its values may grow a thousandfold in it.
const HEADROOM: u32 = 3;
/// More than this many decimals come from floats, whose digits vary from value to value.
const FEW_DECIMALS: u32 = 9;
const FLOAT_DECIMALS: u32 = 22;
const MICROSECOND_DIGITS: u32 = 6;

/// The most digits before the point and after it. A date-time has only those after its second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Digits {
    pub whole: u32,
    pub fraction: u32,
    /// Its source has binary floats, and the destination has a type for those.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_float: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    /// The type's own, which has no size to choose.
    Usual,
    Decimal {
        precision: u32,
        scale: u32,
    },
    Float,
    /// No other type holds all the digits.
    Text,
}

impl Digits {
    pub const FLOAT: Self = Self { whole: 0, fraction: 0, is_float: true };
    /// More than any type of number has room for.
    pub const ANY: Self = Self { whole: u32::MAX, fraction: 0, is_float: false };

    pub fn max(self, other: Self) -> Self {
        Self {
            whole: self.whole.max(other.whole),
            fraction: self.fraction.max(other.fraction),
            is_float: self.is_float,
        }
    }

    pub fn storage(self, kind: Type) -> Storage {
        let Self { whole, fraction, is_float } = self;
        match kind {
            Type::Number if whole.saturating_add(fraction) > LONG_DECIMAL => Storage::Text,
            Type::Number if is_float => Storage::Float,
            Type::Number if whole + HEADROOM + fraction <= SHORT_DECIMAL && fraction <= FEW_DECIMALS => {
                Storage::Decimal { precision: SHORT_DECIMAL, scale: fraction }
            }
            Type::Number if fraction > FEW_DECIMALS => Storage::Decimal {
                precision: LONG_DECIMAL,
                scale: fraction.max(FLOAT_DECIMALS.min(LONG_DECIMAL - whole)),
            },
            Type::Number => Storage::Decimal { precision: LONG_DECIMAL, scale: fraction },
            Type::DateTime if fraction > MICROSECOND_DIGITS => Storage::Text,
            _ => Storage::Usual,
        }
    }
}

impl Storage {
    pub fn holds(self, digits: Digits) -> bool {
        match self {
            Self::Usual => digits.fraction <= MICROSECOND_DIGITS,
            Self::Decimal { precision, scale } => digits.fraction <= scale && digits.whole <= precision - scale,
            Self::Float | Self::Text => true,
        }
    }

    pub fn name(self, kind: Type) -> String {
        match self {
            Self::Usual => kind.name().to_owned(),
            Self::Decimal { precision, scale } => format!("decimal({precision}, {scale})"),
            Self::Float => "double".to_owned(),
            Self::Text => "text".to_owned(),
        }
    }
}
