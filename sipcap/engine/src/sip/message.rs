//! A message's start line, the headers in use, and its body (RFC 3261 §7).

use super::start_line::{self, LONGEST_LINE, StartLine};
use crate::bytes::{find, leading_number, line_ends};

/// Values are trimmed, and empty where the header is absent. A folded value keeps its line ends.
#[derive(Default)]
pub struct Headers<'a> {
    /// The first two Via lines; each may hold several values.
    pub via: [&'a [u8]; 2],
    pub from: &'a [u8],
    pub to: &'a [u8],
    pub call_id: &'a [u8],
    pub cseq: &'a [u8],
    pub rseq: &'a [u8],
    pub contact: &'a [u8],
    pub expires: &'a [u8],
    content_length: &'a [u8],
    /// Server or User-Agent.
    pub agent: &'a [u8],
    pub session_id: &'a [u8],
    pub other_call_id: &'a [u8],
    pub charging_vector: &'a [u8],
}

pub struct Message<'a> {
    pub start: StartLine<'a>,
    pub headers: Headers<'a>,
    pub content_length: Option<u32>,
    /// Whether the blank line was seen.
    pub headers_ended: bool,
    /// Everything after the blank line.
    pub body: &'a [u8],
    /// More of the message may have been sent than is here.
    pub partial: bool,
}

/// None unless `data` opens with a start line. In a `partial` message an unfinished line is not read.
pub fn parse(data: &[u8], partial: bool) -> Option<Message<'_>> {
    let first_end = find(b'\n', &data[..data.len().min(LONGEST_LINE)])?;
    let start = start_line::parse(data[..first_end].trim_ascii_end())?;
    let mut message = Message {
        start,
        headers: Headers::default(),
        content_length: None,
        headers_ended: false,
        body: &[],
        partial,
    };
    let rest = &data[first_end + 1..];
    let mut line_start = 0;
    for line_end in line_ends(rest) {
        let line = &rest[line_start..line_end];
        if matches!(line, [] | [b'\r']) {
            (message.headers_ended, message.body) = (true, &rest[line_end + 1..]);
            break;
        }
        if !matches!(rest.get(line_end + 1), Some(b' ' | b'\t')) {
            message.headers.note(line);
            line_start = line_end + 1;
        }
    }
    if !message.headers_ended && !partial {
        message.headers.note(&rest[line_start..]);
    }
    message.content_length = leading_number(message.headers.content_length);
    Some(message)
}

impl<'a> Headers<'a> {
    #[inline(always)]
    fn note(&mut self, line: &'a [u8]) {
        // The usual spellings of the headers in every message, which spare looking for the name's end.
        let (slot, value) = match line {
            [b'V', b'i', b'a', b':', b' ', value @ ..] => {
                (&mut self.via[usize::from(!self.via[0].is_empty())], value)
            }
            [b'F', b'r', b'o', b'm', b':', b' ', value @ ..] => (&mut self.from, value),
            [b'T', b'o', b':', b' ', value @ ..] => (&mut self.to, value),
            [b'C', b'S', b'e', b'q', b':', b' ', value @ ..] => (&mut self.cseq, value),
            [b'C', b'a', b'l', b'l', b'-', b'I', b'D', b':', b' ', value @ ..] => (&mut self.call_id, value),
            _ => return self.note_by_name(line),
        };
        if slot.is_empty() {
            *slot = value.strip_suffix(b"\r").unwrap_or(value).trim_ascii();
        }
    }

    #[inline(always)]
    fn note_by_name(&mut self, line: &'a [u8]) {
        let Some(colon) = find(b':', line) else { return };
        let name = line[..colon].trim_ascii_end();
        let Some(initial) = name.first().map(u8::to_ascii_lowercase) else { return };
        // Setting the case bit leaves `-` as it is.
        let is = |wanted: &[u8]| {
            wanted.len() == name.len()
                && wanted.iter().zip(name).fold(true, |same, (a, b)| same & (*a == b | 0x20))
        };
        let slot = match (initial, name.len()) {
            (b'v', 1 | 3) if name.len() == 1 || is(b"via") => {
                &mut self.via[usize::from(!self.via[0].is_empty())]
            }
            (b'f', 1 | 4) if name.len() == 1 || is(b"from") => &mut self.from,
            (b't', 1 | 2) if name.len() == 1 || is(b"to") => &mut self.to,
            (b'i', 1) => &mut self.call_id,
            (b'm', 1) => &mut self.contact,
            (b'l', 1) => &mut self.content_length,
            (b'c', 4) if is(b"cseq") => &mut self.cseq,
            (b'c', 7) if is(b"call-id") => &mut self.call_id,
            (b'c', 7) if is(b"contact") => &mut self.contact,
            (b'c', 14) if is(b"content-length") => &mut self.content_length,
            (b'r', 4) if is(b"rseq") => &mut self.rseq,
            (b'e', 7) if is(b"expires") => &mut self.expires,
            (b's', 6) if is(b"server") => &mut self.agent,
            (b'u', 10) if is(b"user-agent") => &mut self.agent,
            (b's', 10) if is(b"session-id") => &mut self.session_id,
            (b'x', _) if is(b"x-call-id") || is(b"x-cid") => &mut self.other_call_id,
            (b'p', 17) if is(b"p-charging-vector") => &mut self.charging_vector,
            _ => return,
        };
        if slot.is_empty() {
            *slot = line[colon + 1..].trim_ascii();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compact_folded_and_bare_line_feeds() {
        let text = b"BYE sip:a SIP/2.0\ni : x\nCSEQ: 2\n\tBYE\nv: one\nVia: two\nVia: three\nl:2\n\nhi";
        let message = parse(text, false).unwrap();
        assert_eq!(message.headers.call_id, b"x");
        assert_eq!(message.headers.cseq, b"2\n\tBYE");
        assert_eq!(message.headers.via, [b"one", b"two"]);
        assert_eq!((message.content_length, message.body), (Some(2), &b"hi"[..]));
    }

    #[test]
    fn half_a_call_id_is_not_a_call_id() {
        assert_eq!(parse(b"BYE sip:a SIP/2.0\r\nCall-ID: ab", true).unwrap().headers.call_id, b"");
    }
}
