"""The result of a comparison."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from sipcap._compare import wording
from sipcap._compare.folder import save_folder
from sipcap._compare.metrics import METRICS
from sipcap.errors import SipcapError

if TYPE_CHECKING:
    import altair as alt

_STEP_COLUMNS = {
    "load": pl.Float64(),
    "measured_load": pl.Float64(),
    "runs": pl.Int64(),
    "runs_passed": pl.Int64(),
    "runs_failed": pl.Int64(),
}
_METRIC_COLUMNS = {
    "mean": pl.Float64(),
    "sd": pl.Float64(),
    "n": pl.Int64(),
    "pct_of_baseline": pl.Float64(),
    "beyond_noise": pl.Boolean(),
}


class Comparison:
    """Groups of runs lined up by load, from `sipcap.compare`."""

    def __init__(self, summary: dict[str, Any]) -> None:
        self._summary = summary

    @property
    def summary(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        return self._summary

    @property
    def steps(self) -> pl.DataFrame:
        """One row for each group, load and measured metric."""
        rows = [
            {
                "group": group["name"],
                **{name: step[name] for name in _STEP_COLUMNS},
                "metric": metric,
                **figures,
            }
            for group in self._summary["groups"]
            for step in group["steps"]
            for metric, figures in step["metrics"].items()
            if figures["n"]
        ]
        schema = {"group": pl.String(), **_STEP_COLUMNS, "metric": pl.String(), **_METRIC_COLUMNS}
        return pl.DataFrame(rows, schema=schema)

    def chart(self, metric: str = "success_pct") -> alt.LayerChart:
        """An Altair chart of one metric against load: a line for each group, with bars of one deviation."""
        from sipcap._compare.charts import metric_chart

        measured = wording.measured(self._summary)
        if metric not in measured:
            cause = f"No run measured {metric}" if metric in METRICS else f"There is no metric {metric!r}"
            raise SipcapError(f"{cause}. These runs have {', '.join(measured) or 'no steps'}.")
        return metric_chart(self._summary, metric)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes summary.json, steps.csv and report.html. Other files are left alone."""
        from sipcap._compare.report import render_report

        save_folder(Path(folder), self._summary, self.steps, render_report(self._summary))

    def _repr_html_(self) -> str:
        from sipcap._compare.report import render_card

        return str(render_card(self._summary))

    def __repr__(self) -> str:
        groups = ", ".join(f"{group['name']}: {wording.held(group)}" for group in self._summary["groups"])
        return f"<sipcap.Comparison in {wording.unit(self._summary)}, {groups}>"
