"""Streams that their SDP does not tell apart."""

import random

import pytest
from builder import CALLER, DUT, Endpoint, Leg, Rtp, audio, sdp
from builder.bulk import bulk_frames
from builder.running import only

PACKETS = 236


def one_file_played(caller, callee, calls, rate):
    """Every call sends the same packets between the same ports, and none is lost."""
    rng, src, dst, sent = random.Random(1), caller.at(6000), callee.at(7000), []
    for n in range(calls):
        start = n * 1000 / rate + rng.random()
        leg = Leg(f"a{n}", caller, callee, start=start, offer=sdp(src), answer=sdp(dst))
        sent += leg.play("INVITE 0, 200 2, BYE 8000, 200 8001")
        sent += [Rtp(start + 4 + 30 * i, src, dst, 59133 + i, 240 * i, body=b"") for i in range(PACKETS)]
    return bulk_frames(sent)


@pytest.mark.slow
def test_over_256_calls_that_share_ports_and_ssrc_show_no_loss_or_duplicates(analyze):
    streams = analyze(one_file_played(CALLER, DUT, 400, 50)).streams
    assert streams.select("packets", "lost", "duplicates").rows() == [(PACKETS, 0, 0)] * 400
    assert streams["max_delta_ms"].max() < 31


def test_ipv6_calls_that_play_one_file_are_not_mirror_copies(analyze):
    run = analyze(one_file_played(Endpoint("2001:db8::1", 5060), Endpoint("2001:db8::2", 5060), 60, 20))
    assert run.summary["capture"]["duplicates"] == 0
    assert run.streams.select("packets", "lost", "duplicates").rows() == [(PACKETS, 0, 0)] * 60


def test_callers_behind_nat_who_reach_one_media_port_keep_their_streams(analyze):
    server, sent = DUT.at(7000), []
    for n in range(10):
        private, public = Endpoint("10.0.0.2", 4000 + 2 * n), CALLER.at(31000 + n)
        leg = Leg(f"a{n}", start=n * 500, offer=sdp(private), answer=sdp(server))
        sent += leg.play("INVITE 0, 180 5, 200 10, BYE 6000, 200 6001")
        sent += audio(n * 500 + 20, public, server, 290, ssrc=100 + n)
        sent += audio(n * 500 + 700, server, public, 250, ssrc=200 + n)
    run = analyze(bulk_frames(sent))
    owners = dict(run.streams.select("ssrc", "call_id").rows())
    assert owners == {base + n: f"a{n}" for base in (100, 200) for n in range(10)}
    assert run.calls["audio"].to_list() == ["both"] * 10


def test_one_way_audio_shows_after_a_hold_on_the_zero_address(analyze):
    src, dst = CALLER.at(6000), DUT.at(7000)
    leg = Leg(offer=sdp(Endpoint("0.0.0.0", 6000)), answer=sdp(dst)).play("INVITE 0, 200 10")
    leg.offer = sdp(src)
    leg.play("INVITE 100, 200 110, BYE 5000, 200 5010")
    assert only(analyze(bulk_frames([*leg, *audio(120, src, dst, 240)])).calls)["audio"] == "one_way"


@pytest.mark.parametrize(
    ("apart_ms", "media_lag_ms", "silent"), [(50, 3, 5), (200, 3, 5), (200, 60, 5), (50, 120, None)]
)
def test_calls_on_shared_ports_keep_their_own_streams(analyze, apart_ms, media_lag_ms, silent):
    src, dst, sent = CALLER.at(6000), DUT.at(7000), []
    heard = [n for n in range(30) if n != silent]
    for n in range(30):
        leg = Leg(f"a{n}", start=n * apart_ms, offer=sdp(src), answer=sdp(dst))
        sent += leg.play("INVITE 0, 200 10, BYE 2010, 200 2011")
        if n in heard:
            sent += audio(n * apart_ms + 10 + media_lag_ms, src, dst, 90, ssrc=100 + n)
            sent += audio(n * apart_ms + 11 + media_lag_ms, dst, src, 90, ssrc=200 + n)
    owners = dict(analyze(bulk_frames(sent)).streams.select("ssrc", "call_id").rows())
    assert owners == {base + n: f"a{n}" for base in (100, 200) for n in heard}
