//! IPv4 and IPv6.

use super::{Address, ipv4};
use crate::bytes::{array, be16, be32};

pub const ICMP: u8 = 1;
pub const ICMP_V6: u8 = 58;
pub const TCP: u8 = 6;
pub const UDP: u8 = 17;
pub const SCTP: u8 = 132;

#[derive(Clone, Copy)]
pub struct Fragment {
    pub id: u32,
    pub offset: usize,
    pub more: bool,
}

#[derive(Clone, Copy)]
pub struct Ip<'a> {
    pub src: Address,
    pub dst: Address,
    pub protocol: u8,
    /// Zero in IPv6, which has none.
    pub id: u16,
    pub ttl: u8,
    pub fragment: Option<Fragment>,
    pub payload: &'a [u8],
    /// Bytes of the payload that the snap length cut off.
    pub missing: usize,
}

/// `cut` is how many bytes the snap length took from the end of the frame.
#[inline(always)]
pub fn parse(packet: &[u8], cut: usize) -> Option<Ip<'_>> {
    match packet.first()? >> 4 {
        4 => version_4(packet, cut),
        6 => version_6(packet, cut),
        _ => None,
    }
}

/// Drops padding and check sequence. A length of zero comes from segmentation offload.
fn bounded(rest: &[u8], length: Option<usize>, cut: usize) -> (&[u8], usize) {
    match length {
        None => (rest, cut),
        Some(length) => (&rest[..length.min(rest.len())], length.saturating_sub(rest.len())),
    }
}

#[inline(always)]
fn version_4(packet: &[u8], cut: usize) -> Option<Ip<'_>> {
    let header: [u8; 20] = array(packet, 0)?;
    let header_length = usize::from(header[0] & 0xf) * 4;
    let length = match be16(&header, 2)? {
        0 => None,
        total => Some(usize::from(total).checked_sub(header_length)?),
    };
    let (payload, missing) =
        bounded(packet.get(header_length..).filter(|_| header_length >= 20)?, length, cut);
    let (id, flags) = (be16(&header, 4)?, be16(&header, 6)?);
    let fragment = (flags & 0x3fff != 0).then(|| Fragment {
        id: id.into(),
        offset: usize::from(flags & 0x1fff) * 8,
        more: flags & 0x2000 != 0,
    });
    let (src, dst) = (ipv4(array(&header, 12)?), ipv4(array(&header, 16)?));
    Some(Ip { src, dst, protocol: header[9], id, ttl: header[8], fragment, payload, missing })
}

fn version_6(packet: &[u8], cut: usize) -> Option<Ip<'_>> {
    let length = Some(usize::from(be16(packet, 4)?)).filter(|&length| length != 0);
    let (payload, missing) = bounded(packet.get(40..)?, length, cut);
    let (src, dst) = (Address::from_be_bytes(array(packet, 8)?), Address::from_be_bytes(array(packet, 24)?));
    Ip { src, dst, protocol: packet[6], id: 0, ttl: packet[7], fragment: None, payload, missing }
        .past_extensions()
}

impl Ip<'_> {
    /// Passes IPv6's extension headers and AH, up to the transport or a fragment's data.
    pub fn past_extensions(mut self) -> Option<Self> {
        while self.fragment.is_none() {
            let length = match self.protocol {
                0 | 43 | 60 => (usize::from(*self.payload.get(1)?) + 1) * 8,
                51 => (usize::from(*self.payload.get(1)?) + 2) * 4,
                44 => {
                    let (flags, id) = (be16(self.payload, 2)?, be32(self.payload, 4)?);
                    let fragment = Fragment { id, offset: usize::from(flags & !7), more: flags & 1 != 0 };
                    self.fragment = Some(fragment).filter(|part| part.more || part.offset > 0);
                    self.id = id as u16;
                    8
                }
                _ => break,
            };
            (self.protocol, self.payload) = (self.payload[0], self.payload.get(length..)?);
        }
        Some(self)
    }
}
