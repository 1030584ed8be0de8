"""How delays and responses are distributed."""

import json

import altair as alt
import polars as pl

from sipcap._charts.assembly import side_by_side
from sipcap._charts.panel import (
    AXIS_WIDTH,
    DELAY_LABELS,
    SHORTEST_MS,
    WIDTH,
    decades,
    inline,
    tooltips,
    written,
)
from sipcap._charts.theme import BLUE, BROKE, GREEN, GREY, HELD, INK, MUTED, ORANGE, SKY, styled
from sipcap._present import words
from sipcap._present.step_table import Row, sampled_steps
from sipcap.errors import SipcapError

_BINS_A_DECADE = 8
_MOST_STEPS = 100
_MOST_CODES = 20
_REASONS = {
    "100": "Trying", "180": "Ringing", "181": "Call Is Being Forwarded", "182": "Queued",
    "183": "Session Progress", "200": "OK", "202": "Accepted", "301": "Moved Permanently",
    "302": "Moved Temporarily", "400": "Bad Request", "401": "Unauthorized", "403": "Forbidden",
    "404": "Not Found", "405": "Method Not Allowed", "407": "Proxy Authentication Required",
    "408": "Request Timeout", "480": "Temporarily Unavailable", "481": "Call/Transaction Does Not Exist",
    "482": "Loop Detected", "483": "Too Many Hops", "486": "Busy Here", "487": "Request Terminated",
    "488": "Not Acceptable Here", "491": "Request Pending", "500": "Server Internal Error",
    "501": "Not Implemented", "502": "Bad Gateway", "503": "Service Unavailable", "504": "Server Time-out",
    "600": "Busy Everywhere", "603": "Decline",
}  # fmt: skip
_KINDS = {
    "provisional": SKY,
    "success": GREEN,
    "redirect": BLUE,
    "challenge": GREY,
    "refusal": ORANGE,
    "error": BROKE,
}


def spread(summary: Row, delays: dict[str, pl.LazyFrame]) -> alt.HConcatChart:
    """`delays` holds a frame of `step` and `ms` under each title."""
    steps = sampled_steps(summary, _MOST_STEPS)
    frames = pl.collect_all(_histogram(rows, [step["step"] for step in steps]) for rows in delays.values())
    filled = {title: _cells(frame) for title, frame in zip(delays, frames, strict=True) if len(frame)}
    if not filled:
        raise SipcapError("There are no delays to draw: no call or registration succeeded.")
    every = [cell for cells in filled.values() for cell in cells]
    powers = decades(min(cell["from_ms"] for cell in every), max(cell["to_ms"] for cell in every))
    scale = {"type": "log", "domain": [powers[0], powers[-1]]}
    axis = {"values": powers, "labelExpr": DELAY_LABELS, "title": None}
    width = WIDTH // len(filled) - AXIS_WIDTH - 20
    plots = [
        (_by_step(cells, steps, summary, scale, axis) if steps else _pooled(cells, scale, axis)).properties(
            title=title, width=width
        )
        for title, cells in filled.items()
    ]
    return styled(side_by_side(plots, spacing=28))


def _histogram(rows: pl.LazyFrame, steps: list[int]) -> pl.LazyFrame:
    rows = rows.filter(pl.col("step").is_in(steps)) if steps else rows.with_columns(step=0)
    place = (pl.col("ms").clip(SHORTEST_MS).log10() * _BINS_A_DECADE).floor().alias("bin")
    counted = rows.drop_nulls("ms").group_by("step", place).agg(attempts=pl.len().cast(pl.Int64))
    share = (pl.col("attempts") / pl.col("attempts").sum().over("step")).round_sig_figs(4)
    return counted.with_columns(share=share).sort("step", "bin")


def _cells(histogram: pl.DataFrame) -> list[Row]:
    cells = histogram.to_dicts()
    for cell in cells:
        place = cell.pop("bin")
        low, high = (float(f"{10 ** (edge / _BINS_A_DECADE):.4g}") for edge in (place, place + 1))
        cell |= {"from_ms": low, "to_ms": high, "delay": f"{written(low, 'ms')} to {written(high, 'ms')}"}
    return cells


def _by_step(cells: list[Row], steps: list[Row], summary: Row, scale: Row, axis: Row) -> alt.Chart:
    # Steps go by number, since two may have the same load.
    loads = json.dumps({step["step"]: words.load(step["load"]) for step in steps})
    results = json.dumps(
        {step["step"]: {True: HELD, False: BROKE, None: MUTED}[step["passed"]] for step in steps}
    )
    labels = alt.Axis(
        title=f"Load of each step ({words.UNITS[summary['capacity']['axis']]})",
        labelExpr=f"{loads}[datum.value]",
        labelColor=alt.ExprRef(f"{results}[datum.value]"),
        labelFontWeight="bold",
        labelAngle=0,
        labelOverlap=True,
        labelSeparation=12,
        ticks=False,
        labelPadding=6,
    )
    shade = alt.Color(
        "share:Q",
        scale=alt.Scale(type="sqrt", domain=[0, 1], range=["#dcebf7", "#5fa8dc", BLUE, "#083a6b"]),
        legend=alt.Legend(
            title="Share of the step",
            titleOrient="left",
            format="%",
            orient="bottom",
            offset=16,
            gradientThickness=8,
            gradientLength=140,
        ),
    )
    chart: alt.Chart = (
        alt.Chart(inline(cells), height=220)
        .mark_rect(aria=False)
        .encode(
            x=alt.X(
                "step:O", axis=labels, scale=alt.Scale(domain=[s["step"] for s in steps], paddingInner=0.15)
            ),
            y=alt.Y("from_ms:Q", scale=scale, axis=axis | {"minExtent": AXIS_WIDTH}),
            y2=alt.Y2("to_ms:Q"),
            color=shade,
            tooltip=tooltips("step:O", "delay:N", "attempts:Q", alt.Tooltip("share:Q", format=".1%")),
        )
    )
    return chart


def _pooled(cells: list[Row], scale: Row, axis: Row) -> alt.Chart:
    chart: alt.Chart = (
        alt.Chart(inline(cells), height=140)
        .mark_rect(color=BLUE, stroke="white")
        .encode(
            x=alt.X("from_ms:Q", scale=scale, axis=axis),
            x2=alt.X2("to_ms:Q"),
            y=alt.Y("attempts:Q", title="Attempts", axis=alt.Axis(tickMinStep=1, tickCount=4, format=",d")),
            y2=alt.Y2Datum(0),
            tooltip=tooltips("delay:N", "attempts:Q", alt.Tooltip("share:Q", format=".1%")),
        )
    )
    return chart


def responses(counts: dict[str, int]) -> alt.LayerChart:
    if not any(counts.values()):
        raise SipcapError("There are no responses to draw: the capture has no SIP response.")
    commonest = sorted(sorted(counts, key=lambda code: -counts[code])[:_MOST_CODES])
    rows = [
        {
            "response": f"{code} {_REASONS.get(code, '')}".strip(),
            "kind": _kind(code),
            "messages": counts[code],
        }
        for code in commonest
    ]
    base = alt.Chart(inline(rows)).encode(
        x=alt.X("messages:Q", axis=None),
        y=alt.Y("response:N", title=None, axis=alt.Axis(labelLimit=220, labelColor=INK)),
        tooltip=tooltips("response:N", "kind:N", alt.Tooltip("messages:Q", format=",")),
    )
    shade = alt.Color(
        "kind:N", scale=alt.Scale(domain=list(_KINDS), range=list(_KINDS.values())), legend=None
    )
    part = f", the {_MOST_CODES} commonest of {len(counts)}" if len(counts) > _MOST_CODES else ""
    bars = base.mark_bar(height=14).encode(color=shade)
    labels = base.mark_text(align="left", dx=5, color=INK).encode(text=alt.Text("messages:Q", format=","))
    chart = alt.LayerChart(
        layer=[bars, labels],
        title=f"Messages by status code{part}",
        width=WIDTH - 280,
        height=alt.Step(22),
    )
    return styled(chart)


def _kind(code: str) -> str:
    if code in ("401", "402", "407"):
        return "challenge"
    if code == "408":
        return "error"
    return {"1": "provisional", "2": "success", "3": "redirect", "5": "error"}.get(code[0], "refusal")
