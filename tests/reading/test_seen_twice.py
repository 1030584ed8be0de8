"""One packet captured more than once: around NAT, on two hosts, or on the wire and by an agent."""

from dataclasses import replace

import pytest
from builder import CALLEE, CALLER, DUT, Endpoint, Leg, Packet, audio, hep, over_tcp, packets, pcap, sdp
from builder.bulk import bulk_frames
from builder.routers import routed
from builder.running import assert_has, cli, only, warnings
from known_traffic import IPV4, IPV6, assert_signalling, assert_traffic, media, signalling, traffic
from scapy.layers.inet import IP
from scapy.layers.inet6 import IPv6

import sipcap

SCRIPT = "INVITE 0, 180 12, 200 30, BYE 1000, 200 1002"


def outside(container, host, ports=None):
    """Turns a container's endpoints into those that the world sees."""
    return lambda end: (
        Endpoint(host, (ports or {}).get(end.port, end.port)) if end.address == container else end
    )


def on_the_host(sent, container, translate, far=None):
    """Each packet on both sides of a container's NAT. `far` is how the container sees others."""
    seen = []
    for packet in packets(sent):
        if (IPv6 if packet.is_ipv6 else IP)(packet.data).src == container:
            seen += [routed(packet, later_ms=0, dst=far), routed(routed(packet, later_ms=0), src=translate)]
        else:
            seen += [routed(packet, later_ms=0, dst=translate), routed(routed(packet, later_ms=0), src=far)]
    return seen


@pytest.mark.parametrize("ends", [IPV4, IPV6], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("inside", [0, 1], ids=["generator", "dut"])
def test_a_container_behind_nat_counts_once_between_its_real_ends(analyze, ends, inside):
    container, host = ends[inside].address, "2001:db8:f::9" if ends is IPV6 else "198.51.100.9"
    run = analyze(on_the_host(traffic(ends), container, outside(container, host)))
    assert_traffic(run, ends)
    assert run.summary["capture"]["aliases"] == [{"address": host, "read_as": container, "given": False}]
    assert host in warnings(run)["address_translation"]
    assert "address translation" in warnings(run)["duplicate_packets"]


@pytest.mark.parametrize("transport", ["UDP", "TCP"])
def test_a_node_port_that_translates_both_addresses_and_ports(analyze, transport):
    sent = signalling(transport=transport)
    sent = [*(over_tcp(sent, size=200) if transport == "TCP" else sent), *media()]
    published = outside(DUT.address, "198.51.100.9", {5060: 30060, 6000: 31000})
    gateway = outside(CALLER.address, "10.244.1.1", {5060: 23376, 4000: 23377})
    run = analyze(on_the_host(sent, DUT.address, published, gateway), dut="198.51.100.9:30060")
    assert_traffic(run)
    assert run.summary["dut"] == [str(DUT)]


def test_pods_behind_one_service_stay_apart(analyze):
    sent, pods = [], [Endpoint("10.244.1.7", 5060), Endpoint("10.244.1.8", 5060)]
    for n, pod in enumerate(pods * 3):
        leg = Leg(f"c{n}", CALLER.at(6000 + n), pod, start=100 * n).play(SCRIPT)
        sent += on_the_host(leg, pod.address, outside(pod.address, "10.96.0.10"))
    run = analyze(sent)
    assert run.calls["dst"].to_list() == [pod.address for pod in pods] * 3
    assert run.summary["sip"]["messages"] == 36


def test_a_retransmission_through_nat_is_still_one(analyze):
    leg = Leg().play("INVITE 0, again 500, 200 600")
    run = analyze(on_the_host(leg, DUT.address, outside(DUT.address, "198.51.100.9")))
    assert_has(run.summary["sip"], messages=4, retransmissions=1)


def test_a_relay_in_a_container_keeps_both_its_streams(analyze):
    near, far, inward, outward = CALLER.at(4000), CALLEE.at(6000), DUT.at(7000), DUT.at(7002)
    leg = Leg(offer=sdp(near), answer=sdp(inward)).play(SCRIPT)
    sent = [*leg, *leg.onward(offer=sdp(outward), answer=sdp(far))]
    sent += [*audio(100, near, inward, 20), *audio(100.2, outward, far, 20)]
    run = analyze(on_the_host(sent, DUT.address, outside(DUT.address, "198.51.100.9")))
    assert run.streams.select("packets", "from_dut").rows() == [(20, False), (20, True)]
    assert_has(only(run.calls), legs=2, tolerance=0.1, dut_delay_ms=3)


def test_dockers_proxy_in_user_space(analyze):
    client, published = Endpoint("127.0.0.1", 5061), Endpoint("127.0.0.1", 5060)
    inner = {client: Endpoint("172.17.0.1", 40000), published: Endpoint("172.17.0.2", 5060)}
    leg = Leg("call", client, published).play(SCRIPT)
    again = [
        replace(m, ms=m.ms + (-0.2 if m.status else 0.2), src=inner[m.src], dst=inner[m.dst]) for m in leg
    ]
    run = analyze([*leg, *again])
    assert run.summary["sip"]["messages"] == 6
    assert_has(only(run.calls), outcome="answered", legs=1, dst="172.17.0.2")


def test_one_request_sent_to_two_servers_is_no_translation(analyze):
    invite, *_ = Leg().play("INVITE 0")
    run = analyze([invite, replace(invite, ms=0.1, dst=CALLEE)])
    assert run.summary["sip"]["messages"] == 2
    assert run.summary["capture"]["aliases"] == []


def test_alias_chooses_the_name_or_turns_the_search_off(analyze):
    host = "198.51.100.9"
    seen = on_the_host(traffic(), DUT.address, outside(DUT.address, host))
    run = analyze(seen, alias={DUT.address: host})
    assert (run.summary["dut"], run.summary["sip"]["messages"]) == ([f"{host}:5060"], 9)
    assert run.streams.select("call_id", "packets").rows() == [("answered", 19), ("answered", 20)]
    assert "address_translation" not in warnings(run)
    assert analyze(seen, alias="none").summary["sip"]["messages"] == 18


@pytest.mark.slow
def test_aliases_chain_and_survive_saving(analyze, tmp_path):
    run = analyze(signalling(), alias=[f"{DUT.address}=10.0.0.1", "10.0.0.1=10.0.0.2"])
    run.save(tmp_path / "out")
    again = sipcap.analyze(tmp_path / "out", dut=DUT.address).summary
    assert (again["dut"], again["capture"]) == (["10.0.0.2:5060"], run.summary["capture"])


@pytest.mark.parametrize("text", ["192.0.2.1", "192.0.2.1:5060=192.0.2.2", "a=b"])
def test_a_bad_alias_is_refused(save, text):
    done = cli("analyze", save(signalling()), "--alias", text)
    assert done.returncode == 2
    assert "is not two addresses" in done.stderr


def two_hosts(ends, ahead_ms, one_way_ms=1):
    """The generator's capture, and the DUT's with its leg to the callee, which takes 4 ms to ring."""
    near, far, callee = [], [], Endpoint(ends[1].address + "9", 5060)
    for n in range(5):
        voice = ends[0].at(4000 + 2 * n), ends[1].at(6000 + 2 * n)
        leg = Leg(f"c{n}", *ends, start=300 * n, offer=sdp(voice[0]), answer=sdp(voice[1])).play(SCRIPT)
        far += packets(leg.onward(callee, forward_ms=4, back_ms=4))
        for item in [*leg, *audio(300 * n + 40, *voice, 10)]:
            near += packets([item])
            far.append(
                replace(
                    near[-1],
                    ms=item.ms + (one_way_ms if item.src.address == ends[0].address else -one_way_ms),
                )
            )
    return near, [Packet(packet.ms + ahead_ms, packet.data) for packet in far]


@pytest.mark.slow
@pytest.mark.parametrize("ends", [IPV4, IPV6], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("ahead_ms", [40, -350, 7_200_000])
def test_two_hosts_whose_clocks_differ(save, ends, ahead_ms):
    near, far = two_hosts(ends, ahead_ms)
    run = sipcap.analyze([save(far, "a"), save(near, "b")])
    assert_has(run.summary["sip"], messages=60, retransmissions=0)
    assert run.calls.select("srd_ms", "callee_delay_ms").rows() == [pytest.approx((12, 4), abs=0.01)] * 5
    assert run.streams["packets"].to_list() == [10] * 5
    (offset,) = run.summary["capture"]["clock_offsets"]
    assert offset["ahead_s"] == pytest.approx(ahead_ms / 1000, abs=0.0011)
    assert "clock_offset" in warnings(run)
    assert len(run.packets("c1")) >= 22


def test_two_hosts_merged_into_one_file(analyze):
    near, far = two_hosts(IPV4, 1500)
    run = analyze([*near, *far])
    assert_has(run.summary["sip"], messages=60, retransmissions=0)
    assert run.calls["srd_ms"].to_list() == pytest.approx([12] * 5)
    assert run.streams["packets"].to_list() == [10] * 5
    assert "a file of its own" in warnings(run)["clock_offset"]


@pytest.mark.parametrize("ends", [IPV4, IPV6], ids=["ipv4", "ipv6"])
def test_retransmissions_in_the_next_file_are_no_second_clock(save, ends):
    sent = [
        m for n in range(20) for m in Leg(f"c{n}", *ends, start=10 * n).play("INVITE 0, again 500, 486 600")
    ]
    files = [save(pcap([m for m in sent if (m.ms < 400) == first])) for first in (True, False)]
    run = sipcap.analyze(files)
    assert (run.summary["sip"]["retransmissions"], run.summary["capture"]["clock_offsets"]) == (20, [])


@pytest.mark.parametrize("transport", ["UDP", "TCP"])
@pytest.mark.parametrize(
    ("report_ms", "ahead_ms"), [(0.3, 0), (-0.3, 0), (700, 0), (0.3, 5000), (-0.3, -350)]
)
@pytest.mark.mostly_slow
def test_an_agent_beside_the_wire(analyze, transport, report_ms, ahead_ms):
    """The agent gives the caller's port as in the Via. Only it sees the second call, as if over TLS."""
    real = CALLER.at(50753)
    legs = [
        Leg(name, start=start, transport=transport).play(SCRIPT) for name, start in (("a", 0), ("b", 3000))
    ]
    wire = [replace(m, **{"dst" if m.status else "src": real}) for m in legs[0]]
    reports = [replace(hep(replace(m, ms=m.ms + ahead_ms)), ms=m.ms + report_ms) for leg in legs for m in leg]
    run = analyze([*(over_tcp(wire) if transport == "TCP" else wire), *reports])
    assert_has(run.summary["sip"], messages=12, retransmissions=0)
    assert run.calls.select("outcome", "srd_ms").rows() == [("answered", pytest.approx(12, abs=0.01))] * 2
    assert (run.calls["start"][1] - run.calls["start"][0]).total_seconds() == pytest.approx(3, abs=0.001)


def test_an_overloaded_server_that_repeats_itself_over_ipv6_is_no_mirror(analyze):
    sent = []
    for n in range(60):
        leg = Leg(f"c{n}", *IPV6, start=50 * n).play("REGISTER 0, 200 5")
        sent += [*leg, *(replace(leg.messages[1], ms=50 * n + ms) for ms in (6, 7, 20) if n >= 10)]
    summary = analyze(bulk_frames(sent)).summary
    assert (summary["sip"]["responses"], summary["capture"]["duplicates"]) == ({"200": 210}, 0)


def test_a_mirror_that_doubles_ipv6_is_still_found(analyze):
    once = packets(signalling(IPV6))
    assert_signalling(analyze([*once, *(replace(p, ms=p.ms + 0.05) for p in once)]), IPV6)
