//! The Homer encapsulation protocol, in which capture agents report messages: versions 1 to 3.

use std::borrow::Cow;
use std::io::Read;

use flate2::read::{GzDecoder, ZlibDecoder};

use super::ip::{SCTP, TCP, UDP};
use super::{Address, ipv4};
use crate::bytes::{array, be16, be32};
use crate::limits::SIP_MESSAGE_BYTES;
use crate::sip::message;
use crate::time::{Nanos, SECOND};

pub const MAGIC: &[u8] = b"HEP3";

/// A message as a capture agent saw it.
#[derive(Default)]
pub struct Hep<'a> {
    pub src: (Address, u16),
    pub dst: (Address, u16),
    pub protocol: u8,
    pub agent: u32,
    pub time: Option<Nanos>,
    pub payload: Cow<'a, [u8]>,
}

/// Of a version 3 packet.
pub fn length(packet: &[u8]) -> Option<usize> {
    be16(packet, 4).map(usize::from).filter(|&length| length >= 6 && packet.starts_with(MAGIC))
}

pub fn version_3(packet: &[u8]) -> Option<Hep<'_>> {
    let mut chunks = &packet[6..length(packet)?.min(packet.len())];
    let mut hep = Hep { protocol: UDP, ..Hep::default() };
    let (mut seconds, mut micros) = (0, 0);
    while !chunks.is_empty() {
        let (chunk, rest) = chunks.split_at_checked(be16(chunks, 4)?.into())?;
        let value = chunk.get(6..)?;
        // Vendor 0 has the standard chunks.
        match be32(chunk, 0)? {
            2 => hep.protocol = value.first().copied().filter(|id| [TCP, SCTP].contains(id)).unwrap_or(UDP),
            3 => hep.src.0 = ipv4(array(value, 0)?),
            4 => hep.dst.0 = ipv4(array(value, 0)?),
            5 => hep.src.0 = Address::from_be_bytes(array(value, 0)?),
            6 => hep.dst.0 = Address::from_be_bytes(array(value, 0)?),
            7 => hep.src.1 = be16(value, 0)?,
            8 => hep.dst.1 = be16(value, 0)?,
            9 => seconds = be32(value, 0)?,
            10 => micros = be32(value, 0)?,
            12 => hep.agent = be32(value, 0).or(be16(value, 0).map(u32::from)).unwrap_or(0),
            15 => hep.payload = value.into(),
            16 => hep.payload = inflated(value)?.into(),
            _ => {}
        }
        chunks = rest;
    }
    hep.time = time(seconds, micros);
    Some(hep)
}

/// These have no magic number, so only SIP behind the header proves one. Version 2 adds the time and the
/// agent, as a C struct in the agent's byte order, padded or not.
pub fn version_1_or_2(packet: &[u8], captured: Nanos) -> Option<Hep<'_>> {
    let [version @ (1 | 2), _, family, protocol, ..] = *packet else { return None };
    let (src, dst, end) = match family {
        2 => (ipv4(array(packet, 8)?), ipv4(array(packet, 12)?), 16),
        10 | 24 | 28 | 30 => {
            (Address::from_be_bytes(array(packet, 8)?), Address::from_be_bytes(array(packet, 24)?), 40)
        }
        _ => return None,
    };
    let starts = if version == 1 { [end, end] } else { [end + 10, end + 12] };
    let payload = starts
        .into_iter()
        .find_map(|at| packet.get(at..).filter(|rest| message::parse(rest, true).is_some()))?;
    let (src, dst) = ((src, be16(packet, 4)?), (dst, be16(packet, 6)?));
    let mut hep = Hep { src, dst, protocol, payload: payload.into(), ..Hep::default() };
    if version == 2 {
        let (seconds, micros) = (be32(packet, end)?, be32(packet, end + 4)?);
        let orders = [(seconds.swap_bytes(), micros.swap_bytes()), (seconds, micros)].into_iter();
        let times = orders
            .filter(|&(_, micros)| micros < 1_000_000)
            .filter_map(|(seconds, micros)| time(seconds, micros));
        hep.time = times.min_by_key(|time| (time - captured).abs());
        hep.agent = be16(packet, end + 8)?.into();
    }
    Some(hep)
}

fn time(seconds: u32, micros: u32) -> Option<Nanos> {
    (seconds > 0).then(|| Nanos::from(seconds) * SECOND + Nanos::from(micros) * 1_000)
}

fn inflated(data: &[u8]) -> Option<Vec<u8>> {
    let reader: Box<dyn Read> = match data {
        [0x1f, 0x8b, ..] => Box::new(GzDecoder::new(data)),
        _ => Box::new(ZlibDecoder::new(data)),
    };
    let mut whole = Vec::new();
    reader.take(SIP_MESSAGE_BYTES as u64).read_to_end(&mut whole).ok()?;
    Some(whole)
}
