//! Standard output for large blocks, which is usually a pipe to a target.

use std::fs::File;
use std::io::{self, Write};

pub type StandardOutput = Box<dyn Write + Send>;

/// It has no line buffering, which would search every block for its last line end.
pub fn open() -> io::Result<StandardOutput> {
    #[cfg(unix)]
    let file = File::from(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?);
    #[cfg(windows)]
    let file = File::from(std::os::windows::io::AsHandle::as_handle(&io::stdout()).try_clone_to_owned()?);
    #[cfg(target_os = "linux")]
    let file = match super::pipe::Pipe::new(file) {
        Ok(pipe) => return Ok(Box::new(pipe)),
        Err(file) => file,
    };
    Ok(Box::new(file))
}
