"""The random parts from which the shapes are built."""

import math
from dataclasses import replace

from .scenario import NO_TROUBLE, Device, Scenario, Step, Trouble

SEPARATION = 7.5  # Standard errors between neighbouring Poisson steps.


def rising_loads(rng, count=None, top=(50, 130), ratio=(1.25, 1.7)):
    """Rising loads, evenly spaced or in a constant ratio."""
    count, highest, factor = count or rng.randint(4, 7), rng.uniform(*top), rng.uniform(*ratio)
    if rng.random() < 0.5:
        return [round(highest * (i + 1) / count) for i in range(count)]
    return [round(highest / factor**i, 1) for i in reversed(range(count))]


def even_steps(loads, seconds, pause=0, trouble=NO_TROUBLE, failing=0):
    """The `failing` highest loads have the trouble."""
    troubled = sorted(loads)[len(loads) - failing :]
    return [Step(load, seconds, pause, trouble if load in troubled else NO_TROUBLE) for load in loads]


def staircase(rng, trouble=NO_TROUBLE, pause=None):
    pause = rng.choice([0, rng.uniform(3, 12)]) if pause is None else pause
    trouble = trouble if pause or trouble is NO_TROUBLE else replace(trouble, onset=rng.uniform(0.5, 1.5))
    return even_steps(rising_loads(rng), rng.uniform(8, 15), pause, trouble, rng.randint(1, 2))


def capacity_among(rng, loads):
    """A capacity that leaves the highest load or two above it."""
    ordered = sorted(loads)
    failing = rng.randint(1, 2)
    return math.sqrt(ordered[-failing - 1] * ordered[-failing])


def scenario(rng, steps, device=None, **options):
    """Draws whatever the shape leaves open."""
    drawn_device = {
        "kind": rng.choice(["proxy", "proxy", "b2bua"]),
        "latency": rng.choice([0.0003, 0.001, 0.004]),
        "challenges": rng.random() < 0.25,
    } | (device or {})
    if drawn_device["kind"] == "b2bua":
        drawn_device["link_header"] = rng.choice([None, "X-Call-ID", "Session-ID", "P-Charging-Vector"])
    drawn = {
        "pacing_noise": rng.choice([0.0002, 0.002, 0.008]),
        "tick": rng.choice([0, 0.004, 0.01]),
        "hiccups": rng.choice([0, 0.02, 0.06]),
        "hold": rng.choice([0.5, 1, 2]),
        "ring": rng.choice([0.002, 0.05, 0.4]),
    }
    return Scenario(steps, Device(**drawn_device), **drawn | options)


def queueing(rng, pause, falling=False, device=None, **options):
    loads = [
        round(load, 1) for load in geometric(rng.uniform(50, 90), rng.uniform(1.5, 1.8), rng.randint(4, 6))
    ]
    queue = {"capacity": capacity_among(rng, loads), "buffer": rng.choice([0.15, 0.4, 2])} | (device or {})
    return scenario(
        rng, even_steps(sorted(loads, reverse=falling), rng.uniform(8, 12), pause), queue, **options
    )


def shedding(rng, status, **options):
    steps = staircase(rng)
    device = {"capacity": capacity_among(rng, [step.load for step in steps]), "sheds": status}
    return scenario(rng, steps, device, **options)


def geometric(top, ratio, count):
    return [top / ratio**i for i in reversed(range(count))]


def poisson_seconds(lower, higher):
    """How long two neighbouring steps must last. Twice the root of a Poisson count has variance 1."""
    return max(8, 2 * (SEPARATION / (2 * math.sqrt(higher) - 2 * math.sqrt(lower))) ** 2)


def failures(rng):
    share = rng.uniform(0.02, 0.3)
    return rng.choice([Trouble(dut_refuses=share), Trouble(dut_ignores=share)])


def slowness(rng):
    return Trouble(dut_delay=rng.choice([0.15, 0.25, 0.7]))


def overload(rng):
    return rng.choice([failures, slowness])(rng)
