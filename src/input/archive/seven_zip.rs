//! The members of a 7z archive as files. They are packed as one, so all are unpacked once, when the first is read.

use std::sync::Arc;

use anyhow::Result;

use super::{Archive, ListedMember};
use crate::input::shared_copy::SharedCopy;
use crate::input::{Blob, Limits};

pub(super) struct SevenZip;

impl Archive for SevenZip {
    fn name_ends(&self) -> &'static [&'static str] {
        &[".7z"]
    }

    fn matches(&self, magic: &[u8]) -> bool {
        magic.starts_with(b"7z\xBC\xAF\x27\x1C")
    }

    #[cfg(feature = "7z")]
    fn list(&self, bytes: &Arc<SharedCopy>, archive: &Blob, limits: Limits) -> Result<Vec<ListedMember>> {
        // 7-Zip's strongest setting has a dictionary of 256 MiB.
        let memory_kib = (limits.most_in_memory(archive.size()) / 1024 * 2).try_into().unwrap_or(usize::MAX);
        unpacking::list(bytes, &archive.keys, memory_kib)
    }

    #[cfg(not(feature = "7z"))]
    fn list(&self, _: &Arc<SharedCopy>, _: &Blob, _: Limits) -> Result<Vec<ListedMember>> {
        Err(crate::base::error::not_built_with("7z"))
    }
}

#[cfg(feature = "7z")]
mod unpacking {
    use std::sync::Arc;

    use anyhow::{Result, anyhow, ensure};
    use sevenz_rust2::{ArchiveReader, Error, Password};

    use crate::base::file_error::FileError;
    use crate::base::panics::contain_library;
    use crate::input::archive::{ListedMember, Span};
    use crate::input::shared_copy::SharedCopy;
    use crate::input::{Keys, RandomAccess, Seekable};

    fn explain(error: Error, keys: &Keys) -> anyhow::Error {
        match error {
            Error::Io(error, _) | Error::MaybeBadPassword(error)
                if error.get_ref().is_some_and(|inner| inner.is::<FileError>()) =>
            {
                error.into()
            }
            Error::PasswordRequired | Error::MaybeBadPassword(_) => keys.refusal(),
            Error::UnsupportedCompressionMethod(method) => {
                anyhow!("it is packed with the 7z method {method}; repack it with LZMA2")
            }
            Error::MaxMemLimited { .. } => {
                anyhow!("unpacking it takes too much memory (max_inflate_ratio); repack it with a smaller dictionary")
            }
            _ if keys.password.is_some() => keys.refusal(),
            _ => anyhow!("its 7z data is cut off or damaged"),
        }
    }

    fn open(bytes: &SharedCopy, keys: &Keys, memory_kib: usize) -> Result<ArchiveReader<Seekable>> {
        let password = keys.password.as_deref().map_or_else(Password::empty, Password::from);
        let reader = ArchiveReader::new_with_memory_limit(Seekable::new(bytes.bytes()?), password, memory_kib);
        reader.map_err(|error| explain(error, keys))
    }

    /// The members one after another. The library has checked each one's checksum.
    fn unpack(bytes: &SharedCopy, keys: &Keys, memory_kib: usize, size: u64) -> Result<RandomAccess> {
        let (mut reader, mut spooler) = (open(bytes, keys, memory_kib)?, RandomAccess::spooler());
        // With more it holds whole blocks in memory.
        reader.set_thread_count(1);
        let outcome = reader.for_each_entries(|_, content| Ok(spooler.push_all(content).map(|()| true)?));
        outcome.map_err(|error| explain(error, keys))?;
        ensure!(spooler.len() == size, "its 7z data is cut off or damaged");
        Ok(spooler.finish())
    }

    pub fn list(bytes: &Arc<SharedCopy>, keys: &Arc<Keys>, memory_kib: usize) -> Result<Vec<ListedMember>> {
        const LINK: u32 = 0o12;
        let reader = open(bytes, keys, memory_kib)?;
        let entries = &reader.archive().files;
        let size = entries.iter().map(|entry| entry.size).fold(0, u64::saturating_add);
        let (bytes, keys) = (Arc::clone(bytes), Arc::clone(keys));
        let unpacked = SharedCopy::new(move || contain_library(|| unpack(&bytes, &keys, memory_kib, size)));
        let (mut members, mut end) = (Vec::new(), 0u64);
        for entry in entries {
            let span = end..end.saturating_add(entry.size);
            end = span.end;
            if !entry.is_directory && !entry.is_anti_item && entry.windows_attributes >> 28 != LINK {
                let (name, reader) = (entry.name.replace('\\', "/"), Box::new(Span(Arc::clone(&unpacked), span)));
                members.push(ListedMember { name, size: entry.size, reader });
            }
        }
        Ok(members)
    }
}
