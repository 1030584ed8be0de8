//! Streams where a capture is cut into parts. See `seam`.

use super::{Key, Streams, UNSIGNALLED_IDLE};
use crate::decode::events::Rtp;
use crate::net::Path;
use crate::seam::{Name, Notes, TIMER_SLACK, Topic, digest_all};
use crate::time::Nanos;
use crate::track::cut::Numbering;
use crate::track::media::session::Claim;
use crate::track::media::stream::Stream;
use crate::track::shared::{AttemptRef, Shared};

/// The calls that could have claimed a stream in place of the one that did. Addresses are left out of
/// these names, since a call may be found under either of two.
#[derive(Hash)]
enum Rivals {
    /// Calls that are not over, and name both ports.
    Live([u16; 2]),
    Any([u16; 2]),
    Naming(u16),
}

fn pair(one: u16, other: u16) -> [u16; 2] {
    [one.min(other), one.max(other)]
}

fn stream_name(path: Path, ssrc: u32) -> Name {
    Topic::Stream.at(path.src.host, (path.src.port, path.dst.port, ssrc))
}

fn note_closed(stream: &Stream, until: Nanos, notes: &mut Notes) {
    notes.closed(stream_name(stream.path, stream.ssrc), until);
    notes.closed(Topic::Report.at(stream.path.src.host, stream.ssrc), until);
}

/// `claim` is None also for a call that is over, which any live call would outrank.
pub(super) fn note_claim(packet: &Rtp, claim: Option<Claim>, is_final: bool, notes: &mut Notes) {
    let (Path { src, dst }, time) = (packet.path, packet.sample.time);
    notes.used(stream_name(packet.path, packet.sample.header.ssrc), time);
    let mut rivals = |rivals: Rivals| notes.used(Topic::Ports.of(rivals), time);
    match claim.filter(|claim| claim.certain) {
        Some(claim) if claim.vacant => rivals(Rivals::Live(pair(src.port, dst.port))),
        None if is_final => [src, dst].into_iter().for_each(|end| rivals(Rivals::Naming(end.port))),
        _ => rivals(Rivals::Any(pair(src.port, dst.port))),
    }
}

impl Streams {
    pub fn next_number(&self) -> u32 {
        self.next_number
    }

    /// Calls that share both ends are told apart by what all the calls before them did.
    pub fn shares_ports(&self) -> bool {
        self.claims.had_to_choose || self.neighbours.had_to_choose
    }

    /// Whether a stream from before the overlap has a packet in the second that began at `now`.
    pub fn flowed_before(&self, first: Numbering, now: Nanos) -> bool {
        self.open.iter().any(|(_, one)| {
            let is_earlier = one.claim.map_or(one.number < first.stream, |claim| claim.call.key < first.key);
            let is_over = one.claim.is_some_and(|claim| self.sessions[claim.call].ended.is_some());
            is_earlier && !is_over && one.source.last_time >= now
        })
    }

    pub fn note_closed(&self, call: AttemptRef, until: Nanos, notes: &mut Notes) {
        let Some(session) = self.sessions.get(call) else { return };
        let ports = || session.descriptions.iter().filter_map(|one| one.medium.endpoint).map(|end| end.port);
        let mut closed = |rivals: Rivals| notes.closed(Topic::Ports.of(rivals), until);
        for (index, port) in ports().enumerate() {
            closed(Rivals::Naming(port));
            for ports in ports().take(index).map(|other| pair(port, other)) {
                closed(Rivals::Any(ports));
                session.ended.is_none().then(|| closed(Rivals::Live(ports)));
            }
        }
        session.streams.iter().for_each(|&slot| note_closed(&self.open[slot], until, notes));
    }

    /// Closes the streams of no call that began before number `first`.
    pub fn close_earlier(&mut self, first: u32, shared: &mut Shared) {
        let earlier = self.open.iter().filter(|(_, one)| one.claim.is_none() && one.number < first);
        for slot in earlier.map(|(slot, _)| slot).collect::<Vec<_>>() {
            let stream = self.remove(slot);
            note_closed(&stream, stream.source.last_time + UNSIGNALLED_IDLE + TIMER_SLACK, &mut shared.notes);
            stream.close(None, &mut shared.tables);
        }
        self.unsignalled.retain(|&slot| self.open.get(slot).is_some());
    }

    /// An open stream's packets could have gone to a closed twin.
    pub fn note_open(&self, notes: &mut Notes, now: Nanos) {
        self.open.iter().for_each(|(_, one)| notes.used(stream_name(one.path, one.ssrc), now));
    }

    pub fn state(&self, first: Numbering) -> (u64, u64) {
        let open = self.open.iter().map(|(_, one)| {
            let claim = one.claim.map(|claim| {
                (claim.call.key - first.key, claim.depth, claim.forward, claim.is_audio, claim.certain)
            });
            let numbers = [Some(one.number), one.upstream.map(|(_, number)| number)];
            let numbers = numbers.map(|number| number.map(|number| number.wrapping_sub(first.stream)));
            (numbers, claim, one.ssrc, one.twin.is_some(), one.state())
        });
        let ssrc = |Key(high, low): &Key| (*high as u16, *low as u16);
        let candidates =
            self.candidates.iter().map(|(key, packets)| (ssrc(key), packets.len(), packets[0].sample.time));
        (digest_all(open), digest_all(candidates))
    }
}
