"""Traffic in forms other than packets off a wire, and what `--filter` makes of unusual links."""

import ipaddress
import socket
import struct
import zlib
from dataclasses import replace

import pytest
from builder import (
    CALLER,
    DUT,
    EPOCH,
    Datagram,
    Frame,
    Interface,
    Leg,
    Tcp,
    audio,
    frames,
    hep,
    over_tcp,
    packets,
    pcapng,
    sdp,
)
from builder.running import assert_has, only, warnings
from builder.tunnels import COLLECTOR, SWITCH
from known_traffic import IPV4, IPV6, assert_signalling, assert_traffic, signalling, traffic

both_families = pytest.mark.parametrize("ends", [IPV4, IPV6], ids=["ipv4", "ipv6"])


def nflog(packet, order):
    def attribute(kind, value):
        return struct.pack(f"{order}HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)

    family = 10 if packet.is_ipv6 else 2
    return Frame(
        packet.ms, bytes([family, 0, 0, 5]) + attribute(10, b"sip\0x") + attribute(9, packet.data), 239
    )


@both_families
@pytest.mark.parametrize("order", "<>")
def test_a_netfilter_log(analyze, ends, order):
    assert_traffic(analyze([nflog(packet, order) for packet in packets(traffic(ends))], filter="udp"), ends)


def exported(item, protocol, port_type, data):
    src, dst = (ipaddress.ip_address(end.address).packed for end in (item.src, item.dst))
    first = 22 if item.src.is_ipv6 else 20
    tags = {12: protocol + bytes(-len(protocol) % 4), first: src, first + 1: dst}
    tags |= {
        tag: struct.pack("!I", n) for tag, n in ((24, port_type), (25, item.src.port), (26, item.dst.port))
    }
    head = b"".join(struct.pack("!HH", tag, len(value)) + value for tag, value in tags.items())
    return Frame(item.ms, head + bytes(4) + data, 252)


@both_families
def test_wiresharks_exported_pdus(analyze, ends):
    assert_traffic(analyze([exported(item, b"sip", 3, item.payload) for item in traffic(ends)]), ends)


def test_exported_tls_records_need_not_be_whole_messages(analyze):
    halves = [
        exported(m, b"sip.tcp", 2, half) for m in signalling() for half in (m.payload[:90], m.payload[90:])
    ]
    assert_signalling(analyze(halves))


def old_hep(message, version, order):
    src, dst = (ipaddress.ip_address(end.address).packed for end in (message.src, message.dst))
    family = 10 if message.src.is_ipv6 else 2
    head = struct.pack(
        "!4B2H", version, 8 + 2 * len(src), family, socket.IPPROTO_UDP, message.src.port, message.dst.port
    )
    seconds, micros = divmod(round(message.ms * 1000), 10**6)
    time = struct.pack(f"{order}IIHxx", EPOCH + seconds, micros, 7) if version == 2 else b""
    # Version 2 has its own times, so its reports may come late.
    ms = message.ms * 1.1 if version == 2 else message.ms
    return Datagram(ms, SWITCH, COLLECTOR.at(9060), head + src + dst + time + message.payload)


@both_families
@pytest.mark.parametrize(("version", "order"), [(1, "<"), (2, "<"), (2, ">")])
def test_hep_before_version_3(analyze, ends, version, order):
    assert_signalling(analyze([old_hep(message, version, order) for message in signalling(ends)]), ends)


def test_hep_with_a_compressed_payload(analyze):
    def compressed(message):
        report, packed = hep(message), zlib.compress(message.payload)
        chunks = (
            report.payload[6 : -len(message.payload) - 6]
            + struct.pack("!3H", 0, 16, 6 + len(packed))
            + packed
        )
        return replace(report, payload=b"HEP3" + struct.pack("!H", 6 + len(chunks)) + chunks)

    assert_signalling(analyze([compressed(message) for message in signalling()]))


PROXY_HEADERS = {
    "text": b"PROXY TCP4 203.0.113.7 192.0.2.1 40000 5060\r\n",
    "binary": b"\r\n\r\n\0\r\nQUIT\n\x21\x11\x00\x13" + bytes(range(12)) + b"\x04\x00\x04\nACK",
}


@pytest.mark.parametrize("header", PROXY_HEADERS)
@pytest.mark.parametrize("size", [5, 1460])
def test_a_connection_that_opens_with_a_proxy_header(analyze, header, size):
    first, *rest = sorted(signalling(transport="TCP"), key=lambda message: message.ms)
    run = analyze(over_tcp([first.respelled(lambda text: PROXY_HEADERS[header] + text), *rest], size=size))
    assert_signalling(run)
    assert "stream_gaps" not in warnings(run)


@pytest.mark.parametrize(
    ("size", "missing", "found"), [(1460, None, (30, 0)), (100, None, (30, 0)), (100, 21, (29, 1))]
)
def test_rtp_over_tcp_from_any_port(analyze, size, missing, found):
    near, far = CALLER.at(40123), DUT.at(6000)
    offer, answer = (sdp(end, profile="TCP/RTP/AVP") for end in (CALLER.at(9), far))
    leg = Leg(offer=offer, answer=answer).play("INVITE 0, 200 10, BYE 700, 200 701")
    voice = [*audio(20, near, far, 30), *audio(25, far, near, 30, ssrc=2)]
    framed = [Datagram(p.ms, p.src, p.dst, struct.pack("!H", len(p.payload)) + p.payload) for p in voice]
    segments = over_tcp(framed, size=size)
    run = analyze([*leg, *(one for n, one in enumerate(segments[3:]) if n != missing), *segments[:3]])
    assert run.streams.select("packets", "lost").rows() == [found, (30, 0)]
    assert only(run.calls)["audio"] == "both"


@pytest.mark.parametrize("first_seq", [1000, 900, 1200, 3_000_000, 30_000_000, 2**31])
def test_a_reconnection_whose_syn_is_not_in_the_capture(analyze, first_seq):
    first, second = (
        Leg(name, start=ms, transport="TCP").play("INVITE 0, 486 10") for name, ms in (("a", 0), ("b", 3000))
    )
    again = over_tcp(second, handshake=False, first_seq=first_seq)
    run = analyze([*over_tcp(first), *again, Tcp().segment(60_000, CALLER, 0, flags="A")])
    assert run.calls.select("final_status", "srd_ms").rows() == [(486, 10)] * 2


def test_a_segment_that_tcp_resends_after_seconds_is_no_new_connection(analyze):
    invite, answer, ack = Leg(transport="TCP").play("INVITE 0, 486 3100")
    tcp = Tcp()
    sent = [
        *tcp.handshake(0),
        tcp.send(0, CALLER, invite.payload),
        tcp.segment(3000, CALLER, 1000, invite.payload),
    ]
    run = analyze([*sent, tcp.send(3100, DUT, answer.payload), tcp.send(3101, CALLER, ack.payload)])
    assert_has(run.summary["sip"], messages=3, retransmissions=0)


@both_families
@pytest.mark.parametrize("link", ["bsd-loopback", "bsd-loopback-big-endian", "openbsd-loopback"])
def test_a_filter_on_another_systems_loopback(analyze, ends, link):
    run = analyze(frames(traffic(ends), link), filter="udp port 5060")
    assert_signalling(run, ends)
    assert run.streams.is_empty()


def test_a_filter_on_broadcasts_beside_a_foreign_interface(analyze):
    capture = pcapng([*signalling(), Frame(5, bytes(40), 189)], Interface(), Interface(189))
    assert_signalling(analyze(capture, filter=f"host {DUT.address} and not ip broadcast"))


def block(kind, body):
    body += bytes(-len(body) % 4)
    return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)


def test_obsolete_blocks_count_their_drops(analyze):
    drops = [2, 0xFFFF, 3]
    sent = zip(frames(Leg().play("INVITE 0, 486 10")), drops, strict=True)
    blocks = [
        block(2, struct.pack("<2H4I", 0, n, 400_000, 0, len(f.data), len(f.data)) + f.data) for f, n in sent
    ]
    assert analyze(pcapng([]) + b"".join(blocks)).summary["capture"]["drops"] == 5


def test_simple_blocks_have_no_times_and_give_no_delays(analyze):
    run = analyze(
        pcapng([]) + b"".join(block(3, struct.pack("<I", len(f.data)) + f.data) for f in frames(traffic()))
    )
    assert run.calls.select("outcome", "srd_ms", "sdt_s").rows() == [
        ("answered", None, None),
        ("rejected", None, None),
    ]
    assert run.streams["max_delta_ms"].to_list() == [None, None]
    assert "no_times" in warnings(run)
