//! Tests of the state machines, which play messages to them without any packets.

use super::attempt::Attempt;
use super::attempts::Attempts;
use super::faults::{self, Fault};
use super::leg::Outcome;
use super::transactions::Transactions;
use crate::decode::events::*;
use crate::hash::digest;
use crate::net::{Arrival, Endpoint, Path, Transport};
use crate::time::{MILLISECOND, Nanos};
use crate::track::shared::Shared;

const CALLER: u32 = 1;
const DUT: u32 = 2;
const OTHER: u32 = 3;

struct Wire {
    transactions: Transactions,
    attempts: Attempts,
    shared: Shared,
    branches: u64,
}

fn at(ms: Nanos) -> Arrival {
    Arrival { time: (1_000_000 + ms) * MILLISECOND, ..Arrival::default() }
}

impl Wire {
    fn new() -> Self {
        let shared = Shared::new(500 * MILLISECOND);
        Self { transactions: Transactions::default(), attempts: Attempts::default(), shared, branches: 0 }
    }

    /// A request of call 1. Only an INVITE without a To tag opens.
    fn request(
        &mut self,
        ms: Nanos,
        (src, dst): (u32, u32),
        method: Method,
        cseq: u32,
        tags: [u64; 2],
    ) -> Sip {
        self.branches += 1;
        let [src, dst] = [src, dst].map(|host| Endpoint { host, port: 5060 });
        let request = Sip {
            arrival: at(ms),
            path: Path { src, dst },
            transport: Transport::Udp,
            method,
            status: 0,
            cseq,
            transaction: self.branches,
            variant: 0,
            call_id: 1,
            call_id_text: Text::default(),
            from_tag: tags[0],
            to_tag: tags[1],
            listening_port: 5060,
            witness: 0,
            clue: 0,
            reason: Text::default(),
            opening: (method == INVITE && tags[1] == 0).then_some(0),
            media: 0..0,
        };
        self.send(ms, &request);
        request
    }

    fn invite(&mut self, ms: Nanos, dst: u32, cseq: u32) -> Sip {
        self.request(ms, (CALLER, dst), INVITE, cseq, [10, 0])
    }

    /// True for a retransmission.
    fn send(&mut self, ms: Nanos, request: &Sip) -> bool {
        let request = Sip { arrival: at(ms), ..request.clone() };
        if request.method == ACK {
            return self.attempts.add_ack(&request).1;
        }
        let mut batch = Batch::default();
        batch.openings.push(Opening { branch: request.transaction, ..Opening::default() });
        self.transactions.add_request(&request, &batch, &mut self.attempts, &mut self.shared).1
    }

    fn respond(&mut self, ms: Nanos, request: &Sip, status: u16) {
        let (path, variant) = (request.path.reversed(), digest(status) as u32 | 1);
        let response = Sip { arrival: at(ms), path, status, variant, to_tag: 20, ..request.clone() };
        self.transactions.add_response(&response, &mut self.attempts, &mut self.shared);
    }

    fn answered() -> (Self, Sip) {
        let mut wire = Self::new();
        let invite = wire.invite(0, DUT, 1);
        wire.respond(10, &invite, 200);
        wire.request(11, (CALLER, DUT), ACK, 1, [10, 20]);
        (wire, invite)
    }

    fn finish(&mut self, ms: Nanos) -> Vec<Attempt> {
        self.transactions.close_all(at(ms).time, &mut self.attempts, &mut self.shared, &mut |_| ());
        let mut all = self.attempts.take_all();
        let references: Vec<_> = all.all().map(|(reference, _)| reference).collect();
        references.into_iter().map(|reference| all.remove(reference)).collect()
    }

    fn outcomes(mut self, ms: Nanos) -> Vec<Outcome> {
        let attempts = self.finish(ms);
        attempts.iter().map(|one| one.legs[0].outcome(true, at(ms).time, self.shared.timing)).collect()
    }

    fn fault(mut self, ms: Nanos) -> Option<Fault> {
        faults::after_answer(&self.finish(ms)[0], 0, at(ms).time, self.shared.timing).map(|(fault, _)| fault)
    }
}

#[test]
fn timer_b_fires_at_64_t1_whatever_is_resent() {
    for (end, outcome) in [(31_999, Outcome::Incomplete), (32_000, Outcome::Timeout)] {
        let mut wire = Wire::new();
        let invite = wire.invite(0, DUT, 1);
        assert!(wire.send(500, &invite));
        assert_eq!(wire.outcomes(end), [outcome]);
    }
}

#[test]
fn each_provisional_response_restarts_timer_c() {
    for (end, outcome) in [(279_999, Outcome::Incomplete), (280_000, Outcome::Stalled)] {
        let mut wire = Wire::new();
        let invite = wire.invite(0, DUT, 1);
        wire.respond(10, &invite, 182);
        wire.respond(100_000, &invite, 182);
        assert_eq!(wire.outcomes(end), [outcome]);
    }
}

#[test]
fn only_a_response_that_asks_for_it_makes_the_next_invite_a_retry() {
    for (status, attempts) in [(302, 1), (407, 1), (422, 1), (486, 2), (503, 2)] {
        let mut wire = Wire::new();
        let invite = wire.invite(0, DUT, 1);
        wire.respond(10, &invite, status);
        wire.invite(20, DUT, 2);
        assert_eq!(wire.finish(30).len(), attempts, "{status}");
    }
}

#[test]
fn a_failover_is_one_attempt_and_the_first_servers_failure() {
    let mut wire = Wire::new();
    let invite = wire.invite(0, DUT, 1);
    wire.respond(10, &invite, 503);
    wire.invite(20, OTHER, 1);
    let [attempt] = &wire.finish(30)[..] else { panic!("not one attempt") };
    assert_eq!(
        [0, 1].map(|leg| faults::was_retried_elsewhere(attempt, leg, wire.shared.timing)),
        [true, false]
    );
}

#[test]
fn a_transport_error_ends_a_request_unless_a_response_follows() {
    for (responds, outcome) in [(false, Outcome::Unreachable), (true, Outcome::Incomplete)] {
        let mut wire = Wire::new();
        let invite = wire.invite(0, DUT, 1);
        let subject = Subject::Request(invite.transaction);
        wire.transactions.add_error(TransportError { path: invite.path, time: at(1).time, subject });
        if responds {
            wire.respond(600, &invite, 180);
        }
        assert_eq!(wire.outcomes(1000), [outcome]);
    }
}

#[test]
fn an_answer_resent_to_the_end_means_a_lost_ack() {
    for (last, fault) in [(1_510, None), (31_510, Some(Fault::AckLost))] {
        let (mut wire, invite) = Wire::answered();
        wire.respond(last, &invite, 200);
        assert_eq!(wire.fault(60_000), fault);
    }
}

#[test]
fn a_declined_re_invite_is_no_fault_and_a_failed_one_is() {
    for (status, fault) in [(488, None), (491, None), (500, Some(Fault::RequestFailed))] {
        let (mut wire, _) = Wire::answered();
        let hold = wire.request(1000, (CALLER, DUT), INVITE, 2, [10, 20]);
        wire.respond(1010, &hold, status);
        assert_eq!(wire.fault(2000), fault, "{status}");
    }
}

#[test]
fn a_call_is_forgotten_only_after_its_bye() {
    let (mut wire, _) = Wire::answered();
    let closed_by = |wire: &mut Wire, ms| {
        let now = at(ms).time;
        wire.transactions.expire(now, &mut wire.attempts, &mut wire.shared);
        let due: Vec<_> =
            std::iter::from_fn(|| wire.attempts.due(now + 1000 * MILLISECOND)).flatten().collect();
        due.into_iter().filter_map(|(call, when)| wire.attempts.take_if_over(call, when, now, || 0)).count()
    };
    assert_eq!(closed_by(&mut wire, 100_000), 0);
    let bye = wire.request(100_000, (CALLER, DUT), BYE, 2, [10, 20]);
    wire.respond(100_010, &bye, 200);
    assert_eq!(closed_by(&mut wire, 140_000), 1);
}
