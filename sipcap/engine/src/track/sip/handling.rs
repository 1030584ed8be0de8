//! The part of a leg's delay and of its failure that is the receiver's own.

use super::attempt::{Attempt, Kind};
use super::bye::Bye;
use super::leg::{Leg, Outcome};
use super::response::Response;
use crate::time::Nanos;
use crate::track::shared::Timing;

/// What a leg's receiver did, told by comparing the leg with those that it sent on.
pub struct Handling {
    pub forwarded: bool,
    pub inside: Option<Nanos>,
    pub beyond: Option<Nanos>,
    pub refusal_relayed: bool,
    pub failed_beyond: bool,
    pub swallowed: Option<(u16, u64)>,
}

impl Handling {
    pub fn of(attempt: &Attempt, index: u8, end: Nanos, timing: Timing) -> Self {
        let (leg, children) = (&attempt.legs[usize::from(index)], attempt.children(index));
        let outcome = leg.outcome(attempt.kind == Kind::Call, end, timing);
        let stop = leg.delay_stopped_by().filter(|_| outcome.has_delay());
        let beyond =
            stop.map(|stop| leg.traced_wait.unwrap_or_else(|| wait_for_next_hop(children.clone(), stop)));
        let decided_at = leg.last.map_or(leg.tried_at + timing.timeout, |last| last.time);
        let answered_in_time = |child: &Leg| child.last.filter(|last| last.time <= decided_at);
        let newest = children.clone().filter(|child| child.start <= decided_at).last();
        let any_answer = children.clone().filter_map(answered_in_time).find(Response::is_success);
        let failed = !matches!(outcome, Outcome::Succeeded | Outcome::Incomplete) && any_answer.is_none();
        // A device that spent most of the time itself cannot blame the next hop for the rest.
        let waited_mostly = |child: &Leg| decided_at - child.tried_at > child.tried_at - leg.tried_at;
        let refusal_relayed = leg.traced_refusal
            || (failed && leg.last.is_some() && newest.and_then(answered_in_time).is_some());
        let silent_beyond =
            newest.is_some_and(|child| answered_in_time(child).is_none() && waited_mostly(child));
        let swallowed = match outcome {
            Outcome::Incomplete => None,
            _ if leg.traced_refusal => None,
            Outcome::Timeout | Outcome::Stalled if children.clone().next().is_none() => Some((0, leg.frame)),
            _ => {
                let lost_final = children
                    .clone()
                    .filter_map(|child| child.last)
                    .find(|_| leg.last.is_none() && !leg.late_answer);
                let lost_progress =
                    children.clone().find_map(|child| child.progress).filter(|_| leg.progress.is_none());
                lost_final.or(lost_progress).map(|response| (response.status, response.frame))
            }
        };
        Self {
            forwarded: children.clone().next().is_some(),
            inside: stop
                .zip(beyond)
                .map(|(stop, beyond)| (stop.time - leg.start - leg.sender_wait - beyond).max(0)),
            beyond: beyond.filter(|_| children.clone().next().is_some()),
            refusal_relayed,
            failed_beyond: refusal_relayed || (failed && silent_beyond),
            swallowed,
        }
    }
}

/// How long, before it sent `stop`, the device was waiting for a next hop. Parallel waits count once.
fn wait_for_next_hop<'a>(children: impl Iterator<Item = &'a Leg> + Clone, stop: Response) -> Nanos {
    let cause =
        |child: &Leg| if stop.status < 200 { child.delay_stopped_by().or(child.last) } else { child.last };
    let in_time = |child: &Leg| cause(child).filter(|response| response.time <= stop.time);
    let passed_on = children.clone().filter_map(in_time).filter(|response| response.status < 300);
    let until = passed_on.map(|response| response.time).min();
    // Ringing or an answer that no next hop caused is the device's own, and it did not wait to send it.
    let own = until.is_none() && stop.status < 300;
    let (mut total, mut covered) = (0, Nanos::MIN);
    for child in children {
        let Some(done) = in_time(child).map(|response| response.time).or((!own).then_some(stop.time)) else {
            continue;
        };
        let done = done.min(until.unwrap_or(done));
        total += (done - child.start.max(covered) - child.sender_wait).max(0);
        covered = covered.max(done);
    }
    total
}

/// A BYE comes from either end. The receiver waited for the other one only if its own answer came later.
pub fn time_spent_on_bye(leg: &Leg, next: Option<Bye>) -> Option<Nanos> {
    let own = leg.bye?;
    let (incoming, outgoing) = match next {
        Some(next) if next.sent < own.sent => (next, Some(own)),
        None if own.receiver != leg.receiver.host => return Some(0),
        _ => (own, next),
    };
    let answered = incoming.answered_at()?;
    let waited =
        outgoing.and_then(|bye| Some(bye.answered_at().filter(|&time| time <= answered)? - bye.sent));
    Some(answered - incoming.sent - waited.unwrap_or(0))
}
