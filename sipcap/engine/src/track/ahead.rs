//! Asks for the state that coming events will need; `cache` says why. Each stage reads what the stage
//! before it has asked for, and that shows the way to more.

use super::Tracker;
use super::shared::AttemptRef;
use super::sip::attempt::{Name, OpenAttempts};
use crate::cache::{STEP, prefetch};
use crate::decode::events::{ACK, Batch, Event};

/// RTP's streams are looked up for this many events at a time.
pub const PACKETS_AHEAD: usize = 32;

impl Tracker {
    /// Notes each RTP packet's stream.
    pub(super) fn look_up_streams(&mut self, events: &[Event], slots: &mut [Option<u32>; PACKETS_AHEAD]) {
        self.streams.slots_moved = false;
        for (slot, event) in slots.iter_mut().zip(events) {
            if let Event::Rtp(packet) = event {
                *slot = self.streams.slot_of(packet);
                slot.iter().for_each(|&slot| self.streams.prefetch(slot, packet));
            }
        }
    }

    /// `calls` hands the slots of the calls that one stage has found on to the next.
    #[inline(always)]
    pub(super) fn prefetch_after(&self, index: usize, batch: &Batch, calls: &mut [Option<u32>; STEP]) {
        let (open, coming) = (&self.attempts.open, |steps| batch.messages.get(index + steps * STEP));
        if let Some(message) = coming(3) {
            prefetch(batch.media_of(message));
            if message.method != ACK {
                self.transactions.prefetch_key(message);
            }
            if message.status == 0 {
                open.prefetch_names(message);
            }
            if let Some(opening) = message.opening.map(|index| &batch.openings[index as usize]) {
                prefetch(opening);
                prefetch(batch.bytes(message.call_id_text));
            }
        }
        let found = match coming(2) {
            Some(request) if request.status == 0 && request.opening.is_none() => {
                open.prefetch_named(&Name::Dialog(request.call_id, request.from_tag))
            }
            Some(response) if response.status != 0 => {
                self.transactions.prefetch(response);
                None
            }
            _ => None,
        };
        if let Some(slot) = found {
            self.streams.prefetch_call(slot);
        }
        if let Some(slot) = std::mem::replace(&mut calls[index % STEP], found) {
            open.prefetch_legs_in(slot);
        }
    }

    /// `coming` gives the attempt that is to be closed so many places after this one.
    #[inline(always)]
    pub(super) fn prefetch_for_closing(
        &self,
        open: &OpenAttempts,
        coming: impl Fn(usize) -> Option<AttemptRef>,
    ) {
        open.prefetch_in_turn(&coming);
        if let Some((call, attempt)) = coming(STEP / 2).and_then(|call| Some((call, open.get(call)?))) {
            attempt.prefetch_texts();
            self.attempts.open.prefetch_for_removal(attempt);
            self.streams.prefetch_call(call.slot);
        }
    }
}
