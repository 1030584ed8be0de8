//! The tracker where a capture is cut into parts. See `seam`.

use std::mem::take;

use super::Tracker;
use super::shared::{Counts, Place};
use super::sip::attempt::Name;
use crate::decode::Options;
use crate::decode::events::{BYE, Batch, Sip};
use crate::hash::digest;
use crate::seam::{Cut, NEVER, Notes, TIMER_SLACK, Topic};
use crate::tables::Tables;
use crate::time::Nanos;

/// So many BYEs just after the entry show whether calls last longer than the lead-in.
const FIRST_BYES: u32 = 64;

/// The numbers that the next attempt and the next stream will get.
#[derive(Clone, Copy, Default)]
pub struct Numbering {
    pub key: u32,
    pub stream: u32,
}

/// The end of a lead-in, in which all that begins is taken over by the later part.
struct Overlap {
    from: Nanos,
    first: Option<Numbering>,
    /// A digest of the messages that its attempts were given. With it, few of their fields need comparing.
    messages: u64,
}

#[derive(Default)]
pub struct Cuts {
    /// One for each cut that is yet to come. They overlap where a lead-in is longer than a part.
    overlaps: Vec<Overlap>,
    /// Since the entry: those of known calls, and the others.
    byes: Option<[u32; 2]>,
}

impl Tracker {
    pub fn for_part(options: &Options, take_overs: impl Iterator<Item = Nanos>) -> Self {
        let mut tracker = Self::new(options);
        tracker.shared.notes.on = true;
        tracker.cuts.overlaps = take_overs.map(|from| Overlap { from, first: None, messages: 0 }).collect();
        tracker
    }

    pub fn misfit(&self) -> Option<Topic> {
        self.streams.shares_ports().then_some(Topic::SharedPorts).or(self.shared.notes.misfit)
    }

    fn numbering(&self) -> Numbering {
        Numbering { key: self.attempts.open.next_key(), stream: self.streams.next_number() }
    }

    /// At the first event of a second.
    pub(super) fn begin_overlaps(&mut self, now: Nanos) {
        let numbering = self.numbering();
        for overlap in self.cuts.overlaps.iter_mut().filter(|overlap| now >= overlap.from) {
            overlap.first.get_or_insert(numbering);
        }
    }

    #[inline(never)]
    pub(super) fn note_message(
        &mut self,
        message: &Sip,
        place: Option<Place>,
        repeated: bool,
        batch: &Batch,
    ) {
        let (notes, time) = (&mut self.shared.notes, message.arrival.time);
        let opening = message.opening.filter(|_| !repeated).map(|index| &batch.openings[index as usize]);
        match place {
            None => notes.used(Topic::CallId.of(message.call_id), time),
            // The first leg's Call-ID was noted with that leg, or at the entry.
            Some(Place { attempt, leg }) if opening.is_some() => {
                if leg == 0 || self.attempts.open[attempt].legs[0].call_id_digest != message.call_id {
                    notes.used_by_attempt(Topic::CallId.of(message.call_id), time);
                }
            }
            Some(_) => {}
        }
        if let Some(opening) = opening {
            let ids =
                [opening.session_ids[0], opening.session_ids[1], opening.other_call_id, opening.charging_id];
            for id in ids.into_iter().filter(|&id| id != 0) {
                notes.used(Topic::Correlation.of(Name::Correlation(id).digest()), time);
                notes.used(Topic::CallId.of(id), time);
            }
        }
        if let Some(byes) = self.cuts.byes.as_mut().filter(|_| (message.method, message.status) == (BYE, 0)) {
            byes[usize::from(place.is_none())] += 1;
            if byes[0] + byes[1] == FIRST_BYES {
                notes.misfit = notes.misfit.or((byes[1] > byes[0]).then_some(Topic::CallId));
                self.cuts.byes = None;
            }
        }
        let Some(Place { attempt, leg }) = place else {
            return notes.used(Topic::Transaction.of(message.transaction), time);
        };
        for overlap in &mut self.cuts.overlaps {
            if let Some(key) = overlap.first.and_then(|first| attempt.key.checked_sub(first.key)) {
                overlap.messages = digest((
                    overlap.messages,
                    time,
                    message.transaction,
                    message.variant,
                    key,
                    leg,
                    repeated,
                ));
            }
        }
    }

    /// Closes what began before the overlap as if nothing more came of it, and notes what is left.
    /// `after_each` is as in `close_all`.
    pub fn cut(&mut self, cut: Cut, mut after_each: impl FnMut(&mut Tables)) -> Numbering {
        let (Overlap { from, first, messages }, next) = (self.cuts.overlaps.remove(0), self.numbering());
        let (first, now) = (first.unwrap_or(next), self.last_tick);
        let was_flowing = self.streams.flowed_before(first, now);
        self.close_earlier(first, from, &mut after_each);
        if cut == Cut::Entry {
            self.shared.notes.restart();
            self.shared.notes.misfit = self.shared.notes.misfit.or(was_flowing.then_some(Topic::Stream));
            let recording_ends = take(&mut self.shared.counts.recording_ends);
            (self.shared.tables, self.cuts.byes) = (Tables::default(), Some([0; 2]));
            self.shared.counts = Counts { recording_ends, ..Counts::default() };
        }
        let notes = &mut self.shared.notes;
        notes.seal(
            Topic::Attempts.of(()),
            (now, messages, next.key - first.key, self.attempts.open.state(first.key)),
        );
        notes.seal(Topic::Transactions.of(()), self.transactions.state());
        notes.seal(Topic::Streams.of(()), (next.stream - first.stream, self.streams.state(first)));
        self.attempts.note_habits(from, notes);
        match cut {
            Cut::Entry => {
                notes.enter();
                self.attempts.open.all().flat_map(|(_, one)| one.call_ids()).for_each(|id| {
                    notes.used(Topic::CallId.of(id), now);
                });
                self.streams.note_open(notes, now);
            }
            Cut::Exit => {
                [Topic::NewSender, Topic::Repeats].into_iter().for_each(|one| notes.closed(one.of(()), NEVER))
            }
        }
        next
    }

    fn close_earlier(&mut self, first: Numbering, from: Nanos, after_each: &mut impl FnMut(&mut Tables)) {
        let (now, timing) = (self.last_tick, self.shared.timing);
        self.attempts.note_waiting(first.key, now, &mut self.shared);
        let forgotten = self.transactions.close_earlier(
            (first.key, from),
            now,
            &mut self.attempts,
            &mut self.shared,
            after_each,
        );
        let earlier =
            self.attempts.open.all().map(|(reference, _)| reference).filter(|one| one.key < first.key);
        let earlier: Vec<_> = earlier.collect();
        for (position, &reference) in earlier.iter().enumerate() {
            self.prefetch_for_closing(&self.attempts.open, |ahead| earlier.get(position + ahead).copied());
            let attempt = self.attempts.open.remove(reference);
            let over_at = attempt.last_message.max(self.streams.last_packet(reference)) + attempt.patience();
            let until = over_at.max(forgotten.get(&reference.key).copied().unwrap_or(0)) + TIMER_SLACK;
            let notes = &mut self.shared.notes;
            attempt.note_closed(until, notes);
            notes.watch_until = notes.watch_until.max(attempt.undecided_until(now, timing));
            self.streams.note_closed(reference, until, notes);
            self.close(reference, &attempt, NEVER);
            after_each(&mut self.shared.tables);
        }
        self.streams.close_earlier(first.stream, &mut self.shared);
    }

    pub fn take_results(&mut self) -> (Tables, Counts, Notes) {
        (take(&mut self.shared.tables), take(&mut self.shared.counts), take(&mut self.shared.notes))
    }
}
