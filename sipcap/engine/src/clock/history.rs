//! The recent past, in the few words that judging a jump needs.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ops::Range;

use crate::cache::{STEP, prefetch};
use crate::decode::events::{ACK, BYE, Batch, Event, Rtp, Sip};
use crate::net::Transport;
use crate::time::Nanos;

const MESSAGES: usize = 1 << 14;
/// The starts of calls are kept longer, since a call can last minutes.
const CALL_STARTS: usize = 1 << 17;
const RTP_PACKETS: usize = 64;

#[derive(Clone, Copy)]
pub struct Message {
    pub time: Nanos,
    pub transaction: u64,
    pub call_id: u64,
    /// Zero in a request.
    pub status: u16,
    pub is_bye: bool,
    pub over_udp: bool,
}

impl Message {
    /// None for an ACK, which gets no response and has no pace of its own.
    pub fn of(sip: &Sip) -> Option<Self> {
        (sip.method != ACK).then_some(Self {
            time: sip.arrival.time,
            transaction: sip.transaction,
            call_id: sip.call_id,
            status: sip.status,
            is_bye: sip.method == BYE && sip.status == 0,
            over_udp: sip.transport == Transport::Udp,
        })
    }

    pub fn is_request(&self) -> bool {
        self.status == 0
    }
}

/// Each oldest first.
#[derive(Default)]
pub struct History {
    pub messages: VecDeque<Message>,
    /// The Call-ID and time of each ACK.
    pub call_starts: VecDeque<(u64, Nanos)>,
    pub rtp: VecDeque<Rtp>,
    /// When a part's lead-in began. None if the history began with the capture.
    pub outset: Option<Nanos>,
    /// When the lead-in ended. None while it is being read.
    pub entry_time: Option<Nanos>,
    /// A judgement needed something from before the outset.
    pub fell_short: Cell<bool>,
}

impl History {
    pub fn note_need_of_messages_since(&self, time: Nanos) {
        self.fall_short_if(|outset| time < outset && self.messages.len() < MESSAGES);
    }

    pub fn note_need_of_rtp_since(&self, time: Nanos) {
        self.fall_short_if(|outset| time < outset && self.rtp.len() < RTP_PACKETS);
    }

    /// A BYE after the entry is exempt: if its call began before the lead-in, `seam_check` refuses the cut.
    pub fn note_need_of_start_of_call(&self, bye_time: Nanos) {
        let is_in_lead_in = self.entry_time.is_none_or(|entry| bye_time <= entry);
        self.fall_short_if(|_| is_in_lead_in && self.call_starts.len() < CALL_STARTS);
    }

    fn fall_short_if(&self, is_missing: impl FnOnce(Nanos) -> bool) {
        self.fell_short.set(self.fell_short.get() || self.outset.is_some_and(is_missing));
    }

    pub fn add(&mut self, batch: &Batch, range: Range<usize>) {
        let events = &batch.events[range];
        let messages = batch.messages_among(events);
        for (index, sip) in messages.iter().enumerate() {
            // The messages are still in the decoding core's cache.
            messages.get(index + 2 * STEP).into_iter().for_each(prefetch);
            match Message::of(sip) {
                Some(message) => keep(&mut self.messages, message, MESSAGES),
                None => keep(&mut self.call_starts, (sip.call_id, sip.arrival.time), CALL_STARTS),
            }
        }
        // The latest packets, however the events fall into batches.
        let mut packets = events.iter().enumerate().filter(|(_, event)| matches!(event, Event::Rtp(_)));
        let first = match messages.len() == events.len() {
            true => events.len(),
            false => packets.nth_back(RTP_PACKETS - 1).map_or(0, |(place, _)| place),
        };
        for event in &events[first..] {
            if let Event::Rtp(packet) = event {
                keep(&mut self.rtp, *packet, RTP_PACKETS);
            }
        }
    }
}

#[inline(always)]
fn keep<T>(queue: &mut VecDeque<T>, item: T, most: usize) {
    if queue.len() == most {
        queue.pop_front();
    }
    queue.push_back(item);
}
