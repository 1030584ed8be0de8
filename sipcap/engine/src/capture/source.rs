//! Where a capture's bytes come from: a file, or a pipe that may never end.

use std::fs::File;
use std::io::{self, BufRead, Cursor, ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use super::Progress;

/// What a pipe holds on Linux.
const PIPE_BYTES: usize = 64 << 10;
/// Each of the files holds about this much in memory.
const REOPENED_BYTES: u64 = 12 << 10;
const PATIENCE: Duration = Duration::from_millis(50);
/// Ctrl-C reaches tcpdump too, which then writes out the packets that it still has.
const LAST_WORDS: Duration = Duration::from_millis(250);

/// A file that is open only during each read, so that any number can be read side by side.
pub struct Reopened {
    pub path: PathBuf,
    pub position: u64,
}

impl Read for Reopened {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.position))?;
        let count = file.take(REOPENED_BYTES).read(target)?;
        self.position += count as u64;
        Ok(count)
    }
}

/// A pipe that ends when asked to. Another thread does the waiting, since a read cannot be called off.
pub struct Pipe {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    progress: Arc<Progress>,
    stopped_at: Option<Instant>,
}

impl Pipe {
    pub fn new(mut source: impl Read + Send + 'static, progress: Arc<Progress>) -> Self {
        let (sender, chunks) = sync_channel(16);
        std::thread::spawn(move || {
            let mut buffer = vec![0; PIPE_BYTES];
            loop {
                match source.read(&mut buffer) {
                    Ok(0) => return,
                    Ok(count) if sender.send(Ok(buffer[..count].to_vec())).is_err() => return,
                    Err(error) if error.kind() != ErrorKind::Interrupted => {
                        return drop(sender.send(Err(error)));
                    }
                    _ => {}
                }
            }
        });
        Self { chunks, current: Cursor::default(), progress, stopped_at: None }
    }

    fn is_over(&mut self) -> bool {
        self.progress.cancelled.load(Relaxed)
            || (self.progress.pipes_stopped.load(Relaxed)
                && self.stopped_at.get_or_insert_with(Instant::now).elapsed() > LAST_WORDS)
    }
}

impl Read for Pipe {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        while self.current.fill_buf()?.is_empty() && !self.is_over() {
            match self.chunks.recv_timeout(PATIENCE) {
                Ok(chunk) => self.current = Cursor::new(chunk?),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        self.current.read(target)
    }
}

/// Counts bytes for the progress bar, and fails once the work is cancelled.
pub struct Counted {
    pub source: Box<dyn Read + Send>,
    pub progress: Arc<Progress>,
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
