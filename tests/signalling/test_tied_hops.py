"""Hops with as many attempts, begun at the same moment, give one answer on every run."""

import pytest
from builder import Endpoint, Leg, pcap
from builder.bulk import bulk_frames

import sipcap

GENERATOR, BUSY, OTHER = (Endpoint(f"192.0.2.{host}", 5060) for host in (50, 60, 70))
CALL = "INVITE 0, 180 5, 200 20, BYE 500, 200 506"


@pytest.mark.parametrize("script", [CALL, "REGISTER 0, 200 5"], ids=["of-one-kind", "of-two-kinds"])
def test_a_tie_between_two_senders_goes_to_calls_and_then_to_the_host_seen_first(tmp_path, script):
    """What the DUT itself calls is a callee, so the second receiver's role hangs on its main sender."""
    legs = [(Leg(f"a{n}", GENERATOR, BUSY, start=100 * n, caller=f"1{n}"), CALL) for n in range(200)]
    for n in range(60):
        start = 300 * n + 30
        legs.append((Leg(f"b{n}", GENERATOR, OTHER, start=start, caller=f"2{n}", callee=f"3{n}"), CALL))
        legs.append((Leg(f"c{n}", BUSY, OTHER, start=start, caller=f"4{n}", callee=f"5{n}"), script))
    capture = tmp_path / "tie.pcap"
    capture.write_bytes(pcap(bulk_frames([message for leg, played in legs for message in leg.play(played)])))
    for _ in range(10):
        assert sipcap.analyze(capture).summary["dut"] == ["192.0.2.60:5060", "192.0.2.70:5060"]
