//! Attempts where a capture is cut into parts. See `seam`.

use super::Attempts;
use crate::seam::{NEVER, Notes, TIMER_SLACK, Topic, digest_all};
use crate::time::Nanos;
use crate::track::shared::{Shared, Timing};
use crate::track::sip::attempt::{Attempt, Kind, OpenAttempts};
use crate::track::sip::faults::after_answer;

impl Attempts {
    /// Notes what a request under a new Call-ID may yet be joined to, among the attempts before `first_key`.
    pub fn note_waiting(&self, first_key: u32, now: Nanos, shared: &mut Shared) {
        let until = now + shared.timing.timeout + TIMER_SLACK;
        for (nonce, place) in self.challenges.all().filter(|(_, place)| place.attempt.key < first_key) {
            let leg = self.open.get(place.attempt).map(|attempt| &attempt.legs[usize::from(place.leg)]);
            if leg.and_then(|leg| leg.last).is_some_and(|last| last.is_challenge()) {
                shared.notes.closed(Topic::Nonce.of(nonce), until);
            }
        }
        if self.own_legs.referring().any(|place| place.attempt.key < first_key) {
            shared.notes.closed(Topic::NextLeg.of("transfer"), until);
        }
        self.waiting.note_waiting(&self.open, first_key, now, shared);
    }

    /// `from` is when the overlap began.
    pub fn note_habits(&self, from: Nanos, notes: &mut Notes) {
        // The later part has seen some of the same servers, so an equal count means all.
        notes.state(Topic::Servers.of(()), self.own_legs.server_count(), NEVER);
        self.waiting.note_habits(from, notes);
    }
}

impl OpenAttempts {
    /// What their messages alone do not decide.
    pub fn state(&self, first_key: u32) -> u64 {
        digest_all(self.all().map(|(_, attempt)| {
            let legs = (0u8..).zip(&attempt.legs).map(|(index, leg)| {
                let link = (leg.parent, leg.linked_by.map(|by| by as u8), leg.joined_by_order);
                (index, link, leg.tries, leg.traced_wait, leg.traced_refusal, leg.last.map(|last| last.time))
            });
            let opener = attempt.opener.as_ref().map(|one| {
                let last = one.last.map(|last| (last.time, last.status));
                (one.key.wrapping_sub(first_key), one.start, last, one.retransmissions, one.shares_call_id)
            });
            let timers = (attempt.open_transactions, attempt.reminder);
            (attempt.key - first_key, attempt.kind, digest_all(legs), opener, attempt.opened_call, timers)
        }))
    }
}

impl Attempt {
    pub fn note_closed(&self, until: Nanos, notes: &mut Notes) {
        self.call_ids().for_each(|id| notes.closed(Topic::CallId.of(id), until));
        // Every attempt has two names for its Call-ID. Any others may be ids that legs share.
        if self.names().len() > 2 {
            self.names().iter().for_each(|name| notes.closed(Topic::Correlation.of(name), until));
        }
    }

    /// The time by which silence has decided all that it can.
    pub fn undecided_until(&self, now: Nanos, timing: Timing) -> Nanos {
        let waits = (0..).zip(&self.legs).filter_map(|(index, leg)| {
            let findings = |end| {
                let abandoned = leg.bye.is_some_and(|bye| bye.is_abandoned(end, timing));
                (
                    leg.outcome(self.kind == Kind::Call, end, timing),
                    abandoned,
                    after_answer(self, index, end, timing),
                )
            };
            let rings = leg.last.is_none() && leg.rang_at.is_some();
            (findings(now) != findings(NEVER)).then_some(if rings { timing.ringing } else { timing.timeout })
        });
        waits.max().map_or(0, |wait| now + wait + TIMER_SLACK)
    }
}
