//! What mirrors, clouds and mobile cores wrap traffic in.

use super::ip::{TCP, UDP};
use super::link::{BRIDGED, IPV4, MPLS, PPP, Typed};
use crate::bytes::be16;

/// GRE (RFC 2890, and RFC 2637's version 1), with ERSPAN I to III.
pub fn gre(packet: &[u8]) -> Option<Typed<'_>> {
    let (flags, kind) = (be16(packet, 0)?, be16(packet, 2)?);
    let sequenced = flags & 0x1000 != 0;
    let acknowledges = flags & 0x0087 == 0x0081;
    let words = [flags & 0xc000 != 0, flags & 0x2000 != 0, sequenced, acknowledges];
    let rest = packet.get(4 + 4 * words.iter().filter(|&&present| present).count()..)?;
    Some(match kind {
        0x88be if sequenced => (BRIDGED, rest.get(8..)?),
        0x88be => (BRIDGED, rest),
        0x22eb => {
            let flags = be16(rest, 10)?;
            let frame = rest.get(if flags & 1 != 0 { 20 } else { 12 }..)?;
            (if flags >> 10 & 0x1f == 2 { IPV4 } else { BRIDGED }, frame)
        }
        _ => (kind, rest),
    })
}

/// The tunnel that a UDP datagram is, by its port and header.
#[inline(always)]
pub fn over_udp(src_port: u16, dst_port: u16, payload: &[u8]) -> Option<Typed<'_>> {
    let either = |port| src_port == port || dst_port == port;
    match *payload.first()? {
        // Of all these, only VXLAN can begin as RTP does.
        0x80.. if !matches!(dst_port, 4789 | 8472) => None,
        // A generator with a port for each user comes by every tunnel's port.
        b'A'..=b'Z' if payload.iter().take(3).all(u8::is_ascii_uppercase) => None,
        // VXLAN is deployed on many ports. The frame inside must hold IP for the guess to stand.
        0x08 if payload.get(1..4)? == [0, 0, 0] => Some((BRIDGED, payload.get(8..)?)),
        flags if flags & 0x08 != 0 && matches!(dst_port, 4789 | 8472) && !looks_like_rtp(payload) => {
            Some((BRIDGED, payload.get(8..)?))
        }
        0x0c if dst_port == 4790 => {
            Some((if *payload.get(3)? == 3 { BRIDGED } else { IPV4 }, payload.get(8..)?))
        }
        options @ 0..=0x3f if dst_port == 6081 => {
            Some((be16(payload, 2)?, payload.get(8 + usize::from(options) * 4..)?)) // Geneve
        }
        0x30..=0x37 if either(2152) => gtp(payload),
        1 if either(37008) || payload.get(1..4)? == [0, 0, 1] => tzsp(payload),
        0..=0x7f if either(1701) => l2tp(payload),
        0..=0x7f if dst_port == 6635 => Some((MPLS, payload)),
        0..=0x3f if dst_port == 4754 => gre(payload),
        _ => None,
    }
}

/// A media port can happen to be a tunnel's. VXLAN's group policy flag also starts with bits 10.
fn looks_like_rtp(payload: &[u8]) -> bool {
    payload[0] >> 6 == 2 && payload.get(7) != Some(&0)
}

/// 3GPP TS 29.281 §5.
fn gtp(packet: &[u8]) -> Option<Typed<'_>> {
    if *packet.get(1)? != 0xff {
        return None;
    }
    let mut at = if packet[0] & 0x07 != 0 { 12 } else { 8 };
    while packet[0] & 0x04 != 0 && *packet.get(at - 1)? != 0 {
        at += usize::from(*packet.get(at).filter(|&&words| words > 0)?) * 4;
    }
    Some((IPV4, packet.get(at..)?))
}

fn tzsp(packet: &[u8]) -> Option<Typed<'_>> {
    if *packet.get(1)? > 1 || be16(packet, 2)? != 1 {
        return None;
    }
    let mut at = 4;
    loop {
        match *packet.get(at)? {
            0 => at += 1,
            1 => return Some((BRIDGED, &packet[at + 1..])),
            _ => at += 2 + usize::from(*packet.get(at + 1)?),
        }
    }
}

/// A data message of RFC 2661 §3.1.
fn l2tp(packet: &[u8]) -> Option<Typed<'_>> {
    let flags = be16(packet, 0).filter(|flags| flags & 0xf == 2)?;
    let mut at = 6 + if flags & 0x4000 != 0 { 2 } else { 0 } + if flags & 0x0800 != 0 { 4 } else { 0 };
    if flags & 0x0200 != 0 {
        at += 2 + usize::from(be16(packet, at)?);
    }
    Some((PPP, packet.get(at..)?))
}

/// The protocol and payload of ESP with null encryption, told by its trailer as in RFC 5879.
pub fn esp_in_clear(packet: &[u8]) -> Option<(u8, &[u8])> {
    let body = packet.get(8..)?;
    [12, 16, 24, 32, 0].into_iter().find_map(|check_value| {
        let (rest, &[padding, protocol]) = body[..body.len().checked_sub(check_value)?].split_last_chunk()?;
        let (inner, pad) = rest.split_at(rest.len().checked_sub(padding.into())?);
        let length_is = |at, header| be16(inner, at).is_some_and(|n| usize::from(n) + header == inner.len());
        let plausible = match protocol {
            UDP => length_is(4, 0),
            TCP => inner.len() >= 20 && inner[12] >= 0x50 && inner[12] & 0x0e == 0 && inner[18..20] == [0, 0],
            4 => length_is(2, 0),
            41 => length_is(4, 40),
            _ => false,
        };
        (plausible && pad.iter().zip(1..=u8::MAX).all(|(&byte, count)| byte == count))
            .then_some((protocol, inner))
    })
}
