"""One HTML file that needs nothing else: its styles, Vega and the charts' data are all inside."""

from collections.abc import Mapping
from functools import cache

import altair as alt
import vl_convert

from sipcap._charts.theme import AnyChart
from sipcap._report.markup import TEMPLATES, Html


def render_page(title: str, body: str, charts: Mapping[str, AnyChart]) -> str:
    """`title` is text and `body` is HTML. Each chart is drawn into the element whose id is its key."""
    specs = {key: chart.to_dict(validate=False) for key, chart in charts.items()}
    return TEMPLATES.get_template("page.html").render(
        title=title, body=Html(body), specs=specs, vega=specs and _vega()
    )


@cache
def _vega() -> str:
    version = alt.VEGALITE_VERSION.rpartition(".")[0]
    # Its stub makes the optional `snippet` required.
    return vl_convert.javascript_bundle(vl_version=version)  # type: ignore[call-arg]
