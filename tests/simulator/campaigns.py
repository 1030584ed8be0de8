"""Draws a whole load test at random: a DUT of its own capacity, a plan of loads, a generator and mishaps.

Loads are drawn without regard to where the capacity falls among them, and nothing is ever drawn again.
"""

import random
from dataclasses import dataclass, replace

from .devices import MODELS, SET_UP_AND_RELEASE
from .scenario import Scenario, Step

PLANS = {"staircase": 10, "falling": 1, "shuffled": 1, "search": 2, "ramp": 2, "soak": 1, "users": 2}
MISHAPS = {"none": 10, "pause": 2, "outage": 2, "mirror_loss": 2, "stray_failures": 1, "capped": 1, "cut": 1}


@dataclass(frozen=True)
class Campaign:
    scenario: Scenario
    model: str
    plan: str
    mishap: str
    limit: float  # On the scenario's axis, as is `safe`.
    safe: float


def draw_campaign(seed, plan=None, mishap=None, model=None, seconds=None):
    rng = random.Random(f"campaign/{seed}")
    plan, mishap = plan or _pick(rng, PLANS), mishap or _pick(rng, MISHAPS)
    build = model or _pick(rng, MODELS)
    dut = build(rng)
    options = _habits(rng) | dut.options
    if plan == "users" and (dut.device.kind == "registrar" or not dut.device.capacity or dut.device.sheds):
        plan = "staircase"  # Users who are refused or answered at once would only spin.
    # Calls of random length hang up at random, which a queue feels and a rate limiter does not.
    queues_hang_ups = options["hold_spread"] and dut.device.kind != "registrar" and not dut.device.sheds
    limit, at_random = dut.limit, options["poisson"] or queues_hang_ups or dut.device.relays_media
    safe = dut.safe if at_random else limit
    # Another host's calls use up some of the capacity, and come at random.
    limit, safe = limit - options["background"], safe - 3 * options["background"]
    if plan == "users":
        # Denning and Buzen: a closed loop saturates at the service rate times an unhindered turn.
        turn = options["hold"] + options["ring"] + SET_UP_AND_RELEASE + 1 / dut.limit
        limit, safe, options = (
            limit * turn,
            (dut.safe - options["background"]) * turn,
            options | {"users": True},
        )
    seconds = seconds or rng.choice([8, 15, 30, 30, 30])
    steps, next_step = _plan(rng, plan, limit, seconds)
    if next_step:
        options |= {"next_step": next_step, "background": 0}
    scenario = _with_mishap(rng, mishap, Scenario(steps, dut.device, **options), limit)
    return Campaign(scenario, build.__name__, plan, mishap, limit, safe)


def _pick(rng, weights):
    return rng.choices(list(weights), list(weights.values()))[0]


def _habits(rng):
    return {
        "poisson": rng.random() < 0.3,
        "pacing_noise": rng.choice([0.0002, 0.002, 0.008]),
        "tick": rng.choice([0, 0.004, 0.01]),
        "hiccups": rng.choice([0, 0.02, 0.06]),
        "hold": rng.choice([0.5, 1, 2]),
        "hold_spread": rng.choice([0, 0, 0, 0.5]),
        "ring": rng.choice([0.002, 0.05, 0.4]),
        "busy_share": 0,
        "background": rng.choice([0, 0, 0, 0.3]),
        "keep_alive": rng.choice([None, None, 1, 5]),
    }


def _plan(rng, plan, limit, seconds):
    top, count = limit * rng.uniform(0.7, 1.9), rng.randint(4, 7)
    ratio = rng.uniform(1.25, 1.6)
    loads = (
        [top / ratio**i for i in reversed(range(count))]
        if rng.random() < 0.5
        else [top * (i + 1) / count for i in range(count)]
    )
    pause = rng.choice([0, rng.uniform(3, 15)])
    match plan:
        case "ramp":
            return [Step(top * rng.uniform(0.05, 0.3), count * seconds, ramp_to=top)], None
        case "soak":
            return [Step(limit * rng.uniform(0.3, 1.2), 4 * seconds)], None
        case "search":
            return [Step(loads[0], seconds, pause + 3)], _search(count + 2)
        case "users":
            return [
                Step(users, seconds, 4 + pause) for users in sorted({max(round(x), 2) for x in loads})
            ], None
        case "falling":
            loads.reverse()
        case "shuffled":
            rng.shuffle(loads)
    return [Step(load, seconds, pause) for load in loads], None


def _search(trials):
    """Raises the load by half until a trial has a failure or a wait of T1, and then bisects."""

    def next_step(runs):
        good, bad = [], []
        for run in runs:
            suffered = any(attempt.delay is None or attempt.delay > 0.5 for attempt in run.attempts)
            (bad if suffered else good).append(run.step.load)
        load = (max(good, default=0) + min(bad)) / 2 if bad else 1.5 * max(good)
        return (
            replace(runs[-1].step, load=load)
            if len(runs) < trials - 3 * bool(runs[0].bench.device.relays_media)
            else None
        )

    return next_step


def _with_mishap(rng, mishap, scenario, limit):
    device, length = scenario.device, sum(step.seconds + step.pause for step in scenario.steps)
    start = rng.uniform(0, length) + (40 if scenario.background else 0)
    match mishap:
        case "pause":
            return replace(scenario, device=replace(device, stops=((start, start + rng.uniform(0.5, 3)),)))
        case "outage" if not scenario.users:
            return replace(scenario, device=replace(device, outages=((start, start + rng.uniform(1, 5)),)))
        case "stray_failures":
            return replace(scenario, device=replace(device, stray_failures=rng.uniform(0.0001, 0.0005)))
        case "mirror_loss":
            return replace(scenario, mirror_loss=rng.choice([0.002, 0.01, 0.02]))
        case "capped" if device.kind != "registrar" and not scenario.users and not device.relays_media:
            return replace(
                scenario, max_open_calls=max(round(limit * scenario.hold * rng.uniform(0.6, 1.5)), 10)
            )
        case "cut":
            return replace(scenario, cut_after=rng.uniform(0, 5))
    return scenario
