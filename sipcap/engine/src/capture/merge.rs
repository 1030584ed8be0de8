//! Several files as one capture. A file is read only while time is inside it, so there can be thousands.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::source::{Counted, Pipe, Reopened};
use super::survey::reader_at;
use super::{CaptureFile, FileHealth, Progress, Sources};
use crate::error::Error;
use crate::limits::OPEN_FILES;
use crate::seam::digest_all;
use crate::time::Nanos;

pub struct Capture {
    sources: Sources,
    /// By source; a file that waits for its turn is closed, unless it cannot be opened twice.
    files: Vec<Option<CaptureFile>>,
    queue: BinaryHeap<Reverse<(Nanos, usize)>>,
    current: Option<usize>,
    /// How many of `files` are being read.
    reading: usize,
    pub health: FileHealth,
}

impl Capture {
    /// Checks every file, so that a bad one is refused before any work is done.
    pub fn open(sources: Sources) -> Result<Self, Error> {
        Self::open_at(sources, None)
    }

    /// `start` is a file that is to be entered midway, and the offset of a record in it.
    pub fn open_at(mut sources: Sources, start: Option<(PathBuf, u64)>) -> Result<Self, Error> {
        sources.paths.sort(); // ties in time must not depend on the order of arguments
        let (mut files, mut queue, mut health) = (Vec::new(), BinaryHeap::new(), FileHealth::default());
        for (index, path) in sources.paths.iter().enumerate() {
            let offset = start.as_ref().filter(|(entered, _)| entered == path).map(|&(_, offset)| offset);
            let keep_open =
                sources.paths.len() == 1 || offset.is_some() || is_standard_input(path) || !path.is_file();
            files.push(None);
            let purpose = if keep_open { Purpose::Reading } else { Purpose::FirstPacket };
            let mut file = match open(path, purpose, &sources.progress) {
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
            if let Some(offset) = offset.filter(|_| file.advance()) {
                let (source, progress) = (Box::new(reader_at(path, offset)?), sources.progress.clone());
                file.jump(Box::new(Counted { source, progress }), offset);
            }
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
        let reading = files.iter().flatten().count();
        Ok(Self { sources, files, queue, current: None, reading, health })
    }

    /// A digest of how far its open files have been read.
    pub fn state(&self) -> u64 {
        digest_all(self.files.iter().flatten().map(CaptureFile::state))
    }

    pub fn current(&self) -> Option<&CaptureFile> {
        self.files[self.current?].as_ref()
    }

    /// The file whose current packet comes next.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<Option<&CaptureFile>, Error> {
        if let Some(index) = self.current
            && let Some(file) = &mut self.files[index]
        {
            if !file.advance() {
                self.reading -= 1;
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
            let purpose = if self.reading < OPEN_FILES { Purpose::Reading } else { Purpose::ReadingInACrowd };
            let mut file = open(path, purpose, &self.sources.progress)?;
            if !file.as_mut().is_some_and(CaptureFile::advance) {
                return Err(Error::in_file(
                    &name(path),
                    "changed while it was read. Stop the capture first.",
                ));
            }
            self.files[index] = file;
            self.reading += 1;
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

/// Why a file is opened, which decides what it may hold on to.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    FirstPacket,
    Reading,
    /// Beside `OPEN_FILES` others: it gets neither a descriptor nor a thread of its own.
    ReadingInACrowd,
}

fn open(path: &Path, purpose: Purpose, progress: &Arc<Progress>) -> Result<Option<CaptureFile>, Error> {
    let source = bytes_of(path, purpose, progress).map_err(|error| {
        let cause = match error.kind() {
            ErrorKind::NotFound => "no such file. Check the name and the folder.".into(),
            ErrorKind::PermissionDenied => "permission denied. Make it readable, as with chmod a+r.".into(),
            _ => format!("cannot be opened: {error}"),
        };
        Error::in_file(&name(path), cause)
    })?;
    let secrets = &progress.secrets;
    let progress = if purpose == Purpose::FirstPacket { Arc::default() } else { progress.clone() };
    let mut file =
        CaptureFile::open(&name(path), Box::new(Counted { source, progress }), purpose == Purpose::Reading)?;
    file.iter_mut().for_each(|file| file.share_secrets(secrets));
    Ok(file)
}

fn bytes_of(path: &Path, purpose: Purpose, progress: &Arc<Progress>) -> io::Result<Box<dyn Read + Send>> {
    if is_standard_input(path) {
        return Ok(Box::new(Pipe::new(io::stdin(), progress.clone())));
    }
    let mut file = File::open(path)?;
    if !file.metadata()?.is_file() {
        return Ok(Box::new(Pipe::new(file, progress.clone())));
    }
    if purpose == Purpose::ReadingInACrowd {
        return Ok(Box::new(Reopened { path: path.into(), position: 0 }));
    }
    file.rewind()?; // on BSD, /dev/fd/N shares its position with N
    Ok(Box::new(file))
}
