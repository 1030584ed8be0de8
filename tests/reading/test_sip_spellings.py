"""SIP as real stacks write it."""

import re
from dataclasses import replace

import pytest
from builder import CALLER, DUT, Datagram, Leg, over_tcp
from builder.running import assert_has, only
from known_traffic import IPV4, assert_signalling, assert_traffic, media, signalling

COMPACT = {b"Call-ID": b"i", b"From": b"f", b"To": b"t", b"Via": b"v", b"Contact": b"m"}
COMPACT |= {b"Content-Length": b"l", b"Content-Type": b"c"}
NAME = rb"(?m)^([A-Za-z-]+): "
LOWER_VIA = b"SIP/2.0/UDP 192.0.2.99;branch=z9hG4bKsame"

# Each is a pattern and its replacement, applied to the headers of every message.
SPELLINGS = {
    "compact": (NAME, lambda name: COMPACT.get(name[1], name[1]) + b": "),
    "upper-case": (NAME, lambda name: name[0].upper()),
    "lower-case": (NAME, lambda name: name[0].lower()),
    "space-before-colon": (NAME, rb"\1 \t:   "),
    "no-space": (NAME, rb"\1:"),
    "folded-after-the-name": (NAME, rb"\1:\r\n\t"),
    "folded-parameters": (rb";(tag|branch)=", rb"\r\n ;\1="),
    "spaced-parameters": (rb";(tag|branch)=", lambda name: b" ; " + name[1].upper() + b" = "),
    "bare-lf": (rb"\r\n", b"\n"),
    "empty-reason": (rb"^(SIP/2.0 \d+ )[^\r]*", rb"\1"),
    "no-reason": (rb"^(SIP/2.0 \d+)[^\r]*", rb"\1"),
    "vias-on-one-line": (rb"(Via: [^\r]*)", rb"\1, " + LOWER_VIA),
    "vias-on-two-lines": (rb"(Via: [^\r]*)", rb"\1\r\nVia: " + LOWER_VIA),
    "latin-1-name": (rb"From: ", b'From: "Ren\xe9e" '),
    "tag-inside-a-name": (rb"To: ", b'To: "a, <b>;tag=c" '),
    "no-angle-brackets": (rb"(From|To): <([^>]*)>", rb"\1: \2"),
}


def respelled(message, spelling):
    head = message.payload.removesuffix(message.body)
    return message.respelled(lambda _: re.sub(*SPELLINGS[spelling], head) + message.body)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("transport", ["UDP", "TCP"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spelling(analyze, spelling, transport):
    sent = [respelled(message, spelling) for message in signalling(IPV4, transport)]
    assert_traffic(analyze((over_tcp(sent, size=200) if transport == "TCP" else sent) + media()))


def test_a_response_matches_a_request_that_was_spelled_otherwise(analyze):
    sent = [respelled(m, "no-reason" if m.status else "spaced-parameters") for m in signalling()]
    assert_signalling(analyze(sent))


def test_sdp_inside_a_multipart_body(analyze):
    def multipart(message):
        isup = b"--part\r\nContent-Type: application/isup\r\n\r\n\x01\x00\xff\r\n\r\n\x80\r\n"
        body = isup + b"--part\r\nContent-Type: application/sdp\r\n\r\n" + message.body + b"\r\n--part--\r\n"
        return replace(message, body=body, content_type="multipart/mixed;boundary=part")

    assert_traffic(analyze([multipart(m) if m.body else m for m in signalling()] + media()))


@pytest.mark.parametrize(("transport", "lines"), [("UDP", 640), ("TCP", 700)])
def test_a_body_of_64_kb(analyze, transport, lines):
    invite, *rest = signalling(IPV4, transport)
    sent = [replace(invite, body=invite.body + (b"a=" + b"x" * 96 + b"\r\n") * lines), *rest]
    assert_traffic(analyze((over_tcp(sent) if transport == "TCP" else sent) + media()))


@pytest.mark.parametrize(
    "change",
    [lambda data: re.sub(rb"Content-Length: \d+\r\n", b"", data), lambda data: data + b"\x00\x00surplus"],
    ids=["no-content-length", "surplus-bytes"],
)
def test_a_datagram_bounds_its_message(analyze, change):
    assert_traffic(analyze([message.respelled(change) for message in signalling()] + media()))


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.replace(b"Call-ID", b"Subject"),
        lambda data: data.replace(b"CSeq: 1", b"CSeq: one"),
    ],
    ids=["no-call-id", "bad-cseq"],
)
def test_a_malformed_message_is_counted_and_harms_no_other(analyze, change):
    run = analyze([*signalling(), Leg("broken").request(50, "INVITE").respelled(change)])
    assert run.summary["sip"]["malformed"] == 1
    assert run.calls["call_id"].to_list() == ["answered", "busy"]


def test_a_short_body_is_malformed_but_still_read(analyze):
    """Anonymising a capture changes its bodies' lengths, and its calls must not vanish for that."""
    invite = Leg("edited").request(50, "INVITE")
    run = analyze([*signalling(), invite.respelled(lambda data: data.replace(b"Length: 0", b"Length: 50"))])
    assert run.summary["sip"]["malformed"] == 1
    assert "malformed_sip" in {warning["code"] for warning in run.summary["warnings"]}
    assert run.calls["call_id"].to_list() == ["answered", "edited", "busy"]


def test_keep_alives_on_the_sip_port_are_not_malformed(analyze):
    pings = [b"\r\n\r\n", bytes(4), b"\x00\x01\x00\x00\x21\x12\xa4\x42" + bytes(12)]
    assert_signalling(analyze(signalling() + [Datagram(700, CALLER, DUT, ping) for ping in pings]))


def test_a_call_id_that_is_not_utf_8(analyze):
    leg = Leg("caf?").play("INVITE 0, 480 70")
    call = only(analyze([m.respelled(lambda data: data.replace(b"caf?", b"caf\xe9")) for m in leg]).calls)
    assert_has(call, final_status=480, srd_ms=70)
    assert call["call_id"].startswith("caf")
