"""A comparison's figures as the screen and the report both write them."""

from typing import Any

from sipcap._compare.metrics import METRICS
from sipcap._present import words

Part = dict[str, Any]

# What the table's headings stand for, by the metrics that have them.
_TERMS = {
    "goodput_per_s": "Goodput is successful attempts a second.",
    "srd_p95_ms": "SRD (session request delay) is the time from INVITE to ringing or answer.",
    "rrd_p95_ms": "RRD (registration request delay) is the time from REGISTER to 200.",
    "max_delta_ms": "Max delta is the longest gap between two RTP packets.",
    "retransmissions": "Resent counts retransmitted requests.",
}


def unit(summary: Part) -> str:
    return words.unit(summary["axis"], summary.get("workload"))


def bracket(capacity: Part) -> str:
    held, broke = (None if capacity[n] is None else words.load(capacity[n]) for n in ("load", "next_load"))
    return {
        "found": f"held {held} and gave out at {broke}",
        "not_reached": f"held at least {held}" if held else "had no step that could be judged",
        "below_first_step": f"gave out at the first step, {broke}",
        "inconclusive": "had no clear result" + (f" above {held}" if held else ""),
        "no_load": "had no load",
    }[capacity["status"]]


def held(group: Part) -> str:
    """The capacity in a few characters."""
    capacity = group["capacity"]
    if capacity["status"] == "no_load":
        return "no load" if group["runs"] else "unreadable"
    if capacity["status"] == "inconclusive":
        return "inconclusive"
    if capacity["load"] is None:
        return "unknown" if capacity["next_load"] is None else f"below {words.load(capacity['next_load'])}"
    load = words.load(capacity["load"])
    return f"at least {load}" if capacity["status"] == "not_reached" else load


def capacity_detail(group: Part, baseline: str) -> str:
    capacity, parts = group["capacity"], []
    if group["name"] != baseline and capacity["pct_of_baseline"] is not None:
        parts.append(f"That is {share(capacity['pct_of_baseline'])} of {baseline}.")
    causes = words.listed([words.criterion(name) for name in capacity["limited_by"]])
    if capacity["repeats_agree"] is False:
        highest = max(one["capacity"]["load"] or 0 for one in group["repeats"])
        parts.append(
            f"The runs contradict each other: one gave out at {words.load(capacity['next_load'])}, "
            f"and another held {words.load(highest)}."
        )
    elif capacity["status"] == "inconclusive":
        safe = f"It held {words.load(capacity['load'])}, but the" if capacity["load"] else "The"
        parts.append(f"{safe} test does not show where its limit is.")
    elif capacity["next_load"] is not None:
        parts.append(f"It gave out at {words.load(capacity['next_load'])}, because of {causes}.")
    elif capacity["attributed_to"] in ("callee", "generator", "capture"):
        parts.append(f"The {capacity['attributed_to']} gave out before the device did.")
    elif capacity["status"] == "not_reached":
        parts.append("No limit was reached." if capacity["load"] else "No step could be judged.")
    if capacity["workload"] == "closed" and capacity["peak_goodput_per_s"]:
        parts.append(f"Its throughput peaked at {words.load(capacity['peak_goodput_per_s'])} successes/s.")
    if group["runs"] > 1:
        counted = f"{capacity['n']} of " * (0 < capacity["n"] < group["runs"])
        parts.append(f"This is from {counted}{group['runs']} runs.")
    return " ".join(parts)


def share(percent: float) -> str:
    return (
        f"{percent:,.0f}%"
        if percent >= 9.95
        else f"{percent:.2g}%"
        if percent >= 0.1 or not percent
        else "<0.1%"
    )


def figure(name: str, metric: Part | None) -> str:
    """The mean, and the deviation where there is one."""
    if metric is None or metric["mean"] is None:
        return "-"
    value, deviation = metric["mean"], metric["sd"] or 0
    if name in ("success_pct", "loss_pct"):
        decimals = 0 if value in (0, 100) else 2
        # One failure in a million must not read as none.
        value = min(max(value, 0.01), 99.99) if 0 < value < 100 else value
    else:
        whole = not METRICS[name].unit and float(value).is_integer()
        decimals = 0 if whole or value >= 99.95 else 2 if 0 < value < 1 else 1
    return f"{value:,.{decimals}f}" + (f" ±{deviation:,.{decimals}f}" if deviation else "")


def relative(metric: Part | None, is_baseline: bool) -> str:
    if is_baseline or metric is None:
        return ""
    percent = "" if metric["pct_of_baseline"] is None else share(metric["pct_of_baseline"])
    return percent + ("*" if metric["beyond_noise"] else "")


def result(step: Part) -> str:
    if step["runs_failed"]:
        return f"{step['runs_failed']}/{step['runs']} FAIL" if step["runs_passed"] else "FAIL"
    return "ok" if step["runs_passed"] else "unsure"


def measured(summary: Part) -> list[str]:
    """The metrics that some step has."""
    steps = [step for group in summary["groups"] for step in group["steps"]]
    return [name for name in METRICS if any(step["metrics"].get(name, {}).get("n") for step in steps)]


def tabled(summary: Part) -> list[str]:
    """The metrics that get a column. Where nothing was ever resent, that one would only take room."""
    steps = [step for group in summary["groups"] for step in group["steps"]]
    return [
        name
        for name in measured(summary)
        if (METRICS[name].tabled or (name == "goodput_per_s" and summary.get("workload") == "closed"))
        and (name != "retransmissions" or any(step["metrics"][name]["mean"] for step in steps))
    ]


def by_load(summary: Part) -> list[list[tuple[str, Part]]]:
    """For each load, the groups that have it with their step, the baseline first."""
    rows: dict[float, list[tuple[str, Part]]] = {}
    for group in sorted(summary["groups"], key=lambda group: group["name"] != summary["baseline"]):
        for step in group["steps"]:
            rows.setdefault(step["load"], []).append((group["name"], step))
    return [rows[load] for load in sorted(rows)]


def steps_table(summary: Part) -> list[list[str]]:
    """As plain cells, with the headings first."""
    names = tabled(summary)
    rows = [[f"Load ({unit(summary)})", "Group", "Result", *(METRICS[name].title for name in names)]]
    for steps in by_load(summary):
        for group, step in steps:
            figures = [figure(name, step["metrics"].get(name)) for name in names]
            rows.append([words.load(step["load"]), group, result(step), *figures])
    return rows


def key(summary: Part) -> str:
    """How to read the table."""
    cells = [
        (metric, group["name"] == summary["baseline"])
        for group in summary["groups"]
        for step in group["steps"]
        for metric in step["metrics"].values()
    ]
    compared = any(relative(*cell) for cell in cells)
    shown = tabled(summary)
    parts = [text for name, text in _TERMS.items() if name in shown]
    if any("p95" in name for name in shown):
        parts.append("p95 is the 95th percentile.")
    if compared:
        parts.append(f"Beside a figure is its percentage of {summary['baseline']}'s.")
    if any(metric["sd"] for metric, _ in cells):
        parts.append("± is the standard deviation between runs.")
    if any(metric["beyond_noise"] is not None for metric, _ in cells):
        parts.append("* marks a difference that is larger than the noise (Welch's t-test, 95%).")
    elif compared:
        parts.append("Repeat each test to tell a difference from noise.")
    return " ".join(parts)
