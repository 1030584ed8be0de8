//! Cuts a byte stream into SIP messages (RFC 3261 §18.3), bare or in WebSocket or HEP, or into RTP packets
//! (RFC 4571), and finds the next one after a hole.

use memchr::memmem;

use super::websocket::{self, Frame};
use super::{Arrival, Path, Transport, hep, proxy_protocol};
use crate::bytes::{be16, be32};
use crate::limits::SIP_MESSAGE_BYTES;
use crate::sip::message::{self, Message};
use crate::sip::start_line::{self, LONGEST_LINE};
use crate::time::Nanos;
use crate::tls::{is_tls, may_be_tls};

/// The next part of a TLS stream.
#[derive(Clone, Copy)]
pub enum Sealed<'a> {
    /// The first that its flow carried.
    First(&'a [u8], Arrival),
    Next(&'a [u8], Arrival),
    Lost(usize),
}

pub trait Sink {
    fn message(&mut self, message: &Message, transport: Transport, path: Path, arrival: Arrival);
    fn hep(&mut self, packet: &[u8], path: Path, arrival: Arrival);
    /// Framed RTP is too weak a pattern to be looked for in every connection.
    fn expects_rtp(&self) -> bool;
    fn rtp(&mut self, packet: &[u8], path: Path, arrival: Arrival);
    /// Bytes of a SIP connection that were lost, or could not be read for what was lost before them.
    fn skipped(&mut self, bytes: usize);
    fn too_long(&mut self);
    fn sealed(&mut self, part: Sealed, path: Path);
    /// Some of what TLS has carried on `path` since that time cannot be read, so silence proves nothing.
    fn unread(&mut self, path: Path, since: Nanos);
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Kind {
    #[default]
    Unknown,
    Messages,
    Tls,
    Media,
}

/// Until a flow is known to carry RTP, a frame must be no longer than this to be taken for it.
const USUAL_RTP_BYTES: usize = 1500;

/// What must come before the buffer is worth another look.
#[derive(Clone, Copy, Default)]
enum Wanted {
    #[default]
    Anything,
    Length(usize),
    BlankLine,
}

enum Step {
    Took(usize),
    Skip(usize),
    Wait(Wanted),
}

#[derive(Default)]
pub struct Framer {
    kind: Kind,
    /// Its bytes came out of TLS.
    decrypted: bool,
    buffer: Vec<u8>,
    arrival: Arrival,
    wanted: Wanted,
    /// Skipped before the flow was known to be SIP.
    unreported: usize,
    /// Of the latest RTP packet, until a frame is found again after a hole.
    ssrc: u32,
    adrift: bool,
    /// A WebSocket message that is not finished, and when it began.
    fragments: Option<(Vec<u8>, Arrival)>,
}

impl Framer {
    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn is_inside_message(&self) -> bool {
        !self.buffer.is_empty() && !matches!(self.wanted, Wanted::Anything)
    }

    pub fn held_bytes(&self) -> usize {
        self.buffer.len() + self.fragments.as_ref().map_or(0, |(data, _)| data.len())
    }

    pub fn feed_decrypted(&mut self, data: &[u8], arrival: Arrival, path: Path, sink: &mut impl Sink) {
        self.decrypted = true;
        self.feed(data, arrival, path, sink);
    }

    pub fn feed(&mut self, data: &[u8], arrival: Arrival, path: Path, sink: &mut impl Sink) {
        if self.kind == Kind::Tls {
            if !data.is_empty() {
                sink.sealed(Sealed::Next(data, arrival), path);
            }
            return;
        }
        if self.kind == Kind::Unknown && !self.decrypted && is_tls(data) {
            (self.kind, self.buffer) = (Kind::Tls, Vec::new());
            return sink.sealed(Sealed::First(data, arrival), path);
        }
        if self.buffer.is_empty() {
            self.arrival = arrival;
            let used = self.scan(data, 0, arrival, path, sink);
            self.buffer.extend_from_slice(&data[used..]);
            return;
        }
        let old = self.buffer.len();
        self.buffer.extend_from_slice(data);
        self.arrival = self.arrival.joined(arrival);
        let ready = match self.wanted {
            Wanted::Anything => true,
            Wanted::Length(length) => self.buffer.len() >= length,
            Wanted::BlankLine => {
                let news = &self.buffer[old.saturating_sub(2)..];
                let blank = memmem::find(news, b"\n\r\n").or_else(|| memmem::find(news, b"\n\n"));
                blank.is_some() || self.buffer.len() > SIP_MESSAGE_BYTES
            }
        };
        if ready {
            let mut buffer = std::mem::take(&mut self.buffer);
            buffer.drain(..self.scan(&buffer, old, arrival, path, sink));
            if !buffer.is_empty() {
                self.buffer = buffer;
            }
        }
    }

    /// `lost` bytes never reached the capture, so the message in progress is lost too.
    pub fn gap(&mut self, lost: usize, path: Path, sink: &mut impl Sink) {
        if self.kind == Kind::Tls && lost > 0 {
            sink.sealed(Sealed::Lost(lost), path);
        }
        let unfinished = std::mem::take(&mut self.buffer).len();
        (self.fragments, self.adrift) = (None, true);
        self.skip(lost + unfinished, sink);
    }

    /// The snap length cut the segment just fed. Its headers may still tell enough.
    pub fn cut(&mut self, missing: usize, path: Path, sink: &mut impl Sink) {
        if self.kind == Kind::Tls {
            return sink.sealed(Sealed::Lost(missing), path);
        }
        self.adrift = true;
        if let Some(message) = message::parse(&std::mem::take(&mut self.buffer), true) {
            self.kind = Kind::Messages;
            sink.message(&message, self.transport(false), path, self.arrival);
        }
    }

    /// How much of `data` was used. Its first `old` bytes came before `newest`.
    fn scan(&mut self, data: &[u8], old: usize, newest: Arrival, path: Path, sink: &mut impl Sink) -> usize {
        let mut used = 0;
        while used < data.len() {
            match self.step(&data[used..], path, sink) {
                Step::Took(length) => used += length,
                Step::Skip(length) => {
                    used += length;
                    self.skip(length, sink);
                }
                Step::Wait(wanted) => {
                    self.wanted = wanted;
                    break;
                }
            }
            if used >= old {
                self.arrival = newest;
            }
        }
        used
    }

    fn step(&mut self, rest: &[u8], path: Path, sink: &mut impl Sink) -> Step {
        if self.kind != Kind::Messages
            && let Some(step) = self.other_than_sip(rest, path, sink)
        {
            return step;
        }
        if matches!(rest[0], b'\r' | b'\n') {
            return Step::Took(1); // keep-alives (RFC 5626 §3.5.1)
        }
        if let Some(step) = self.websocket(rest, path, sink) {
            return step;
        }
        if let Some(length) = hep::length(rest) {
            let Some(packet) = rest.get(..length) else { return Step::Wait(Wanted::Length(length)) };
            self.found_message(sink);
            sink.hep(packet, path, self.arrival);
            return Step::Took(length);
        }
        if rest.len() < 6 && rest.iter().zip(hep::MAGIC).all(|(a, b)| a == b) {
            return Step::Wait(Wanted::Anything);
        }
        if let Some(mut message) = message::parse(rest, true).filter(|message| !message.start.is_clipped()) {
            let header_length = rest.len() - message.body.len();
            let length = header_length + message.content_length.unwrap_or(0) as usize;
            if length > SIP_MESSAGE_BYTES {
                sink.too_long();
                return Step::Skip(header_length);
            }
            if !message.headers_ended {
                return Step::Wait(Wanted::BlankLine);
            }
            if length > rest.len() {
                return Step::Wait(Wanted::Length(length));
            }
            message.body = &rest[header_length..length];
            self.found_message(sink);
            sink.message(&message, self.transport(false), path, self.arrival);
            return Step::Took(length);
        }
        if let Some(length) = websocket::handshake_length(rest) {
            return length.map_or(Step::Wait(Wanted::BlankLine), Step::Took);
        }
        // A start line at the very beginning would have been parsed, had its end come.
        match start_line::find(rest)
            .filter(|&start| start > 0 || rest.len() >= LONGEST_LINE || rest.contains(&b'\n'))
        {
            Some(start) => Step::Skip(start.max(1)),
            None => {
                // The last line may yet turn out to be a start line.
                let last_line = memchr::memrchr(b'\n', rest).map_or(0, |at| at + 1);
                let binary =
                    rest.iter().rposition(|byte| !byte.is_ascii() || *byte < b'\t').map_or(0, |at| at + 1);
                match last_line.max(binary).max(rest.len().saturating_sub(LONGEST_LINE)) {
                    0 => Step::Wait(Wanted::Anything),
                    useless => Step::Skip(useless),
                }
            }
        }
    }

    fn other_than_sip(&mut self, rest: &[u8], path: Path, sink: &mut impl Sink) -> Option<Step> {
        if self.kind == Kind::Media {
            return Some(self.media_frame(rest, path, sink).unwrap_or(Step::Skip(1)));
        }
        // The first record's header may come in pieces, or after a load balancer's.
        if self.unreported == 0 && !self.decrypted {
            if is_tls(rest) {
                self.kind = Kind::Tls;
                sink.sealed(Sealed::First(rest, self.arrival), path);
                return Some(Step::Took(rest.len()));
            } else if may_be_tls(rest) {
                return Some(Step::Wait(Wanted::Anything));
            }
        }
        match proxy_protocol::header_length(rest) {
            Some(length) => Some(length.map_or(Step::Wait(Wanted::Anything), Step::Took)),
            None if sink.expects_rtp() => self.media_frame(rest, path, sink),
            None => None,
        }
    }

    /// RFC 4571: a length, then RTP or RTCP; with ICE, also STUN or DTLS (RFC 6544 §3).
    fn media_frame(&mut self, rest: &[u8], path: Path, sink: &mut impl Sink) -> Option<Step> {
        let (known, wait) = (self.kind == Kind::Media, Some(Step::Wait(Wanted::Anything)));
        let in_step = known && !self.adrift;
        if !known && usize::from(rest[0]) << 8 > USUAL_RTP_BYTES {
            return None;
        }
        let Some(length) = be16(rest, 0).map(usize::from) else { return wait };
        if !in_step {
            let Some(head) = rest.get(2..14) else { return wait };
            let is_rtp = head[0] >> 6 == 2 && (!known || self.ssrc == 0 || be32(head, 8) == Some(self.ssrc));
            let is_stun = head[0] < 2 && head[4..8] == [0x21, 0x12, 0xa4, 0x42];
            if !(12..=USUAL_RTP_BYTES).contains(&length) || !(is_rtp || is_stun) {
                return None;
            }
        }
        let Some(packet) = rest.get(2..2 + length) else {
            return Some(Step::Wait(Wanted::Length(2 + length)));
        };
        if !known && rest.get(4 + length).is_some_and(|next| next >> 6 != 2 && *next >= 64) {
            return None;
        }
        (self.kind, self.adrift) = (Kind::Media, false);
        if let [0x80..=0xbf, second, ..] = *packet {
            self.ssrc = be32(packet, 8).filter(|_| !(200..=207).contains(&second)).unwrap_or(self.ssrc);
            sink.rtp(packet, path, self.arrival);
        }
        Some(Step::Took(2 + length))
    }

    /// RFC 7118. A frame is known by the SIP in it, since the handshake may be older than the capture.
    fn websocket(&mut self, rest: &[u8], path: Path, sink: &mut impl Sink) -> Option<Step> {
        if !websocket::may_start_frame(rest[0], self.fragments.is_some()) {
            return None;
        }
        let Some(frame) = Frame::parse(rest) else { return Some(Step::Wait(Wanted::Anything)) };
        if frame.length > SIP_MESSAGE_BYTES || !(self.fragments.is_some() || frame.may_be_sip(rest)) {
            return None;
        }
        let Some(whole) = rest.get(..frame.length) else {
            return Some(Step::Wait(frame.wanted(rest).map_or(Wanted::Anything, Wanted::Length)));
        };
        if !frame.is_control() {
            let (mut data, began) = self.fragments.take().unwrap_or((Vec::new(), self.arrival));
            data.extend(frame.payload(whole));
            let arrival = began.joined(self.arrival);
            if !frame.is_last() {
                self.fragments = (data.len() <= SIP_MESSAGE_BYTES).then_some((data, arrival));
            } else if let Some(message) = message::parse(&data, false) {
                self.found_message(sink);
                sink.message(&message, self.transport(true), path, arrival);
            }
        }
        Some(Step::Took(frame.length))
    }

    fn transport(&self, in_websocket: bool) -> Transport {
        match (in_websocket, self.decrypted) {
            (false, false) => Transport::Tcp,
            (false, true) => Transport::Tls,
            (true, false) => Transport::WebSocket,
            (true, true) => Transport::SecureWebSocket,
        }
    }

    fn found_message(&mut self, sink: &mut impl Sink) {
        self.kind = Kind::Messages;
        self.skip(0, sink);
    }

    fn skip(&mut self, bytes: usize, sink: &mut impl Sink) {
        self.unreported += bytes;
        if self.kind == Kind::Messages && self.unreported > 0 {
            sink.skipped(std::mem::take(&mut self.unreported));
        }
    }
}
