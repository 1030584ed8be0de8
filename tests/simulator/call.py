"""One call, as the caller, the DUT and the callee each play it."""

from .media import play
from .registration import Registrant
from .sip import CHALLENGE, CONTACT, CREDENTIALS, SDP_TYPE, TIMED_OUT, Leg, Transaction, sdp


class Call:
    def __init__(self, bench, number, new_attempt):
        self.bench = bench
        self.network = bench.network
        self.attempt = new_attempt()
        self.proxied = bench.device.kind == "proxy"
        self.direct = bench.device.kind == "none"
        # The caller and the callee receive on this port; a relay, on this and the next even one.
        self.port = 10000 + number * 4 % 50000
        self.established = self.closed = self.in_table = False
        self.cseq = 0
        users = (b"1555%07d" % number, b"1666%07d" % number)
        if bench.scenario.same_numbers:
            users = (b"sipp", b"service")
        server = bench.callee if self.direct else bench.dut
        answerer = bench.callee if self.proxied else server
        self.near = Leg(self.network, bench.sender(self.attempt), server, *users, answerer)
        self.near.client_lag = self.attempt.trouble.caller_lag
        shared = self.near if self.proxied else None
        self.far = Leg(self.network, bench.dut, bench.callee, *users, same_dialog_as=shared)
        bench.open_calls += 1
        if bench.scenario.register_first:
            self._register()
        else:
            self._dial()

    # The caller

    def _register(self):
        registrant = Registrant(self.bench, self.near.from_user)
        if self.bench.scenario.register_first == "call_id":
            registrant.leg.call_id = self.near.call_id
            self.cseq = 2 if self.bench.device.challenges else 1
        registrant.register(self.attempt, self._registered, opens_call=True)

    def _registered(self, status):
        if status == 200:
            self._dial()
        else:
            self.attempt.fail(status)
            self._close()

    def _dial(self):
        self.dialled = self.network.now
        if self.direct:
            self._invite(self._callee_serves_invite)
        else:
            self._invite(self._dut_challenges if self.bench.device.challenges else self._dut_serves_invite)

    def _invite(self, serve, credentials=b""):
        self.cseq += 1
        caller = self.near.client
        headers = CONTACT % (self.near.from_user, caller.address) + credentials + self._link(far=False)
        serve = None if self.attempt.fate == "dut_ignores" else serve
        offer = sdp(caller, self.port)
        self.invite = Transaction(
            self.near, b"INVITE", self.cseq, serve, self._caller_hears, headers + SDP_TYPE, offer
        )

    def _caller_hears(self, invite, status):
        attempt = self.attempt
        if status in (180, 200) and attempt.delay is None and not self.closed:
            attempt.delay = self.network.now - self.dialled - self.near.client_lag
        if status == 200:
            invite.acknowledge(self._dut_forwards_ack if self.proxied else None)
            if not self.established:
                self._talk()
        elif status == 407:
            credentials = CREDENTIALS % (self.near.from_user, self.near.tag)
            self._invite(self._dut_serves_invite, b"Proxy-Authorization: " + credentials)
        elif status == TIMED_OUT or status >= 300:
            attempt.fail(status)
            self._close()

    def _talk(self):
        self.established = True
        if self.closed:  # Answered after the caller gave up.
            self._hang_up()
            return
        self.attempt.outcome = "answered"
        hold = self.bench.scenario.hold
        if spread := self.bench.scenario.hold_spread:
            hold *= self.bench.rng.uniform(1 - spread, 1 + spread)
        if self.bench.device.relays_media:
            play(self.bench, self.port, hold, self.attempt.trouble)
        self.network.after(hold + self.bench.rng.random() * 0.004, self._hang_up)

    def _hang_up(self):
        serve = _accept if self.direct else self._dut_serves_bye
        serve = None if self.attempt.fate == "dut_ignores_byes" else serve
        Transaction(self.near, b"BYE", self.cseq + 1, serve, lambda *_: self._close())

    def _close(self):
        if not self.closed:
            self.closed = True
            self.bench.open_calls -= 1
            self.bench.calls_in_table -= self.in_table
            if self.attempt.then:
                self.attempt.then()

    def _give_up_waiting(self):
        self.attempt.outcome = "stalled"
        self._close()

    # The DUT

    def _dut_challenges(self, invite):
        invite.respond(407, headers=b"Proxy-Authenticate: " + CHALLENGE)

    def _dut_serves_invite(self, invite):
        if refusal := self.bench.refusal(self.attempt):
            invite.respond(refusal)
            return
        invite.respond(100)
        self.in_table = not self.closed
        self.bench.calls_in_table += self.in_table
        if self.attempt.fate == "dut_stalls":
            self.network.after(64 * self.network.t1, self._give_up_waiting)
        else:
            self.bench.after_about(self.attempt.trouble.dut_delay or 0.00005, self._dut_forwards_invite)

    def _dut_forwards_invite(self):
        bench = self.bench
        contact = bench.caller if self.proxied else bench.dut
        headers = CONTACT % (self.far.from_user, contact.address) + self._link(far=True) + SDP_TYPE
        offer = sdp(bench.dut, self.port + 2) if bench.device.relays_media else sdp(bench.caller, self.port)
        self.far_invite = self._forward(
            self.invite, self._callee_serves_invite, self._dut_hears, headers, offer
        )

    def _forward(self, request, serve, hear, headers=b"", body=b""):
        if self.proxied:
            return Transaction(
                self.far, request.method, request.cseq, serve, hear, headers, body, request.vias
            )
        return Transaction(self.far, request.method, request.cseq + 100, serve, hear, headers, body)

    def _dut_hears(self, far_invite, status):
        invite, origin = self.invite, self.near.answerer
        pending = invite.sent_status < 200
        if status == 200:
            if not self.proxied:
                far_invite.acknowledge()
            if pending or self.proxied:
                answer = sdp(
                    self.bench.dut if self.bench.device.relays_media else self.bench.callee, self.port
                )
                headers = CONTACT % (self.near.to_user, origin.address) + SDP_TYPE
                invite.respond(200, origin, headers, answer, repeats=not self.proxied)
        elif pending and status == TIMED_OUT:
            invite.respond(408)
        elif pending:
            # RFC 3261 section 16.7: a proxy does not pass on a 503.
            invite.respond(500 if status == 503 and self.proxied else status, origin)

    def _dut_forwards_ack(self):
        self.far_invite.acknowledge(earlier_vias=self.invite.ack_vias)

    def _dut_serves_bye(self, bye):
        def relay(_, status):
            if status == TIMED_OUT:  # RFC 4320 section 4.2: no 408 to a non-INVITE.
                return
            bye.respond(status, self.near.answerer)

        self._forward(bye, _accept, relay)

    def _link(self, far):
        match self.bench.device.link_header:
            case "X-Call-ID" if far:
                return b"X-Call-ID: %b\r\n" % self.near.call_id
            case "Session-ID":
                return b"Session-ID: %032x;remote=%032x\r\n" % (self.near.tag, 0)
            case "P-Charging-Vector":
                return b"P-Charging-Vector: icid-value=%x\r\n" % self.near.tag
        return b""

    # The callee

    def _callee_serves_invite(self, invite):
        self.bench.after_about(self.attempt.trouble.callee_delay, self._callee_rings, invite)

    def _callee_rings(self, invite):
        bench = self.bench
        if self.attempt.fate == "callee_refuses":
            invite.respond(self.attempt.trouble.status)
        elif bench.rng.random() < bench.scenario.busy_share:
            invite.respond(486)
        else:
            invite.respond(180)
            headers = CONTACT % (self.far.to_user, bench.callee.address) + SDP_TYPE
            bench.after_about(
                bench.scenario.ring, invite.respond, 200, None, headers, sdp(bench.callee, self.port)
            )


def _accept(transaction):
    transaction.respond(200)
