//! One hop of a call or registration: a request, its retries after challenges and redirects, and its end.

use std::rc::Rc;

use super::Timing;
use super::linking::LinkedBy;
use crate::codes::coded_enum;
use crate::decode::events::{Opening, Sip};
use crate::net::{Arrival, Endpoint, Path, Transport};
use crate::time::Nanos;

/// What a transaction is to its leg.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Opening,
    Bye,
    Other,
}

coded_enum! {
    Outcome {
        Succeeded = "succeeded",
        Rejected = "rejected",
        ServerError = "server_error",
        Cancelled = "cancelled",
        Redirected = "redirected",
        AuthFailed = "auth_failed",
        Timeout = "timeout",
        Stalled = "stalled",
        Incomplete = "incomplete",
    }
}

#[derive(Clone, Copy)]
pub struct Response {
    pub time: Nanos,
    pub frame: u64,
    pub status: u16,
    pub to_tag: u64,
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn is_challenge(&self) -> bool {
        matches!(self.status, 401 | 402 | 407)
    }

    pub fn invites_retry(&self) -> bool {
        self.is_challenge() || (300..400).contains(&self.status)
    }
}

#[derive(Clone, Copy)]
pub struct Bye {
    pub sent: Nanos,
    /// The host that it was sent to.
    pub receiver: u32,
    /// The first 2xx, or else the first refusal that was no challenge.
    pub response: Option<(Nanos, u16)>,
    pub timed_out: bool,
}

impl Bye {
    pub fn answered_at(&self) -> Option<Nanos> {
        self.response.filter(|&(_, status)| status < 300).map(|(time, _)| time)
    }
}

pub struct Leg {
    pub call_id: Rc<str>,
    pub call_id_digest: u64,
    pub caller_tag: u64,
    pub from: u64,
    pub parent: Option<u8>,
    pub depth: u8,
    pub linked_by: Option<LinkedBy>,
    pub joined_by_order: bool,
    /// Where its next leg was joined by order: how long that took to respond, and whether it refused.
    pub traced_wait: Option<Nanos>,
    pub traced_refusal: bool,
    pub path: Path,
    listening_port: u16,
    pub transport: Transport,
    pub start: Nanos,
    pub frame: u64,
    pub first_response: Option<Nanos>,
    /// The first of 101 to 199.
    pub progress: Option<Response>,
    /// Spent by the sender between a challenge or redirect and its next try.
    pub sender_wait: Nanos,
    pub challenged: bool,
    pub tries: u16,

    /// The latest try, which decides.
    pub cseq: u32,
    pub branch: u64,
    pub receiver: Endpoint,
    pub tried_at: Nanos,
    pub responded: bool,
    rang: bool,
    acknowledged: bool,
    /// The first final response, if it came in time.
    pub last: Option<Response>,
    pub late_answer: bool,
    /// A final response came after the sender's timeout.
    answered_too_late: bool,
    /// A second dialog was answered too.
    forked: bool,

    pub bye: Option<Bye>,
    pub retransmissions: u32,
    pub needless_retransmissions: u32,
    pub first_retransmission: Option<(Nanos, u64)>,
    pub timeouts: u16,
    /// Digests of the latest ACKs.
    acks: [u32; 4],
}

impl Leg {
    pub fn new(request: &Sip, opening: Option<&Opening>, call_id: Rc<str>) -> Self {
        Self {
            call_id,
            call_id_digest: request.call_id,
            caller_tag: request.from_tag,
            from: opening.map_or(0, |opening| opening.from),
            parent: None,
            depth: 0,
            linked_by: None,
            joined_by_order: false,
            traced_wait: None,
            traced_refusal: false,
            path: if request.status == 0 { request.path } else { request.path.reversed() },
            listening_port: request.listening_port,
            transport: request.transport,
            start: request.arrival.time,
            frame: request.arrival.frame,
            first_response: None,
            progress: None,
            sender_wait: 0,
            challenged: false,
            tries: 1,
            cseq: request.cseq,
            branch: opening.map_or(0, |opening| opening.branch),
            receiver: request.path.dst,
            tried_at: request.arrival.time,
            responded: false,
            rang: false,
            acknowledged: false,
            last: None,
            late_answer: false,
            answered_too_late: false,
            forked: false,
            bye: None,
            retransmissions: 0,
            needless_retransmissions: 0,
            first_retransmission: None,
            timeouts: 0,
            acks: [0; 4],
        }
    }

    /// See `Tracker::warm`. The fields are far apart, to reach most of the leg's cache lines.
    pub fn touch(&self) -> u64 {
        let options = [self.last.is_some(), self.bye.is_some(), self.first_response.is_some(), self.rang];
        self.call_id_digest ^ u64::from(self.receiver.host) ^ options.into_iter().map(u64::from).sum::<u64>()
    }

    /// Whether the party that opened this leg has this address. Over TCP it sends from other ports.
    pub fn is_sender(&self, party: Endpoint, listening_port: u16) -> bool {
        let by_via = self.transport != Transport::Udp && self.listening_port == listening_port;
        party.host == self.path.src.host
            && (party.port == self.path.src.port || party.port == self.listening_port || by_via)
    }

    pub fn sent(&self, request: &Sip) -> bool {
        self.is_sender(request.path.src, request.listening_port)
    }

    /// RFC 3261 §8.1.3.4 and §8.1.3.5.
    pub fn is_retried_by(&self, request: &Sip, opening: &Opening, timing: Timing) -> bool {
        self.last.map_or(self.acknowledged, |last| last.invites_retry())
            && (self.call_id_digest, self.from) == (request.call_id, opening.from)
            && request.cseq > self.cseq
            && request.arrival.time - self.tried_at <= timing.timeout
            && request.path.src.host == self.path.src.host
            && (request.path.dst == self.receiver || (self.parent.is_none() && self.sent(request)))
    }

    pub fn retry(&mut self, request: &Sip, opening: &Opening) {
        let time = request.arrival.time;
        self.sender_wait += self.last.take().map_or(0, |last| (time - last.time).max(0));
        (self.cseq, self.branch, self.receiver) = (request.cseq, opening.branch, request.path.dst);
        (self.caller_tag, self.tried_at, self.tries) = (request.from_tag, time, self.tries.saturating_add(1));
        (self.responded, self.rang, self.acknowledged) = (false, false, false);
    }

    pub fn add_retransmission(&mut self, arrival: Arrival, needless: bool) {
        self.retransmissions += 1;
        self.needless_retransmissions += u32::from(needless);
        self.first_retransmission.get_or_insert((arrival.time, arrival.frame));
    }

    /// True if it repeats an earlier ACK.
    pub fn add_ack(&mut self, digest: u32, cseq: u32) -> bool {
        self.acknowledged |= cseq == self.cseq;
        let repeated = self.acks.contains(&digest);
        if !repeated {
            self.acks = [digest, self.acks[0], self.acks[1], self.acks[2]];
        }
        repeated
    }

    /// A response to the latest try. The first final one decides, as it did for the sender.
    pub fn add_response(&mut self, response: Response, too_late: bool) {
        if too_late || self.last.is_some() {
            self.answered_too_late |= too_late && response.status >= 200;
            self.late_answer |= response.is_success() && !self.is_answered();
            self.forked |=
                response.is_success() && self.last.is_some_and(|last| last.to_tag != response.to_tag);
            return;
        }
        self.first_response.get_or_insert(response.time);
        self.responded = true;
        match response.status {
            100 => {}
            101..200 => {
                self.progress.get_or_insert(response);
                self.rang = true;
            }
            _ => {
                self.challenged |= response.is_challenge();
                self.last = Some(response);
            }
        }
    }

    /// Only the first answer's dialog is followed; a forked call's other dialogs end as they begin.
    /// Without a fork the tag is not checked: SIPp sends that of whichever response it saw last.
    pub fn add_bye(&mut self, request: &Sip) -> Role {
        let Some(answer) = self.last.filter(Response::is_success) else { return Role::Other };
        if self.forked && ![request.to_tag, request.from_tag].contains(&answer.to_tag) {
            return Role::Other;
        }
        self.bye.get_or_insert(Bye {
            sent: request.arrival.time.max(answer.time),
            receiver: request.path.dst.host,
            response: None,
            timed_out: false,
        });
        Role::Bye
    }

    /// An ACK proves that a final response was sent (RFC 3261 §17.1.1.3), and the capture does not hold it.
    pub fn final_response_missed(&self) -> bool {
        self.acknowledged && self.last.is_none() && !self.answered_too_late
    }

    pub fn answer(&self) -> Option<Response> {
        self.last.filter(Response::is_success)
    }

    pub fn is_answered(&self) -> bool {
        self.answer().is_some()
    }

    /// The response that stops RFC 6076's request delay (§4.3).
    pub fn delay_stopped_by(&self) -> Option<Response> {
        self.progress.or(self.last.filter(|last| !last.invites_retry()))
    }

    /// `end` is how long the capture was watched.
    pub fn outcome(&self, is_call: bool, end: Nanos, timing: Timing) -> Outcome {
        let after = |wait, outcome| if end - self.tried_at >= wait { outcome } else { Outcome::Incomplete };
        let Some(last) = self.last else {
            return match (is_call && self.responded, self.rang) {
                _ if self.final_response_missed() => Outcome::Incomplete,
                (false, _) => after(timing.timeout, Outcome::Timeout),
                (true, false) => after(timing.timeout, Outcome::Stalled),
                (true, true) => after(timing.ringing, Outcome::Stalled),
            };
        };
        match last.status {
            200..300 => Outcome::Succeeded,
            // A caller that follows redirects does so at once; a person may take a while over a password.
            300..400 => after(last.time - self.tried_at + 2 * timing.t1, Outcome::Redirected),
            _ if last.is_challenge() => after(timing.timeout, Outcome::AuthFailed),
            487 => Outcome::Cancelled,
            408 | 500..600 => Outcome::ServerError,
            _ => Outcome::Rejected,
        }
    }
}
