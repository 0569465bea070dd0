//! What a value may lose on its way into its column, and how that is told.

use crate::base::error::excerpt;
use crate::schema::Column;
use crate::value::spelling::Question;
use crate::value::unit::Unit;

/// Why a value does not say all that its cell does. The cell's text is then rescued.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// The value has a harmless change.
    Altered(&'static str),
    /// A part of the value is lost.
    Damaged,
    /// The value is null. An answer to the question might have helped.
    Misfit(Option<Question>),
    /// The value is null, since the time zone has no such moment.
    NoSuchTime,
    /// The value is null, since its column is not counted in this unit.
    OtherUnit(Unit),
    /// The value is null, since among whole numbers it is more likely a code.
    Code,
    /// The value is null, since among percentages it may be a fraction or points.
    NoPercentSign,
    /// The value is null, since its year of two digits would lie far ahead.
    FarCentury,
    /// The value is null, since the destination has no room for a number in it.
    HugeNumber,
    /// The value is the likelier of two readings. It is counted in a warning, and nothing is rescued.
    Guessed(Guess),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guess {
    Century,
    FirstOfTwoTimes,
    /// A number with no percent sign, among percentages.
    Fraction,
    /// A key that the destination keeps to the microsecond.
    RoundedKey,
}

pub fn describe(Column { name, kind, unit, .. }: &Column, is_key: bool, text: &[u8], loss: Loss) -> String {
    let (column, value, kind) = (if is_key { "the key column" } else { "column" }, excerpt(text), kind.name());
    match loss {
        Loss::Altered(how) => format!("{column} {name}: {value} {how}"),
        Loss::Damaged => format!("{column} {name}: {value} holds a value that JSON cannot"),
        Loss::Misfit(Some(Question::Mark)) => {
            format!("{column} {name}: {value} may have another decimal mark (set decimal)")
        }
        Loss::Misfit(Some(Question::Order(_))) => {
            format!("{column} {name}: {value} may have day and month in another order (set date_order)")
        }
        Loss::NoSuchTime => {
            format!("{column} {name}: {value} is a time that the clocks skipped, or is out of range (see timezone)")
        }
        Loss::OtherUnit(own) => match unit {
            Some(unit) => {
                format!("{column} {name}: {value} is in {own}, and the column in {unit} (see schema_overrides)")
            }
            None => format!("{column} {name}: {value} is in {own}, and the column has no unit (see schema_overrides)"),
        },
        Loss::Code => format!("{column} {name}: {value} may be a code, and not a number (see schema_overrides)"),
        Loss::NoPercentSign => {
            format!("{column} {name}: {value} has no percent sign, as the others do (see schema_overrides)")
        }
        Loss::FarCentury => format!("{column} {name}: {value} may be in another century (set century_start)"),
        Loss::Guessed(Guess::Century) => {
            format!("{column} {name}: {value} may be a century earlier (set century_start)")
        }
        Loss::Guessed(Guess::FirstOfTwoTimes) => {
            format!("{column} {name}: {value} may be the later one (see timezone; only an offset in the file can tell)")
        }
        Loss::Guessed(Guess::Fraction) => {
            format!("{column} {name}: {value} may have lost its percent sign (see schema_overrides)")
        }
        Loss::Guessed(Guess::RoundedKey) => {
            format!("{column} {name}: {value} stays exact as a string (see schema_overrides)")
        }
        Loss::HugeNumber => format!("{column} {name}: {value} holds a number with more digits than the table can"),
        Loss::Misfit(None) => {
            format!("{column} {name}: {value} is no {kind} (see schema_overrides and null_values)")
        }
    }
}
