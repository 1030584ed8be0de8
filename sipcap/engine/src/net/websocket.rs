//! WebSocket frames (RFC 6455 §5.2).

use crate::bytes::{array, be16};

/// How much of a payload is looked at to tell whether it is SIP.
const GLANCE: usize = 8;

pub struct Frame {
    first_byte: u8,
    header_length: usize,
    mask: [u8; 4],
    /// With the header.
    pub length: usize,
}

pub fn may_start_frame(byte: u8, in_fragments: bool) -> bool {
    match byte {
        0x88..=0x8a => true,
        0x00 | 0x80 => in_fragments,
        0x01 | 0x02 | 0x81 | 0x82 => !in_fragments,
        _ => false,
    }
}

/// None unless `data` opens an HTTP upgrade; then its length, once it is all there.
pub fn handshake_length(data: &[u8]) -> Option<Option<usize>> {
    let opens = data.starts_with(b"GET /") || data.starts_with(b"HTTP/1.1 101");
    let end = memchr::memmem::find(data, b"\r\n\r\n").map(|at| at + 4);
    (opens && (end.is_some() || data.len() < 16 << 10)).then_some(end)
}

impl Frame {
    /// None until the whole header is there.
    pub fn parse(data: &[u8]) -> Option<Self> {
        let second = *data.get(1)?;
        let (payload_length, at) = match second & 0x7f {
            126 => (be16(data, 2)?.into(), 4),
            127 => (u64::from_be_bytes(array(data, 2)?), 10),
            short => (short.into(), 2),
        };
        let (mask, header_length) =
            if second & 0x80 != 0 { (array(data, at)?, at + 4) } else { ([0; 4], at) };
        let length = header_length + payload_length.min(1 << 30) as usize;
        Some(Self { first_byte: data[0], header_length, mask, length })
    }

    pub fn is_last(&self) -> bool {
        self.first_byte & 0x80 != 0
    }

    pub fn is_control(&self) -> bool {
        self.first_byte & 0x08 != 0
    }

    pub fn payload(&self, data: &[u8]) -> impl Iterator<Item = u8> {
        let masked = &data[self.header_length..self.length.min(data.len())];
        masked.iter().zip(self.mask.into_iter().cycle()).map(|(byte, mask)| byte ^ mask)
    }

    /// Guards against bytes that only happen to look like a frame's header.
    pub fn may_be_sip(&self, data: &[u8]) -> bool {
        if self.is_control() {
            return self.length - self.header_length <= 125;
        }
        let mut start = self.payload(data).take(GLANCE).enumerate();
        start.all(|(at, byte)| match byte {
            b'A'..=b'Z' | b'\r' | b'\n' => true,
            _ => at >= 3 && (b' '..=b'~').contains(&byte),
        })
    }

    /// The length to wait for, once enough has been seen to trust it.
    pub fn wanted(&self, data: &[u8]) -> Option<usize> {
        (data.len() >= self.header_length + GLANCE).then_some(self.length)
    }
}
