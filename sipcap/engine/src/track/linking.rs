//! Finds the leg that a new request continues, by what the messages say. `guessing` does the rest.

use super::Timing;
use super::attempts::{Attempt, AttemptRef, Attempts, Kind, Name};
use super::leg::Leg;
use crate::codes::coded_enum;
use crate::decode::events::{Opening, Sip};
use crate::net::Endpoint;
use crate::time::{Nanos, SECOND};

/// A PBX may answer first and dial out after. Only a number or an id can vouch for so late a link.
const AFTER_ANSWER: Nanos = 5 * SECOND;

coded_enum! {
    LinkedBy {
        Via = "via",
        CallId = "call_id",
        SessionId = "session_id",
        OtherCallId = "x_call_id",
        ChargingId = "charging_id",
        Numbers = "numbers",
        Timing = "timing",
    }
}

#[derive(Clone, Copy)]
pub struct Link {
    pub attempt: AttemptRef,
    /// None for another branch of a fork whose source is not in the capture.
    pub parent: Option<u8>,
    pub by: LinkedBy,
    /// Guessed from the order alone, so calls made at the same moment may have been swapped.
    pub by_order: bool,
}

impl Attempt {
    pub fn children(&self, parent: u8) -> impl Iterator<Item = &Leg> + Clone {
        self.legs.iter().filter(move |leg| leg.parent == Some(parent))
    }

    pub fn is_pending(&self, leg: &Leg, now: Nanos, timing: Timing) -> bool {
        match leg.last {
            None => now - leg.tried_at < if leg.responded { timing.ringing } else { timing.timeout },
            Some(last) => {
                self.kind == Kind::Call && last.is_success() && !self.ended && now - last.time < AFTER_ANSWER
            }
        }
    }

    /// Whether a request to `receiver` would go where the call has already been, other than from `parent`.
    pub fn repeats_a_hop(&self, parent: u8, receiver: Endpoint) -> bool {
        self.legs.iter().any(|other| other.receiver == receiver && other.parent != Some(parent))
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
            let parent = found.parent_of(request).filter(|&parent| {
                !found.legs[0].sent(request) && !found.repeats_a_hop(parent, request.path.dst)
            })?;
            Some(Link { attempt: attempt?, parent: Some(parent), by, by_order: false })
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
        let link = |parent, by| Some(Link { attempt, parent, by, by_order: false });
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
}
