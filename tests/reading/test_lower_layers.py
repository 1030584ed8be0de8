"""Links, tunnels, IP fragments and a mirror port's copies."""

import random
from dataclasses import replace

import pytest
from builder import (
    CALLER,
    DUT,
    LINKS,
    TUNNELS,
    Frame,
    Leg,
    Packet,
    fragments,
    frames,
    hep,
    packets,
    tunnelled,
)
from builder.links import ether
from builder.running import assert_has, only, warnings
from known_traffic import IPV4, IPV6, assert_signalling, assert_traffic, media, signalling, traffic
from scapy.layers.inet import ICMP, IP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt

both_families = pytest.mark.parametrize("ends", [IPV4, IPV6], ids=["ipv4", "ipv6"])


@pytest.mark.mostly_slow
@both_families
@pytest.mark.parametrize("link", LINKS)
def test_link(analyze, link, ends):
    assert_traffic(analyze(frames(traffic(ends), link)), ends)


@pytest.mark.mostly_slow
@both_families
@pytest.mark.parametrize("tunnel", TUNNELS)
def test_tunnel_gives_the_inner_addresses(analyze, tunnel, ends):
    assert_traffic(analyze(tunnelled(traffic(ends), tunnel)), ends)


def test_tunnel_within_a_mirror_session(analyze):
    assert_traffic(analyze(frames(tunnelled(tunnelled(traffic(), "gtp-u"), "erspan-2"), "vlan")))


@both_families
def test_hep(analyze, ends):
    assert_signalling(analyze([hep(message) for message in signalling(ends)]), ends)


def test_any_port(analyze):
    ends = (CALLER.at(41234), DUT.at(17777))
    assert_traffic(analyze(traffic(ends)), ends)


def test_ipv6_extension_header(analyze):
    def extended(packet):
        plain = IPv6(packet.data)
        header = IPv6(src=plain.src, dst=plain.dst) / IPv6ExtHdrDestOpt(nh=17)
        return Packet(packet.ms, bytes(header / packet.data[40:]))

    assert_traffic(analyze([extended(packet) for packet in packets(traffic(IPV6))]), IPV6)


@both_families
@pytest.mark.parametrize("seed", range(4))
def test_fragments_of_any_size_in_any_order(analyze, ends, seed):
    chance, sent = random.Random(seed), []
    for message in signalling(ends):
        pieces = fragments(message, 8 * chance.randint(2, 20))
        sent += chance.sample(pieces, len(pieces))
    run = analyze(sent)
    assert_signalling(run, ends)
    assert "missing_fragments" not in warnings(run)


@both_families
def test_a_large_invite_whose_last_fragment_comes_first(analyze, ends):
    invite, *rest = Leg("call", *ends, headers=("Subject: " + "x" * 1750,)).play("INVITE 0, 200 100")
    first, last = fragments(invite, 1232)
    run = analyze([last, replace(first, ms=10), *rest])
    assert_has(only(run.calls), outcome="answered", srd_ms=100)  # from the first bit, RFC 6076 4.3


@pytest.mark.parametrize("fragmented", ["outer", "inner"])
def test_fragments_and_tunnels_together(analyze, fragmented):
    def cut(items):
        return [piece for item in items for piece in fragments(item, 128)]

    sent = cut(tunnelled(traffic(), "vxlan")) if fragmented == "outer" else tunnelled(cut(traffic()), "vxlan")
    assert_traffic(analyze(sent))


@both_families
def test_a_port_filter_dropped_the_later_fragment(analyze, ends):
    invite, *rest = Leg("call", *ends, offer=b"a=x\r\n" * 400).play("INVITE 0, 180 100, 200 200")
    run = analyze([fragments(invite, 1232)[0], *rest])
    assert "filter" in warnings(run)["missing_fragments"]
    assert run.summary["sip"]["messages"] == 3
    assert run.summary["calls"]["srd_ms"]["count"] == 0


def routed(packet):
    header = IP(packet.data)
    header.ttl -= 1
    del header.chksum
    return frames([Packet(packet.ms, bytes(header))], "vlan")[0]


@pytest.mark.parametrize(
    "copy",
    [lambda packet: packet, routed, lambda packet: tunnelled([packet], "gtp-u")[0]],
    ids=["identical", "after-a-router", "in-a-tunnel"],
)
def test_mirror_copies_go_and_a_true_retransmission_stays(analyze, copy):
    resent = Leg("resent", start=2000).play("INVITE 0, again 500, 200 540")
    originals = packets([*resent, *traffic()])
    run = analyze(originals + [replace(copy(packet), ms=packet.ms + 0.05) for packet in originals])
    assert run.calls["retransmissions"].to_list() == [0, 0, 1]
    assert_has(run.summary["sip"], messages=13, retransmissions=1, response_retransmissions=0)
    assert run.streams.select("packets", "lost", "duplicates").rows() == [(19, 1, 0), (20, 0, 0)]
    assert run.summary["capture"]["duplicates"] == len(originals)
    assert "duplicate_packets" in warnings(run)


@both_families
def test_a_byte_identical_retransmission_is_no_mirror_copy(analyze, ends):
    invite, *rest = packets(Leg("call", *ends).play("INVITE 0, 200 540"))
    run = analyze([invite, replace(invite, ms=500), *rest])
    assert only(run.calls)["retransmissions"] == 1
    assert run.summary["capture"]["duplicates"] == 0


def test_mirrored_fragments(analyze):
    pieces = [piece for message in signalling() for piece in fragments(message, 128)]
    run = analyze(pieces + [replace(piece, ms=piece.ms + 0.05) for piece in pieces])
    assert_signalling(run)
    assert "missing_fragments" not in warnings(run)


def test_messages_quoted_in_icmp_errors_are_not_counted(analyze):
    error = IP(src=DUT.address, dst=CALLER.address) / ICMP(type=3, code=3)
    quoted = [Packet(p.ms + 200, bytes(error / p.data)) for p in packets(signalling() + media()[:5])]
    assert_traffic(analyze(traffic() + quoted))


def test_undecodable_packets_are_counted_by_reason(analyze):
    others = [Frame(700, bytes(ether(0x88CC)) + bytes(46)), Frame(701, bytes(ether(0x0800)) + b"\x45\x00")]
    run = analyze(traffic() + others)
    assert_traffic(run)
    assert sorted(count for count in run.summary["capture"]["skipped"].values() if count) == [1, 1]
