//! Gathers payloads into the batch of events being filled.

use std::collections::BTreeSet;

use super::Skip;
use super::events::{Batch, Event, Rtp};
use super::messages::MessageReader;
use crate::hash::{digest, digest_text};
use crate::net::copies::{Copies, Sighting};
use crate::net::framing::Sink;
use crate::net::ip::{SCTP, TCP};
use crate::net::{Address, Arrival, Endpoint, Hosts, Path, Transport, tunnel};
use crate::rtp::source::Sample;
use crate::rtp::{packet, rtcp};
use crate::sip::message::{self, Message};
use crate::time::{Nanos, SECOND};

/// An agent's time this far from the last one's clock is wrong.
const AGENT_STRAY: Nanos = 3600 * SECOND;

pub struct Output {
    pub batch: Batch,
    pub hosts: Hosts,
    pub messages: MessageReader,
    /// The seconds in which an endpoint told a SIP peer over TCP that it could take no more.
    pub closed_windows: BTreeSet<(i64, Endpoint)>,
    pub skipped_stream_bytes: u64,
    pub too_long: u64,
    pub over_host_limit: u64,
    /// The span of the times that HEP agents gave, which need not be the capture's own.
    pub agent_times: Option<(Nanos, Nanos)>,
    /// The last agent's clock less the capture's.
    pub agent_offset: Nanos,
    /// Messages that two agents report, or an agent and the wire.
    agent_copies: Copies,
}

impl Output {
    pub fn new(keep_reasons: bool, t1: Nanos) -> Self {
        Self {
            batch: Batch::default(),
            hosts: Hosts::default(),
            messages: MessageReader::new(keep_reasons),
            closed_windows: BTreeSet::new(),
            skipped_stream_bytes: 0,
            too_long: 0,
            over_host_limit: 0,
            agent_times: None,
            agent_offset: 0,
            agent_copies: Copies::new(t1),
        }
    }

    #[inline(always)]
    pub fn path(&mut self, src: (Address, u16), dst: (Address, u16)) -> Result<Path, Skip> {
        let (Some(from), Some(to)) = (self.hosts.number(src.0), self.hosts.number(dst.0)) else {
            self.over_host_limit += 1;
            return Err(Skip::OverLimit);
        };
        Ok(Path { src: Endpoint { host: from, port: src.1 }, dst: Endpoint { host: to, port: dst.1 } })
    }

    pub fn sip(
        &mut self,
        message: &Message,
        transport: Transport,
        path: Path,
        arrival: Arrival,
    ) -> Result<(), Skip> {
        let read = self.messages.read(message, (transport, path, arrival), &mut self.hosts, &mut self.batch);
        if read { Ok(()) } else { Err(Skip::MalformedSip) }
    }

    /// Anything that could be RTP is passed on; the tracker knows what was signalled.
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
        if packet::is_rtcp(data) {
            // SRTCP hides all but the first header, so a compound that stops making sense is no fault.
            rtcp::each_report(data, |report| self.batch.events.push(Event::Rtcp(path, time, report)));
        } else {
            let Some(header) = packet::parse(data, length) else { return Err(Skip::NotSipOrRtp) };
            self.batch.events.push(Event::Rtp(Rtp { path, frame, sample: Sample { header, time, ip_id } }));
        }
        Ok(())
    }

    /// `witness` tells reporters apart, as a changed TTL does on the wire.
    pub fn refuse_reported(
        &mut self,
        payload: &[u8],
        path: Path,
        witness: u8,
        time: Nanos,
    ) -> Result<(), Skip> {
        let (path, content) = (digest(path), digest((path, digest_text(payload))));
        if self.agent_copies.is_copy(Sighting { path, content, id: 0, ttl: witness, time }) {
            Err(Skip::Copy)
        } else {
            Ok(())
        }
    }

    /// The agent's time is used: it saw the message before any queue on the way here.
    pub fn hep_packet(&mut self, packet: &[u8], arrival: Arrival) -> Result<(), Skip> {
        let hep = tunnel::hep(packet).ok_or(Skip::BadHeader)?;
        let path = self.path(hep.src, hep.dst)?;
        let expected = arrival.time + self.agent_offset;
        let time = hep
            .time
            .filter(|time| self.agent_times.is_none() || (time - expected).abs() < AGENT_STRAY)
            .unwrap_or(expected);
        if matches!(hep.payload, [0x80..=0xbf, ..]) {
            self.media(hep.payload, hep.payload.len(), path, 0, Arrival { time, ..arrival })?;
        } else {
            let transport = match hep.protocol {
                TCP => Transport::Tcp,
                SCTP => Transport::Sctp,
                _ => Transport::Udp,
            };
            let message = parse_datagram(hep.payload, false)?;
            self.refuse_reported(hep.payload, path, hep.agent as u8 | 0x80, time)?;
            self.sip(&message, transport, path, Arrival { time, ..arrival })?;
        }
        let (first, last) = self.agent_times.unwrap_or((time, time));
        (self.agent_times, self.agent_offset) =
            (Some((first.min(time), last.max(time))), time - arrival.time);
        Ok(())
    }
}

#[inline(always)]
pub fn parse_datagram(payload: &[u8], cut: bool) -> Result<Message<'_>, Skip> {
    match payload.trim_ascii_start() {
        [] => Err(Skip::KeepAlive),
        text @ [b'A'..=b'Z' | b'a'..=b'z', ..] => message::parse(text, cut).ok_or(Skip::NotSipOrRtp),
        [0..=1, _, _, _, 0x21, 0x12, 0xa4, 0x42, ..] => Err(Skip::KeepAlive), // STUN (RFC 5626 §3.5.2)
        _ => Err(Skip::NotSipOrRtp),
    }
}

impl Sink for Output {
    fn message(&mut self, message: &Message, transport: Transport, path: Path, arrival: Arrival) {
        // A malformed message is counted as one; its segments may hold others that are not.
        let _ = self.sip(message, transport, path, arrival);
    }

    fn hep(&mut self, packet: &[u8], arrival: Arrival) {
        let _ = self.hep_packet(packet, arrival);
    }

    fn skipped(&mut self, bytes: usize) {
        self.skipped_stream_bytes += bytes as u64;
    }

    fn too_long(&mut self) {
        self.too_long += 1;
    }
}
