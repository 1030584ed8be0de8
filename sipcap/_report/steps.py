"""The table of load steps."""

from sipcap._present import step_table
from sipcap._present.step_table import Row
from sipcap._report.markup import Html, joined, table, tag

_CLASSES = {"pass": "span.held", "FAIL": "span.broke"}


def steps_table(summary: Row, most: int, brief: bool = False) -> Html:
    steps, capacity = step_table.sampled_steps(summary, most), summary["capacity"]
    if not steps:
        return Html()
    columns = [column for column in step_table.columns(summary) if column.brief or not brief]
    rows = [[*(column.cell(step) for column in columns), _result(step)] for step in steps]
    headings = [
        f">{column.name}|{column.detail}" if column.name else f">{column.detail}" for column in columns
    ]
    note = "Counts cover the whole step. Times are those of successes in its steady part. "
    marks = [_mark(step, capacity) for step in steps]
    return joined(
        [
            tag("div.wide", table([*headings, "result"], rows, marks)),
            tag("p.note", note, step_table.legend(columns, len(steps), summary)),
        ]
    )


def _mark(step: Row, capacity: Row) -> str:
    if step["passed"] and step["load"] == capacity["load"]:
        return "held"
    return "broke" if step["passed"] is False and step["load"] == capacity["next_load"] else ""


def _result(step: Row) -> Html:
    judgement, why = step_table.result(step)
    return tag(
        _CLASSES.get(judgement, "span.doubt"), judgement, " ", tag("small", why), title=step.get("reason")
    )
