"""From the runs' digests to the document that `--json` prints."""

from statistics import fmean
from typing import Any

from sipcap._attempts.statistics import rounded
from sipcap._compare import spread
from sipcap._compare.capacity import Matched, group_capacity
from sipcap._compare.cautions import cautions
from sipcap._compare.digest import Digest, Outcome
from sipcap._compare.gates import Group, drop_gates
from sipcap._compare.matching import Level, Row, line_up
from sipcap._compare.metrics import METRICS
from sipcap._compare.sources import Source
from sipcap._version import __version__
from sipcap.errors import SipcapError

SCHEMA = 1


def summarize(
    sources: list[Source], outcomes: list[Outcome], baseline: str, max_drop: float | None
) -> dict[str, Any]:
    pairs = list(zip(sources, outcomes, strict=True))
    failures = [_failure(source, outcome["error"]) for source, outcome in pairs if "error" in outcome]
    runs = [(source, outcome["digest"]) for source, outcome in pairs if "digest" in outcome]
    if not runs:
        raise SipcapError("\n".join(["No run could be read.", *(one["message"] for one in failures)]))
    first = next((run for _, run in runs if run["steps"]), runs[0][1])["capacity"]
    axis = first["axis"]
    rows = line_up([run["steps"] for _, run in runs])
    members = {
        name: [index for index, (source, _) in enumerate(runs) if source.group == name]
        for name in dict.fromkeys(source.group for source in sources)
    }
    sides = {
        name: Group(
            name,
            [(runs[index][0].label, runs[index][1]) for index in indexes],
            [one["run"] for one in failures if one["group"] == name],
            _matched(indexes, rows),
        )
        for name, indexes in members.items()
    }
    groups: list[dict[str, Any]] = [
        {
            "name": name,
            "runs": len(indexes),
            "capacity": group_capacity([runs[i][1]["capacity"] for i in indexes], axis, sides[name].matched),
            "steps": [
                _step(row, _levels(row, indexes), _levels(row, members[baseline]), name == baseline)
                for row in rows
                if _levels(row, indexes)
            ],
            "repeats": [_repeat(*runs[index]) for index in indexes],
        }
        for name, indexes in members.items()
    ]
    _relate_capacities({group["name"]: group["capacity"] for group in groups}, baseline)
    return {
        "schema": SCHEMA,
        "version": __version__,
        "baseline": baseline,
        "axis": axis,
        "workload": first["workload"],
        "groups": groups,
        "failures": failures,
        "warnings": [
            {"code": code, "message": text} for code, text in cautions(groups, baseline, runs, rows)
        ],
        "gates": [
            gate
            for name, side in sides.items()
            if name != baseline and max_drop is not None
            for gate in drop_gates(side, sides[baseline], max_drop)
        ],
    }


def _failure(source: Source, error: str) -> dict[str, str]:
    path = source.content[0] if isinstance(source.content, tuple) and len(source.content) == 1 else ""
    message = f"{source.label}: {error.removeprefix(f'{path}: ')}"
    return {"group": source.group, "run": source.label, "message": message}


def _repeat(source: Source, run: Digest) -> dict[str, Any]:
    capacity = {name: run["capacity"][name] for name in ("status", "load", "next_load", "limited_by")}
    return {"run": source.label, "capacity": capacity, "warnings": run["warnings"]}


def _matched(indexes: list[int], rows: list[Row]) -> Matched:
    matched = {
        step["load"]: row_load
        for row, row_load in ((row, row.load) for row in rows)
        for level in _levels(row, indexes)
        for step in level.steps
    }
    return lambda load: matched.get(load, load)


def _relate_capacities(capacities: dict[str, dict[str, Any]], baseline: str) -> None:
    for capacity in capacities.values():
        # A lower bound is no percentage of anything.
        known = capacity["status"] == capacities[baseline]["status"] == "found"
        share = spread.percent_of(capacity["load"], capacities[baseline]["load"])
        capacity["pct_of_baseline"] = share if known else None


def _levels(row: Row, indexes: list[int]) -> list[Level]:
    return [row.levels[index] for index in indexes if index in row.levels]


def _values(levels: list[Level], metric: str) -> list[float]:
    """One for each run: its trials at one load share its conditions, so they are no repeats."""
    trials = [[step["metrics"][metric] for step in level.steps] for level in levels]
    known = [[value for value in values if value is not None] for values in trials]
    return [fmean(values) for values in known if values]


def _step(row: Row, levels: list[Level], baseline: list[Level], is_baseline: bool) -> dict[str, Any]:
    results = [{step["passed"] for step in level.steps} for level in levels]
    return {
        "load": rounded(row.load),
        "measured_load": spread.mean([level.load for level in levels]),
        "runs": len(levels),
        "runs_passed": sum(True in result and False not in result for result in results),
        "runs_failed": sum(False in result for result in results),
        "metrics": {
            name: spread.describe(_values(levels, name), _values(baseline, name), is_baseline)
            for name in METRICS
            if name != "cpu_pct" or _values(levels, name)
        },
    }
