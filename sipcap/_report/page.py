"""One HTML file that needs nothing else: its styles, Vega and the charts' data are all inside."""

from collections.abc import Mapping

from altair.utils.schemapi import debug_mode

from sipcap._charts.theme import AnyChart
from sipcap._report.markup import TEMPLATES, Html
from sipcap._report.vega import vega_script


def render_page(title: str, body: str, charts: Mapping[str, AnyChart]) -> str:
    """`title` is text and `body` is HTML. Each chart is drawn into the element whose id is its key."""
    with debug_mode(False):
        specs = {key: chart.to_dict(validate=False) for key, chart in charts.items()}
    return TEMPLATES.get_template("page.html").render(
        title=title, body=Html(body), specs=specs, vega=specs and vega_script()
    )
