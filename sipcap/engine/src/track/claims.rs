//! Which call a new RTP stream belongs to, by the addresses in SDP. SDP says where its author receives
//! (RFC 3264 §5.1); load generators give one port to all their calls, and relays use ports again.

use super::attempts::{Attempt, AttemptRef, Attempts};
use super::leg::Leg;
use crate::decode::events::Medium;
use crate::hash::Map;
use crate::net::{Endpoint, Path};
use crate::time::{MILLISECOND, Nanos};

/// How many of an endpoint's calls are weighed, newest first.
const CANDIDATES: usize = 512;
/// How soon after an answer its media begins, at the latest.
const MEDIA_START: Nanos = 300 * MILLISECOND;
/// A tick of a generator's timer.
const START_SLACK: Nanos = 10 * MILLISECOND;
/// Descriptions kept for one call; re-INVITEs can go on for ever.
const DESCRIPTIONS: usize = 64;

/// One party's medium, as first seen in a call.
pub struct Description {
    pub medium: Medium,
    pub from_caller: bool,
    pub leg: u8,
}

#[derive(Clone, Copy)]
pub struct Claim {
    pub call: AttemptRef,
    pub leg: u8,
    pub forward: bool,
    pub is_audio: bool,
    /// Both ends are in this call's SDP.
    pub certain: bool,
    /// The call is not over, and has no such stream yet.
    pub vacant: bool,
}

#[derive(Default)]
pub struct Claims {
    /// Not yet in `calls`, which a capture without RTP never needs.
    fresh: Vec<(Endpoint, AttemptRef)>,
    calls: Map<Endpoint, Vec<AttemptRef>>,
    added: usize,
    kept: usize,
    /// About the longest time from answer to media, of recent streams whose call was not in doubt.
    media_lag: Option<Nanos>,
}

impl Claims {
    /// Gives whether the medium went on or off hold.
    pub fn add(&mut self, call: AttemptRef, new: Description, attempts: &mut Attempts) -> bool {
        let descriptions = &mut attempts[call].descriptions;
        let same_party = |old: &Description| {
            (old.from_caller, old.medium.is_audio) == (new.from_caller, new.medium.is_audio)
        };
        let was_two_way = descriptions.iter().rev().find(|old| same_party(old)).map(|old| old.medium.two_way);
        let hold_changed = was_two_way.is_some_and(|was| was != new.medium.two_way);
        match descriptions
            .iter()
            .position(|old| same_party(old) && old.medium.endpoint == new.medium.endpoint)
        {
            Some(known) => {
                let leg = descriptions.remove(known).leg;
                descriptions.push(Description { leg, ..new });
            }
            None => {
                if descriptions.len() >= DESCRIPTIONS {
                    descriptions.remove(0);
                }
                self.fresh.extend(new.medium.endpoint.map(|endpoint| (endpoint, call)));
                descriptions.push(new);
                self.added += 1;
            }
        }
        if self.added > self.kept.max(4096) {
            self.forget_closed(attempts);
        }
        hold_changed
    }

    /// `has_stream` says whether a call already has a stream on some kind of path.
    pub fn find(
        &mut self,
        (path, now): (Path, Nanos),
        attempts: &Attempts,
        has_stream: impl Fn(&Attempt, &dyn Fn(Path) -> bool) -> bool,
    ) -> Option<Claim> {
        for (endpoint, call) in self.fresh.drain(..) {
            self.calls.entry(endpoint).or_default().push(call);
        }
        let lists =
            [path.dst, path.src].map(|endpoint| self.calls.get(&endpoint).map_or(&[][..], Vec::as_slice));
        // An end that few calls have says more than one that many share, so its calls are weighed first.
        let [rare, common] = if lists[0].len() <= lists[1].len() { lists } else { [lists[1], lists[0]] };
        // A call that is overdue has no media, and must not take its successor's.
        let patience = self.media_lag.map_or(MEDIA_START, |lag| (2 * lag + START_SLACK).min(MEDIA_START));
        let (mut best, mut next_in_line, mut in_line) = (None, None, 0);
        'lists: for list in [rare, common] {
            for &call in list.iter().rev().take(CANDIDATES) {
                let Some(attempt) = attempts.get(call) else { continue };
                let described =
                    |endpoint| attempt.descriptions.iter().find(|one| one.medium.endpoint == Some(endpoint));
                let (receiver, sender) = (described(path.dst), described(path.src));
                let Some(description) = receiver.or(sender) else { continue };
                let claim = Claim {
                    call,
                    leg: description.leg,
                    forward: description.from_caller != receiver.is_some(),
                    is_audio: description.medium.is_audio,
                    certain: receiver.is_some() && sender.is_some(),
                    vacant: !attempt.ended && !has_stream(attempt, &|other| other.dst == path.dst),
                };
                let answer = attempt.legs.iter().find_map(Leg::answer);
                let answered = answer.is_some();
                // Media follows answers in their order, so of the calls just answered the first is next.
                if let Some(waited) = answer.map(|answer| now - answer.time) {
                    if next_in_line.is_some() && waited >= patience {
                        break 'lists;
                    }
                    if claim.certain && claim.vacant {
                        (next_in_line, in_line) = (Some((claim, waited)), in_line + 1);
                    }
                }
                // Behind NAT a sender is answered at the address that it sends from (RFC 4961).
                let is_reply = claim.vacant && has_stream(attempt, &|other| other == path.reversed());
                let merit = (!attempt.ended, claim.certain, is_reply, claim.vacant, answered);
                if best.is_none_or(|(best, _)| merit > best) {
                    best = Some((merit, claim));
                }
            }
            if best.is_some_and(|((live, certain, ..), _)| live || certain) {
                break;
            }
        }
        let Some((claim, waited)) = next_in_line else { return best.map(|(_, claim)| claim) };
        if in_line == 1 && (0..MEDIA_START).contains(&waited) {
            self.media_lag = Some(waited.max(self.media_lag.map_or(0, |lag| lag - lag / 16)));
        }
        Some(claim)
    }

    fn forget_closed(&mut self, attempts: &Attempts) {
        self.fresh.retain(|&(_, call)| attempts.get(call).is_some());
        (self.added, self.kept) = (0, self.fresh.len());
        self.calls.retain(|_, calls| {
            calls.retain(|&call| attempts.get(call).is_some());
            self.kept += calls.len();
            !calls.is_empty()
        });
    }
}
