//! Follows transactions, attempts and streams through capture time. What has finished becomes rows and is
//! forgotten, so memory follows concurrency and not the size of the capture.

mod ahead;
mod connections;
mod cut;
mod digests;
mod media;
mod shared;
mod sip;
mod slots;
mod timers;

use ahead::PACKETS_AHEAD;
use cut::Cuts;
pub use cut::Numbering;
use media::stream::Owner;
use media::streams::{Signal, Streams};
pub use shared::Counts;
use shared::{AttemptRef, Place, Shared};
use sip::attempt::{Attempt, OpenAttempts};
use sip::attempts::Attempts;
pub use sip::faults::Fault;
pub use sip::leg::{LinkedBy, Outcome};
use sip::rows;
use sip::transactions::Transactions;

use crate::cache::{STEP, prefetch};
use crate::decode::Options;
use crate::decode::events::{ACK, BYE, Batch, Event, INVITE, Sip, UPDATE};
use crate::limits::{OPEN_CALLS, OPEN_TRANSACTIONS};
use crate::seam::Topic;
use crate::tables::{HeaderRow, MessageRow, Tables};
use crate::time::{Nanos, second_due};

pub struct Tracker {
    transactions: Transactions,
    attempts: Attempts,
    streams: Streams,
    shared: Shared,
    keep_messages: bool,
    last_tick: Nanos,
    cuts: Cuts,
}

/// What `close_all` closed. Freeing it takes a while, which need not hold up the last rows.
pub struct Closed {
    _transactions: Transactions,
    _attempts: OpenAttempts,
}

impl Tracker {
    pub fn new(options: &Options) -> Self {
        Self {
            transactions: Transactions::default(),
            attempts: Attempts::default(),
            streams: Streams::new(options.t1),
            shared: Shared::new(options.t1),
            keep_messages: options.keep_messages,
            last_tick: 0,
            cuts: Cuts::default(),
        }
    }

    pub fn tables(&mut self) -> &mut Tables {
        &mut self.shared.tables
    }

    pub fn add(&mut self, batch: &Batch) {
        self.streams.add_formats(&batch.new_formats);
        self.shared.counts.recording_ends.extend(&batch.recording_ends);
        let (mut slots, mut calls) = ([None; PACKETS_AHEAD], [None; STEP]);
        let is_all_sip = batch.messages.len() == batch.events.len();
        for (index, event) in batch.events.iter().enumerate() {
            batch.events.get(index + 2 * PACKETS_AHEAD).into_iter().for_each(prefetch);
            if index % PACKETS_AHEAD == 0 && !is_all_sip {
                self.look_up_streams(&batch.events[index..], &mut slots);
            }
            match event {
                Event::Rtp(packet) => {
                    self.tick(packet.sample.time);
                    self.streams.add(packet, slots[index % PACKETS_AHEAD], &mut self.shared);
                }
                Event::Rtcp(path, time, report) => {
                    self.streams.add_report(*path, *time, *report, &mut self.shared)
                }
                Event::Sip(index) => {
                    self.prefetch_after(*index as usize, batch, &mut calls);
                    self.add_message(&batch.messages[*index as usize], batch);
                }
                Event::Error(error) => {
                    self.shared.notes.used(Topic::Error.on(error.path), error.time);
                    self.transactions.add_error(*error);
                }
                Event::Finished(index) => {
                    connections::write(&batch.connections[*index as usize], &mut self.shared.tables)
                }
                Event::Connection(failed) => rows::write_connection(failed, &mut self.shared),
            }
        }
        if self.transactions.len() > OPEN_TRANSACTIONS || self.attempts.open.len() > OPEN_CALLS {
            self.shared.counts.over_open_limit += (self.transactions.len() + self.attempts.open.len()) as u64;
            self.close_all(self.last_tick, |_| ());
        }
    }

    /// `end` is when the capture stopped, which decides between a timeout and not knowing. `after_each` is
    /// called for each transaction and attempt that is closed, and may take rows away.
    pub fn close_all(&mut self, end: Nanos, mut after_each: impl FnMut(&mut Tables)) -> Closed {
        let transactions =
            self.transactions.close_all(end, &mut self.attempts, &mut self.shared, &mut after_each);
        self.streams.settle_candidates(None, &mut self.shared);
        let closed = self.attempts.take_all();
        let references: Vec<_> = closed.all().map(|(reference, _)| reference).collect();
        for (position, &reference) in references.iter().enumerate() {
            self.prefetch_for_closing(&closed, |ahead| references.get(position + ahead).copied());
            self.close(reference, &closed[reference], end);
            after_each(&mut self.shared.tables);
        }
        self.streams.close_unsignalled(None, &mut self.shared);
        Closed { _transactions: transactions, _attempts: closed }
    }

    #[inline]
    fn tick(&mut self, now: Nanos) {
        if let Some(second) = second_due(self.last_tick, now) {
            self.last_tick = second;
            self.expire(now);
        }
    }

    #[cold]
    fn expire(&mut self, now: Nanos) {
        self.begin_overlaps(now);
        self.transactions.expire(now, &mut self.attempts, &mut self.shared);
        self.streams.settle_candidates(Some(now), &mut self.shared);
        while let Some(due) = self.attempts.due(now) {
            for (position, &(reference, when)) in due.iter().enumerate() {
                self.prefetch_for_closing(&self.attempts.open, |ahead| Some(due.get(position + ahead)?.0));
                let last_packet = || self.streams.last_packet(reference);
                if let Some(attempt) = self.attempts.take_if_over(reference, when, now, last_packet) {
                    self.close(reference, &attempt, now);
                }
            }
        }
        self.attempts.forget(now, self.shared.timing);
        self.streams.close_unsignalled(Some(now), &mut self.shared);
    }

    fn close(&mut self, reference: AttemptRef, attempt: &Attempt, end: Nanos) {
        let owner = Owner { key: attempt.public_key(), call_id: &attempt.legs[0].call_id };
        let audio = self.streams.close_call(reference, owner, end, &mut self.shared);
        let watched = self.shared.watched_until(attempt.last_message, end);
        rows::write(attempt, &audio, watched, &mut self.shared);
    }

    /// Tells the media side what a message means for it.
    fn signal(&mut self, place: Place, message: &Sip, batch: &Batch) {
        let attempt = &self.attempts.open[place.attempt];
        let leg = &attempt.legs[usize::from(place.leg)];
        let decides = matches!(message.method, INVITE | UPDATE) && message.status >= 200;
        let signal = Signal {
            call: place.attempt,
            time: message.arrival.time,
            depth: leg.depth,
            from_caller: (message.from_tag == leg.caller_tag) == (message.status == 0),
            sender: message.path.src.host,
            media: batch.media_of(message),
            accepted: if decides {
                Some(message.status < 300)
            } else {
                (message.method == ACK).then_some(true)
            },
            answered: attempt.legs.iter().find_map(|leg| leg.answer()).map(|answer| answer.time),
            ended: attempt.ended,
        };
        self.streams.follow(&signal);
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
        if self.shared.notes.on {
            self.note_message(message, place, repeated, batch);
        }
        if let Some(place) = place.filter(|place| !batch.headers.is_empty() && !repeated && place.leg == 0) {
            let own = batch.headers.iter().filter(|(opening, ..)| Some(*opening) == message.opening);
            for &(_, header, value) in own {
                let row = HeaderRow {
                    key: place.attempt.key,
                    frame: message.arrival.frame,
                    header,
                    value: &batch.text(value),
                };
                self.shared.tables.headers.push(row);
            }
        }
        let changes_call = match message.method {
            INVITE => message.status == 0 || message.status >= 200,
            UPDATE => message.status >= 200,
            method => method == BYE && message.status == 0,
        };
        if !repeated && !message.media.is_empty() {
            let place = place.unwrap_or_else(|| self.attempts.dialog_in_progress(message, batch));
            self.signal(place, message, batch);
        } else if let Some(place) = place.filter(|_| !repeated && changes_call) {
            self.signal(place, message, batch);
        }
        if self.keep_messages {
            let Sip { arrival, path, status, .. } = *message;
            self.shared.tables.messages.push(MessageRow {
                key: place.and_then(|place| self.attempts.open[place.attempt].public_key()),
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
