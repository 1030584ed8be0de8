"""SIP messages, and the exchange of them on one hop."""

import itertools
from dataclasses import dataclass, replace

from .network import CALLEE, CALLER, DUT, Datagram, Endpoint

ANSWERED = "INVITE 0, 180 100, 200 200, BYE 5200, 200 5210"
REASONS = {100: "Trying", 180: "Ringing", 183: "Session Progress", 200: "OK", 486: "Busy Here"}

_serials = itertools.count(1)


def sdp(endpoint, formats="0", *attributes, kind="audio", profile="RTP/AVP"):
    connection = f"IN IP{6 if endpoint.is_ipv6 else 4} {endpoint.address}"
    lines = ["v=0", f"o=- 1 1 {connection}", "s=-", f"c={connection}", "t=0 0"]
    lines += [f"m={kind} {endpoint.port} {profile} {formats}", *(f"a={line}" for line in attributes)]
    return "".join(f"{line}\r\n" for line in lines).encode()


@dataclass(frozen=True)
class Message:
    ms: float
    src: Endpoint
    dst: Endpoint
    method: str
    cseq: int
    call_id: str
    vias: tuple[str, ...]
    from_user: str
    from_tag: str
    to_user: str
    to_tag: str | None
    status: int | None = None
    headers: tuple[str, ...] = ()
    body: bytes = b""
    content_type: str = "application/sdp"

    @property
    def payload(self):
        if self.status:
            start = f"SIP/2.0 {self.status} {REASONS.get(self.status, 'Some Reason')}"
        else:
            user = "" if self.method == "REGISTER" else f"{self.to_user}@"
            start = f"{self.method} sip:{user}example.com SIP/2.0"
        lines = [
            start,
            *(f"Via: {via}" for via in self.vias),
            f"From: <sip:{self.from_user}@example.com>;tag={self.from_tag}",
            f"To: <sip:{self.to_user}@example.com>" + (f";tag={self.to_tag}" if self.to_tag else ""),
            f"Call-ID: {self.call_id}",
            f"CSeq: {self.cseq} {self.method}",
            *self.headers,
            *([f"Content-Type: {self.content_type}"] if self.body else []),
            f"Content-Length: {len(self.body)}",
        ]
        return "\r\n".join(lines).encode() + b"\r\n\r\n" + self.body

    def respelled(self, change):
        """The datagram that results from passing this message's bytes through `change`."""
        return Datagram(self.ms, self.src, self.dst, change(self.payload))


class Leg:
    """The messages of one Call-ID between two endpoints. Iterate over it to get them.

    Times given to its methods count from `start`. `offer` goes into each INVITE and `answer` into
    each 2xx to one. With `cookie=False`, Via has no branch, as in RFC 2543.
    """

    def __init__(
        self, call_id="call", src=CALLER, dst=DUT, *, start=0, caller="1001", callee="2001",
        offer=b"", answer=b"", headers=(), transport="UDP", cookie=True, first_cseq=1,
    ):  # fmt: skip
        self.call_id, self.src, self.dst, self.start = call_id, src, dst, start
        self.caller, self.callee, self.offer, self.answer = caller, callee, offer, answer
        self.headers, self.transport, self.cookie = tuple(headers), transport, cookie
        serial = next(_serials)
        self.caller_tag, self.callee_tag = f"a{serial}", f"b{serial}"
        self.messages = []
        self._cseqs = {False: itertools.count(first_cseq), True: itertools.count(101)}
        self._dialog_tag = None

    def __iter__(self):
        return iter(self.messages)

    def play(self, script):
        """Sends a script of "WHAT MS" pairs: "INVITE 0, again 500, 180 600, CANCEL 900, 487/INVITE 950".

        A status answers the latest request, or the latest of the method after the slash. "again"
        repeats the latest request. A final response to an INVITE is acknowledged 1 ms later.
        """
        for event in script.split(","):
            what, ms = event.split()
            status, _, method = what.partition("/")
            if what == "again":
                self.resend(float(ms), self.latest())
            elif status.isdigit():
                response = self.respond(float(ms), int(status), self.latest(method))
                if response.method == "INVITE" and response.status >= 200:
                    self.ack(float(ms) + 1, response)
            else:
                self.request(float(ms), what)
        return self

    def latest(self, method=None):
        """The latest request of a method; by default, of any but ACK."""
        requests = [sent for sent in self.messages if not sent.status]
        return [sent for sent in requests if (sent.method == method if method else sent.method != "ACK")][-1]

    def request(self, ms, method, *, by_callee=False, **fields):
        if method == "CANCEL":
            return self._send(ms, self.latest("INVITE"), method=method, body=b"", **fields)
        src, dst = (self.dst, self.src) if by_callee else (self.src, self.dst)
        parties = (self.caller, self.caller_tag, self.callee, self._dialog_tag)
        headers = (f"Contact: <sip:{self.callee if by_callee else self.caller}@{src}>", *self.headers)
        if by_callee:
            parties = parties[2:] + parties[:2]
        elif method == "REGISTER":
            parties, headers = (self.caller, self.caller_tag, self.caller, None), (*headers, "Expires: 3600")
        cseq = next(self._cseqs[by_callee])
        body = b"" if method != "INVITE" else self.answer if by_callee else self.offer
        message = Message(0, src, dst, method, cseq, self.call_id, self._via(src), *parties)
        return self._send(ms, message, **{"headers": headers, "body": body, **fields})

    def respond(self, ms, status, request=None, **fields):
        request = request or self.latest()
        accepted = request.method == "INVITE" and 200 <= status < 300
        defaults = {
            "to_tag": request.to_tag or (None if status == 100 else self.callee_tag),
            "headers": request.headers if request.method == "REGISTER" else (),
            "body": b"" if not accepted else self.answer if request.src == self.src else self.offer,
        }
        response = self._send(
            ms, request, src=request.dst, dst=request.src, status=status, **defaults | fields
        )
        if request.method == "INVITE" and not request.to_tag:
            self._dialog_tag = response.to_tag if status < 300 else None
        return response

    def ack(self, ms, response, body=b""):
        # Only the ACK of a 2xx is a new transaction (RFC 3261 17.1.1.3).
        vias = self._via(response.dst) if response.status < 300 else response.vias
        back = {"src": response.dst, "dst": response.src}
        return self._send(ms, response, **back, method="ACK", status=None, vias=vias, headers=(), body=body)

    def resend(self, ms, message):
        return self._send(ms, message)

    def onward(self, dst=CALLEE, *, forward_ms=2, back_ms=1, call_id=None, offer=None, answer=None, **fields):
        """The next hop as a proxy would send it, or as a B2BUA would when given a new `call_id`.

        Requests leave `forward_ms` after this hop saw them; responses came `back_ms` before. Every
        request is taken to be the caller's. `fields` replace those of each Message.
        """
        hop = Leg(call_id or self.call_id, self.dst, dst)
        for sent in self.messages:
            branch = sent.vias[0].partition("branch=")[2]
            via = f"SIP/2.0/{self.transport} {self.dst};branch=z9hG4bK{hop.caller_tag}.{branch[7:]}"
            changes = {"vias": (via, *sent.vias)}
            if call_id:
                to_tag = sent.to_tag and hop.callee_tag
                changes = {"vias": (via,), "call_id": call_id, "from_tag": hop.caller_tag, "to_tag": to_tag}
            if sent.status:
                ms, body, ends = sent.ms - back_ms, answer, {"src": dst, "dst": self.dst}
            else:
                ms, body, ends = sent.ms + forward_ms, offer, {"src": self.dst, "dst": dst}
            hop._send(ms, sent, **changes | ends | {"body": sent.body and (body or sent.body)} | fields)
        return hop

    def _via(self, src):
        branch = f";branch=z9hG4bK{next(_serials)}" if self.cookie else ""
        return (f"SIP/2.0/{self.transport} {src}{branch}",)

    def _send(self, ms, message, **fields):
        self.messages.append(replace(message, ms=self.start + ms, **fields))
        return self.messages[-1]
