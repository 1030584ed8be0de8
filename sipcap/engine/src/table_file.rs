//! A table in Arrow's file format, in a file that has no name, so that no crash can leave it behind.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions};
use arrow_schema::ArrowError;

/// Linux caches large writes in large pieces, which take half the time to fill, to map and to free.
const BUFFER_BYTES: usize = 1 << 20;

pub struct TableFile(FileWriter<BufWriter<File>>);

impl TableFile {
    /// For batches with the same columns as `like`.
    pub fn create(folder: &Path, like: &RecordBatch, compressed: bool) -> io::Result<Self> {
        let file = BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile_in(folder)?);
        let compression = compressed.then_some(CompressionType::LZ4_FRAME);
        let options = IpcWriteOptions::default().try_with_compression(compression).map_err(cause)?;
        FileWriter::try_new_with_options(file, like.schema_ref(), options).map(Self).map_err(cause)
    }

    pub fn write(&mut self, rows: &RecordBatch) -> io::Result<()> {
        self.0.write(rows).map_err(cause)
    }

    /// Gives the file, ready to be read.
    pub fn finish(&mut self) -> io::Result<&File> {
        self.0.finish().map_err(cause)?;
        self.0.get_mut().rewind()?;
        Ok(self.0.get_ref().get_ref())
    }
}

fn cause(error: ArrowError) -> io::Error {
    match error {
        ArrowError::IoError(_, cause) => cause,
        other => io::Error::other(other),
    }
}
