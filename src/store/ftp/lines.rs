//! The lines of a listing: MLSD's facts, or what LIST prints for people on Unix and Windows.

use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use regex::bytes::Regex;

use crate::value::Nanos;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    File,
    Folder,
    /// A link, or an entry of no stated type.
    Unknown,
    /// A pipe, a device, a heading, or the folder itself.
    Other,
}

#[derive(Debug, PartialEq)]
pub struct Line<'a> {
    pub kind: Kind,
    pub name: &'a [u8],
    pub size: Option<u64>,
    pub modified: Option<Nanos>,
}

/// `20250115083000`, with any fraction dropped.
pub fn parse_time(text: &str) -> Option<Nanos> {
    NaiveDateTime::parse_from_str(text.get(..14)?, "%Y%m%d%H%M%S").ok().map(Nanos::from_utc)
}

pub fn fact<'a>(facts: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = facts.split([';', '\n']).filter_map(|fact| fact.trim().split_once('='));
    pairs.find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}

pub fn of_mlsd(line: &[u8]) -> Option<Line<'_>> {
    // A fact may hold a space, as a link's target or a group's name does.
    let end = if line.starts_with(b" ") { 0 } else { memchr::memmem::find(line, b"; ")? + 1 };
    let facts = String::from_utf8_lossy(&line[..end]).to_ascii_lowercase();
    let kind = match fact(&facts, "type") {
        Some("file") => Kind::File,
        Some("dir") => Kind::Folder,
        Some(other) if !other.contains("link") && other != "unknown" => Kind::Other,
        _ => Kind::Unknown,
    };
    let size = fact(&facts, "size").and_then(|size| size.parse().ok());
    Some(Line { kind, name: &line[end + 1..], size, modified: fact(&facts, "modify").and_then(parse_time) })
}

pub fn of_list(line: &[u8], now: NaiveDateTime) -> Option<Line<'_>> {
    if line.starts_with(b"total ") {
        return Some(Line { kind: Kind::Other, name: line, size: None, modified: None });
    }
    of_unix(line, now).or_else(|| of_windows(line))
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap_or_default()
}

/// Owners and groups may be missing or hold spaces, so the size is known by the date that follows it.
fn of_unix(line: &[u8], now: NaiveDateTime) -> Option<Line<'_>> {
    static UNIX: LazyLock<Regex> = LazyLock::new(|| {
        let day = r"[^\s\d]\S* +\d\d?|\d\d?\.? +[^\s\d]\S*|\d{4}-\d\d-\d\d";
        let pattern = format!(
            r"(?s-u)^(\S)\S{{9,}} +\S+ .*?\b(\d+) +({day})(?: +(\d\d?:\d\d)(?::\d\d)?| (\d{{4}}) | +(\d{{4}})) (.+)$"
        );
        Regex::new(&pattern).expect("a valid pattern")
    });
    let found = UNIX.captures(line)?;
    let mut name = found.get(7)?.as_bytes();
    let kind = match found[1][0] {
        b'-' => Kind::File,
        b'd' => Kind::Folder,
        b'l' => {
            name = &name[..memchr::memmem::find(name, b" -> ").unwrap_or(name.len())];
            Kind::Unknown
        }
        b'?' => Kind::Unknown,
        _ => Kind::Other,
    };
    let day_in = |year: i32| {
        let (day, dated) = (text(&found[3]), format!("{} {year}", text(&found[3])));
        let mut days = ["%b %d %Y", "%d %b %Y"].into_iter().map(|format| NaiveDate::parse_from_str(&dated, format));
        day.parse::<NaiveDate>().ok().or_else(|| days.find_map(Result::ok))
    };
    let modified = match found.get(4).map(|time| NaiveTime::parse_from_str(text(time.as_bytes()), "%H:%M")) {
        // A time stands in the place of the year for the last six months.
        Some(time) => [now.year(), now.year() - 1]
            .into_iter()
            .filter_map(|year| Some(day_in(year)?.and_time(time.ok()?)))
            .find(|moment| *moment <= now + TimeDelta::days(1)),
        None => day_in(text(found.get(5).or(found.get(6))?.as_bytes()).parse().ok()?).map(NaiveDateTime::from),
    };
    Some(Line { kind, name, size: text(&found[2]).parse().ok(), modified: modified.map(Nanos::from_utc) })
}

fn of_windows(line: &[u8]) -> Option<Line<'_>> {
    static WINDOWS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s-u)^([\d/.-]{8,10} +\d\d?:\d\d(?: ?[AP]M)?) +(?:(<\w+>) +|([\d,]+) )(.+)$")
            .expect("a valid pattern")
    });
    let found = WINDOWS.captures(line)?;
    let formats = ["%m-%d-%y %I:%M %p", "%m-%d-%Y %I:%M %p", "%m-%d-%y %H:%M", "%m-%d-%Y %H:%M", "%Y-%m-%d %H:%M"];
    let modified = formats.into_iter().find_map(|format| NaiveDateTime::parse_from_str(text(&found[1]), format).ok());
    let kind = match found.get(2).map(|kind| kind.as_bytes()) {
        None => Kind::File,
        Some(b"<DIR>") => Kind::Folder,
        Some(_) => Kind::Unknown,
    };
    let size = found.get(3).and_then(|size| text(size.as_bytes()).replace(',', "").parse().ok());
    Some(Line { kind, name: found.get(4)?.as_bytes(), size, modified: modified.map(Nanos::from_utc) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn list_lines_of_real_servers() {
        let now = "2025-02-01T00:00:00".parse().unwrap();
        let (recent, last_year, old) = (Some("20250115083000"), Some("20241224083000"), Some("20230105000000"));
        for (line, kind, name, size, time) in [
            (
                "-rw-r--r--    1 ann      staff          12 Jan 15 08:30 a b.csv",
                Kind::File,
                "a b.csv",
                Some(12),
                recent,
            ),
            (
                "-rw-r--r--+   1 ann      domain users   12 Dec 24 08:30  a.csv ",
                Kind::File,
                " a.csv ",
                Some(12),
                last_year,
            ),
            (
                "-rw-r--r--    1 ann                    12 Jan  5  2023 1 Jan 2 2020 x",
                Kind::File,
                "1 Jan 2 2020 x",
                Some(12),
                old,
            ),
            ("-rw-r--r--    1 0        5           1234 Jan 05 2023  a.csv", Kind::File, "a.csv", Some(1234), old),
            ("-rw-r--r--. 1 ann ann 12 2025-01-15 08:30 a.csv", Kind::File, "a.csv", Some(12), recent),
            ("-rw-r--r-- 1 ann ann 12 15 Jan 08:30 a.csv", Kind::File, "a.csv", Some(12), recent),
            ("-rw-r--r-- 1 ann ann 12 Mär 15 08:30 a.csv", Kind::File, "a.csv", Some(12), None),
            ("drwxr-sr-t    2 ann      staff        4096 Jan 15 08:30 in", Kind::Folder, "in", Some(4096), recent),
            ("lrwxrwxrwx    1 ann      staff           5 Jan 15 08:30 b -> a.csv", Kind::Unknown, "b", Some(5), recent),
            ("prw-r--r--    1 ann      staff           0 Jan 15 08:30 pipe", Kind::Other, "pipe", Some(0), recent),
            ("crw-rw-rw-    1 root     root       1,   3 Jan 15 08:30 null", Kind::Other, "null", Some(3), recent),
            ("01-15-25  08:30AM                   12 a b.csv", Kind::File, "a b.csv", Some(12), recent),
            ("01-15-2025  08:30AM                1,234 a.csv", Kind::File, "a.csv", Some(1234), recent),
            ("01-15-2025  08:30       <DIR>          in", Kind::Folder, "in", None, recent),
        ] {
            let wanted = Line { kind, name: name.as_bytes(), size, modified: time.and_then(parse_time) };
            assert_eq!(of_list(line.as_bytes(), now), Some(wanted), "{line}");
        }
        assert_eq!(of_list(b"ls: cannot open directory", now), None);
    }

    #[test]
    fn mlsd_lines() {
        let line = of_mlsd(b"Type=file;Size=12;UNIX.group=domain users;Modify=20250115083000.123; a; b.csv").unwrap();
        assert_eq!((line.kind, line.name, line.size), (Kind::File, &b"a; b.csv"[..], Some(12)));
        assert_eq!(line.modified, parse_time("20250115083000"));
        let kinds = [&b"type=OS.unix=slink:/a b; c"[..], b"type=OS.unix=fifo; p", b"type=cdir; /in", b" bare"];
        assert_eq!(
            kinds.map(|line| of_mlsd(line).unwrap().kind),
            [Kind::Unknown, Kind::Other, Kind::Other, Kind::Unknown]
        );
    }
}
