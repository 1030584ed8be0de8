//! What signalling and media both go by.

use crate::seam::Notes;
use crate::tables::Tables;
use crate::time::{Nanos, SECOND};

#[derive(Default)]
pub struct Counts {
    pub retransmissions: u64,
    pub ack_retransmissions: u64,
    pub response_retransmissions: u64,
    pub timeouts: u64,
    pub transactions: u64,
    pub answered_transactions: u64,
    /// Transactions that ICMP or the end of a connection ended, without any response.
    pub transport_errors: u64,
    /// In a part of a capture it can fall below zero, when a request follows its response across the cut.
    pub orphan_responses: i64,
    pub early_responses: u64,
    pub rtp_copies: u64,
    pub not_rtp: u64,
    /// What was dropped or closed early for a limit: open transactions and calls, legs, and streams.
    pub over_open_limit: u64,
    pub over_leg_limit: u64,
    pub over_stream_limit: u64,
    /// When one recording ended, with a gap before the next.
    pub recording_ends: Vec<Nanos>,
}

/// RFC 3261 §17's timers, from T1.
#[derive(Clone, Copy)]
pub struct Timing {
    pub t1: Nanos,
    /// Timers B and F.
    pub timeout: Nanos,
    /// Timer C: how long a call may ring.
    pub ringing: Nanos,
}

/// What every part of the tracker writes to or goes by.
pub struct Shared {
    pub timing: Timing,
    pub tables: Tables,
    pub counts: Counts,
    pub notes: Notes,
}

impl Shared {
    pub fn new(t1: Nanos) -> Self {
        let timeout = 64 * t1;
        let timing = Timing { t1, timeout, ringing: timeout.max(180 * SECOND) };
        Self { timing, tables: Tables::default(), counts: Counts::default(), notes: Notes::default() }
    }

    /// For how long something last seen at `last_seen` was watched. Silence between recordings is no timeout.
    pub fn watched_until(&self, last_seen: Nanos, now: Nanos) -> Nanos {
        let ends = &self.counts.recording_ends;
        ends.get(ends.partition_point(|&end| end < last_seen)).map_or(now, |&end| end.min(now))
    }
}

/// A slot, and the key that tells whether the same attempt is still in it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct AttemptRef {
    pub slot: u32,
    pub key: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub attempt: AttemptRef,
    pub leg: u8,
}
