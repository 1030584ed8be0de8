"""Reads the summary's steps for charts and tables."""

from typing import Any

from sipcap._options import LIMIT_OF_CRITERION

Row = dict[str, Any]


def figure(row: Row, path: str) -> Any:
    """Such as "calls.srd_ms.p95". None if it was not measured, or a saved result does not have it."""
    found: Any = row
    for name in path.split("."):
        found = found.get(name) if found else None
    return found


def limit_of(summary: Row, criterion: str) -> float | None:
    value = summary["settings"]["limits"].get(LIMIT_OF_CRITERION.get(criterion))
    return None if value in (None, "off") else float(value)


def sampled_steps(summary: Row, most: int) -> list[Row]:
    """Of very many steps: an even sample, and those around the knee."""
    steps: list[Row] = summary["steps"]
    if len(steps) <= most:
        return steps
    loads = [step["load"] for step in steps]
    knee = [
        loads.index(load) for name in ("load", "next_load") if (load := summary["capacity"][name]) in loads
    ]
    near = {index + offset for index in knee for offset in (-1, 0, 1)}
    spaced = most - len(near)
    wanted = near | {round(part * (len(steps) - 1) / (spaced - 1)) for part in range(spaced)}
    return [step for index, step in enumerate(steps) if index in wanted]


def result_of(step: Row) -> str:
    return {True: "passed", False: "failed", None: "not judged"}[step["passed"]]
