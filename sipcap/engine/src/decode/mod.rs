//! Takes each packet down through its layers to a SIP or RTP event, or to the reason that it is neither.

mod agents;
mod before_range;
mod cut;
pub mod events;
mod failures;
mod layers;
mod media;
mod messages;
mod output;
mod sightings;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;

pub use messages::REMEMBERED_AGENTS;
pub use output::Output;

use crate::capture::{Capture, CaptureFile, EmbeddedSecrets, FileHealth, Filter, Packet, Sources, clocks};
use crate::error::Error;
use crate::net::copies::Copies;
use crate::net::fragments::Fragments;
use crate::net::handshakes::Handshakes;
use crate::net::late_copies::LateCopies;
use crate::net::sctp::Sctp;
use crate::net::tcp::Tcp;
use crate::net::{Arrival, Path, link};
use crate::seam::{LooseEndRow, Notes};
use crate::time::{MILLISECOND, Nanos, SECOND, second_due};
use crate::tls::keylog::KeyLog;

/// Network cards with several queues stamp packets a little out of order; more than this is a fault.
const BACKWARDS: Nanos = 10 * MILLISECOND;

/// Rotated files follow one another at once. After a longer silence, nobody may have been capturing.
const BETWEEN_RECORDINGS: Nanos = 2 * SECOND;

#[derive(Clone, Copy)]
pub enum Bound {
    AfterFirstPacket(Nanos),
    At(Nanos),
}

#[derive(Clone)]
pub struct Options {
    /// RFC 3261's T1.
    pub t1: Nanos,
    pub filter: Option<String>,
    pub from: Option<Bound>,
    pub to: Option<Bound>,
    pub keep_messages: bool,
    /// The names of headers to keep from each attempt's first request.
    pub headers: Vec<String>,
    /// In each pair, the first address is read as the second.
    pub aliases: Vec<(IpAddr, IpAddr)>,
    pub find_aliases: bool,
    /// How far files' clocks are ahead, as an earlier reading found.
    pub clock_offsets: Vec<(PathBuf, Nanos)>,
    /// How long after a packet its copy from another host comes, as an earlier reading found.
    pub copy_lag: Option<Nanos>,
    pub key_logs: Vec<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            t1: 500 * MILLISECOND,
            filter: None,
            from: None,
            to: None,
            keep_messages: false,
            headers: Vec::new(),
            aliases: Vec::new(),
            find_aliases: true,
            clock_offsets: Vec::new(),
            copy_lag: None,
            key_logs: Vec::new(),
        }
    }
}

/// Why a packet gave nothing.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Skip {
    /// Counted apart, as a duplicate.
    Copy,
    Filtered,
    OutsideTimeRange,
    StrayTime,
    UnknownLink,
    NotIp,
    BadHeader,
    OtherProtocol,
    NotSipOrRtp,
    KeepAlive,
    MalformedSip,
    Encrypted,
    OverLimit,
}

pub const SKIP_NAMES: [&str; 13] = [
    "duplicate",
    "filtered",
    "outside_time_range",
    "stray_time",
    "unknown_link",
    "not_ip",
    "bad_header",
    "other_protocol",
    "not_sip_or_rtp",
    "keep_alive",
    "malformed_sip",
    "encrypted",
    "over_limit",
];

#[derive(Default)]
pub struct Counts {
    pub packets: u64,
    /// Of the whole capture, which `--from` and `--to` count from.
    pub origin: Option<Nanos>,
    /// Of the packets in the time range.
    pub first_time: Option<Nanos>,
    pub last_time: Option<Nanos>,
    pub skipped: [u64; SKIP_NAMES.len()],
    pub truncated: u64,
    pub backwards: u64,
    pub largest_step_back: Nanos,
    pub unknown_links: BTreeMap<u32, u64>,
    pub incomplete_datagrams: u64,
    pub over_fragment_limit: u64,
    pub over_flow_limit: u64,
    /// Those of the encrypted packets that are TLS.
    pub unread_tls: u64,
    /// Each second that has packets, with the SIP messages and the bytes on the wire before it.
    pub seconds: Vec<(i64, u64, u64)>,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Provenance {
    /// Its TCP or SCTP connection.
    pub connection: Option<Path>,
    pub is_fragment: bool,
    /// The frames of the datagram that it completed.
    pub frames: Vec<u64>,
}

pub struct Decoder {
    options: Options,
    filter: Option<Filter>,
    pub counts: Counts,
    pub output: Output,
    copies: Copies,
    late_copies: Option<LateCopies>,
    fragments: Fragments,
    tcp: Tcp,
    handshakes: Handshakes,
    sctp: Sctp,
    /// Of the last packet in the time range.
    pub previous_time: Option<Nanos>,
    last_sweep: Nanos,
    next_second: Nanos,
    files: BTreeSet<u64>,
    /// What picking out one call's packets needs to know of the last packet.
    pub last: Provenance,
    /// These are only for a part of a capture.
    notes: Notes,
    loose_ends: Vec<LooseEndRow>,
    entered_at: Option<Nanos>,
}

impl Decoder {
    pub fn new(options: &Options) -> Result<Self, Error> {
        let mut output = Output::new(options);
        if let Some(connections) = &mut output.connections {
            connections.keyring.log = KeyLog::read(&options.key_logs)?;
        }
        Ok(Self {
            options: options.clone(),
            filter: options.filter.as_deref().map(Filter::new).transpose()?,
            counts: Counts::default(),
            output,
            copies: Copies::new(options.t1),
            late_copies: options.copy_lag.map(LateCopies::new),
            fragments: Fragments::default(),
            tcp: Tcp::default(),
            handshakes: Handshakes::new(64 * options.t1),
            sctp: Sctp::default(),
            previous_time: None,
            last_sweep: 0,
            next_second: Nanos::MIN,
            files: BTreeSet::new(),
            last: Provenance::default(),
            notes: Notes::default(),
            loose_ends: Vec::new(),
            entered_at: None,
        })
    }

    /// Decodes the capture, calling `after_each` for as long as it returns true.
    pub fn run(
        &mut self,
        sources: Sources,
        mut after_each: impl FnMut(&mut Self, Packet) -> bool,
    ) -> Result<FileHealth, Error> {
        self.use_secrets(&sources.progress.secrets);
        if !self.options.clock_offsets.is_empty() {
            let health =
                clocks::read_aligned(&sources, &self.options.clock_offsets.clone(), |packet, is_stray| {
                    self.add_packet(packet.view(), is_stray)?;
                    Ok(after_each(self, packet.view()))
                })?;
            self.finish();
            return Ok(health);
        }
        self.output.clock_samples = (sources.paths.len() > 1).then(clocks::Samples::default);
        let mut capture = Capture::open(sources)?;
        while let Some(file) = capture.advance()? {
            self.add(file)?;
            if !after_each(self, file.packet()) {
                break;
            }
        }
        self.finish();
        Ok(capture.health)
    }

    /// Where the capture's files leave the key logs that they hold.
    pub fn use_secrets(&mut self, secrets: &EmbeddedSecrets) {
        if let Some(connections) = &mut self.output.connections {
            connections.keyring.log.embedded = secrets.clone();
        }
    }

    /// Decodes the file's current packet.
    #[inline(always)]
    pub fn add(&mut self, file: &CaptureFile) -> Result<(), Error> {
        if file.id != self.output.file {
            self.change_file(file);
        }
        self.add_packet(file.packet(), file.is_stray())
    }

    #[cold]
    fn change_file(&mut self, file: &CaptureFile) {
        self.files.insert(std::mem::replace(&mut self.output.file, file.id));
        let ended = self.previous_time.filter(|time| file.packet().time - time > BETWEEN_RECORDINGS);
        self.output.batch.recording_ends.extend(ended.filter(|_| !self.files.contains(&file.id)));
    }

    #[inline(always)]
    fn add_packet(&mut self, packet: Packet, is_stray: bool) -> Result<(), Error> {
        self.counts.packets += 1;
        (self.last.connection, self.last.is_fragment) = (None, false);
        self.last.frames.clear();
        let result = if is_stray {
            Err(Skip::StrayTime)
        } else if !self.follow_clock(packet.time) {
            self.add_before_range(&packet)?;
            Err(Skip::OutsideTimeRange)
        } else if let Some(filter) = &mut self.filter
            && !filter.accepts(&packet)?
        {
            Err(Skip::Filtered)
        } else {
            self.packet(&packet)
        };
        if let Err(reason) = result {
            self.counts.skipped[reason as usize] += 1;
        }
        Ok(())
    }

    pub fn finish(&mut self) {
        self.sweep(None);
        self.gather_counts();
    }

    fn gather_counts(&mut self) {
        self.counts.incomplete_datagrams = self.fragments.incomplete;
        self.counts.over_fragment_limit = self.fragments.over_limit;
        self.counts.over_flow_limit = self.tcp.over_limit + self.sctp.over_limit;
        // The keys go no further than this.
        if let Some(connections) = self.output.connections.take() {
            self.counts.over_flow_limit += connections.over_limit;
            self.counts.unread_tls = connections.unread_packets;
            self.counts.skipped[Skip::Encrypted as usize] += connections.unread_packets;
        }
    }

    #[inline(always)]
    fn packet(&mut self, packet: &Packet) -> Result<(), Skip> {
        let cut = (packet.wire_length as usize).saturating_sub(packet.data.len());
        self.counts.truncated += u64::from(cut > 0);
        let frame = self.counts.packets;
        let arrival = Arrival { time: packet.time, spread: 0, first_frame: frame, frame };
        if packet.time >= self.next_second {
            self.next_second = (packet.time / SECOND + 1).saturating_mul(SECOND);
            self.counts.seconds.push((packet.time / SECOND, self.output.messages.count, self.counts.bytes));
        }
        self.counts.bytes += u64::from(packet.wire_length);
        match link::open(packet.link, packet.data) {
            Some(typed) => self.typed(typed, layers::Context { arrival, cut, depth: 0 }),
            None if packet.link == link::EXPORTED_PDU => {
                self.exported(packet.data, layers::Context { arrival, cut, depth: 0 })
            }
            None if link::is_known(packet.link) => Err(Skip::BadHeader),
            None => {
                *self.counts.unknown_links.entry(packet.link).or_default() += 1;
                Err(Skip::UnknownLink)
            }
        }
    }

    /// Whether `time` is in the range asked for.
    #[inline(always)]
    fn follow_clock(&mut self, time: Nanos) -> bool {
        let origin = *self.counts.origin.get_or_insert(time);
        let instant = |bound| match bound {
            Bound::AfterFirstPacket(offset) => origin.saturating_add(offset),
            Bound::At(instant) => instant,
        };
        let Options { from, to, .. } = self.options;
        if from.is_some_and(|from| time < instant(from)) || to.is_some_and(|to| time > instant(to)) {
            return false;
        }
        let step_back = self.previous_time.replace(time).map_or(0, |previous| previous - time);
        if step_back > BACKWARDS {
            self.counts.backwards += 1;
            self.counts.largest_step_back = self.counts.largest_step_back.max(step_back);
        }
        self.counts.first_time = Some(self.counts.first_time.map_or(time, |first| first.min(time)));
        self.counts.last_time = self.counts.last_time.max(Some(time));
        if let Some(second) = second_due(self.last_sweep, time) {
            self.last_sweep = second;
            self.sweep(Some(time));
        }
        true
    }

    #[cold]
    fn sweep(&mut self, now: Option<Nanos>) {
        self.begin_range();
        self.fragments.expire(now);
        self.output.now = now.or(self.counts.last_time).unwrap_or(0);
        self.tcp.expire(now, &mut self.output);
        self.sctp.expire(now);
        self.handshakes.expire(now.or(self.counts.last_time).unwrap_or(0), now.is_none());
        self.output.batch.events.extend(self.handshakes.failed.drain(..).map(events::Event::Connection));
        if let Some(connections) = &mut self.output.connections {
            connections.expire(self.output.now, now.is_none());
            self.output.batch.add_finished(connections.finished.drain(..));
        }
    }
}
