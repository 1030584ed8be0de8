"""The look that every chart shares."""

from typing import Any, TypeVar

import altair as alt

AnyChart = alt.Chart | alt.LayerChart | alt.VConcatChart | alt.HConcatChart | alt.ConcatChart | alt.FacetChart
_Chart = TypeVar("_Chart", bound=AnyChart)

INK, MUTED, RULE, GRID = "#1b2430", "#5b6675", "#c5ccd6", "#e9edf2"
HELD, BROKE = "#17794a", "#c0362c"
# After Okabe and Ito, so that colour-blind readers can tell the series apart.
BLUE, ORANGE, GREEN, PINK, SKY, GREY = "#0b62a4", "#e08a00", "#009e73", "#b5589a", "#6cb4e4", "#8b95a3"
PALETTE = [BLUE, ORANGE, GREEN, PINK, SKY, "#d55e00", GREY, INK]

_FONT = "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif"
_TEXT: dict[str, Any] = {"labelColor": MUTED, "labelFontSize": 11, "titleColor": MUTED, "titleFontSize": 11}


def styled(chart: _Chart) -> _Chart:
    """Gives the chart sipcap's fonts and colours. Only the outermost chart may be styled."""
    chart["config"] = alt.Config(
        font=_FONT,
        background="white",
        view=alt.ViewConfig(stroke=None),
        range=alt.RangeConfig(category=list(PALETTE)),
        axis=alt.AxisConfig(
            **_TEXT,
            titleFontWeight="normal",
            titlePadding=8,
            gridColor=GRID,
            domainColor=RULE,
            tickColor=RULE,
        ),
        axisY=alt.AxisConfig(domain=False, ticks=False, labelPadding=6),
        legend=alt.LegendConfig(**_TEXT, orient="top", offset=6, labelLimit=260, titleFontWeight="normal"),
        title=alt.TitleConfig(
            anchor="start", color=INK, fontSize=13, subtitleColor=MUTED, subtitleFontSize=11
        ),
        header=alt.HeaderConfig(labelColor=INK, labelFontSize=12, titleColor=MUTED),
    )
    return chart
