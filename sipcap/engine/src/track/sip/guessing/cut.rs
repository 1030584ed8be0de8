//! Guessing where a capture is cut into parts. See `seam`.

use super::{Asker, GENERATOR_MISSES, Habits, SAME_MOMENT, Waiting, awaits_call, still_waits};
use crate::net::Host;
use crate::seam::{NEVER, Name, Notes, TIMER_SLACK, Topic, digest_all};
use crate::time::Nanos;
use crate::track::shared::Shared;
use crate::track::sip::attempt::OpenAttempts;

/// The ways in which a guess goes by a host's habits. Their counts differ from part to part, so for most
/// it is enough that the earlier part would have been at least as sure.
#[derive(Clone, Copy, Hash)]
pub enum Reliance {
    NeverReceives,
    NeverLinked,
    Trusted,
    Distrusted,
    Linking,
}

impl Reliance {
    pub fn on(self, host: Host) -> Name {
        Topic::Habits.at(host, self)
    }
}

impl Asker<'_> {
    #[inline(never)]
    pub fn note_reliance(&self, linked: bool, notes: &mut Notes) {
        let host = self.request.path.src.host;
        let trust = if self.habits.is_trusted() { Reliance::Trusted } else { Reliance::Distrusted };
        let names = [
            (true, Topic::NextLeg.of("guess")),
            (linked, Reliance::Linking.on(host)),
            (self.went_by_trust.get(), trust.on(host)),
            (self.met_a_first.get(), Topic::NewSender.of(())),
        ];
        for (_, name) in names.into_iter().filter(|&(applies, _)| applies) {
            notes.used(name, self.request.arrival.time);
        }
    }
}

impl Waiting {
    pub fn note_waiting(&self, open: &OpenAttempts, first_key: u32, now: Nanos, shared: &mut Shared) {
        let (timing, notes) = (shared.timing, &mut shared.notes);
        let earlier = self.fresh.iter().chain(self.queues.values().flatten());
        for one in
            earlier.filter(|one| one.place.attempt.key < first_key && still_waits(open, one, now, timing))
        {
            let wait = if open.leg_at(one.place).responded { timing.ringing } else { timing.timeout };
            notes.closed(Topic::NextLeg.of("guess"), now + wait + TIMER_SLACK);
            if one.telling {
                notes.closed(Topic::NextLeg.of(one.callee_key), now + wait + TIMER_SLACK);
            }
        }
        for (user, registrations) in &self.registrations {
            if registrations.iter().any(|&one| one.key < first_key && awaits_call(open, one, now, timing)) {
                notes.closed(Topic::User.of(user), now + timing.timeout + TIMER_SLACK);
            }
        }
    }

    pub fn note_habits(&self, from: Nanos, notes: &mut Notes) {
        let recent = self.responses.iter().filter(|&&(start, _)| start >= from - SAME_MOMENT);
        notes.seal(
            Topic::NextLeg.of(()),
            digest_all(recent.map(|(start, one)| (start, one.time, one.status))),
        );
        for (&host, habits) in &self.habits {
            let Habits { receives, links, misses, forwarding, refuted, .. } = *habits;
            let doubt = i64::from(misses) - i64::from(links) + (i64::from(refuted) << 33);
            notes.level(Reliance::NeverReceives.on(host), receives.into());
            notes.level(Reliance::NeverLinked.on(host), (links > 0).into());
            notes.level(Reliance::Trusted.on(host), doubt);
            notes.level(Reliance::Distrusted.on(host), -doubt);
            let towards_generator = (!receives && links == 0).then(|| misses.min(GENERATOR_MISSES + 1));
            if forwarding.is_some() || towards_generator.is_some() {
                notes.state(Reliance::Linking.on(host), (forwarding, towards_generator), NEVER);
            }
        }
    }
}
