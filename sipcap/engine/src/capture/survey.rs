//! What splitting a capture needs to know of a file, without reading it through.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::CaptureFile;
use crate::error::Error;
use crate::time::Nanos;

/// A record is looked for this far, and believed if so many follow it.
const SEARCHED_BYTES: u64 = 1 << 20;
const CHAIN: usize = 8;

/// The time of the first packet, and whether the file can be entered midway. None without a sound first packet.
pub fn first_packet(path: &Path) -> Result<Option<(Nanos, bool)>, Error> {
    Ok(open(path)?.filter(|file| !file.is_stray()).map(|file| (file.position(), !file.is_compressed)))
}

/// The end of a packet's record soon after `offset`, and the time of the next packet.
///
/// Records have no marks, so payload may pass for them. The parts on either side would then not agree.
pub fn boundary_after(path: &Path, offset: u64) -> Result<Option<(u64, Nanos)>, Error> {
    let Some(mut file) = open(path)? else { return Ok(None) };
    let mut bytes = Vec::new();
    reader_at(path, offset)?
        .take(SEARCHED_BYTES)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(path, &error))?;
    let end_of_first = |start: usize| {
        let next =
            |&(at, _): &(usize, u32)| file.record_at(bytes.get(at..)?).map(|(size, time)| (at + size, time));
        let chain: Vec<_> = std::iter::successors(next(&(start, 0)), next).take(CHAIN).collect();
        let is_steady = chain.windows(2).all(|pair| pair[0].1.abs_diff(pair[1].1) < 86_400);
        (chain.len() == CHAIN && is_steady).then(|| offset + chain[0].0 as u64)
    };
    let Some(boundary) = (0..bytes.len()).find_map(end_of_first) else { return Ok(None) };
    file.jump(Box::new(reader_at(path, boundary)?), boundary);
    Ok((file.advance() && !file.is_stray()).then(|| (boundary, file.position())))
}

/// At its first packet.
fn open(path: &Path) -> Result<Option<CaptureFile>, Error> {
    let file = CaptureFile::open(&path.display().to_string(), Box::new(reader_at(path, 0)?), false)?;
    Ok(file.and_then(|mut file| file.advance().then_some(file)))
}

pub(super) fn reader_at(path: &Path, offset: u64) -> Result<File, Error> {
    let opened = File::open(path).and_then(|mut file| file.seek(SeekFrom::Start(offset)).map(|_| file));
    opened.map_err(|error| unreadable(path, &error))
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::in_file(&path.display().to_string(), format!("cannot be read: {error}"))
}
