"""SIP over TCP, WebSocket and SCTP, and what encryption hides."""

import random
from dataclasses import replace

import pytest
from builder import CALLER, DUT, Leg, Packet, Tcp, over_sctp, over_tcp, over_websocket
from builder.network import ip, udp
from builder.running import assert_has, counted, only, warnings
from known_traffic import IPV4, IPV6, assert_signalling, signalling


def without_ip_length(packet):
    """As a network card that segments for the host leaves it."""
    return replace(packet, data=packet.data[:2] + bytes(2) + packet.data[4:])


CARRIERS = {
    "tcp": ("TCP", over_tcp),
    "tcp-split": ("TCP", lambda m: over_tcp(m, size=17)),
    "tcp-joined-midway": ("TCP", lambda m: over_tcp(m, handshake=False)),
    "tcp-sequence-wrap": ("TCP", lambda m: over_tcp(m, size=100, first_seq=2**32 - 250)),
    "websocket": ("WS", over_websocket),
    "websocket-binary": ("WS", lambda m: over_websocket(m, opcode=2)),
    "websocket-continuations": ("WS", lambda m: over_websocket(m, size=100)),
    "sctp": ("SCTP", over_sctp),
    "sctp-fragments": ("SCTP", lambda m: over_sctp(m, size=101)),
}


@pytest.mark.mostly_slow
@pytest.mark.parametrize("ends", [IPV4, IPV6], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("carrier", CARRIERS)
def test_transport(analyze, carrier, ends):
    transport, carry = CARRIERS[carrier]
    run = analyze(carry(signalling(ends, transport)))
    assert_signalling(run, ends)
    assert "stream_gaps" not in warnings(run)


def test_websocket_message_without_content_length(analyze):
    sent = [m.respelled(lambda b: b.replace(b"Content-Length", b"X-Size")) for m in signalling(IPV4, "WS")]
    assert_signalling(analyze(over_websocket(sent)))


def test_offloaded_segments_have_no_ip_length(analyze):
    assert_signalling(analyze([without_ip_length(packet) for packet in over_tcp(signalling(IPV4, "TCP"))]))


@pytest.mark.parametrize("seed", range(5))
def test_segments_cut_shuffled_repeated_and_overlapping(analyze, seed):
    chance, tcp = random.Random(seed), Tcp()
    sent = tcp.handshake(0)
    for message in sorted(signalling(IPV4, "TCP"), key=lambda message: message.ms):
        data, base = message.payload, tcp.next_seq[message.src]
        cuts = [0, *sorted(chance.sample(range(1, len(data)), 5)), len(data)]
        spans = [(cuts[n], cuts[n + 1]) for n in range(6)] + [(cuts[1], cuts[3]), (cuts[4], cuts[5])]
        chance.shuffle(spans)
        sent += [tcp.segment(message.ms, message.src, base + start, data[start:end]) for start, end in spans]
        tcp.next_seq[message.src] += len(data)
    assert_signalling(analyze(sent))


def test_a_segment_holds_one_message_and_half_the_next(analyze):
    invite, progress, answer, _ = Leg(transport="TCP").play("INVITE 0, 183 100, 200 300")
    tcp = Tcp()
    sent = [
        tcp.send(0, CALLER, invite.payload),
        tcp.send(100, DUT, progress.payload + answer.payload[:100]),
        tcp.send(300, DUT, answer.payload[100:]),
    ]
    assert_has(only(analyze(sent).calls), srd_ms=100, answer_delay_ms=300)


def test_the_reader_finds_its_place_after_a_late_start_and_a_hole(analyze):
    invite, answer, ack, bye = Leg(transport="TCP").play("INVITE 0, 200 100, BYE 900")
    tcp = Tcp()
    sent = [
        tcp.send(0, CALLER, ack.payload[-70:]),
        tcp.send(1, CALLER, b"\r\n\r\n"),
        tcp.send(2, CALLER, invite.payload[:20]),
        tcp.send(3, CALLER, invite.payload[20:]),
        tcp.send(100, DUT, answer.payload),
        tcp.send(101, CALLER, ack.payload[:50]),
    ]
    tcp.send(102, CALLER, ack.payload[50:])
    run = analyze([*sent, tcp.send(900, CALLER, bye.payload)])
    assert counted(run.summary["sip"]["requests"]) == {"INVITE": 1, "BYE": 1}
    assert_has(only(run.calls), srd_ms=98, sdt_s=0.8)
    assert "stream_gaps" in warnings(run)


def test_tcps_own_repeats_are_not_sip_retransmissions(analyze):
    invite, answer, _ = Leg(transport="TCP").play("INVITE 0, 200 300")
    tcp = Tcp()
    caller_seq, dut_seq = tcp.next_seq[CALLER], tcp.next_seq[DUT]
    sent = [tcp.send(0, CALLER, invite.payload), tcp.segment(200, CALLER, caller_seq, invite.payload)]
    sent += [tcp.segment(300 + 150 * n, DUT, dut_seq, answer.payload[:100]) for n in range(4)]
    run = analyze([*sent, tcp.segment(800, DUT, dut_seq + 100, answer.payload[100:])])
    assert_has(run.summary["sip"], messages=2, retransmissions=0, response_retransmissions=0)
    assert only(run.calls)["answer_delay_ms"] == 800


def test_keep_alives_between_messages_are_not_errors(analyze):
    sent = [m.respelled(lambda data: b"\r\n\r\n" + data + b"\r\n") for m in signalling(IPV4, "TCP")]
    run = analyze(over_tcp(sent, size=3))
    assert_signalling(run)
    assert "stream_gaps" not in warnings(run)


def test_a_new_connection_on_the_same_ports(analyze):
    first = over_tcp(Leg("first", transport="TCP").play("INVITE 0, 486 50"), first_seq=900_000)
    second = over_tcp(Leg("second", transport="TCP", start=5000).play("INVITE 0, 486 50"), first_seq=77)
    assert analyze(first + second).calls["final_status"].to_list() == [486, 486]


def test_a_body_that_looks_like_sip_is_not_a_message(analyze):
    leg = Leg(transport="TCP")
    leg.request(0, "NOTIFY", body=signalling()[0].payload, content_type="message/sip")
    assert counted(analyze(over_tcp(leg, size=40)).summary["sip"]["requests"]) == {"NOTIFY": 1}


def test_http_on_the_sip_port(analyze):
    run = analyze([Tcp().send(0, CALLER, b"OPTIONS / HTTP/1.1\r\nHost: example.com\r\n\r\n")])
    assert run.summary["sip"]["messages"] == 0
    assert "no_sip" in warnings(run)


@pytest.mark.parametrize("kind", ["tls", "esp", "esp-in-udp"])
def test_encrypted_traffic_is_named(analyze, kind):
    tcp, sent = Tcp(CALLER, DUT.at(5061)), []
    for n in range(1, 11):
        secret = random.Random(n).randbytes(400)
        if kind == "tls":
            sent.append(tcp.send(n * 100, CALLER, b"\x17\x03\x03\x01\x90" + secret))
        else:
            header = ip(CALLER, DUT, 50) if kind == "esp" else udp(CALLER.at(4500), DUT.at(4500))
            sent.append(Packet(n * 100, bytes(header / (b"\x80\x00\x12\x34" + n.to_bytes(4) + secret))))
    run = analyze(sent)
    assert "encrypted" in warnings(run)
    assert run.summary["capture"]["skipped"]["encrypted"] == 10
    assert run.streams.is_empty()
