//! SIP over SCTP (RFC 4168): one message in one or more DATA chunks (RFC 9260 §3.3.1).

use std::collections::{BTreeMap, BTreeSet};

use super::{Arrival, Path};
use crate::bytes::{be16, be32};
use crate::hash::Map;
use crate::limits::{FLOWS, SIP_MESSAGE_BYTES, STREAM_BYTES};
use crate::time::{Nanos, SECOND};

const BEGINS: u8 = 2;
const ENDS: u8 = 1;
const REMEMBERED_CHUNKS: usize = 4096;
const IDLE: Nanos = 60 * SECOND;

#[derive(Default)]
struct Association {
    /// Sequence numbers are kept relative to this, which lies well before the first one seen.
    origin: u32,
    seen: BTreeSet<u32>,
    parts: BTreeMap<u32, (u8, Vec<u8>, Arrival)>,
    bytes: usize,
    last_time: Nanos,
}

#[derive(Default)]
pub struct Sctp {
    /// By path and verification tag.
    associations: Map<(Path, u32), Association>,
    bytes: usize,
    pub over_limit: u64,
}

impl Sctp {
    /// The messages that this packet completes.
    pub fn add(&mut self, path: Path, packet: &[u8], arrival: Arrival) -> Vec<(Vec<u8>, Arrival)> {
        let mut messages = Vec::new();
        let key = (path, be32(packet, 4).unwrap_or(0));
        let mut chunks = packet.get(12..).unwrap_or(&[]);
        while let Some(length) = be16(chunks, 2).map(usize::from).filter(|&length| length >= 4) {
            if let (0, Some(number), Some(data)) =
                (chunks[0], be32(chunks, 4), chunks.get(16..length.min(chunks.len())))
            {
                if self.bytes > STREAM_BYTES || self.associations.len() > FLOWS {
                    self.over_limit += 1;
                    self.expire(None);
                }
                let association = self.associations.entry(key).or_insert_with(|| Association {
                    origin: number.wrapping_sub(1 << 20),
                    ..Association::default()
                });
                self.bytes -= association.bytes;
                messages.extend(association.add(number, chunks[1], data, arrival));
                self.bytes += association.bytes;
            }
            chunks = chunks.get(length.next_multiple_of(4)..).unwrap_or(&[]);
        }
        messages
    }

    pub fn expire(&mut self, now: Option<Nanos>) {
        self.associations.retain(|_, one| now.is_some_and(|now| (now - one.last_time).abs() < IDLE));
        self.bytes = self.associations.values().map(|one| one.bytes).sum();
    }
}

impl Association {
    fn add(&mut self, number: u32, flags: u8, data: &[u8], arrival: Arrival) -> Option<(Vec<u8>, Arrival)> {
        self.last_time = arrival.time;
        let number = number.wrapping_sub(self.origin);
        if !self.seen.insert(number) {
            return None;
        }
        if self.seen.len() > REMEMBERED_CHUNKS {
            self.seen.pop_first();
        }
        if self.bytes > SIP_MESSAGE_BYTES || self.parts.len() > REMEMBERED_CHUNKS {
            (self.parts, self.bytes) = Default::default();
        }
        self.bytes += data.len();
        self.parts.insert(number, (flags, data.to_vec(), arrival));
        let last = self.edge(number, ENDS, 1)?;
        let first = self.edge(number, BEGINS, -1)?;
        let parts = (first..=last).filter_map(|number| self.parts.remove(&number));
        let whole =
            parts.map(|(_, data, arrival)| (data, arrival)).reduce(|(mut all, began), (data, arrival)| {
                all.extend(data);
                (all, began.joined(arrival))
            })?;
        self.bytes -= whole.0.len();
        Some(whole)
    }

    /// The nearest chunk with `flag`, if none is missing on the way.
    fn edge(&self, mut number: u32, flag: u8, direction: i32) -> Option<u32> {
        while self.parts.get(&number)?.0 & flag == 0 {
            number = number.checked_add_signed(direction)?;
        }
        Some(number)
    }
}
