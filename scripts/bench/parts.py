"""The cost of reading one capture in parts, and what that would give on as many cores.

As a script, it runs `sipcap analyze` with the parts read one after another, and then prints their times.
"""

import json
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from timing import Timing, measure_in_turn, typical

PARTS, MOST_CPU_RATIO, LEAST_SPEED_UP = 16, 1.3, 6


@dataclass(frozen=True)
class Split:
    one_pass: Timing
    in_parts: Timing
    # Each alone on the machine: its time, or its processor time if that is longer.
    part_seconds: list[float]
    # Loading polars and the analysis, which sipcap does while the parts are read.
    import_seconds: float
    # All else in that run: the start, joining, judging and the exit.
    remainder_seconds: float

    @property
    def projected_seconds(self) -> float:
        """The remainder counts as it ran here, since nothing shows how much more cores would shorten it."""
        return max(self.part_seconds) + self.import_seconds / PARTS + self.remainder_seconds

    @property
    def wrong(self) -> list[str]:
        found = {
            "the parts' result is not that of one pass": self.in_parts.output != self.one_pass.output,
            f"it was not read in {PARTS} parts at the first try": len(self.part_seconds) != PARTS,
        }
        return [fault for fault, is_found in found.items() if is_found]


def run_split(path: Path, runs: int) -> Split:
    command = [sys.executable, "-m", "sipcap", "analyze", str(path), "--json", "--jobs"]
    commands = [[*command, "1"], [*command, str(PARTS)], [sys.executable, __file__, str(path)]]
    one_pass, in_parts, in_turn = measure_in_turn(commands, runs, path)
    tasks = [json.loads(run.output.splitlines()[-1]) for run in in_turn]
    remainder = median(
        run.seconds - sum(seconds for seconds, _ in own) for run, own in zip(in_turn, tasks, strict=True)
    )
    imports, *parts = (median(map(max, task)) for task in zip(*tasks, strict=True))
    return Split(typical(one_pass), typical(in_parts), parts, imports, remainder)


def _time_parts(path: str) -> list[tuple[float, float]]:
    """The time and the processor time of the imports, and then of each part."""
    from sipcap._cli import main
    from sipcap._parts import splitting
    from sipcap._parts.workers import read_part

    tasks = []

    @contextmanager
    def timed() -> Iterator[None]:
        start, cpu_start = time.perf_counter(), time.process_time()
        yield
        tasks.append((time.perf_counter() - start, time.process_time() - cpu_start))

    def in_turn(reading: Any, parts: list[Any], _progress: object) -> Generator[tuple[int, Any]]:
        if not tasks:
            with timed():
                import sipcap._run  # noqa: F401
        for number, part in enumerate(parts):
            with timed():
                facts = read_part(reading, part, None)
            yield number, facts

    vars(splitting)["on_threads"] = in_turn
    sys.argv[1:] = ["analyze", path, "--json", "--jobs", str(PARTS)]
    with suppress(SystemExit):
        main()
    return tasks


if __name__ == "__main__":
    print(json.dumps(_time_parts(sys.argv[1])))
