"""Plays a scenario into a pcap."""

import itertools
import random
from pathlib import Path

from .bench import Attempt, Bench
from .generator import StepRun, begin
from .scenario import NO_TROUBLE
from .sip import Leg, Transaction
from .truth import truth_of

KEEP_ALIVE_MARGIN = 8  # Seconds of keep-alives before the load and after it.
BACKGROUND_MARGIN = 40


def simulate(scenario, path, seed=0):
    """Writes the capture and returns its Truth. The same seed gives the same bytes."""
    rng = random.Random(seed)
    with Path(path).open("wb", buffering=1 << 20) as file:
        bench = Bench(scenario, file, rng)
        network = bench.network
        numbers = itertools.count(1)
        start = rng.random() + (KEEP_ALIVE_MARGIN if scenario.keep_alive else 0)
        start += BACKGROUND_MARGIN if scenario.background else 0
        runs = []
        for step in scenario.steps:
            runs.append(StepRun(bench, step, start, numbers))
            start = runs[-1].end + step.pause
        while scenario.next_step:
            network.run(until=start)
            if not (step := scenario.next_step(runs)):
                break
            runs.append(StepRun(bench, step, start, numbers))
            start = runs[-1].end + step.pause
        time = 0
        while (
            scenario.background
            and (time := time + rng.expovariate(scenario.background)) < start + BACKGROUND_MARGIN
        ):
            attempt = Attempt(time, NO_TROUBLE, None, background=True)
            network.at(time, begin, bench, next(numbers), lambda attempt=attempt: attempt)
        if scenario.keep_alive:
            for count in range(int((runs[-1].end + KEEP_ALIVE_MARGIN) / scenario.keep_alive)):
                network.at(count * scenario.keep_alive, _ping, network, bench.caller, bench.dut)
                if scenario.device.kind != "registrar":
                    network.at((count + 0.4) * scenario.keep_alive, _ping, network, bench.dut, bench.callee)
        if scenario.cut_after is None:
            network.run()
            # A last packet shows that the capture outlasted every timer.
            network.after(
                1, _ping, network, bench.caller, bench.callee if scenario.device.kind == "none" else bench.dut
            )
            network.run()
        else:
            network.run(until=runs[-1].end + scenario.cut_after)
    return truth_of(scenario, runs, Path(path), network.packets)


def _ping(network, client, server):
    leg = Leg(network, client, server, b"ping", b"ping")
    Transaction(leg, b"OPTIONS", 1, lambda options: options.respond(200), lambda *_: None)
