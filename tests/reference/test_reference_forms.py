"""One test's traffic, saved in 56 ways, always gives the same calls and streams."""

import json

import pytest
from builder.running import assert_has, only

import sipcap

FORMS = """
    plain big-endian nanosecond pcapng pcapng-big-endian pcapng-named-pcap pcapng-two-interfaces
    pcapng-two-sections gzip xz bzip2 zstd lz4 rtp-headers-only frame-check-sequence vlan qinq linux-cooked
    linux-cooked-v2 raw-ip bsd-loopback mpls pppoe ip-in-ip gre erspan-2 erspan-3 vxlan geneve gtp-u tzsp hep3
    ipv6 ipv6-fragments fragments fragments-last-first mirrored-twice mirrored-before-and-after-router
    other-traffic other-port compact-headers header-case-and-spaces folded-headers vias-on-one-line
    latin-1-display-name multipart-body tcp tcp-split tcp-joined-midway tcp-segments-resent tcp-out-of-order
    tcp-segmentation-offload websocket sctp rotated one-tap-a-direction
"""


@pytest.fixture(scope="module")
def expected(reference_captures):
    return json.loads((reference_captures / "forms" / "expected.json").read_text())


def test_no_form_is_left_out(expected):
    assert set(FORMS.split()) == set(expected["forms"])


@pytest.mark.parametrize("name", FORMS.split())
def test_form(reference_captures, expected, name):
    form = expected["forms"][name]
    truth = expected["truths"][form["truth"]]
    run = sipcap.analyze([reference_captures / "forms" / file for file in form["files"]])
    assert (run.calls.height, run.streams.height) == (len(truth["calls"]), len(truth["streams"]))
    for call in truth["calls"]:
        # Where a message is cut up, its pieces are some microseconds apart.
        assert_has(only(run.calls, call_id=call["call_id"]), 0.1, **call)
    for stream in truth["streams"]:
        found = only(run.streams, ssrc=stream["ssrc"])
        assert_has(found, duplicates=0, **stream)
        assert found["call_id"] in run.calls["call_id"]
