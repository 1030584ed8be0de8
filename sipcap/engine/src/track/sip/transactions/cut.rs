//! Transactions where a capture is cut into parts. See `seam`.

use super::{CLOCK_SKEW, Transaction, Transactions, close};
use crate::hash::{Map, digest_text};
use crate::seam::{NEVER, TIMER_SLACK, Topic, digest_all};
use crate::tables::Tables;
use crate::time::Nanos;
use crate::track::shared::Shared;
use crate::track::sip::attempts::Attempts;

impl Transactions {
    /// Closes those of the attempts before `first_key`, and says when each attempt's last would have gone.
    ///
    /// Of those outside any attempt, only the ones under way are kept. The others may be of a call that
    /// began before the lead-in, which only the earlier part knows.
    pub fn close_earlier(
        &mut self,
        (first_key, from): (u32, Nanos),
        now: Nanos,
        attempts: &mut Attempts,
        shared: &mut Shared,
        after_each: &mut impl FnMut(&mut Tables),
    ) -> Map<u32, Nanos> {
        let is_earlier = |one: &Transaction| match one.place {
            Some(place) => place.attempt.key < first_key,
            None => one.start < from || (one.last.is_some() && now - one.last_message > CLOCK_SKEW),
        };
        let earlier: Vec<_> =
            self.open.iter().filter(|(_, one)| is_earlier(one)).map(|(index, _)| index).collect();
        let mut forgotten = Map::default();
        for (position, &index) in earlier.iter().enumerate() {
            self.prefetch_for_closing(&earlier[position..], attempts);
            let transaction = self.open.remove(index);
            self.unlink(index, &transaction);
            let (notes, forgotten_at) = (&mut shared.notes, transaction.forgotten_at(shared.timing));
            let until = forgotten_at + TIMER_SLACK;
            match transaction.place {
                Some(place) => {
                    let latest = forgotten.entry(place.attempt.key).or_insert(forgotten_at);
                    *latest = forgotten_at.max(*latest);
                    let own_id = transaction.call_id.as_ref().map(|id| digest_text(id.as_bytes()));
                    own_id.into_iter().for_each(|id| notes.closed(Topic::CallId.of(id), until));
                }
                None => notes.closed(Topic::Transaction.of(transaction.key), until),
            }
            if transaction.last.is_none() {
                notes.closed(Topic::Error.on(transaction.path), until);
                notes.watch_until = notes.watch_until.max(transaction.start + shared.timing.timeout);
            }
            close(&transaction, &self.errors, NEVER, attempts, shared);
            after_each(&mut shared.tables);
        }
        self.timers.retain(|&index| self.open.get(index).is_some());
        forgotten
    }

    pub fn state(&self) -> (u64, u64) {
        let open = self.open.iter().map(|(_, one)| {
            (one.key, one.start, one.last_message, one.retransmissions, one.responses, one.place.is_some())
        });
        (digest_all(open), digest_all(self.orphans.iter().map(|(key, one)| (key, one.responses.len()))))
    }
}
