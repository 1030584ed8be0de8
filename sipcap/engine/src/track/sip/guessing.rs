//! Joins legs that share no id: by the numbers dialled, or else by the order in which a device passes
//! requests on. Also finds the REGISTER that came before a call.

mod cut;

use std::cell::Cell;
use std::collections::VecDeque;

use cut::Reliance;

use super::attempt::{Attempt, OpenAttempts};
use super::leg::{Leg, LinkedBy};
use super::linking::Link;
use super::response::Response;
use crate::decode::events::{INVITE, Method, Opening, REGISTER, Sip};
use crate::hash::{Map, digest};
use crate::net::{Endpoint, Host};
use crate::seam::Topic;
use crate::time::{MILLISECOND, Nanos};
use crate::track::shared::{AttemptRef, Place, Shared, Timing};

/// How many waiting legs are weighed for one request.
const CANDIDATES: usize = 128;
/// A host that only ever starts calls is a generator. After this many, one in as many is looked into.
const GENERATOR_MISSES: u32 = 256;
/// Without a telling number, a sender that has started this many calls more than it continued is no relay.
const DOUBTFUL_MISSES: u32 = 3;

/// Requests this close can leave a device in another order than they came.
const SAME_MOMENT: Nanos = 15 * MILLISECOND;

#[derive(Clone, Copy)]
struct Candidate {
    place: Place,
    caller_number: u64,
    callee_key: u64,
    method: Method,
    /// Its callee is a telephone number, and not the one that its sender dials every time.
    telling: bool,
    /// The same holds for its caller.
    telling_caller: bool,
    /// Its numbers count as telling only because none came from its sender before.
    is_first: bool,
}

/// What a new request has in common with those that it may continue.
#[derive(Clone, Copy, PartialEq)]
enum Clue {
    Callee,
    Caller,
    /// It leaves where they arrived, or at least that host.
    Endpoint,
    Host,
}

/// A request whose origin is sought, and what its sender has been seen to do.
struct Asker<'a> {
    request: &'a Sip,
    opening: &'a Opening,
    habits: Habits,
    /// Whether the search hung on trusting the sender, and on a candidate that `is_first`.
    went_by_trust: Cell<bool>,
    met_a_first: Cell<bool>,
}

/// What a host has been seen to do.
#[derive(Default, Clone, Copy)]
struct Habits {
    receives: bool,
    last_callee: u64,
    last_caller: u64,
    /// Its requests that continued another, and those that did not.
    links: u32,
    misses: u32,
    /// How long it took to pass on the last one.
    forwarding: Option<Nanos>,
    /// A call that it seemed to continue rang before its own did.
    refuted: bool,
}

impl Habits {
    fn is_trusted(&self) -> bool {
        !self.refuted && self.misses <= self.links.saturating_add(DOUBTFUL_MISSES)
    }
}

/// Requests that have gone into a device and may yet come out under another Call-ID.
#[derive(Default)]
pub struct Waiting {
    /// Not yet in `queues`. Most are forwarded by a proxy before anyone needs them there.
    fresh: Vec<Candidate>,
    /// By each clue; oldest first.
    queues: Map<u64, VecDeque<Candidate>>,
    /// Successful registrations by user, which a call may follow.
    registrations: Map<u64, Vec<AttemptRef>>,
    habits: Map<Host, Habits>,
    /// The latest responses on legs joined by order, with when each leg began.
    responses: VecDeque<(Nanos, Response)>,
    /// Entries added since stale ones were last cleared out, and how many were left then.
    added: usize,
    kept: usize,
}

fn callee_key(request: &Sip, opening: &Opening) -> u64 {
    digest((request.method, opening.callee_number))
}

fn is_sampled(request: &Sip) -> bool {
    request.call_id.is_multiple_of(GENERATOR_MISSES.into())
}

fn caller_key(number: u64) -> u64 {
    !number
}

fn receiver_key(method: Method, receiver: Endpoint) -> u64 {
    digest((receiver, method))
}

impl Waiting {
    #[inline(always)]
    pub fn add_leg(&mut self, place: Place, opening: &Opening, request: &Sip, is_retry: bool) {
        self.added += 1;
        self.habits.entry(request.path.dst.host).or_default().receives = true;
        let Habits { last_callee, last_caller, .. } = self.habits.entry(request.path.src.host).or_default();
        let is_first = (*last_callee, *last_caller) == (0, 0) && (opening.numeric || opening.numeric_caller);
        let same_caller = std::mem::replace(last_caller, opening.caller_number) == opening.caller_number;
        let repeated = std::mem::replace(last_callee, opening.callee_number) == opening.callee_number;
        self.fresh.push(Candidate {
            place,
            caller_number: opening.caller_number,
            callee_key: callee_key(request, opening),
            method: request.method,
            telling_caller: opening.numeric_caller && (!same_caller || is_retry),
            telling: opening.numeric && (!repeated || is_retry),
            is_first,
        });
    }

    pub fn add_registration(&mut self, user: u64, place: Place) {
        self.added += 1;
        self.registrations.entry(user).or_default().push(place.attempt);
    }

    /// A response other than 100 on a leg's latest try. Where legs were joined by order, it may have been
    /// caused on a neighbour's next leg, and the device must not be blamed for the mix-up.
    pub fn trace_response(&mut self, attempt: &mut Attempt, index: u8, response: Response) {
        let leg = &attempt.legs[usize::from(index)];
        if leg.joined_by_order {
            if self.responses.len() >= CANDIDATES {
                self.responses.pop_front();
            }
            self.responses.push_back((leg.start, response));
        }
        if response.status < 300 {
            self.check_guesses(attempt, index);
        }
        let Some(sent) = attempt.children(index).find(|child| child.joined_by_order).map(|child| child.start)
        else {
            return;
        };
        let cause = self.responses.iter().rfind(|(start, earlier)| {
            (start - sent).abs() <= SAME_MOMENT
                && (earlier.status / 100).min(3) == (response.status / 100).min(3)
                && earlier.frame != response.frame
        });
        let leg = &mut attempt.legs[usize::from(index)];
        if let Some((_, earlier)) = cause {
            if leg.delay_stopped_by().is_none() && !response.invites_retry() {
                leg.traced_wait = Some((earlier.time - sent).max(0));
            }
            leg.traced_refusal |= response.status >= 300 && !response.invites_retry();
        }
    }

    /// Leg `parent` has just rung or been answered. A leg that it caused would have done so first.
    fn check_guesses(&mut self, attempt: &Attempt, parent: u8) {
        let receiver = attempt.legs[usize::from(parent)].receiver;
        for child in attempt.children(parent).filter(|child| child.delay_stopped_by().is_none()) {
            if matches!(child.linked_by, Some(LinkedBy::Numbers)) && !child.is_sender(receiver, 0) {
                self.habits.entry(child.path.src.host).or_default().refuted = true;
            }
        }
    }

    pub fn guess(
        &mut self,
        open: &OpenAttempts,
        request: &Sip,
        opening: &Opening,
        shared: &mut Shared,
    ) -> Option<Link> {
        let (now, sender, timing) = (request.arrival.time, request.path.src, shared.timing);
        let habits = self.habits.entry(sender.host).or_default();
        habits.misses = habits.misses.saturating_add(1);
        let habits = *habits;
        let is_generator = !habits.receives && habits.links == 0 && habits.misses > GENERATOR_MISSES;
        if is_generator && !self.is_worth_a_look(request, opening) {
            shared.notes.used(Reliance::NeverReceives.on(sender.host), now);
            shared.notes.used(Reliance::NeverLinked.on(sender.host), now);
            if is_sampled(request) && opening.numeric {
                shared.notes.used(Topic::NextLeg.of(callee_key(request, opening)), now);
            }
            return None;
        }
        self.enqueue_fresh(open, now, shared);
        let asker =
            Asker { request, opening, habits, went_by_trust: false.into(), met_a_first: false.into() };
        let at = |port| (receiver_key(request.method, Endpoint { port, ..sender }), Clue::Endpoint);
        let clues = [
            (callee_key(request, opening), Clue::Callee),
            at(sender.port),
            at(request.listening_port),
            // What is left to go by where a device changes the number and sends from another port.
            (caller_key(opening.caller_number), Clue::Caller),
            (at(0).0, Clue::Host),
        ];
        let usable = match request.method {
            INVITE => clues.len(),
            REGISTER => 1,
            _ => 3,
        };
        let found = clues[..usable]
            .iter()
            .find_map(|&(key, clue)| Some((self.search(open, key, clue, &asker, timing)?, clue)));
        if shared.notes.on {
            asker.note_reliance(found.is_some(), &mut shared.notes);
        }
        let (Candidate { place, telling, .. }, clue) = found?;
        let forwarding = Some(now - open.leg_at(place).tried_at);
        let (links, misses) = (habits.links.saturating_add(1), habits.misses - 1);
        self.habits.insert(sender.host, Habits { links, misses, forwarding, ..habits });
        let by =
            if matches!(clue, Clue::Callee | Clue::Caller) { LinkedBy::Numbers } else { LinkedBy::Timing };
        Some(Link { attempt: place.attempt, parent: Some(place.leg), by, by_order: !telling })
    }

    /// A host that receives nothing can continue only a request with the same telling number.
    fn is_worth_a_look(&self, request: &Sip, opening: &Opening) -> bool {
        let key = callee_key(request, opening);
        is_sampled(request)
            && self
                .queues
                .get(&key)
                .into_iter()
                .flatten()
                .chain(&self.fresh)
                .any(|one| one.callee_key == key && one.telling)
    }

    fn enqueue_fresh(&mut self, open: &OpenAttempts, now: Nanos, shared: &mut Shared) {
        let timing = shared.timing;
        for candidate in self.fresh.drain(..).filter(|candidate| still_waits(open, candidate, now, timing)) {
            let mut enqueue = |key, telling| {
                self.queues.entry(key).or_default().push_back(Candidate { telling, ..candidate })
            };
            let (leg, method) = (open.leg_at(candidate.place), candidate.method);
            // A device's own legs to a callee that all calls share would bury the requests that wait for it.
            if candidate.telling || !matches!(leg.linked_by, Some(LinkedBy::Numbers | LinkedBy::Timing)) {
                enqueue(candidate.callee_key, candidate.telling);
            }
            enqueue(receiver_key(method, leg.receiver), false);
            // Only a host that also starts requests can be a B2BUA, and most callees never do.
            if method == INVITE
                && (leg.depth == 0 || self.habits.get(&leg.receiver.host).is_some_and(|one| one.links > 0))
            {
                enqueue(receiver_key(method, Endpoint { port: 0, ..leg.receiver }), false);
                if candidate.telling_caller {
                    enqueue(caller_key(candidate.caller_number), true);
                }
            } else if method == INVITE {
                shared.notes.used(Reliance::NeverLinked.on(leg.receiver.host), now);
            }
        }
    }

    fn search(
        &mut self,
        open: &OpenAttempts,
        key: u64,
        clue: Clue,
        asker: &Asker,
        timing: Timing,
    ) -> Option<Candidate> {
        let queue = self.queues.get_mut(&key)?;
        let mut waiting = 0;
        while let Some(candidate) = queue.get(waiting).filter(|_| waiting < CANDIDATES) {
            if !still_waits(open, candidate, asker.request.arrival.time, timing) {
                queue.remove(waiting);
            } else if waiting == 0 && open[candidate.place.attempt].legs[0].sent(asker.request) {
                // A generator's calls all look alike: if the oldest is its own, so are the rest.
                return None;
            } else {
                waiting += 1;
            }
        }
        let mut best: Option<(u8, Candidate)> = None;
        // Both ends, so that a pile of dropped requests cannot hide the newest.
        let (old, new) = (queue.len().min(CANDIDATES), queue.len().saturating_sub(CANDIDATES / 4));
        for candidate in queue.range(..old).chain(queue.range(new.max(old)..)) {
            let merit = merit(open, candidate, clue, asker, timing);
            asker.met_a_first.update(|met| met || (candidate.is_first && merit.is_some()));
            if merit > best.map(|(best, _)| best) {
                best = merit.map(|merit| (merit, *candidate));
            }
        }
        best.map(|(_, candidate)| candidate)
    }

    /// The user's latest registration that no call has followed yet.
    pub fn recent_registration(
        &mut self,
        open: &OpenAttempts,
        user: u64,
        now: Nanos,
        timing: Timing,
    ) -> Option<AttemptRef> {
        loop {
            let latest = self.registrations.get_mut(&user)?.pop()?;
            if awaits_call(open, latest, now, timing) {
                return Some(latest);
            }
        }
    }

    /// Runs when as much has been added as was kept, so that its cost for each entry is constant.
    pub fn forget(&mut self, open: &OpenAttempts, now: Nanos, timing: Timing) {
        if self.added < self.kept.max(1024) {
            return;
        }
        let mut calls =
            self.fresh.iter().map(|candidate| candidate.place.attempt).collect::<Vec<_>>().into_iter();
        self.fresh.retain(|candidate| {
            open.prefetch_in_turn(|place| calls.as_slice().get(place).copied());
            calls.next();
            still_waits(open, candidate, now, timing)
        });
        (self.added, self.kept) = (0, self.fresh.len());
        self.queues.retain(|_, queue| {
            queue.retain(|candidate| still_waits(open, candidate, now, timing));
            self.kept += queue.len();
            !queue.is_empty()
        });
        self.registrations.retain(|_, list| {
            list.retain(|&registration| awaits_call(open, registration, now, timing));
            self.kept += list.len();
            !list.is_empty()
        });
    }
}

/// Higher is likelier.
fn merit(
    open: &OpenAttempts,
    candidate: &Candidate,
    clue: Clue,
    asker: &Asker,
    timing: Timing,
) -> Option<u8> {
    let Asker { request, opening, habits, .. } = *asker;
    let attempt = open.get(candidate.place.attempt)?;
    let (index, path, now) = (candidate.place.leg, request.path, request.arrival.time);
    let leg = &attempt.legs[usize::from(index)];
    if leg.sent(request) || attempt.legs[0].sent(request) {
        return None;
    }
    let (by_number, same_caller) = (clue == Clue::Callee, candidate.caller_number == opening.caller_number);
    let same_host = leg.receiver.host == path.src.host;
    let same_port = same_host && [path.src.port, request.listening_port].contains(&leg.receiver.port);
    let own_machine = same_host && leg.path.src.host != path.src.host;
    let telling = (by_number && candidate.telling && (same_caller || same_port))
        || (clue == Clue::Caller
            && (same_port || own_machine)
            && leg.last.is_none()
            && !leg.is_sender(path.dst, 0));
    // Not yet passed on, or every try at that has failed. A telling number may also be forked.
    let is_free = |child: &Leg| {
        child.last.is_some_and(|last| !last.is_success()) || (telling && child.receiver != path.dst)
    };
    let waits = attempt.is_pending(leg, now, timing) && attempt.children(index).all(is_free);
    let (unanswered, unrung) = (leg.last.is_none(), leg.delay_stopped_by().is_none());
    let goes_back = leg.is_sender(path.dst, 0);
    let plausible = match (telling, same_port) {
        (true, _) => same_host || unrung,
        (false, true) => !goes_back && (unanswered || by_number),
        // Another port or address of the same device, or another generator with the same script.
        (false, false) => {
            let fits = waits && !goes_back && (by_number || (unrung && leg.path.src.host != path.src.host));
            let from_afar = fits && !own_machine && unrung && same_caller && leg.depth == 0;
            asker.went_by_trust.update(|went| went || from_afar);
            (fits && own_machine) || (from_afar && habits.is_trusted())
        }
    };
    if !waits || !plausible || attempt.repeats_a_hop(index, path.dst) {
        return None;
    }
    let untouched = attempt.children(index).next().is_none();
    // A request far older than the last one passed on was dropped inside the device.
    let fresh = habits.forwarding.is_none_or(|usual| now - leg.tried_at <= 3 * usual + 5 * MILLISECOND);
    // One that the device acknowledged was not dropped at its door.
    let signs = [same_host, unanswered, untouched, same_caller, fresh, leg.responded];
    Some(signs.into_iter().fold(0, |merit, sign| merit << 1 | u8::from(sign)))
}

/// A leg with a telling number is kept while it may still be forked, or fail and be tried elsewhere.
fn still_waits(open: &OpenAttempts, candidate: &Candidate, now: Nanos, timing: Timing) -> bool {
    open.get(candidate.place.attempt).is_some_and(|attempt| {
        let index = candidate.place.leg;
        let served = |child: &Leg| {
            let by_via = matches!(child.linked_by, Some(LinkedBy::Via));
            !candidate.telling || by_via || child.progress.is_some() || child.is_answered()
        };
        attempt.is_pending(&attempt.legs[usize::from(index)], now, timing)
            && !attempt.children(index).any(served)
    })
}

fn awaits_call(open: &OpenAttempts, registration: AttemptRef, now: Nanos, timing: Timing) -> bool {
    let unused = open.get(registration).filter(|found| !found.opened_call);
    unused.and_then(Attempt::callers_answer).is_some_and(|last| now - last.time < timing.timeout)
}
