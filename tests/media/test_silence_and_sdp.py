"""Gaps that a sender chose, and what offer and answer mean for a stream."""

from dataclasses import replace

import pytest
from builder import CALLER, DUT, Endpoint, Leg, Rtp, audio, receiver_report, sdp, sender_report
from builder.bulk import bulk_frames
from builder.running import assert_has, only, warnings
from media_call import FAR, NEAR, call, stream_of


def paced(times_ms, clock_hz, late_from=None, late_ms=0, **fields):
    """Packets whose timestamps give these times. From one of them on, they arrive late."""
    return [
        Rtp(
            1000 + ms + late_ms * (late_from is not None and n >= late_from),
            NEAR,
            FAR,
            n,
            ms * clock_hz // 1000,
            payload_type=96,
            **fields,
        )
        for n, ms in enumerate(times_ms)
    ]


SENDERS = {
    "opus-dtx": ("audio", "opus/48000/2", [0, 20, 40, 60, 460, 860, 1260, 1280, 1300], False),
    "amr-silent-from-the-start": ("audio", "AMR/8000", [0, 160, 320, 480, 500, 520, 540, 600, 760], False),
    "text": ("text", "t140/1000", range(0, 2700, 300), False),
    "slow-video": ("video", "H264/90000", range(0, 1800, 200), True),
}


@pytest.mark.parametrize("sender", SENDERS)
@pytest.mark.parametrize("late_ms", [0, 250])
def test_only_what_the_timestamps_do_not_explain_is_delay(analyze, sender, late_ms):
    kind, codec, times, marker = SENDERS[sender]
    sent = paced(times, int(codec.split("/")[1]), 5, late_ms, marker=marker)
    stream = stream_of(analyze([*call("96", f"rtpmap:96 {codec}", kind=kind), *sent]))
    assert_has(stream, max_delta_ms=20 + late_ms, lost=0)


def test_a_packet_lost_in_a_silence_costs_one_interval(analyze):
    sent = paced([0, 20, 40, 60, 220, 380, 540], 8000)
    del sent[5]
    assert_has(
        stream_of(analyze([*call("96", "rtpmap:96 AMR/8000"), *sent])), max_delta_ms=40, max_gap_ms=320
    )


@pytest.mark.parametrize(("status", "max_delta_ms"), [(200, 20), (488, 3020), (491, 3020)])
@pytest.mark.parametrize(
    "offer",
    [sdp(NEAR, "0", "sendonly"), sdp(NEAR, "t38", kind="image", profile="udptl")],
    ids=["hold", "fax"],
)
def test_a_pause_is_agreed_only_if_the_offer_is_accepted(analyze, offer, status, max_delta_ms):
    leg = call(script="INVITE 0, 200 900")
    leg.respond(1510, status, leg.request(1500, "INVITE", body=offer))
    if status == 200:
        leg.play("INVITE 4900, 200 4910")
    sent = [*audio(1000, NEAR, FAR), *audio(5000, NEAR, FAR, seq=1050, timestamp=24000)]
    assert_has(stream_of(analyze([*leg, *sent])), max_delta_ms=max_delta_ms)


def with_line(description, line):
    return description + line.encode() + b"\r\n"


@pytest.mark.parametrize("refused_first", [True, False])
def test_a_refused_second_audio_line_does_not_hide_one_way_audio(analyze, refused_first):
    offer = with_line(sdp(NEAR), "m=audio 4002 RTP/SAVP 0")
    answer = (
        with_line(sdp(FAR.at(0)), "m=audio 6000 RTP/SAVP 0")
        if refused_first
        else with_line(sdp(FAR), "m=audio 0 RTP/SAVP 0")
    )
    leg = Leg(offer=offer, answer=answer).play("INVITE 0, 200 900, BYE 2000, 200 2001")
    assert (
        only(analyze([*leg, *audio(1000, NEAR.at(4002 if refused_first else 4000), FAR)]).calls)["audio"]
        == "one_way"
    )


def test_bundled_video_does_not_stand_in_for_audio(analyze):
    offer, answer = (
        with_line(sdp(end), f"m=video {end.port} RTP/AVP 96\r\na=rtpmap:96 VP8/90000") for end in (NEAR, FAR)
    )
    leg = Leg(offer=offer, answer=answer).play("INVITE 0, 200 900, BYE 2000, 200 2001")
    run = analyze(
        [*leg, *audio(1000, NEAR, FAR), *audio(1000, FAR, NEAR, ssrc=9, payload_type=96, ticks=1800)]
    )
    assert only(run.calls)["audio"] == "one_way"
    assert "one_way_audio" in warnings(run)


def test_early_media_does_not_stand_in_for_audio_after_the_answer(analyze):
    leg = call(script="INVITE 0")
    leg.respond(100, 183, body=leg.answer)
    sent = [*leg.play("200 900, BYE 3000, 200 3001"), *audio(110, NEAR, FAR, 140), *audio(110, FAR, NEAR, 40)]
    assert only(analyze(sent).calls)["audio"] == "one_way"


def test_both_ends_behind_nat(analyze):
    leg = call(near=Endpoint("192.168.1.2", NEAR.port), far=Endpoint("10.0.0.3", FAR.port))
    assert only(analyze([*leg, *audio(1000, NEAR, FAR), *audio(1000, FAR, NEAR)]).calls)["audio"] == "both"


def test_media_on_ipsecs_port(analyze):
    near, far = CALLER.at(4500), DUT.at(4500)
    assert only(analyze([*call(near=near, far=far), *audio(1000, near, far)]).streams)["packets"] == 50


@pytest.mark.parametrize("payload_type", [64, 77, 95])
def test_a_marked_packet_of_a_low_dynamic_type_is_no_rtcp(analyze, payload_type):
    sent = [replace(p, marker=p.seq % 10 == 0) for p in audio(1000, NEAR, FAR, payload_type=payload_type)]
    leg = call(str(payload_type), f"rtpmap:{payload_type} G726-32/8000")
    assert_has(stream_of(analyze([*leg, *sent])), packets=50, lost=0)


@pytest.mark.parametrize("to_caller_ms", [0, 100, 300])
def test_mos_is_the_same_wherever_the_path_is_captured(analyze, to_caller_ms):
    sent = [*call(), *audio(1000, NEAR, FAR, ssrc=1), *audio(1000, FAR, NEAR, ssrc=2)]
    for src, dst, ssrc, away_ms in [(NEAR, FAR, 1, 300 - to_caller_ms), (FAR, NEAR, 2, to_caller_ms)]:
        sent.append(sender_report(1500, src, dst, ssrc=ssrc, ntp=7 << 32))
        sent.append(
            receiver_report(
                2000 + 2 * away_ms, dst, src, ssrc=3 - ssrc, about=ssrc, last_ntp=7 << 32, held_ms=500
            )
        )
    # G.107 with 300 ms one way: R = 93.2 - 7.2 - 13.497.
    assert analyze(sent).streams["mos"].to_list() == pytest.approx([3.712] * 2, abs=0.002)


@pytest.mark.parametrize("silent", [None, 4])
def test_streams_that_start_out_of_turn_go_to_the_calls_that_they_end_with(analyze, silent):
    """Calls on shared ports are answered in pairs, and the second one's media starts first."""
    sent, heard = [], [n for n in range(10) if n != silent]
    for n in range(10):
        start, length = 100 * (n // 2) + 2 * (n % 2), 1000 + 140 * (n * 3 % 10)
        sent += call(script=f"INVITE 0, 200 10, BYE {length}, 200 {length + 1}", call_id=f"a{n}", start=start)
        if n in heard:
            sent += audio(start + 19 - 5 * (n % 2), NEAR, FAR, length // 20, ssrc=n + 1)
    owners = dict(analyze(bulk_frames(sent)).streams.select("ssrc", "call_id").rows())
    assert owners == {n + 1: f"a{n}" for n in heard}
