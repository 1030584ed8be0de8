//! Whether a request is its sender's next try at an attempt (RFC 3261 §8.1.3.4, §8.1.3.5; RFC 3263 §4.3).

use std::collections::VecDeque;

use super::attempt::{Attempt, OpenAttempts};
use super::leg::Leg;
use super::response::Response;
use crate::decode::events::{Opening, Sip};
use crate::track::shared::{Place, Timing};

/// How many of the latest challenges may be answered under a new Call-ID.
const CHALLENGES: usize = 512;

/// After a challenge, a redirect or a request to change something, on any port or transport.
pub fn is_next_try(leg: &Leg, request: &Sip, opening: &Opening, timing: Timing) -> bool {
    // A redirect needs a new branch, but no new CSeq.
    let is_asked_for = match leg.last {
        Some(last) => last.allows_retry() && request.cseq >= leg.cseq,
        None => leg.acknowledged && request.cseq > leg.cseq,
    };
    is_asked_for && leg.has_call_id(request.call_id) && comes_from_sender(leg, request, opening, timing)
}

fn comes_from_sender(leg: &Leg, request: &Sip, opening: &Opening, timing: Timing) -> bool {
    let path = request.path;
    let is_callers = leg.parent.is_none() && (leg.sent(request) || is_own_request(leg, request, opening));
    leg.from == opening.from
        && request.arrival.time - leg.last.map_or(leg.tried_at, |last| last.time) <= timing.timeout
        && (is_callers || (path.src.host == leg.path.src.host && path.dst == leg.receiver))
}

/// From the leg's sender on another port, or after a redirect on its address of another family.
fn is_own_request(leg: &Leg, request: &Sip, opening: &Opening) -> bool {
    let sender = request.path.src;
    let follows_redirect = leg.last.is_some_and(|last| last.is_redirect())
        && leg.caller_tag == request.from_tag
        && sender.host != leg.receiver.host;
    opening.forwarded_branch == 0
        && sender != leg.receiver
        && (sender.host == leg.path.src.host || follows_redirect)
}

/// The caller turns to another server, since the last one failed or is silent.
pub fn is_failover(attempt: &Attempt, request: &Sip, opening: &Opening, timing: Timing) -> bool {
    let Some(leg) = attempt.legs.iter().rfind(|leg| leg.depth == 0) else { return false };
    let now = request.arrival.time;
    let gave_up = match leg.last {
        // A client that waits longer is making a new attempt.
        Some(last) => last.is_server_error() && now - last.time <= 8 * timing.t1,
        None => leg.progress.is_none() && now - leg.tried_at <= 2 * timing.timeout,
    };
    gave_up
        && (leg.from, leg.caller_tag) == (opening.from, request.from_tag)
        && request.cseq >= leg.cseq
        && request.path.dst != leg.receiver
        && (leg.sent(request) || is_own_request(leg, request, opening))
}

/// Some clients answer a challenge under a new Call-ID. Its nonce tells which.
#[derive(Default)]
pub struct Challenges(VecDeque<(u64, Place)>);

impl Challenges {
    pub fn add(&mut self, nonce: u64, place: Place) {
        if self.0.len() >= CHALLENGES {
            self.0.pop_front();
        }
        self.0.push_back((nonce, place));
    }

    pub fn all(&self) -> impl Iterator<Item = (u64, Place)> {
        self.0.iter().copied()
    }

    /// A server may give many clients one nonce, so the oldest of this client's is taken.
    pub fn answered_by(
        &mut self,
        request: &Sip,
        opening: &Opening,
        open: &OpenAttempts,
        timing: Timing,
    ) -> Option<Place> {
        let waits = |&(nonce, place): &(u64, Place)| {
            nonce == request.clue
                && open.get(place.attempt).is_some_and(|attempt| {
                    let leg = &attempt.legs[usize::from(place.leg)];
                    attempt.kind.method() == Some(request.method)
                        && leg.last.as_ref().is_some_and(Response::is_challenge)
                        && comes_from_sender(leg, request, opening, timing)
                })
        };
        let position = self.0.iter().position(waits)?;
        self.0.remove(position).map(|(_, place)| place)
    }
}
