"""How time and memory grow with inputs that are long, wide or oversized: each at 1 and 10 times a size."""

import json
import math
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from timing import Timing, measure
from workloads import progress

# Ten times the input in twelve times the time still counts as linear.
MOST_TIME_RATIO = 12


@dataclass(frozen=True)
class Case:
    """`shape` is a function of shapes.py. `capacity` is the load that held, by construction."""

    name: str
    shape: str
    size: int
    unit: str
    arguments: str
    capacity: float | None = None
    status: int = 0
    most_memory_mb: float | None = 500


_ANALYZE = "analyze *.pcap --json"
CASES = (
    Case("repeated-steps", "repeated_steps", 150, "steps", _ANALYZE, 8),
    Case("many-servers", "many_servers", 2000, "addresses", _ANALYZE, 400),
    Case("bursts-and-sar", "bursts_and_sar", 144, "minutes", f"{_ANALYZE} --sar sar.csv", 50),
    Case("idle-days", "idle_days", 180, "days", f"{_ANALYZE} --out result", 25),
    # `show` holds every message of the Call-ID, so its memory follows their number.
    Case(
        "long-registration",
        "idle_days",
        180,
        "days",
        "show test.pcap --call phone --write phone",
        most_memory_mb=None,
    ),
    Case("clock-steps", "clock_steps", 30, "steps", _ANALYZE, 25),
    Case("overlapping-files", "overlapping_files", 2000, "files", _ANALYZE, 400),
    Case(
        "oversized-claims", "oversized_claims", 300, "MiB", "validate test.pcap --claims claims.gz", status=2
    ),
)


@dataclass(frozen=True)
class Growth:
    case: Case
    small: Timing
    large: Timing

    @property
    def wrong(self) -> list[str]:
        wanted = self.case.capacity
        if wanted is None:
            return []
        found = [json.loads(one.output)["capacity"]["load"] for one in (self.small, self.large)]
        return [
            f"the capacity is {load}, but the generator wrote {wanted}"
            for load in found
            if not math.isclose(load or 0, wanted, rel_tol=0.01)
        ]


def run_case(case: Case, folder: Path, runs: int) -> Growth:
    progress(f"timing {case.name}")
    return Growth(case, *(_time(case, size, folder, runs) for size in (case.size, 10 * case.size)))


def _time(case: Case, size: int, folder: Path, runs: int) -> Timing:
    with tempfile.TemporaryDirectory(dir=folder) as place:
        # In a process of its own, since a child's peak memory starts from this one's.
        shapes = Path(__file__).with_name("shapes.py")
        subprocess.run([sys.executable, shapes, case.shape, str(size), place], check=True)
        sipcap = f"{shlex.quote(sys.executable)} -m sipcap {case.arguments}"
        script = f"ulimit -n 1024 && cd {shlex.quote(place)} && exec {sipcap}"
        return measure(["sh", "-c", script], runs, case.status)
