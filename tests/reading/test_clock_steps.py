"""A step of the capturing host's clock is taken out. Time that really passed is left as it is."""

import random
from dataclasses import replace

import pytest
from builder import CALLER, DUT, Leg, audio, noise, over_tcp, pcap, sdp
from builder.bulk import bulk_frames
from builder.running import assert_has, warnings

HALF_WAY_MS = 15_020


def calls(starts, srd=100, hold=3000):
    def one(number, start):
        end = srd + 10 + (hold() if callable(hold) else hold)
        script = f"INVITE 0, 180 {srd}, 200 {srd + 10}, BYE {end}, 200 {end + 1}"
        return Leg(f"c{number}", start=start).play(script)

    return [message for number, start in enumerate(starts) for message in one(number, start)]


def stepped(traffic, *steps):
    """The packets in their true order, stamped by a clock that steps by so many ms at each given moment."""
    frames = bulk_frames(traffic)
    moved = [replace(one, ms=one.ms + sum(size for at, size in steps if one.ms > at)) for one in frames]
    return pcap(moved, sort=False)


def held_back(traffic, start, length):
    """What was due in that time comes at once after it, as when the hosts are frozen but their clocks run."""
    end = start + length
    return [
        replace(one, ms=end + (one.ms - start) / 1000) if start < one.ms < end else one for one in traffic
    ]


@pytest.mark.parametrize("seconds", [0.5, 5, 40, 3600, 86_400 * 365, -2, -5, -3600])
@pytest.mark.parametrize("srd", [100, 5], ids=["a request spans it", "only calls span it"])
@pytest.mark.mostly_slow
def test_a_healthy_test_stays_healthy(analyze, seconds, srd):
    run = analyze(stepped(calls(range(0, 30_000, 50), srd), (HALF_WAY_MS, seconds * 1000)))
    assert (run.capacity.status, run.capacity.load) == ("not_reached", pytest.approx(20, rel=0.01))
    assert run.steps["attempts"].to_list() == [600]
    assert_has(run.summary["calls"]["srd_ms"], count=600, min=srd, max=srd)
    assert_has(run.summary["calls"]["sdt_s"], count=600, min=3, max=3)
    span = run.summary["capture"]["last_time"] - run.summary["capture"]["first_time"]
    assert span == pytest.approx(29.95 + 3.011 + srd / 1000, abs=0.001)
    direction = "forward" if seconds > 0 else "back"
    assert f"clock stepped {abs(seconds):,.1f} s {direction} at 15 s" in warnings(run)["clock_step"]
    assert "time_backwards" not in warnings(run)


def test_several_steps_in_random_arrivals_of_random_length(analyze):
    chance = random.Random(1)
    starts = sorted(chance.uniform(0, 30_000) for _ in range(1200))
    traffic = calls(starts, srd=60, hold=lambda: chance.uniform(1000, 3000))
    run = analyze(stepped(traffic, (8000, 7000), (16_000, -20_000), (24_000, 600_000)))
    assert "the first of 3 steps" in warnings(run)["clock_step"]
    assert_has(run.summary["calls"]["srd_ms"], count=1200, min=60, max=60)
    assert run.capacity.load == pytest.approx(40, rel=0.05)


def test_registrations_alone(analyze):
    legs = [Leg(f"r{n}", caller=f"{n}", start=n * 10).play("REGISTER 0, 200 25") for n in range(2000)]
    run = analyze(stepped([message for leg in legs for message in leg], (10_002, 90_000)))
    assert_has(run.summary["registrations"]["rrd_ms"], count=2000, max=25)
    assert run.capacity.load == pytest.approx(100, rel=0.01)


def unanswered():
    script = "INVITE 0, again 500, again 1500, again 3500, again 7500, again 15500, again 31500"
    return [message for n in range(300) for message in Leg(f"c{n}", start=n * 70).play(script)]


@pytest.mark.parametrize("seconds", [3, -3600])
def test_the_timers_of_resent_requests_show_a_step(analyze, seconds):
    run = analyze(stepped(unanswered(), (HALF_WAY_MS, seconds * 1000)))
    assert f"{abs(seconds):,.1f} s" in warnings(run)["clock_step"]
    assert run.calls["start"].diff().drop_nulls().dt.total_microseconds().unique().to_list() == [70_000]


def test_so_do_the_longest_timers_when_no_others_are_running(analyze):
    # The last INVITE is first sent at 21 s, so from 28.5 s on all wait for 8 or 16 s.
    run = analyze(stepped(unanswered(), (33_020, 3000)))
    assert "3.0 s forward at 33 s" in warnings(run)["clock_step"]


def one_call_with_audio():
    near, far = CALLER.at(4000), DUT.at(6000)
    leg = Leg(offer=sdp(near), answer=sdp(far)).play("INVITE 0, 200 50, BYE 10200, 200 10210")
    return [*leg, *audio(100, near, far, 500), *audio(107, far, near, 500, ssrc=2)]


def test_rtp_alone_shows_a_step(analyze):
    run = analyze(stepped(one_call_with_audio(), (5003, 2000)))
    assert run.streams["max_delta_ms"].to_list() == pytest.approx([20, 20], abs=0.01)
    assert "2.0 s forward" in warnings(run)["clock_step"]


def frozen_dut_behind_a_waiting_generator():
    """One call at a time, so that the generator is silent too. The DUT takes 5 s over one INVITE."""
    before, after = calls(range(0, 3000, 50), 5, 20), calls(range(8100, 11_000, 50), 5, 20)
    stuck = Leg("stuck", start=3000).play("INVITE 0, 180 5005, 200 5015, BYE 5035, 200 5036")
    later = [replace(one, call_id=f"later-{one.call_id}") for one in after]
    return over_tcp([*before, *stuck, *later])


STEADY = range(0, 30_000, 50)
REAL_SILENCES = {
    "a pause between steps": lambda: calls([*STEADY[:200], *STEADY[400:]]),
    "pauses as long as a call": lambda: calls([t for t in STEADY if t % 6000 < 3000], srd=5, hold=6000),
    "frozen hosts that catch up": lambda: held_back(calls(STEADY), HALF_WAY_MS, 5000),
    "frozen timers that catch up": lambda: held_back(unanswered(), HALF_WAY_MS, 700),
    "a hole among resends": lambda: [one for one in unanswered() if not 15_020 < one.ms < 17_020],
    "frozen RTP that catches up": lambda: held_back(one_call_with_audio(), 5003, 2000),
    "a hole in the capture": lambda: [one for one in calls(STEADY) if not 15_020 < one.ms < 17_000],
    "a hole in RTP": lambda: [one for one in one_call_with_audio() if not 5003 < one.ms < 7000],
    "other packets go on": lambda: [
        *(replace(one, ms=one.ms + 5000 * (one.ms > HALF_WAY_MS)) for one in calls(STEADY)),
        *map(noise, range(15_000, 20_100, 100)),
    ],
}


@pytest.mark.mostly_slow
@pytest.mark.parametrize("silence", REAL_SILENCES)
def test_time_that_passed_is_no_step(analyze, silence):
    traffic = REAL_SILENCES[silence]()
    run = analyze(pcap(bulk_frames(traffic)))
    assert "clock_step" not in warnings(run)
    span = run.summary["capture"]["last_time"] - run.summary["capture"]["first_time"]
    assert span == pytest.approx(max(one.ms for one in traffic) / 1000, abs=0.001)


@pytest.mark.slow
def test_a_frozen_dut_keeps_its_delay(analyze):
    run = analyze(frozen_dut_behind_a_waiting_generator())
    assert "clock_step" not in warnings(run)
    assert_has(run.summary["calls"]["srd_ms"], max=5005)


def test_two_taps_whose_clocks_differ_are_no_step(analyze):
    frames = bulk_frames(calls(STEADY))
    from_dut = bytes(map(int, DUT.address.split(".")))
    skewed = [replace(one, ms=one.ms + 700 * (one.data[26:30] == from_dut)) for one in frames]
    found = warnings(analyze(pcap(skewed, sort=False)))
    assert "time_backwards" in found and "clock_step" not in found


def thin_b2bua_traffic(seed, hold):
    """Two calls a second at random, so that silences of a second are common. Each call has two Call-IDs."""
    chance, start, traffic = random.Random(seed), 0, []
    for number in range(2500):
        start += chance.expovariate(1 / 500)
        end = 30 + hold(chance)
        leg = Leg(f"a{number}", start=start, caller=f"1{number}", callee=f"2{number}")
        leg.play(f"INVITE 0, 180 8, 200 30, BYE {end:.3f}, 200 {end + 10:.3f}")
        traffic += [*leg, *leg.onward(call_id=f"b{number}")]
    return traffic


HOLDS = {
    "short": lambda chance: chance.uniform(200, 3000),
    "exponential": lambda chance: chance.expovariate(1 / 1500),
    "long": lambda chance: chance.uniform(20_000, 22_000),
}


@pytest.mark.mostly_slow
@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("hold", HOLDS)
def test_a_few_calls_that_are_alike_by_chance_show_no_step(analyze, hold, seed):
    assert "clock_step" not in warnings(analyze(pcap(bulk_frames(thin_b2bua_traffic(seed, HOLDS[hold])))))


@pytest.mark.slow
def test_calls_of_random_length_show_a_step_that_is_long_beside_them(analyze):
    traffic = thin_b2bua_traffic(1, HOLDS["long"])
    run = analyze(stepped(traffic, (600_000, 90_000)))
    assert "forward at 600 s" in warnings(run)["clock_step"]
    assert run.summary["calls"]["sdt_s"]["max"] <= 22
