//! The members of a tar archive as files.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{Archive, ListedMember, Span};
use crate::input::shared_copy::SharedCopy;
use crate::input::{Blob, Limits, Seekable, blame};
use crate::store::spell;

const BLOCK: u64 = 512;
const DAMAGED: &str = "its tar data is cut off or damaged";
const LONGEST_NAME: usize = 64 << 10;

pub(super) struct Tar;

/// Counts what the library reads. It seeks past the members' content, and holds all the rest in memory.
struct Headers {
    file: Seekable,
    read: u64,
    stored: u64,
    limits: Limits,
}

impl Read for Headers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.read += count as u64;
        self.limits.check_in_memory(self.stored, self.read)?;
        Ok(count)
    }
}

impl Seek for Headers {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

impl Archive for Tar {
    fn name_ends(&self) -> &'static [&'static str] {
        &[".tar", ".tgz", ".tbz2", ".tbz", ".txz", ".tzst"]
    }

    fn matches(&self, magic: &[u8]) -> bool {
        matches!(magic.get(257..263), Some(b"ustar\0" | b"ustar ")) && magic[..257].contains(&0)
    }

    fn list(&self, shared: &Arc<SharedCopy>, archive: &Blob, limits: Limits) -> Result<Vec<ListedMember>> {
        let bytes = shared.bytes()?;
        let mut archive =
            tar::Archive::new(Headers { file: Seekable::new(bytes.clone()), read: 0, stored: archive.size(), limits });
        // An archive that was appended to holds a name twice, and the later one counts.
        let (mut spans, mut end) = (HashMap::new(), 0);
        for entry in archive.entries_with_seek().context(DAMAGED)? {
            let mut entry = entry.map_err(|error| blame("tar", error))?;
            ensure!(entry.path_bytes().len() <= LONGEST_NAME, "a member's name is past the limit of 64 KiB");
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
