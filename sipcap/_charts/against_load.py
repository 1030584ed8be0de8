"""Figures of each step against its load, with the knee and the limits marked."""

import math

import altair as alt

from sipcap._charts.assembly import layered, own_colours, side_by_side
from sipcap._charts.figures import result_of
from sipcap._charts.panel import (
    AXIS_WIDTH,
    WIDTH,
    Panel,
    colours,
    dashes,
    inline,
    limit_line,
    tooltips,
    value_axis,
    written,
)
from sipcap._charts.theme import BROKE, HELD, styled
from sipcap._present import words
from sipcap._present.step_table import Row, figure, sampled_steps
from sipcap.errors import SipcapError

_MOST_STEPS = 250
_MOST_MARKERS = 30
_LOG_FROM_RATIO = 50
_SPACING = 28
# Of a bold label, in the widest of the fonts that may draw it.
_PIXELS_PER_LETTER = 7


def against_load(
    summary: Row, panels: list[Panel], why_empty: str, same_scale: bool = False
) -> alt.HConcatChart:
    """Side by side. A panel without data is left out."""
    if not summary["steps"]:
        raise SipcapError(
            "There is nothing to draw against load: the capture has no load steps. "
            "If it is a load test, give its steps with steps=FILE."
        )
    steps = [_with_shares(step) for step in sampled_steps(summary, _MOST_STEPS)]
    filled = [(panel, points) for panel in panels if (points := _points(panel, steps))]
    if not filled:
        raise SipcapError(why_empty)
    width = (WIDTH + _SPACING) // len(filled) - _SPACING - AXIS_WIDTH
    x = _load_axis(steps, words.unit(summary["capacity"]["axis"], summary["capacity"].get("workload")), width)
    plots = []
    for panel, points in filled:
        covered = [point for _, others in filled for point in others] if same_scale else points
        y = value_axis(panel, [point["value"] for point in covered])
        layers = [*_knee(summary["capacity"], x, width), *limit_line(panel, y), *_lines(panel, points, x, y)]
        plots.append(layered(layers, title=panel.title, width=width, height=210))
    return styled(side_by_side(plots, spacing=_SPACING, resolve=own_colours()))


def _with_shares(step: Row) -> Row:
    attempts = step["attempts"]
    return step | {
        "offered_per_s": step["attempts"] / (step["end"] - step["start"]),
        "resent_per_100": 100 * step["retransmissions"] / attempts if attempts else None,
        "failed_pct": 100 * step["failed"] / attempts if attempts else None,
        "failed_byes_pct": 100 * step["failed_byes"] / attempts if attempts and step["cps"] else None,
        "timed_out_pct": 100 * step["timeouts"] / attempts if attempts else None,
    }


def _points(panel: Panel, steps: list[Row]) -> list[Row]:
    return [
        {
            "step": step["step"],
            "load": step["load"],
            "result": result_of(step),
            "series": series.name,
            "value": value,
            "measured": written(value, panel.unit),
        }
        # What is drawn last lies on top, and dashed series matter least.
        for series in sorted(panel.series, key=lambda one: not one.dashed)
        for step in steps
        if (value := figure(step, series.field)) is not None
    ]


def _load_axis(steps: list[Row], unit: str, width: int) -> alt.X:
    low, high = min(step["load"] for step in steps), max(step["load"] for step in steps)
    title, ticks = f"Load ({unit})", {"grid": False, "format": ",~r"}
    if low > 0 and high > _LOG_FROM_RATIO * low:
        round_loads = [lead * 10**power for power in range(-2, 8) for lead in (1, 3)]
        return alt.X(
            "load:Q",
            title=f"Load ({unit}, log scale)",
            scale=alt.Scale(type="log", domain=[low / 1.25, high * 1.25], nice=False),
            axis=ticks | {"values": round_loads},
        )
    scale = alt.Scale(domain=[0, 1.04 * high or 1], nice=False)
    return alt.X("load:Q", title=title, scale=scale, axis=ticks | {"tickCount": width // 55})


def _lines(panel: Panel, points: list[Row], x: alt.X, y: alt.Y) -> list[alt.Chart]:
    names = {point["series"] for point in points}
    series = [one for one in panel.series if one.name in names]
    colour = colours(series, len(panel.series) > 1, orient="bottom", offset=8)
    base = alt.Chart(inline(points)).encode(x=x, y=y, color=colour)
    tooltip = tooltips("step:O", alt.Tooltip("load:Q", format=",.1~f"), "result:N", "series:N", "measured:N")
    size = 42 if len(points) <= _MOST_MARKERS * len(series) else 10
    return [
        base.mark_line(strokeWidth=2, strokeJoin="round").encode(strokeDash=dashes(series)),
        # The unseen stroke widens what the pointer must hit.
        base.mark_circle(size=size, opacity=1, stroke="transparent", strokeWidth=10).encode(tooltip=tooltip),
    ]


def _pixels(load: float, x: alt.X, width: int) -> float:
    scale = x["scale"].to_dict()
    low, high, at = (math.log(one) if scale.get("type") == "log" else one for one in (*scale["domain"], load))
    return float(width * (at - low) / (high - low))


def _knee(capacity: Row, x: alt.X, width: int) -> list[alt.Chart]:
    """The two labels point away from each other, so that they cannot overlap."""
    held, broke = capacity["load"], capacity["next_load"]
    layers, gave_out, broke_shift, held_shift = [], "", 0.0, 0.0
    if broke is not None:
        # A saved picture is cut at the plot's edge, where "gave out 18" would read as "gave out 1".
        gave_out, place = f"gave out {words.load(broke)}", _pixels(broke, x, width)
        broke_shift = min(2, width - place - _PIXELS_PER_LETTER * len(gave_out))
        if held is not None and broke_shift < 0:
            held_shift = min(0, place + broke_shift - _PIXELS_PER_LETTER - _pixels(held, x, width))
    if held is not None:
        label = f"held {'at least ' if broke is None else ''}{words.load(held)}"
        mark = alt.Chart(inline([{"load": held, "label": label}])).encode(x=x)
        text = mark.mark_text(align="right", y=-11, dx=held_shift, color=HELD, fontWeight="bold")
        layers += [mark.mark_rule(color=HELD), text.encode(text=alt.Text("label:N"))]
    if broke is not None:
        mark = alt.Chart(inline([{"load": broke, "label": gave_out}])).encode(x=x)
        text = mark.mark_text(align="left", y=-11, dx=broke_shift, color=BROKE, fontWeight="bold")
        edge = alt.X2Value("width")  # type: ignore[no-untyped-call]
        beyond = mark.mark_rect(color=BROKE, opacity=0.06).encode(x2=edge)
        layers += [beyond, mark.mark_rule(color=BROKE), text.encode(text=alt.Text("label:N"))]
    return layers
