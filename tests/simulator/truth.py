"""The steps as they were run, and the verdict that a scenario with scripted trouble was built to have."""

import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from .bench import SHEDDING_ALLOWANCE

RAMP_RANGE = (0.85, 1.1)  # Of the DUT's capacity: a ramp has no step to name, only a slice near the knee.


@dataclass
class TrueStep:
    start: float  # Seconds since 1970.
    end: float
    load: float  # As offered on the wire, which chance or a cap can move from the configured load.
    tolerance: float  # How far a fair measurement of the load can be from it.
    culprit: str | None  # Who was built to give out in this step.
    attempts: int
    outcomes: Counter
    failed: int  # Busy callees aside.
    served_in_a_second: int
    p95_ms: float | None  # Of the set-up delay, from one call length in.

    @property
    def load_range(self):
        return self.load - self.tolerance, self.load + self.tolerance


@dataclass
class Truth:
    path: Path
    packets: int
    axis: str
    steps: list[TrueStep]
    ramp: bool
    status: str = "not_reached"
    load: float | None = None
    next_load: float | None = None
    load_range: tuple[float, float] | None = None
    next_load_range: tuple[float, float] | None = None
    attributed_to: str | None = None
    warnings: set[str] = field(default_factory=set)  # Codes that must be among those given.

    @property
    def has_knee(self):
        return self.status in ("found", "below_first_step")


def truth_of(scenario, runs, path, packets):
    steps = [_true_step(scenario, run) for run in runs]
    truth = Truth(path, packets, scenario.axis, steps, ramp=any(step.ramp_to for step in scenario.steps))
    if truth.ramp:
        _judge_ramp(truth, scenario)
    else:
        _judge_steps(truth, scenario)
    if truth.has_knee:
        truth.attributed_to = "unknown" if scenario.caller_side_only else "dut"
    elif any(run.held_back for run in runs):
        truth.attributed_to = "generator"
        truth.warnings.add("generator_limited")
    elif any(step.trouble.caller_lag for step in scenario.steps):
        truth.attributed_to = "generator"
    return truth


def _true_step(scenario, run):
    step, attempts = run.step, run.attempts
    load, share = step.load, 0.02 + 1 / max(len(attempts), 1)
    if run.held_back:
        load, share = scenario.max_open_calls / (scenario.hold + scenario.ring), 0.05
    elif scenario.bursts:
        share = 0.01
    elif scenario.poisson:
        load *= len(attempts) / (scenario.rate(step.load) * step.seconds)
        share = max(0.02, 2 / math.sqrt(len(attempts)))
    elif scenario.axis == "concurrent_calls":
        share = 0.04  # A call's length may be taken with or without its set-up and release.
    capacity = scenario.device.capacity
    overloaded = capacity and scenario.peak_rate(step) > capacity and not run.held_back
    unresolved = "stalled" if scenario.cut_after is None else "incomplete"
    outcomes = Counter(unresolved if a.outcome == "incomplete" else a.outcome for a in attempts)
    harmless = outcomes["answered"] + outcomes["registered"] + outcomes["incomplete"]
    steady_start = run.start + min(scenario.hold, step.seconds / 3)
    delays = sorted(a.delay * 1000 for a in attempts if a.delay is not None and a.start >= steady_start)
    return TrueStep(
        start=scenario.epoch + run.start,
        end=scenario.epoch + run.end,
        load=load,
        tolerance=load * share,
        culprit="dut" if overloaded else step.trouble.culprit,
        attempts=len(attempts),
        outcomes=outcomes,
        failed=len(attempts) - harmless - sum(a.status == 486 for a in attempts),
        served_in_a_second=sum(a.delay is not None and a.delay < 1 for a in attempts),
        p95_ms=delays[math.ceil(0.95 * len(delays)) - 1] if delays else None,
    )


def _judge_steps(truth, scenario):
    steps = list(truth.steps)
    if _cut_too_soon(scenario, steps[-1]):
        steps.pop()
        truth.warnings.add("ended_early")
    sound = [step for step in steps if not step.culprit]
    if highest := max(sound, key=lambda step: step.load, default=None):
        truth.load, truth.load_range = highest.load, highest.load_range
    troubled = sorted((step for step in steps if step.culprit), key=lambda step: step.load)
    lowest_failing = next((step for step in troubled if not highest or step.load > highest.load), None)
    if troubled and troubled[0] is not lowest_failing:
        truth.warnings.add("anomaly")
    if lowest_failing and lowest_failing.culprit == "callee":
        truth.attributed_to = "callee"
    elif lowest_failing:
        truth.status = "found" if sound else "below_first_step"
        truth.next_load, truth.next_load_range = lowest_failing.load, lowest_failing.load_range


def _cut_too_soon(scenario, last):
    """Whether the last step's only fault is timeouts that the capture does not show."""
    return scenario.cut_after is not None and scenario.steps[-1].trouble.dut_ignores and not last.failed


def _judge_ramp(truth, scenario):
    (ramp,) = scenario.steps
    top, capacity = max(ramp.load, ramp.ramp_to), scenario.device.capacity
    truth.status = "found" if capacity and capacity < top else "not_reached"
    truth.load = capacity if truth.has_knee else top
    truth.load_range = tuple(truth.load * share for share in RAMP_RANGE)
    if truth.has_knee and scenario.device.sheds:
        # Nothing is refused until the excess load has used up the DUT's allowance.
        slope = (top - ramp.load) / ramp.seconds
        first_refusal = capacity + math.sqrt(2 * SHEDDING_ALLOWANCE * capacity * slope)
        truth.load_range = (truth.load_range[0], max(truth.load_range[1], 1.02 * first_refusal))
    truth.warnings.add("ramp")
