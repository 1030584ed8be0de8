//! A sliding window over a reader, so that packets are parsed where they were read.

use std::io::{ErrorKind, Read};

use super::Stop;

/// Small enough to stay in the processor's cache between the read and the parse.
const FULL_SIZE: usize = 256 << 10;
/// Thousands of files may be opened only to see their first packets.
const FIRST_SIZE: usize = 8 << 10;

pub struct Window {
    reader: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// Where the buffer begins in the file.
    base: u64,
}

impl Window {
    pub fn new(reader: Box<dyn Read + Send>, base: u64) -> Self {
        Self { reader, buffer: Vec::new(), start: 0, end: 0, base }
    }

    /// Of the next byte.
    pub fn offset(&self) -> u64 {
        self.base + self.start as u64
    }

    /// The next `length` bytes. Earlier positions are invalid afterwards.
    #[inline(always)]
    pub fn peek(&mut self, length: usize) -> Result<&[u8], Stop> {
        if self.end - self.start < length {
            self.refill(length)?;
        }
        Ok(&self.buffer[self.start..self.start + length])
    }

    /// Passes over bytes that `peek` has shown, and gives their position.
    pub fn consume(&mut self, length: usize) -> usize {
        self.start += length;
        self.start - length
    }

    pub fn slice(&self, start: usize, length: usize) -> &[u8] {
        &self.buffer[start..start + length]
    }

    #[cold]
    fn refill(&mut self, length: usize) -> Result<(), Stop> {
        // It grows only while reads fill it, so that a crowd of small files takes little memory.
        let growth = if self.end == self.buffer.len() { 2 } else { 1 };
        self.buffer.copy_within(self.start..self.end, 0);
        (self.base, self.start, self.end) = (self.offset(), 0, self.end - self.start);
        let size = (self.buffer.len() * growth).clamp(FIRST_SIZE, FULL_SIZE).max(length);
        if size > self.buffer.len() {
            self.buffer.resize(size, 0);
        }
        while self.end < length {
            match self.reader.read(&mut self.buffer[self.end..]) {
                Ok(0) if self.end == 0 => return Err(Stop::End),
                Ok(0) => return Err(Stop::CutShort),
                Ok(count) => self.end += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Err(Stop::CutShort),
                Err(error) => return Err(Stop::Damaged(error.to_string())),
            }
        }
        Ok(())
    }
}
