//! The RTP media that a body describes (RFC 8866, RFC 3264).

use crate::bytes::{leading_number, line_ends, rfind_any, split_once, trim_end};
use crate::hash::{digest, digest_text};
use crate::net::{Address, address_of, ipv4};

/// More than any real session has.
const MOST_MEDIA: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Media<'a> {
    /// Where its author receives. None on hold by `0.0.0.0`, and for a host name.
    pub address: Option<Address>,
    pub port: u16,
    pub is_audio: bool,
    pub over_tcp: bool,
    /// Neither `sendonly`, `recvonly`, `inactive`, nor turned off by its port or address.
    pub two_way: bool,
    /// From the `m=` line to the medium's end.
    pub lines: &'a [u8],
    /// A digest of its `a=rtpmap` lines.
    pub rtpmaps: u64,
}

/// Calls `found` for each medium; one that is not RTP, such as T.38, comes as turned off. The description may be one part of a multipart body.
pub fn each_medium<'a>(body: &'a [u8], mut found: impl FnMut(Media<'a>)) {
    let start = if body.starts_with(b"v=0") { Some(0) } else { memchr::memmem::find(body, b"\nv=0") };
    let Some(text) = start.map(|start| &body[start..]) else { return };
    let mut session = Media { two_way: true, ..Media::default() };
    let (mut current, mut is_rtp, mut count) = (session, false, 0);
    let mut finish = |medium: Media<'a>, is_rtp: bool, lines: &'a [u8]| match is_rtp {
        true => found(Media { two_way: medium.two_way && medium.port != 0, lines, ..medium }),
        false => found(Media::default()),
    };
    let (mut line_start, mut medium_start, mut line_ends) = (0, 0, line_ends(text));
    while line_start < text.len() && count <= MOST_MEDIA {
        let line_end = line_ends.next().unwrap_or(text.len());
        match &text[line_start..line_end] {
            line @ [b'a', b'=', b's' | b'r' | b'i', ..] if line.starts_with(b"a=rtpmap:") => {
                current.rtpmaps = digest((current.rtpmaps, digest_text(line)));
            }
            line @ [b'a', b'=', b's' | b'r' | b'i', ..] => match trim_end(line) {
                b"a=sendonly" | b"a=recvonly" | b"a=inactive" => current.two_way = false,
                b"a=sendrecv" => current.two_way = current.address.is_some() || count == 0,
                _ => {}
            },
            [b'c', b'=', connection @ ..] => {
                let address = address(connection);
                current.address = address.filter(|&address| address != 0 && address != ipv4([0; 4]));
                current.two_way &= current.address == address;
            }
            [b'm', b'=', description @ ..] => {
                match count {
                    0 => session = current,
                    _ => finish(current, is_rtp, &text[medium_start..line_start]),
                }
                let (kind, from_port) = split_once(description, b' ');
                let (port, from_protocol) = split_once(from_port, b' ');
                let protocol = split_once(from_protocol, b' ').0;
                is_rtp = protocol.windows(3).any(|part| part == b"RTP");
                current = Media {
                    port: leading_number(port).and_then(|port| port.try_into().ok()).unwrap_or(0),
                    is_audio: kind == b"audio",
                    over_tcp: protocol.starts_with(b"TCP"),
                    ..session
                };
                (medium_start, count) = (line_start, count + 1);
            }
            [b'-', b'-', ..] => break,
            _ => {}
        }
        line_start = line_end + 1;
    }
    if count > 0 {
        finish(current, is_rtp, &text[medium_start..line_start.min(text.len())]);
    }
}

fn address(connection: &[u8]) -> Option<Address> {
    let connection = trim_end(connection);
    let last_word = &connection[rfind_any([b' '], connection).map_or(0, |space| space + 1)..];
    let text = split_once(last_word, b'/').0;
    Some(address_of(std::str::from_utf8(text).ok()?.trim_matches(['[', ']']).parse().ok()?))
}

/// Payload type, encoding name and clock rate of each `a=rtpmap`.
pub fn rtpmaps(lines: &[u8]) -> impl Iterator<Item = (u8, &[u8], u32)> {
    lines.split(|&byte| byte == b'\n').filter_map(|line| {
        let (number, encoding) = split_once(line.strip_prefix(b"a=rtpmap:")?.trim_ascii(), b' ');
        let (name, clock) = split_once(encoding, b'/');
        Some((leading_number(number)?.try_into().ok()?, name.trim_ascii(), leading_number(clock)?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_medium_has_its_own_lines_up_to_the_last_byte() {
        let mut lines = Vec::new();
        each_medium(b"v=0\nm=audio 1 RTP/AVP 0\na=x\nm=video 2 RTP/AVP 34\na=y", |one| lines.push(one.lines));
        assert_eq!(lines, [&b"m=audio 1 RTP/AVP 0\na=x\n"[..], b"m=video 2 RTP/AVP 34\na=y"]);
    }

    #[test]
    fn media_inherit_from_the_session_and_may_override_it() {
        let body = b"--b\r\n\r\nv=0\r\nc=IN IP4 192.0.2.1\r\nm=audio 4000 RTP/AVP 96\r\na=rtpmap:96 opus/48000/2\r\n\
            m=image 9 udptl t38\r\nm=video 4002 RTP/AVP 34\r\nc=IN IP4 0.0.0.0\r\n--b\r\nm=audio 1 RTP/AVP 0";
        let mut media = Vec::new();
        each_medium(body, |medium| media.push(medium));
        let facts: Vec<_> = media.iter().map(|one| (one.address, one.port, one.two_way)).collect();
        assert_eq!(facts, [(Some(ipv4([192, 0, 2, 1])), 4000, true), (None, 0, false), (None, 4002, false)]);
        assert_eq!(rtpmaps(media[0].lines).collect::<Vec<_>>(), [(96, &b"opus"[..], 48000)]);
    }

    #[test]
    fn reading_stops_at_the_first_medium_too_many() {
        let lines: String = (1..=100).map(|port| format!("m=audio {port} RTP/AVP 0\r\n")).collect();
        let mut ports = Vec::new();
        each_medium(format!("v=0\r\n{lines}").as_bytes(), |medium| ports.push(usize::from(medium.port)));
        assert_eq!(ports, Vec::from_iter(1..=MOST_MEDIA + 1));
    }
}
