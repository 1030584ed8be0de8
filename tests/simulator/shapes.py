"""Load tests with scripted trouble, each a function from a random source to a scenario."""

import itertools
import math
import random
from dataclasses import replace

from . import draw
from .run import simulate
from .scenario import NO_TROUBLE, Step, Trouble

SHAPES = {}
DRAIN = 45  # Seconds in which any queue empties and any transaction times out.


def simulate_shape(name, seed, path):
    rng = random.Random(f"{name}/{seed}")
    return simulate(SHAPES[name](rng), path, rng.getrandbits(32))


def rfc_7502_search(capacity, rate=100, increase=0.1):
    """The rates that RFC 7502 section 4.10 tries on a DUT of this capacity."""
    decrease, best, repeats = max(0.1, increase / 2), 0, 0
    while repeats < 10:
        yield rate
        if rate > capacity:
            rate = math.floor(rate - decrease * rate)
            decrease, increase = max(0.1, decrease / 2), max(0.1, increase / 2)
        else:
            repeats += rate <= best
            best = max(best, rate)
            rate = math.floor(rate + increase * rate)


def shape(function):
    SHAPES[function.__name__] = function
    return function


# How the load moves


@shape
def rising_with_pauses(rng):
    return draw.queueing(rng, rng.uniform(3, 20))


@shape
def rising_without_pauses(rng):
    return draw.queueing(rng, 0)


@shape
def falling_with_pauses(rng):
    return draw.queueing(rng, DRAIN, falling=True)


@shape
def falling_without_pauses(rng):
    return draw.scenario(
        rng,
        draw.even_steps(
            draw.rising_loads(rng)[::-1], rng.uniform(8, 15), 0, draw.slowness(rng), rng.randint(1, 2)
        ),
    )


@shape
def rate_search(rng):
    capacity = rng.randint(30, 60)
    rates = itertools.islice(rfc_7502_search(capacity, rng.randint(10, 20), 0.5), rng.randint(10, 18))
    seconds, pause = rng.uniform(6, 9), rng.uniform(3, 6)
    steps = [Step(r, seconds, pause, Trouble(dut_refuses=max(0, 1 - capacity / r))) for r in rates]
    return draw.scenario(rng, steps)


@shape
def uneven_lengths(rng):
    steps = draw.staircase(rng, draw.overload(rng))
    steps = [
        replace(s, seconds=rng.choice([6, 9, 15, 35]), pause=rng.choice([0, s.pause * 2])) for s in steps
    ]
    return draw.scenario(rng, [replace(s, trouble=replace(s.trouble, onset=1)) for s in steps])


@shape
def poisson_with_pauses(rng):
    loads = draw.geometric(rng.uniform(70, 120), rng.uniform(1.4, 1.8), rng.randint(4, 5))
    steps = draw.even_steps(
        loads, rng.uniform(12, 20), rng.uniform(6, 15), draw.overload(rng), rng.randint(1, 2)
    )
    return draw.scenario(rng, steps, poisson=True)


@shape
def poisson_without_pauses(rng):
    return _poisson_staircase(rng, replace(draw.overload(rng), onset=3))


@shape
def poisson_no_knee(rng):
    return _poisson_staircase(rng, NO_TROUBLE)


def _poisson_staircase(rng, trouble):
    loads = draw.geometric(rng.uniform(80, 130), rng.uniform(1.6, 2), 4)
    steps = draw.even_steps(loads, draw.poisson_seconds(*loads[:2]), 0, trouble, rng.randint(1, 2))
    return draw.scenario(rng, steps, poisson=True)


@shape
def five_percent_apart(rng):
    loads = draw.geometric(rng.uniform(60, 120), 1.05, rng.randint(4, 6))
    trouble = replace(draw.overload(rng), onset=1)
    return draw.scenario(rng, draw.even_steps(loads, rng.uniform(12, 18), 0, trouble, rng.randint(1, 2)))


@shape
def five_percent_apart_poisson(rng):
    loads = draw.geometric(rng.uniform(700, 1200), 1.05, 3)
    seconds = draw.poisson_seconds(*loads[:2])
    steps = draw.even_steps(loads, seconds, 0, Trouble(dut_refuses=0.05, onset=seconds / 4), 1)
    return draw.scenario(rng, steps, {"kind": "registrar", "challenges": False}, poisson=True)


@shape
def one_a_second(rng):
    loads = [1, 2, 3, 4, 5][: rng.randint(3, 5)]
    trouble = rng.choice([Trouble(dut_refuses=0.2, onset=3), Trouble(dut_delay=0.4, onset=3)])
    return draw.scenario(rng, draw.even_steps(loads, rng.uniform(40, 90), rng.choice([0, 10]), trouble, 1))


@shape
def fifty_thousand_a_second(rng):
    loads = [rng.uniform(5000, 10000), rng.uniform(15000, 20000), 50000]
    device = {"kind": "registrar", "challenges": False, "capacity": rng.uniform(30000, 40000), "sheds": 503}
    return draw.scenario(rng, draw.even_steps(loads, 4, rng.choice([0, 3])), device)


@shape
def steady(rng):
    return draw.scenario(rng, [Step(rng.uniform(5, 80), rng.uniform(30, 70))], poisson=rng.random() < 0.5)


@shape
def steady_overload(rng):
    return draw.scenario(
        rng, [Step(rng.uniform(20, 80), 30, trouble=draw.failures(rng))], poisson=rng.random() < 0.5
    )


@shape
def ramp(rng):
    capacity = rng.uniform(50, 80)
    step = Step(
        capacity * rng.uniform(0.1, 0.3), rng.uniform(60, 90), ramp_to=capacity * rng.uniform(1.3, 1.5)
    )
    return draw.scenario(rng, [step], {"capacity": capacity, "sheds": rng.choice([None, 503]), "buffer": 0.2})


@shape
def ramp_no_knee(rng):
    top = rng.uniform(60, 130)
    return draw.scenario(rng, [Step(top * rng.uniform(0.05, 0.3), rng.uniform(50, 90), ramp_to=top)])


@shape
def keep_alives(rng):
    steps = draw.staircase(rng, draw.overload(rng), pause=rng.uniform(5, 15))
    return draw.scenario(rng, steps, keep_alive=rng.choice([0.2, 1, 5]))


@shape
def no_knee(rng):
    return draw.scenario(rng, draw.staircase(rng))


@shape
def no_knee_near_saturation(rng):
    """Delay creeps up as the queue gets busier, but never leaps."""
    steps = draw.staircase(rng)
    return draw.scenario(rng, steps, {"capacity": steps[-1].load * rng.uniform(1.15, 1.4)})


# The other axes


def _media(rng, trouble):
    hold = rng.choice([2, 3])
    steps = draw.even_steps(
        draw.rising_loads(rng, 4, (16, 24), (1.4, 1.6)),
        4 * hold,
        rng.choice([0, hold + 3]),
        trouble,
        rng.randint(1, 2),
    )
    return draw.scenario(rng, steps, {"relays_media": True}, hold=hold, ring=0.002, echo=rng.random() < 0.5)


@shape
def media_loss(rng):
    return _media(rng, Trouble(media_loss=rng.uniform(0.03, 0.2), onset=0.5))


@shape
def media_delay(rng):
    return _media(
        rng, rng.choice([Trouble(media_freeze=0.15, onset=0.5), Trouble(media_jitter=0.04, onset=0.5)])
    )


@shape
def media_no_knee(rng):
    return _media(rng, NO_TROUBLE)


@shape
def registrations(rng):
    loads = draw.geometric(rng.uniform(200, 600), rng.uniform(1.4, 1.8), 5)
    device = {
        "kind": "registrar",
        "capacity": draw.capacity_among(rng, loads),
        "sheds": rng.choice([None, 503]),
        "buffer": 0.3,
    }
    return draw.scenario(rng, draw.even_steps(loads, rng.uniform(8, 12), rng.choice([0, 8])), device)


def _storm(rng, bursts, burst_gap=0, knee=True):
    sizes = [
        round(size) * bursts
        for size in draw.geometric(rng.uniform(800, 1600) / bursts, 2.5, rng.randint(4, 5))
    ]
    capacity = draw.capacity_among(rng, sizes) / bursts if knee else None
    refreshes = rng.randint(1, 2)
    device = {"kind": "registrar", "capacity": capacity, "sheds": rng.choice([None, 503]) if knee else None}
    steps = draw.even_steps(sizes, 1, 60 * refreshes + rng.uniform(50, 100))
    return draw.scenario(
        rng, steps, device, bursts=bursts, burst_gap=burst_gap, refreshes=refreshes, retries=2
    )


@shape
def one_burst(rng):
    return _storm(rng, 1)


@shape
def five_bursts(rng):
    return _storm(rng, 5, rng.choice([0, 1]))


@shape
def five_spaced_bursts(rng):
    return _storm(rng, 5, rng.uniform(2, 5))


@shape
def bursts_no_knee(rng):
    return _storm(rng, rng.choice([1, 5]), knee=False)


@shape
def register_then_invite(rng):
    pairing = rng.choice(["call_id", "user"])
    return draw.queueing(rng, rng.choice([0, 8]), device={"challenges": True}, register_first=pairing)


# How things give out


@shape
def sheds_with_503(rng):
    return draw.shedding(rng, 503)


@shape
def sheds_with_4xx_or_603(rng):
    return draw.shedding(rng, rng.choice([403, 480, 603]))


@shape
def timeouts_and_stalls(rng):
    return draw.scenario(rng, draw.staircase(rng, Trouble(dut_ignores=rng.uniform(0, 0.1), dut_stalls=0.03)))


@shape
def failing_byes(rng):
    return draw.scenario(rng, draw.staircase(rng, Trouble(dut_ignores_byes=rng.uniform(0.1, 0.3))))


@shape
def one_side_only(rng):
    return draw.scenario(
        rng, draw.staircase(rng, draw.slowness(rng)), {"kind": "proxy"}, caller_side_only=True
    )


@shape
def capped_generator(rng):
    hold, ceiling = rng.choice([3, 4, 6]), rng.uniform(20, 40)
    loads = [round(ceiling * share) for share in (0.4, 0.7, 1.4, 2.2, 3)[: rng.randint(4, 5)]]
    steps = draw.even_steps(loads, hold * rng.uniform(4, 5), hold + rng.uniform(4, 8))
    return draw.scenario(rng, steps, hold=hold, ring=0.002, max_open_calls=round(ceiling * hold))


@shape
def lagging_caller(rng):
    return draw.scenario(
        rng, draw.staircase(rng, Trouble(caller_lag=rng.uniform(0.55, 0.9))), {"challenges": False}
    )


@shape
def slow_callee(rng):
    return draw.scenario(rng, draw.staircase(rng, Trouble(callee_delay=rng.choice([0.15, 0.35, 0.9]))))


@shape
def refusing_callee(rng):
    trouble = Trouble(callee_refuses=rng.uniform(0.1, 0.4), status=rng.choice([503, 500, 480]))
    return draw.scenario(rng, draw.staircase(rng, trouble))


@shape
def b2bua_with_same_numbers(rng):
    """Only timing pairs the legs, and the blame depends on the pairs."""
    trouble = rng.choice([draw.slowness(rng), Trouble(callee_delay=0.9), Trouble(callee_refuses=0.3)])
    drawn = draw.scenario(rng, draw.staircase(rng, trouble), {"kind": "b2bua"}, same_numbers=True)
    return replace(drawn, device=replace(drawn.device, link_header=None))


@shape
def busy_callees(rng):
    return draw.scenario(rng, draw.staircase(rng), busy_share=rng.uniform(0.02, 0.3))


@shape
def busy_callees_and_knee(rng):
    return draw.shedding(rng, rng.choice([503, 480]), busy_share=rng.uniform(0.02, 0.2))


def _one_bad_step(rng, index, trouble):
    steps = draw.even_steps(
        draw.rising_loads(rng, 7),
        rng.uniform(8, 12),
        rng.uniform(3, 8),
        draw.overload(rng),
        rng.randint(0, 2),
    )
    steps[index] = replace(steps[index], trouble=trouble)
    return draw.scenario(rng, steps)


@shape
def bump_that_recovers(rng):
    return _one_bad_step(rng, rng.randint(1, 2), rng.choice([draw.slowness(rng), Trouble(dut_refuses=0.05)]))


@shape
def cold_first_step(rng):
    return _one_bad_step(rng, 0, Trouble(dut_delay=rng.uniform(0.4, 0.9)))


@shape
def ended_before_timeouts(rng):
    steps = draw.even_steps(
        draw.rising_loads(rng), rng.uniform(8, 15), 5, Trouble(dut_ignores=rng.uniform(0.1, 0.4)), 1
    )
    return draw.scenario(rng, steps, cut_after=rng.uniform(0, 8))


@shape
def ended_after_refusals(rng):
    return draw.shedding(rng, 503, cut_after=0)


@shape
def ended_mid_call(rng):
    """A healthy test, stopped with calls still up. The last step has shown that it holds."""
    return draw.scenario(rng, draw.staircase(rng), hold=2, ring=0.002, cut_after=rng.uniform(0.2, 1))
