//! Finds the leg that a new request continues, by what the messages say. `guessing` does the rest.

use super::attempt::{Attempt, Kind, Name, OpenAttempts};
use super::leg::{Leg, LinkedBy};
use super::retries;
use crate::decode::events::{Opening, Sip};
use crate::track::shared::{AttemptRef, Timing};

#[derive(Clone, Copy)]
pub struct Link {
    pub attempt: AttemptRef,
    /// None for another branch of a fork whose source is not in the capture.
    pub parent: Option<u8>,
    pub by: LinkedBy,
    /// Guessed from the order alone, so calls made at the same moment may have been swapped.
    pub by_order: bool,
}

/// The leg whose receiver sent `request`: the newest that ends on its host, or else the newest of all,
/// since a device can have several addresses.
fn parent_of(attempt: &Attempt, request: &Sip) -> Option<u8> {
    let sender = request.path.src;
    let others = attempt.legs.iter().enumerate().filter(|(_, leg)| !leg.sent(request));
    let best = others.max_by_key(|(_, leg)| {
        let port_fits = [sender.port, request.listening_port].contains(&leg.receiver.port);
        (leg.receiver.host == sender.host, port_fits && leg.receiver.host == sender.host)
    });
    best.map(|(index, _)| index as u8)
}

/// `known` is the attempt that already has the request's Call-ID.
pub fn link(
    open: &OpenAttempts,
    kind: Kind,
    known: Option<AttemptRef>,
    request: &Sip,
    opening: &Opening,
    timing: Timing,
) -> Option<Link> {
    if let Some(link) = known.and_then(|attempt| link_by_call_id(open, attempt, request, opening, timing)) {
        return Some(link);
    }
    let correlation =
        |id| (id != 0 && kind == Kind::Call).then(|| open.find(&Name::Correlation(id))).flatten();
    let other_call =
        (opening.other_call_id != 0).then(|| open.find(&Name::CallId(kind, opening.other_call_id)));
    let named = [
        (
            correlation(opening.session_ids[0]).or_else(|| correlation(opening.session_ids[1])),
            LinkedBy::SessionId,
        ),
        (other_call.flatten().or_else(|| correlation(opening.other_call_id)), LinkedBy::OtherCallId),
        (correlation(opening.charging_id), LinkedBy::ChargingId),
    ];
    named.into_iter().find_map(|(attempt, by)| {
        let found = &open[attempt?];
        // A generator may put one constant value in every call.
        let parent = parent_of(found, request).filter(|&parent| {
            !found.legs[0].sent(request) && !found.repeats_a_hop(parent, request.path.dst)
        })?;
        Some(Link { attempt: attempt?, parent: Some(parent), by, by_order: false })
    })
}

fn link_by_call_id(
    open: &OpenAttempts,
    attempt: AttemptRef,
    request: &Sip,
    opening: &Opening,
    timing: Timing,
) -> Option<Link> {
    let found = &open[attempt];
    let link = |parent, by| Some(Link { attempt, parent, by, by_order: false });
    let forwards = |leg: &Leg| opening.forwarded_branch != 0 && leg.branch == opening.forwarded_branch;
    if let Some(parent) = found.legs.iter().rposition(forwards) {
        return link(Some(parent as u8), LinkedBy::Via);
    }
    if retries::is_failover(found, request, opening, timing) {
        return link(None, LinkedBy::CallId);
    }
    let (first, now) = (&found.legs[0], request.arrival.time);
    if first.sent(request) {
        let same_request = (first.cseq, first.caller_tag) == (request.cseq, request.from_tag);
        let forks = same_request && first.receiver != request.path.dst && first.last.is_none();
        return (forks || (same_request && opening.forwarded_branch != 0 && !first.is_answered()))
            .then(|| link(None, LinkedBy::CallId))?;
    }
    let parent = parent_of(found, request)?;
    let leg = &found.legs[usize::from(parent)];
    let same_request = (leg.cseq, leg.caller_tag, leg.from) == (request.cseq, request.from_tag, opening.from);
    let continues =
        found.is_pending(leg, now, timing) && (leg.receiver.host == request.path.src.host || same_request);
    (continues || (same_request && opening.forwarded_branch != 0))
        .then(|| link(Some(parent), LinkedBy::CallId))?
}
