//! The members of a tar archive as files.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{Archive, ListedMember, Span};
use crate::input::shared_copy::SharedCopy;
use crate::input::{Blob, Seekable};
use crate::store::spell;

const BLOCK: u64 = 512;
const DAMAGED: &str = "its tar data is cut off or damaged";

pub(super) struct Tar;

impl Archive for Tar {
    fn name_ends(&self) -> &'static [&'static str] {
        &[".tar", ".tgz", ".tbz2", ".tbz", ".txz", ".tzst"]
    }

    fn matches(&self, magic: &[u8]) -> bool {
        matches!(magic.get(257..263), Some(b"ustar\0" | b"ustar ")) && magic[..257].contains(&0)
    }

    fn list(&self, shared: &Arc<SharedCopy>, _: &Blob) -> Result<Vec<ListedMember>> {
        let bytes = shared.bytes()?;
        let mut archive = tar::Archive::new(Seekable::new(bytes.clone()));
        // An archive that was appended to holds a name twice, and the later one counts.
        let (mut spans, mut end) = (HashMap::new(), 0);
        for entry in archive.entries_with_seek().context(DAMAGED)? {
            let mut entry = entry.context(DAMAGED)?;
            let (kind, name) = (entry.header().entry_type(), spell(&entry.path_bytes()));
            let span = entry.raw_file_position()..entry.raw_file_position().saturating_add(entry.size());
            let mut records = entry.pax_extensions().ok().flatten().into_iter().flatten().flatten();
            let is_sparse = kind.is_gnu_sparse() || records.any(|record| record.key_bytes().starts_with(b"GNU.sparse"));
            ensure!(!is_sparse, "its member {name} is stored sparse; pack it without --sparse");
            ensure!(span.end <= bytes.len(), DAMAGED);
            end = span.end.next_multiple_of(BLOCK);
            // A link is only another name.
            if (kind.is_file() || kind.is_contiguous()) && !name.ends_with('/') {
                spans.insert(name.trim_start_matches("./").to_owned(), span);
            }
        }
        // Only the block of zeros shows that no member is missing.
        ensure!(end + BLOCK <= bytes.len(), DAMAGED);
        let mut spans: Vec<_> = spans.into_iter().collect();
        spans.sort_by_key(|(_, span)| span.start);
        let member = |(name, span): (String, std::ops::Range<u64>)| ListedMember {
            name,
            size: span.end - span.start,
            reader: Box::new(Span(Arc::clone(shared), span)),
        };
        Ok(spans.into_iter().map(member).collect())
    }
}
