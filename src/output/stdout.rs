//! Standard output for large blocks, which is usually a pipe to a target.

use std::fs::File;
use std::io::{self, Write};

/// It has no line buffering, which would search every block for its last line end.
pub struct StandardOutput {
    file: File,
    /// How much the pipe holds, if it is a pipe.
    #[cfg(target_os = "linux")]
    capacity: Option<usize>,
}

impl StandardOutput {
    pub fn open() -> io::Result<Self> {
        #[cfg(unix)]
        let handle = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?;
        #[cfg(windows)]
        let handle = std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned()?;
        Ok(Self {
            // A larger pipe means far fewer switches between the tap and its target.
            #[cfg(target_os = "linux")]
            capacity: rustix::pipe::fcntl_setpipe_size(&handle, 1 << 20).ok(),
            file: File::from(handle),
        })
    }

    /// A write to a full pipe wakes for every few pages that the target reads, and the two then fight over the pipe's
    /// lock. So this gives a fast target a moment to make room. Returns the part of `bytes` to write.
    #[cfg(target_os = "linux")]
    fn wait_for_room<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        const MOST_PAUSES: usize = 8;
        const PAUSE: std::time::Duration = std::time::Duration::from_micros(100);
        let Some(capacity) = self.capacity else { return bytes };
        let part = &bytes[..bytes.len().min(capacity / 4 * 3)];
        for _ in 0..MOST_PAUSES {
            let unread = rustix::io::ioctl_fionread(&self.file).unwrap_or(0) as usize;
            if unread + part.len() < capacity {
                break;
            }
            std::thread::sleep(PAUSE);
        }
        part
    }
}

impl Write for StandardOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        #[cfg(target_os = "linux")]
        let bytes = self.wait_for_room(bytes);
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
