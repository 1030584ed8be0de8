"""Scores sipcap's verdicts on simulated DUTs of known capacity: PYTHONPATH=tests python -m simulator.score"""

import argparse
import statistics
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import sipcap

from .campaigns import draw_campaign
from .grading import describe_answer
from .run import simulate

MOST_WRONG_PCT, MOST_UNSURE_PCT = 0.5, 10
TOLERANCE = 0.03  # Loads are measured, and a DUT's service times are drawn at random.
LONG_STEP_S = 30


@dataclass(frozen=True)
class Mark:
    seed: int
    labels: tuple[str, ...]
    grade: str
    strict_grade: str  # Against the limit alone, as if random arrivals did no harm below it.
    straddles: bool  # Its steps were long, and some were below the capacity and some above.
    width: float | None  # next_load over load.
    description: str


def grade(capacity, safe, limit):
    """Every bound that a verdict states must hold, in an inconclusive one too."""
    load, next_load = capacity["load"], capacity["next_load"]
    if (load or 0) > limit * (1 + TOLERANCE) or (
        next_load is not None and next_load < safe * (1 - TOLERANCE)
    ):
        return "wrong"
    silent = load is None and next_load is None
    return "unsure" if capacity["status"] == "inconclusive" or silent else "right"


def mark(seed, keep=None):
    campaign = draw_campaign(seed)
    with tempfile.TemporaryDirectory() as folder:
        truth = simulate(campaign.scenario, Path(keep or folder) / f"{seed}.pcap", seed)
        summary = sipcap.analyze(truth.path).summary
    capacity, safe, limit = summary["capacity"], campaign.safe, campaign.limit
    loads = [step.load for step in truth.steps]
    long = not truth.ramp and campaign.scenario.steps[0].seconds >= LONG_STEP_S
    straddles = long and min(loads) < safe and max(loads) > limit * (1 + TOLERANCE)
    found = (
        grade(capacity, safe, limit) if capacity["axis"] == truth.axis or not summary["steps"] else "wrong"
    )
    if found == "right" and straddles and capacity["status"] != "found":
        found = "unsure"  # True, but the test had more to tell.
    arrivals = "random arrivals" if campaign.scenario.poisson else "paced"
    return Mark(
        seed,
        (campaign.model, campaign.plan, campaign.mishap, arrivals),
        found,
        "wrong" if grade(capacity, limit, limit) == "wrong" else found,
        straddles,
        capacity["next_load"] / capacity["load"] if capacity["status"] == "found" else None,
        f"safe {safe:.1f}, limit {limit:.1f}, loads {' '.join(f'{load:.1f}' for load in loads)} "
        f"for {campaign.scenario.steps[0].seconds} s\n  sipcap: {describe_answer(summary)}",
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m simulator.score", description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="tests to run")
    parser.add_argument("--seed", type=int, default=0, help="the first test's seed; each next one adds 1")
    parser.add_argument("--jobs", type=int, default=2, help="processes")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save the captures in this folder")
    options = parser.parse_args(arguments)
    if options.count < 1:
        parser.error("--count must be at least 1")
    seeds, marks = range(options.seed, options.seed + options.count), []
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for one in (pool.map if options.jobs > 1 else map)(mark, seeds, [options.keep] * options.count):
            marks.append(one)
            if one.grade == "wrong" or (one.grade == "unsure" and one.straddles):
                print(
                    f"{one.grade.upper()} --seed {one.seed}: {', '.join(one.labels)}; {one.description}",
                    flush=True,
                )
    return report(marks)


def report(marks):
    print(f"\n{'':<32}{'tests':>6}{'right':>7}{'unsure':>7}{'wrong':>7}")
    for label in [
        *dict.fromkeys(label for place in range(4) for one in marks for label in one.labels[place:][:1]),
        "all",
    ]:
        grades = Counter(one.grade for one in marks if label in (*one.labels, "all"))
        print(f"{label:<32}{grades.total():>6}{grades['right']:>7}{grades['unsure']:>7}{grades['wrong']:>7}")
    wrong = 100 * sum(one.grade == "wrong" for one in marks) / len(marks)
    straddling = [one for one in marks if one.straddles]
    unsure = 100 * sum(one.grade == "unsure" for one in straddling) / max(len(straddling), 1)
    print(
        f"\nWrong: {wrong:.2f}%. Against the limit alone: "
        f"{sum(one.strict_grade == 'wrong' for one in marks)} tests."
    )
    print(
        f"Unsure, of the {len(straddling)} tests whose {LONG_STEP_S} s steps "
        f"straddle the capacity: {unsure:.1f}%."
    )
    if len(widths := [one.width for one in marks if one.width]) > 1:
        deciles = statistics.quantiles(widths, n=10)
        print(f"next_load over load: median {deciles[4]:.2f}, 90th percentile {deciles[8]:.2f}.")
    return int(wrong >= MOST_WRONG_PCT or unsure >= MOST_UNSURE_PCT)


if __name__ == "__main__":
    sys.exit(main())
