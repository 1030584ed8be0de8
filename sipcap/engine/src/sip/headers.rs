//! The headers in use, and how a line is known as one of them (RFC 3261 §7.3).

use std::ops::Index;

use wide::u8x16;

use crate::bytes::trim;

#[derive(Clone, Copy, PartialEq)]
pub enum Header {
    /// The first two Via lines; each may hold several values.
    Via,
    SecondVia,
    From,
    To,
    CallId,
    CSeq,
    RSeq,
    Contact,
    Expires,
    ContentLength,
    Agent,
    SessionId,
    OtherCallId,
    ChargingVector,
    /// A challenge, or the credentials that answer one.
    Authentication,
    Require,
    /// Stays the last, since it gives `Headers` its length.
    ReferTo,
}

const NAMES: [(&str, Header); 28] = [
    ("via", Header::Via),
    ("from", Header::From),
    ("to", Header::To),
    ("call-id", Header::CallId),
    ("cseq", Header::CSeq),
    ("rseq", Header::RSeq),
    ("contact", Header::Contact),
    ("expires", Header::Expires),
    ("content-length", Header::ContentLength),
    ("user-agent", Header::Agent),
    ("server", Header::Agent),
    ("session-id", Header::SessionId),
    ("x-call-id", Header::OtherCallId),
    ("x-cid", Header::OtherCallId),
    ("p-charging-vector", Header::ChargingVector),
    ("www-authenticate", Header::Authentication),
    ("authorization", Header::Authentication),
    ("proxy-authenticate", Header::Authentication),
    ("proxy-authorization", Header::Authentication),
    ("require", Header::Require),
    ("refer-to", Header::ReferTo),
    // Compact forms (§7.3.3).
    ("v", Header::Via),
    ("f", Header::From),
    ("t", Header::To),
    ("i", Header::CallId),
    ("m", Header::Contact),
    ("r", Header::ReferTo),
    ("l", Header::ContentLength),
];

/// The bit that makes a letter small. It leaves `-` as it is.
const LOWER_CASE: u8 = 0x20;
/// How much of a name is compared at once.
const HEAD: usize = 16;
const PLACES: usize = 128;

#[derive(Clone, Copy)]
struct Known {
    head: [u8; HEAD],
    name: &'static str,
    header: Header,
}

/// Of the first `length` letters of a name. No two of `NAMES` share one, so a line is compared with one name.
const fn place(head: &[u8; HEAD], length: usize) -> usize {
    let (first, last) = (head[0] | LOWER_CASE, head[length.wrapping_sub(1) % HEAD] | LOWER_CASE);
    (first as usize * 16 + last as usize + length) % PLACES
}

static KNOWN: [Option<Known>; PLACES] = {
    let (mut table, mut next) = ([None; PLACES], 0);
    while next < NAMES.len() {
        let ((name, header), mut head) = (NAMES[next], [0; HEAD]);
        let length = if name.len() < HEAD { name.len() } else { HEAD };
        head.split_at_mut(length).0.copy_from_slice(name.as_bytes().split_at(length).0);
        let earlier = table[place(&head, length)].replace(Known { head, name, header });
        assert!(earlier.is_none(), "two names share a place, so `place` needs other factors");
        next += 1;
    }
    table
};

/// Values are trimmed, and empty where the header is absent. A folded value keeps its line ends.
#[derive(Default)]
pub struct Headers<'a>([&'a [u8]; Header::ReferTo as usize + 1]);

impl<'a> Index<Header> for Headers<'a> {
    type Output = &'a [u8];
    fn index(&self, header: Header) -> &&'a [u8] {
        &self.0[header as usize]
    }
}

impl<'a> Headers<'a> {
    pub fn vias(&self) -> [&'a [u8]; 2] {
        [self[Header::Via], self[Header::SecondVia]]
    }

    /// Keeps the value of the line that takes the first `length` bytes of `text`, if it is the first of its kind.
    #[inline(always)]
    pub fn note(&mut self, text: &'a [u8], length: usize) {
        let line = &text[..length];
        // Most lines are one of these, spelt just so, and one comparison costs half as much as the look-up.
        let is_kept = match line {
            [b'V', ..] => self.keep_after(b"Via: ", line, Header::Via),
            [b'F', ..] => self.keep_after(b"From: ", line, Header::From),
            [b'T', ..] => self.keep_after(b"To: ", line, Header::To),
            [b'C', b'a', ..] => self.keep_after(b"Call-ID: ", line, Header::CallId),
            [b'C', b'S', ..] => self.keep_after(b"CSeq: ", line, Header::CSeq),
            [b'C', ..] => {
                self.keep_after(b"Content-Length: ", line, Header::ContentLength)
                    || self.keep_after(b"Contact: ", line, Header::Contact)
            }
            _ => false,
        };
        if !is_kept {
            self.look_up(text, line);
        }
    }

    #[inline(always)]
    fn keep_after(&mut self, name: &[u8], line: &'a [u8], header: Header) -> bool {
        let Some([value @ .., b'\r']) = line.strip_prefix(name) else { return false };
        self.keep(header, trim(value));
        true
    }

    #[inline(always)]
    fn look_up(&mut self, text: &[u8], line: &'a [u8]) {
        let Some(&Known { name, header, .. }) = (match text.first_chunk() {
            Some(head) => known(head),
            None => known_in_short(text),
        }) else {
            return;
        };
        let value = match line.get(name.len()..) {
            Some([b':', b' ', value @ .., b'\r']) if name.len() <= HEAD => trim(value),
            _ => loosely_written_value(line, name),
        };
        self.keep(header, value);
    }

    #[inline(always)]
    fn keep(&mut self, header: Header, value: &'a [u8]) {
        let is_second_via = header == Header::Via && !self[Header::Via].is_empty();
        let slot = &mut self.0[if is_second_via { Header::SecondVia } else { header } as usize];
        if slot.is_empty() {
            *slot = value;
        }
    }
}

/// The name that a line begins with, as far as its head tells.
#[inline(always)]
fn known(head: &[u8; HEAD]) -> Option<&'static Known> {
    let letters = u8x16::from_array(*head);
    let is_blank = letters.min(u8x16::splat(b' ')).simd_eq(letters);
    let ends = (is_blank | letters.simd_eq(u8x16::splat(b':'))).to_bitmask();
    let known = KNOWN[place(head, (ends | 1 << HEAD).trailing_zeros() as usize)].as_ref()?;
    let (wanted, found) = (u8x16::from_array(known.head), letters | u8x16::splat(LOWER_CASE));
    (wanted.simd_eq(found) | wanted.simd_eq(u8x16::splat(0))).all().then_some(known)
}

#[cold]
fn known_in_short(text: &[u8]) -> Option<&'static Known> {
    known(&std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)))
}

#[cold]
fn loosely_written_value<'a>(line: &'a [u8], name: &str) -> &'a [u8] {
    let after_name = crate::bytes::strip_prefix_any_case(line, name.as_bytes()).unwrap_or(&[]);
    after_name.trim_ascii_start().strip_prefix(b":").unwrap_or(&[]).trim_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noted(line: &str, after: &str) -> Vec<(usize, Vec<u8>)> {
        let (text, mut headers) = (format!("{line}{after}"), Headers::default());
        headers.note(text.as_bytes(), line.len());
        headers
            .0
            .iter()
            .map(|value| value.to_vec())
            .enumerate()
            .filter(|(_, value)| !value.is_empty())
            .collect()
    }

    #[test]
    fn every_name_is_known_however_it_is_written() {
        for (name, header) in NAMES {
            for name in [name.into(), name.to_uppercase()] {
                for rest in [": x\r", ":x", " \t:  x \r", "\r\n :\r\n x\r"] {
                    for after in ["", "\nSubject: the next line\r\n"] {
                        assert_eq!(noted(&format!("{name}{rest}"), after), [(header as usize, b"x".into())]);
                    }
                }
            }
        }
    }

    #[test]
    fn the_usual_spelling_gives_what_any_other_does() {
        for name in ["Via", "From", "To", "Call-ID", "CSeq", "Contact", "Content-Length"] {
            for rest in [": x\r", ": x", ":  x \r", ": \r\n x\r"] {
                let header = NAMES.iter().find(|(known, _)| name.eq_ignore_ascii_case(known)).unwrap().1;
                assert_eq!(noted(&format!("{name}{rest}"), "\n"), [(header as usize, b"x".into())]);
            }
            assert_eq!(noted(&format!("{name}: \r"), "\n"), []);
            assert_eq!(noted(&format!("{name}-Info: x\r"), "\n"), []);
        }
    }

    #[test]
    fn a_name_with_a_letter_more_or_changed_is_another() {
        for (name, _) in NAMES {
            let changed = (0..name.len()).map(|at| format!("{}j{}", &name[..at], &name[at + 1..]));
            for other in changed.chain([format!("{name}j"), format!("j{name}"), format!("{name} j")]) {
                assert_eq!(noted(&format!("{other}: x\r"), "\nSubject: the next line\r\n"), []);
            }
        }
    }
}
