"""dpkt, reading the sample captures on its own, gets the engine's counts and jitter."""

import json

import pytest
from builder.running import assert_has, counted
from dpkt_decoder import decode, stream_figures

import sipcap

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["proxy_steps", "register_storm", "media_steps"])
def test_sample(samples, name):
    path = samples / f"{name}.pcap.xz"
    dut_address = json.loads((samples / f"{name}.json").read_text())["dut"].partition(":")[0]
    run, decoded = sipcap.analyze(path), decode(path, dut_address)

    sip = run.summary["sip"]
    assert run.summary["capture"]["packets"] == decoded.packets
    assert counted(sip["requests"]) == decoded.requests
    assert counted(sip["responses"]) == decoded.responses
    copies = {key: count for key, count in decoded.copies.items() if key[0] != "ACK"}
    assert run.transactions.height == len(copies)
    assert sip["retransmissions"] == sum(copies.values()) - len(copies)
    assert set(run.calls["call_id"]) == {call_id for method, _, _, call_id, _ in copies if method == "INVITE"}
    assert run.calls["call_id"].is_unique().all()

    streams = {
        (row["call_id"], (row["src"], row["src_port"]), (row["dst"], row["dst_port"]), row["ssrc"]): row
        for row in run.streams.to_dicts()
    }
    assert streams.keys() == decoded.arrivals.keys()
    assert bool(streams) == (name == "media_steps")
    for key, arrivals in decoded.arrivals.items():
        assert_has(streams[key], **stream_figures(arrivals))
