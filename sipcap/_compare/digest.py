"""One run, boiled down to the few kilobytes of JSON that travel between processes and are kept on disk."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, median, variance
from typing import Any

import polars as pl

from sipcap._api import analyze, load
from sipcap._compare.metrics import METRICS
from sipcap._compare.saved_summary import ADVICE, is_summary, read_summary
from sipcap._gates.required_load import require_gates
from sipcap._present.commands import given_limits
from sipcap._run import Run
from sipcap.errors import SipcapError

Digest = dict[str, Any]
# {"digest": ...}, or {"error": message}.
Outcome = dict[str, Any]
# Raised when a digest's fields change, so that kept runs are analysed again.
DIGEST_SCHEMA = 2

# Whole attempts in whole seconds vary by up to this much, however evenly they are paced.
_COUNTING_VARIANCE = 0.25
# A few seconds give a poor estimate, so arrivals more irregular than this are taken to be Poisson.
_IRREGULAR = 0.25


@dataclass(frozen=True)
class Options:
    """What every run is analysed with. The names are `sipcap.analyze`'s."""

    dut: list[str] | None = None
    axis: str | None = None
    limits: dict[str, Any] = field(default_factory=dict)
    t1: float | None = None
    keylog: list[str] = field(default_factory=list)


def attempt(
    source: list[str] | Run, options: Options, progress: Callable[[int], None] | None = None
) -> Outcome:
    """Whatever goes wrong with one run is its outcome, so that the campaign goes on."""
    try:
        if isinstance(source, list) and len(source) == 1 and is_summary(source[0]):
            return {"digest": _of_saved_summary(Path(source[0]))}
        run = _open(source, options, progress)
        return {"digest": _digest(run.summary, _dispersion(run))}
    except SipcapError as error:
        return {"error": str(error)}
    except OSError as error:
        return {"error": f"{error.strerror or error}. Check the file and the disk that holds it."}
    except (Exception, pl.exceptions.PanicException) as error:
        return {"error": f"{type(error).__name__}: {error}. Try `sipcap analyze` on it alone."}


def _open(source: list[str] | Run, options: Options, progress: Callable[[int], None] | None) -> Run:
    # Among captures that need the keys there may be results, which are past needing them.
    if isinstance(source, Run) or all(Path(path).is_dir() for path in source):
        options = replace(options, keylog=[])
    if options == Options():
        if isinstance(source, Run):
            return source
        if len(source) == 1 and Path(source[0]).is_dir():
            return load(source[0])
    return analyze(
        source,
        dut=options.dut,
        axis=options.axis,
        limits=options.limits,
        t1=options.t1,
        keylog=options.keylog,
        jobs=1,
        progress=progress,
    )


def _of_saved_summary(path: Path) -> Digest:
    """It has no timeline to show how evenly the load came, so the other runs' noise must serve."""
    try:
        return _digest(read_summary(path), 0.0)
    except (KeyError, TypeError, AttributeError) as error:
        raise SipcapError(f"{path}: a part of the summary is missing or wrong ({error}). {ADVICE}") from None


def _digest(summary: dict[str, Any], dispersion: float) -> Digest:
    capacity, settings = summary["capacity"], summary["settings"]
    gates = require_gates(summary, capacity["load"]) if capacity["load"] else []
    steps = [
        {
            "load": step["load"],
            # The standard error of a measured rate: 1/sqrt(n) of it if Poisson, none if paced.
            "noise": step["load"] * (dispersion / step["attempts"]) ** 0.5,
            "seconds": step["end"] - step["start"],
            "ramp": step["ramp"],
            "held_back": step["held_back_by"] is not None,
            "passed": step["passed"],
            "metrics": {name: metric.read(step) for name, metric in METRICS.items()},
        }
        for step in summary["steps"]
        if step["attempts"]
    ]
    return {
        "steps": steps,
        "capacity": {"workload": "open", "node": None, "peak_goodput_per_s": None} | capacity,
        "warnings": summary["warnings"],
        "judged_by": {"limits": given_limits(settings), "t1_ms": settings["t1_ms"]},
        # Why the run would not pass `--require` even at its own capacity.
        "failed_gate": next((gate for gate in gates if not gate["passed"]), None),
    }


def _dispersion(run: Run) -> float:
    """Variance over mean of the attempts in each whole second of a step."""
    if run.capacity.axis == "burst_size" or not run.summary["steps"]:
        return 0.0
    seconds = run.scan("timeline").select(pl.col("time").dt.epoch("s"), "attempts").collect()
    ratios = []
    for step in run.summary["steps"]:
        inside = pl.col("time").is_between(step["start"], step["end"] - 1)
        counts = seconds.filter(inside)["attempts"].to_list()
        if len(counts) >= 3 and not (step["ramp"] or step["held_back_by"]) and fmean(counts):
            ratios.append(max(variance(counts) - _COUNTING_VARIANCE, 0) / fmean(counts))
    typical = median(ratios) if ratios else 0.0
    return 1.0 if typical > _IRREGULAR else float(typical)
