"""Captures from other projects agree with tshark, except where the tables here say why not."""

import functools
import json

import pytest
from builder.running import assert_has, counted, only, warnings

import sipcap

FILES = """
    aaa.pcap amr-duplicates.pcap cancel.pcap dtmf-rfc4733.cap dtmf-without-signalling.pcap fax-t38.pcap
    g711.pcap g722.pcap g729-sequence-restart.rtp gre-ethernet.pcapng gtp-ipv6-volte.pcap h263-loopback.pcap
    hep3.pcap home-gateway-call.pcap http-on-port-5060.pcap ipip-tcp.pcap ipv6-fragments-forking.pcap
    nonstandard-port.pcap opus.pcap pppoe-dtmf-info.pcap rtp-mixed.pcapng sctp.pcap sipp-g711a.pcap
    sipp-same-ssrc-latin1.pcap sipp-sll.pcap srtp-g722.pcap stun-dtls-srtp.pcapng tcp-segmented.pcap tls.pcap
    udp-missing-fragment.pcap volte-esp-null.pcapng volte-gtp.pcapng vowifi-one-direction.pcap websocket.pcap
"""

# Requests and responses, where tshark's counts are not the right ones.
SIP = {
    # tshark cannot read HEP.
    "hep3.pcap": ({"INVITE": 1, "OPTIONS": 1, "PUBLISH": 1}, {"100": 1, "407": 1, "200": 1}),
    # tshark counts a message again on each interface that saw it.
    "fax-t38.pcap": (
        {"INVITE": 12, "ACK": 12, "BYE": 3, "OPTIONS": 6}, {"100": 12, "180": 3, "200": 18, "488": 3},
    ),
    "volte-gtp.pcapng": ({"INVITE": 6, "ACK": 5, "OPTIONS": 2}, {"100": 6, "200": 8}),
    # The same; 40 messages differ, and one INVITE is truly resent twice, 0.5 s and 1.5 s later.
    "volte-esp-null.pcapng": (
        {"INVITE": 10, "ACK": 6, "CANCEL": 1, "OPTIONS": 2}, {"100": 7, "180": 6, "200": 9, "487": 1},
    ),
}  # fmt: skip


def distinct(packets, lost, max_delta_ms):
    return {"packets": packets, "lost": lost, "max_delta_ms": max_delta_ms}


def jitter(mean, peak):
    return {"mean_jitter_ms": mean, "max_jitter_ms": peak}


# The mean after a restart depends on whether the estimate starts afresh, which RFC 3550 leaves open.
UNCHECKED = object()

# By SSRC and source port. Figures are RFC 3550's, worked out from tshark's per-packet fields.
STREAMS = {
    # Packets captured two or three times. AMR's silences, which the timestamps show, are no delay.
    (2250933460, 50056): distinct(27, 0, 31.197) | jitter(1.796, 2.896),
    (2250933460, 31238): distinct(27, 0, 32.189) | jitter(1.992, 3.002),
    (1260360952, 50016): distinct(27, 0, 36.320) | jitter(2.575, 5.009),
    (1260360952, 31226): distinct(27, 0, 37.035) | jitter(2.623, 5.083),
    (1110912931, 50014): distinct(74, 0, 36.218) | jitter(4.342, 7.155),
    (1110912931, 30346): distinct(74, 0, 36.574) | jitter(4.426, 7.301),
    (2733151, 1244): distinct(101, 0, 36.277) | jitter(7.980, 13.395),
    (2733151, 30328): distinct(101, 0, 36.790) | jitter(8.296, 14.359),
    (2470149, 1128): distinct(526, 11, 734.721),
    (6366723, 1130): distinct(264, 3, 220.243),
    (1086436626, 1132): distinct(59, 1, 40.040),
    (1075695878, 1134): distinct(120, 1, 73.957),
    # tshark lets telephone events disturb jitter.
    (1460780932, 4376): jitter(0.009, 0.015) | {"dtmf_events": 7},
    (886054166, 4000): jitter(3.850, 6.775),
    # T.38 was offered and refused with 488, so what tshark takes for it is still RTP: the raw payloads hold
    # every sequence number from 0 to 3847. Delta and jitter are tshark's with SDP off and the port forced.
    (246353583, 15580): {"packets": 3848, "lost": 0, "max_delta_ms": 173.431, **jitter(UNCHECKED, 15.523)},
    # tshark leaves marker packets out of its mean. Frames are 100 ms apart, and one is 224 ms late.
    (1417866464, 57128): jitter(17.659, 32.186) | {"max_delta_ms": 244.072},
    # Frames are 63 to 78 ms apart by their timestamps, and none is late.
    (5702, 6000): jitter(0.844, 1.431) | {"max_delta_ms": 20},
    (548288517, 12720): jitter(12.540, 24.327),
    # The sender restarts its timestamps, or those and its sequence numbers, which is not jitter.
    (400097588, 16756): {"max_delta_ms": 286.074, **jitter(UNCHECKED, 15.333)},
    (1234522065, 61390): {"lost": 0, "restarts": 2, "max_delta_ms": 25.005, "max_gap_ms": 30.228}
    | jitter(UNCHECKED, 1.822),
}

# tshark merges five calls' streams here, so it has a test of its own.
SAME_SSRC = "sipp-same-ssrc-latin1.pcap"

WARNINGS = {
    "tls.pcap": "encrypted",
    "vowifi-one-direction.pcap": "one_direction",
    "udp-missing-fragment.pcap": "missing_fragments",
    "http-on-port-5060.pcap": "no_sip",
    "amr-duplicates.pcap": "duplicate_packets",
    "fax-t38.pcap": "duplicate_packets",
    "volte-gtp.pcapng": "duplicate_packets",
}

OUTCOMES = {
    "cancel.pcap": {"cancelled": 1},
    "sctp.pcap": {"rejected": 1},
    "ipip-tcp.pcap": {"answered": 1},
    "ipv6-fragments-forking.pcap": {"answered": 1},
    "g711.pcap": {"answered": 2},
    "sipp-sll.pcap": {"answered": 5},
    "nonstandard-port.pcap": {"incomplete": 1},
    "udp-missing-fragment.pcap": {},
}


@pytest.fixture(scope="module")
def tshark_figures(reference_captures):
    entries = json.loads((reference_captures / "public" / "expected.json").read_text())
    return {entry["file"]: entry for entry in entries}


@pytest.fixture(scope="module")
def analysed(reference_captures):
    return functools.cache(lambda file: sipcap.analyze(reference_captures / "public" / file))


def test_no_file_is_left_out(tshark_figures):
    assert set(FILES.split()) == set(tshark_figures)


@pytest.mark.parametrize("file", FILES.split())
def test_signalling(analysed, tshark_figures, file):
    run, entry = analysed(file), tshark_figures[file]
    requests, responses = SIP.get(file, (entry["requests"], entry["responses"]))
    sip = run.summary["sip"]
    assert run.summary["capture"]["packets"] == entry["packets"]
    assert (counted(sip["requests"]), counted(sip["responses"])) == (requests, responses)
    assert sip["messages"] == sum(requests.values()) + sum(responses.values())
    call_ids = run.transactions.filter(method="INVITE")["call_id"].n_unique()
    assert call_ids == (1 if file == "hep3.pcap" else entry["invite_call_ids"])


def assert_stream(run, stream):
    found = only(
        run.streams, **{name: stream[name] for name in ("src", "src_port", "dst", "dst_port", "ssrc")}
    )
    expected = {
        name: stream[name] for name in ("packets", "lost", "max_delta_ms", "mean_jitter_ms", "max_jitter_ms")
    }
    expected |= STREAMS.get((stream["ssrc"], stream["src_port"]), {})
    if stream["max_jitter_ms"] == 0:  # tshark's way to say that it knows no clock rate.
        expected |= jitter(None, None)
    assert_has(found, 0.01, **{name: value for name, value in expected.items() if value is not UNCHECKED})


@pytest.mark.parametrize("file", sorted(set(FILES.split()) - {SAME_SSRC}))
def test_media(analysed, tshark_figures, file):
    run, streams = analysed(file), tshark_figures[file]["rtp_streams"]
    assert run.streams.height == len(streams)
    for stream in streams:
        assert_stream(run, stream)
    if tshark_figures[file]["invite_call_ids"]:
        assert run.streams["call_id"].null_count() == 0


def test_five_calls_with_the_same_ports_and_ssrc(analysed, tshark_figures):
    run = analysed(SAME_SSRC)
    merged = run.streams.filter(src="127.0.1.1")
    assert merged.select("packets", "lost", "duplicates").rows() == [(150, 0, 0)] * 5
    assert merged["call_id"].to_list() == run.calls["call_id"].to_list()
    assert run.streams.height == 10
    for stream in tshark_figures[SAME_SSRC]["rtp_streams"]:
        if stream["src"] != "127.0.1.1":
            assert_stream(run, stream)


@pytest.mark.parametrize(("file", "code"), WARNINGS.items())
def test_warning(analysed, file, code):
    assert code in warnings(analysed(file))


@pytest.mark.parametrize("file", OUTCOMES)
def test_outcomes(analysed, file):
    assert counted(analysed(file).summary["calls"]["outcomes"]) == OUTCOMES[file]
