"""What failed in each step, and the nodes."""

import polars as pl

from sipcap._present import failures, words
from sipcap._present.step_table import Row
from sipcap._report.markup import Html, joined, table, tag
from sipcap._report.numbers import number
from sipcap._results.result import Result

_MOST_ROWS = 40


def what_failed(summary: Row) -> Html:
    """A result that an earlier release saved has no such list."""
    listed = summary.get("failures", [])
    rows = [
        [
            str(one["step"]),
            tag("span.short", failures.counted(one)),
            one["what"],
            tag("span.short", f"{words.clock(one['first_time'])} UTC"),
            str(one["first_frame"] or ""),
        ]
        for one in listed[:_MOST_ROWS]
    ]
    return joined(
        [
            table([">Step", "Failed", "What happened", "First at", ">Frame"], rows) if rows else None,
            _more(len(listed), "failures"),
        ]
    )


def nodes(result: Result) -> Html:
    """Only where there is more than one server, or more than one callee."""
    summary = result.summary
    roles = [node["role"] for node in summary.get("nodes", [])]
    if len(roles) == len(set(roles)):
        return Html()
    unit = words.unit(summary["capacity"]["axis"], summary["capacity"]["workload"])
    # The steps on either side of the limit say most; without one, the highest load does.
    loads = [summary["capacity"][name] for name in ("load", "next_load")]
    steps = [step["step"] for step in summary["steps"] if step["load"] in loads]
    steps = steps or [max(summary["steps"], key=lambda step: step["load"])["step"]]
    shown = result.scan("nodes").filter(pl.col("step").is_in(steps)).collect().to_dicts()
    rows = [
        [
            tag("span.short", one["address"]),
            words.PARTIES[one["role"]],
            str(one["step"]),
            words.percent(one["share_pct"] or 0),
            number(one["failed"]),
            *(
                words.delay(one[n]) if one[n] is not None else number(None)
                for n in ("delay_p50_ms", "delay_p95_ms")
            ),
            *(words.load(one[n]) if one[n] is not None else number(None) for n in ("load", "next_load")),
        ]
        for one in shown[:_MOST_ROWS]
    ]
    headings = ["Node", "Role", ">Step", ">Share|of attempts", ">Failed", ">Own time|median", ">Own time|p95"]
    return joined(
        [
            table([*headings, f">Held|{unit}", f">Gave out|{unit}"], rows),
            tag(
                "p.note",
                "A node's loads are its own part of the test's, and its time leaves "
                "out its wait for the next hop.",
            ),
            _more(len(shown), "nodes"),
        ]
    )


def _more(count: int, name: str) -> Html | None:
    return (
        tag("p.note", f"{_MOST_ROWS} of {count:,} rows are shown; the {name} table has them all.")
        if count > _MOST_ROWS
        else None
    )
