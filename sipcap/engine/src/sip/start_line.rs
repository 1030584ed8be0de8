//! The first line of a message (RFC 3261 §7.1, §7.2).

use crate::bytes::{leading_number, strip_prefix_any_case, trim};

pub const LONGEST_LINE: usize = 4096;

/// Their numbers are their places here.
pub const METHODS: [&str; 14] = [
    "INVITE",
    "ACK",
    "BYE",
    "CANCEL",
    "REGISTER",
    "PRACK",
    "UPDATE",
    "OPTIONS",
    "INFO",
    "SUBSCRIBE",
    "NOTIFY",
    "REFER",
    "MESSAGE",
    "PUBLISH",
];

const VERSION: &[u8] = b"SIP/2.0";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StartLine<'a> {
    Request { method: &'a [u8], uri: &'a [u8] },
    Response { status: u16, reason: &'a [u8] },
}

/// `line` comes without white space at its end.
#[inline(always)]
pub fn parse(line: &[u8]) -> Option<StartLine<'_>> {
    if line.get(3) == Some(&b'/') {
        let rest = strip_prefix_any_case(line, b"SIP/2.0 ")?.trim_ascii_start();
        let status = leading_number(rest).filter(|status| (100..700).contains(status))?;
        return Some(StartLine::Response { status: status as u16, reason: rest[3..].trim_ascii_start() });
    }
    let (head, version) = line.split_at(line.len().checked_sub(VERSION.len())?);
    strip_prefix_any_case(version, VERSION)?;
    let method_length = head.iter().position(|&byte| !is_token(byte)).filter(|&length| length > 0)?;
    let (method, rest) = head.split_at(method_length);
    let uri = trim(rest.strip_prefix(b" ")?.strip_suffix(b" ")?);
    Some(StartLine::Request { method, uri })
}

#[inline(always)]
fn is_token(byte: u8) -> bool {
    byte.is_ascii_uppercase()
        || byte != b' ' && (byte.is_ascii_alphanumeric() || b"-.!%*_+`'~".contains(&byte))
}

/// Where the first start line begins, even straight after a body that has no line end.
pub fn find(data: &[u8]) -> Option<usize> {
    memchr::memmem::find_iter(data, VERSION).find_map(|at| match data[at + VERSION.len()..] {
        [b' ', b'1'..=b'6', b'0'..=b'9', b'0'..=b'9', b' ' | b'\r' | b'\n', ..] => Some(at),
        [b'\r' | b'\n', ..] => {
            let reach = at.saturating_sub(LONGEST_LINE);
            let before_version = data[reach..at].strip_suffix(b" ")?;
            let uri_start = before_version.iter().rposition(u8::is_ascii_whitespace)?;
            let before_uri = before_version[..=uri_start].strip_suffix(b" ")?;
            let capitals = before_uri.iter().rev().take_while(|byte| byte.is_ascii_uppercase()).count();
            let known = METHODS.iter().map(|name| name.as_bytes()).filter(|name| before_uri.ends_with(name));
            let length = known.map(<[u8]>::len).max().unwrap_or(capitals);
            (length > 0).then(|| reach + before_uri.len() - length)
        }
        _ => None,
    })
}

impl StartLine<'_> {
    /// Whether a standard method lost or gained letters, as where a capture joins a connection midway.
    pub fn is_clipped(&self) -> bool {
        let Self::Request { method, .. } = *self else { return false };
        let names = || METHODS.iter().map(|name| name.as_bytes());
        !names().any(|name| name == method)
            && names().any(|name| name.ends_with(method) || method.ends_with(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_phrase_is_optional() {
        assert_eq!(parse(b"SIP/2.0 480"), Some(StartLine::Response { status: 480, reason: b"" }));
    }

    #[test]
    fn http_is_not_sip() {
        assert_eq!(parse(b"OPTIONS / HTTP/1.1"), None);
    }

    #[test]
    fn a_request_is_found_straight_after_a_body() {
        assert_eq!(find(b"a=XPRACK sip:b@c SIP/2.0\r\n"), Some(3));
        assert_eq!(find(b"Via: SIP/2.0/TCP a\r\n"), None);
    }
}
