"""One HTML file that needs nothing else: its styles, Vega and the charts' data are all inside."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import altair as alt
import vl_convert

from sipcap._charts.theme import AnyChart
from sipcap._report.markup import escaped

# The browser itself refuses every request. Vega compiles its expressions, hence the eval.
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline' 'unsafe-eval'; img-src data:"
)
_DRAW = """
(async () => {
  const specs = JSON.parse(document.getElementById("chart-specs").textContent);
  const options = {renderer: "svg", actions: false};
  for (const [id, spec] of Object.entries(specs)) {
    await vegaEmbed(document.getElementById(id), spec, options).catch(console.error);
  }
  document.body.dataset.drawn = "true";
})();
"""


def render_page(title: str, body: str, charts: Mapping[str, AnyChart]) -> str:
    """`title` is text and `body` is HTML. Each chart is drawn into the element whose id is its key."""
    styles = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<link rel="icon" href="data:,">\n<title>{escaped(title)}</title>\n'
        f"<style>\n{styles}</style>\n</head>\n"
        f"<body>\n<main>\n{body}\n</main>\n{_scripts(charts) if charts else ''}</body>\n</html>\n"
    )


def _scripts(charts: Mapping[str, AnyChart]) -> str:
    specs = json.dumps(
        {key: chart.to_dict(validate=False) for key, chart in charts.items()}, separators=(",", ":")
    )
    # Only "<" can end a script element or open a comment in one.
    specs = specs.replace("<", "\\u003c")
    return (
        f'<script type="application/json" id="chart-specs">{specs}</script>\n'
        f"<script>{_vega()}</script>\n<script>{_DRAW}</script>\n"
    )


@cache
def _vega() -> str:
    version = alt.VEGALITE_VERSION.rpartition(".")[0]
    # Its stub makes the optional `snippet` required.
    return vl_convert.javascript_bundle(vl_version=version)  # type: ignore[call-arg]
