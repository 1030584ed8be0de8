"""The timeline: several plots on one time axis, over the load steps."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import altair as alt
import polars as pl

from sipcap._charts.assembly import layered, own_colours, stacked
from sipcap._charts.figures import limit_of, result_of
from sipcap._charts.panel import (
    AXIS_WIDTH,
    WIDTH,
    Panel,
    Series,
    colours,
    dashes,
    inline,
    limit_line,
    value_axis,
)
from sipcap._charts.theme import BLUE, BROKE, GREEN, GREY, HELD, INK, ORANGE, PINK, SKY, styled
from sipcap._present import words
from sipcap._present.step_table import Row, sampled_steps
from sipcap.errors import SipcapError

_MOST_BINS = 600
_MOST_BANDS = 250
_BIN_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
_LEGEND_WIDTH = 110
_PLOT_WIDTH = WIDTH - AXIS_WIDTH - _LEGEND_WIDTH
_LABEL_WIDTH = 34

_MEANS = ("attempts", "successes", "failures", "timeouts", "retransmissions", "concurrent_calls")
_MEDIANS = ("srd_p50_ms", "rrd_p50_ms")
_WORST = ("srd_p95_ms", "rrd_p95_ms", "max_delta_ms", "loss_pct")


@dataclass(frozen=True)
class _Clock:
    """Counts the timeline's rows, so that a stretch which it leaves out takes no room."""

    seconds: pl.Series

    @property
    def unit(self) -> tuple[str, int]:
        length = len(self.seconds)
        return ("hours", 3600) if length > 5 * 3600 else ("minutes", 60) if length > 900 else ("seconds", 1)

    @property
    def bin_seconds(self) -> int:
        least = len(self.seconds) / _MOST_BINS
        return next((size for size in _BIN_SECONDS if size >= least), 3600 * math.ceil(least / 3600))

    def place(self, time: float) -> float:
        row = self.seconds.search_sorted(math.floor(time))
        return round(min(row + time % 1, len(self.seconds)) / self.unit[1], 6)

    def axis(self, labelled: bool) -> alt.X:
        began = f"{datetime.fromtimestamp(self.seconds[0], UTC):%Y-%m-%d %H:%M:%S} UTC"
        has_gaps = self.seconds[-1] - self.seconds[0] >= len(self.seconds)
        title = (
            f"{self.unit[0].capitalize()} from {began}{', long idle stretches left out' if has_gaps else ''}"
        )
        return alt.X(
            "at:Q",
            scale={"domain": [0, len(self.seconds) / self.unit[1]], "nice": False},
            axis={"title": title if labelled else None, "labels": labelled, "grid": False, "tickCount": 12},
        )


def over_time(summary: Row, timeline: pl.LazyFrame) -> alt.VConcatChart:
    clock = _Clock(timeline.select(pl.col("time").dt.epoch("s")).collect().to_series())
    bins = _binned(timeline, clock)
    panels = _with_data(_panels(summary), bins)
    if not panels:
        raise SipcapError("There is no timeline to draw: the capture has no call, registration or RTP.")
    if summary["calls"]["attempts"] + summary["registrations"]["attempts"] == 1:
        # One attempt has no rate; its media, if any, is what changes over time.
        panels = [panel for panel in panels if "RTP" in panel.title] or panels
    bands = _bands(summary, clock)
    plots = []
    for panel in panels:
        x = clock.axis(labelled=panel is panels[-1])
        layers = [*_shading(bands, x), *_lines(panel, bins, x)]
        if panel is panels[0]:
            layers += _step_labels(bands, x, clock)
        height = 150 if panel is panels[0] or panel.unit == "ms" else 70
        title = alt.Title(panel.title, fontSize=12, frame="group", offset=4)
        plots.append(layered(layers, title=title, width=_PLOT_WIDTH, height=height))
    chart = stacked(plots, data=inline(bins.to_dicts()), spacing=14, resolve=own_colours())
    if clock.bin_seconds > 1:
        note = (
            f"Each point covers {clock.bin_seconds:,} s: counts are means, p50 is the median, "
            "and the rest is the worst second."
        )
        chart.title = alt.Title(note, fontSize=11, fontWeight="normal")
    return styled(chart)


def _binned(timeline: pl.LazyFrame, clock: _Clock) -> pl.DataFrame:
    row = pl.col("row")
    return (
        timeline.with_row_index("row")
        .group_by(bin=row // clock.bin_seconds)
        .agg(
            ((row.mean() + 0.5) / clock.unit[1]).round(6).alias("at"),
            pl.col("time").min().dt.strftime("%Y-%m-%d %H:%M:%S UTC"),
            pl.col(*_MEANS).mean().round_sig_figs(5),
            pl.col(*_MEDIANS).median().round_sig_figs(5),
            pl.col(*_WORST).max().round_sig_figs(5),
        )
        .sort("bin")
        .drop("bin")
        .collect()
    )


def _panels(summary: Row) -> list[Panel]:
    offered = [Series("offered", "attempts", INK), Series("succeeded", "successes", GREEN)]
    delays = [
        Series("RRD p50", "rrd_p50_ms", "#f3c577"),
        Series("RRD p95", "rrd_p95_ms", ORANGE),
        Series("SRD p50", "srd_p50_ms", SKY),
        Series("SRD p95", "srd_p95_ms", BLUE),
    ]
    limits = {
        limit_of(summary, name)
        for name, part in (("srd", "calls"), ("rrd", "registrations"))
        if summary[part]["attempts"]
    }
    limit = limits.pop() if len(limits) == 1 and summary["steps"] else None
    failures = [Series("failed", "failures", BROKE), Series("timed out", "timeouts", INK, dashed=True)]
    resent = [Series("resent", "retransmissions", PINK)]
    return [
        Panel("Attempts per second", "per s", offered),
        Panel("Delay of successful attempts", "ms", delays, limit, "p95"),
        Panel("Failures, by the second in which the attempt began", "per s", failures),
        Panel("Retransmissions, by the second in which the attempt began", "per s", resent),
        Panel("Concurrent calls", "calls", [Series("calls up", "concurrent_calls", BLUE)]),
        Panel("Longest time between RTP packets", "ms", [Series("max delta", "max_delta_ms", ORANGE)]),
        Panel("RTP loss", "%", [Series("lost", "loss_pct", BROKE)]),
    ]


def _with_data(panels: list[Panel], bins: pl.DataFrame) -> list[Panel]:
    """A series that is zero throughout would only take room."""
    kept = [replace(panel, series=[s for s in panel.series if (bins[s.field] > 0).any()]) for panel in panels]
    return [panel for panel in kept if panel.series]


def _lines(panel: Panel, bins: pl.DataFrame, x: alt.X) -> list[alt.Chart]:
    fields = [one.field for one in panel.series]
    values = [value for field in fields for value in bins[field].drop_nulls()]
    y = value_axis(panel, values, ticks=4 if panel.unit == "ms" or "attempts" in fields else 2)
    named = {one.name: f"datum.{one.field}" for one in panel.series}
    folded = (
        alt.Chart()
        .transform_calculate(**named)
        .transform_fold(list(named), as_=["series", "value"])
        .encode(
            x=x,
            y=y,
            color=colours(panel.series, panel.unit == "ms" or len(fields) > 1, orient="right", offset=10),
        )
    )
    tooltip = [
        alt.Tooltip(f"{one.field}:Q", title=f"{one.name} ({panel.unit})", format=",.2~f")
        for one in panel.series
    ]
    strip = _PLOT_WIDTH / len(bins)
    layers = [
        *limit_line(panel, y),
        folded.mark_line(strokeWidth=1.4, strokeJoin="round").encode(strokeDash=dashes(panel.series)),
    ]
    if "attempts" in fields:
        # Keeps the offered load in sight where the successes lie on top of it.
        layers.insert(
            0, folded.transform_filter("datum.series == 'offered'").mark_area(opacity=0.12, aria=False)
        )
    if panel.unit == "ms":
        # A second with no neighbour has no line.
        layers.append(folded.mark_circle(size=min(max(2 * strip, 5), 40), opacity=1, aria=False))
    hover = alt.Chart().mark_rule(color="transparent", strokeWidth=strip, clip=True, aria=False)
    return [*layers, hover.encode(x=x, tooltip=[alt.Tooltip("time:N"), *tooltip])]


def _bands(summary: Row, clock: _Clock) -> list[Row]:
    return [
        {
            "at": clock.place(step["start"]),
            "until": clock.place(step["end"]),
            "steady": clock.place(step["steady_start"]),
            "steady_until": clock.place(step["steady_end"]),
            "label": words.load(step["load"]),
            "colour": {"passed": HELD, "failed": BROKE}.get(result_of(step), GREY),
        }
        for step in sampled_steps(summary, _MOST_BANDS)
    ]


def _shading(bands: list[Row], x: alt.X) -> list[alt.Chart]:
    if not bands:
        return []
    whole = alt.Chart(inline(bands)).mark_rect(opacity=0.07, aria=False)
    whole = whole.encode(x=x, x2=alt.X2("until:Q"), fill=alt.Fill("colour:N", scale=None))
    return [whole, whole.transform_calculate(at="datum.steady", until="datum.steady_until")]


def _step_labels(bands: list[Row], x: alt.X, clock: _Clock) -> list[alt.Chart]:
    """Each step's load above it, as far as there is room."""
    room = _LABEL_WIDTH / _PLOT_WIDTH * len(clock.seconds) / clock.unit[1]
    labels: list[Row] = []
    for band in bands:
        middle = (band["at"] + band["until"]) / 2
        if not labels or middle - labels[-1]["at"] >= room:
            labels.append(band | {"at": middle})
    text = alt.Chart(inline(labels)).mark_text(y=-8, fontWeight="bold")
    return (
        [text.encode(x=x, text=alt.Text("label:N"), fill=alt.Fill("colour:N", scale=None))] if labels else []
    )
