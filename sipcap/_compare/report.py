"""A comparison as HTML: report.html, and its display in a notebook."""

from typing import Any

from sipcap._compare import wording
from sipcap._compare.charts import metric_chart
from sipcap._compare.metrics import METRICS
from sipcap._present import words
from sipcap._report.card import card
from sipcap._report.markup import Html, joined, pairs, tag
from sipcap._report.page import render_page

Summary = dict[str, Any]

# These follow from the load and the success share.
_NOT_CHARTED = {"attempts", "successful", "failed"}
_TONES = {"found": ".held", "below_first_step": ".broke"}
_BESIDE = "padding-left: 0"
_TWO_COLUMNS = "grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr))"


def render_card(summary: Summary) -> str:
    capacities = [
        (group["name"], joined([tag("b", wording.held(group)), " \N{MIDDLE DOT} ", detail]))
        for group in summary["groups"]
        for detail in [wording.capacity_detail(group, summary["baseline"])]
    ]
    heading = tag("p.answer", tag("b", _heading(summary)))
    return card(heading, pairs(capacities), _steps(summary), _doubts(summary))


def render_report(summary: Summary) -> str:
    groups = summary["groups"]
    names = [group["name"] for group in groups]
    title = f"Comparison of {words.listed(names) if len(names) <= 5 else f'{len(names)} groups'}"
    charts = {
        f"chart-{name}": metric_chart(summary, name, width=400)
        for name in wording.measured(summary)
        if name not in _NOT_CHARTED
    }
    runs = words.count(sum(group["runs"] for group in groups), "run")
    body = [
        tag("header", tag("p", tag("strong", title), f"{runs}; the baseline is {summary['baseline']}")),
        tag("h1", _heading(summary)),
        tag("div.tiles", *(_tile(group, summary["baseline"]) for group in groups)),
        _doubts(summary),
    ]
    if charts:
        repeated = any(group["runs"] > 1 for group in groups)
        body += [
            tag("h2", "Against load"),
            tag("p.note", "Each point is the mean of the runs, and its bar is one standard deviation.")
            if repeated
            else Html(),
            tag("div.columns", *(tag("figure", tag("div", id=key)) for key in charts), style=_TWO_COLUMNS),
            tag("h2", "Steps"),
            _steps(summary),
        ]
    body += [tag("h2", "Runs"), _runs(groups), tag("footer", f"sipcap {summary['version']}")]
    return render_page(title, joined(body), charts)


def _heading(summary: Summary) -> str:
    return f"Capacity in {wording.unit(summary)}"


def _tile(group: Summary, baseline: str) -> Html:
    capacity = group["capacity"]
    tone = ".doubt" if capacity["repeats_agree"] is False else _TONES.get(capacity["status"], "")
    detail = wording.capacity_detail(group, baseline)
    return tag(f"div.tile{tone}", tag("b", group["name"]), tag("strong", wording.held(group)), detail)


def _doubts(summary: Summary) -> Html:
    messages = [
        f"The gate {one['name']} failed. {one['reason']}" for one in summary["gates"] if not one["passed"]
    ]
    messages += [f"Left out of {one['group']}: {one['message']}" for one in summary["failures"]]
    messages += [one["message"] for one in summary["warnings"]]
    return tag("ul", *(tag("li.doubt", message) for message in messages))


def _steps(summary: Summary) -> Html:
    names = wording.tabled(summary)
    head = [tag("th.number", "Load"), tag("th", "Group"), tag("th", "Result")]
    head += [joined([tag("th.number", METRICS[name].title), tag("th")]) for name in names]
    rows = [tag("tr", *head)]
    for steps in wording.by_load(summary):
        for index, (group, step) in enumerate(steps):
            cells = [
                tag("td.number", "" if index else words.load(step["load"])),
                tag("td", group),
                tag("td.short", tag("span.broke" if step["runs_failed"] else "span", wording.result(step))),
            ]
            for name in names:
                metric = step["metrics"].get(name)
                relative = tag("small", wording.relative(metric, group == summary["baseline"]))
                cells += [tag("td.number", wording.figure(name, metric)), tag("td", relative, style=_BESIDE)]
            rows.append(tag("tr", *cells))
    return joined([tag("div.scroll", tag("table", *rows)), tag("p.note", wording.key(summary))])


def _runs(groups: list[Summary]) -> Html:
    rows = [tag("tr", *(tag("th", title) for title in ("Group", "Run", "Result", "Warnings")))]
    for group in groups:
        for repeat in group["repeats"]:
            cells = [group["name"], tag("code", repeat["run"]), wording.bracket(repeat["capacity"])]
            codes = dict.fromkeys(one["code"].replace("_", " ") for one in repeat["warnings"])
            rows.append(tag("tr", *(tag("td", cell) for cell in [*cells, ", ".join(codes)])))
    return tag("div.scroll", tag("table", *rows))
