//! The pcapng format: sections, each with its own byte order and interfaces.

use super::window::Window;
use super::{ByteOrder, EmbeddedSecrets, Record, Stop};
use crate::hash::digest;
use crate::limits::{INTERFACES, RECORD_BYTES};
use crate::time::{Nanos, SECOND, instant};

pub const MAGIC: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];

const INTERFACE: u32 = 1;
const OBSOLETE_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const STATISTICS: u32 = 5;
const ENHANCED_PACKET: u32 = 6;
const SECRETS: u32 = 10;
/// The type of secrets that are a TLS key log.
const KEY_LOG: u32 = 0x544c_534b;

#[derive(Hash)]
struct Interface {
    link: u32,
    ticks_per_second: u128,
    /// Where a tick is a whole number of nanoseconds, which spares a division.
    nanos_per_tick: Option<i128>,
    offset_seconds: i64,
    /// The statistics' running total and the packets' own counts describe the same drops.
    dropped_in_total: Option<u64>,
    dropped_between_packets: Option<u64>,
}

pub struct Pcapng {
    order: ByteOrder,
    interfaces: Vec<Interface>,
    earlier_drops: Option<u64>,
    last_time: Nanos,
    pub untimed: u64,
    pub secrets: EmbeddedSecrets,
}

impl Pcapng {
    pub fn new() -> Self {
        Self {
            order: ByteOrder { big: false },
            interfaces: Vec::new(),
            earlier_drops: None,
            last_time: 0,
            untimed: 0,
            secrets: EmbeddedSecrets::default(),
        }
    }

    pub fn drops(&self) -> Option<u64> {
        let each = self.interfaces.iter().map(|one| one.dropped_in_total.max(one.dropped_between_packets));
        each.chain([self.earlier_drops]).flatten().reduce(u64::saturating_add)
    }

    pub fn next(&mut self, window: &mut Window, record: &mut Record) -> Result<(), Stop> {
        loop {
            let header = window.peek(12)?;
            if header.starts_with(&MAGIC) {
                self.start_section(&header[8..])?;
            }
            let kind = self.order.u32(header, 0).unwrap_or(0);
            let length = self.order.u32(header, 4).unwrap_or(0) as usize;
            if kind == SECRETS && length >= 20 {
                self.read_secrets(window, length)?;
                continue;
            }
            if !(12..=RECORD_BYTES).contains(&length) {
                return Err(Stop::Damaged(format!("a block claims {length} bytes")));
            }
            let body = &window.peek(length)?[8..length - 4];
            let broken = || Stop::Damaged(format!("a block of type {kind} is malformed"));
            let packet = match kind {
                ENHANCED_PACKET | OBSOLETE_PACKET => Some(self.packet(kind, body).ok_or_else(broken)?),
                SIMPLE_PACKET => Some(self.simple_packet(body).ok_or_else(broken)?),
                INTERFACE => self.add_interface(body).map(|()| None).ok_or_else(broken)?,
                STATISTICS => self.note_statistics(body).and(None),
                _ => None,
            };
            let body_start = window.consume(length) + 8;
            if let Some(packet) = packet {
                *record = Record { start: body_start + packet.start, ..packet };
                return Ok(());
            }
        }
    }

    /// A block's two lengths are proof enough, so no time is given.
    pub fn record_at(&self, bytes: &[u8]) -> Option<(usize, u32)> {
        let length = self.order.u32(bytes, 4).filter(|&length| length >= 32 && length % 4 == 0)?;
        let is_packet = self.order.u32(bytes, 0) == Some(ENHANCED_PACKET);
        (is_packet && self.order.u32(bytes, length as usize - 4) == Some(length))
            .then_some((length as usize, 0))
    }

    pub fn state(&self) -> u64 {
        digest((self.order, &self.interfaces, self.earlier_drops, self.untimed))
    }

    /// Piece by piece, since a long test's key log is larger than any packet may be.
    #[cold]
    fn read_secrets(&self, window: &mut Window, length: usize) -> Result<(), Stop> {
        let header = window.peek(16)?;
        let is_key_log = self.order.u32(header, 8) == Some(KEY_LOG);
        let mut text = self.order.u32(header, 12).filter(|_| is_key_log).unwrap_or(0) as usize;
        window.consume(16);
        let mut rest = length - 16;
        while rest > 0 {
            let piece = window.peek(rest.min(64 << 10)).map_err(|stop| match stop {
                Stop::End => Stop::CutShort,
                other => other,
            })?;
            let (size, used) = (piece.len(), text.min(piece.len()));
            self.secrets.add(&piece[..used]);
            (text, rest) = (text - used, rest - size);
            window.consume(size);
        }
        self.secrets.add(b"\n");
        Ok(())
    }

    fn start_section(&mut self, magic: &[u8]) -> Result<(), Stop> {
        self.order.big = match magic {
            [0x1a, 0x2b, 0x3c, 0x4d] => true,
            [0x4d, 0x3c, 0x2b, 0x1a] => false,
            _ => return Err(Stop::Damaged("a section header has no byte-order mark".into())),
        };
        self.earlier_drops = self.drops();
        self.interfaces.clear();
        Ok(())
    }

    fn add_interface(&mut self, body: &[u8]) -> Option<()> {
        let (mut ticks_per_second, mut offset_seconds) = (1_000_000, 0);
        for option in options(self.order, body.get(8..)?) {
            match option {
                (9, &[power]) if power & 0x80 != 0 => ticks_per_second = 1u128 << (power & 0x7f),
                (9, &[power]) => ticks_per_second = 10u128.checked_pow(power.into())?,
                (14, value) => offset_seconds = self.order.u64(value, 0)? as i64,
                _ => {}
            }
        }
        let whole = (SECOND as u128).is_multiple_of(ticks_per_second);
        self.interfaces.push(Interface {
            link: self.order.u16(body, 0)?.into(),
            ticks_per_second,
            nanos_per_tick: whole.then(|| (SECOND as u128 / ticks_per_second) as i128),
            offset_seconds,
            dropped_in_total: None,
            dropped_between_packets: None,
        });
        (self.interfaces.len() <= INTERFACES).then_some(())
    }

    fn packet(&mut self, kind: u32, body: &[u8]) -> Option<Record> {
        let order = self.order;
        let number = if kind == ENHANCED_PACKET { order.u32(body, 0)? } else { order.u16(body, 0)?.into() };
        let interface = self.interfaces.get_mut(number as usize)?;
        let ticks = u64::from(order.u32(body, 4)?) << 32 | u64::from(order.u32(body, 8)?);
        let nanos = match interface.nanos_per_tick {
            Some(tick) => i128::from(ticks) * tick,
            None => {
                let per_second = interface.ticks_per_second;
                ((u128::from(ticks) * SECOND as u128 + per_second / 2) / per_second) as i128
            }
        };
        self.last_time = instant(nanos + i128::from(interface.offset_seconds) * i128::from(SECOND));
        let length = order.u32(body, 12)? as usize;
        body.get(20..)?.get(..length)?;
        // An obsolete block has its count in its header, where all ones means unknown.
        if let Some(count) = order.u16(body, 2).filter(|&count| kind == OBSOLETE_PACKET && count != u16::MAX)
        {
            let dropped = interface.dropped_between_packets.get_or_insert(0);
            *dropped = dropped.saturating_add(count.into());
        }
        for (code, value) in options(order, body.get(20 + length.next_multiple_of(4)..).unwrap_or(&[])) {
            if let (4, Some(count)) = (code, order.u64(value, 0)) {
                let dropped = interface.dropped_between_packets.get_or_insert(0);
                *dropped = dropped.saturating_add(count);
            }
        }
        let wire_length = order.u32(body, 16)?;
        Some(Record { time: self.last_time, link: interface.link, wire_length, start: 20, length })
    }

    /// It has no time of its own.
    fn simple_packet(&mut self, body: &[u8]) -> Option<Record> {
        self.untimed += 1;
        let wire_length = self.order.u32(body, 0)?;
        let length = (body.len() - 4).min(wire_length as usize);
        Some(Record {
            time: self.last_time,
            link: self.interfaces.first()?.link,
            wire_length,
            start: 4,
            length,
        })
    }

    fn note_statistics(&mut self, body: &[u8]) -> Option<()> {
        let order = self.order;
        let interface = self.interfaces.get_mut(order.u32(body, 0)? as usize)?;
        // isb_ifdrop and isb_osdrop
        let counts = options(order, body.get(12..)?).filter(|(code, _)| matches!(code, 5 | 7));
        let total = counts.filter_map(|(_, value)| order.u64(value, 0)).reduce(u64::saturating_add);
        interface.dropped_in_total = interface.dropped_in_total.max(total);
        Some(())
    }
}

fn options(order: ByteOrder, mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let code = order.u16(rest, 0).filter(|&code| code != 0)?;
        let length = usize::from(order.u16(rest, 2)?);
        let value = rest.get(4..4 + length)?;
        rest = rest.get(4 + length.next_multiple_of(4)..).unwrap_or(&[]);
        Some((code, value))
    })
}
