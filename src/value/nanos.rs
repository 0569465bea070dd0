//! Moments of files and of runs.

use anyhow::{Context, Result};
use chrono::{DateTime, NaiveDateTime};
use chrono_tz::Tz;

use super::temporal::{Moment, USUAL_CENTURY_START, nanos_of, to_utc};

const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;

/// Nanoseconds since 1970. Moments before 1678 or after 2261 saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Nanos(pub i64);

impl Nanos {
    pub fn now() -> Self {
        Self::from(std::time::SystemTime::now())
    }

    pub fn new(seconds: i64, nanos: i64) -> Self {
        Self(seconds.saturating_mul(SECOND).saturating_add(nanos))
    }

    pub fn from_utc(utc: NaiveDateTime) -> Self {
        Self::new(utc.and_utc().timestamp(), utc.and_utc().timestamp_subsec_nanos().into())
    }

    /// An ISO date or date-time; with no offset it is in UTC.
    pub fn parse(text: &str) -> Result<Self> {
        let read = |moment: Moment| {
            let utc = to_utc(moment.day.under(None)?, moment.clock, Tz::UTC)?.utc;
            let nanos = nanos_of(moment.clock.unwrap_or_default().fraction);
            Some(Self::new(utc.and_utc().timestamp(), nanos.into()))
        };
        Moment::parse(text.trim().as_bytes(), USUAL_CENTURY_START)
            .and_then(read)
            .with_context(|| format!("\"{text}\" is not a moment such as 2025-01-15T00:00:00Z"))
    }

    /// Cut to microseconds, which is what warehouses keep.
    pub fn to_utc(self) -> NaiveDateTime {
        DateTime::from_timestamp_micros(self.0.div_euclid(1000)).unwrap_or_default().naive_utc()
    }

    pub fn minus_seconds(self, seconds: u32) -> Self {
        Self(self.0.saturating_sub(i64::from(seconds) * SECOND))
    }

    pub fn minus_days(self, days: u32) -> Self {
        Self(self.0.saturating_sub(i64::from(days).saturating_mul(DAY)))
    }

    pub fn seconds(self) -> i64 {
        self.0.div_euclid(SECOND)
    }

    /// Whole days since 1970.
    pub fn day(self) -> u16 {
        (self.0 / DAY).clamp(0, u16::MAX.into()) as u16
    }
}

impl From<std::time::SystemTime> for Nanos {
    fn from(time: std::time::SystemTime) -> Self {
        let nanos = |span: std::time::Duration| i64::try_from(span.as_nanos()).unwrap_or(i64::MAX);
        Self(time.duration_since(std::time::UNIX_EPOCH).map_or_else(|before| -nanos(before.duration()), nanos))
    }
}
