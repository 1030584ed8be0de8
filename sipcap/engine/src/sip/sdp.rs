//! The RTP media that a body describes (RFC 8866, RFC 3264).

use crate::bytes::{leading_number, line_ends, rfind_any, split_once};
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
    let (mut rest, mut line_ends) = (text, line_ends(text));
    loop {
        let end = line_ends.next().unwrap_or(text.len());
        let (line, after) = (&text[text.len() - rest.len()..end], text.get(end + 1..).unwrap_or(&[]));
        let ends = rest.is_empty() || line.starts_with(b"--") || count > MOST_MEDIA;
        if ends || line.starts_with(b"m=") {
            if count == 0 {
                session = current;
            } else if is_rtp {
                current.lines = &current.lines[..current.lines.len() - rest.len()];
                found(Media { two_way: current.two_way && current.port != 0, ..current });
            } else {
                found(Media::default());
            }
            if ends {
                return;
            }
            let (kind, from_port) = split_once(&line[2..], b' ');
            let (port, from_protocol) = split_once(from_port, b' ');
            let protocol = split_once(from_protocol, b' ').0;
            is_rtp = protocol.windows(3).any(|part| part == b"RTP");
            current = Media {
                port: leading_number(port).and_then(|port| port.try_into().ok()).unwrap_or(0),
                is_audio: kind == b"audio",
                over_tcp: protocol.starts_with(b"TCP"),
                lines: rest,
                ..session
            };
            count += 1;
        } else if let Some(connection) = line.strip_prefix(b"c=") {
            let address = address(connection);
            current.address = address.filter(|&address| address != 0 && address != ipv4([0; 4]));
            current.two_way &= current.address == address;
        } else if line.starts_with(b"a=rtpmap:") {
            current.rtpmaps = digest((current.rtpmaps, digest_text(line)));
        } else if let [b'a', b'=', b's' | b'r' | b'i', ..] = line {
            match line.trim_ascii_end() {
                b"a=sendonly" | b"a=recvonly" | b"a=inactive" => current.two_way = false,
                b"a=sendrecv" => current.two_way = current.address.is_some() || count == 0,
                _ => {}
            }
        }
        rest = after;
    }
}

fn address(connection: &[u8]) -> Option<Address> {
    let connection = connection.trim_ascii_end();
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
    fn media_inherit_from_the_session_and_may_override_it() {
        let body = b"--b\r\n\r\nv=0\r\nc=IN IP4 192.0.2.1\r\nm=audio 4000 RTP/AVP 96\r\na=rtpmap:96 opus/48000/2\r\n\
            m=image 9 udptl t38\r\nm=video 4002 RTP/AVP 34\r\nc=IN IP4 0.0.0.0\r\n--b\r\nm=audio 1 RTP/AVP 0";
        let mut media = Vec::new();
        each_medium(body, |medium| media.push(medium));
        let facts: Vec<_> = media.iter().map(|one| (one.address, one.port, one.two_way)).collect();
        assert_eq!(facts, [(Some(ipv4([192, 0, 2, 1])), 4000, true), (None, 0, false), (None, 4002, false)]);
        assert_eq!(rtpmaps(media[0].lines).collect::<Vec<_>>(), [(96, &b"opus"[..], 48000)]);
    }
}
