//! Large blocks into a Linux pipe, which costs as much as making them unless it is done with care.

use std::fs::{self, File};
use std::io::{self, Write};
use std::time::Duration;

use memmap2::{Advice, MmapMut};
use rustix::fs::OFlags;
use rustix::pipe::{IoSliceRaw, SpliceFlags};

/// A larger pipe means far fewer switches between the tap and its target.
const PIPE_BYTES: usize = 1 << 20;
const HUGE_PAGE_BYTES: usize = 2 << 20;
/// Fewer bytes are not worth a huge page.
const LEAST_TO_LEND: usize = 64 << 10;

/// A plain write has the kernel allocate, clear, account for and free a page for every 4 KiB. This copies the bytes to
/// a huge page instead, and lends that to the pipe.
pub struct Pipe {
    file: File,
    capacity: usize,
    can_lend: bool,
    page: Option<HugePage>,
    full_page: Option<HugePage>,
}

impl Pipe {
    /// Gives the file back if it is no pipe.
    pub fn new(file: File) -> Result<Self, File> {
        let Ok(capacity) = rustix::pipe::fcntl_setpipe_size(&file, PIPE_BYTES) else { return Err(file) };
        let is_write_end = rustix::fs::fcntl_getfl(&file).is_ok_and(|flags| flags.contains(OFlags::WRONLY));
        // Some sandboxes forbid the call.
        let can_lend = is_write_end && has_huge_pages() && lend(&file, Lent(&[])).is_ok();
        Ok(Self { file, capacity, can_lend, page: None, full_page: None })
    }

    /// A write to a full pipe wakes for every few pages that the target reads, and the two then fight over the pipe's
    /// lock. So this gives a fast target a moment to make room. Returns the part of `bytes` to write.
    fn wait_for_room<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        const MOST_PAUSES: usize = 8;
        const PAUSE: Duration = Duration::from_micros(100);
        let part = &bytes[..bytes.len().min(self.capacity / 4 * 3)];
        for _ in 0..MOST_PAUSES {
            let unread = rustix::io::ioctl_fionread(&self.file).unwrap_or(0) as usize;
            if unread + part.len() < self.capacity {
                break;
            }
            std::thread::sleep(PAUSE);
        }
        part
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = self.wait_for_room(bytes);
        if !self.can_lend || bytes.len() < LEAST_TO_LEND {
            return self.file.write(bytes);
        }
        let page = match &mut self.page {
            Some(page) if !page.is_full() => page,
            page => {
                // By now the page before has as a rule been read. So unmapping it frees it on this core, and the kernel
                // gives it back at once. Any other page may first have to be fetched from a virtual machine's host.
                self.full_page = page.take();
                page.insert(HugePage::new()?)
            }
        };
        let Lent(mut rest) = page.append(bytes);
        let count = rest.len();
        while !rest.is_empty() {
            rest = &rest[lend(&self.file, Lent(rest))?..];
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Small pages of our own would cost more than the kernel's.
fn has_huge_pages() -> bool {
    let setting = |name| fs::read_to_string(format!("/sys/kernel/mm/transparent_hugepage/{name}")).unwrap_or_default();
    setting("hpage_pmd_size").trim().parse() == Ok(HUGE_PAGE_BYTES) && !setting("enabled").contains("[never]")
}

/// Bytes that never change again.
struct Lent<'a>(&'a [u8]);

/// Memory that is written once. A target may pass lent pages on to another pipe, so nothing tells when they have been
/// read. Hence a page is never used again: it is unmapped, and the kernel frees it when its last reader is done.
struct HugePage {
    map: MmapMut,
    unwritten: std::ops::Range<usize>,
}

impl HugePage {
    fn new() -> io::Result<Self> {
        // Twice the size holds an aligned page for certain. The rest is never touched, and so takes no memory.
        let map = MmapMut::map_anon(2 * HUGE_PAGE_BYTES)?;
        map.advise(Advice::HugePage).ok();
        let start = map.as_ptr().addr().wrapping_neg() % HUGE_PAGE_BYTES;
        Ok(Self { map, unwritten: start..start + HUGE_PAGE_BYTES })
    }

    fn is_full(&self) -> bool {
        self.unwritten.is_empty()
    }

    /// Takes as many of the bytes as fit.
    fn append(&mut self, bytes: &[u8]) -> Lent<'_> {
        let count = bytes.len().min(self.unwritten.len());
        let copy = &mut self.map[self.unwritten.start..][..count];
        copy.copy_from_slice(&bytes[..count]);
        self.unwritten.start += count;
        Lent(copy)
    }
}

/// Returns how many of the bytes the pipe took.
#[allow(unsafe_code)]
fn lend(write_end: &File, Lent(bytes): Lent) -> io::Result<usize> {
    let slices = [IoSliceRaw::from_slice(bytes)];
    // SAFETY: at a pipe's write end the kernel only reads the bytes. It may do so at any later time, and by then they
    // are the same, since a `HugePage` writes each byte once and does not come from the allocator.
    let send = || unsafe { rustix::pipe::vmsplice(write_end, &slices, SpliceFlags::empty()) };
    Ok(rustix::io::retry_on_intr(send)?)
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    /// As `pv` does, the reader moves the pages to other pipes. It reads those only when the writer is gone.
    #[test]
    fn pages_that_are_passed_on_unread_keep_their_bytes() {
        let mut random = fastrand::Rng::with_seed(3);
        let bytes: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(2 * HUGE_PAGE_BYTES + 12_345).collect();
        let (reader, writer) = rustix::pipe::pipe().unwrap();
        let mut pipe = Pipe::new(writer.into()).unwrap();
        pipe.can_lend = lend(&pipe.file, Lent(&[])).is_ok();
        let mut parked = Vec::new();
        std::thread::scope(|scope| {
            let mut rest = &bytes[..];
            scope.spawn(move || {
                while let Some(block) = rest.split_off(..random.usize(1..4 * LEAST_TO_LEND).min(rest.len())) {
                    if block.is_empty() {
                        return;
                    }
                    pipe.write_all(block).unwrap();
                }
            });
            loop {
                let (exit, entrance) = rustix::pipe::pipe().unwrap();
                if rustix::pipe::splice(&reader, None, &entrance, None, 1 << 20, SpliceFlags::empty()).unwrap() == 0 {
                    break;
                }
                parked.push(File::from(exit));
            }
        });
        let mut read = Vec::new();
        for mut exit in parked {
            exit.read_to_end(&mut read).unwrap();
        }
        assert!(read == bytes);
    }

    #[test]
    fn a_target_that_has_gone_is_an_error() {
        let (_, writer) = rustix::pipe::pipe().unwrap();
        let error = Pipe::new(writer.into()).unwrap().write_all(&vec![b'x'; 4 * PIPE_BYTES]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::BrokenPipe);
    }
}
