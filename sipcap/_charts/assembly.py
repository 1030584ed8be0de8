"""Puts plots together. `alt.layer` and its kin copy every part to merge parameters; ours have none."""

from collections.abc import Sequence
from typing import Any

import altair as alt


def layered(layers: Sequence[alt.Chart], **properties: Any) -> alt.LayerChart:
    chart = alt.LayerChart(**properties)
    chart.layer = list(layers)
    return chart


def side_by_side(plots: Sequence[alt.Chart | alt.LayerChart], **properties: Any) -> alt.HConcatChart:
    chart = alt.HConcatChart(**properties)
    chart.hconcat = list(plots)
    return chart


def stacked(plots: Sequence[alt.LayerChart], **properties: Any) -> alt.VConcatChart:
    chart = alt.VConcatChart(**properties)
    chart.vconcat = list(plots)
    return chart


def own_colours() -> alt.Resolve:
    """What `resolve_scale(color="independent")` sets, without its copy of the chart."""
    return alt.Resolve(scale=alt.ScaleResolveMap(color="independent"))
