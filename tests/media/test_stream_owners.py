"""Which packets form a stream, and which call it belongs to."""

import random
from dataclasses import replace

import pytest
from builder import CALLEE, DUT, EPOCH, Datagram, Endpoint, Leg, audio, sdp
from builder.running import assert_has, only, warnings
from media_call import FAR, NEAR, call, stream_of

SHORT = "INVITE 0, 200 900, BYE 3100, 200 3110"


def both_ways(ms, near=NEAR, far=FAR, count=50):
    return [*audio(ms, near, far, count), *audio(ms + 5, far, near, count)]


@pytest.mark.parametrize("second_seq", [40_000, 100], ids=["new-sequence", "same-sequence"])
def test_successive_calls_on_the_same_ports(analyze, second_seq):
    first = [*call(call_id="first", script=SHORT), *audio(1000, NEAR, FAR, 100, seq=100)]
    second = [*call(call_id="second", script=SHORT, start=3200), *audio(4200, NEAR, FAR, 100, seq=second_seq)]
    rows = (
        analyze(first + second).streams.select("call_id", "packets", "lost", "duplicates", "restarts").rows()
    )
    assert rows == [("first", 100, 0, 0, 0), ("second", 100, 0, 0, 0)]


@pytest.mark.parametrize("far_ports", [(6000, 6002, 6004), (6000,) * 3], ids=["own-ports", "one-callee-port"])
def test_simultaneous_calls_share_one_ssrc(analyze, far_ports):
    traffic = []
    for n, far_port in enumerate(far_ports):
        near, far = NEAR.at(4000 + 2 * n), FAR.at(far_port)
        traffic += [*call(call_id=f"c{n}", near=near, far=far, start=n), *both_ways(1000 + n, near, far)]
    streams = analyze(traffic).streams
    assert streams.select("packets", "lost", "duplicates").rows() == [(50, 0, 0)] * 6
    for n in range(3):
        assert only(streams, src_port=4000 + 2 * n)["call_id"] == f"c{n}"
        assert only(streams, dst_port=4000 + 2 * n)["call_id"] == f"c{n}"


def test_a_reused_call_id_is_two_calls_with_their_own_media(analyze):
    script = "INVITE 0, 200 900, BYE 10900, 200 10910"
    second = audio(13_900, NEAR, FAR)
    del second[10]
    run = analyze(
        [*call(script=script), *audio(1000, NEAR, FAR), *call(script=script, start=12_900), *second]
    )
    assert run.calls.select("call_id", "sdt_s", "loss_pct").rows() == [("call", 10, 0), ("call", 10, 2)]
    assert run.streams["packets"].to_list() == [50, 49]


def test_nat_makes_the_offered_address_wrong(analyze):
    run = analyze([*call(near=Endpoint("10.0.0.2", 4000)), *both_ways(1000, Endpoint("198.51.100.7", 31000))])
    assert run.streams.select("call_id", "packets").rows() == [("call", 50)] * 2
    assert only(run.calls)["audio"] == "both"


def test_the_offer_comes_in_the_200_and_the_answer_in_the_ack(analyze):
    leg, opus = Leg(), ("111", "rtpmap:111 opus/48000/2")
    leg.ack(910, leg.respond(900, 200, leg.request(0, "INVITE"), body=sdp(FAR, *opus)), sdp(NEAR, *opus))
    media = [replace(p, payload_type=111, timestamp=p.timestamp * 6) for p in both_ways(1000)]
    rows = analyze([*leg, *media]).streams.select("call_id", "codec", "packets").rows()
    assert rows == [("call", "opus", 50)] * 2


def test_early_media_belongs_to_the_call_and_not_to_its_duration(analyze):
    leg = call(script="INVITE 0")
    leg.respond(100, 183, body=sdp(FAR))
    run = analyze([*leg.play("200 3000, BYE 5000, 200 5010"), *audio(200, FAR, NEAR)])
    assert_has(only(run.streams), call_id="call", packets=50)
    assert only(run.calls)["sdt_s"] == 2


def test_a_reinvite_moves_the_media(analyze):
    leg = call(script="INVITE 0, 200 900")
    leg.offer, leg.answer = sdp(NEAR.at(4100)), sdp(FAR.at(6100))
    leg.play("INVITE 2000, 200 2010")
    run = analyze([*leg, *both_ways(1000), *both_ways(2100, NEAR.at(4100), FAR.at(6100))])
    assert run.streams.select("call_id", "packets").rows() == [("call", 50)] * 4


def test_audio_and_video_in_one_call(analyze):
    video = "m=video {} RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
    offer, answer = (sdp(end) + video.format(end.port + 2).encode() for end in (NEAR, FAR))
    picture = audio(1000, NEAR.at(4002), FAR.at(6002), payload_type=96, ticks=1800, ssrc=3)
    run = analyze([*Leg(offer=offer, answer=answer).play(SHORT), *both_ways(1000), *picture])
    assert run.streams["call_id"].to_list() == ["call"] * 3
    assert_has(only(run.streams, ssrc=3), codec="H264", max_jitter_ms=0)


def test_stun_and_dtls_on_the_media_port_are_not_rtp(analyze):
    stun = Datagram(1105, NEAR, FAR, b"\x00\x01\x00\x00\x21\x12\xa4\x42" + bytes(12))
    dtls = Datagram(1305, NEAR, FAR, b"\x16\xfe\xfd" + bytes(40))
    assert_has(stream_of(analyze([*call(), *audio(1000, NEAR, FAR), stun, dtls])), packets=50, lost=0)


@pytest.mark.parametrize(("payload_type", "clock_hz", "jitter_ms"), [(8, 8000, 0), (111, None, None)])
def test_a_stream_without_signalling(analyze, payload_type, clock_hz, jitter_ms):
    stream = only(analyze(audio(0, NEAR, FAR, payload_type=payload_type)).streams)
    assert_has(stream, call_id=None, packets=50, lost=0, max_delta_ms=20)
    assert_has(stream, clock_hz=clock_hz, mean_jitter_ms=jitter_ms, max_jitter_ms=jitter_ms)


@pytest.mark.parametrize("constant", [False, True], ids=["random", "constant"])
def test_other_udp_that_starts_like_rtp_is_no_stream(analyze, constant):
    bodies = [b"\x80\x00" + random.Random(0 if constant else n).randbytes(170) for n in range(200)]
    assert analyze([Datagram(20 * n, NEAR, FAR, body) for n, body in enumerate(bodies)]).streams.is_empty()


def test_one_way_audio_under_load_is_reported_with_its_start(analyze):
    traffic = []
    for n in range(20):
        near, far = NEAR.at(4000 + 2 * n), FAR.at(6000 + 2 * n)
        traffic += call(call_id=f"c{n}", near=near, far=far, start=n * 2000, script=SHORT)
        media = both_ways(n * 2000 + 1000, near, far, 100)
        traffic += media if n < 15 else media[:100]
    run = analyze(traffic)
    assert run.summary["calls"]["ser_pct"] == 100
    assert run.calls["audio"].to_list() == ["both"] * 15 + ["one_way"] * 5
    assert_has(run.summary["media"], one_way_calls=5, no_media_calls=0)
    assert EPOCH + 30 <= run.summary["media"]["first_one_way_time"] <= EPOCH + 31
    assert "one_way_audio" in warnings(run)


def test_a_silent_call_among_calls_with_media(analyze):
    silent = call(call_id="silent", near=NEAR.at(4002), far=FAR.at(6002), start=10, script=SHORT)
    busy = call(call_id="busy", near=NEAR.at(4004), start=20, script="INVITE 0, 486 50")
    run = analyze([*call(script=SHORT), *both_ways(1000, count=100), *silent, *busy])
    assert run.calls["audio"].to_list() == ["both", "none", None]
    assert_has(run.summary["media"], one_way_calls=0, no_media_calls=1)


def test_a_capture_of_signalling_alone_does_not_accuse_the_media(analyze):
    run = analyze(call())
    assert_has(only(run.calls), audio=None, mean_jitter_ms=None, loss_pct=None)
    assert run.summary["media"]["no_media_calls"] == 0


def test_a_relay_is_charged_only_with_what_it_added(analyze):
    relay_out, callee = DUT.at(6002), CALLEE.at(8000)
    near = call(script=SHORT)
    far = near.onward(offer=sdp(relay_out), answer=sdp(callee))
    inward = audio(1000, NEAR, FAR, 100)
    del inward[10:12]
    outward = [replace(packet, ms=packet.ms + 3, src=relay_out, dst=callee) for packet in inward]
    del outward[50:53]
    run = analyze([*near, *far, *inward, *outward])
    assert_has(stream_of(run), call_id="call", from_dut=False, lost=2, dut_lost=None)
    relayed = only(run.streams, src_port=6002)
    assert_has(relayed, call_id="call", from_dut=True, lost=5, dut_lost=3, dut_jitter_ms=0, dut_transit_ms=3)
