//! What a leg's receiver did wrong after it had answered a call, or before a retry made up for it.

use super::attempt::Attempt;
use super::bye::Side;
use super::leg::Leg;
use crate::codes::coded_enum;
use crate::time::Nanos;
use crate::track::shared::Timing;

coded_enum! {
    Fault {
        HungUp = "hung_up",
        AckLost = "ack_lost",
        RequestFailed = "request_failed",
    }
}

/// What the receiver did itself, and when. What it passed on shows on the leg where it began.
pub fn after_answer(call: &Attempt, index: u8, end: Nanos, timing: Timing) -> Option<(Fault, Nanos)> {
    let leg = &call.legs[usize::from(index)];
    let answer = leg.answer()?;
    let next = call.children(index).filter(|child| child.is_answered()).last();
    let next_unconfirmed = next.filter(|next| is_unconfirmed(next, end, timing));
    if is_unconfirmed(leg, end, timing) || next_unconfirmed.is_some() {
        let passed_on = next_unconfirmed.is_some_and(|next| next.acknowledged);
        return (leg.acknowledged && !passed_on).then_some((Fault::AckLost, answer.time));
    }
    // A call that ends before the callee gives up has lost its ACK all the same, if it lasted for three resends.
    let three_resends = 6 * timing.t1;
    let lasted = leg.bye.is_none_or(|bye| bye.sent - answer.time >= three_resends);
    if lasted && leg.acknowledged && next.is_some_and(|next| waited_in_vain(next, three_resends)) {
        return Some((Fault::AckLost, answer.time));
    }
    match (leg.trouble().failed_requests, next.map_or([None; 2], |next| next.trouble().failed_requests)) {
        ([Some(time), _], [None, _]) | ([_, None], [_, Some(time)]) => Some((Fault::RequestFailed, time)),
        ([None, None], [None, None]) => {
            let (back, onward) = (leg.bye?, next.and_then(|next| next.bye));
            let unprompted = if back.side == Side::Callee {
                let prompted = onward.is_some_and(|bye| bye.side == Side::Callee);
                Some(back).filter(|bye| bye.sender == leg.receiver.host && !prompted)
            } else {
                onward.filter(|bye| bye.side == Side::Caller && bye.sent + timing.t1 < back.sent)
            };
            unprompted.map(|bye| (Fault::HungUp, bye.sent))
        }
        // Another party failed, which is good reason to hang up.
        _ => None,
    }
}

fn waited_in_vain(leg: &Leg, at_least: Nanos) -> bool {
    let (Some(answer), Some(last)) = (leg.answer(), leg.trouble().answer_resent_at) else { return false };
    !leg.acknowledged && last - answer.time >= at_least
}

/// The answer was sent again until its sender gave up, or until the capture ended (RFC 3261 §13.3.1.4).
fn is_unconfirmed(leg: &Leg, end: Nanos, timing: Timing) -> bool {
    let (Some(answer), Some(last)) = (leg.answer(), leg.trouble().answer_resent_at) else { return false };
    // Resends are T2 apart at the most, which is 8·T1.
    let (resent_for, next_due) = (last - answer.time, last + 9 * timing.t1);
    match leg.bye {
        Some(bye) if bye.side == Side::Caller && bye.sent - answer.time < timing.timeout => false,
        Some(bye) if bye.side == Side::Callee && bye.sent <= next_due => resent_for >= 6 * timing.t1,
        _ => {
            resent_for >= timing.timeout - 9 * timing.t1 || (end <= next_due && resent_for >= 14 * timing.t1)
        }
    }
}

/// The receiver failed or was silent, and the sender then tried another.
pub fn was_retried_elsewhere(attempt: &Attempt, index: u8, timing: Timing) -> bool {
    let leg = &attempt.legs[usize::from(index)];
    let later = &attempt.legs[usize::from(index) + 1..];
    if later.is_empty() || leg.trouble().cancel.is_some() && leg.progress.is_some() {
        return false;
    }
    let failed_at = match leg.last {
        Some(last) => last.is_server_error().then_some(last.time),
        None if leg.progress.is_some() || leg.acknowledged => None,
        // Any sooner, and it is a fork.
        None => leg.trouble().unreachable.or(Some(leg.tried_at + timing.t1)),
    };
    failed_at.is_some_and(|time| later.iter().any(|other| other.parent == leg.parent && other.start >= time))
}
