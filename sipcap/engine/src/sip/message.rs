//! A message's start line, the headers in use, and its body (RFC 3261 §7).

use super::headers::{Header, Headers};
use super::start_line::{self, LONGEST_LINE, StartLine};
use crate::bytes::{find, leading_number, line_ends, trim_end};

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
        self.start = start_line::parse(trim_end(&data[..first_end]))?;
        (self.lines, self.partial) = (rest, partial);
        self.read_headers();
        self.content_length = leading_number(self.headers[Header::ContentLength]);
        Some(())
    }

    /// And finds the body.
    #[inline(never)]
    fn read_headers(&mut self) {
        let (all, mut start) = (self.lines, 0);
        for end in line_ends(all) {
            let (line, after) = (&all[start..end], &all[end + 1..]);
            if let [] | [b'\r'] = line {
                (self.headers_ended, self.body) = (true, after);
                return;
            }
            if !is_fold(after) {
                self.headers.note(&all[start..], line.len());
                start = end + 1;
            }
        }
        if !self.partial {
            self.headers.note(&all[start..], all.len() - start);
        }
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
        for fold in lines.take_while(|line| is_fold(line)) {
            value.push(b' ');
            value.extend(fold.trim_ascii());
        }
        Some(value)
    }
}

/// Whether a line goes on with the header before it (§7.3.1).
#[inline(always)]
fn is_fold(line: &[u8]) -> bool {
    matches!(line, [b' ' | b'\t', ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compact_folded_and_bare_line_feeds() {
        let text = b"BYE sip:a SIP/2.0\ni : x\nCSEQ: 2\n\tBYE\nv: one\nVia: two\nVia: three\nl:2\n\nhi";
        let message = parse(text, false).unwrap();
        assert_eq!(message.headers[Header::CallId], b"x");
        assert_eq!(message.headers[Header::CSeq], b"2\n\tBYE");
        assert_eq!(message.headers.vias(), [b"one", b"two"]);
        assert_eq!((message.content_length, message.body), (Some(2), &b"hi"[..]));
    }

    #[test]
    fn a_body_that_begins_with_a_space_is_no_fold() {
        let message = parse(b"BYE sip:a SIP/2.0\r\nCall-ID: x\r\n\r\n y\r\nTo: z\r\n", false).unwrap();
        assert_eq!([message.headers[Header::CallId], message.headers[Header::To]], [&b"x"[..], b""]);
        assert_eq!(message.body, b" y\r\nTo: z\r\n");
    }

    #[test]
    fn half_a_call_id_is_not_a_call_id() {
        assert_eq!(parse(b"BYE sip:a SIP/2.0\r\nCall-ID: ab", true).unwrap().headers[Header::CallId], b"");
    }
}
