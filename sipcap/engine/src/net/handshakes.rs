//! TCP connections that never came to carry anything: refused, unanswered, or closed by the server at once.

use super::tcp::Segment;
use super::{Arrival, Path};
use crate::hash::Map;
use crate::limits::FLOWS;
use crate::seam::{Notes, TIMER_SLACK, Topic, digest_all};
use crate::time::Nanos;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Fate {
    Refused,
    Unanswered,
    /// The capture ended too soon to tell.
    Unknown,
}

#[derive(Clone, Copy)]
pub struct FailedConnection {
    pub path: Path,
    pub start: Nanos,
    pub frame: u64,
    pub fate: Fate,
}

struct Opening {
    sequence: u32,
    arrival: Arrival,
    accepted: bool,
    refused: bool,
}

pub struct Handshakes {
    timeout: Nanos,
    /// By the path from the client.
    open: Map<Path, Opening>,
    pub failed: Vec<FailedConnection>,
}

impl Handshakes {
    pub fn new(timeout: Nanos) -> Self {
        Self { timeout, open: Map::default(), failed: Vec::new() }
    }

    #[inline]
    pub fn add(&mut self, path: Path, segment: &Segment, arrival: Arrival) {
        if segment.opens() {
            self.open(path, segment.sequence, arrival);
        } else if !self.open.is_empty() {
            self.follow(path, segment);
        }
    }

    fn open(&mut self, path: Path, sequence: u32, arrival: Arrival) {
        if self.open.len() < FLOWS && self.open.get(&path).is_none_or(|known| known.sequence != sequence) {
            let opening = Opening { sequence, arrival, accepted: false, refused: false };
            let earlier = self.open.insert(path, opening);
            self.failed.extend(earlier.and_then(|earlier| earlier.failure(path, Fate::Unanswered)));
        }
    }

    /// A refused connection is kept, since some stacks send the same SYN again, and mirrors send copies.
    fn follow(&mut self, path: Path, segment: &Segment) {
        if let Some(opening) = self.open.get_mut(&path) {
            // Only a client that has had its answer sends anything but a SYN.
            opening.accepted |= !segment.ends();
            let gave_up = segment.ends() && opening.accepted && !opening.refused;
            if gave_up || !segment.payload.is_empty() {
                self.open.remove(&path);
            }
        } else if let Some(opening) = self.open.get_mut(&path.reversed()) {
            opening.refused = segment.ends() || (opening.refused && !segment.accepts());
            opening.accepted |= !segment.ends();
            if !segment.payload.is_empty() {
                self.open.remove(&path.reversed());
            }
        }
    }

    /// ICMP said that the server cannot be reached.
    pub fn refuse(&mut self, path: Path) {
        if let Some(opening) = self.open.get_mut(&path) {
            opening.refused |= !opening.accepted;
        }
    }

    /// Decides on those that have had their time; on all, at the `end`.
    pub fn expire(&mut self, now: Nanos, end: bool) {
        let is_due = |opening: &Opening| (now - opening.arrival.time).abs() >= self.timeout;
        let over = self.open.extract_if(|_, opening| end || is_due(opening));
        self.failed.extend(over.filter_map(|(path, opening)| {
            opening.failure(path, if is_due(&opening) { Fate::Unanswered } else { Fate::Unknown })
        }));
        self.failed.sort_unstable_by_key(|one| one.frame);
    }

    /// Decides on those that opened before `from`, as if nothing more came of them. See `seam`.
    pub fn close_earlier(&mut self, from: Nanos, notes: &mut Notes) {
        for (path, opening) in self.open.extract_if(|_, opening| opening.arrival.time < from) {
            let due = opening.arrival.time + self.timeout;
            notes.closed_both_ways(Topic::Handshake, path, due + TIMER_SLACK);
            notes.watch_until =
                notes.watch_until.max(if opening.accepted || opening.refused { 0 } else { due });
            self.failed.extend(opening.failure(path, Fate::Unanswered));
        }
    }

    pub fn state(&self) -> u64 {
        digest_all(self.open.values().map(|one| (one.sequence, one.arrival.time, one.accepted, one.refused)))
    }
}

impl Opening {
    fn failure(&self, path: Path, if_silent: Fate) -> Option<FailedConnection> {
        let fate = if self.refused { Fate::Refused } else { (!self.accepted).then_some(if_silent)? };
        Some(FailedConnection { path, start: self.arrival.time, frame: self.arrival.frame, fate })
    }
}
