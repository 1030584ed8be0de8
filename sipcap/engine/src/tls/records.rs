//! Cuts a byte stream into TLS records (RFC 8446 §5.1), and finds the next one after a hole.

use crate::net::Arrival;

pub const CHANGE_CIPHER_SPEC: u8 = 20;
pub const ALERT: u8 = 21;
pub const HANDSHAKE: u8 = 22;
pub const APPLICATION_DATA: u8 = 23;

const HEADER: usize = 5;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub header: [u8; HEADER],
    pub body: &'a [u8],
    pub arrival: Arrival,
    /// Bytes since the record before, that the capture lacks or that were part of no whole record.
    pub lost_before: usize,
}

/// Whether `data` starts with a record's header. None is longer than 2^14 + 2048 (RFC 5246 §6.2.3).
pub fn is_tls(data: &[u8]) -> bool {
    matches!(data, [0x14..=0x17, 3, 0..=4, 0..=0x48, _, ..])
}

/// Whether `data` is the start of a header, and too short to tell.
pub fn may_be_tls(data: &[u8]) -> bool {
    matches!(
        data,
        [0x14..=0x17] | [0x14..=0x17, 3] | [0x14..=0x17, 3, 0..=4] | [0x14..=0x17, 3, 0..=4, 0..=0x48]
    )
}

#[derive(Default)]
pub struct Records {
    /// The start of a record, and when it came.
    partial: Vec<u8>,
    arrival: Arrival,
    lost: usize,
}

impl Records {
    pub fn held_bytes(&self) -> usize {
        self.partial.len()
    }

    pub fn gap(&mut self, lost: usize) {
        self.lost += lost + std::mem::take(&mut self.partial).len();
    }

    pub fn feed(&mut self, data: &[u8], newest: Arrival, mut each: impl FnMut(Record)) {
        let mut joined = std::mem::take(&mut self.partial);
        let old = joined.len();
        let (all, mut arrival) = if old == 0 {
            (data, newest)
        } else {
            joined.extend_from_slice(data);
            (&joined[..], self.arrival.joined(newest))
        };
        let mut used = 0;
        while used < all.len() {
            let rest = &all[used..];
            if let Some((&header, after)) = rest.split_first_chunk::<HEADER>().filter(|_| is_tls(rest)) {
                let length = usize::from(u16::from_be_bytes([header[3], header[4]]));
                let Some(body) = after.get(..length) else { break };
                each(Record { header, body, arrival, lost_before: std::mem::take(&mut self.lost) });
                used += HEADER + length;
            } else if may_be_tls(rest) {
                break;
            } else {
                (used, self.lost) = (used + 1, self.lost + 1);
            }
            if used >= old {
                arrival = newest;
            }
        }
        self.arrival = arrival;
        self.partial = if used == 0 && old > 0 { joined } else { all[used..].to_vec() };
    }
}
