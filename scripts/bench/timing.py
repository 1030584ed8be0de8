"""Times whole processes, and describes the machine that ran them."""

import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

# getrusage counts kibibytes on Linux and bytes on macOS.
_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float
    output: str = ""
    cpu_seconds: float = 0.0


def measure(command: list[str], runs: int, expected_status: int = 0, cached: Path | None = None) -> Timing:
    return typical(measure_in_turn([command], runs, cached, expected_status)[0])


def measure_in_turn(
    commands: list[list[str]], runs: int, cached: Path | None, expected_status: int = 0
) -> list[list[Timing]]:
    """Each command's runs. They take turns, so that a busy spell of the host slows them alike."""
    timings: list[list[Timing]] = [[] for _ in commands]
    for _ in range(runs):
        for command, own in zip(commands, timings, strict=True):
            # Before each run, since a kernel that reclaims idle pages drops some of a file within a minute.
            if cached:
                _warm(cached)
            own.append(_run_once(command, expected_status))
    return timings


def typical(timings: list[Timing]) -> Timing:
    """The median times, the highest peak of resident memory, and the last run's output."""
    seconds = statistics.median(timing.seconds for timing in timings)
    cpu_seconds = statistics.median(timing.cpu_seconds for timing in timings)
    return Timing(seconds, max(timing.peak_mb for timing in timings), timings[-1].output, cpu_seconds)


def _run_once(command: list[str], expected_status: int) -> Timing:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != expected_status:
            raise subprocess.CalledProcessError(process.returncode, command, stderr=errors.read()[-2000:])
        return Timing(
            seconds,
            usage.ru_maxrss * _RSS_UNIT_BYTES / 1e6,
            output.read().decode(errors="replace"),
            usage.ru_utime + usage.ru_stime,
        )


def _warm(path: Path) -> None:
    """Leaves the file in the page cache, with no writing back still to come during a timed run."""
    # A child's peak memory starts from this process's own, so the buffer is small.
    buffer = bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        os.fsync(file.fileno())
        while file.readinto(buffer):
            pass


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    return (
        f"{model[1] if model else platform.machine()}, {cores} cores, {memory_gb:.0f} GB of memory, "
        f"{platform.system()}, Python {platform.python_version()}"
    )
