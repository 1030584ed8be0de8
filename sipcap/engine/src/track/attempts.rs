//! Calls and registrations from end to end: which one a message belongs to, and when one is over.

use std::ops::{Index, IndexMut};
use std::rc::Rc;

use slab::Slab;

use super::claims::Description;
use super::guessing::Waiting;
use super::leg::{Leg, Response, Role};
use super::linking::Link;
use super::streams::Streams;
use super::timers::Timers;
use super::transactions::Transaction;
use super::{Shared, Timing, WARM_AHEAD, rows};
use crate::decode::events::{BYE, Batch, Binding, INVITE, Method, Opening, REGISTER, Sip};
use crate::hash::{Map, digest};
use crate::limits::LEGS_IN_A_CALL;
use crate::rtp::formats::Formats;
use crate::time::{Nanos, SECOND};

/// An answered call that has shown neither SIP nor RTP for this long lost its BYE.
const LONGEST_SILENCE: Nanos = 24 * 3600 * SECOND;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Call,
    Registration,
    /// Any other request outside a dialog, such as MESSAGE, SUBSCRIBE or OPTIONS.
    Request(Method),
    /// A call that began before the capture. It is no attempt, but its media can be named.
    InProgress,
}

/// A slot, and the key that tells whether the same attempt is still in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AttemptRef {
    slot: u32,
    pub key: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub attempt: AttemptRef,
    pub leg: u8,
}

/// The ways to look an attempt up.
#[derive(Hash)]
pub enum Name {
    /// Call-ID and the caller's tag.
    Dialog(u64, u64),
    /// Call-ID and address of record.
    Client(Kind, u64, u64),
    CallId(Kind, u64),
    /// A Session-ID, X-Call-ID or charging id.
    Correlation(u64),
}

/// The REGISTER that came just before a call.
pub struct Opener {
    pub key: u32,
    pub start: Nanos,
    pub last: Option<Response>,
    pub retransmissions: u32,
    pub shares_call_id: bool,
}

pub struct Attempt {
    pub key: u32,
    pub kind: Kind,
    pub legs: Vec<Leg>,
    /// Caller and callee, one after the other.
    parties: Box<str>,
    caller_length: u32,
    pub user: u64,
    pub binding: Binding,
    pub opener: Option<Box<Opener>>,
    pub opened_call: bool,
    pub descriptions: Vec<Description>,
    pub streams: Vec<u32>,
    /// A BYE or a refusal has passed.
    pub ended: bool,
    names: Vec<u64>,
    open_transactions: u32,
    last_message: Nanos,
    reminder: Option<Nanos>,
}

impl Attempt {
    pub fn public_key(&self) -> Option<u32> {
        (self.kind != Kind::InProgress).then_some(self.key)
    }

    /// See `Tracker::warm`.
    fn touch(&self) -> u64 {
        let legs = self.legs.iter().take(2).fold(0, |all, leg| all ^ leg.touch());
        legs ^ self.last_message as u64 ^ u64::from(self.open_transactions)
    }

    pub fn caller_and_callee(&self) -> (&str, &str) {
        self.parties.split_at(self.caller_length as usize)
    }
}

#[derive(Default)]
pub struct Attempts {
    open: Slab<Attempt>,
    named: Map<u64, AttemptRef>,
    pub(super) waiting: Waiting,
    /// What descriptions' `formats` are indexes into.
    pub formats: Vec<Formats>,
    timers: Timers<(AttemptRef, Nanos)>,
    next_key: u32,
}

impl Index<AttemptRef> for Attempts {
    type Output = Attempt;
    fn index(&self, attempt: AttemptRef) -> &Attempt {
        &self.open[attempt.slot as usize]
    }
}

impl IndexMut<AttemptRef> for Attempts {
    fn index_mut(&mut self, attempt: AttemptRef) -> &mut Attempt {
        &mut self.open[attempt.slot as usize]
    }
}

impl Attempts {
    pub fn len(&self) -> usize {
        self.open.len()
    }

    /// None once the attempt has been closed.
    pub fn get(&self, attempt: AttemptRef) -> Option<&Attempt> {
        self.open.get(attempt.slot as usize).filter(|found| found.key == attempt.key)
    }

    pub fn leg_at(&self, place: Place) -> &Leg {
        &self[place.attempt].legs[usize::from(place.leg)]
    }

    pub fn leg(&mut self, place: Place) -> &mut Leg {
        &mut self[place.attempt].legs[usize::from(place.leg)]
    }

    pub fn find(&self, name: Name) -> Option<AttemptRef> {
        self.named.get(&digest(name)).copied()
    }

    /// See `Tracker::warm`.
    pub fn touch(&self, message: &Sip) -> u64 {
        if message.status != 0 {
            return 0;
        }
        let dialog = self.find(Name::Dialog(message.call_id, message.from_tag));
        let kinds = [Kind::Call, Kind::Registration].into_iter().filter(|_| message.opening.is_some());
        let named = kinds.filter_map(|kind| self.find(Name::CallId(kind, message.call_id))).count();
        dialog.map_or(0, |attempt| self[attempt].touch()) ^ named as u64
    }

    fn name(&mut self, attempt: AttemptRef, name: Name) {
        let name = digest(name);
        if !self[attempt].names.contains(&name) {
            self[attempt].names.push(name);
            self.named.insert(name, attempt);
        }
    }

    /// A request that starts a transaction.
    pub fn add_request(
        &mut self,
        request: &Sip,
        batch: &Batch,
        shared: &mut Shared,
    ) -> Option<(Place, Role)> {
        // Some callers send INFO or OPTIONS in a call without its To tag.
        let in_call = || !matches!(request.method, INVITE | REGISTER) && self.find_dialog(request).is_some();
        let (place, role) = match request.opening.filter(|_| !in_call()) {
            Some(index) => {
                (self.add_opening(request, &batch.openings[index as usize], batch, shared)?, Role::Opening)
            }
            None => {
                let place = self.find_dialog(request)?;
                let role = if request.method == BYE { self.leg(place).add_bye(request) } else { Role::Other };
                let attempt = &mut self[place.attempt];
                attempt.ended |=
                    role == Role::Bye || (request.method == BYE && attempt.kind == Kind::InProgress);
                (place, role)
            }
        };
        let attempt = &mut self[place.attempt];
        attempt.open_transactions += 1;
        attempt.last_message = request.arrival.time;
        Some((place, role))
    }

    pub fn add_ack(&mut self, ack: &Sip) -> (Option<Place>, bool) {
        let place = self.find_dialog(ack);
        let identity = digest((ack.path, ack.cseq, ack.from_tag, ack.to_tag)) as u32 | 1;
        (place, place.is_some_and(|place| self.leg(place).add_ack(identity, ack.cseq)))
    }

    pub fn add_response(
        &mut self,
        place: Place,
        transaction: &Transaction,
        response: Response,
        timing: Timing,
    ) {
        let too_late = transaction.timed_out(response.time, timing);
        let attempt = &mut self.open[place.attempt.slot as usize];
        if transaction.role == Role::Opening && response.status > 100 {
            self.waiting.trace_response(attempt, place.leg, response);
        }
        let leg = &mut attempt.legs[usize::from(place.leg)];
        match (transaction.role, &mut leg.bye) {
            (Role::Opening, _) if transaction.cseq == leg.cseq => {
                leg.add_response(response, too_late);
                if response.status < 200 {
                    return;
                }
                let (answered, parent) = (leg.is_answered(), leg.parent);
                attempt.ended |= parent.is_none() && !answered && !response.invites_retry();
                if attempt.kind == Kind::Registration && answered && place.leg == 0 {
                    let user = attempt.user;
                    self.waiting.add_registration(user, place);
                }
            }
            (Role::Bye, Some(bye)) if response.status >= 200 && !too_late => {
                let stands = |status| status < 300 || !(response.is_success() || matches!(status, 401 | 407));
                let done = bye.response.filter(|&(_, status)| stands(status));
                bye.response = done.or(Some((response.time.max(bye.sent), response.status)));
            }
            _ => {}
        }
    }

    /// Gives the attempt's key.
    pub fn close_transaction(
        &mut self,
        place: Place,
        role: Role,
        timed_out: bool,
        now: Nanos,
    ) -> Option<u32> {
        if timed_out {
            let leg = self.leg(place);
            leg.timeouts = leg.timeouts.saturating_add(1);
            if let Some(bye) = &mut leg.bye {
                bye.timed_out |= role == Role::Bye;
            }
        }
        let attempt = &mut self[place.attempt];
        attempt.open_transactions -= 1;
        let key = attempt.public_key();
        if attempt.open_transactions == 0 {
            self.remind(place.attempt, now - SECOND);
        }
        key
    }

    /// The leg that a message inside a dialog travels on. Without record-routing it skips hops, and counts
    /// as on the caller's.
    pub fn find_dialog(&self, message: &Sip) -> Option<Place> {
        let dialog = |tag| self.find(Name::Dialog(message.call_id, tag)).map(|attempt| (attempt, tag));
        let (attempt, caller_tag) = dialog(message.from_tag).or_else(|| dialog(message.to_tag))?;
        let from_caller = (caller_tag == message.from_tag) == (message.status == 0);
        let path = if from_caller { message.path } else { message.path.reversed() };
        let port = if from_caller { message.listening_port } else { 0 };
        let fit = |leg: &Leg| {
            let near =
                2 * u8::from(leg.is_sender(path.src, port)) + u8::from(leg.path.src.host == path.src.host);
            let far = u8::from(leg.receiver == path.dst) + u8::from(leg.receiver.host == path.dst.host);
            let answer =
                leg.last.is_some_and(|last| [message.to_tag, message.from_tag].contains(&last.to_tag));
            (near + far, answer)
        };
        let legs = self[attempt]
            .legs
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, leg)| leg.call_id_digest == message.call_id);
        let (leg, _) = legs.max_by_key(|(_, leg)| fit(leg))?;
        Some(Place { attempt, leg: leg as u8 })
    }

    pub fn dialog_in_progress(&mut self, message: &Sip, batch: &Batch) -> Place {
        let attempt = self.create(Kind::InProgress, None, batch);
        self[attempt].legs.push(Leg::new(message, None, batch.text(message.call_id_text).into()));
        self[attempt].last_message = message.arrival.time;
        self.name(attempt, Name::Dialog(message.call_id, message.from_tag));
        self.remind(attempt, message.arrival.time + LONGEST_SILENCE);
        Place { attempt, leg: 0 }
    }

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
        let own_digest = digest(&own_name);
        let known = self.named.get(&own_digest).copied().filter(|&known| self[known].kind == kind);
        let known = known.or_else(|| self.find(Name::CallId(kind, request.call_id)));
        if let Some(attempt) = known
            && let Some(leg) =
                self[attempt].legs.iter().position(|leg| leg.is_retried_by(request, opening, shared.timing))
        {
            let place = Place { attempt, leg: leg as u8 };
            self.leg(place).retry(request, opening);
            self.name(attempt, own_name);
            self.waiting.add_leg(place, opening, request, true);
            return Some(place);
        }
        let link = self.link(kind, known, request, opening, shared.timing);
        let attempt = link.map_or_else(|| self.create(kind, Some(opening), batch), |link| link.attempt);
        if link.is_none() && kind == Kind::Call {
            self[attempt].opener = self.take_opener(request, opening, shared.timing);
        }
        let legs = &mut self[attempt].legs;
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
        self.name(attempt, own_name);
        self.name(attempt, Name::CallId(kind, request.call_id));
        if kind == Kind::Call {
            let ids = [opening.session_ids[0], opening.other_call_id, opening.charging_id];
            ids.into_iter().filter(|&id| id != 0).for_each(|id| self.name(attempt, Name::Correlation(id)));
        }
        self.waiting.add_leg(place, opening, request, false);
        Some(place)
    }

    fn take_opener(&mut self, invite: &Sip, opening: &Opening, timing: Timing) -> Option<Box<Opener>> {
        let by_call_id = self.find(Name::CallId(Kind::Registration, invite.call_id));
        let by_call_id = by_call_id.filter(|&registration| !self[registration].opened_call);
        let found = by_call_id
            .or_else(|| self.recent_registration(opening.caller_user, invite.arrival.time, timing))?;
        let registration = &mut self[found];
        registration.opened_call = true;
        let Leg { start, last, retransmissions, .. } = registration.legs[0];
        Some(Box::new(Opener {
            key: found.key,
            start,
            last,
            retransmissions,
            shares_call_id: by_call_id.is_some(),
        }))
    }

    fn create(&mut self, kind: Kind, opening: Option<&Opening>, batch: &Batch) -> AttemptRef {
        let (caller, callee) =
            opening.map(|one| (batch.text(one.caller), batch.text(one.callee))).unwrap_or_default();
        let key = self.next_key;
        self.next_key = key.wrapping_add(1);
        let slot = self.open.insert(Attempt {
            key,
            kind,
            legs: Vec::with_capacity(if kind == Kind::Call { 2 } else { 1 }),
            parties: [&*caller, &*callee].concat().into(),
            caller_length: caller.len() as u32,
            user: opening.map_or(0, |opening| opening.caller_user),
            binding: opening.map_or(Binding::Add, |opening| opening.binding),
            opener: None,
            opened_call: false,
            descriptions: Vec::new(),
            streams: Vec::new(),
            ended: false,
            names: Vec::new(),
            open_transactions: 0,
            last_message: 0,
            reminder: None,
        });
        AttemptRef { slot: slot as u32, key }
    }

    /// An attempt heeds only its latest reminder.
    fn remind(&mut self, attempt: AttemptRef, when: Nanos) {
        self[attempt].reminder = Some(when);
        self.timers.set(when, (attempt, when));
    }

    pub fn expire(&mut self, now: Nanos, streams: &mut Streams, shared: &mut Shared) {
        while let Some(due) = self.timers.due(now) {
            for (position, &(reference, when)) in due.iter().enumerate() {
                if position % WARM_AHEAD == 0 {
                    self.warm_for_closing(&due[position..]);
                }
                let heeded =
                    |attempt: &&Attempt| attempt.reminder == Some(when) && attempt.open_transactions == 0;
                let Some(attempt) = self.get(reference).filter(heeded) else { continue };
                let is_up = match attempt.kind {
                    Kind::Call => attempt
                        .legs
                        .iter()
                        .any(|leg| leg.depth == 0 && leg.is_answered() && leg.bye.is_none()),
                    Kind::InProgress => !attempt.ended,
                    Kind::Registration | Kind::Request(_) => false,
                };
                let last_sign = attempt.last_message.max(streams.last_packet(attempt));
                let over_at = last_sign + if is_up { LONGEST_SILENCE } else { 5 * SECOND };
                if over_at > now {
                    // Looked at again now and then, so that reminders of ended calls do not pile up.
                    self.remind(reference, over_at.min(now + 300 * SECOND));
                    continue;
                }
                let attempt = self.open.remove(reference.slot as usize);
                for name in &attempt.names {
                    // A later attempt may have taken the name over.
                    let owner = self.named.remove(name).filter(|&owner| owner != reference);
                    self.named.extend(owner.map(|owner| (*name, owner)));
                }
                rows::write(&attempt, now, streams, shared);
            }
        }
        self.forget_waiting(now, shared.timing);
    }

    fn warm_for_closing(&self, due: &[(AttemptRef, Nanos)]) {
        let next = || due.iter().take(WARM_AHEAD).filter_map(|&(reference, _)| self.get(reference));
        let sizes = next().map(|one| {
            let texts = usize::from(one.parties.bytes().next().unwrap_or(0))
                + one.descriptions.first().map_or(0, |first| usize::from(first.leg));
            one.touch() ^ texts as u64 ^ one.names.first().unwrap_or(&0)
        });
        std::hint::black_box(sizes.fold(0, |all, one| all ^ one));
        std::hint::black_box(
            next().flat_map(|one| &one.names).filter(|name| self.named.contains_key(name)).count(),
        );
    }

    pub fn close_all(&mut self, end: Nanos, streams: &mut Streams, shared: &mut Shared) {
        let formats = std::mem::take(&mut self.formats);
        let all = std::mem::replace(self, Self { formats, next_key: self.next_key, ..Self::default() });
        for (_, attempt) in all.open {
            rows::write(&attempt, end, streams, shared);
        }
    }
}
