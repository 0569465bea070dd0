//! A cutter for the formats that give cells one by one. Their readers call back, so they run on a thread of their own.

mod block;
mod sheet;

use std::thread::JoinHandle;

use anyhow::Result;
use crossbeam_channel::Receiver;

pub use self::sheet::{Gathered, Region, Sheet, SheetGatherer};
use super::Cutter;
use crate::base::finding::Finding;
use crate::base::panics::contain_library;
use crate::input::Digest;
use crate::shape::Cut;

/// Returns false once nobody wants more.
pub type Deliver<'a> = dyn FnMut(Gathered) -> bool + 'a;

pub struct GatheringCutter {
    messages: Option<Receiver<Result<Gathered>>>,
    walker: Option<JoinHandle<()>>,
    findings: Vec<Finding>,
    digest: Option<Digest>,
}

impl GatheringCutter {
    pub fn start(
        findings: Vec<Finding>,
        walk: impl FnOnce(&mut Deliver) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let (sender, messages) = crossbeam_channel::bounded(2);
        let walker = std::thread::Builder::new().spawn(move || {
            if let Err(error) = contain_library(|| walk(&mut |message| sender.send(Ok(message)).is_ok())) {
                sender.send(Err(error)).ok();
            }
        })?;
        Ok(Self { messages: Some(messages), walker: Some(walker), findings, digest: None })
    }

    /// For a file that was read whole before its first cut.
    pub fn with_digest(mut self, digest: Digest) -> Self {
        self.digest = Some(digest);
        self
    }
}

impl Cutter for GatheringCutter {
    fn next(&mut self) -> Result<Option<Cut>> {
        for message in self.messages.iter().flatten() {
            match message? {
                Gathered::Cut(cut) => return Ok(Some(cut)),
                Gathered::Finding(finding) if !self.findings.contains(&finding) => self.findings.push(finding),
                Gathered::Finding(_) => {}
            }
        }
        Ok(None)
    }

    fn describe(&self) -> Vec<Finding> {
        self.findings.clone()
    }

    fn own_digest(&self) -> Option<Digest> {
        self.digest
    }

    fn drops_leading_rows(&self) -> bool {
        true
    }
}

impl Drop for GatheringCutter {
    /// Waits for a workbook to be put back, so that the load after a sample finds it.
    fn drop(&mut self) {
        self.messages = None;
        self.walker.take().map(JoinHandle::join);
    }
}
