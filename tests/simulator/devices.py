"""Simulated DUTs with a capacity of their own. Nothing here knows how sipcap judges a step.

`limit` is the most that a DUT can serve, which follows from how it is built. Random arrivals queue or collide
well below that, so for them `safe` is the load up to which queueing theory says that they do not.
"""

import math
from dataclasses import dataclass, field

from .bench import SHEDDING_ALLOWANCE
from .scenario import Device

NEGLIGIBLE_LOSS = 1e-4
# By Pollaczek and Khinchine, an attempt at this utilisation waits as long again as it takes to serve.
SAFE_UTILISATION = 2 / 3
PACKETS_FOR_EACH_CALL = 2 * 50  # G.711, both ways.
SET_UP_AND_RELEASE = 0.015  # Seconds that a call stays in a table beyond its ringing and talking.


@dataclass(frozen=True)
class Model:
    device: Device
    limit: float
    safe: float
    options: dict = field(default_factory=dict)  # What it needs of the scenario.


def _server(rng):
    """A kind of device, and a capacity that keeps its captures small."""
    kind = rng.choice(["proxy", "proxy", "b2bua", "registrar", "registrar"])
    device = {"kind": kind, "latency": rng.choice([0.0003, 0.001, 0.004]), "challenges": rng.random() < 0.25}
    if kind == "registrar":
        return device, rng.uniform(40, 150), {"method": rng.choice([b"REGISTER", b"MESSAGE", b"SUBSCRIBE"])}
    return device, rng.uniform(15, 45), {}


def workers_and_queue(rng):
    device, capacity, options = _server(rng)
    queue = {"capacity": capacity, "workers": rng.choice([1, 1, 2]), "buffer": rng.choice([0.4, 1, 2])}
    return Model(Device(**device, **queue), capacity, SAFE_UTILISATION * capacity, options)


def collapse_under_retransmissions(rng):
    """Its queue outlasts T1 many times over, so that past its limit it spends its time on copies."""
    device, capacity, options = _server(rng)
    queue = {"capacity": capacity, "buffer": rng.uniform(4, 12)}
    return Model(Device(**device, **queue), capacity, SAFE_UTILISATION * capacity, options)


def token_bucket(rng):
    device, capacity, options = _server(rng)
    # Lundberg's bound: a bucket of K tokens refuses under exp(-θK), where the utilisation is θ / (exp(θ) -
    # 1).
    theta = -math.log(NEGLIGIBLE_LOSS) / (SHEDDING_ALLOWANCE * capacity)
    bucket = {"capacity": capacity, "sheds": rng.choice([503, 503, 500, 403, 480])}
    return Model(Device(**device, **bucket), capacity, capacity * theta / math.expm1(theta), options)


def table_that_fills(rng):
    size, options = rng.randint(40, 120), {"hold": rng.choice([2, 3, 4]), "ring": 0.002, "hold_spread": 0}
    length = options["hold"] + SET_UP_AND_RELEASE
    erlangs = max(offered for offered in range(1, size) if _erlang_b(size, offered) < NEGLIGIBLE_LOSS)
    return Model(Device(rng.choice(["proxy", "b2bua"]), table=size), size / length, erlangs / length, options)


def relay_with_a_packet_budget(rng):
    calls = rng.uniform(5, 9)
    device = Device("b2bua", relays_media=True, packet_budget=calls * PACKETS_FOR_EACH_CALL)
    # With so few calls, the number that are up swings between the two whole numbers beside the load.
    options = {"hold": 2, "ring": 0.002, "hold_spread": 0, "poisson": False, "background": 0, "tick": 0}
    return Model(device, calls, math.floor(calls), options)


def _erlang_b(lines, offered):
    blocked = 1
    for line in range(1, lines + 1):
        blocked = offered * blocked / (line + offered * blocked)
    return blocked


MODELS = {
    workers_and_queue: 6,
    collapse_under_retransmissions: 3,
    token_bucket: 6,
    table_that_fills: 4,
    relay_with_a_packet_budget: 1,
}
