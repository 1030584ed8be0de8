//! The insides of header values (RFC 3261 §20, §25.1).

use crate::bytes::{
    find, find_any, leading_number, rfind_any, split_number, split_once, strip_prefix_any_case, trim,
};

/// The value of `;name=value`, or nothing.
#[inline(always)]
pub fn parameter<'a>(mut text: &'a [u8], name: &[u8]) -> &'a [u8] {
    while let Some(at) = if text.first() == Some(&b';') { Some(0) } else { find(b';', text) } {
        text = &text[at + 1..];
        if let Some(value) = leading_parameter(text, name) {
            return value;
        }
    }
    &[]
}

#[inline(always)]
pub fn leading_parameter<'a>(text: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    let rest = after_name(text, name)?;
    Some(trim(&rest[..find_any(*b";,", rest).unwrap_or(rest.len())]))
}

/// What follows `name=`.
#[inline(always)]
fn after_name<'a>(text: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    match text.split_at_checked(name.len()) {
        Some((own, [b'=', rest @ ..])) if own == name => Some(rest),
        _ => after_loosely_written_name(text, name),
    }
}

#[inline(never)]
fn after_loosely_written_name<'a>(text: &'a [u8], name: &[u8]) -> Option<&'a [u8]> {
    strip_prefix_any_case(text.trim_ascii_start(), name)?.trim_ascii_start().strip_prefix(b"=")
}

pub struct Via<'a> {
    /// What comes before the parameters.
    head: &'a [u8],
    pub branch: &'a [u8],
}

impl<'a> Via<'a> {
    /// The first value of a line, and the text of the others.
    #[inline(always)]
    pub fn first(line: &'a [u8]) -> (Self, &'a [u8]) {
        let until_mark = |text: &'a [u8]| text.split_at(find_any(*b";,", text).unwrap_or(text.len()));
        let ((head, mut rest), mut branch) = (until_mark(line), None);
        while let [b';', text @ ..] = rest {
            let (parameter, after) = until_mark(text);
            (branch, rest) = (branch.or_else(|| after_name(parameter, b"branch")), after);
        }
        (Self { head, branch: branch.map_or(&[], trim) }, rest.get(1..).unwrap_or(&[]))
    }

    /// The top value, and the text of the one below it.
    #[inline(always)]
    pub fn top(lines: [&'a [u8]; 2]) -> (Self, &'a [u8]) {
        let (top, same_line) = Self::first(lines[0]);
        (top, if same_line.is_empty() { lines[1] } else { same_line })
    }

    /// After the protocol, whose parts may have white space between them.
    pub fn sent_by(&self) -> &'a [u8] {
        let mut head = self.head.trim_ascii_end();
        if let Some(slash) = rfind_any([b'/'], head) {
            let transport_on = head[slash + 1..].trim_ascii_start();
            head = &transport_on[transport_on.iter().position(u8::is_ascii_whitespace).unwrap_or(0)..];
        }
        head.trim_ascii_start()
    }

    /// Where the sender listens. An IPv6 address has colons too, but ends with a bracket.
    #[inline(always)]
    pub fn port(&self) -> u16 {
        let colon = rfind_any(*b":]", self.head).filter(|&at| self.head[at] == b':');
        colon.and_then(|at| leading_number(&self.head[at + 1..])).map_or(5060, |port| port as u16)
    }

    /// RFC 3261 §8.1.1.7. Without the cookie, a branch does not identify its transaction.
    pub fn has_cookie(&self) -> bool {
        self.branch.starts_with(b"z9hG4bK")
    }
}

/// From, To or Contact.
pub struct NameAddress<'a> {
    pub uri: &'a [u8],
    pub parameters: &'a [u8],
}

impl<'a> NameAddress<'a> {
    pub fn parse(value: &'a [u8]) -> Self {
        let value = past_display_name(value);
        match find_any([b'<', b';'], value) {
            Some(at) if value[at] == b'<' => {
                let (uri, parameters) = split_once(&value[at + 1..], b'>');
                Self { uri, parameters }
            }
            Some(at) => Self { uri: value[..at].trim_ascii(), parameters: &value[at..] },
            None => Self { uri: value.trim_ascii(), parameters: &[] },
        }
    }

    /// From the end of the value, where it almost always is, without reading the name and URI.
    #[inline(always)]
    pub fn tag_of(value: &'a [u8]) -> &'a [u8] {
        if value.last() == Some(&b'>') {
            return &[];
        }
        let last_mark = rfind_any(*b">;,\"", value).and_then(|at| value.get(at.checked_sub(1)?..));
        match last_mark.and_then(|end| end.strip_prefix(b">;tag=")) {
            Some(tag) => trim(tag),
            None => Self::tag_among_parameters(value),
        }
    }

    fn tag_among_parameters(value: &'a [u8]) -> &'a [u8] {
        match rfind_any(*b">\"", value) {
            Some(end) if value[end] == b'>' => parameter(&value[end + 1..], b"tag"),
            _ => parameter(Self::parse(value).parameters, b"tag"),
        }
    }

    /// User and host, without scheme, password or parameters. A `tel:` URI has only a user.
    #[inline(always)]
    pub fn user_and_host(&self) -> (&'a [u8], &'a [u8]) {
        let (scheme, rest) = split_once(self.uri, b':');
        let before = |text: &'a [u8], a, b| &text[..find_any([a, b], text).unwrap_or(text.len())];
        match find(b'@', rest) {
            Some(at) => (before(&rest[..at], b':', b';'), before(&rest[at + 1..], b';', b'?')),
            None if scheme.eq_ignore_ascii_case(b"tel") => (before(rest, b';', b'?'), &[]),
            None => (&[], before(rest, b';', b'?')),
        }
    }
}

/// A quoted name may hold anything, such as `<` or `;tag=`.
fn past_display_name(value: &[u8]) -> &[u8] {
    let Some(mut rest) = value.strip_prefix(b"\"") else { return value };
    while let Some(at) = find_any([b'"', b'\\'], rest) {
        if rest[at] == b'"' {
            return &rest[at + 1..];
        }
        rest = rest.get(at + 2..).unwrap_or(&[]);
    }
    value
}

#[inline(always)]
pub fn cseq(value: &[u8]) -> Option<(u32, &[u8])> {
    let (number, method) = split_number(value)?;
    Some((number, trim(method.strip_prefix(b" ").unwrap_or(method))))
}

/// The local and remote UUIDs (RFC 7989 §5); all zeros means unknown.
pub fn session_ids(value: &[u8]) -> [&[u8]; 2] {
    let ids = [split_once(value, b';').0.trim_ascii(), parameter(value, b"remote")];
    ids.map(|id| if id.iter().all(|&digit| digit == b'0') { &[] } else { id })
}

pub fn charging_id(value: &[u8]) -> &[u8] {
    let id = leading_parameter(value, b"icid-value").unwrap_or_else(|| parameter(value, b"icid-value"));
    id.strip_prefix(b"\"").and_then(|id| id.strip_suffix(b"\"")).unwrap_or(id)
}

/// The server's nonce in a challenge or in credentials (RFC 3261 §22.4), or nothing.
pub fn nonce(mut value: &[u8]) -> &[u8] {
    while let Some(at) = find(b'=', value) {
        let (name, rest) = (value[..at].trim_ascii_end(), value[at + 1..].trim_ascii_start());
        let (text, after) = match rest {
            [b'"', quoted @ ..] => split_once(quoted, b'"'),
            _ => split_once(rest, b','),
        };
        // Not `cnonce`, which is the client's.
        if let Some((before, last)) = name.split_last_chunk::<5>()
            && last.eq_ignore_ascii_case(b"nonce")
            && !before.last().is_some_and(u8::is_ascii_alphabetic)
        {
            return text;
        }
        value = after;
    }
    &[]
}

/// Whether an INVITE opens a recording session (RFC 7866 §6.1).
pub fn is_recording(require: &[u8], contact: &[u8]) -> bool {
    let has = |list: &[u8], separator: u8, word: &[u8]| {
        list.split(|&byte| byte == separator).any(|item| item.trim_ascii().eq_ignore_ascii_case(word))
    };
    has(require, b',', b"siprec") || (contact.last() != Some(&b'>') && has(contact, b';', b"+sip.src"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_in_a_name_or_uri_is_not_the_tag() {
        let value = br#""a \" <x>;tag=1" <sip:bob:secret@h;tag=2> ; TAG = 3"#;
        let from = NameAddress::parse(value);
        assert_eq!(NameAddress::tag_of(value), b"3");
        assert_eq!(from.user_and_host(), (&b"bob"[..], &b"h"[..]));
    }

    #[test]
    fn the_clients_nonce_is_not_the_nonce() {
        assert_eq!(nonce(br#"Digest uri="sip:a;nonce=1", cnonce="2",nc=1, Nonce = "3=", qop=auth"#), b"3=");
    }

    #[test]
    fn vias_on_one_line() {
        let (top, below) =
            Via::top([b"SIP / 2.0 / UDP [::1]:5070 ;rport;branch=a , SIP/2.0/UDP h;branch=b", b""]);
        assert_eq!((top.sent_by(), top.branch, top.port()), (&b"[::1]:5070"[..], &b"a"[..], 5070));
        assert_eq!(Via::first(below).0.branch, b"b");
    }
}
