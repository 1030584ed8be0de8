//! What Wireshark's "Export PDUs to File" writes: tags that stand for the lower layers, then the payload.

use super::link::{BRIDGED, IPV4, Typed};
use super::{Address, Transport, ipv4};
use crate::bytes::{array, be16, be32};

pub struct Pdu<'a> {
    pub src: (Address, u16),
    pub dst: (Address, u16),
    pub transport: Transport,
    /// The name of the dissector that is to read it.
    protocol: &'a [u8],
    pub payload: &'a [u8],
}

pub fn parse(mut rest: &[u8]) -> Option<Pdu<'_>> {
    let nowhere = (ipv4([0; 4]), 0);
    let mut pdu = Pdu { src: nowhere, dst: nowhere, transport: Transport::Udp, protocol: &[], payload: &[] };
    loop {
        let tag = be16(rest, 0)?;
        let (value, after) = rest.get(4..)?.split_at_checked(be16(rest, 2)?.into())?;
        match tag {
            0 => return Some(Pdu { payload: after, ..pdu }),
            12 => pdu.protocol = value.split(|&byte| byte == 0).next()?,
            20 => pdu.src.0 = ipv4(array(value, 0)?),
            21 => pdu.dst.0 = ipv4(array(value, 0)?),
            22 => pdu.src.0 = Address::from_be_bytes(array(value, 0)?),
            23 => pdu.dst.0 = Address::from_be_bytes(array(value, 0)?),
            24 => {
                pdu.transport = match be32(value, 0)? {
                    1 => Transport::Sctp,
                    2 => Transport::Tcp,
                    _ => Transport::Udp,
                }
            }
            25 => pdu.src.1 = be32(value, 0)? as u16,
            26 => pdu.dst.1 = be32(value, 0)? as u16,
            _ => {}
        }
        rest = after;
    }
}

impl<'a> Pdu<'a> {
    /// An export of a lower layer, such as what was inside IPsec, holds whole packets.
    pub fn packet(&self) -> Option<Typed<'a>> {
        match self.protocol {
            b"ip" | b"ipv6" => Some((IPV4, self.payload)),
            name if name.starts_with(b"eth") => Some((BRIDGED, self.payload)),
            _ => None,
        }
    }
}
