//! Capture files, as one run of packets in time order.

pub mod clocks;
pub(crate) mod decompress;
mod file;
mod filter;
mod merge;
mod pcap;
mod pcapng;
mod secrets;
mod source;
mod strays;
pub mod survey;
mod window;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

pub use file::CaptureFile;
pub use filter::Filter;
pub use merge::Capture;
pub use secrets::EmbeddedSecrets;

use crate::time::Nanos;

#[derive(Clone, Copy)]
pub struct Packet<'a> {
    pub time: Nanos,
    /// The LINKTYPE_ number.
    pub link: u32,
    pub wire_length: u32,
    pub data: &'a [u8],
}

#[derive(Clone)]
pub struct OwnedPacket {
    pub time: Nanos,
    pub link: u32,
    pub wire_length: u32,
    pub data: Vec<u8>,
}

impl Packet<'_> {
    pub fn into_owned(self) -> OwnedPacket {
        let Packet { time, link, wire_length, data } = self;
        OwnedPacket { time, link, wire_length, data: data.to_vec() }
    }
}

impl OwnedPacket {
    pub fn view(&self) -> Packet<'_> {
        Packet { time: self.time, link: self.link, wire_length: self.wire_length, data: &self.data }
    }
}

/// What was wrong with the files themselves.
#[derive(Default, Debug)]
pub struct FileHealth {
    pub cut_short: Vec<String>,
    /// File and cause. Reading stopped there.
    pub damaged: Vec<(String, String)>,
    /// Files without a byte, among others that have some.
    pub empty: Vec<String>,
    /// None where the format does not record drops.
    pub drops: Option<u64>,
    /// Packets saved without a time.
    pub untimed: u64,
}

impl FileHealth {
    fn joined(self, other: Self) -> Self {
        Self {
            cut_short: [self.cut_short, other.cut_short].concat(),
            damaged: [self.damaged, other.damaged].concat(),
            empty: [self.empty, other.empty].concat(),
            drops: self.drops.into_iter().chain(other.drops).reduce(u64::saturating_add),
            untimed: self.untimed + other.untimed,
        }
    }
}

/// Shared with the thread that shows progress and hears Ctrl-C.
#[derive(Default)]
pub struct Progress {
    pub bytes_read: AtomicU64,
    pub cancelled: AtomicBool,
    /// Pipes end here, and what they gave is analysed.
    pub pipes_stopped: AtomicBool,
    pub secrets: EmbeddedSecrets,
}

#[derive(Clone)]
pub struct Sources {
    /// `-` is standard input.
    pub paths: Vec<PathBuf>,
    pub progress: Arc<Progress>,
}

/// Where a packet lies in the window.
#[derive(Clone, Copy, Default)]
struct Record {
    time: Nanos,
    link: u32,
    wire_length: u32,
    start: usize,
    length: usize,
}

/// Why a file gives no more packets.
#[derive(Debug)]
enum Stop {
    End,
    CutShort,
    Damaged(String),
}

#[derive(Clone, Copy, Hash)]
struct ByteOrder {
    big: bool,
}

impl ByteOrder {
    fn u16(self, data: &[u8], at: usize) -> Option<u16> {
        crate::bytes::be16(data, at).map(|value| if self.big { value } else { value.swap_bytes() })
    }

    fn u32(self, data: &[u8], at: usize) -> Option<u32> {
        crate::bytes::be32(data, at).map(|value| if self.big { value } else { value.swap_bytes() })
    }

    fn u64(self, data: &[u8], at: usize) -> Option<u64> {
        let value = u64::from_be_bytes(crate::bytes::array(data, at)?);
        Some(if self.big { value } else { value.swap_bytes() })
    }
}
