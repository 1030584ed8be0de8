"""One metric against load, with a line for each group."""

from typing import Any

import altair as alt

from sipcap._charts.theme import PALETTE, styled
from sipcap._compare import wording
from sipcap._compare.metrics import METRICS

# Delays under overload are hundreds of times the rest, which a linear scale would flatten.
_LOG_RANGE = 30


def metric_chart(summary: dict[str, Any], name: str, width: int = 640) -> alt.LayerChart:
    metric, names = METRICS[name], [group["name"] for group in summary["groups"] if group["steps"]]
    points = [
        {"group": group["name"], "load": step["measured_load"], **step["metrics"][name]}
        for group in summary["groups"]
        for step in group["steps"]
        if step["metrics"].get(name, {}).get("n")
    ]
    means = [point["mean"] for point in points]
    logarithmic = metric.unit == "ms" and min(means) > 0 and max(means) > _LOG_RANGE * min(means)
    floor, ceiling = min(means) / 2 if logarithmic else 0, 100 if metric.unit == "%" else float("inf")
    for point in points:
        if point["sd"] is not None:
            point["low"] = max(point["mean"] - point["sd"], min(floor, point["mean"]))
            point["high"] = min(point["mean"] + point["sd"], ceiling)
    scale = alt.Scale(type="log") if logarithmic else alt.Scale(zero=name != "success_pct")
    axis = alt.Axis(format=",~f", tickCount=4 if logarithmic else 6)
    title = metric.title + (", log scale" if logarithmic else "")
    legend = alt.Legend(title=None, columns=4)
    base = alt.Chart().encode(
        x=alt.X("load:Q", title=f"Load ({wording.unit(summary)})", axis=alt.Axis(tickCount=8)),
        color=alt.Color("group:N", scale=_colours(names), legend=legend),
    )
    y = alt.Y("mean:Q", title=title, scale=scale, axis=axis)
    tooltip = [
        alt.Tooltip("group:N"),
        alt.Tooltip("load:Q", format=",.4~r"),
        alt.Tooltip("mean:Q", title=metric.title, format=",.5~r"),
        alt.Tooltip("sd:Q", format=",.3~r"),
        alt.Tooltip("n:Q", title="runs"),
        alt.Tooltip("pct_of_baseline:Q", title="% of baseline", format=",.1f"),
    ]
    shape = alt.Shape("group:N", scale=alt.Scale(domain=names), legend=legend)
    layers = [
        base.mark_rule(strokeWidth=1.5).encode(y=alt.Y("low:Q", title=title), y2="high:Q"),
        base.mark_line(strokeWidth=2).encode(y=y),
        base.mark_point(filled=True, size=50, opacity=1).encode(y=y, shape=shape, tooltip=tooltip),
    ]
    data = alt.InlineData(values=points)
    return styled(alt.LayerChart(data=data, layer=layers, title=metric.label, width=width, height=240))


def _colours(names: list[str]) -> alt.Scale:
    """The same for a group on every chart, even where another group lacks the metric."""
    if len(names) > len(PALETTE):
        return alt.Scale(domain=names, scheme="tableau20")
    return alt.Scale(domain=names, range=PALETTE)
