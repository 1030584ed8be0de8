"""Loss, jitter, gaps, RTCP and MOS of one stream, against RFC 3550 and G.107 worked by hand."""

from dataclasses import replace

import pytest
from builder import Rtp, audio, receiver_report, sdp, sender_report
from builder.running import assert_has, only
from media_call import FAR, NEAR, call, stream_of

EVENTS = ("0 101", "rtpmap:101 telephone-event/8000")
MARKER = {"marker": True}
EVENT = {"payload_type": 101, "body": b"\x05\x0a\x00\xa0"}
COMFORT_NOISE = {"payload_type": 13, "body": b"\x40"}


def rtp(ms, seq, timestamp, fields=None):
    return Rtp(1000 + ms, NEAR, FAR, seq, timestamp, **fields or {})


@pytest.mark.parametrize(
    ("arrivals", "expected"),
    [
        pytest.param(
            [(0, 1, 0), (20, 2, 160), (60, 4, 480), (65, 3, 320)],
            {"reordered": 1, "max_delta_ms": 40, "max_jitter_ms": 25 / 16, "mean_jitter_ms": 25 / 16 / 3},
            id="late-packet",
        ),
        pytest.param(
            [(0, 1, 0), (20, 2, 160), (40, 3, 320), (556, 4, 4320, MARKER), (576, 5, 4480)],
            {"max_delta_ms": 20, "max_gap_ms": 516, "max_jitter_ms": 1},
            id="silence-before-a-marker",
        ),
        pytest.param(
            [(20 * n + 400 * (n > 5), n + 1, 160 * n, *[MARKER] * (n == 6)) for n in range(9)],
            {"max_delta_ms": 420, "max_gap_ms": 420},
            id="stall-before-a-marker",
        ),
        pytest.param(
            [(0, 1, 0), (20, 2, 160), (40, 3, 320, EVENT | MARKER), (60, 4, 320, EVENT), (80, 5, 320, EVENT),
             (100, 6, 800), (120, 7, 960)],
            {"max_delta_ms": 20, "max_jitter_ms": 0, "dtmf_events": 1, "codec": "PCMU"},
            id="telephone-event",
        ),
        pytest.param(
            [(0, 1, 0), (20, 2, 160), (40, 3, 320), (240, 4, 1920, COMFORT_NOISE), (940, 5, 7520),
             (960, 6, 7680)],
            {"max_delta_ms": 20, "max_gap_ms": 700, "max_jitter_ms": 0, "codec": "PCMU"},
            id="comfort-noise",
        ),
    ],
)  # fmt: skip
def test_short_stream(analyze, arrivals, expected):
    run = analyze([*call(*EVENTS), *(rtp(*arrival) for arrival in arrivals)])
    assert_has(stream_of(run), packets=len(arrivals), lost=0, **expected)


@pytest.mark.parametrize(
    ("order", "lost", "reordered", "duplicates"),
    [
        ([1, 0, 2, 4, 3, 5], 0, 2, 0),
        ([0, 1, 2, 4, 3, 5], 0, 1, 0),
        ([0, 1, 2, 5, 6, 7], 2, 0, 0),
        ([0, 1, 2, 2, 4, 5], 1, 0, 1),
        ([65533, 65534, 65535, 65536, 65537, 65538], 0, 0, 0),
        ([65533, 65534, 65536, 65535, 65537, 65539], 1, 1, 0),
    ],
    ids=["first-is-late", "one-late", "hole", "duplicate-hides-no-loss", "wrap", "late-across-the-wrap"],
)
def test_sequence_numbers(analyze, order, lost, reordered, duplicates):
    run = analyze([*call(), *(rtp(20 * n, seq, 160 * seq) for n, seq in enumerate(order))])
    assert_has(stream_of(run), packets=6, lost=lost, reordered=reordered, duplicates=duplicates, restarts=0)


def test_loss_raises_the_largest_delta_and_not_jitter(analyze):
    sent = audio(1000, NEAR, FAR, 100, timestamp=2**32 - 8000)
    run = analyze([*call(), *sent[:40], *sent[44:], *audio(1000, FAR, NEAR, 100, ssrc=2)])
    assert_has(stream_of(run), packets=96, lost=4, loss_pct=4, max_delta_ms=100, max_jitter_ms=0)
    assert_has(only(run.calls), loss_pct=4, max_delta_ms=100, audio="both")
    assert_has(run.summary["media"], streams=2, packets=196, lost=4, loss_pct=2)


def test_one_wild_sequence_number_is_not_loss(analyze):
    run = analyze([*call(), *audio(1000, NEAR, FAR), rtp(510, 30_000, 20_080)])
    assert_has(stream_of(run), lost=0, restarts=0)


def test_jitter_converges_on_a_steady_wobble(analyze):
    sent = [replace(packet, ms=packet.ms + 4 * (packet.seq % 2)) for packet in audio(1000, NEAR, FAR, 101)]
    estimates = [4 * (1 - (15 / 16) ** n) for n in range(1, 101)]
    stream = stream_of(analyze([*call(), *sent]))
    assert_has(stream, max_jitter_ms=estimates[-1], mean_jitter_ms=sum(estimates) / 100, max_delta_ms=24)


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("payload_type", "rtpmap", "codec", "clock_hz"),
    [
        (0, None, "PCMU", 8000),
        (8, None, "PCMA", 8000),
        (9, None, "G722", 8000),
        (18, None, "G729", 8000),
        (6, None, "DVI4", 16000),
        (11, None, "L16", 44100),
        (34, None, "H263", 90000),
        (111, "opus/48000/2", "opus", 48000),
        (96, "H264/90000", "H264", 90000),
    ],
)
def test_clock_rate(analyze, payload_type, rtpmap, codec, clock_hz):
    attributes = [f"rtpmap:{payload_type} {rtpmap}"] if rtpmap else []
    leg = call(str(payload_type), *attributes, kind="video" if clock_hz == 90000 else "audio")
    run = analyze([*leg, *audio(1000, NEAR, FAR, payload_type=payload_type, ticks=clock_hz // 50)])
    assert_has(stream_of(run), call_id="call", codec=codec, clock_hz=clock_hz, max_jitter_ms=0)


def test_a_digit_of_eight_packets_is_neither_loss_nor_jitter(analyze):
    sent = audio(1000, NEAR, FAR)
    for n in range(8):
        body = bytes([5, 0x8A if n >= 5 else 0x0A]) + (160 * min(n + 1, 6)).to_bytes(2)
        fields = {"payload_type": 101, "timestamp": sent[20].timestamp, "marker": n == 0, "body": body}
        sent[20 + n] = replace(sent[20 + n], **fields)
    stream = stream_of(analyze([*call(*EVENTS), *sent]))
    assert_has(stream, packets=50, lost=0, duplicates=0, max_jitter_ms=0, dtmf_events=1)


@pytest.mark.parametrize(("ssrc", "streams", "restarts"), [(0x1111, 1, 1), (0x2222, 2, 0)])
def test_a_source_restarts_after_a_reinvite(analyze, ssrc, streams, restarts):
    leg = call(script="INVITE 0, 200 900, INVITE 2985, 200 2990, BYE 6000, 200 6010")
    after = audio(3000, NEAR, FAR, 100, seq=40_000, timestamp=900_000_000, ssrc=ssrc)
    found = analyze([*leg, *audio(1000, NEAR, FAR, 100), *after]).streams
    assert found["call_id"].to_list() == ["call"] * streams
    totals = found.select("packets", "lost", "restarts", "max_jitter_ms").sum()
    assert_has(only(totals), packets=200, lost=0, restarts=restarts, max_jitter_ms=0)


@pytest.mark.parametrize(
    "held",
    [sdp(NEAR, "0", "sendonly"), sdp(NEAR, "0", "inactive"), sdp(NEAR._replace(address="0.0.0.0"))],
    ids=["sendonly", "inactive", "zero-address"],
)
def test_silence_on_hold_is_a_gap_and_not_a_delay(analyze, held):
    leg = call(script="INVITE 0, 200 900")
    answer = sdp(FAR, "0", "recvonly" if b"sendonly" in held else "inactive")
    leg.ack(1995, leg.respond(1990, 200, leg.request(1985, "INVITE", body=held), body=answer))
    leg.play("INVITE 6980, 200 6990, BYE 9000, 200 9010")
    resumed = audio(7000, FAR, NEAR, seq=1050, timestamp=16000 + 6000 * 8)
    stream = only(analyze([*leg, *audio(1000, FAR, NEAR), *resumed]).streams)
    assert_has(stream, packets=100, lost=0, max_delta_ms=20, max_gap_ms=5020, max_jitter_ms=0)


@pytest.mark.parametrize(
    "fields",
    [
        {"first_byte": 0x82, "body": bytes(8) + b"\xff" * 160},
        {"first_byte": 0x90, "body": b"\xbe\xde\x00\x01\x10\x55\x00\x00" + b"\xff" * 160},
        {"first_byte": 0xA0, "body": b"\xff" * 160 + b"\x00\x00\x00\x04"},
        {"first_byte": 0xA0, "body": bytes(range(80, 250))},
    ],
    ids=["contributing-sources", "extension", "padding", "srtp-hides-the-padding-count"],
)
def test_header_options_and_encrypted_payloads(analyze, fields):
    run = analyze([*call(profile="RTP/SAVP"), *audio(1000, NEAR, FAR, **fields)])
    assert_has(stream_of(run), call_id="call", packets=50, lost=0, max_jitter_ms=0)


@pytest.mark.parametrize("port_offset", [1, 0], ids=["next-port", "multiplexed"])
@pytest.mark.parametrize("echoed", [True, False], ids=["round-trip", "no-sender-report-seen"])
def test_rtcp_reports(analyze, port_offset, echoed):
    near, far = NEAR.at(NEAR.port + port_offset), FAR.at(FAR.port + port_offset)
    ntp = 0xDEAD_1234_5678_0000  # The sender's clock need not agree with the capture's.
    echo = {"last_ntp": ntp, "held_ms": 500} if echoed else {}
    reports = [
        sender_report(1205, near, far, ssrc=0x1111, ntp=ntp),
        receiver_report(1745, far, near, ssrc=2, about=0x1111, lost=3, jitter=80, **echo),
    ]
    run = analyze([*call(), *audio(1000, NEAR, FAR), *audio(1000, FAR, NEAR, ssrc=2), *reports])
    assert run.streams["packets"].to_list() == [50, 50]
    assert_has(stream_of(run), 0.02, rtcp_lost=3, rtcp_jitter_ms=10, rtcp_rtt_ms=40 if echoed else None)
    assert only(run.streams, ssrc=2)["rtcp_lost"] is None


@pytest.mark.mostly_slow
@pytest.mark.parametrize("loss_pct", [0, 2, 5])
@pytest.mark.parametrize(("payload_type", "ie", "bpl"), [(0, 0, 25.1), (8, 0, 25.1), (18, 11, 19)])
def test_mos_follows_the_e_model(analyze, payload_type, ie, bpl, loss_pct):
    sent = audio(1000, NEAR, FAR, 100, payload_type=payload_type)
    kept = [packet for n, packet in enumerate(sent) if n not in (10, 30, 50, 70, 90)[:loss_pct]]
    rating = 93.2 - (ie + (95 - ie) * loss_pct / (loss_pct + bpl))
    mos = 1 + 0.035 * rating + 7e-6 * rating * (rating - 60) * (100 - rating)
    # One tap cannot see the one-way delay; 0.06 leaves room for assuming up to 60 ms of it.
    assert_has(stream_of(analyze([*call(str(payload_type)), *kept])), 0.06, mos=mos)


def test_no_mos_without_the_codecs_constants(analyze):
    leg = call("111", "rtpmap:111 opus/48000/2")
    assert stream_of(analyze([*leg, *audio(1000, NEAR, FAR, payload_type=111, ticks=960)]))["mos"] is None
