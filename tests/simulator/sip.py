"""SIP messages, and both ends of a transaction over UDP with the timers of RFC 3261 section 17."""

T2 = 4
TIMED_OUT = 0  # Stands in for a status when Timer B or F fires.

REASONS = {
    100: b"Trying",
    180: b"Ringing",
    200: b"OK",
    302: b"Moved Temporarily",
    401: b"Unauthorized",
    403: b"Forbidden",
    407: b"Proxy Authentication Required",
    408: b"Request Timeout",
    480: b"Temporarily Unavailable",
    486: b"Busy Here",
    500: b"Server Internal Error",
    503: b"Service Unavailable",
    603: b"Decline",
}
VIA = b"Via: SIP/2.0/UDP %b:5060;branch=z9hG4bK%x\r\n"
DIALOG = b"From: <sip:%b@sim.test>;tag=%x\r\nTo: <sip:%b@sim.test>%b\r\nCall-ID: %b\r\nCSeq: %d %b\r\n"
REQUEST = b"%b sip:%bsim.test SIP/2.0\r\n%b%bMax-Forwards: %d\r\n%bContent-Length: %d\r\n\r\n%b"
RESPONSE = b"SIP/2.0 %d %b\r\n%b%bServer: sim-%b\r\n%bContent-Length: %d\r\n\r\n%b"
CONTACT = b"Contact: <sip:%b@%b>\r\n"
SDP_TYPE = b"Content-Type: application/sdp\r\n"
SDP = b"v=0\r\no=- 1 1 IN IP4 %b\r\ns=-\r\nc=IN IP4 %b\r\nt=0 0\r\nm=audio %d RTP/AVP 0\r\n"
CHALLENGE = b'Digest realm="sim.test", nonce="5a1e"\r\n'
CREDENTIALS = (
    b'Digest username="%b", realm="sim.test", nonce="5a1e", uri="sip:sim.test", response="%032x"\r\n'
)


def sdp(host, port):
    return SDP % (host.address, host.address, port)


class Leg:
    """One hop of a dialog. `answerer` is the host whose To tag the dialog takes."""

    def __init__(self, network, client, server, from_user, to_user, answerer=None, same_dialog_as=None):
        self.network = network
        self.client = client
        self.server = server
        self.from_user = from_user
        self.to_user = to_user
        self.answerer = answerer or server
        self.client_lag = 0
        if same_dialog_as:
            self.tag, self.call_id = same_dialog_as.tag, same_dialog_as.call_id
        else:
            self.tag = network.rng.getrandbits(48)
            self.call_id = b"%x@%b" % (network.rng.getrandbits(64), client.address)

    def new_via(self):
        return VIA % (self.client.address, next(self.network.serials))

    def dialog(self, cseq, method, tagged_by):
        to_tag = b";tag=%b%x" % (tagged_by.name, self.tag) if tagged_by else b""
        return DIALOG % (self.from_user, self.tag, self.to_user, to_tag, self.call_id, cseq, method)

    def request(self, method, cseq, vias, tagged_by=None, headers=b"", body=b""):
        user = b"" if method == b"REGISTER" else self.to_user + b"@"
        dialog = self.dialog(cseq, method, tagged_by)
        return REQUEST % (method, user, vias, dialog, 71 - vias.count(b"\n"), headers, len(body), body)


class Transaction:
    """Sends a request. The server gets `serve(transaction)` once; the client, `hear(transaction, status)`.

    With no `serve`, the server ignores the request. Only an INVITE's 2xx is heard more than once.
    """

    def __init__(self, leg, method, cseq, serve, hear, headers=b"", body=b"", earlier_vias=b""):
        self.leg = leg
        self.network = leg.network
        self.method = method
        self.cseq = cseq
        self.vias = leg.new_via() + earlier_vias
        self.sent_status = 0
        self.ack_vias = None
        self._invite = method == b"INVITE"
        self._serve = serve
        self._hear = hear
        self._response = None
        self._proceeding = self._completed = self._acknowledged = False
        tagged_by = leg.answerer if method == b"BYE" else None
        self._request = leg.request(method, cseq, self.vias, tagged_by, headers, body)
        self._deadline = self.network.now + 64 * self.network.t1
        self._send_request(self.network.t1)

    def respond(self, status, origin=None, headers=b"", body=b"", repeats=True):
        """`origin` made the response, if the server only relays it. A proxy does not repeat a 2xx itself."""
        origin = origin or self.leg.server
        self._origin = self.leg.answerer if self.method == b"BYE" else origin
        dialog = self.leg.dialog(self.cseq, self.method, self._origin if status > 100 else None)
        fields = (status, REASONS[status], self.vias, dialog, origin.name, headers, len(body), body)
        self._response = RESPONSE % fields
        self.sent_status = status
        self._send_response()
        if self._invite and status >= 200 and repeats:
            t1 = self.network.t1
            self.network.after(t1, self._repeat_final, t1, self.network.now + 64 * t1)

    def acknowledge(self, then=None, earlier_vias=b""):
        """The ACK for a 2xx, which has a branch of its own (section 13.2.2.4)."""
        self.ack_vias = self.ack_vias or self.leg.new_via() + earlier_vias
        self._send_ack(self.ack_vias, self.leg.answerer, then)

    def _send_request(self, interval):
        network = self.network
        network.send(self.leg.client, self.leg.server, self._request, self._request_arrives)
        network.at(min(network.now + interval, self._deadline), self._timer_fires, interval)

    def _timer_fires(self, interval):
        if self._completed or (self._invite and self._proceeding):
            return
        if self.network.now >= self._deadline:
            self._completed = True
            self._hear(self, TIMED_OUT)
        else:
            self._send_request(2 * interval if self._invite else min(2 * interval, T2))

    def _request_arrives(self):
        if self._serve:
            serve, self._serve = self._serve, None
            serve(self)
        elif self._response and not (self._invite and self.sent_status == 200):  # RFC 6026 section 7.1
            self._send_response()

    def _send_response(self):
        leg = self.leg
        arrival = (self._response_arrives, self.sent_status)
        self.network.send(leg.server, leg.client, self._response, *arrival, lag=leg.client_lag)

    def _repeat_final(self, interval, deadline):
        if not self._acknowledged and self.network.now < deadline:
            self._send_response()
            interval = min(2 * interval, T2)
            self.network.after(interval, self._repeat_final, interval, deadline)

    def _response_arrives(self, status):
        if self._invite and status >= 300:
            self._send_ack(self.vias[: self.vias.index(b"\n") + 1], self._origin, None)
        if self._completed and not (self._invite and status == 200):
            return
        self._proceeding = True
        self._completed = status >= 200
        self._hear(self, status)

    def _send_ack(self, vias, tagged_by, then):
        ack = self.leg.request(b"ACK", self.cseq, vias, tagged_by)
        self.network.send(self.leg.client, self.leg.server, ack, self._ack_arrives, then)

    def _ack_arrives(self, then):
        self._acknowledged = True
        if then:
            then()
