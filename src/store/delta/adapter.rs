//! A table's folder in the form that the kernel's engine reads and writes.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, UploadPart,
};

use super::Folder;
use crate::store::FileMeta;

/// It only spares a reader the listing of the whole log, which the folder has anyway. And it may change mid-read.
const HINT: &str = "_delta_log/_last_checkpoint";

#[derive(Clone)]
pub struct Adapter(pub Arc<Folder>);

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.shown())
    }
}

impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn describe(location: Path, file: &FileMeta) -> ObjectMeta {
    ObjectMeta {
        location,
        last_modified: file.modified.to_utc().and_utc(),
        size: file.size,
        e_tag: None,
        version: None,
    }
}

fn unused() -> Error {
    Error::NotSupported { source: "the tap neither copies nor deletes through the kernel".into() }
}

impl Adapter {
    /// The stores block.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Folder) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T> {
        let folder = Arc::clone(&self.0);
        let outcome =
            tokio::task::spawn_blocking(move || work(&folder).map_err(|error| folder.remember(&error))).await?;
        outcome.map_err(|error| Error::Generic { store: "the store", source: error.into() })
    }

    /// The kernel writes only checkpoints, of which a second is as good as the first.
    async fn store(&self, name: String, parts: Vec<PutPayload>) -> Result<PutResult> {
        let bytes: Vec<u8> = parts.into_iter().flatten().flatten().collect();
        self.run(move |folder| match name == HINT {
            true => folder.put(&name, folder.holding(&bytes)?),
            false => folder.put_new(&name, &bytes).map(drop),
        })
        .await?;
        Ok(PutResult { e_tag: None, version: None, extensions: Default::default() })
    }
}

#[async_trait]
impl ObjectStore for Adapter {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let name = location.to_string();
        let found = if name == HINT { None } else { self.run(move |folder| folder.find(&name)).await? };
        let file =
            found.ok_or_else(|| Error::NotFound { path: location.to_string(), source: "it is missing".into() })?;
        let range = match options.range {
            _ if options.head => 0..0,
            Some(range) => range
                .as_range(file.size)
                .map_err(|error| Error::Generic { store: "the store", source: error.into() })?,
            None => 0..file.size,
        };
        let (meta, wanted) = (describe(location.clone(), &file), range.clone());
        let bytes = Bytes::from(self.run(move |folder| folder.read_range(&file, wanted)).await?);
        let payload = GetResultPayload::Stream(stream::iter([Ok(bytes)]).boxed());
        Ok(GetResult { payload, meta, range, attributes: Default::default(), extensions: Default::default() })
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let start = prefix.map(|prefix| format!("{prefix}/")).unwrap_or_default();
        let files = self.0.listed(&start).into_iter();
        stream::iter(files.map(|(name, file)| Ok(describe(Path::parse(name)?, &file)))).boxed()
    }

    async fn put_opts(&self, location: &Path, payload: PutPayload, _: PutOptions) -> Result<PutResult> {
        self.store(location.to_string(), vec![payload]).await
    }

    async fn put_multipart_opts(&self, location: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(Upload { adapter: self.clone(), name: location.to_string(), parts: Vec::new() }))
    }

    fn delete_stream(&self, _: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        stream::iter([Err(unused())]).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        Err(unused())
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        Err(unused())
    }
}

#[derive(Debug)]
struct Upload {
    adapter: Adapter,
    name: String,
    parts: Vec<PutPayload>,
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        self.parts.push(data);
        Box::pin(std::future::ready(Ok(())))
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.adapter.store(self.name.clone(), std::mem::take(&mut self.parts)).await
    }

    async fn abort(&mut self) -> Result<()> {
        Ok(())
    }
}
