//! A finished attempt as rows: its delays (RFC 6076 §4), and what each receiver did with it.

use super::attempts::{Attempt, Kind};
use super::leg::{Bye, Leg, Outcome, Response};
use super::streams::Streams;
use super::{Shared, Timing};
use crate::decode::events::Method;
use crate::hash::digest;
use crate::tables::{CallRow, LegRow, RegistrationRow, RequestLegRow, RequestRow};
use crate::time::{Nanos, SECOND, millis};

pub fn write(attempt: &Attempt, end: Nanos, streams: &mut Streams, shared: &mut Shared) {
    match attempt.kind {
        Kind::Call => {
            write_call(attempt, end, streams, shared);
            write_legs(attempt, end, shared);
        }
        Kind::Registration => {
            write_registration(attempt, end, shared);
            write_request_legs(attempt, end, shared);
        }
        Kind::Request(method) => {
            write_request(attempt, method, end, shared);
            write_request_legs(attempt, end, shared);
        }
        Kind::InProgress => {}
    }
    streams.close_call(attempt, shared);
}

/// Of a fork's branches, the first to be answered decides; else the first.
fn deciding_leg(attempt: &Attempt) -> &Leg {
    let answered = attempt.legs.iter().filter(|leg| leg.depth == 0 && leg.is_answered());
    answered.min_by_key(|leg| leg.last.map(|last| last.time)).unwrap_or(&attempt.legs[0])
}

fn has_delay(outcome: Outcome) -> bool {
    !matches!(outcome, Outcome::Redirected | Outcome::AuthFailed | Outcome::Timeout | Outcome::Stalled)
}

fn write_call(call: &Attempt, end: Nanos, streams: &Streams, shared: &mut Shared) {
    let (first, leg, timing) = (&call.legs[0], deciding_leg(call), shared.timing);
    let since_start = |time: Nanos| millis(time - first.start);
    let outcome = leg.outcome(true, end, timing);
    let callers_legs = || call.legs.iter().filter(|leg| leg.depth == 0);
    let progress = callers_legs().filter_map(|leg| leg.progress).min_by_key(|response| response.time);
    let stop = progress.or(leg.delay_stopped_by()).filter(|_| has_delay(outcome));
    let bye_response = leg.bye.and_then(|bye| bye.response);
    let bye_done = bye_response.filter(|&(_, status)| status < 300);
    let bye_timed_out = bye_done.is_none() && leg.bye.is_some_and(|bye| bye.timed_out);
    let (caller, callee) = call.caller_and_callee();
    let audio = streams.audio_of(call);
    let opener = call.opener.as_deref();
    shared.tables.calls.push(CallRow {
        key: call.key,
        call_id: &first.call_id,
        start: first.start,
        frame: first.frame,
        caller,
        callee,
        src: first.path.src.host,
        src_port: first.path.src.port,
        dst: first.path.dst.host,
        dst_port: first.path.dst.port,
        transport: first.transport as u8,
        outcome: outcome as u8,
        final_status: leg.last.map(|last| last.status),
        first_response_ms: first.first_response.map(since_start),
        srd_ms: stop.map(|response| since_start(response.time)),
        srd_status: stop.map(|response| response.status),
        final_ms: leg.last.map(|last| since_start(last.time)),
        caller_ms: millis(leg.sender_wait) as f32,
        // §4.5.2: an unanswered BYE ends the session when Timer F fires.
        sdt_s: leg.last.zip(leg.bye).map(|(answer, bye)| {
            (bye.sent - answer.time + if bye_timed_out { timing.timeout } else { 0 }) as f64 / SECOND as f64
        }),
        sdd_ms: leg.bye.zip(bye_done).map(|(bye, (time, _))| millis(time - bye.sent)),
        bye_status: bye_response.map(|(_, status)| status),
        bye_timed_out,
        hung_up: leg.bye.is_some(),
        final_response_missed: leg.final_response_missed(),
        late_answer: leg.late_answer,
        challenged: leg.challenged,
        invites: leg.tries,
        retransmissions: callers_legs().map(|leg| leg.retransmissions).sum(),
        needless_retransmissions: leg.needless_retransmissions,
        first_retransmission: leg.first_retransmission.map(|(time, _)| time),
        first_retransmission_frame: leg.first_retransmission.map(|(_, frame)| frame),
        timeouts: leg.timeouts,
        legs: call.legs.len() as u16,
        expects_audio: audio.expected,
        audio_hops: audio.hops,
        forward_hops: audio.forward,
        backward_hops: audio.backward,
        register_key: opener.map(|opener| opener.key),
        register_start: opener.map(|opener| opener.start),
        register_pause_ms: opener.and_then(|opener| opener.last).map(|last| -since_start(last.time) as f32),
        register_shares_call_id: opener.is_some_and(|opener| opener.shares_call_id),
        register_retransmissions: opener
            .map_or(0, |opener| opener.retransmissions.min(u16::MAX.into()) as u16),
        rrd_ms: opener
            .and_then(|opener| Some(millis(opener.last.filter(Response::is_success)?.time - opener.start))),
    });
}

fn write_legs(call: &Attempt, end: Nanos, shared: &mut Shared) {
    let first = &call.legs[0];
    for (index, leg) in (0..).zip(&call.legs) {
        let handling = Handling::of(call, index, end, shared.timing);
        let next_bye = call.children(index).find_map(|child| child.bye);
        shared.tables.legs.push(LegRow {
            key: call.key,
            depth: leg.depth,
            call_id: &leg.call_id,
            parent_call_id: (leg.call_id_digest != first.call_id_digest).then_some(&first.call_id),
            start: leg.start,
            frame: leg.frame,
            src: leg.path.src.host,
            src_port: leg.path.src.port,
            dst: leg.path.dst.host,
            dst_port: leg.path.dst.port,
            transport: leg.transport as u8,
            linked_by: leg.linked_by.map(|by| by as u8),
            final_status: leg.last.map(|last| last.status),
            retransmissions: leg.retransmissions,
            forwarded: handling.forwarded,
            inside_ms: handling.inside.map(millis),
            beyond_ms: handling.beyond.map(|wait| millis(wait) as f32),
            refusal_relayed: handling.refusal_relayed,
            failed_beyond: handling.failed_beyond,
            swallowed: handling.swallowed.map(|(status, _)| status),
            swallowed_frame: handling.swallowed.map(|(_, frame)| frame),
            bye_inside_ms: time_spent_on_bye(leg, next_bye).map(|time| millis(time) as f32),
            bye_failed_beyond: leg.bye.zip(next_bye).is_some_and(|(own, next)| {
                (0..shared.timing.t1).contains(&(next.sent - own.sent)) && next.answered_at().is_none()
            }),
        });
    }
}

/// A BYE comes from either end. The receiver waited for the other one only if its own answer came later.
fn time_spent_on_bye(leg: &Leg, next: Option<Bye>) -> Option<Nanos> {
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

fn write_request_legs(attempt: &Attempt, end: Nanos, shared: &mut Shared) {
    for (index, leg) in (0..).zip(&attempt.legs).filter(|_| attempt.legs.len() > 1) {
        let handling = Handling::of(attempt, index, end, shared.timing);
        shared.tables.request_legs.push(RequestLegRow {
            key: attempt.key,
            depth: leg.depth,
            start: leg.start,
            src: leg.path.src.host,
            dst: leg.path.dst.host,
            dst_port: leg.path.dst.port,
            transport: leg.transport as u8,
            forwarded: handling.forwarded,
            inside_ms: handling.inside.map(millis),
            beyond_ms: handling.beyond.map(|wait| millis(wait) as f32),
            failed_beyond: handling.failed_beyond,
        });
    }
}

fn write_request(request: &Attempt, method: Method, end: Nanos, shared: &mut Shared) {
    let (first, leg) = (&request.legs[0], deciding_leg(request));
    let since_start = |time: Nanos| millis(time - first.start);
    let (sender, recipient) = request.caller_and_callee();
    shared.tables.requests.push(RequestRow {
        key: request.key,
        call_id: &first.call_id,
        method,
        sender,
        recipient,
        start: first.start,
        frame: first.frame,
        src: first.path.src.host,
        src_port: first.path.src.port,
        dst: first.path.dst.host,
        dst_port: first.path.dst.port,
        transport: first.transport as u8,
        challenged: leg.challenged,
        outcome: leg.outcome(false, end, shared.timing) as u8,
        final_status: leg.last.map(|last| last.status),
        first_response_ms: first.first_response.map(since_start),
        final_ms: leg.last.map(|last| since_start(last.time)),
        caller_ms: millis(leg.sender_wait) as f32,
        retransmissions: leg.retransmissions,
        needless_retransmissions: leg.needless_retransmissions,
        first_retransmission: leg.first_retransmission.map(|(time, _)| time),
        first_retransmission_frame: leg.first_retransmission.map(|(_, frame)| frame),
    });
}

fn write_registration(registration: &Attempt, end: Nanos, shared: &mut Shared) {
    let (first, leg) = (&registration.legs[0], deciding_leg(registration));
    let since_start = |time: Nanos| millis(time - first.start);
    shared.tables.registrations.push(RegistrationRow {
        key: registration.key,
        call_id: &first.call_id,
        aor: registration.caller_and_callee().1,
        client: digest((first.call_id_digest, first.from)),
        user: registration.user,
        start: first.start,
        frame: first.frame,
        src: first.path.src.host,
        src_port: first.path.src.port,
        dst: first.path.dst.host,
        dst_port: first.path.dst.port,
        transport: first.transport as u8,
        binding: registration.binding as u8,
        challenged: leg.challenged,
        outcome: leg.outcome(false, end, shared.timing) as u8,
        final_status: leg.last.map(|last| last.status),
        first_response_ms: first.first_response.map(since_start),
        final_ms: leg.last.map(|last| since_start(last.time)),
        caller_ms: millis(leg.sender_wait) as f32,
        retransmissions: leg.retransmissions,
        needless_retransmissions: leg.needless_retransmissions,
        first_retransmission: leg.first_retransmission.map(|(time, _)| time),
        first_retransmission_frame: leg.first_retransmission.map(|(_, frame)| frame),
        opened_call: registration.opened_call,
    });
}

/// What a leg's receiver did, told by comparing the leg with those that it sent on.
struct Handling {
    forwarded: bool,
    inside: Option<Nanos>,
    beyond: Option<Nanos>,
    refusal_relayed: bool,
    failed_beyond: bool,
    swallowed: Option<(u16, u64)>,
}

impl Handling {
    fn of(attempt: &Attempt, index: u8, end: Nanos, timing: Timing) -> Self {
        let (leg, children) = (&attempt.legs[usize::from(index)], attempt.children(index));
        let outcome = leg.outcome(attempt.kind == Kind::Call, end, timing);
        let stop = leg.delay_stopped_by().filter(|_| has_delay(outcome));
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
