//! The fixed RTP header (RFC 3550 §5.1), which is also in the clear in SRTP.

use crate::bytes::array;

/// Without padding, so that the event of an RTP packet takes 56 bytes and not 64.
#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed(2))]
pub struct Header {
    pub marker: bool,
    pub payload_type: u8,
    pub sequence: u16,
    pub timestamp: u32,
    pub ssrc: u32,
    /// The payload has the four bytes of a telephone event (RFC 4733 §2.3).
    pub event_sized: bool,
}

/// RFC 5761 §4.
pub fn is_rtcp(data: &[u8]) -> bool {
    matches!(data, [0x80..=0xbf, 192..=223, ..])
}

/// `length` is the datagram's on the wire; `data` may be cut after the header.
#[inline(always)]
pub fn parse(data: &[u8], length: usize) -> Option<Header> {
    let [first, second, s0, s1, t0, t1, t2, t3, c0, c1, c2, c3] = array(data, 0)?;
    let payload_length = length.checked_sub(12 + 4 * usize::from(first & 0xf))?;
    if first >> 6 != 2 {
        return None;
    }
    Some(Header {
        marker: second & 0x80 != 0,
        payload_type: second & 0x7f,
        sequence: u16::from_be_bytes([s0, s1]),
        timestamp: u32::from_be_bytes([t0, t1, t2, t3]),
        ssrc: u32::from_be_bytes([c0, c1, c2, c3]),
        event_sized: payload_length == 4,
    })
}
