"""The result of a validation."""

from collections import Counter
from html import escape
from typing import Any

import polars as pl

from sipcap._present import words
from sipcap._validate.checks import (
    AGREES,
    DIFFERS,
    EXPLAINED,
    NOT_CHECKABLE,
    OTHER_COUNTERS,
    VERDICTS,
    Check,
    Report,
    figure,
)

_COLUMNS = {
    "source": pl.String, "metric": pl.String, "step": pl.Int64, "claimed": pl.Float64, "measured": pl.Float64,
    "verdict": pl.String, "reason": pl.String, "file": pl.String,
}  # fmt: skip
_MOST_ROWS_SHOWN = 200
_MOST_METRICS_NAMED = 5
_MOST_UNCHECKED_NAMED = 12


class Validation:
    """A harness's figures beside the wire's, from `sipcap.validate`."""

    def __init__(self, reports: list[Report]) -> None:
        checks = [check for report in reports for check in report.checks]
        notes = [note for report in reports for note in report.notes]
        self._unchecked: dict[str, list[Any]] = {
            part: list(dict.fromkeys(one for report in reports for one in getattr(report, part)))
            for part in ("columns", "steps", "lines", "labels")
        }
        self._rows = [_row(check) for check in checks]
        self._rows.sort(key=lambda row: (row["step"] is None, row["step"] or 0))
        assumptions = dict.fromkeys(filter(None, (check.finding.assumption for check in checks)))
        self._notes = [*notes, *assumptions]

    @property
    def agrees(self) -> bool:
        """False when any check differs. It says nothing of what `summary["unchecked"]` lists."""
        return all(row["verdict"] != DIFFERS for row in self._rows)

    @property
    def checks(self) -> pl.DataFrame:
        """One row for each check, by step. Those that span several steps come last, with a null step."""
        return pl.DataFrame(self._rows, _COLUMNS)

    @property
    def summary(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        checks = [dict(row) for row in self._rows]
        return {
            "agrees": self.agrees,
            "headline": self._headline(),
            "notes": list(self._notes),
            "unchecked": {part: list(items) for part, items in self._unchecked.items()},
            "checks": checks,
        }

    def _headline(self) -> str:
        counts = Counter(row["verdict"] for row in self._rows)
        names = {
            AGREES: "in agreement",
            EXPLAINED: "explained",
            DIFFERS: "different",
            NOT_CHECKABLE: "not checkable",
        }
        tally = words.listed(
            [f"{counts[verdict]:,} {names[verdict]}" for verdict in VERDICTS if counts[verdict]]
        )
        left_out = self._left_out()
        if not self.agrees:
            answer = f"The figures differ from the wire: {self._differences()}."
        else:
            answer = f"The figures {'that were checked ' * bool(left_out)}agree with the wire."
        rest = f"Not checked: {'; '.join(left_out)}." if left_out else "Nothing was left unchecked."
        return f"{answer} Of {words.count(len(self._rows), 'check')}: {tally}. {rest}"

    def _left_out(self) -> list[str]:
        unchecked = self._unchecked
        metrics = dict.fromkeys(row["metric"] for row in self._rows if row["verdict"] == NOT_CHECKABLE)
        parts = [words.steps(unchecked["steps"])] if unchecked["steps"] else []
        parts += [OTHER_COUNTERS] * (OTHER_COUNTERS in unchecked["columns"])
        for form, items in (
            ("the column{s} {}", [f'"{name}"' for name in unchecked["columns"] if name != OTHER_COUNTERS]),
            ("the rows labelled {}", [f'"{label}"' for label in unchecked["labels"]]),
            ("line{s} {}", list(map(str, unchecked["lines"]))),
            ("{} where marked not_checkable", list(metrics)),
        ):
            if (more := len(items) - _MOST_UNCHECKED_NAMED) > 0:
                items[_MOST_UNCHECKED_NAMED:] = [f"{more:,} more"]
            if items:
                parts.append(form.format(words.listed(items), s="s" * (len(items) > 1)))
        return parts

    def _differences(self) -> str:
        """Such as "failed and timeouts, in steps 7-8"."""
        rows = [row for row in self._rows if row["verdict"] == DIFFERS]
        metrics = list(dict.fromkeys(row["metric"] for row in rows))
        if len(metrics) > _MOST_METRICS_NAMED:
            metrics[_MOST_METRICS_NAMED - 1 :] = [f"{len(metrics) - _MOST_METRICS_NAMED + 1} more"]
        steps = {row["step"] for row in rows}
        return words.listed(metrics) + ("" if None in steps else f", in {words.steps(list(steps))}")

    def _repr_html_(self) -> str:
        order = (DIFFERS, EXPLAINED, NOT_CHECKABLE, AGREES)
        rows = sorted(self._rows, key=lambda row: order.index(row["verdict"]))
        names = ["step", "source", "metric", "claimed", "measured", "verdict", "reason"]
        lines = ["".join(f"<th>{name}</th>" for name in names)]
        for row in rows[:_MOST_ROWS_SHOWN]:
            shown = row | {name: figure(row[name]) for name in ("step", "claimed", "measured")}
            style = "text-align:left" + (
                ";color:#d1242f;font-weight:bold" if row["verdict"] == DIFFERS else ""
            )
            lines.append("".join(f'<td style="{style}">{escape(shown[name] or "")}</td>' for name in names))
        notes = list(self._notes)
        if len(rows) > _MOST_ROWS_SHOWN:
            notes.append(
                f"The table shows {_MOST_ROWS_SHOWN} checks, differences first; .checks has them all."
            )
        return (
            f"<div><p><b>{escape(self._headline())}</b></p>"
            f"{''.join(f'<p>{escape(note)}</p>' for note in notes)}"
            f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table></div>"
        )

    def __repr__(self) -> str:
        return f"<sipcap.Validation: {self._headline()}>"


def _row(check: Check) -> dict[str, Any]:
    finding = check.finding
    return {
        "source": check.source,
        "metric": finding.metric,
        "step": check.step,
        "claimed": _number(finding.claimed),
        "measured": _number(finding.measured),
        "verdict": finding.verdict,
        "reason": finding.reason,
        "file": check.file,
    }


def _number(value: float | None) -> float | None:
    if value is None:
        return None
    return int(value) if value == int(value) else round(value, 3)
