//! Puts IP fragments together, in any order and with any overlap.

use super::ip::{Fragment, Ip};
use super::{Address, Arrival};
use crate::hash::Map;
use crate::limits::FRAGMENT_BYTES;
use crate::seam::digest_all;
use crate::time::{Nanos, SECOND};

/// Fragments travel together. A longer wait would join datagrams that share an id: at 10,000 packets a
/// second, IPv4's ids come round in 6.5 s.
pub const PATIENCE: Nanos = 2 * SECOND;
const DATAGRAM_BYTES: usize = 65_535;
/// Counted for each waiting datagram, so that tiny ones are bounded too.
const OVERHEAD: usize = 128;

struct Partial {
    arrival: Arrival,
    frames: Vec<u64>,
    data: Vec<u8>,
    /// Sorted, and never touching one another.
    received: Vec<(usize, usize)>,
    length: Option<usize>,
    /// Where the snap length first cut a fragment.
    readable: usize,
}

pub struct Datagram {
    pub arrival: Arrival,
    pub data: Vec<u8>,
    pub missing: usize,
}

#[derive(Default)]
pub struct Fragments {
    waiting: Map<(Address, Address, u32, u8), Partial>,
    bytes: usize,
    pub incomplete: u64,
    pub over_limit: u64,
}

impl Fragments {
    /// `frames` has any earlier frames that this fragment came in, and is given all those of a whole datagram.
    pub fn add(
        &mut self,
        ip: &Ip,
        fragment: Fragment,
        arrival: Arrival,
        frames: &mut Vec<u64>,
    ) -> Option<Datagram> {
        let (start, captured_end) = (fragment.offset, fragment.offset + ip.payload.len());
        let end = captured_end + ip.missing;
        if end > DATAGRAM_BYTES || self.bytes > FRAGMENT_BYTES {
            self.over_limit += 1;
            return None;
        }
        let key = (ip.src, ip.dst, fragment.id, ip.protocol);
        let partial = self.waiting.entry(key).or_insert_with(|| {
            self.bytes += OVERHEAD;
            Partial {
                arrival,
                frames: Vec::new(),
                data: Vec::new(),
                received: Vec::new(),
                length: None,
                readable: usize::MAX,
            }
        });
        if partial.data.len() < end {
            self.bytes += end - partial.data.len();
            partial.data.resize(end, 0);
        }
        partial.data[start..captured_end].copy_from_slice(ip.payload);
        partial.arrival = partial.arrival.joined(arrival);
        frames.push(arrival.frame);
        partial.frames.append(frames);
        partial.frames.truncate(DATAGRAM_BYTES / 8);
        if ip.missing > 0 {
            partial.readable = partial.readable.min(captured_end);
        }
        if !fragment.more {
            partial.length = Some(end);
        }
        partial.note_received(start, end);
        let length =
            partial.length.filter(|&length| matches!(partial.received[0], (0, end) if end >= length))?;
        let Partial { arrival, frames: all_frames, mut data, readable, .. } = self.waiting.remove(&key)?;
        *frames = all_frames;
        self.bytes -= data.len() + OVERHEAD;
        data.truncate(length.min(readable));
        Some(Datagram { arrival, missing: length - data.len(), data })
    }

    pub fn state(&self) -> u64 {
        digest_all(self.waiting.iter().map(|(key, partial)| (key, &partial.received, partial.arrival.time)))
    }

    /// Gives up on what has waited too long; on everything, without `now`.
    pub fn expire(&mut self, now: Option<Nanos>) {
        self.waiting.retain(|_, partial| {
            let keep = now.is_some_and(|now| (now - partial.arrival.time).abs() < PATIENCE);
            if !keep {
                self.bytes -= partial.data.len() + OVERHEAD;
                self.incomplete += 1;
            }
            keep
        });
    }
}

impl Partial {
    fn note_received(&mut self, start: usize, end: usize) {
        let first = self.received.partition_point(|range| range.1 < start);
        let after = self.received.partition_point(|range| range.0 <= end);
        let touched = self.received[first..after].iter();
        let merged = touched.fold((start, end), |all, range| (all.0.min(range.0), all.1.max(range.1)));
        self.received.splice(first..after, [merged]);
    }
}
