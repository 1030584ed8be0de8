//! A message's start line, the headers in use, and its body (RFC 3261 §7).

use super::start_line::{self, LONGEST_LINE, StartLine};
use crate::bytes::{find, leading_number, line_ends, trim};

/// The bit that makes a letter small. It leaves `-` and `:` as they are.
const LOWER_CASE: u8 = 0x20;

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
    /// A challenge, or the credentials that answer one.
    pub authentication: &'a [u8],
    pub require: &'a [u8],
    pub refer_to: &'a [u8],
}

pub struct Message<'a> {
    pub start: StartLine<'a>,
    pub headers: Headers<'a>,
    /// Everything after the start line.
    lines: &'a [u8],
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
    let mut message = Message::blank();
    message.read(data, partial).map(|()| message)
}

impl<'a> Message<'a> {
    #[inline(always)]
    pub fn blank() -> Self {
        Self {
            start: StartLine::Response { status: 0, reason: &[] },
            headers: Headers::default(),
            lines: &[],
            content_length: None,
            headers_ended: false,
            body: &[],
            partial: false,
        }
    }

    /// `parse` into a blank message. Moving a finished one stalls the processor.
    pub fn read(&mut self, data: &'a [u8], partial: bool) -> Option<()> {
        let first_end = find(b'\n', &data[..data.len().min(LONGEST_LINE)])?;
        let rest = &data[first_end + 1..];
        self.start = start_line::parse(data[..first_end].trim_ascii_end())?;
        (self.lines, self.partial) = (rest, partial);
        let mut line_start = 0;
        for line_end in line_ends(rest) {
            let line = &rest[line_start..line_end];
            if matches!(line, [] | [b'\r']) {
                (self.headers_ended, self.body) = (true, &rest[line_end + 1..]);
                break;
            }
            if !matches!(rest.get(line_end + 1), Some(b' ' | b'\t')) {
                self.headers.note(line);
                line_start = line_end + 1;
            }
        }
        if !self.headers_ended && !partial {
            self.headers.note(&rest[line_start..]);
        }
        self.content_length = leading_number(self.headers.content_length);
        Some(())
    }

    /// The first value of any header, given in its full or compact form (§7.3.3), with its folds undone.
    #[cold]
    pub fn header(&self, name: &str) -> Option<Vec<u8>> {
        const COMPACT: [(&str, &str); 10] = [
            ("call-id", "i"),
            ("contact", "m"),
            ("content-encoding", "e"),
            ("content-length", "l"),
            ("content-type", "c"),
            ("from", "f"),
            ("subject", "s"),
            ("supported", "k"),
            ("to", "t"),
            ("via", "v"),
        ];
        let short =
            COMPACT.iter().find(|(full, _)| name.eq_ignore_ascii_case(full)).map_or(name, |pair| pair.1);
        let mut lines =
            self.lines.split(|&byte| byte == b'\n').take_while(|line| !matches!(line, [] | [b'\r']));
        let mut value = lines.find_map(|line| {
            let (own, value) = line.split_at(find(b':', line)?);
            let is_named = |name: &str| own.trim_ascii_end().eq_ignore_ascii_case(name.as_bytes());
            (is_named(name) || is_named(short)).then(|| value[1..].trim_ascii().to_vec())
        })?;
        for fold in lines.take_while(|line| matches!(line, [b' ' | b'\t', ..])) {
            value.push(b' ');
            value.extend(fold.trim_ascii());
        }
        Some(value)
    }
}

impl<'a> Headers<'a> {
    /// Two letters rule most lines out, and leave few names for the others.
    #[inline(always)]
    fn note(&mut self, line: &'a [u8]) {
        let [first, second, ..] = *line else { return };
        let via = usize::from(!self.via[0].is_empty());
        match (first | LOWER_CASE, second | LOWER_CASE) {
            (b'v', b'i') => keep(&mut self.via[via], line, b"via"),
            (b'f', b'r') => keep(&mut self.from, line, b"from"),
            (b't', b'o') => keep(&mut self.to, line, b"to"),
            (b'c', b'a') => keep(&mut self.call_id, line, b"call-id"),
            (b'c', b's') => keep(&mut self.cseq, line, b"cseq"),
            (b'c', b'o') => {
                keep(&mut self.content_length, line, b"content-length");
                keep(&mut self.contact, line, b"contact");
            }
            (b'r', b's') => keep(&mut self.rseq, line, b"rseq"),
            (b'e', b'x') => keep(&mut self.expires, line, b"expires"),
            (b'u', b's') => keep(&mut self.agent, line, b"user-agent"),
            (b's', b'e') => {
                keep(&mut self.agent, line, b"server");
                keep(&mut self.session_id, line, b"session-id");
            }
            (b'x', b'-') => {
                keep(&mut self.other_call_id, line, b"x-call-id");
                keep(&mut self.other_call_id, line, b"x-cid");
            }
            (b'w', b'w') => keep(&mut self.authentication, line, b"www-authenticate"),
            (b'a', b'u') => keep(&mut self.authentication, line, b"authorization"),
            (b'p', b'r') => {
                keep(&mut self.authentication, line, b"proxy-authenticate");
                keep(&mut self.authentication, line, b"proxy-authorization");
            }
            (b'r', b'e') => {
                keep(&mut self.require, line, b"require");
                keep(&mut self.refer_to, line, b"refer-to");
            }
            (b'p', b'-') => keep(&mut self.charging_vector, line, b"p-charging-vector"),
            (_, b'a'..) => {}
            // Compact forms (§7.3.3).
            (b'v', _) => keep(&mut self.via[via], line, b"v"),
            (b'f', _) => keep(&mut self.from, line, b"f"),
            (b't', _) => keep(&mut self.to, line, b"t"),
            (b'i', _) => keep(&mut self.call_id, line, b"i"),
            (b'm', _) => keep(&mut self.contact, line, b"m"),
            (b'r', _) => keep(&mut self.refer_to, line, b"r"),
            (b'l', _) => keep(&mut self.content_length, line, b"l"),
            _ => {}
        }
    }
}

/// Fills an empty slot with the line's value, if the line has this name.
#[inline(always)]
fn keep<'a, const N: usize>(slot: &mut &'a [u8], line: &'a [u8], name: &[u8; N]) {
    let Some((head, rest)) = line.split_first_chunk::<N>() else { return };
    // Eight letters at a time.
    let word = |letters: &[u8]| {
        let mut word = [0; 8];
        word[..letters.len()].copy_from_slice(letters);
        u64::from_ne_bytes(word) | u64::from_ne_bytes([LOWER_CASE; 8])
    };
    let differs = |at: usize| at < N && word(&head[at..N.min(at + 8)]) != word(&name[at..N.min(at + 8)]);
    const { assert!(N <= 24) };
    if differs(0) || differs(8) || differs(16) || !slot.is_empty() {
        return;
    }
    *slot = match rest {
        [b':', b' ', value @ .., b'\r'] => trim(value),
        _ => loosely_written_value(rest),
    };
}

#[cold]
fn loosely_written_value(after_name: &[u8]) -> &[u8] {
    after_name.trim_ascii_start().strip_prefix(b":").unwrap_or(&[]).trim_ascii()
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
