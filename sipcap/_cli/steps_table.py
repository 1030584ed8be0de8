"""The table of steps, fitted to the terminal's width."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from rich.text import Text

from sipcap._present import words

Row = dict[str, Any]

_MOST_ROWS = 20
_UNITS = {
    "cps": "calls/s",
    "concurrent_calls": "calls",
    "registrations_per_s": "regs/s",
    "burst_size": "clients",
}
_RESULTS = {
    "failures": "FAILS", "burst_timeouts": "FAILS", "srd": "SLOW", "rrd": "SLOW", "first_response": "SLOW",
    "loss": "LOSS", "max_delta": "GAPS", "jitter": "JITTER", "cpu": "CPU", "retransmissions": "RESENT",
}  # fmt: skip


@dataclass(frozen=True)
class _Column:
    top: str
    bottom: str
    cell: Callable[[Row], str]
    # In a narrow terminal the highest goes first.
    spare: int = 0
    total: str = ""


def _milliseconds(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}" if value < 99.95 else f"{value:,.0f}"


def _columns(summary: Row) -> list[_Column]:
    steps, axis, first = summary["steps"], summary["capacity"]["axis"], summary["capture"]["first_time"]

    # The streams that the DUT sends are the ones that it is judged on.
    sent = any(step["media"]["sent_loss_pct"] is not None for step in steps)

    def counted(top: str, bottom: str, name: str, spare: int = 0) -> _Column:
        return _Column(top, bottom, lambda s: f"{s[name]:,}", spare, f"{sum(step[name] for step in steps):,}")

    def measured(top: str, bottom: str, read: Callable[[Row], float | None], spare: int = 0) -> list[_Column]:
        column = _Column(top, bottom, lambda step: _milliseconds(read(step)), spare)
        return [column] if any(read(step) is not None for step in steps) else []

    return [
        _Column("", "step", lambda s: str(s["step"]), total="all"),
        _Column("at", "s", lambda s: f"{s['start'] - first:,.0f}", spare=5),
        _Column("load", _UNITS[axis], lambda s: words.load(s["load"])),
        *(
            []
            if axis == "burst_size"
            else [_Column("good", "/s", lambda s: words.load(s["goodput_per_s"]), 2)]
        ),
        counted("", "attempts", "attempts"),
        counted("", "failed", "failed"),
        counted("timed", "out", "timeouts", spare=1),
        counted("", "resent", "retransmissions"),
        *measured("RRD", "p50", lambda s: s["registrations"]["rrd_ms"]["p50"], spare=4),
        *measured("RRD", "p95", lambda s: s["registrations"]["rrd_ms"]["p95"]),
        *measured("SRD", "p50", lambda s: s["calls"]["srd_ms"]["p50"], spare=3),
        *measured("SRD", "p95", lambda s: s["calls"]["srd_ms"]["p95"]),
        *measured("in DUT", "p95", lambda s: s["calls"]["dut_delay_ms"]["p95"], spare=6),
        *measured(
            "jitter",
            "p95",
            lambda s: s["media"]["sent_jitter_p95_ms"] if sent else s["media"]["mean_jitter_ms"]["p95"],
            spare=3,
        ),
        *measured(
            "delta",
            "p95",
            lambda s: s["media"]["sent_max_delta_p95_ms"] if sent else s["media"]["max_delta_ms"]["p95"],
        ),
        *measured("loss", "%", lambda s: s["media"]["sent_loss_pct" if sent else "loss_pct"]),
        *measured("CPU", "%", lambda s: s["cpu_pct"]),
    ]


def _result(step: Row, capacity: Row) -> Text:
    if step["passed"] is None:
        return Text("?", "yellow")
    if not step["passed"]:
        return Text(
            next(word for name, word in _RESULTS.items() if name in step["failed_criteria"]), "bold red"
        )
    return Text("HELD", "bold green") if step["load"] == capacity["load"] else Text("ok", "green")


def _shown(steps: list[Row], capacity: Row) -> list[Row]:
    """Of very many steps: an even sample, and those around the knee."""
    if len(steps) <= _MOST_ROWS:
        return steps
    knee = [
        index for index, step in enumerate(steps) if step["load"] in (capacity["load"], capacity["next_load"])
    ]
    near = {index + offset for index in knee[:2] for offset in (-1, 0, 1)}
    sample = {round(part * (len(steps) - 1) / 11) for part in range(12)}
    return [step for index, step in enumerate(steps) if index in near | sample]


def steps_table(summary: Row, width: int) -> Iterator[Text]:
    capacity, steps = summary["capacity"], _shown(summary["steps"], summary["capacity"])
    columns = [(c, [c.top, c.bottom, *map(c.cell, steps), c.total]) for c in _columns(summary)]
    results = [Text(), Text(), *(_result(step, capacity) for step in steps), Text()]

    def needed(gap: int) -> int:
        return sum(max(map(len, cells)) + gap for _, cells in columns) + max(map(len, results))

    while needed(1) > width and (sparest := max(columns, key=lambda pair: pair[0].spare))[0].spare:
        columns.remove(sparest)
    gap = " " * (2 if needed(2) <= width else 1)
    for index, result in enumerate(results):
        line = gap.join(cells[index].rjust(max(map(len, cells))) for _, cells in columns)
        text = Text.assemble((line, "bold" if index < 2 else ""), gap, result)
        text.rstrip()
        yield text
    part = f" {len(steps)} of {len(summary['steps'])} steps." if len(steps) < len(summary["steps"]) else ""
    good = "" if capacity["axis"] == "burst_size" else " Good: succeeded under load."
    yield Text(f"Delays in ms, of successes in the steady part.{good}{part}", "dim")
