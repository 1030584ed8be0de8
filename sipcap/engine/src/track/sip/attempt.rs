//! The record of a call, registration or other request, and the store of those that are open.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

use super::leg::Leg;
use super::response::Response;
use crate::cache::{STEP, prefetch};
use crate::decode::events::{Batch, Binding, INVITE, Method, Opening, REGISTER, Sip};
use crate::hash::digest;
use crate::net::Endpoint;
use crate::time::{Nanos, SECOND};
use crate::track::digests::DigestIndex;
use crate::track::shared::{AttemptRef, Place, Timing};
use crate::track::slots::Slots;

/// A PBX may answer first and dial out after. Only a number or an id can vouch for so late a link.
const AFTER_ANSWER: Nanos = 5 * SECOND;
/// How long a server may put a BYE off with Retry-After.
const LONGEST_DEFERRAL: Nanos = 600 * SECOND;
/// An answered call that has shown neither SIP nor RTP for this long lost its BYE.
pub const LONGEST_SILENCE: Nanos = 24 * 3600 * SECOND;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Call,
    Registration,
    /// Any other request outside a dialog, such as MESSAGE, SUBSCRIBE or OPTIONS.
    Request(Method),
    /// A call that began before the capture. It is no attempt, but its media can be named.
    InProgress,
    /// A device's own session with a recorder, which is no attempt either.
    Recording,
}

impl Kind {
    /// Of the request that opens it; None for what is no attempt.
    pub fn method(self) -> Option<Method> {
        match self {
            Self::Call => Some(INVITE),
            Self::Registration => Some(REGISTER),
            Self::Request(method) => Some(method),
            Self::InProgress | Self::Recording => None,
        }
    }
}

/// The ways to look an attempt up.
pub enum Name {
    /// Call-ID and the caller's tag.
    Dialog(u64, u64),
    /// Call-ID and address of record.
    Client(Kind, u64, u64),
    CallId(Kind, u64),
    /// A Session-ID, X-Call-ID or charging id.
    Correlation(u64),
}

impl Name {
    /// Written out, since the derived hash is too long to be inlined where the kind of name is known.
    #[inline(always)]
    pub fn digest(&self) -> u64 {
        match *self {
            Self::Dialog(call_id, tag) => digest((0u8, call_id, tag)),
            Self::Client(kind, call_id, user) => digest((1u8, kind, call_id, user)),
            Self::CallId(kind, call_id) => digest((2u8, kind, call_id)),
            Self::Correlation(id) => digest((3u8, id)),
        }
    }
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
    /// A BYE or a refusal has passed.
    pub ended: bool,
    names: SmallVec<[u64; 2]>,
    pub open_transactions: u32,
    pub last_message: Nanos,
    pub reminder: Option<Nanos>,
}

impl Attempt {
    pub fn public_key(&self) -> Option<u32> {
        self.kind.method().map(|_| self.key)
    }

    /// The first two, which is all that most have.
    #[inline(always)]
    fn prefetch_legs(&self) {
        self.legs.iter().take(2).for_each(prefetch);
    }

    /// Its legs must have been fetched.
    #[inline(always)]
    pub fn prefetch_texts(&self) {
        prefetch(&*self.parties);
        prefetch(&*self.legs[0].call_id);
    }

    pub fn children(&self, parent: u8) -> impl Iterator<Item = &Leg> + Clone {
        self.legs.iter().filter(move |leg| leg.parent == Some(parent))
    }

    pub fn is_pending(&self, leg: &Leg, now: Nanos, timing: Timing) -> bool {
        match leg.last {
            None if leg.responded => now - leg.rang_at.unwrap_or(leg.tried_at) < timing.ringing,
            None => now - leg.tried_at < timing.timeout,
            Some(last) => {
                self.kind == Kind::Call && last.is_success() && !self.ended && now - last.time < AFTER_ANSWER
            }
        }
    }

    /// Whether a request to `receiver` would go where the call has already been, other than from `parent`.
    pub fn repeats_a_hop(&self, parent: u8, receiver: Endpoint) -> bool {
        self.legs.iter().any(|other| other.receiver == receiver && other.parent != Some(parent))
    }

    /// The first 2xx that reached the caller.
    pub fn callers_answer(&self) -> Option<Response> {
        self.legs.iter().filter(|leg| leg.depth == 0).filter_map(Leg::answer).min_by_key(|answer| answer.time)
    }

    /// How long it is kept after its last request or packet.
    pub fn patience(&self) -> Nanos {
        let answered = || self.legs.iter().filter(|leg| leg.depth == 0 && leg.is_answered());
        let is_up = match self.kind {
            Kind::Call | Kind::Recording => answered().any(|leg| leg.bye.is_none()),
            Kind::InProgress => !self.ended,
            Kind::Registration | Kind::Request(_) => false,
        };
        match is_up {
            true => LONGEST_SILENCE,
            false if answered().any(|leg| leg.bye.is_some_and(|bye| bye.may_be_retried())) => {
                LONGEST_DEFERRAL
            }
            false => 5 * SECOND,
        }
    }

    pub fn call_ids(&self) -> impl Iterator<Item = u64> {
        self.legs.iter().flat_map(Leg::call_ids)
    }

    pub fn names(&self) -> &[u64] {
        &self.names
    }

    pub fn caller_and_callee(&self) -> (&str, &str) {
        self.parties.split_at(self.caller_length as usize)
    }
}

#[derive(Default)]
pub struct OpenAttempts {
    slots: Slots<Attempt>,
    named: DigestIndex,
    next_key: u32,
}

impl Index<AttemptRef> for OpenAttempts {
    type Output = Attempt;
    fn index(&self, attempt: AttemptRef) -> &Attempt {
        &self.slots[attempt.slot]
    }
}

impl IndexMut<AttemptRef> for OpenAttempts {
    fn index_mut(&mut self, attempt: AttemptRef) -> &mut Attempt {
        &mut self.slots[attempt.slot]
    }
}

impl OpenAttempts {
    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn next_key(&self) -> u32 {
        self.next_key
    }

    pub fn all(&self) -> impl Iterator<Item = (AttemptRef, &Attempt)> {
        self.slots.iter().map(|(slot, attempt)| (AttemptRef { slot, key: attempt.key }, attempt))
    }

    /// None once the attempt has been closed.
    pub fn get(&self, attempt: AttemptRef) -> Option<&Attempt> {
        self.slots.get(attempt.slot).filter(|found| found.key == attempt.key)
    }

    pub fn leg_at(&self, place: Place) -> &Leg {
        &self[place.attempt].legs[usize::from(place.leg)]
    }

    pub fn leg(&mut self, place: Place) -> &mut Leg {
        &mut self[place.attempt].legs[usize::from(place.leg)]
    }

    #[inline(always)]
    pub fn find(&self, name: &Name) -> Option<AttemptRef> {
        let name = name.digest();
        let slot = self.named.get(name, |slot| self.slots[slot].names.contains(&name))?;
        Some(AttemptRef { slot, key: self.slots[slot].key })
    }

    /// Asks for the attempt that most likely has this name, and gives its slot.
    #[inline(always)]
    pub fn prefetch_named(&self, name: &Name) -> Option<u32> {
        self.named.likely_slot(name.digest()).inspect(|&slot| self.slots.prefetch(slot))
    }

    #[inline(always)]
    pub fn prefetch_legs_in(&self, slot: u32) {
        self.slots.get(slot).into_iter().for_each(Attempt::prefetch_legs);
    }

    #[inline(always)]
    pub fn prefetch(&self, attempt: AttemptRef) {
        self.slots.prefetch(attempt.slot);
    }

    #[inline(always)]
    pub fn prefetch_names(&self, request: &Sip) {
        let ask_for = |name: Name| self.named.prefetch(name.digest());
        ask_for(Name::Dialog(request.call_id, request.from_tag));
        if request.opening.is_some() {
            ask_for(Name::CallId(Kind::Call, request.call_id));
            ask_for(Name::CallId(Kind::Registration, request.call_id));
        }
    }

    /// For going through many: `coming` gives the one that is so many places ahead.
    #[inline(always)]
    pub fn prefetch_in_turn(&self, coming: impl Fn(usize) -> Option<AttemptRef>) {
        coming(2 * STEP).into_iter().for_each(|attempt| self.prefetch(attempt));
        coming(STEP).and_then(|attempt| self.get(attempt)).into_iter().for_each(Attempt::prefetch_legs);
    }

    #[inline(always)]
    pub fn prefetch_for_removal(&self, attempt: &Attempt) {
        attempt.names.iter().for_each(|&name| self.named.prefetch(name));
    }

    pub fn name(&mut self, attempt: AttemptRef, name: &Name) {
        let name = name.digest();
        if !self[attempt].names.contains(&name) {
            self.named.insert(name, attempt.slot, |slot| self.slots[slot].names.contains(&name));
            self[attempt].names.push(name);
        }
    }

    /// The leg that a message inside a dialog travels on. Without record-routing it skips hops, and counts
    /// as on the caller's.
    pub fn find_dialog(&self, message: &Sip) -> Option<Place> {
        let dialog = |tag| self.find(&Name::Dialog(message.call_id, tag)).map(|attempt| (attempt, tag));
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
        let legs =
            self[attempt].legs.iter().enumerate().rev().filter(|(_, leg)| leg.has_call_id(message.call_id));
        let (leg, _) = legs.max_by_key(|(_, leg)| fit(leg))?;
        Some(Place { attempt, leg: leg as u8 })
    }

    pub fn create(&mut self, kind: Kind, opening: Option<&Opening>, batch: &Batch) -> AttemptRef {
        let (caller, callee) =
            opening.map(|one| (batch.text(one.caller), batch.text(one.callee))).unwrap_or_default();
        let key = self.next_key;
        self.next_key = key.wrapping_add(1);
        let slot = self.slots.insert(Attempt {
            key,
            kind,
            legs: Vec::with_capacity(if kind == Kind::Call { 2 } else { 1 }),
            parties: [&*caller, &*callee].concat().into(),
            caller_length: caller.len() as u32,
            user: opening.map_or(0, |opening| opening.caller_user),
            binding: opening.map_or(Binding::Add, |opening| opening.binding),
            opener: None,
            opened_call: false,
            ended: false,
            names: SmallVec::new(),
            open_transactions: 0,
            last_message: 0,
            reminder: None,
        });
        AttemptRef { slot, key }
    }

    pub fn remove(&mut self, reference: AttemptRef) -> Attempt {
        let attempt = self.slots.remove(reference.slot);
        for &name in &attempt.names {
            // A later attempt may have taken the name over.
            self.named.remove(name, reference.slot);
        }
        attempt
    }

    pub fn remove_all(&mut self) -> Self {
        std::mem::replace(self, Self { next_key: self.next_key, ..Self::default() })
    }
}
