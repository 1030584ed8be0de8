"""The few figures of each step that go with a gate's result."""

from collections.abc import Mapping
from typing import Any

from sipcap._present import words

_DELAYS = {
    "Set-up time, 95th percentile": ("calls", "srd_ms"),
    "Registration time, 95th percentile": ("registrations", "rrd_ms"),
    "Response time, 95th percentile": ("requests", "delay_ms"),
}
_RESULTS = {"passed": "passed", "failed": "FAILED", "unsure": "unsure", "not_judged": "not judged"}


def steps_table(summary: Mapping[str, Any]) -> list[list[str]]:
    steps, capacity = summary["steps"], summary["capacity"]
    columns = {
        f"Load ({words.unit(capacity['axis'], capacity['workload'])})": [
            words.load(s["load"]) for s in steps
        ],
        "Attempts": [f"{step['attempts']:,}" for step in steps],
        "Failed attempts": [f"{step['failed']:,}" for step in steps],
    }
    if any(step["failed_byes"] for step in steps):
        columns["Failed hang-ups"] = [f"{step['failed_byes']:,}" for step in steps]
    for title, (kind, name) in _DELAYS.items():
        delays = [step[kind][name]["p95"] for step in steps]
        if any(delay is not None for delay in delays):
            columns[title] = ["" if delay is None else words.delay(delay) for delay in delays]
    columns["Result"] = [_RESULTS[step["judgement"]] for step in steps]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]
