//! Which call a new RTP stream belongs to, by the addresses in SDP. SDP says where its author receives
//! (RFC 3264 §5.1); load generators give one port to all their calls, and relays use ports again.

use super::session::{Claim, Description, Session, Sessions};
use crate::hash::Map;
use crate::net::{Endpoint, Path};
use crate::time::{MILLISECOND, Nanos};
use crate::track::shared::AttemptRef;

/// How many of an endpoint's calls are weighed, newest first.
const CANDIDATES: usize = 512;
/// How many calls before and after one are its neighbours.
const NEIGHBOURS: usize = 16;
/// How soon after an answer its media begins, at the latest.
pub const MEDIA_START: Nanos = 300 * MILLISECOND;
/// A tick of a generator's timer.
const START_SLACK: Nanos = 10 * MILLISECOND;
/// Descriptions kept for one call; re-INVITEs can go on for ever.
const DESCRIPTIONS: usize = 64;

#[derive(Default)]
pub struct Claims {
    /// Not yet in `calls`, which a capture without RTP never needs.
    fresh: Vec<(Endpoint, AttemptRef)>,
    calls: Map<Endpoint, Vec<AttemptRef>>,
    added: usize,
    kept: usize,
    /// About the longest time from answer to media, of recent streams whose call was not in doubt.
    media_lag: Option<Nanos>,
    /// Some stream could have been that of two calls that had just been answered.
    pub had_to_choose: bool,
}

impl Claims {
    pub fn add(&mut self, call: AttemptRef, new: Description, sessions: &mut Sessions) {
        let descriptions = &mut sessions[call].descriptions;
        let same_party = |old: &Description| {
            (old.from_caller, old.medium.is_audio) == (new.from_caller, new.medium.is_audio)
        };
        match descriptions
            .iter()
            .position(|old| same_party(old) && old.medium.endpoint == new.medium.endpoint)
        {
            Some(known) => {
                let first = descriptions.remove(known);
                descriptions.push(Description { medium: new.medium, ..first });
            }
            None => {
                if descriptions.len() >= DESCRIPTIONS {
                    descriptions.remove(0);
                }
                self.fresh.extend(
                    [new.medium.endpoint, new.signalled].into_iter().flatten().map(|end| (end, call)),
                );
                descriptions.push(new);
                self.added += 1;
            }
        }
        if self.added > self.kept.max(4096) {
            self.forget_closed(sessions);
        }
    }

    /// The calls that named an endpoint at about the same time as this one.
    pub fn calls_around(&self, endpoint: Endpoint, call: AttemptRef) -> impl Iterator<Item = AttemptRef> {
        let calls = self.calls.get(&endpoint).map_or(&[][..], Vec::as_slice);
        let place = calls.partition_point(|other| other.key < call.key);
        calls[place.saturating_sub(NEIGHBOURS)..].iter().copied().take(2 * NEIGHBOURS + 1)
    }

    /// `has_stream` says whether a call already has a stream on some kind of path.
    pub fn find(
        &mut self,
        (path, now): (Path, Nanos),
        sessions: &Sessions,
        has_stream: impl Fn(&Session, &dyn Fn(Path) -> bool) -> bool,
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
                let Some(session) = sessions.get(call) else { continue };
                let (receiver, sender) = (session.described(path.dst), session.described(path.src));
                let Some((description, _)) = receiver.or(sender) else { continue };
                let named = [receiver, sender].into_iter().flatten().any(|(_, outright)| outright);
                let claim = Claim {
                    call,
                    depth: description.depth,
                    forward: description.from_caller != receiver.is_some(),
                    is_audio: description.medium.is_audio,
                    certain: receiver.is_some() && sender.is_some(),
                    vacant: session.ended.is_none() && !has_stream(session, &|other| other.dst == path.dst),
                };
                // Media follows answers in their order, so of the calls just answered the first is next.
                if let Some(waited) = session.answered.map(|time| now - time) {
                    self.had_to_choose |= next_in_line.is_some() && waited < MEDIA_START && claim.certain;
                    if next_in_line.is_some() && waited >= patience {
                        break 'lists;
                    }
                    if claim.certain && claim.vacant {
                        (next_in_line, in_line) = (Some((claim, waited)), in_line + 1);
                    }
                }
                // Behind NAT a sender is answered at the address that it sends from (RFC 4961).
                let is_reply = claim.vacant && has_stream(session, &|other| other == path.reversed());
                let merit = (
                    session.ended.is_none(),
                    claim.certain,
                    named,
                    is_reply,
                    claim.vacant,
                    session.answered.is_some(),
                );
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

    fn forget_closed(&mut self, sessions: &Sessions) {
        self.fresh.retain(|&(_, call)| sessions.get(call).is_some());
        (self.added, self.kept) = (0, self.fresh.len());
        self.calls.retain(|_, calls| {
            calls.retain(|&call| sessions.get(call).is_some());
            self.kept += calls.len();
            !calls.is_empty()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::events::Medium;

    const NEAR: Endpoint = Endpoint { host: 1, port: 4000 };
    const FAR: Endpoint = Endpoint { host: 2, port: 6000 };

    /// The call that a stream from NEAR to FAR goes to, among calls answered at these times.
    fn owner(answers: &[Nanos], now: Nanos, behind_nat: bool) -> Option<u32> {
        let (mut claims, mut sessions) = (Claims::default(), Sessions::default());
        for (key, &answered) in (0..).zip(answers) {
            let call = AttemptRef { slot: key, key };
            sessions.open(call).answered = Some(answered * MILLISECOND);
            for (end, from_caller) in [(NEAR, true), (FAR, false)] {
                let named = if behind_nat { Endpoint { host: end.host + 10, ..end } } else { end };
                let medium = Medium { endpoint: Some(named), is_audio: true, two_way: true, formats: 0 };
                let signalled = behind_nat.then_some(end);
                claims.add(call, Description { medium, signalled, from_caller, depth: 0 }, &mut sessions);
            }
        }
        let claim = claims.find((Path { src: NEAR, dst: FAR }, now * MILLISECOND), &sessions, |_, _| false);
        claim.filter(|claim| claim.forward && claim.certain).map(|claim| claim.call.key)
    }

    #[test]
    fn the_first_call_in_line_gets_the_stream_unless_it_is_overdue() {
        assert_eq!(owner(&[0, 10], 20, false), Some(0));
        assert_eq!(owner(&[0, 1000], 1020, false), Some(1));
    }

    #[test]
    fn behind_nat_the_signalling_addresses_stand_in() {
        assert_eq!(owner(&[0], 20, true), Some(0));
    }
}
