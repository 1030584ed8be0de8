"""Reads the summary's steps for charts and tables."""

from sipcap._options import LIMIT_OF_CRITERION
from sipcap._present.step_table import Row


def limit_of(summary: Row, criterion: str) -> float | None:
    value = summary["settings"]["limits"].get(LIMIT_OF_CRITERION.get(criterion, criterion))
    return None if value in (None, "off") else float(value)


def result_of(step: Row) -> str:
    return {True: "passed", False: "failed", None: "not judged"}[step["passed"]]
