"""The cost of reading one capture in parts, and what that would give on as many cores.

As a script, it analyses a capture with its parts read one after another, and prints their times.
"""

import json
import sys
import time
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from timing import Timing, measure

PARTS, MOST_CPU_RATIO, LEAST_SPEED_UP = 16, 1.3, 6


@dataclass(frozen=True)
class Split:
    one_pass: Timing
    in_parts: Timing
    # Each alone on the machine, and all else in that run: the start, joining and judging.
    part_seconds: list[float]
    remainder_seconds: float

    @property
    def projected_seconds(self) -> float:
        return max(self.part_seconds) + self.remainder_seconds

    @property
    def wrong(self) -> list[str]:
        found = {
            "the parts' result is not that of one pass": self.in_parts.output != self.one_pass.output,
            f"it was not read in {PARTS} parts at the first try": len(self.part_seconds) != PARTS,
        }
        return [fault for fault, is_found in found.items() if is_found]


def run_split(path: Path, runs: int) -> Split:
    command = [sys.executable, "-m", "sipcap", "analyze", str(path), "--json", "--jobs"]
    one_pass, in_parts = (measure([*command, str(jobs)], runs, cached=path) for jobs in (1, PARTS))
    in_turn = measure([sys.executable, __file__, str(path)], 1, cached=path)
    seconds = json.loads(in_turn.output)
    return Split(one_pass, in_parts, seconds, in_turn.seconds - sum(seconds))


def _time_parts(path: str) -> list[float]:
    import sipcap
    import sipcap._run
    from sipcap._parts import splitting
    from sipcap._parts.workers import read_part

    seconds = []

    def in_turn(reading: Any, parts: list[Any], _progress: object) -> Generator[tuple[int, Any]]:
        for number, part in enumerate(parts):
            start = time.perf_counter()
            facts = read_part(reading, part, None)
            seconds.append(time.perf_counter() - start)
            yield number, facts

    vars(splitting)["on_threads"] = in_turn
    sipcap.analyze(path, jobs=PARTS)
    return seconds


if __name__ == "__main__":
    print(json.dumps(_time_parts(sys.argv[1])))
