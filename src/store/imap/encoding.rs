//! Undoes a part's transfer encoding, as leniently as RFC 2045 asks.

use std::sync::LazyLock;

use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use regex::bytes::{Captures, Regex};

use crate::base::file_error::{ErrorKind, FileError};
use crate::store::TransferEncoding;

static EQUALS_SIGN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"=([[:xdigit:]]{2}|[ \t]*\r?\n|$)?").expect("a valid pattern"));

impl TransferEncoding {
    pub(super) fn named(name: &str) -> Self {
        match name.trim().to_ascii_lowercase().as_str() {
            "7bit" | "8bit" | "binary" | "" => Self::None,
            "base64" => Self::Base64,
            "quoted-printable" => Self::QuotedPrintable,
            _ => Self::Unknown(name.to_owned()),
        }
    }
}

pub fn decode(mut bytes: Vec<u8>, encoding: &TransferEncoding) -> Result<Vec<u8>, FileError> {
    let (decoded, name) = match encoding {
        TransferEncoding::None => return Ok(bytes),
        TransferEncoding::Base64 => {
            let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
            // Some programs pad each line. But words after the padding, such as a mailing list's footer, are no data.
            let is_footer =
                |rest: &[u8]| rest.trim_ascii().iter().any(|byte| !is_base64(byte) && !b"\r\n".contains(byte));
            if let Some(end) = memchr::memrchr(b'=', &bytes).filter(|&end| is_footer(&bytes[end..])) {
                bytes.truncate(end);
            }
            bytes.retain(is_base64);
            bytes.resize(bytes.len().next_multiple_of(4), b'=');
            (base64_decode(&bytes), "base64")
        }
        TransferEncoding::QuotedPrintable => {
            // One that starts no escape stands for itself.
            let mend = |found: &Captures| if found.get(1).is_some() { found[0].to_vec() } else { b"=3D".to_vec() };
            (quoted_printable_decode(&EQUALS_SIGN.replace_all(&bytes, mend)), "quoted-printable")
        }
        TransferEncoding::Unknown(name) => (None, name.as_str()),
    };
    decoded.ok_or_else(|| FileError::new(ErrorKind::Data, format!("its mail encoding, {name}, cannot be undone")))
}
