//! The header with which a load balancer opens a connection, in HAProxy's PROXY protocol.

use crate::bytes::{be16, find};

const TEXT: &[u8] = b"PROXY ";
const LONGEST_TEXT: usize = 107;
const BINARY: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";

/// None where `data` starts with no such header; Some(None) until all of it has come.
pub fn header_length(data: &[u8]) -> Option<Option<usize>> {
    let may_start = |signature: &[u8]| data.iter().zip(signature).all(|(a, b)| a == b);
    if may_start(BINARY) {
        Some(be16(data, 14).map(|length| 16 + usize::from(length)).filter(|&length| length <= data.len()))
    } else if may_start(TEXT) {
        let end = find(b'\n', &data[..data.len().min(LONGEST_TEXT)]);
        (end.is_some() || data.len() < LONGEST_TEXT).then_some(end.map(|end| end + 1))
    } else {
        None
    }
}
