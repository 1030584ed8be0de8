//! Link layers and tags, peeled down to IP.

use crate::bytes::be16;

pub const ETHERNET: u32 = 1;

pub const NFLOG: u32 = 239;
pub const EXPORTED_PDU: u32 = 252;

pub const IPV4: u16 = 0x0800;
pub const IPV6: u16 = 0x86dd;
/// Transparent Ethernet bridging: a whole frame follows.
pub const BRIDGED: u16 = 0x6558;
pub const PPP: u16 = 0x880b;
pub const MPLS: u16 = 0x8847;
/// No ethertype: something other than IP.
const OTHER: u16 = 0;

/// An ethertype and the bytes that it describes.
pub type Typed<'a> = (u16, &'a [u8]);

pub fn is_known(link: u32) -> bool {
    [NFLOG, EXPORTED_PDU].contains(&link) || open(link, &[0; 32]).is_some()
}

/// None also for an unknown link type.
#[inline(always)]
pub fn open(link: u32, frame: &[u8]) -> Option<Typed<'_>> {
    if link == ETHERNET { Some((be16(frame, 12)?, frame.get(14..)?)) } else { open_other(link, frame) }
}

#[inline(never)]
fn open_other(link: u32, frame: &[u8]) -> Option<Typed<'_>> {
    Some(match link {
        113 => (be16(frame, 14)?, frame.get(16..)?), // Linux cooked
        276 => (be16(frame, 0)?, frame.get(20..)?),  // Linux cooked v2
        0 | 108 => (IPV4, frame.get(4..)?),          // BSD loopback; IP itself gives the version
        12 | 14 | 101 | 228 | 229 => (IPV4, frame),  // raw IP
        9 | 50 => (PPP, frame),
        51 => (0x8864, frame),                     // PPPoE
        104 => (be16(frame, 2)?, frame.get(4..)?), // Cisco HDLC
        NFLOG => (IPV4, nflog(frame)?),
        _ => return None,
    })
}

/// The IP packet inside; Some(None) where there is none.
#[inline(always)]
pub fn peel(typed: Typed<'_>) -> Option<Option<&[u8]>> {
    if typed.0 == IPV4 { Some(Some(typed.1)) } else { peel_tags(typed) }
}

#[inline(never)]
fn peel_tags((mut kind, mut rest): Typed<'_>) -> Option<Option<&[u8]>> {
    // Every turn takes bytes off, so the loop ends.
    loop {
        (kind, rest) = match kind {
            IPV4 | IPV6 => return Some(Some(rest)),
            0x8100 | 0x88a8 | 0x9100 | 0x9200 => (be16(rest, 2)?, rest.get(4..)?), // VLAN
            0x8926 => (be16(rest, 4)?, rest.get(6..)?),                            // VN-Tag
            0x893f | 0x8909 => (be16(rest, 6)?, rest.get(8..)?), // 802.1BR E-tag, Cisco metadata
            BRIDGED => open(ETHERNET, rest)?,
            0x8864 => (PPP, rest.get(6..)?),
            PPP => ppp(rest)?,
            MPLS | 0x8848 => mpls(rest)?,
            // 802.3 with SNAP
            1..=1500 if rest.starts_with(&[0xaa, 0xaa, 3]) => (be16(rest, 6)?, rest.get(8..)?),
            _ => return Some(None),
        };
    }
}

/// The packet among a netfilter log's attributes, which are in the byte order of the host that wrote them.
#[inline(never)]
fn nflog(frame: &[u8]) -> Option<&[u8]> {
    let mut rest = frame.get(4..)?;
    // No attribute's type is as high as 256.
    let big_endian = *rest.get(2)? == 0;
    loop {
        let field = |at| be16(rest, at).map(|value| if big_endian { value } else { value.swap_bytes() });
        let length = Some(usize::from(field(0)?)).filter(|&length| length >= 4)?;
        if field(2)? == 9 {
            return rest.get(4..length.min(rest.len()));
        }
        rest = rest.get(length.next_multiple_of(4)..)?;
    }
}

fn ppp(frame: &[u8]) -> Option<Typed<'_>> {
    let frame = frame.strip_prefix(&[0xff, 0x03]).unwrap_or(frame);
    // RFC 1661 §6.5: a protocol that starts with an odd byte is compressed to that byte.
    let (protocol, rest) = match *frame.first()? {
        short if short & 1 == 1 => (short.into(), &frame[1..]),
        _ => (be16(frame, 0)?, frame.get(2..)?),
    };
    let kind = match protocol {
        0x21 | 0x57 => IPV4,
        0x281 => MPLS,
        _ => OTHER,
    };
    Some((kind, rest))
}

fn mpls(stack: &[u8]) -> Option<Typed<'_>> {
    let (bottom, rest) = (stack.get(2)? & 1 == 1, stack.get(4..)?);
    Some(match rest.first()? >> 4 {
        _ if !bottom => (MPLS, rest),
        4 | 6 => (IPV4, rest),
        0 => (BRIDGED, rest.get(4..)?), // a pseudowire's control word (RFC 4385)
        _ => (BRIDGED, rest),
    })
}
