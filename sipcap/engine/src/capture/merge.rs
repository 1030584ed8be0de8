//! Several files as one capture. A file is open only while time is inside it, so there can be thousands.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{CaptureFile, FileHealth, Progress, Sources};
use crate::error::Error;
use crate::time::Nanos;

pub struct Capture {
    sources: Sources,
    /// By source; a file that waits for its turn is closed, unless it cannot be opened twice.
    files: Vec<Option<CaptureFile>>,
    queue: BinaryHeap<Reverse<(Nanos, usize)>>,
    current: Option<usize>,
    pub health: FileHealth,
}

impl Capture {
    /// Checks every file, so that a bad one is refused before any work is done.
    pub fn open(mut sources: Sources) -> Result<Self, Error> {
        sources.paths.sort(); // ties in time must not depend on the order of arguments
        let (mut files, mut queue, mut health) = (Vec::new(), BinaryHeap::new(), FileHealth::default());
        for (index, path) in sources.paths.iter().enumerate() {
            let keep_open = sources.paths.len() == 1 || is_standard_input(path) || !path.is_file();
            files.push(None);
            let mut file = match open(path, keep_open.then_some(&sources.progress)) {
                Ok(Some(file)) => file,
                Ok(None) => {
                    health.empty.push(name(path));
                    continue;
                }
                Err(error) if error.cut_short && sources.paths.len() > 1 => {
                    health.cut_short.push(name(path));
                    continue;
                }
                Err(error) => return Err(error),
            };
            if file.advance() {
                queue.push(Reverse((file.position(), index)));
                files[index] = keep_open.then_some(file);
            } else {
                file.close(&mut health)?;
            }
        }
        if let Some(first) = health.empty.first().filter(|_| health.empty.len() == files.len()) {
            return Err(Error::in_file(first, "is empty. Check that the capture ran and the copy finished."));
        }
        Ok(Self { sources, files, queue, current: None, health })
    }

    /// The file whose current packet comes next.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<Option<&CaptureFile>, Error> {
        if let Some(index) = self.current
            && let Some(file) = &mut self.files[index]
        {
            if !file.advance() {
                self.files[index].take().map(|file| file.close(&mut self.health)).transpose()?;
            } else if self.queue.peek().is_none_or(|Reverse(next)| (file.position(), index) < *next) {
                return Ok(self.files[index].as_ref());
            } else {
                self.queue.push(Reverse((file.position(), index)));
            }
        }
        self.switch_file()
    }

    fn switch_file(&mut self) -> Result<Option<&CaptureFile>, Error> {
        self.current = self.queue.pop().map(|Reverse((_, index))| index);
        let Some(index) = self.current else { return Ok(None) };
        if self.files[index].is_none() {
            let path = &self.sources.paths[index];
            let mut file = open(path, Some(&self.sources.progress))?;
            if !file.as_mut().is_some_and(CaptureFile::advance) {
                return Err(Error::in_file(
                    &name(path),
                    "changed while it was read. Stop the capture first.",
                ));
            }
            self.files[index] = file;
        }
        Ok(self.files[index].as_ref())
    }
}

fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn name(path: &Path) -> String {
    if is_standard_input(path) { "standard input".into() } else { path.display().to_string() }
}

/// Without `progress`, only for a look at the first packet.
fn open(path: &Path, progress: Option<&Arc<Progress>>) -> Result<Option<CaptureFile>, Error> {
    let source: Box<dyn Read + Send> = if is_standard_input(path) {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(|error| {
            let cause = match error.kind() {
                ErrorKind::NotFound => "no such file. Check the name and the folder.".into(),
                ErrorKind::PermissionDenied => {
                    "permission denied. Make it readable, as with chmod a+r.".into()
                }
                _ => format!("cannot be opened: {error}"),
            };
            Error::in_file(&name(path), cause)
        })?)
    };
    let counted = Counted { source, progress: progress.cloned().unwrap_or_default() };
    CaptureFile::open(&name(path), Box::new(counted), progress.is_some())
}

struct Counted {
    source: Box<dyn Read + Send>,
    progress: Arc<Progress>,
}

impl Read for Counted {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        if self.progress.cancelled.load(Relaxed) {
            return Err(io::Error::other("interrupted"));
        }
        let count = self.source.read(target)?;
        self.progress.bytes_read.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}
