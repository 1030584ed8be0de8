//! Follows transactions, attempts and streams through capture time. What has finished becomes rows and is
//! forgotten, so memory follows concurrency and not the size of the capture.

mod attempts;
mod claims;
mod guessing;
mod leg;
mod linking;
mod rows;
mod stream;
mod streams;
mod timers;
mod transactions;

use attempts::Attempts;
pub use leg::Outcome;
pub use linking::LinkedBy;
use streams::Streams;
use transactions::Transactions;

use crate::decode::Options;
use crate::decode::events::{ACK, Batch, Event, Sip};
use crate::limits::{OPEN_CALLS, OPEN_TRANSACTIONS};
use crate::tables::{MessageRow, Tables};
use crate::time::{Nanos, SECOND};

const WARM_AHEAD: usize = 32;

#[derive(Default)]
pub struct Counts {
    pub retransmissions: u64,
    pub ack_retransmissions: u64,
    pub response_retransmissions: u64,
    pub timeouts: u64,
    pub transactions: u64,
    pub answered_transactions: u64,
    pub orphan_responses: u64,
    pub early_responses: u64,
    pub rtp_copies: u64,
    pub not_rtp: u64,
    /// What was dropped or closed early for a limit: open transactions and calls, legs, and streams.
    pub over_open_limit: u64,
    pub over_leg_limit: u64,
    pub over_stream_limit: u64,
}

/// RFC 3261 §17's timers, from T1.
#[derive(Clone, Copy)]
struct Timing {
    t1: Nanos,
    /// Timers B and F.
    timeout: Nanos,
    /// Timer C: how long a call may ring.
    ringing: Nanos,
}

/// What every part of the tracker writes to or goes by.
struct Shared {
    timing: Timing,
    tables: Tables,
    counts: Counts,
}

pub struct Tracker {
    transactions: Transactions,
    attempts: Attempts,
    streams: Streams,
    shared: Shared,
    keep_messages: bool,
    last_tick: Nanos,
}

impl Tracker {
    pub fn new(options: &Options) -> Self {
        let timeout = 64 * options.t1;
        let timing = Timing { t1: options.t1, timeout, ringing: timeout.max(180 * SECOND) };
        Self {
            transactions: Transactions::default(),
            attempts: Attempts::default(),
            streams: Streams::new(options.t1),
            shared: Shared { timing, tables: Tables::default(), counts: Counts::default() },
            keep_messages: options.keep_messages,
            last_tick: 0,
        }
    }

    pub fn tables(&mut self) -> &mut Tables {
        &mut self.shared.tables
    }

    pub fn add(&mut self, batch: &Batch) {
        self.attempts.formats.extend_from_slice(&batch.new_formats);
        for (index, event) in batch.events.iter().enumerate() {
            if index % WARM_AHEAD == 0 {
                self.warm(&batch.events[index..], batch);
            }
            match event {
                Event::Rtp(packet) => {
                    self.tick(packet.sample.time);
                    self.streams.add(packet, &mut self.attempts, &mut self.shared);
                }
                Event::Rtcp(path, time, report) => self.streams.add_report(*path, *time, *report),
                Event::Sip(index) => self.add_message(&batch.messages[*index as usize], batch),
            }
        }
        if self.transactions.len() > OPEN_TRANSACTIONS || self.attempts.len() > OPEN_CALLS {
            self.shared.counts.over_open_limit += (self.transactions.len() + self.attempts.len()) as u64;
            self.close_all(self.last_tick);
        }
    }

    /// Reads the state that the next events will need. These reads do not wait for one another, so their
    /// cache misses overlap; one by one they would be most of the work.
    fn warm(&self, events: &[Event], batch: &Batch) {
        // Looking up comes first, which leaves a loop so short that many of its reads are in flight at once.
        let mut slots = [None; WARM_AHEAD];
        for (slot, event) in slots.iter_mut().zip(events) {
            *slot = match event {
                Event::Rtp(packet) => self.streams.slot_of(packet),
                Event::Sip(index) => self.transactions.slot_of(&batch.messages[*index as usize]),
                Event::Rtcp(..) => None,
            };
        }
        let touched = slots.into_iter().zip(events).map(|pair| match pair {
            (Some(slot), Event::Rtp(packet)) => self.streams.touch(slot, packet),
            (slot, Event::Sip(index)) => {
                slot.map_or(0, |slot| self.transactions.touch(slot))
                    ^ self.attempts.touch(&batch.messages[*index as usize])
            }
            _ => 0,
        });
        std::hint::black_box(touched.fold(0, |all, one| all ^ one));
    }

    /// `end` is when the capture stopped, which decides between a timeout and not knowing.
    pub fn finish(mut self, end: Nanos) -> (Tables, Counts) {
        self.close_all(end);
        (self.shared.tables, self.shared.counts)
    }

    fn close_all(&mut self, end: Nanos) {
        self.transactions.close_all(end, &mut self.attempts, &mut self.shared);
        self.streams.settle_candidates(None, &mut self.attempts, &mut self.shared);
        self.attempts.close_all(end, &mut self.streams, &mut self.shared);
        self.streams.close_unsignalled(None, &mut self.shared);
    }

    #[inline]
    fn tick(&mut self, now: Nanos) {
        if (now - self.last_tick).abs() >= SECOND {
            self.expire(now);
        }
    }

    #[cold]
    fn expire(&mut self, now: Nanos) {
        self.last_tick = now;
        self.transactions.expire(now, &mut self.attempts, &mut self.shared);
        self.streams.settle_candidates(Some(now), &mut self.attempts, &mut self.shared);
        self.attempts.expire(now, &mut self.streams, &mut self.shared);
        self.streams.close_unsignalled(Some(now), &mut self.shared);
    }

    fn add_message(&mut self, message: &Sip, batch: &Batch) {
        self.tick(message.arrival.time);
        let (attempts, shared) = (&mut self.attempts, &mut self.shared);
        let (place, repeated) = match (message.status, message.method) {
            (0, ACK) => {
                let (place, repeated) = attempts.add_ack(message);
                shared.counts.ack_retransmissions += u64::from(repeated);
                (place, repeated)
            }
            (0, _) => self.transactions.add_request(message, batch, attempts, shared),
            _ => self.transactions.add_response(message, attempts, shared),
        };
        if !repeated && !message.media.is_empty() {
            let place = place.unwrap_or_else(|| attempts.dialog_in_progress(message, batch));
            self.streams.add_description(place, message, batch.media_of(message), attempts);
        }
        if self.keep_messages {
            let Sip { arrival, path, status, .. } = *message;
            shared.tables.messages.push(MessageRow {
                key: place.and_then(|place| attempts[place.attempt].public_key()),
                time: arrival.time,
                first_frame: arrival.first_frame,
                frame: arrival.frame,
                src: path.src.host,
                src_port: path.src.port,
                dst: path.dst.host,
                dst_port: path.dst.port,
                transport: message.transport as u8,
                call_id: &batch.text(message.call_id_text),
                method: message.method,
                status: (status != 0).then_some(status),
                reason: (status != 0).then_some(&batch.text(message.reason)),
                cseq: message.cseq,
                retransmission: repeated,
            });
        }
    }
}
