//! Sorts RTP packets into streams, and streams into calls.

mod cut;

use std::collections::VecDeque;

use super::audio::Audio;
use super::claims::Claims;
use super::neighbours::Neighbours;
use super::session::{Claim, Description, Sessions};
use super::stream::{Owner, Stream};
use crate::decode::events::{Medium, Rtp};
use crate::hash::{Map, digest};
use crate::limits::{CANDIDATE_STREAMS, OPEN_STREAMS};
use crate::net::copies::{self, Copies, Sighting};
use crate::net::{Endpoint, Host, Path};
use crate::rtp::formats::Formats;
use crate::rtp::rtcp::Report;
use crate::rtp::sequence::Order;
use crate::rtp::source::{NAMELESS_COPY, Sample};
use crate::seam::Topic;
use crate::time::{Nanos, SECOND};
use crate::track::shared::{AttemptRef, Shared};
use crate::track::slots::Slots;
use crate::track::timers::Timers;

/// Packets in sequence before a flow without signalling is believed to be RTP.
const PROOF: usize = 4;
const CANDIDATE_PACKETS: usize = 32;
const CANDIDATE_PATIENCE: Nanos = 3 * SECOND;
const UNSIGNALLED_IDLE: Nanos = 300 * SECOND;
/// Bounds on what one packet may cost.
const TWINS: usize = 4096;
const STREAMS_IN_A_CALL: usize = 1024;

/// A path and an SSRC in two words, which hash and compare faster than their five parts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key(u64, u64);

impl Key {
    fn new(path: Path, ssrc: u32) -> Self {
        let ssrc = u64::from(ssrc);
        Self(path.src.packed() << 16 | ssrc >> 16, path.dst.packed() << 16 | ssrc & 0xffff)
    }

    fn of(packet: &Rtp) -> Self {
        Self::new(packet.path, packet.sample.header.ssrc)
    }
}

/// What a SIP message means for a call's media.
pub struct Signal<'a> {
    pub call: AttemptRef,
    pub time: Nanos,
    /// Of the leg that carried it.
    pub depth: u8,
    pub from_caller: bool,
    pub sender: Host,
    pub media: &'a [Medium],
    /// Whether it accepts the last offer or refuses it, if either.
    pub accepted: Option<bool>,
    pub answered: Option<Nanos>,
    pub ended: bool,
}

pub struct Streams {
    open: Slots<Stream>,
    sessions: Sessions,
    /// The newest stream with each path and SSRC.
    newest: Map<Key, u32>,
    /// Whether `newest` has changed since slots were last looked up ahead.
    pub slots_moved: bool,
    /// For RTCP on ports that SDP alone would tell.
    by_hosts: Map<(Host, Host, u32), u32>,
    /// Of streams with twins: those that wait for each sequence number, longest first. Entries go stale.
    due: Map<(Key, u16), VecDeque<u32>>,
    /// Finds second copies among twins, with and without IP ids.
    twin_copies: [Copies; 2],
    candidates: Map<Key, Vec<Rtp>>,
    claims: Claims,
    neighbours: Neighbours,
    unsignalled: Timers<u32>,
    copy_window: Nanos,
    next_number: u32,
}

impl Streams {
    pub fn new(t1: Nanos) -> Self {
        Self {
            open: Slots::default(),
            sessions: Sessions::default(),
            newest: Map::default(),
            slots_moved: false,
            by_hosts: Map::default(),
            due: Map::default(),
            twin_copies: [Copies::new(t1), Copies::new(2 * NAMELESS_COPY)],
            candidates: Map::default(),
            claims: Claims::default(),
            neighbours: Neighbours::default(),
            unsignalled: Timers::default(),
            copy_window: copies::window(t1),
            next_number: 0,
        }
    }

    pub fn add_formats(&mut self, formats: &[Formats]) {
        self.sessions.formats.extend_from_slice(formats);
    }

    pub fn follow(&mut self, signal: &Signal) {
        let Signal { call, depth, from_caller, media, .. } = *signal;
        let session =
            if media.is_empty() { self.sessions.get_mut(call) } else { Some(self.sessions.open(call)) };
        let Some(session) = session else { return };
        session.answered = signal.answered;
        session.ended = signal.ended.then(|| session.ended.unwrap_or(signal.time));
        let before = (!session.streams.is_empty()).then(|| session.negotiation.two_way());
        if !media.is_empty() {
            session.negotiation.describe(depth, from_caller, media);
        }
        match signal.accepted {
            Some(true) => session.negotiation.accept(depth),
            Some(false) => session.negotiation.refuse(depth),
            None => {}
        }
        for &slot in &session.streams {
            let stream = &mut self.open[slot];
            if !media.is_empty() {
                stream.renegotiate();
            }
            let kind = usize::from(stream.claim.is_some_and(|claim| claim.is_audio));
            let two_way = session.negotiation.two_way()[kind];
            if before.is_some_and(|before| before[kind] != two_way) {
                (stream.source.on_hold, stream.source.resuming) = (!two_way, signal.accepted != Some(false));
            }
        }
        for &medium in media.iter().filter(|medium| medium.endpoint.is_some()) {
            let elsewhere = medium.endpoint.filter(|named| named.host != signal.sender);
            let signalled = elsewhere.map(|named| Endpoint { host: signal.sender, ..named });
            self.claims.add(call, Description { medium, signalled, from_caller, depth }, &mut self.sessions);
        }
    }

    #[inline]
    pub fn slot_of(&self, packet: &Rtp) -> Option<u32> {
        self.newest.get(&Key::of(packet)).copied()
    }

    #[inline]
    pub fn prefetch(&self, slot: u32, packet: &Rtp) {
        self.open[slot].prefetch(packet.sample.header.sequence);
    }

    #[inline]
    pub fn prefetch_call(&self, slot: u32) {
        self.sessions.prefetch(slot);
    }

    /// `ahead` is what `slot_of` gave for this packet earlier.
    #[inline]
    pub fn add(&mut self, packet: &Rtp, ahead: Option<u32>, shared: &mut Shared) {
        let Some(slot) = ahead.filter(|_| !self.slots_moved).or_else(|| self.slot_of(packet)) else {
            return self.add_candidate(packet, shared);
        };
        let stream = &self.open[slot];
        if stream.twin.is_some() {
            self.add_to_twins(slot, packet, shared);
        } else if stream.is_continued_by(packet) {
            self.count(slot, packet, shared);
        } else if self.open[slot].source.take_copy(&packet.sample, self.copy_window) {
            shared.counts.rtp_copies += 1;
        } else {
            self.add_irregular(slot, packet, shared);
        }
    }

    /// Calls that play one file between the same ports differ only in how far they have got.
    #[inline(never)]
    fn add_to_twins(&mut self, newest: u32, packet: &Rtp, shared: &mut Shared) {
        let Sample { header, time, ip_id } = packet.sample;
        let key = Key::of(packet);
        let sighting = Sighting {
            path: digest(key),
            content: digest((key, header.sequence, ip_id)),
            id: ip_id,
            ttl: 0,
            time,
        };
        // The filter has not seen what came before there were twins.
        let before_twins = self.open[newest].source.distinct == 1
            && self.open[newest].source.take_copy(&packet.sample, self.copy_window);
        let copies = &mut self.twin_copies[usize::from(ip_id <= 1)];
        let is_copy = copies.is_copy(sighting);
        if std::mem::take(&mut copies.took_for_copy) | std::mem::take(&mut copies.took_for_resend) {
            shared.notes.used(Topic::Repeats.of(()), time);
        }
        if is_copy || before_twins {
            shared.counts.rtp_copies += 1;
            return;
        }
        let mut waiting = self.due.remove(&(key, header.sequence)).unwrap_or_default();
        let is_next = |&slot: &u32| {
            self.open
                .get(slot)
                .is_some_and(|one| Key::new(one.path, one.ssrc) == key && one.is_continued_by(packet))
        };
        let next = std::iter::from_fn(|| waiting.pop_front()).find(is_next);
        self.due.extend((!waiting.is_empty()).then_some(((key, header.sequence), waiting)));
        let slot = match next {
            Some(slot) => {
                self.count(slot, packet, shared);
                slot
            }
            None => self.add_irregular(newest, packet, shared),
        };
        if self.due.len() > 4 * self.open.len() + 1024 {
            self.due.clear();
        }
        self.await_next(slot);
    }

    #[inline]
    fn count(&mut self, slot: u32, packet: &Rtp, shared: &mut Shared) {
        let upstream = self.open[slot].upstream.map(|(slot, _)| &self.open[slot]);
        let transit =
            upstream.and_then(|from| from.source.age_of(packet.sample.header.sequence, packet.sample.time));
        let transit = transit.filter(|age| (0..10 * SECOND).contains(age));
        self.open[slot].add(packet, transit, &self.sessions, &mut shared.tables);
    }

    fn twins(&self, newest: u32) -> impl Iterator<Item = (u32, &Stream)> {
        let slots = std::iter::successors(Some(newest), |&slot| self.open[slot].twin);
        slots.map(|slot| (slot, &self.open[slot]))
    }

    /// A loss, or a packet of another call with the same addresses and SSRC. Gives the slot that took it.
    #[inline(never)]
    fn add_irregular(&mut self, newest: u32, packet: &Rtp, shared: &mut Shared) -> u32 {
        let (sequence, time) = (packet.sample.header.sequence, packet.sample.time);
        let misfit = |stream: &Stream| {
            let distance = match stream.source.sequence.classify(sequence) {
                Order::Ahead(step) => step,
                Order::Late => 3,
                Order::Duplicate => 3000,
                Order::Jump => u16::MAX,
            };
            // Of calls that play the same file in step, the one that has waited longest is due.
            (time - stream.source.last_time >= SECOND, distance, stream.source.last_time)
        };
        let fits = self.twins(newest).take(TWINS).map(|(slot, stream)| (misfit(stream), slot));
        let ((paused, distance, _), mut slot) = fits.min().unwrap_or_default();
        if paused {
            slot = newest;
        }
        let owner = self.open[slot].claim;
        let owner_ended = owner.is_none_or(|owner| self.sessions[owner.call].ended.is_some());
        if (paused || distance > 1 && (owner_ended || distance >= 100))
            && let Some(claim) = self.claim(packet, true, shared)
            && claim.vacant
            && owner.is_none_or(|owner| {
                owner.call != claim.call && (claim.certain || (owner_ended && !owner.certain))
            })
        {
            self.start(&[*packet], Some(claim), shared);
            return self.newest[&Key::of(packet)];
        }
        self.count(slot, packet, shared);
        slot
    }

    /// `is_final` is false where an uncertain claim would only make the packet wait.
    fn claim(&mut self, packet: &Rtp, is_final: bool, shared: &mut Shared) -> Option<Claim> {
        let open = &self.open;
        let claim = self.claims.find((packet.path, packet.sample.time), &self.sessions, |call, wanted| {
            call.streams.iter().any(|&slot| wanted(open[slot].path))
        });
        if shared.notes.on {
            let is_over = claim.is_some_and(|claim| self.sessions[claim.call].ended.is_some());
            cut::note_claim(
                packet,
                claim.filter(|_| !is_over),
                is_final || claim.is_some_and(|claim| claim.certain),
                &mut shared.notes,
            );
        }
        claim
    }

    fn is_expected(&self, packet: &Rtp, claim: Claim) -> bool {
        self.sessions.format_of(packet.sample.header.payload_type, packet.path, Some(claim)).is_some()
    }

    /// With one end known, a few packets are awaited: the SDP with the other end may be just behind.
    #[inline(never)]
    fn add_candidate(&mut self, packet: &Rtp, shared: &mut Shared) {
        let key = Key::of(packet);
        let mut packets = self.candidates.remove(&key).unwrap_or_default();
        packets.push(*packet);
        let claim = self.claim(packet, packets.len() >= PROOF, shared);
        let certain = claim.is_some_and(|claim| claim.certain && self.is_expected(packet, claim));
        if certain || (packets.len() >= PROOF && looks_like_rtp(&packets, claim.is_some())) {
            self.start(&packets, claim, shared);
        } else if packets.len() < CANDIDATE_PACKETS && self.candidates.len() < CANDIDATE_STREAMS {
            self.candidates.insert(key, packets);
        } else {
            shared.counts.not_rtp += packets.len() as u64;
        }
    }

    /// Decides on flows that sent too little to prove themselves; on all, without `now`.
    pub fn settle_candidates(&mut self, now: Option<Nanos>, shared: &mut Shared) {
        let is_over = |packets: &[Rtp]| {
            now.is_none_or(|now| (now - packets[packets.len() - 1].sample.time).abs() > CANDIDATE_PATIENCE)
        };
        let mut over: Vec<_> =
            self.candidates.extract_if(|_, packets| is_over(packets)).map(|(_, packets)| packets).collect();
        over.sort_unstable_by_key(|packets| packets[0].frame);
        for packets in over {
            match self.claim(&packets[0], true, shared).filter(|&claim| self.is_expected(&packets[0], claim))
            {
                Some(claim) => self.start(&packets, Some(claim), shared),
                None => shared.counts.not_rtp += packets.len() as u64,
            }
        }
    }

    fn start(&mut self, packets: &[Rtp], claim: Option<Claim>, shared: &mut Shared) {
        if self.open.len() >= OPEN_STREAMS {
            shared.counts.over_stream_limit += 1;
            return;
        }
        let claim = claim.filter(|claim| self.sessions[claim.call].streams.len() < STREAMS_IN_A_CALL);
        // Media that share a port are told apart by payload type (RFC 8843 §9.2).
        let format = self.sessions.format_of(packets[0].sample.header.payload_type, packets[0].path, claim);
        let claim =
            claim.map(|claim| Claim { is_audio: format.map_or(claim.is_audio, |one| one.is_audio), ..claim });
        let mut stream = Stream::new(self.next_number, &packets[0], claim);
        let (slot, Path { src, dst }) = (self.open.next_slot(), stream.path);
        self.next_number += 1;
        self.slots_moved = true;
        stream.twin = self.newest.insert(Key::new(stream.path, stream.ssrc), slot);
        self.by_hosts.insert((src.host, dst.host, stream.ssrc), slot);
        self.open.insert(stream);
        match claim {
            Some(claim) => {
                self.sessions[claim.call].streams.push(slot);
                self.find_upstreams(claim.call);
            }
            None => self.unsignalled.set(packets[0].sample.time + UNSIGNALLED_IDLE, slot),
        }
        for packet in packets {
            if self.open[slot].source.take_copy(&packet.sample, self.copy_window) {
                shared.counts.rtp_copies += 1;
            } else {
                self.count(slot, packet, shared);
            }
        }
        if let Some(older) = self.open[slot].twin.filter(|&older| self.open[older].twin.is_none()) {
            self.await_next(older);
            self.await_next(slot);
        }
    }

    fn await_next(&mut self, slot: u32) {
        let Stream { path, ssrc, ref source, .. } = self.open[slot];
        self.due.entry((Key::new(path, ssrc), source.sequence.expected_next())).or_default().push_back(slot);
    }

    /// A relayed stream comes from one that runs the same way on an earlier stretch of the media path.
    fn find_upstreams(&mut self, call: AttemptRef) {
        let call = &self.sessions[call];
        let progress = |claim: Claim| {
            let depth = i32::from(claim.depth);
            if claim.forward { depth } else { -depth }
        };
        let recent = &call.streams[call.streams.len().saturating_sub(16)..];
        for &slot in recent {
            let stream = &self.open[slot];
            let Some(claim) = stream.claim.filter(|_| stream.upstream.is_none()) else { continue };
            let sources = recent.iter().filter_map(|&slot| {
                let other = &self.open[slot];
                let theirs = other
                    .claim
                    .filter(|theirs| (theirs.forward, theirs.is_audio) == (claim.forward, claim.is_audio))?;
                let merit = (progress(theirs), other.ssrc == stream.ssrc, other.number);
                (progress(theirs) < progress(claim)).then_some((merit, slot))
            });
            self.open[slot].upstream = sources.max().map(|((.., number), slot)| (slot, number));
        }
    }

    pub fn add_report(&mut self, path: Path, time: Nanos, report: Report, shared: &mut Shared) {
        let (media, ssrc) = match report {
            Report::Sent { ssrc, .. } => (path, ssrc),
            Report::Received { ssrc, .. } => (path.reversed(), ssrc),
        };
        let below = |endpoint: Endpoint| Endpoint { port: endpoint.port.wrapping_sub(1), ..endpoint };
        let paths = [Path { src: below(media.src), dst: below(media.dst) }, media];
        let slot = paths.iter().find_map(|&path| self.newest.get(&Key::new(path, ssrc)));
        if !self.newest.contains_key(&Key::new(paths[0], ssrc)) {
            shared.notes.used(Topic::Report.at(media.src.host, ssrc), time);
        }
        if let Some(&slot) = slot.or_else(|| self.by_hosts.get(&(media.src.host, media.dst.host, ssrc))) {
            self.open[slot].add_report(report, time);
        }
    }

    pub fn last_packet(&self, call: AttemptRef) -> Nanos {
        let slots = self.sessions.get(call).map_or(&[][..], |session| &session.streams);
        slots.iter().map(|&slot| self.open[slot].source.last_time).max().unwrap_or(0)
    }

    /// `end` is how long the capture was watched.
    pub fn close_call(&mut self, call: AttemptRef, owner: Owner, end: Nanos, shared: &mut Shared) -> Audio {
        if !self.open.is_empty() && self.sessions.get(call).is_some() {
            self.neighbours.sort_out(call, end, &self.claims, &mut self.sessions, &mut self.open);
        }
        let Some(session) = self.sessions.close(call) else { return Audio::default() };
        let audio = Audio::of(&session, &self.open, end);
        for &slot in &session.streams {
            self.remove(slot).close(Some(owner), &mut shared.tables);
        }
        audio
    }

    /// Closes the idle streams that belong to no call; all of them, without `now`.
    pub fn close_unsignalled(&mut self, now: Option<Nanos>, shared: &mut Shared) {
        let now = now.unwrap_or(Nanos::MAX);
        while let Some(due) = self.unsignalled.due(now) {
            for slot in due {
                match self.open[slot].source.last_time + UNSIGNALLED_IDLE {
                    later if later > now => self.unsignalled.set(later, slot),
                    _ => self.remove(slot).close(None, &mut shared.tables),
                }
            }
        }
    }

    fn remove(&mut self, slot: u32) -> Stream {
        let (path, ssrc) = (self.open[slot].path, self.open[slot].ssrc);
        let key = Key::new(path, ssrc);
        let newest = self.newest[&key];
        self.slots_moved = true;
        let newer = self.twins(newest).find(|(_, stream)| stream.twin == Some(slot)).map(|(newer, _)| newer);
        let stream = self.open.remove(slot);
        match (newer, stream.twin) {
            (Some(newer), older) => self.open[newer].twin = older,
            (None, Some(older)) => drop(self.newest.insert(key, older)),
            (None, None) => drop(self.newest.remove(&key)),
        }
        if self.by_hosts.get(&(path.src.host, path.dst.host, ssrc)) == Some(&slot) {
            self.by_hosts.remove(&(path.src.host, path.dst.host, ssrc));
        }
        stream
    }
}

/// RFC 3550 A.1's probation, made stricter: other protocols also start with the bits of version 2.
fn looks_like_rtp(packets: &[Rtp], signalled: bool) -> bool {
    let path = packets[0].path;
    let in_sequence = packets.windows(2).filter(|pair| {
        let (earlier, later) = (pair[0].sample.header, pair[1].sample.header);
        let ticks = later.timestamp.wrapping_sub(earlier.timestamp) as i32;
        let assigned = !(35..96).contains(&later.payload_type);
        (1..=5).contains(&later.sequence.wrapping_sub(earlier.sequence))
            && (signalled || (assigned && ticks.unsigned_abs() < 1 << 20))
    });
    (signalled || path.src.port.min(path.dst.port) >= 1024) && in_sequence.count() >= PROOF - 1
}
