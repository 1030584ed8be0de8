"""One claim beside one measurement, and how near is near enough."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

AGREES, EXPLAINED, DIFFERS, NOT_CHECKABLE = VERDICTS = ("agrees", "explained", "differs", "not_checkable")
TICK_MS = 4.0
# A statistics file has some ninety columns, which are listed as one.
OTHER_COUNTERS = "SIPp's other counters"

Closeness = Callable[[float, float], bool]
# A figure that the wire gives under another definition, and that definition in words.
Alternative = tuple[float | None, str]


@dataclass(frozen=True)
class Finding:
    metric: str
    claimed: float | None
    measured: float | None
    verdict: str
    reason: str | None = None
    # What an explanation had to take on trust. It is repeated under the table.
    assumption: str | None = None


@dataclass(frozen=True)
class Check:
    source: str
    file: str | None
    step: int | None
    finding: Finding


@dataclass(frozen=True)
class Report:
    """What came of one harness's files: the checks, and everything that no check covers."""

    checks: list[Check]
    notes: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)


def count_margin(measured: float) -> float:
    return max(1, 0.005 * measured)


def same_count(claimed: float, measured: float) -> bool:
    return abs(claimed - measured) <= count_margin(measured)


def same_delay(claimed: float, measured: float) -> bool:
    return abs(claimed - measured) <= max(TICK_MS, 0.05 * measured)


def same_jitter(claimed: float, measured: float) -> bool:
    # Healthy jitter is a fraction of SIPp's tick, which would let any figure pass.
    return abs(claimed - measured) <= max(0.5, 0.05 * measured)


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 or value == round(value) else f"{value:.3g}"


def judge(
    metric: str,
    claimed: float,
    measured: float | None,
    close: Closeness,
    alternatives: Iterable[Alternative] = (),
) -> Finding:
    """Explained by the first alternative that is as close as an agreement would have to be."""
    if measured is not None and close(claimed, measured):
        return Finding(metric, claimed, measured, AGREES)
    for value, definition in alternatives:
        if value is not None and close(claimed, value):
            return Finding(
                metric, claimed, measured, EXPLAINED, f"the wire gives {figure(value)} {definition}"
            )
    if measured is None:
        return Finding(metric, claimed, None, NOT_CHECKABLE, "the capture has nothing to measure this on")
    gap = f"{figure(abs(claimed - measured))} {'more' if claimed > measured else 'less'}"
    return Finding(metric, claimed, measured, DIFFERS, f"the claim is {gap} than the wire shows")
