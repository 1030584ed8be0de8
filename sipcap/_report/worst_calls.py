"""The attempts most worth opening, each with the command that shows it."""

from __future__ import annotations

import polars as pl

from sipcap._present import words
from sipcap._present.commands import show_command
from sipcap._present.step_table import Row
from sipcap._report.markup import LONGEST_TEXT, Html, clipped, joined, table, tag
from sipcap._report.numbers import number, share
from sipcap._results.result import Result

_OF_EACH_KIND = 4
_FAILED = pl.col("outcome").is_in(
    ["timeout", "stalled", "unreachable", "server_error", "auth_failed", "rejected"]
)


def worst_calls(result: Result) -> Html:
    summary = result.summary
    queries = _of_calls(result) if summary["calls"]["attempts"] else _of_registrations(result)
    found: dict[str, list[str | None]] = {}
    for kind, frame in zip(queries, pl.collect_all(queries.values()), strict=True):
        for row in frame.to_dicts():
            command = show_command(summary, row["call_id"])
            cells: list[str | None] = [
                joined([tag("span.short", _trouble(kind, row)), tag("small.line", _parties(row))]),
                number(row["step"]),
                str(row["frame"]),
                tag("code", command) if len(command) <= LONGEST_TEXT else "Its Call-ID is too long to print.",
            ]
            found.setdefault(row["call_id"], cells)
    if not found:
        return Html()
    if not summary["steps"]:
        return table(
            ["What", ">Frame", "Command that shows it"], ([row[0], *row[2:]] for row in found.values())
        )
    return table(["What", ">Step", ">Frame", "Command that shows it"], found.values())


def _of_calls(result: Result) -> dict[str, pl.LazyFrame]:
    calls = result.scan("calls").select(
        *(
            "call_id",
            "step",
            "frame",
            "caller",
            "callee",
            "outcome",
            "final_status",
            "loss_pct",
            "max_delta_ms",
        ),
        delay=pl.col("srd_ms"),
    )
    queries = {"failed": _first_failed(calls)}
    if result.summary["media"]["streams"]:
        queries["media"] = _highest(calls, "loss_pct", "max_delta_ms")
    return queries | {"SRD": _highest(calls, "delay")}


def _of_registrations(result: Result) -> dict[str, pl.LazyFrame]:
    rows = result.scan("registrations")
    rows = rows.select("call_id", "step", "frame", "aor", "outcome", "final_status", delay=pl.col("rrd_ms"))
    return {"failed": _first_failed(rows), "RRD": _highest(rows, "delay")}


def _first_failed(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Refusals come last, since a script may have asked for them."""
    order = [pl.col("outcome") == "rejected", pl.col("frame")]
    return rows.filter(_FAILED).bottom_k(_OF_EACH_KIND, by=order).sort(order)


def _highest(rows: pl.LazyFrame, *columns: str) -> pl.LazyFrame:
    order = [*map(pl.col, columns), -pl.col("frame")]
    return rows.drop_nulls(columns).top_k(_OF_EACH_KIND, by=order).sort(order, descending=True)


def _trouble(kind: str, row: Row) -> str:
    if kind == "media":
        return f"{share(row['loss_pct'])} of RTP lost, max delta {words.delay(row['max_delta_ms'])}"
    if kind != "failed":
        return f"{kind} {words.delay(row['delay'])}"
    outcome = {"timeout": "Timed out"}.get(row["outcome"], row["outcome"].replace("_", " ").capitalize())
    return f"{outcome} ({row['final_status']})" if row["final_status"] else outcome


def _parties(row: Row) -> str:
    return " to ".join(clipped(row[name], 40) for name in ("caller", "callee", "aor") if row.get(name))
