"""What a plot against load and one against time have in common: series, a value axis and a limit.

Give `encode` channels such as `alt.Text("label:N")`. For each bare string Altair indexes its whole schema.
What several layers share is a dict, since Altair copies each unset property of an `Axis` or a `Legend`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt

from sipcap._charts.theme import INK
from sipcap._present import words
from sipcap._present.step_table import Row

# Of a whole chart, in pixels; the report's column is a little wider.
WIDTH = 960
AXIS_WIDTH = 52
DELAY_LABELS = (
    "datum.value >= 1000 ? format(datum.value / 1000, ',~r') + ' s' : format(datum.value, '~r') + ' ms'"
)
# A capture's clock resolves no less, and a log scale has no zero.
SHORTEST_MS = 0.001
_LOG_FROM_RATIO = 25


@dataclass(frozen=True)
class Series:
    name: str
    field: str
    colour: str
    dashed: bool = False


@dataclass(frozen=True)
class Panel:
    """`unit` is "ms", "%" or whatever is counted."""

    title: str
    unit: str
    series: Sequence[Series]
    limit: float | None = None
    limit_on: str = ""
    full_scale: bool = False


def inline(rows: list[Row]) -> Any:
    """A plain dict, since Altair's own classes would wrap and check every row."""
    return {"values": rows}


def decades(low: float, high: float) -> list[float]:
    first = math.floor(math.log10(max(low, SHORTEST_MS)))
    last = max(math.ceil(math.log10(max(high, SHORTEST_MS))), first + 1)
    return [10.0**power for power in range(first, last + 1)]


def value_axis(panel: Panel, values: list[float], ticks: int = 5) -> alt.Y:
    """Delays that span orders of magnitude get a log scale."""
    values = values if panel.limit is None else [*values, panel.limit]
    low, high = min(values), max(values)
    axis: Row = {"tickCount": ticks, "minExtent": AXIS_WIDTH, "format": ",~r"}
    scale: Row = {"domain": [0, 100 if panel.full_scale else 1.08 * high or 1], "nice": True}
    if panel.unit in ("per s", "calls") and high >= 1:
        axis["tickMinStep"] = 1
    if panel.unit == "%":
        axis["labelExpr"] = "datum.label + '%'"
    if panel.unit == "ms":
        axis["labelExpr"] = DELAY_LABELS
        if high > _LOG_FROM_RATIO * max(low, SHORTEST_MS):
            powers = decades(low, high)
            axis["values"] = powers[:: 1 if len(powers) <= ticks + 3 else 2]
            scale = {"type": "log", "domain": [powers[0], powers[-1]], "clamp": True}
            del axis["tickCount"]
    return alt.Y("value:Q", title=None, axis=axis, scale=scale)


def colours(series: Sequence[Series], named: bool, **legend: Any) -> alt.Color:
    scale = {"domain": [one.name for one in series], "range": [one.colour for one in series]}
    shown = {"title": None, "symbolType": "stroke", "symbolStrokeWidth": 3, "symbolOpacity": 1, **legend}
    return alt.Color("series:N", scale=scale, legend=shown if named else None)


def dashes(series: Sequence[Series]) -> alt.StrokeDashValue:
    dashed = alt.FieldOneOfPredicate(field="series", oneOf=[one.name for one in series if one.dashed])
    return alt.StrokeDashValue([1, 0], condition=[{"test": dashed, "value": [4, 3]}])


def tooltips(*fields: str | alt.Tooltip) -> list[alt.Tooltip]:
    return [alt.Tooltip(field) if isinstance(field, str) else field for field in fields]


def written(value: float, unit: str) -> str:
    if unit == "ms":
        return words.delay(value) if value >= 0.1 else f"{value:.2g} ms"
    return f"{value:.4g}%" if unit == "%" else f"{words.load(value)} {unit}"


def limit_line(panel: Panel, y: alt.Y) -> list[alt.Chart]:
    if panel.limit is None:
        return []
    label = f"{panel.limit_on} limit {written(panel.limit, panel.unit)}".strip()
    line = alt.Chart(inline([{"value": panel.limit, "label": label}])).encode(y=y)
    return [
        line.mark_rule(color=INK, strokeDash=[2, 3]),
        line.mark_text(align="left", baseline="bottom", x=4, dy=-3, color=INK, fontSize=10).encode(
            text=alt.Text("label:N")
        ),
    ]
