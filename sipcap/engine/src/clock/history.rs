//! The recent past, in the few words that judging a jump needs.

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
}

impl History {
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
        for event in &events[events.len().saturating_sub(RTP_PACKETS)..] {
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
