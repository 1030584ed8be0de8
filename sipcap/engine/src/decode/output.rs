//! Gathers payloads into the batch of events being filled.

use std::collections::BTreeSet;

use super::agents::Agents;
use super::events::{Batch, Event, Rtp, Subject, TransportError};
use super::messages::MessageReader;
use super::sightings::{Sighting, Sightings, WIRE, Witness, fingerprint};
use super::{Options, Skip};
use crate::cache::push_claiming;
use crate::capture::clocks::{self, Samples};
use crate::hash::digest_text;
use crate::net::connections::Connections;
use crate::net::framing::{Sealed, Sink};
use crate::net::late_copies::LagSamples;
use crate::net::translation::{Stamp, Translations};
use crate::net::{Address, Arrival, Endpoint, Hosts, Path, Transport, copies, hep};
use crate::rtp::source::Sample;
use crate::rtp::{packet, rtcp};
use crate::sip::headers::Header;
use crate::sip::message::Message;
use crate::sip::start_line::StartLine;
use crate::time::Nanos;

pub struct Output {
    pub batch: Batch,
    /// The batch before. It waits, since a packet's second sighting tells more of its first.
    pub(super) held: Batch,
    pub hosts: Hosts,
    pub messages: MessageReader,
    /// The seconds in which an endpoint told a SIP peer over TCP that it could take no more.
    pub closed_windows: BTreeSet<(i64, Endpoint)>,
    pub skipped_stream_bytes: u64,
    pub too_long: u64,
    pub over_host_limit: u64,
    pub agents: Agents,
    /// Absent only while it is itself giving this output the SIP that it decrypted.
    pub connections: Option<Box<Connections>>,
    pub translations: Translations,
    pub(super) sightings: Sightings,
    /// None unless there are files whose clocks are yet to be compared.
    pub clock_samples: Option<Samples>,
    pub lag_samples: LagSamples,
    /// Of the packet being read.
    pub(super) file: u64,
    pub(super) stamp: Stamp,
    pub(super) now: Nanos,
}

impl Output {
    pub fn new(options: &Options) -> Self {
        let window = copies::window(options.t1);
        Self {
            batch: Batch::default(),
            held: Batch::default(),
            hosts: Hosts::with_aliases(&options.aliases),
            messages: MessageReader::new(options.keep_messages, &options.headers),
            closed_windows: BTreeSet::new(),
            skipped_stream_bytes: 0,
            too_long: 0,
            over_host_limit: 0,
            agents: Agents::default(),
            translations: Translations::new(options.find_aliases, !options.aliases.is_empty(), window),
            sightings: Sightings::new(window),
            clock_samples: None,
            lag_samples: LagSamples::default(),
            file: 0,
            now: 0,
            connections: Some(Box::new(Connections::new(64 * options.t1))),
            stamp: Stamp::default(),
        }
    }

    /// Starts to fill `empty`, and gives the batch before the one just filled. At the end, call it twice.
    pub fn next_batch(&mut self, empty: Batch) -> Batch {
        let mut ready = std::mem::replace(&mut self.held, std::mem::replace(&mut self.batch, empty));
        if self.translations.active {
            ready.rename_paths(|path| self.translations.real(path));
        }
        ready
    }

    #[inline(always)]
    pub fn path(&mut self, src: (Address, u16), dst: (Address, u16)) -> Result<Path, Skip> {
        let (Some(from), Some(to)) = (self.hosts.number(src.0), self.hosts.number(dst.0)) else {
            self.over_host_limit += 1;
            return Err(Skip::OverLimit);
        };
        Ok(Path { src: Endpoint { host: from, port: src.1 }, dst: Endpoint { host: to, port: dst.1 } })
    }

    #[inline(always)]
    pub fn sip(
        &mut self,
        message: &Message,
        transport: Transport,
        path: Path,
        arrival: Arrival,
    ) -> Result<(), Skip> {
        if self.clock_samples.is_some() {
            self.sample_clock(message, arrival.time, self.stamp.id);
        }
        if self.sightings.is_due(self.hosts.count(), arrival.time) {
            let (stamp, time) = (self.stamp, arrival.time);
            let sighting = Sighting { witness: WIRE, path, transport, stamp, captured: time, time };
            self.refuse_second_sighting(message, sighting)?;
        }
        self.read(message, transport, path, arrival, WIRE)?;
        if let Some(read) = self.batch.messages.last() {
            let identity = read.transaction ^ u64::from(read.variant) ^ path.dst.packed().rotate_left(16);
            self.lag_samples.add(read.call_id, identity, self.stamp.id, arrival.time);
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn refuse_second_sighting(&mut self, message: &Message, new: Sighting) -> Result<(), Skip> {
        let Some(first) = self.sightings.add(message, new, &self.hosts, &mut self.translations) else {
            return Ok(());
        };
        if first.witness != new.witness {
            self.compare_clocks(first, new);
        }
        Err(Skip::Copy)
    }

    #[inline(never)]
    pub(super) fn sample_clock(&mut self, message: &Message, time: Nanos, ip_id: u16) {
        let Some(samples) = &mut self.clock_samples else { return };
        let call = digest_text(message.headers[Header::CallId]);
        if samples.wants(call) {
            let is_request = matches!(message.start, StartLine::Request { .. });
            let (fingerprint, file) = (fingerprint(message), self.file);
            samples.add(clocks::Sample { fingerprint, file, time, ip_id, is_request, call });
        }
    }

    #[inline(always)]
    pub(super) fn read(
        &mut self,
        message: &Message,
        transport: Transport,
        path: Path,
        arrival: Arrival,
        witness: Witness,
    ) -> Result<(), Skip> {
        let read = self.messages.read(
            message,
            (transport, path, arrival, witness),
            &mut self.hosts,
            &mut self.batch,
        );
        if read { Ok(()) } else { Err(Skip::MalformedSip) }
    }

    /// Anything that could be RTP is passed on; the tracker knows what was signalled. The helpers take two
    /// endpoints, because a `Path` would be passed through memory, and copying it from there stalls the processor.
    #[inline(always)]
    pub fn media(
        &mut self,
        data: &[u8],
        length: usize,
        path: Path,
        ip_id: u16,
        arrival: Arrival,
    ) -> Result<(), Skip> {
        let Arrival { time, frame, .. } = arrival;
        if packet::is_rtcp(data) && !self.is_signalled_type(data[1] & 0x7f, path.src, path.dst) {
            self.reports(data, path.src, path.dst, time);
        } else {
            let Some(header) = packet::parse(data, length) else { return Err(Skip::NotSipOrRtp) };
            let packet = Rtp { path, frame, sample: Sample { header, time, ip_id } };
            push_claiming(&mut self.batch.events, Event::Rtp(packet));
        }
        Ok(())
    }

    /// SRTCP hides all but the first header, so a compound that stops making sense is no fault.
    #[inline(never)]
    fn reports(&mut self, data: &[u8], src: Endpoint, dst: Endpoint, time: Nanos) {
        rtcp::each_report(data, |report| {
            self.batch.events.push(Event::Rtcp(Path { src, dst }, time, report))
        });
    }

    /// Only 72 to 76 are kept free of RTP for RTCP's sake (RFC 3551 §6).
    fn is_signalled_type(&self, payload_type: u8, src: Endpoint, dst: Endpoint) -> bool {
        let has =
            |end| self.messages.media.unusual.get(end).is_some_and(|low| low >> (payload_type - 64) & 1 == 1);
        !(72..=76).contains(&payload_type) && (has(&dst) || has(&src))
    }

    /// Whether this RTP or RTCP packet has been seen before, under other addresses.
    #[inline(never)]
    pub fn is_translated_media(&mut self, data: &[u8], path: Path, stamp: Stamp, time: Nanos) -> bool {
        let content = digest_text(&data[..data.len().min(12)]);
        self.translations.allowed && self.translations.is_second_sighting(content, path, stamp, time)
    }
}

pub fn parse_datagram(payload: &[u8], cut: bool) -> Result<Message<'_>, Skip> {
    let mut message = Message::blank();
    read_datagram(payload, cut, &mut message).map(|()| message)
}

#[inline(always)]
pub fn read_datagram<'a>(payload: &'a [u8], cut: bool, blank: &mut Message<'a>) -> Result<(), Skip> {
    match payload.trim_ascii_start() {
        [] => Err(Skip::KeepAlive),
        text @ [b'A'..=b'Z' | b'a'..=b'z', ..] => blank.read(text, cut).ok_or(Skip::NotSipOrRtp),
        [0..=1, _, _, _, 0x21, 0x12, 0xa4, 0x42, ..] => Err(Skip::KeepAlive), // STUN (RFC 5626 §3.5.2)
        _ => Err(Skip::NotSipOrRtp),
    }
}

impl Sink for Output {
    fn message(&mut self, message: &Message, transport: Transport, path: Path, arrival: Arrival) {
        // A malformed message is counted as one; its segments may hold others that are not.
        let _ = self.sip(message, transport, path, arrival);
    }

    fn hep(&mut self, packet: &[u8], path: Path, arrival: Arrival) {
        let _ = hep::version_3(packet).map(|hep| self.report(&hep, path.src.host, arrival));
    }

    fn expects_rtp(&self) -> bool {
        self.messages.media.over_tcp
    }

    fn rtp(&mut self, packet: &[u8], path: Path, arrival: Arrival) {
        if !(self.translations.active && self.is_translated_media(packet, path, self.stamp, arrival.time)) {
            let _ = self.media(packet, packet.len(), path, self.stamp.id, arrival);
        }
    }

    fn skipped(&mut self, bytes: usize) {
        self.skipped_stream_bytes += bytes as u64;
    }

    fn sealed(&mut self, part: Sealed, path: Path) {
        if let Some(mut connections) = self.connections.take() {
            connections.add(part, path, self);
            self.connections = Some(connections);
        }
    }

    fn unread(&mut self, path: Path, since: Nanos) {
        let (time, subject) = (self.now.max(since), Subject::Unread((self.now - since).max(0)));
        self.batch.events.push(Event::Error(TransportError { path: path.reversed(), time, subject }));
    }

    fn too_long(&mut self) {
        self.too_long += 1;
    }
}
