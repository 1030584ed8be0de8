//! One RTP source on one path in one call.

use std::hash::Hash;

use super::session::{Claim, Sessions};
use crate::cache::prefetch;
use crate::decode::events::Rtp;
use crate::net::Path;
use crate::rtp::formats::{Format, Role};
use crate::rtp::packet::Header;
use crate::rtp::rtcp::Report;
use crate::rtp::sequence::Order;
use crate::rtp::source::{Mean, Meaning, Source, Tally};
use crate::tables::{StreamRow, StreamSecondRow, Tables};
use crate::time::{MILLISECOND, Nanos, SECOND, millis};

/// What a stream's row says of its call.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub key: Option<u32>,
    pub call_id: &'a str,
}

/// What its receiver said in RTCP.
#[derive(Default)]
struct Reports {
    /// The latest sender reports' stamps, and when they passed.
    sent: [(u32, Nanos); 4],
    lost: Option<i32>,
    jitter_ticks: Mean,
    round_trip: Mean,
}

/// What every packet needs comes first, so that it shares few cache lines.
#[repr(C, align(64))]
pub struct Stream {
    /// The slot and number of the stream that a relay makes this one from.
    pub upstream: Option<(u32, u32)>,
    /// The slot of another open stream with the same addresses and SSRC.
    pub twin: Option<u32>,
    current: Option<(u8, Meaning)>,
    second: Nanos,
    last_frame: u64,
    pub source: Source,
    pub number: u32,
    pub path: Path,
    pub ssrc: u32,
    pub claim: Option<Claim>,
    pub start: Nanos,
    frame: u64,
    /// The first payload type that carried media.
    main: Option<(u8, Option<Format>)>,
    total: Tally,
    lost_before_second: i64,
    reports: Option<Box<Reports>>,
}

impl Stream {
    pub fn new(number: u32, first: &Rtp, claim: Option<Claim>) -> Self {
        Self {
            number,
            path: first.path,
            ssrc: first.sample.header.ssrc,
            claim,
            upstream: None,
            twin: None,
            current: None,
            second: first.sample.time / SECOND,
            last_frame: first.frame,
            source: Source::new(),
            start: first.sample.time,
            frame: first.frame,
            main: None,
            total: Tally::default(),
            lost_before_second: 0,
            reports: None,
        }
    }

    /// `transit` is how long ago the packet went into the relay that now sends it.
    #[inline]
    pub fn add(&mut self, packet: &Rtp, transit: Option<Nanos>, sessions: &Sessions, tables: &mut Tables) {
        let header = packet.sample.header;
        if packet.sample.time >= (self.second + 1) * SECOND {
            self.close_second(tables);
            self.second = packet.sample.time / SECOND;
        }
        let meaning = match self.current {
            Some((payload_type, meaning)) if payload_type == header.payload_type => meaning,
            _ => self.change_payload_type(header, sessions),
        };
        self.source.add(&packet.sample, meaning);
        self.last_frame = packet.frame;
        if let Some(transit) = transit {
            self.source.tally.transit.add(transit as f64);
        }
    }

    #[inline]
    pub fn is_continued_by(&self, packet: &Rtp) -> bool {
        self.source.sequence.classify(packet.sample.header.sequence) == Order::Ahead(1)
            && packet.sample.time - self.source.last_time < SECOND
    }

    #[inline]
    pub fn prefetch(&self, sequence: u16) {
        prefetch(&self.second);
        self.source.prefetch(sequence);
    }

    /// Enough to tell that two parts of a capture gave it the same packets and reports.
    pub fn state(&self) -> impl Hash {
        let (source, packets) = (&self.source, self.total.packets + self.source.tally.packets);
        let reports = self.reports.as_ref().map(|one| (one.sent, one.jitter_ticks.value().map(f64::to_bits)));
        (self.start, source.last_time, packets, source.distinct, source.max_jitter.to_bits(), reports)
    }

    /// New SDP may give a payload type a new meaning.
    pub fn renegotiate(&mut self) {
        self.current = None;
        self.source.renegotiate();
    }

    #[cold]
    fn change_payload_type(&mut self, header: Header, sessions: &Sessions) -> Meaning {
        let format = sessions.format_of(header.payload_type, self.path, self.claim);
        let is_audio = self.claim.is_none_or(|claim| claim.is_audio);
        let meaning = match &format {
            Some(format) => {
                Meaning { clock_hz: format.clock_hz, role: format.role, is_audio: format.is_audio }
            }
            None if header.event_sized => Meaning { clock_hz: 0, role: Role::TelephoneEvent, is_audio },
            None => Meaning { clock_hz: 0, role: Role::Media, is_audio },
        };
        let has_media =
            |format: &Option<Format>| format.as_ref().is_some_and(|format| format.role == Role::Media);
        if self.main.as_ref().is_none_or(|(_, main)| !has_media(main) && has_media(&format)) {
            self.main = Some((header.payload_type, format));
        }
        self.current = Some((header.payload_type, meaning));
        meaning
    }

    pub fn add_report(&mut self, report: Report, time: Nanos) {
        let reports = self.reports.get_or_insert_default();
        match report {
            Report::Sent { stamp, .. } if reports.sent[0].0 != stamp => {
                reports.sent.rotate_right(1);
                reports.sent[0] = (stamp, time);
            }
            Report::Sent { .. } => {}
            Report::Received { lost, jitter, stamp, delay, .. } => {
                reports.lost = Some(lost);
                reports.jitter_ticks.add(jitter.into());
                // RFC 3550 §6.4.1, from when the sender report passed the capture point.
                if let Some((_, passed)) = reports.sent.iter().find(|sent| sent.0 == stamp && stamp != 0) {
                    reports
                        .round_trip
                        .add((time - passed - Nanos::from(delay) * SECOND / 65_536).max(0) as f64);
                }
            }
        }
    }

    fn close_second(&mut self, tables: &mut Tables) {
        let (tally, lost) = (std::mem::take(&mut self.source.tally), self.source.sequence.lost());
        tables.stream_seconds.push(StreamSecondRow {
            stream: self.number,
            second: self.second as u32,
            packets: tally.packets,
            lost: (lost - std::mem::replace(&mut self.lost_before_second, lost)) as i32,
            max_delta_ms: tally.max_delta.map(|gap| millis(gap) as f32),
            jitter_ms: mean_millis(tally.jitter).map(|ms| ms as f32),
            transit_ms: mean_millis(tally.transit).map(|ms| ms as f32),
        });
        self.total.absorb(tally);
    }

    pub fn close(mut self, call: Option<Owner>, tables: &mut Tables) {
        self.close_second(tables);
        let (payload_type, format) = self.main.unwrap_or_default();
        let clock_hz = format.as_ref().map(|format| format.clock_hz).filter(|&clock| clock > 0);
        let (source, reports) = (&self.source, self.reports.unwrap_or_default());
        let mean_jitter_ms = mean_millis(self.total.jitter);
        tables.streams.push(StreamRow {
            stream: self.number,
            upstream: self.upstream.map(|(_, number)| number),
            key: call.and_then(|call| call.key),
            call_id: call.map(|call| call.call_id),
            forward: self.claim.map(|claim| claim.forward),
            start: self.start,
            end: source.last_time,
            frame: self.frame,
            last_frame: self.last_frame,
            src: self.path.src.host,
            src_port: self.path.src.port,
            dst: self.path.dst.host,
            dst_port: self.path.dst.port,
            ssrc: self.ssrc,
            payload_type,
            codec: format.as_ref().map(|format| &*format.name),
            clock_hz,
            packets: self.total.packets,
            lost: source.sequence.lost(),
            duplicates: source.duplicates,
            reordered: source.reordered,
            restarts: source.restarts,
            dtmf_events: source.events,
            mean_jitter_ms,
            max_jitter_ms: mean_jitter_ms.map(|_| source.max_jitter / MILLISECOND as f64),
            max_delta_ms: self.total.max_delta.map(millis),
            max_gap_ms: source.max_gap.map(millis),
            transit_ms: mean_millis(self.total.transit),
            rtcp_lost: reports.lost,
            rtcp_jitter_ms: reports
                .jitter_ticks
                .value()
                .zip(clock_hz)
                .map(|(ticks, hz)| ticks * 1e3 / f64::from(hz)),
            rtcp_rtt_ms: mean_millis(reports.round_trip),
        });
    }
}

fn mean_millis(nanos: Mean) -> Option<f64> {
    nanos.value().map(|mean| mean / MILLISECOND as f64)
}
