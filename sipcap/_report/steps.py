"""The table of load steps."""

from sipcap._charts.figures import Row, figure, sampled_steps
from sipcap._present import words
from sipcap._report.markup import Html, joined, number, table, tag

_COUNTS = {
    ">Attempts": "attempts",
    ">Failed": "failed",
    ">Timed out": "timeouts",
    ">Resent|requests": "retransmissions",
}
_MEASURES = {
    ">RRD p50|ms": "registrations.rrd_ms.p50",
    ">RRD p95|ms": "registrations.rrd_ms.p95",
    ">SRD p50|ms": "calls.srd_ms.p50",
    ">SRD p95|ms": "calls.srd_ms.p95",
    ">Jitter p95|ms": "media.mean_jitter_ms.p95",
    ">Delta p95|ms": "media.max_delta_ms.p95",
    ">Loss|%": "media.loss_pct",
    ">CPU|%": "cpu_pct",
}
# What the verdict judged, where the DUT sent media.
_SENT = {
    ">Jitter p95|ms": "media.sent_jitter_p95_ms",
    ">Delta p95|ms": "media.sent_max_delta_p95_ms",
    ">Loss|%": "media.sent_loss_pct",
}


def steps_table(summary: Row, most: int) -> Html:
    steps, capacity = sampled_steps(summary, most), summary["capacity"]
    if not steps:
        return Html()
    goodput = {} if capacity["axis"] == "burst_size" else {">Goodput|per s": "goodput_per_s"}
    sent = any(figure(step, "media.sent_loss_pct") is not None for step in steps)
    columns = {
        heading: path
        for heading, path in (goodput | _COUNTS | _MEASURES | (_SENT if sent else {})).items()
        if any(figure(step, path) is not None for step in steps)
    }
    rows = [
        [
            str(step["step"]),
            f"{step['start'] - summary['capture']['first_time']:,.0f}",
            tag("b", words.load(step["load"])),
            *(number(figure(step, path)) for path in columns.values()),
            _result(step, capacity),
        ]
        for step in steps
    ]
    headings = [">Step", ">At|s", f">Load|{words.UNITS[capacity['axis']].split()[-1]}", *columns, "Result"]
    note = "Counts cover the whole step. Delays are those of successes in its steady part."
    if sent:
        note += " Media figures are those of the streams that the DUT sent."
    if len(steps) < len(summary["steps"]):
        note += f" {len(steps)} of {len(summary['steps']):,} steps are shown; the steps table has them all."
    marks = [_mark(step, capacity) for step in steps]
    return joined([tag("div.wide", table(headings, rows, marks)), tag("p.note", note)])


def _mark(step: Row, capacity: Row) -> str:
    if step["passed"] and step["load"] == capacity["load"]:
        return "held"
    return "broke" if step["passed"] is False and step["load"] == capacity["next_load"] else ""


def _result(step: Row, capacity: Row) -> Html:
    if step["passed"] is None:
        return tag("span.doubt", "not judged")
    if step["passed"]:
        return tag("span.held", "held" if _mark(step, capacity) else "passed")
    criteria = ", ".join(words.CRITERIA[name] for name in step["failed_criteria"])
    return tag("span.broke", "failed ", tag("small", f"({criteria})"))
