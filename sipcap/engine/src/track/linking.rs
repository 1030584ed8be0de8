//! Finds the leg that a new request continues, across a proxy or a B2BUA.

use std::collections::VecDeque;

use super::Timing;
use super::attempts::{Attempt, AttemptRef, Attempts, Kind, Name, Place};
use super::leg::Leg;
use crate::decode::events::{Opening, REGISTER, Sip};
use crate::hash::{Map, digest};
use crate::net::{Endpoint, Host};
use crate::time::{Nanos, SECOND};

/// A PBX may answer first and dial out just after.
const AFTER_ANSWER: Nanos = SECOND;
/// How many waiting legs are weighed for one request.
const CANDIDATES: usize = 128;
/// A host that only ever starts calls is a generator. After this many, ever fewer are looked into.
const GENERATOR_MISSES: u32 = 256;

/// In the order of `LINKS` in `sipcap/_facts/codes.py`.
#[derive(Clone, Copy)]
pub enum LinkedBy {
    Via,
    CallId,
    SessionId,
    OtherCallId,
    ChargingId,
    Numbers,
    Timing,
}

#[derive(Clone, Copy)]
pub struct Link {
    pub attempt: AttemptRef,
    /// None for another branch of a fork whose source is not in the capture.
    pub parent: Option<u8>,
    pub by: LinkedBy,
}

#[derive(Clone, Copy)]
struct Candidate {
    place: Place,
    caller_number: u64,
    callee_key: u64,
    receiver_key: u64,
}

/// Requests that have gone into a device and may yet come out under another Call-ID.
#[derive(Default)]
pub struct Waiting {
    /// Not yet in `queues`. Most are forwarded by a proxy before anyone needs them there.
    fresh: Vec<Candidate>,
    /// By callee, and by receiver; oldest first.
    queues: Map<u64, VecDeque<Candidate>>,
    /// Successful registrations by user, which a call may follow.
    registrations: Map<u64, Vec<AttemptRef>>,
    /// By host: its requests in a row that continued nothing; None once it has received or continued one.
    misses: Map<Host, Option<u32>>,
    /// Entries added since stale ones were last cleared out, and how many were left then.
    added: usize,
    kept: usize,
}

fn callee_key(request: &Sip, opening: &Opening) -> u64 {
    digest((request.method, opening.callee_number))
}

fn receiver_key(request: &Sip, receiver: Endpoint) -> u64 {
    digest((receiver, request.method))
}

impl Waiting {
    pub fn add_leg(&mut self, place: Place, opening: &Opening, request: &Sip) {
        self.added += 1;
        self.misses.insert(request.path.dst.host, None);
        self.fresh.push(Candidate {
            place,
            caller_number: opening.caller_number,
            callee_key: callee_key(request, opening),
            receiver_key: receiver_key(request, request.path.dst),
        });
    }

    pub fn add_registration(&mut self, user: u64, place: Place) {
        self.added += 1;
        self.registrations.entry(user).or_default().push(place.attempt);
    }
}

impl Attempt {
    pub fn children(&self, parent: u8) -> impl Iterator<Item = &Leg> + Clone {
        self.legs.iter().filter(move |leg| leg.parent == Some(parent))
    }

    fn is_pending(&self, leg: &Leg, now: Nanos, timing: Timing) -> bool {
        match leg.last {
            None => now - leg.tried_at < if leg.responded { timing.ringing } else { timing.timeout },
            Some(last) => {
                self.kind == Kind::Call && last.is_success() && !self.ended && now - last.time < AFTER_ANSWER
            }
        }
    }

    /// Not yet passed on, or every try at that has failed.
    fn is_unserved(&self, leg: u8) -> bool {
        self.children(leg).all(|child| child.last.is_some_and(|last| !last.is_success()))
    }

    /// The leg whose receiver sent `request`: the newest that ends on its host, or else the newest of all,
    /// since a device can have several addresses.
    fn parent_of(&self, request: &Sip) -> Option<u8> {
        let sender = request.path.src;
        let others = self.legs.iter().enumerate().filter(|(_, leg)| !leg.sent(request));
        let best = others.max_by_key(|(_, leg)| {
            let port_fits = [sender.port, request.listening_port].contains(&leg.receiver.port);
            (leg.receiver.host == sender.host, port_fits && leg.receiver.host == sender.host)
        });
        best.map(|(index, _)| index as u8)
    }
}

impl Attempts {
    /// `known` is the attempt that already has the request's Call-ID.
    pub fn link(
        &mut self,
        kind: Kind,
        known: Option<AttemptRef>,
        request: &Sip,
        opening: &Opening,
        timing: Timing,
    ) -> Option<Link> {
        if let Some(link) = known.and_then(|attempt| self.link_by_call_id(attempt, request, opening, timing))
        {
            return Some(link);
        }
        let correlation =
            |id| (id != 0 && kind == Kind::Call).then(|| self.find(Name::Correlation(id))).flatten();
        let other_call =
            (opening.other_call_id != 0).then(|| self.find(Name::CallId(kind, opening.other_call_id)));
        let named = [
            (
                correlation(opening.session_ids[0]).or_else(|| correlation(opening.session_ids[1])),
                LinkedBy::SessionId,
            ),
            (other_call.flatten().or_else(|| correlation(opening.other_call_id)), LinkedBy::OtherCallId),
            (correlation(opening.charging_id), LinkedBy::ChargingId),
        ];
        let by_header = named.into_iter().find_map(|(attempt, by)| {
            let found = &self[attempt?];
            // A generator may put one constant value in every call.
            let parent = found.parent_of(request).filter(|_| !found.legs[0].sent(request))?;
            Some(Link { attempt: attempt?, parent: Some(parent), by })
        });
        by_header.or_else(|| self.link_by_guess(request, opening, timing))
    }

    fn link_by_call_id(
        &self,
        attempt: AttemptRef,
        request: &Sip,
        opening: &Opening,
        timing: Timing,
    ) -> Option<Link> {
        let found = &self[attempt];
        let link = |parent, by| Some(Link { attempt, parent, by });
        let forwards = |leg: &Leg| opening.forwarded_branch != 0 && leg.branch == opening.forwarded_branch;
        if let Some(parent) = found.legs.iter().rposition(forwards) {
            return link(Some(parent as u8), LinkedBy::Via);
        }
        let (first, now) = (&found.legs[0], request.arrival.time);
        if first.sent(request) {
            let same_request = (first.cseq, first.caller_tag) == (request.cseq, request.from_tag);
            let forks = same_request && first.receiver != request.path.dst && first.last.is_none();
            return (forks || (same_request && opening.forwarded_branch != 0 && !first.is_answered()))
                .then(|| link(None, LinkedBy::CallId))?;
        }
        let parent = found.parent_of(request)?;
        let leg = &found.legs[usize::from(parent)];
        let same_request =
            (leg.cseq, leg.caller_tag, leg.from) == (request.cseq, request.from_tag, opening.from);
        let continues = found.is_pending(leg, now, timing)
            && (leg.receiver.host == request.path.src.host || same_request);
        (continues || (same_request && opening.forwarded_branch != 0))
            .then(|| link(Some(parent), LinkedBy::CallId))?
    }

    /// By the numbers dialled; failing that, a device passes requests on in the order that it got them.
    fn link_by_guess(&mut self, request: &Sip, opening: &Opening, timing: Timing) -> Option<Link> {
        let now = request.arrival.time;
        if let Some(misses) = self.waiting.misses.entry(request.path.src.host).or_insert(Some(0)) {
            *misses += 1;
            if *misses > GENERATOR_MISSES && !misses.is_power_of_two() {
                return None;
            }
        }
        let mut waiting = std::mem::take(&mut self.waiting);
        for candidate in waiting.fresh.drain(..).filter(|candidate| self.still_waits(candidate, now, timing))
        {
            for key in [candidate.callee_key, candidate.receiver_key] {
                waiting.queues.entry(key).or_default().push_back(candidate);
            }
        }
        let mut search = |key, by| {
            let queue = waiting.queues.get_mut(&key)?;
            while queue.front().is_some_and(|first| !self.still_waits(first, now, timing)) {
                queue.pop_front();
            }
            let mut best: Option<(u8, Place)> = None;
            for (position, candidate) in queue.iter().take(CANDIDATES).enumerate() {
                match self.merit(candidate, by, request, opening, timing) {
                    Merit::Fits(merit) if best.is_none_or(|(best, _)| merit > best) => {
                        best = Some((merit, candidate.place))
                    }
                    // A generator's calls all look alike: if the oldest is its own, so are the rest.
                    Merit::SameSender if position == 0 => break,
                    _ => {}
                }
            }
            best.map(|(_, place)| Link { attempt: place.attempt, parent: Some(place.leg), by })
        };
        let listening = Endpoint { port: request.listening_port, ..request.path.src };
        let link = search(callee_key(request, opening), LinkedBy::Numbers).or_else(|| {
            let mut senders =
                [request.path.src, listening].into_iter().filter(|_| request.method != REGISTER);
            senders.find_map(|sender| search(receiver_key(request, sender), LinkedBy::Timing))
        });
        if link.is_some() {
            waiting.misses.insert(request.path.src.host, None);
        }
        self.waiting = waiting;
        link
    }

    fn merit(
        &self,
        candidate: &Candidate,
        by: LinkedBy,
        request: &Sip,
        opening: &Opening,
        timing: Timing,
    ) -> Merit {
        let Some(attempt) = self.get(candidate.place.attempt) else { return Merit::None };
        let (index, path) = (candidate.place.leg, request.path);
        let leg = &attempt.legs[usize::from(index)];
        if leg.sent(request) || attempt.legs[0].sent(request) {
            return Merit::SameSender;
        }
        let same_caller = candidate.caller_number == opening.caller_number;
        let distinctive = matches!(by, LinkedBy::Numbers) && opening.numeric && same_caller;
        let goes_back = leg.is_sender(path.dst, 0);
        let repeats_a_hop =
            attempt.legs.iter().any(|other| other.receiver == path.dst && other.parent != Some(index));
        let same_host = leg.receiver.host == path.src.host;
        let waits = attempt.is_pending(leg, request.arrival.time, timing) && attempt.is_unserved(index);
        if !waits || repeats_a_hop || (!distinctive && (goes_back || !same_host)) {
            return Merit::None;
        }
        let untouched = attempt.children(index).next().is_none();
        // A request that the device acknowledged was not dropped at its door.
        let signs = [same_host, leg.last.is_none(), untouched, same_caller, leg.responded];
        Merit::Fits(signs.into_iter().fold(0, |merit, sign| merit << 1 | u8::from(sign)))
    }

    /// A leg is kept while its forwarded request may still fail and be tried elsewhere.
    fn still_waits(&self, candidate: &Candidate, now: Nanos, timing: Timing) -> bool {
        self.get(candidate.place.attempt).is_some_and(|attempt| {
            let index = candidate.place.leg;
            let served = |child: &Leg| {
                matches!(child.linked_by, Some(LinkedBy::Via))
                    || child.progress.is_some()
                    || child.is_answered()
            };
            attempt.is_pending(&attempt.legs[usize::from(index)], now, timing)
                && !attempt.children(index).any(served)
        })
    }

    /// The user's latest registration that no call has followed yet.
    pub fn recent_registration(&mut self, user: u64, now: Nanos, timing: Timing) -> Option<AttemptRef> {
        loop {
            let latest = self.waiting.registrations.get_mut(&user)?.pop()?;
            if self.awaits_call(latest, now, timing) {
                return Some(latest);
            }
        }
    }

    fn awaits_call(&self, registration: AttemptRef, now: Nanos, timing: Timing) -> bool {
        let unused = self.get(registration).filter(|found| !found.opened_call);
        unused.and_then(|found| found.legs[0].last).is_some_and(|last| now - last.time < timing.timeout)
    }

    /// Runs when as much has been added as was kept, so that its cost for each entry is constant.
    pub fn forget_waiting(&mut self, now: Nanos, timing: Timing) {
        if self.waiting.added < self.waiting.kept.max(1024) {
            return;
        }
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.fresh.retain(|candidate| self.still_waits(candidate, now, timing));
        (waiting.added, waiting.kept) = (0, waiting.fresh.len());
        waiting.queues.retain(|_, queue| {
            queue.retain(|candidate| self.still_waits(candidate, now, timing));
            waiting.kept += queue.len();
            !queue.is_empty()
        });
        waiting.registrations.retain(|_, list| {
            list.retain(|&registration| self.awaits_call(registration, now, timing));
            waiting.kept += list.len();
            !list.is_empty()
        });
        self.waiting = waiting;
    }
}

enum Merit {
    /// Higher is likelier.
    Fits(u8),
    SameSender,
    None,
}
