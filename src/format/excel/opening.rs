//! Tells the kind of a workbook, checks that it is whole, and opens it with the reader for that kind.

use ::zip::ZipArchive;
use anyhow::{Context, Result, anyhow, ensure};
use calamine::{Reader, Xlsb, Xlsx};

use super::held;
use super::ods;
use super::parts;
use super::plain::PlainSheets;
use super::spreadsheet_ml::XmlBook;
use super::unread::Unread;
use super::xls::XlsBook;
use super::xlsb_formats;
use crate::base::error::describe;
use crate::base::file_error::is_past_limit;
use crate::base::panics::contain_library;
use crate::format::ReadOptions;
use crate::input::archive::zip;
use crate::input::{Keys, Limits, RandomAccess, Seekable};

pub enum Backend {
    Xls(XlsBook),
    Xlsx(Xlsx<Seekable>, Option<Box<PlainSheets>>, Box<Unread>),
    Xlsb(Xlsb<Seekable>, Option<Box<xlsb_formats::Formats>>),
    Ods(Vec<ods::Sheet>),
    Xml(XmlBook),
}

pub fn open(bytes: RandomAccess, options: &ReadOptions) -> Result<Backend> {
    match &bytes.read(0..2)?[..] {
        b"PK" => open_zipped(bytes, options.limits),
        b"\xD0\xCF" if is_locked(&bytes) => open_zipped(unlock(&bytes, &options.keys, options.limits)?, options.limits),
        b"\xD0\xCF" => Ok(Backend::Xls(XlsBook::open(bytes).map_err(damaged)?)),
        _ => Ok(Backend::Xml(XmlBook::open(&bytes, options)?)),
    }
}

pub fn damaged(error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    match describe(&error) {
        _ if is_past_limit(&error) => error,
        cause if cause.contains("password") => {
            anyhow!("it is password-protected, which can be opened only for xlsx and xlsb; save it as that")
        }
        cause => anyhow!("the workbook is cut off or damaged ({cause})"),
    }
}

/// calamine stops before the end of a part, which is where its checksum is compared.
fn check_parts(zip: &mut ZipArchive<Seekable>, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
    for index in 0..zip.len() {
        let name = String::from_utf8_lossy(zip.by_index_data(index)?.name_raw()).into_owned();
        let file_name = name.rsplit(['/', '\\']).next().unwrap_or_default().to_ascii_lowercase();
        let holds_data =
            ["sheet", "sharedstrings", "styles", "workbook"].iter().any(|start| file_name.starts_with(start))
                || name.contains("worksheets/");
        if holds_data && is_wanted(&name) {
            let mut part = zip.by_index(index).map_err(damaged)?;
            std::io::copy(&mut part, &mut std::io::sink()).context(name).map_err(damaged)?;
        }
    }
    Ok(())
}

fn open_zipped(bytes: RandomAccess, limits: Limits) -> Result<Backend> {
    let directory = zip::open_directory(bytes.clone(), limits)?;
    held::check(&mut directory.clone(), bytes.len(), limits)?;
    let reader = zip::with_agreeing_headers(bytes.clone(), &directory)?;
    let holds = |end: &[u8]| directory.file_names_raw().any(|name| name.to_ascii_lowercase().ends_with(end));
    if holds(b"workbook.bin") {
        check_parts(&mut directory.clone(), |_| true)?;
        let book = Xlsb::new(reader).map_err(damaged)?;
        let formats = xlsb_formats::Formats::read(directory, book.has_1904_epoch());
        return Ok(Backend::Xlsb(book, formats.map(Box::new)));
    }
    if holds(b"[content_types].xml") || holds(b"workbook.xml") {
        return open_xlsx(reader, directory);
    }
    ensure!(
        holds(b"content.xml"),
        "it is a zip archive and no workbook; only a file named *.zip is opened as an archive"
    );
    let sheets = ods::read(directory, bytes.len(), limits).map_err(damaged)?;
    let unfolded = sheets.iter().map(ods::Sheet::unfolded_bytes).fold(0, u64::saturating_add);
    limits.check_inflation(bytes.len(), unfolded)?;
    Ok(Backend::Ods(sheets))
}

fn open_xlsx(reader: Seekable, mut directory: ZipArchive<Seekable>) -> Result<Backend> {
    let part_of_sheet = parts::of_sheets(&mut directory);
    // Each of the two readers starts by reading all the shared strings.
    let (book, plain) = std::thread::scope(|scope| {
        let open_plain = || PlainSheets::open(directory.clone(), part_of_sheet.as_ref()?);
        let opening = scope.spawn(move || contain_library(|| Ok(open_plain())));
        (Xlsx::new(reader), opening.join().ok().and_then(Result::ok).flatten())
    });
    let book = book.map_err(damaged)?;
    ensure!(!book.sheets_metadata().is_empty(), "the workbook is damaged: it lists no sheet");
    // The fast lane has checked the strings, and checks each sheet as it reads it.
    check_parts(&mut directory, |part| plain.as_ref().is_none_or(|plain| !plain.checks(part)))?;
    let unread = Unread::new(directory, part_of_sheet.unwrap_or_default());
    Ok(Backend::Xlsx(book, plain.map(Box::new), Box::new(unread)))
}

/// An encrypted xlsx comes in the container of an xls.
fn is_locked(bytes: &RandomAccess) -> bool {
    matches!(Xlsx::new(Seekable::new(bytes.clone())), Err(calamine::XlsxError::Password))
}

#[cfg(feature = "encryption")]
fn unlock(bytes: &RandomAccess, keys: &Keys, limits: Limits) -> Result<RandomAccess> {
    let plain = RandomAccess::Memory(contain_library(|| super::locked::unlock(bytes, keys))?.into());
    // No row may leave before the whole has been checked.
    check_parts(&mut zip::open_directory(plain.clone(), limits)?, |_| true)?;
    Ok(plain)
}

#[cfg(not(feature = "encryption"))]
fn unlock(_: &RandomAccess, _: &Keys, _: Limits) -> Result<RandomAccess> {
    Err(crate::base::error::not_built_with("encryption").context("it is password-protected"))
}
