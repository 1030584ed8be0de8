"""A flawed capture gives what it can, and says what is wrong with it."""

import random
import struct
from dataclasses import replace

import pytest
from builder import (
    ANSWERED,
    CALLER,
    COMPRESSORS,
    DUT,
    EPOCH,
    TUNNELS,
    Frame,
    Interface,
    Leg,
    Tcp,
    audio,
    frames,
    noise,
    over_tcp,
    pcap,
    pcapng,
    sdp,
    snapped,
    tunnelled,
)
from builder.running import assert_has, only, warnings
from known_traffic import assert_signalling, assert_traffic, signalling, traffic

UNKNOWN_LINK = 147


def test_a_sound_capture_has_no_warning(analyze):
    run = analyze(traffic())
    assert warnings(run) == {}
    assert_has(run.summary["capture"], duplicates=0, truncated=0)


@pytest.mark.parametrize("container", [pcap, pcapng])
@pytest.mark.parametrize("kept", [5, 50], ids=["in-the-header", "in-the-data"])
def test_a_file_ends_inside_a_record(analyze, container, kept):
    sent = frames(traffic())
    run = analyze(container([*sent, noise(2000)])[: len(container(sent)) + kept])
    assert_traffic(run)
    assert run.summary["capture"]["packets"] == 48
    assert "file_cut_short" in warnings(run)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("compression", COMPRESSORS)
def test_a_compressed_file_is_cut_short(analyze, compression):
    # bzip2 gives nothing of a block that is cut, so the calls must lie in an earlier block.
    padding = [Frame(2000 + n, random.Random(n).randbytes(1400)) for n in range(800)]
    run = analyze(COMPRESSORS[compression](pcap(traffic() + padding))[:-20_000])
    assert_traffic(run)
    assert 48 < run.summary["capture"]["packets"] < 848
    assert "file_cut_short" in warnings(run)


@pytest.mark.parametrize(("container", "length_at"), [(pcap, 8), (pcapng, 4)])
def test_a_record_claims_an_absurd_length(analyze, container, length_at):
    sent = frames(traffic())
    data = bytearray(container([*sent, noise(2000), noise(2001)]))
    struct.pack_into("<I", data, len(container(sent)) + length_at, 0xFFFFFFF0)
    run = analyze(bytes(data))
    assert_traffic(run)
    assert "damaged_file" in warnings(run)


def test_a_short_snap_length(analyze):
    near, far = CALLER.at(4000), DUT.at(6000)
    invite, *rest = Leg(offer=sdp(near), answer=sdp(far)).play(ANSWERED)
    cut_invite = snapped(invite, 42 + len(invite.payload) - 40)
    run = analyze([cut_invite, *rest, *(snapped(packet, 54) for packet in audio(300, near, far, 100))])
    assert_has(only(run.calls), outcome="answered", srd_ms=100)
    assert_has(only(run.streams), call_id="call", packets=100, lost=0)
    assert run.summary["capture"]["truncated"] == 101
    assert "101" in warnings(run)["snaplen"]


def test_drops_that_the_file_records(analyze):
    run = analyze(pcapng(traffic(), Interface(drops=37)))
    assert_traffic(run)
    assert "37" in warnings(run)["capture_drops"]


def test_one_interface_of_an_unknown_link_type(analyze):
    run = analyze(
        pcapng([*traffic(), Frame(700, bytes(60), UNKNOWN_LINK)], Interface(), Interface(UNKNOWN_LINK))
    )
    assert_traffic(run)
    assert str(UNKNOWN_LINK) in warnings(run)["unknown_link"]


@pytest.mark.parametrize("responses", [False, True], ids=["requests-only", "responses-only"])
def test_only_one_direction_was_mirrored(analyze, responses):
    messages = [m for n in range(20) for m in Leg(f"c{n}", start=n * 100).play(ANSWERED)]
    assert "one_direction" in warnings(analyze([m for m in messages if bool(m.status) == responses]))


@pytest.mark.parametrize("sent", [[], [noise(0), noise(10)]], ids=["no-packets", "other-packets"])
def test_no_sip(analyze, sent):
    run = analyze(sent)
    assert "no_sip" in warnings(run)
    assert run.calls.is_empty()
    assert "srd_ms" in run.calls.columns
    assert run.summary["calls"]["ser_pct"] is None


def test_the_capture_stops_with_attempts_pending(analyze):
    legs = [Leg(f"c{n}", start=n * 100).play("INVITE 0, 200 9" if n < 60 else "INVITE 0") for n in range(100)]
    assert "ended_early" in warnings(analyze([message for leg in legs for message in leg]))


def test_the_clock_steps_back(analyze):
    later = Leg("later", start=10_000).play("INVITE 0, 486 50")
    run = analyze(pcap([*later, *traffic()], sort=False))
    assert "time_backwards" in warnings(run)
    assert run.calls["srd_ms"].to_list() == pytest.approx([250, 80, 50])


@pytest.mark.parametrize("position", [0, 2, 48], ids=["first", "middle", "last"])
@pytest.mark.parametrize("second", [0, 2**32 - 1], ids=["1970", "2106"])
def test_one_packet_with_a_stray_date(analyze, second, position):
    sent = traffic()
    sent.insert(position, noise((second - EPOCH) * 1000))
    run = analyze(pcap(sent, sort=False))
    assert_traffic(run)
    assert "stray_time" in warnings(run)
    assert run.timeline.height == 2
    assert_has(run.summary["capture"], first_time=EPOCH, last_time=EPOCH + 1.51)


def test_a_long_pause_is_not_a_stray_date(analyze):
    run = analyze([*traffic(), *Leg("next-day", start=86_400_000).play(ANSWERED)])
    assert run.calls["outcome"].to_list() == ["answered", "rejected", "answered"]
    assert "stray_time" not in warnings(run)


def test_tunnels_nested_past_the_limit(analyze):
    buried = Leg("buried").play("INVITE 50")
    for _ in range(200):
        buried = tunnelled(buried, "ip-in-ip")
    run = analyze(signalling() + buried)
    assert_signalling(run)
    assert sum(run.summary["capture"]["skipped"].values()) == 1
    assert "more than 8 nested IP headers" in warnings(run)["limit_reached"]


def test_a_message_that_claims_a_gigabyte_does_not_swallow_the_connection(analyze):
    huge = Leg("huge", transport="TCP").request(0, "INVITE").payload.replace(b"th: 0", b"th: 1000000000")
    tcp = Tcp()
    sent = [tcp.send(0, CALLER, huge)]
    sent += [tcp.send(m.ms, m.src, m.payload) for m in Leg(transport="TCP").play("INVITE 100, 486 150")]
    run = analyze(sent)
    assert_has(only(run.calls), call_id="call", final_status=486)
    assert "messages of over 1 MiB" in warnings(run)["limit_reached"]


@pytest.mark.mostly_slow
@pytest.mark.parametrize("seed", range(5))
def test_corrupt_packets_harm_no_other(analyze, seed):
    def corrupt(frame):
        data = bytearray(frame.data[: chance.randrange(15, len(frame.data) + 1)])
        for _ in range(4):
            data[chance.randrange(12, len(data))] = chance.randrange(256)
        return replace(frame, ms=frame.ms + 5000, data=bytes(data))

    chance, other = random.Random(seed), [*Leg("other", CALLER.at(7000), DUT.at(7000)).play(ANSWERED)]
    victims = frames(other + over_tcp(other) + [p for name in TUNNELS for p in tunnelled(other, name)])
    run = analyze(traffic() + [corrupt(frame) for frame in victims * 5])
    assert run.summary["capture"]["packets"] == 48 + 5 * len(victims)
    assert_has(only(run.calls, call_id="answered"), outcome="answered", srd_ms=250, loss_pct=5)
