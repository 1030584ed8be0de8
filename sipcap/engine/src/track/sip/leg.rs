//! One hop of a call or registration: a request, its retries after challenges and redirects, and its end.

use std::rc::Rc;

use super::bye::{Bye, Side};
use super::response::Response;
use crate::codes::coded_enum;
use crate::decode::events::{Opening, Sip};
use crate::hash::digest;
use crate::net::{Arrival, Endpoint, Path, Transport};
use crate::time::Nanos;
use crate::track::shared::Timing;

/// What a transaction is to its leg.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Which try it is.
    Opening(u16),
    Bye,
    Cancel,
    /// A re-INVITE or an UPDATE, with the leg that answers for it.
    Update(u8, Side),
    Other,
}

coded_enum! {
    LinkedBy {
        Via = "via",
        CallId = "call_id",
        SessionId = "session_id",
        OtherCallId = "x_call_id",
        ChargingId = "charging_id",
        Numbers = "numbers",
        Timing = "timing",
        Refer = "refer",
    }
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
        Unreachable = "unreachable",
    }
}

impl Outcome {
    pub fn has_delay(self) -> bool {
        !matches!(
            self,
            Self::Redirected | Self::AuthFailed | Self::Timeout | Self::Stalled | Self::Unreachable
        )
    }
}

#[derive(Clone, Copy)]
pub struct Cancel {
    pub sent: Nanos,
    pub answered: bool,
}

/// What few legs have, kept apart so that the rest are small.
#[derive(Default)]
pub struct Trouble {
    pub cancel: Option<Cancel>,
    /// When a transport error ended the latest try.
    pub unreachable: Option<Nanos>,
    pub response_hidden: bool,
    pub answer_resent_at: Option<Nanos>,
    /// When a request in the dialog first met with a server error or silence, by the side that sent it.
    pub failed_requests: [Option<Nanos>; 2],
    pub first_retransmission: Option<(Nanos, u64)>,
}

const NO_TROUBLE: &Trouble = &Trouble {
    cancel: None,
    response_hidden: false,
    unreachable: None,
    answer_resent_at: None,
    failed_requests: [None; 2],
    first_retransmission: None,
};

pub struct Leg {
    pub call_id: Rc<str>,
    pub call_id_digest: u64,
    /// Of the latest try, which is seldom another.
    latest_call_id: u64,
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
    /// The latest of 101 to 199, each of which restarts Timer C (RFC 3261 §16.7).
    pub rang_at: Option<Nanos>,
    /// The To tags of the latest early dialogs, cut short.
    early_tags: [u32; 3],
    pub acknowledged: bool,
    /// The To tag of the response to the try before, where that had the same CSeq.
    superseded_tag: u32,
    /// The status of the challenge that this try answers.
    answered_challenge: u16,
    /// The first final response, if it came in time.
    pub last: Option<Response>,
    pub late_answer: bool,
    /// A final response came after the sender's timeout.
    answered_too_late: bool,
    /// A second dialog was answered too.
    forked: bool,

    trouble: Option<Box<Trouble>>,
    pub bye: Option<Bye>,
    pub retransmissions: u32,
    pub needless_retransmissions: u32,
    pub timeouts: u16,
    /// Digests of the latest ACKs.
    acks: [u32; 4],
}

impl Leg {
    pub fn new(request: &Sip, opening: Option<&Opening>, call_id: Rc<str>) -> Self {
        Self {
            call_id,
            call_id_digest: request.call_id,
            latest_call_id: request.call_id,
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
            rang_at: None,
            early_tags: [0; 3],
            superseded_tag: 0,
            answered_challenge: 0,
            trouble: None,
            acknowledged: false,
            last: None,
            late_answer: false,
            answered_too_late: false,
            forked: false,
            bye: None,
            retransmissions: 0,
            needless_retransmissions: 0,
            timeouts: 0,
            acks: [0; 4],
        }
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

    pub fn trouble(&self) -> &Trouble {
        self.trouble.as_deref().unwrap_or(NO_TROUBLE)
    }

    pub fn trouble_mut(&mut self) -> &mut Trouble {
        self.trouble.get_or_insert_default()
    }

    pub fn has_call_id(&self, call_id: u64) -> bool {
        self.call_id_digest == call_id || self.latest_call_id == call_id
    }

    pub fn call_ids(&self) -> [u64; 2] {
        [self.call_id_digest, self.latest_call_id]
    }

    pub fn side_of(&self, request: &Sip) -> Side {
        if request.from_tag == self.caller_tag { Side::Caller } else { Side::Callee }
    }

    pub fn retry(&mut self, request: &Sip, opening: &Opening) {
        let (time, last) = (request.arrival.time, self.last.take());
        self.sender_wait += last.map_or(0, |last| (time - last.time).max(0));
        self.answered_challenge = last.filter(Response::is_challenge).map_or(0, |last| last.status);
        self.superseded_tag = last.filter(|_| request.cseq == self.cseq).map_or(0, |last| last.to_tag as u32);
        (self.cseq, self.branch, self.receiver) = (request.cseq, opening.branch, request.path.dst);
        (self.caller_tag, self.tried_at, self.tries) = (request.from_tag, time, self.tries.saturating_add(1));
        (self.responded, self.rang_at, self.acknowledged) = (false, None, false);
        self.trouble.iter_mut().for_each(|trouble| trouble.cancel = None);
        self.latest_call_id = request.call_id;
    }

    pub fn add_retransmission(&mut self, arrival: Arrival, needless: bool) {
        self.retransmissions += 1;
        self.needless_retransmissions += u32::from(needless);
        self.trouble_mut().first_retransmission.get_or_insert((arrival.time, arrival.frame));
    }

    /// True if it repeats an earlier ACK.
    pub fn add_ack(&mut self, ack: &Sip) -> bool {
        let is_stale =
            self.last.is_none() && self.superseded_tag != 0 && ack.to_tag as u32 == self.superseded_tag;
        self.acknowledged |= ack.cseq == self.cseq && !is_stale;
        let digest = digest((ack.path, ack.cseq, ack.from_tag, ack.to_tag)) as u32 | 1;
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
                self.rang_at = Some(response.time);
                if !self.early_tags.contains(&(response.to_tag as u32)) {
                    self.early_tags = [response.to_tag as u32, self.early_tags[0], self.early_tags[1]];
                }
            }
            _ => {
                self.challenged |= response.is_challenge();
                self.last = Some(response);
            }
        }
    }

    pub fn add_repeated_response(&mut self, response: Response) {
        match self.last {
            None if (101..200).contains(&response.status) => self.rang_at = Some(response.time),
            Some(last) if response.is_success() && last.to_tag == response.to_tag => {
                self.trouble_mut().answer_resent_at = Some(response.time);
            }
            _ => {}
        }
    }

    pub fn add_cancel(&mut self, request: &Sip) -> Role {
        if request.cseq != self.cseq {
            return Role::Other;
        }
        self.trouble_mut().cancel.get_or_insert(Cancel { sent: request.arrival.time, answered: false });
        Role::Cancel
    }

    /// Only the first answer's dialog is followed; a forked call's other dialogs end as they begin.
    /// A tag that no other dialog has is let pass: SIPp sends that of whichever response it saw last.
    pub fn add_bye(&mut self, request: &Sip) -> Role {
        let Some(answer) = self.answer() else { return Role::Other };
        let side = self.side_of(request);
        let tag = if side == Side::Caller { request.to_tag } else { request.from_tag };
        if tag != answer.to_tag && (self.forked || (tag != 0 && self.early_tags.contains(&(tag as u32)))) {
            return Role::Other;
        }
        self.bye.get_or_insert(Bye {
            sent: request.arrival.time.max(answer.time),
            side,
            sender: request.path.src.host,
            receiver: request.path.dst.host,
            response: None,
            timed_out: false,
            unreachable: false,
        });
        Role::Bye
    }

    /// A final response that came in time.
    pub fn add_bye_response(&mut self, response: Response) {
        let Some(bye) = &mut self.bye else { return };
        // A later try must not hide that the first one failed.
        let was_refused = bye.response.is_some_and(|(_, status)| (500..600).contains(&status));
        if was_refused && response.is_success() {
            self.trouble.get_or_insert_default().failed_requests[bye.side as usize].get_or_insert(bye.sent);
        }
        let stands = |status| status < 300 || !(response.is_success() || matches!(status, 401 | 407));
        let done = bye.response.filter(|&(_, status)| stands(status));
        bye.response = done.or(Some((response.time.max(bye.sent), response.status)));
    }

    /// A request that crosses a BYE is bound to fail.
    pub fn fail_request(&mut self, side: Side, time: Nanos) {
        if self.bye.is_none_or(|bye| bye.sent > time) {
            self.trouble_mut().failed_requests[side as usize].get_or_insert(time);
        }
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
        let after = |deadline, outcome| if end >= deadline { outcome } else { Outcome::Incomplete };
        let Some(last) = self.last else {
            return match (is_call && self.responded, self.rang_at, self.trouble().cancel) {
                _ if self.final_response_missed() || self.trouble().response_hidden => Outcome::Incomplete,
                _ if self.trouble().unreachable.is_some() => Outcome::Unreachable,
                (false, ..) => after(self.tried_at + timing.timeout, Outcome::Timeout),
                (true, None, _) => after(self.tried_at + timing.timeout, Outcome::Stalled),
                // The caller waits no longer than this for its 487 (RFC 3261 §9.1).
                (true, Some(_), Some(Cancel { sent, answered })) => {
                    after(sent + timing.timeout, if answered { Outcome::Cancelled } else { Outcome::Stalled })
                }
                (true, Some(rang_at), None) => after(rang_at + timing.ringing, Outcome::Stalled),
            };
        };
        match last.status {
            200..300 => Outcome::Succeeded,
            // A caller that follows redirects does so at once; a person may take a while over a password.
            300..400 => after(last.time + 2 * timing.t1, Outcome::Redirected),
            // Its credentials were turned down, and it has shown how soon it would try again.
            status if status == self.answered_challenge => {
                after(last.time + timing.timeout.min(2 * (timing.t1 + self.sender_wait)), Outcome::AuthFailed)
            }
            _ if last.is_challenge() => after(last.time + timing.timeout, Outcome::AuthFailed),
            487 => Outcome::Cancelled,
            _ if last.is_server_error() => Outcome::ServerError,
            _ => Outcome::Rejected,
        }
    }
}
