"""Steps from bare arrival times."""

import random

import polars as pl
import pytest

from sipcap._load.detection import detect_steps

SECOND = 10**9


def arrivals(*pieces, rng=None):
    """From (rate, seconds); a rate of 0 is a pause. They are evenly paced, unless there is a random
    source."""
    times, start = [], 0
    for rate, seconds in pieces:
        due = 0
        while (due := due + (rng.expovariate(1) if rng else 1)) <= rate * seconds:
            times.append(start + (due - (not rng)) / rate)
        start += seconds
    return times


def steps_in(times, length=0.01):
    offered = pl.Series(sorted(round(time * SECOND) for time in times)) + 1_700_000_000 * SECOND
    load = (
        pl.DataFrame({"offered": offered})
        .with_row_index("key")
        .with_columns(closed=pl.col("offered") + round(length * SECOND), outcome=0, retransmissions=0)
    )
    return detect_steps(load, None, [], 32 * SECOND).steps


@pytest.mark.parametrize(
    "pieces",
    [
        [(10, 10), (20, 10), (30, 10)],
        [(16 * n, 3) for n in range(1, 9)],
        [(100, 12), (105, 12), (110, 12)],
        [(50, 10), (0, 3), (50, 10)],
        [(2, 10), (5, 10), (10, 10)] * 200,
        [(0.2, 100), (0.5, 100)],
        [(20, 10), (0, 86_400 * 90), (40, 10)],
    ],
    ids=["plain", "of 3 s", "5% apart", "one load twice", "over and over", "slow", "months apart"],
)
def test_paced_steps(pieces):
    loaded = [(rate, seconds) for rate, seconds in pieces if rate]
    steps = steps_in(arrivals(*pieces))
    assert [step.rate for step in steps] == pytest.approx([rate for rate, _ in loaded], rel=0.01)
    assert [step.attempts for step in steps] == pytest.approx(
        [rate * seconds for rate, seconds in loaded], abs=1
    )


@pytest.mark.parametrize("seed", range(10))
def test_random_arrivals_neither_split_nor_merge_steps(seed):
    steps = steps_in(arrivals((20, 30), (40, 30), (80, 30), rng=random.Random(seed)))
    assert [step.rate for step in steps] == pytest.approx([20, 40, 80], rel=3.3 / 600**0.5)
    assert not any(step.ramp for step in steps)


@pytest.mark.parametrize(
    "rng", [None, random.Random(1), random.Random(2)], ids=["paced", "random", "random again"]
)
def test_a_ramp_is_sliced_and_each_slice_has_the_ramps_load(rng):
    steps = steps_in(arrivals(*((10 + second, 1) for second in range(90)), rng=rng))
    assert all(step.ramp for step in steps) and len(steps) > 30
    true_rates = [9.5 + ((step.start + step.end) / 2 - 1_700_000_000 * SECOND) / SECOND for step in steps]
    assert [step.rate for step in steps] == pytest.approx(true_rates, abs=4 if rng else 1)


@pytest.mark.parametrize(("frozen", "pace"), [(1.5, 6000), (3, 6000), (3, 120)])
def test_a_generator_that_freezes_and_makes_up_for_it_has_one_step(frozen, pace):
    making_up = 60 * frozen / (pace - 60)
    (step,) = steps_in(arrivals((60, 15), (0, frozen), (pace, making_up), (60, 15)))
    assert step.rate == pytest.approx(60, rel=0.01)


@pytest.mark.parametrize("rate", [20, 50])
def test_close_steps_of_a_generator_that_sends_late_but_keeps_count_are_no_ramp(rate):
    rng, rates = random.Random(rate), [rate * 1.07**index for index in range(6)]
    steps = steps_in(time + rng.uniform(0, 0.2) for time in arrivals(*((one, 30) for one in rates)))
    assert [step.rate for step in steps] == pytest.approx(rates, rel=0.01)


def test_two_close_paced_steps_are_not_taken_for_a_cap_on_open_calls():
    steps = steps_in(arrivals((60, 20), (63, 20)), length=0.52)
    assert [(round(step.rate), step.held_back_by) for step in steps] == [(60, None), (63, None)]
