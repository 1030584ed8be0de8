//! Calls and registrations from end to end: which one a message belongs to, and when one is over.

mod cut;

use std::rc::Rc;

use super::attempt::{Attempt, Kind, LONGEST_SILENCE, Name, OpenAttempts, Opener};
use super::bye::Side;
use super::guessing::Waiting;
use super::leg::{Leg, Role};
use super::linking::{self, Link};
use super::own_legs::OwnLegs;
use super::response::Response;
use super::retries::{self, Challenges};
use crate::decode::events::{BYE, Batch, CANCEL, INVITE, Opening, REFER, REGISTER, Sip, UPDATE};
use crate::limits::LEGS_IN_A_CALL;
use crate::seam::Topic;
use crate::time::{Nanos, SECOND};
use crate::track::shared::{AttemptRef, Place, Shared, Timing};
use crate::track::timers::Timers;

#[derive(Default)]
pub struct Attempts {
    pub open: OpenAttempts,
    waiting: Waiting,
    challenges: Challenges,
    own_legs: OwnLegs,
    timers: Timers<(AttemptRef, Nanos)>,
}

/// How a transaction ended.
pub struct Ending {
    pub start: Nanos,
    pub timed_out: bool,
    /// It had no final response, though there was time for one.
    pub abandoned: bool,
    /// When a transport error ended it.
    pub unreachable: Option<Nanos>,
    /// Its response may be among TLS records that could not be read.
    pub hidden: bool,
}

impl Attempts {
    /// A request that starts a transaction.
    pub fn add_request(
        &mut self,
        request: &Sip,
        batch: &Batch,
        shared: &mut Shared,
    ) -> Option<(Place, Role)> {
        // Some callers send INFO or OPTIONS in a call without its To tag.
        let in_call =
            || !matches!(request.method, INVITE | REGISTER) && self.open.find_dialog(request).is_some();
        let (place, role) = match request.opening.filter(|_| !in_call()) {
            Some(index) => {
                let place = self.add_opening(request, &batch.openings[index as usize], batch, shared)?;
                (place, Role::Opening(self.open.leg_at(place).tries))
            }
            None => {
                let place = self.open.find_dialog(request)?;
                (place, self.add_in_dialog(place, request))
            }
        };
        let attempt = &mut self.open[place.attempt];
        attempt.open_transactions += 1;
        attempt.last_message = request.arrival.time;
        Some((place, role))
    }

    fn add_in_dialog(&mut self, place: Place, request: &Sip) -> Role {
        let attempt = &mut self.open[place.attempt];
        let leg = &mut attempt.legs[usize::from(place.leg)];
        match request.method {
            BYE => {
                let role = leg.add_bye(request);
                attempt.ended |= role == Role::Bye || attempt.kind == Kind::InProgress;
                role
            }
            CANCEL => leg.add_cancel(request),
            INVITE | UPDATE if leg.is_answered() => {
                let side = leg.side_of(request);
                // Without record-routing it goes straight to the last hop, which must then answer for it.
                let skips_hops = side == Side::Caller && leg.receiver.host != request.path.dst.host;
                let receiver =
                    attempt.legs.iter().rposition(|leg| skips_hops && leg.receiver == request.path.dst);
                Role::Update(receiver.map_or(place.leg, |leg| leg as u8), side)
            }
            REFER => {
                self.own_legs.add_referral(place, request);
                Role::Other
            }
            _ => Role::Other,
        }
    }

    pub fn add_ack(&mut self, ack: &Sip) -> (Option<Place>, bool) {
        let place = self.open.find_dialog(ack);
        (place, place.is_some_and(|place| self.open.leg(place).add_ack(ack)))
    }

    /// `nonce` is that of a challenge.
    pub fn add_response(&mut self, place: Place, role: Role, response: Response, nonce: u64, too_late: bool) {
        let attempt = &mut self.open[place.attempt];
        if matches!(role, Role::Opening(_)) && response.status > 100 {
            self.waiting.trace_response(attempt, place.leg, response);
        }
        let leg = &mut attempt.legs[usize::from(place.leg)];
        match role {
            Role::Opening(tries) if tries == leg.tries => {
                leg.add_response(response, too_late);
                if response.status < 200 {
                    return;
                }
                let (answered, is_callers) = (leg.is_answered(), leg.parent.is_none());
                attempt.ended |= is_callers && !answered && !response.invites_retry();
                if nonce != 0 && response.is_challenge() {
                    self.challenges.add(nonce, place);
                } else if attempt.kind == Kind::Registration && answered && is_callers {
                    self.waiting.add_registration(attempt.user, place);
                }
            }
            Role::Bye if response.status >= 200 && !too_late => leg.add_bye_response(response),
            Role::Cancel => leg
                .trouble_mut()
                .cancel
                .iter_mut()
                .for_each(|cancel| cancel.answered |= response.status >= 200),
            Role::Update(leg, side) if response.fails_session() => {
                attempt.legs[usize::from(leg)].fail_request(side, response.time);
            }
            _ => {}
        }
    }

    pub fn add_repeated_response(&mut self, place: Place, role: Role, response: Response) {
        let leg = self.open.leg(place);
        if role == Role::Opening(leg.tries) {
            leg.add_repeated_response(response);
        }
    }

    /// Gives the attempt's key.
    pub fn close_transaction(
        &mut self,
        place: Place,
        role: Role,
        ending: &Ending,
        now: Nanos,
    ) -> Option<u32> {
        let attempt = &mut self.open[place.attempt];
        if ending.hidden && matches!(role, Role::Opening(_)) {
            attempt.legs[usize::from(place.leg)].trouble_mut().response_hidden = true;
        }
        if ending.timed_out || ending.abandoned || ending.unreachable.is_some() {
            let leg = &mut attempt.legs[usize::from(place.leg)];
            leg.timeouts = leg.timeouts.saturating_add(ending.timed_out.into());
            match (role, &mut leg.bye) {
                (Role::Opening(tries), _) if tries == leg.tries && ending.unreachable.is_some() => {
                    leg.trouble_mut().unreachable = ending.unreachable
                }
                (Role::Bye, Some(bye)) => {
                    bye.timed_out |= ending.timed_out;
                    bye.unreachable |= ending.unreachable.is_some();
                }
                (Role::Update(leg, side), _) => {
                    attempt.legs[usize::from(leg)].fail_request(side, ending.start + SECOND / 2);
                }
                _ => {}
            }
        }
        attempt.open_transactions -= 1;
        let key = attempt.public_key();
        if attempt.open_transactions == 0 {
            self.remind(place.attempt, now - SECOND);
        }
        key
    }

    pub fn dialog_in_progress(&mut self, message: &Sip, batch: &Batch) -> Place {
        let place = self.add_other_dialog(Kind::InProgress, message, batch);
        self.remind(place.attempt, message.arrival.time + LONGEST_SILENCE);
        place
    }

    fn add_other_dialog(&mut self, kind: Kind, message: &Sip, batch: &Batch) -> Place {
        let attempt = self.open.create(kind, None, batch);
        self.open[attempt].legs.push(Leg::new(message, None, batch.text(message.call_id_text).into()));
        self.open[attempt].last_message = message.arrival.time;
        self.open.name(attempt, &Name::Dialog(message.call_id, message.from_tag));
        Place { attempt, leg: 0 }
    }

    #[inline(always)]
    fn add_opening(
        &mut self,
        request: &Sip,
        opening: &Opening,
        batch: &Batch,
        shared: &mut Shared,
    ) -> Option<Place> {
        let kind = match request.method {
            INVITE => Kind::Call,
            REGISTER => Kind::Registration,
            method => Kind::Request(method),
        };
        let own_name = match kind {
            Kind::Call => Name::Dialog(request.call_id, request.from_tag),
            _ => Name::Client(kind, request.call_id, opening.from),
        };
        let known = self.open.find(&own_name).filter(|&known| self.open[known].kind == kind);
        let known = known.or_else(|| self.open.find(&Name::CallId(kind, request.call_id)));
        let now = request.arrival.time;
        if known.is_none() && request.clue != 0 {
            shared.notes.used(Topic::Nonce.of(request.clue), now);
        }
        if let Some(place) = self.retried(known, request, opening, shared.timing) {
            self.open.leg(place).retry(request, opening);
            let attempt = &mut self.open[place.attempt];
            attempt.ended &= attempt.legs[usize::from(place.leg)].depth > 0;
            self.open.name(place.attempt, &own_name);
            if known.is_none() {
                self.open.name(place.attempt, &Name::CallId(kind, request.call_id));
            }
            self.waiting.add_leg(place, opening, request, true);
            return Some(place);
        }
        let named = linking::link(&self.open, kind, known, request, opening, shared.timing);
        if opening.is_recording {
            shared.notes.used(Topic::Servers.of(()), now);
        }
        if named.is_none() {
            shared.notes.used(Topic::NextLeg.of("transfer"), now);
        }
        if opening.is_recording
            && named.is_none_or(|link| Some(link.attempt) != known)
            && self.is_own_recording(request)
        {
            return Some(self.add_other_dialog(Kind::Recording, request, batch));
        }
        let link = named
            .or_else(|| self.own_legs.transfer(request, opening, &self.open).filter(|_| kind == Kind::Call))
            .or_else(|| self.waiting.guess(&self.open, request, opening, shared));
        let attempt = link.map_or_else(|| self.open.create(kind, Some(opening), batch), |link| link.attempt);
        match link {
            None if kind == Kind::Call => {
                self.own_legs.add_caller(request);
                self.open[attempt].opener = self.take_opener(request, opening, shared.timing);
                if self.open[attempt].opener.is_none() {
                    shared.notes.used_by_attempt(Topic::User.of(opening.caller_user), now);
                }
            }
            Some(Link { parent: None, .. }) => self.open[attempt].ended = false,
            _ => {}
        }
        let legs = &mut self.open[attempt].legs;
        if legs.len() >= LEGS_IN_A_CALL {
            shared.counts.over_leg_limit += 1;
            return None;
        }
        let same_id = legs.iter().find(|leg| leg.call_id_digest == request.call_id);
        let call_id =
            same_id.map_or_else(|| Rc::from(batch.text(request.call_id_text)), |leg| leg.call_id.clone());
        let mut leg = Leg::new(request, Some(opening), call_id);
        if let Some(Link { parent, by, by_order, .. }) = link {
            (leg.parent, leg.linked_by, leg.joined_by_order) = (parent, Some(by), by_order);
            leg.depth = parent.map_or(0, |parent| legs[usize::from(parent)].depth + 1);
        }
        legs.push(leg);
        let place = Place { attempt, leg: legs.len() as u8 - 1 };
        self.open.name(attempt, &own_name);
        self.open.name(attempt, &Name::CallId(kind, request.call_id));
        if kind == Kind::Call {
            let ids = [opening.session_ids[0], opening.other_call_id, opening.charging_id];
            ids.into_iter()
                .filter(|&id| id != 0)
                .for_each(|id| self.open.name(attempt, &Name::Correlation(id)));
        }
        self.waiting.add_leg(place, opening, request, false);
        Some(place)
    }

    fn retried(
        &mut self,
        known: Option<AttemptRef>,
        request: &Sip,
        opening: &Opening,
        timing: Timing,
    ) -> Option<Place> {
        match known {
            Some(attempt) => {
                let is_retried = |leg: &Leg| retries::is_next_try(leg, request, opening, timing);
                Some(Place { attempt, leg: self.open[attempt].legs.iter().position(is_retried)? as u8 })
            }
            None if request.clue != 0 => self.challenges.answered_by(request, opening, &self.open, timing),
            None => None,
        }
    }

    /// Also where a proxy passes such a session on.
    fn is_own_recording(&self, invite: &Sip) -> bool {
        let known = self.open.find(&Name::Dialog(invite.call_id, invite.from_tag));
        known.is_some_and(|known| self.open[known].kind == Kind::Recording)
            || self.own_legs.comes_from_server(invite)
    }

    fn take_opener(&mut self, invite: &Sip, opening: &Opening, timing: Timing) -> Option<Box<Opener>> {
        let by_call_id = self.open.find(&Name::CallId(Kind::Registration, invite.call_id));
        let by_call_id = by_call_id.filter(|&registration| !self.open[registration].opened_call);
        let found = by_call_id.or_else(|| {
            self.waiting.recent_registration(&self.open, opening.caller_user, invite.arrival.time, timing)
        })?;
        let registration = &mut self.open[found];
        registration.opened_call = true;
        let Leg { start, retransmissions, .. } = registration.legs[0];
        let last = registration.callers_answer().or(registration.legs[0].last);
        Some(Box::new(Opener {
            key: found.key,
            start,
            last,
            retransmissions,
            shares_call_id: by_call_id.is_some(),
        }))
    }

    /// An attempt heeds only its latest reminder.
    fn remind(&mut self, attempt: AttemptRef, when: Nanos) {
        self.open[attempt].reminder = Some(when);
        self.timers.set(when, (attempt, when));
    }

    /// The next second's reminders, if that second is over.
    pub fn due(&mut self, now: Nanos) -> Option<Vec<(AttemptRef, Nanos)>> {
        self.timers.due(now)
    }

    /// `when` is the reminder's time, and `last_packet` gives that of the call's latest RTP.
    pub fn take_if_over(
        &mut self,
        reference: AttemptRef,
        when: Nanos,
        now: Nanos,
        last_packet: impl FnOnce() -> Nanos,
    ) -> Option<Attempt> {
        let heeded = |attempt: &&Attempt| attempt.reminder == Some(when) && attempt.open_transactions == 0;
        let attempt = self.open.get(reference).filter(heeded)?;
        let over_at = attempt.last_message.max(last_packet()) + attempt.patience();
        if over_at > now {
            // Looked at again now and then, so that reminders of ended calls do not pile up.
            self.remind(reference, over_at.min(now + 300 * SECOND));
            return None;
        }
        Some(self.open.remove(reference))
    }

    pub fn forget(&mut self, now: Nanos, timing: Timing) {
        self.waiting.forget(&self.open, now, timing);
        self.own_legs.expire(now, timing);
    }

    pub fn take_all(&mut self) -> OpenAttempts {
        (self.waiting, self.timers) = Default::default();
        self.open.remove_all()
    }
}
