"""The report's sections, in order. One with no data is left out."""

from __future__ import annotations

from altair.utils.schemapi import debug_mode

from sipcap._charts import Charts
from sipcap._charts.theme import AnyChart
from sipcap._present import totals
from sipcap._present.step_table import Row
from sipcap._report import failures, reference, verdict
from sipcap._report.markup import Html, joined, tag
from sipcap._report.page import render_page
from sipcap._report.steps import steps_table
from sipcap._report.worst_calls import worst_calls
from sipcap._results.result import Result
from sipcap.errors import SipcapError

_MOST_STEPS = 40
# Fewer attempts have no spread to speak of.
_FEWEST_FOR_SPREAD = 10
_STEPS_CAPTION = (
    "Each band is a step, with its load above it: green passed, red failed, and the darker part is steady. "
    "A delay counts in the second in which its attempt began; a success, when it came."
)
_CAPTIONS = {
    "delay": "Successful attempts in each step's steady part.",
    "media": "Percentiles are over each step's streams. Limits apply only to those that the DUT sent.",
    "responses": "On every hop, retransmissions included.",
}
_AGAINST_LOAD = {
    "delay": {"handshake", "srd", "rrd", "request_delay", "sdd", "backlog"},
    "success": {"failures"},
    "retransmissions": {"retransmissions", "burst_timeouts"},
    "media": {"jitter", "max_delta", "loss"},
    "cpu": {"cpu"},
    "time_spent": set(),
}


def render_report(result: Result) -> str:
    """The whole of report.html."""
    summary, charts = result.summary, _charts(result)
    captions = _CAPTIONS | ({"timeline": _STEPS_CAPTION} if summary["steps"] else {})

    def figures(*names: str) -> Html:
        return joined(
            tag("figure", tag("div", id=f"chart-{name}"), tag("figcaption", captions.get(name)))
            for name in names
            if name in charts
        )

    noun = "call" if summary["calls"]["attempts"] else "registration"
    sections = {
        "What failed": failures.what_failed(summary) if summary.get("failures") else None,
        "Nodes": failures.nodes(result),
        "Limits": verdict.limits(summary),
        "How far to trust it": verdict.trust(summary),
        "Timeline": figures("timeline"),
        "Against load": joined([figures(*_by_importance(summary)), _all_quiet(summary)]),
        "Spread of delays": figures("spread"),
        "Responses": figures("responses"),
        "Steps": steps_table(summary, _MOST_STEPS),
        "RFC 6076 metrics": reference.rfc6076(summary),
        "Media": reference.media(summary),
        "RFC 7502 report": reference.rfc7502(summary),
        f"The {noun}" if summary[f"{noun}s"]["attempts"] == 1 else f"Worst {noun}s": worst_calls(result),
        "Settings": reference.settings(summary),
    }
    answer, qualifier = totals.answer(summary)
    body = [
        verdict.header(summary),
        tag("h1", answer),
        tag("p.lede", qualifier),
        verdict.tiles(summary),
        verdict.reasons(summary),
        *(
            tag("section", tag("h2", title), content, id=title.lower().replace(" ", "-"))
            for title, content in sections.items()
            if content
        ),
        tag("footer", f"Made by sipcap {summary['version']}."),
    ]
    title = f"{totals.capture_name(summary)}: {summary['verdict']['headline']}"
    return render_page(title, joined(body), {f"chart-{name}": chart for name, chart in charts.items()})


def _by_importance(summary: Row) -> list[str]:
    """The chart of what gave out first comes first."""
    return sorted(
        _AGAINST_LOAD, key=lambda name: _AGAINST_LOAD[name].isdisjoint(summary["capacity"]["limited_by"])
    )


def _all_quiet(summary: Row) -> Html | None:
    """A sentence in place of a chart of zeros."""
    steps = summary["steps"]
    if not steps or any(step["retransmissions"] or step["failed"] or step["timeouts"] for step in steps):
        return None
    return tag("p", "At no load did the caller send a request again, and no attempt timed out.")


def _charts(result: Result) -> dict[str, AnyChart]:
    names = ["timeline", *_AGAINST_LOAD, "responses"]
    if _all_quiet(result.summary):
        names.remove("retransmissions")
    if max(result.summary[part]["attempts"] for part in ("calls", "registrations")) >= _FEWEST_FOR_SPREAD:
        names.append("spread")
    charts = {}
    for name in names:
        try:
            # Altair would check each part against its schema as it is made. The tests check the whole.
            with debug_mode(False):
                charts[name] = getattr(Charts(result), name)()
        except SipcapError:
            continue
    return charts
