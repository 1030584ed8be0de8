//! A finished attempt as rows: its delays (RFC 6076 §4), and what each receiver did with it.

use super::attempt::{Attempt, Kind};
use super::faults;
use super::handling::{Handling, time_spent_on_bye};
use super::leg::{Leg, Outcome};
use super::response::Response;
use crate::decode::events::Method;
use crate::hash::digest;
use crate::net::handshakes::{FailedConnection, Fate};
use crate::tables::{CallRow, FailedConnectionRow, LegRow, RegistrationRow, RequestLegRow, RequestRow};
use crate::time::{Nanos, SECOND, millis};
use crate::track::media::audio::Audio;
use crate::track::shared::{Shared, Timing};

pub fn write(attempt: &Attempt, audio: &Audio, end: Nanos, shared: &mut Shared) {
    match attempt.kind {
        Kind::Call => {
            write_call(attempt, audio, end, shared);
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
        Kind::InProgress | Kind::Recording => {}
    }
}

pub fn write_connection(
    &FailedConnection { path, start, frame, fate }: &FailedConnection,
    shared: &mut Shared,
) {
    let outcome = match fate {
        Fate::Refused => Outcome::Unreachable,
        Fate::Unanswered => Outcome::Timeout,
        Fate::Unknown => Outcome::Incomplete,
    };
    shared.tables.failed_connections.push(FailedConnectionRow {
        start,
        frame,
        src: path.src.host,
        src_port: path.src.port,
        dst: path.dst.host,
        dst_port: path.dst.port,
        outcome: outcome as u8,
    });
}

/// Of the caller's branches, the first to be answered decides; else the first that it did not give up.
fn deciding_leg(attempt: &Attempt, timing: Timing) -> &Leg {
    let callers = || (0..).zip(&attempt.legs).filter(|(_, leg)| leg.depth == 0);
    let answered = callers().filter_map(|(index, leg)| Some((leg.answer()?.time, index))).min();
    let kept = || {
        callers()
            .map(|(index, _)| index)
            .find(|&index| !faults::was_retried_elsewhere(attempt, index, timing))
    };
    &attempt.legs[usize::from(answered.map(|(_, index)| index).or_else(kept).unwrap_or(0))]
}

fn write_call(call: &Attempt, audio: &Audio, end: Nanos, shared: &mut Shared) {
    let (first, leg, timing) = (&call.legs[0], deciding_leg(call, shared.timing), shared.timing);
    let since_start = |time: Nanos| millis(time - first.start);
    let outcome = leg.outcome(true, end, timing);
    let callers_legs = || call.legs.iter().filter(|leg| leg.depth == 0);
    let progress = callers_legs().filter_map(|leg| leg.progress).min_by_key(|response| response.time);
    let stop = progress.or(leg.delay_stopped_by()).filter(|_| outcome.has_delay());
    let bye_response = leg.bye.and_then(|bye| bye.response);
    let bye_done = bye_response.filter(|&(_, status)| status < 300);
    let bye_timed_out = bye_done.is_none() && leg.bye.is_some_and(|bye| bye.timed_out);
    let (caller, callee) = call.caller_and_callee();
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
        unreachable_ms: leg.trouble().unreachable.map(|time| since_start(time) as f32),
        caller_ms: millis(leg.sender_wait) as f32,
        // §4.5.2: an unanswered BYE ends the session when Timer F fires.
        sdt_s: leg.last.zip(leg.bye).map(|(answer, bye)| {
            (bye.sent - answer.time + if bye_timed_out { timing.timeout } else { 0 }) as f64 / SECOND as f64
        }),
        sdd_ms: leg.bye.zip(bye_done).map(|(bye, (time, _))| millis(time - bye.sent)),
        bye_status: bye_response.map(|(_, status)| status),
        bye_timed_out,
        bye_abandoned: leg.bye.is_some_and(|bye| bye.is_abandoned(end, timing)),
        hung_up: leg.bye.is_some(),
        final_response_missed: leg.final_response_missed(),
        late_answer: leg.late_answer,
        challenged: leg.challenged,
        invites: leg.tries,
        retransmissions: callers_legs().map(|leg| leg.retransmissions).sum(),
        needless_retransmissions: leg.needless_retransmissions,
        first_retransmission: leg.trouble().first_retransmission.map(|(time, _)| time),
        first_retransmission_frame: leg.trouble().first_retransmission.map(|(_, frame)| frame),
        timeouts: leg.timeouts,
        legs: call.legs.len() as u16,
        expects_audio: audio.expected,
        audio_hops: audio.hops,
        forward_hops: audio.forward,
        backward_hops: audio.backward,
        far_silence_s: audio.far_silence.map(|time| time as f32 / SECOND as f32),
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
        let fault = faults::after_answer(call, index, end, shared.timing);
        let next_bye = call.children(index).filter_map(|child| child.bye).last();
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
            retried_elsewhere: faults::was_retried_elsewhere(call, index, shared.timing),
            fault: fault.map(|(fault, _)| fault as u8),
            fault_time: fault.map(|(_, time)| time),
            bye_inside_ms: time_spent_on_bye(leg, next_bye).map(|time| millis(time) as f32),
            bye_failed_beyond: leg.bye.zip(next_bye).is_some_and(|(own, next)| {
                (0..shared.timing.t1).contains(&(next.sent - own.sent)) && next.answered_at().is_none()
            }),
        });
    }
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
            retried_elsewhere: faults::was_retried_elsewhere(attempt, index, shared.timing),
        });
    }
}

fn write_request(request: &Attempt, method: Method, end: Nanos, shared: &mut Shared) {
    let (first, leg) = (&request.legs[0], deciding_leg(request, shared.timing));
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
        unreachable_ms: leg.trouble().unreachable.map(|time| since_start(time) as f32),
        caller_ms: millis(leg.sender_wait) as f32,
        retransmissions: leg.retransmissions,
        needless_retransmissions: leg.needless_retransmissions,
        first_retransmission: leg.trouble().first_retransmission.map(|(time, _)| time),
        first_retransmission_frame: leg.trouble().first_retransmission.map(|(_, frame)| frame),
    });
}

fn write_registration(registration: &Attempt, end: Nanos, shared: &mut Shared) {
    let (first, leg) = (&registration.legs[0], deciding_leg(registration, shared.timing));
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
        unreachable_ms: leg.trouble().unreachable.map(|time| since_start(time) as f32),
        caller_ms: millis(leg.sender_wait) as f32,
        retransmissions: leg.retransmissions,
        needless_retransmissions: leg.needless_retransmissions,
        first_retransmission: leg.trouble().first_retransmission.map(|(time, _)| time),
        first_retransmission_frame: leg.trouble().first_retransmission.map(|(_, frame)| frame),
        opened_call: registration.opened_call,
    });
}
