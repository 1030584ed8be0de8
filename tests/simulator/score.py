"""Scores sipcap's verdicts on simulated tests: PYTHONPATH=tests python -m simulator.score"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

import sipcap

from .grading import capacity_faults, describe_answer, describe_truth, explanation_faults, is_false_knee
from .shapes import SHAPES, simulate_shape

REQUIRED_PCT = 98


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m simulator.score", description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="tests to run, taking the shapes in turn")
    parser.add_argument("--seed", type=int, default=0, help="the first test's seed; each next one adds 1")
    parser.add_argument("--shape", choices=SHAPES, metavar="NAME", help=f"only one of: {', '.join(SHAPES)}")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save the captures of the misses here")
    options = parser.parse_args(arguments)
    if options.count < 1:
        parser.error("--count must be at least 1")
    names = [options.shape] if options.shape else list(SHAPES)
    tried, right, explained = Counter(), Counter(), Counter()
    false_knees = 0
    with tempfile.TemporaryDirectory() as folder:
        for index in range(options.count):
            name, seed = names[index % len(names)], options.seed + index
            truth = simulate_shape(name, seed, Path(folder) / "test.pcap")
            summary = sipcap.analyze(truth.path).summary
            wrong, unexplained = capacity_faults(truth, summary), explanation_faults(truth, summary)
            tried[name] += 1
            right[name] += not wrong
            explained[name] += not unexplained
            false_knees += is_false_knee(truth, summary)
            if wrong or unexplained:
                print(f"{'MISS' if wrong else 'NOTE'} --shape {name} --seed {seed} --count 1")
                print(f"  wrong:  {', '.join(wrong + unexplained)}")
                print(f"  truth:  {describe_truth(truth)}\n  sipcap: {describe_answer(summary)}", flush=True)
                if options.keep:
                    options.keep.mkdir(parents=True, exist_ok=True)
                    (options.keep / f"{name}-{seed}.pcap").write_bytes(truth.path.read_bytes())
    print(f"\n{'shape':<28}{'tests':>6}{'right':>7}{'blame and warnings right':>26}")
    for name, count in tried.items():
        print(f"{name:<28}{count:>6}{right[name]:>7}{explained[name]:>26}")
    score = 100 * right.total() / options.count
    print(f"\nRight steps and capacity: {right.total()} of {options.count} ({score:.1f}%)")
    print(f"False knees: {false_knees}")
    return 1 if score < REQUIRED_PCT or false_knees else 0


if __name__ == "__main__":
    sys.exit(main())
