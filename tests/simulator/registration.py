"""A client that registers, and the registrar's answers."""

from .sip import CHALLENGE, CONTACT, CREDENTIALS, Leg, Transaction


class Registrant:
    def __init__(self, bench, user):
        self.bench = bench
        self.leg = Leg(bench.network, bench.caller, bench.dut, user, user)
        self.cseq = 0
        expires = 2 * bench.scenario.refresh_after if bench.scenario.refreshes else 3600
        self._headers = CONTACT % (user, bench.caller.address) + b"Expires: %d\r\n" % expires

    def register(self, attempt, then, opens_call=False):
        """Ends in `then(status)`. Before a call, it meets delay but leaves refusals to the INVITE."""
        self._attempt = attempt
        self.leg.client = self.bench.sender(attempt)
        self._then = then
        self._opens_call = opens_call
        self._send(self._challenge if self.bench.device.challenges else self._serve, b"")

    def _send(self, serve, credentials):
        self.cseq += 1
        serve = None if self._attempt.fate == "dut_ignores" else serve
        Transaction(
            self.leg, self.bench.scenario.method, self.cseq, serve, self._hear, self._headers + credentials
        )

    def _challenge(self, transaction):
        transaction.respond(401, headers=b"WWW-Authenticate: " + CHALLENGE)

    def _serve(self, transaction):
        refusal = None if self._opens_call else self.bench.refusal(self._attempt)
        if refusal:
            transaction.respond(refusal)
        else:
            delay = self._attempt.trouble.dut_delay
            self.bench.after_about(delay, transaction.respond, 200, None, self._headers)

    def _hear(self, _, status):
        if status == 401:
            self._send(self._serve, b"Authorization: " + CREDENTIALS % (self.leg.from_user, self.leg.tag))
        else:
            self._then(status)


class Client(Registrant):
    """Registers, then refreshes after a success and retries after a failure, as often as it may."""

    def __init__(self, bench, number, new_attempt):
        super().__init__(bench, b"u%d" % number)
        self._new_attempt = new_attempt
        self._refreshes = bench.scenario.refreshes
        self._retries = bench.scenario.retries
        self._begin()

    def _begin(self):
        self.register(self._new_attempt(), self._end)

    def _end(self, status):
        network, scenario, attempt = self.bench.network, self.bench.scenario, self._attempt
        self._then = None  # Breaks a cycle, so that a large test frees its clients as it goes.
        if attempt.then:
            attempt.then()
        if status == 200:
            attempt.outcome, attempt.delay = "registered", network.now - attempt.start
            if self._refreshes:
                self._refreshes -= 1
                network.after(scenario.refresh_after, self._begin)
        else:
            attempt.fail(status)
            if self._retries:
                self._retries -= 1
                network.after(scenario.retry_after, self._begin)
