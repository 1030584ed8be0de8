"""Parts take a jump in time near a cut for what one pass takes it for, or else are refused."""

import random
from dataclasses import replace

import pytest
from builder import Leg, noise, pcap
from builder.bulk import bulk_frames
from splitting import assert_same_facts, in_parts, whole

import sipcap


def calls(starts, hold):
    traffic = []
    for number, start in enumerate(starts):
        end = 15 + hold()
        leg = Leg(f"c{number}", start=start, caller=f"1{number}", callee=f"2{number}")
        traffic += leg.play(f"INVITE 0, 180 2, 200 5, BYE {end:.3f}, 200 {end + 1:.3f}")
    return bulk_frames(traffic)


def share_before(frames, ms):
    return sum(len(one.data) + 16 for one in frames if one.ms < ms) / len(pcap(frames))


def thin_traffic_with_a_step(save, seed):
    """Only the length of calls shows the step at 100 s, and the last few dozen of them take 16 s."""
    chance = random.Random(seed)
    frames = calls(range(0, 200_000, 330), lambda: chance.uniform(1000, 3000))
    stepped = [replace(one, ms=one.ms + 3300 * (one.ms > 100_100)) for one in frames]
    return save(pcap(stepped, sort=False)), frames


@pytest.mark.mostly_slow
@pytest.mark.parametrize("cut_ms", [97_000, 99_500, 100_400, 101_000, 103_000])
def test_no_part_misses_a_step_that_one_pass_finds(save, cut_ms):
    found = 0
    for seed in range(8):
        capture, frames = thin_traffic_with_a_step(save, seed)
        run = whole(capture)
        facts = in_parts(run, [share_before(frames, cut_ms)], 0.01)
        found += len(run._facts.totals["clock_steps"])
        if not isinstance(facts, str):
            assert_same_facts(facts, run)
    assert found >= 4


@pytest.mark.slow
def test_nor_one_that_only_a_stray_packet_follows_before_the_cut(save):
    found = 0
    for seed in range(24):
        chance = random.Random(seed)
        frames = calls(range(0, 120_000, 330), lambda chance=chance: chance.uniform(1000, 2200))
        frames = sorted([*frames, *bulk_frames([noise(60_100.001)])], key=lambda one: one.ms)
        run = whole(save(pcap([replace(one, ms=one.ms + 2000 * (one.ms > 60_100)) for one in frames])))
        facts = in_parts(run, [share_before(frames, 60_100) + 40 / len(pcap(frames))], 0.05)
        found += len(run._facts.totals["clock_steps"])
        if not isinstance(facts, str):
            assert_same_facts(facts, run)
    assert found >= 8


def two_bursts(save, hold_ms):
    """Forty calls a second, with a pause from 40 s to 50 s. The middle of the file is at 50.2 s."""
    frames = calls([*range(0, 40_000, 25), *range(50_000, 90_400, 25)], lambda: hold_ms)
    return save(pcap(frames)), frames


@pytest.mark.mostly_slow
@pytest.mark.parametrize("hold_ms", [0, 2000])
@pytest.mark.parametrize("cut_ms", [20_000, 39_500, 50_200, 50_900, 70_000])
def test_a_pause_near_a_cut_is_no_hindrance(save, cut_ms, hold_ms):
    capture, frames = two_bursts(save, hold_ms)
    run = whole(capture)
    assert_same_facts(in_parts(run, [share_before(frames, cut_ms)], 0.25), run)


def test_the_shortest_lead_in_does_for_a_pause_after_the_cut(save):
    capture, frames = two_bursts(save, 0)
    run = whole(capture)
    assert_same_facts(in_parts(run, [share_before(frames, 39_500)], 0.001), run)


def test_a_pause_that_neither_part_sees_enough_of_is_refused(save):
    capture, frames = two_bursts(save, 0)
    assert in_parts(whole(capture), [share_before(frames, 50_200)], 0.01) == "jump"


def test_a_longer_lead_in_settles_a_pause(save, caplog):
    capture, _ = two_bursts(save, 0)
    assert sipcap.analyze(capture, jobs=16).summary == sipcap.analyze(capture, jobs=1).summary
    assert not caplog.messages
