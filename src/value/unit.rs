//! What an amount is counted in: a currency, or percent.

use std::fmt;
use std::ops::BitOr;

use serde::{Deserialize, Serialize};

/// An ISO 4217 code, or a sign that several currencies share, padded with spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Unit([u8; 3]);

/// Today's codes, and some that have been withdrawn lately.
const CODES: &str = "\
    AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN BZD CAD CDF CHF \
    CLP CNH CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF GTQ GYD HKD HNL \
    HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD \
    MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR \
    RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH \
    UGX USD UYU UZS VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG ";

/// Each sign with its unit. A currency's first sign is the one that describes it.
const SIGNS: [(&str, Unit); 48] = {
    const fn sign(text: &'static str, unit: &[u8; 3]) -> (&'static str, Unit) {
        (text, Unit(*unit))
    }
    [
        sign("$", b"$  "),
        sign("€", b"EUR"),
        sign("%", b"%  "),
        sign("£", b"GBP"),
        sign("¥", b"\xC2\xA5 "),
        sign("₹", b"INR"),
        sign("US$", b"USD"),
        sign("R$", b"BRL"),
        sign("CA$", b"CAD"),
        sign("C$", b"CAD"),
        sign("A$", b"AUD"),
        sign("AU$", b"AUD"),
        sign("NZ$", b"NZD"),
        sign("HK$", b"HKD"),
        sign("S$", b"SGD"),
        sign("MX$", b"MXN"),
        sign("NT$", b"TWD"),
        sign("円", b"JPY"),
        sign("元", b"CNY"),
        sign("RMB", b"CNY"),
        sign("₩", b"KRW"),
        sign("원", b"KRW"),
        sign("₽", b"RUB"),
        sign("руб", b"RUB"),
        sign("₴", b"UAH"),
        sign("грн", b"UAH"),
        sign("₺", b"TRY"),
        sign("TL", b"TRY"),
        sign("₪", b"ILS"),
        sign("₫", b"VND"),
        sign("฿", b"THB"),
        sign("₱", b"PHP"),
        sign("₦", b"NGN"),
        sign("₸", b"KZT"),
        sign("zł", b"PLN"),
        sign("Kč", b"CZK"),
        sign("Ft", b"HUF"),
        sign("lei", b"RON"),
        sign("лв", b"BGN"),
        sign("Fr", b"CHF"),
        sign("SFr", b"CHF"),
        sign("Rp", b"IDR"),
        sign("RM", b"MYR"),
        sign("R", b"ZAR"),
        sign("Euro", b"EUR"),
        sign("kr", b"kr "),
        sign("Kr", b"kr "),
        sign("Rs", b"Rs "),
    ]
};

impl Unit {
    pub const DOLLAR: Self = Self(*b"$  ");
    pub const EURO: Self = Self(*b"EUR");
    pub const PERCENT: Self = Self(*b"%  ");

    /// An abbreviation may end in a point.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if let Ok(code) = <[u8; 3]>::try_from(text) {
            let codes = CODES.as_bytes().as_chunks::<4>().0;
            if code[0].is_ascii_uppercase() && codes.binary_search(&[code[0], code[1], code[2], b' ']).is_ok() {
                return Some(Self(code));
            }
        }
        let text = text.strip_suffix(b".").unwrap_or(text);
        SIGNS.iter().find(|(sign, _)| sign.as_bytes() == text).map(|(_, unit)| *unit)
    }

    fn name(&self) -> &str {
        str::from_utf8(self.0.trim_ascii_end()).unwrap_or_default()
    }

    /// For a column's `description`.
    pub fn description(self) -> String {
        match self {
            Self::PERCENT => "Percentages as fractions: 4.5% is 0.045".to_owned(),
            currency => format!("Amounts in {currency}"),
        }
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match SIGNS.iter().find(|(_, unit)| unit == self).filter(|(sign, _)| *sign != self.name()) {
            Some((sign, _)) => write!(out, "{} ({sign})", self.name()),
            None => out.write_str(self.name()),
        }
    }
}

impl From<Unit> for String {
    fn from(unit: Unit) -> Self {
        unit.name().to_owned()
    }
}

impl TryFrom<String> for Unit {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::parse(name.as_bytes()).ok_or_else(|| format!("\"{name}\" is no currency"))
    }
}

/// The first two units that some values have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Units {
    pub first: Option<Unit>,
    pub second: Option<Unit>,
}

impl Units {
    pub const NONE: Self = Self::of(None);

    pub const fn of(unit: Option<Unit>) -> Self {
        Self { first: unit, second: None }
    }
}

impl BitOr for Units {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        let first = self.first.or(other.first);
        let second = [self.second, other.first, other.second].into_iter().flatten().find(|&unit| Some(unit) != first);
        Self { first, second }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_reads_back_from_its_saved_name() {
        for text in CODES.split_whitespace().chain(SIGNS.map(|(sign, _)| sign)) {
            let unit = Unit::parse(text.as_bytes()).expect(text);
            assert_eq!(Unit::try_from(String::from(unit)), Ok(unit));
        }
    }
}
