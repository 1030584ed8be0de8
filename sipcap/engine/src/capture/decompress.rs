//! Compression, known by its first bytes.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::mpsc::{Receiver, sync_channel};

use liblzma::bufread::XzDecoder;
use liblzma::stream::MtStreamBuilder;

type Reader = Box<dyn Read + Send>;

const CHUNK: usize = 256 << 10;
/// For the blocks of one xz file that are being unpacked side by side. With less, fewer are.
const XZ_BYTES: u64 = 256 << 20;

/// With `read_ahead`, a decompressor gets a thread of its own. Also says whether there is one.
pub fn open(mut source: Reader, read_ahead: bool) -> io::Result<(Reader, bool)> {
    let mut magic = Vec::new();
    source.by_ref().take(6).read_to_end(&mut magic)?;
    let whole = Cursor::new(magic.clone()).chain(source);
    let buffered = |reader| BufReader::with_capacity(64 << 10, reader);
    let decoder: Reader = match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(buffered(whole))),
        [0xfd, b'7', b'z', b'X', b'Z', 0] if read_ahead => Box::new(XzStreams::new(buffered(whole))?),
        [0xfd, b'7', b'z', b'X', b'Z', 0] => Box::new(XzDecoder::new_multi_decoder(buffered(whole))),
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(buffered(whole))),
        // pzstd starts with a skippable frame.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(buffered(whole))?;
            decoder.window_log_max(31)?; // zstd --long=31
            Box::new(decoder)
        }
        [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => {
            Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(buffered(whole))))
        }
        _ => return Ok((Box::new(whole), false)),
    };
    Ok((if read_ahead { Box::new(ReadAhead::new(decoder)) } else { decoder }, true))
}

/// Unpacks the blocks that `xz -T` writes on several threads. That decoder ends with its stream, and a file
/// may hold several.
struct XzStreams<R>(Option<XzDecoder<R>>);

impl<R: BufRead> XzStreams<R> {
    fn new(source: R) -> io::Result<Self> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from) as u32;
        let mut builder = MtStreamBuilder::new();
        let stream =
            builder.threads(threads).memlimit_threading(XZ_BYTES).memlimit_stop(u64::MAX).decoder()?;
        Ok(Self(Some(XzDecoder::new_stream(source, stream))))
    }
}

impl<R: BufRead> Read for XzStreams<R> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let count = decoder.read(target)?;
            if count > 0 || target.is_empty() {
                return Ok(count);
            }
            let Some(mut rest) = self.0.take().map(XzDecoder::into_inner) else { break };
            // Zeros may pad a stream.
            while rest.fill_buf()?.first() == Some(&0) {
                rest.consume(1);
            }
            if !rest.fill_buf()?.is_empty() {
                *self = Self::new(rest)?;
            }
        }
        Ok(0)
    }
}

/// The library's decoder reports an end after each frame, and a file may hold several.
struct Lz4Frames<R: BufRead>(lz4_flex::frame::FrameDecoder<R>);

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.0.read(target)?;
            if count > 0 || target.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
        }
    }
}

struct ReadAhead {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl ReadAhead {
    fn new(mut decoder: Reader) -> Self {
        let (sender, chunks) = sync_channel(8);
        std::thread::spawn(move || {
            loop {
                let mut chunk = Vec::with_capacity(CHUNK);
                // What was decoded before an error stays in `chunk`, and is sent first.
                let result = decoder.by_ref().take(CHUNK as u64).read_to_end(&mut chunk);
                if !chunk.is_empty() && sender.send(Ok(chunk)).is_err() {
                    return;
                }
                match result {
                    Ok(CHUNK) => {}
                    Ok(_) => return,
                    Err(error) => return drop(sender.send(Err(error))),
                }
            }
        });
        Self { chunks, current: Cursor::default() }
    }
}

impl Read for ReadAhead {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        if self.current.fill_buf()?.is_empty() {
            let Ok(chunk) = self.chunks.recv() else { return Ok(0) };
            self.current = Cursor::new(chunk?);
        }
        self.current.read(target)
    }
}
