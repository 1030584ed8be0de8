"""What `sipcap compare` prints."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from sipcap._cli.terminal import console, printable
from sipcap._compare import wording
from sipcap._compare.metrics import METRICS
from sipcap._present import words

Summary = dict[str, Any]
# The groups that have one load, each with its step.
Row = list[tuple[str, Summary]]
# A heading, then a cell for each line, all of one width.
Column = list[Text]

_STATUS_STYLES = {"found": "bold green", "not_reached": "bold cyan", "below_first_step": "bold red"}
_GAP = "  "
_MOST_LOADS, _SAMPLED_LOADS = 24, 12


def print_comparison(summary: Summary, out: Path | None) -> None:
    screen, groups = console(), summary["groups"]
    screen.print(Text(f"Capacity in {wording.unit(summary)}", "bold"))
    names = _aligned([Text(printable(group["name"])) for group in groups], left=True)
    loads = _aligned([Text(wording.held(g), _STATUS_STYLES.get(g["capacity"]["status"], "")) for g in groups])
    for group, name, load in zip(groups, names, loads, strict=True):
        head = Text.assemble(_GAP, name, _GAP, load, _GAP)
        _hanging(screen, head, wording.capacity_detail(group, summary["baseline"]))
    if any(group["steps"] for group in groups):
        rows = wording.by_load(summary)
        shown = _shown(rows, groups)
        for line in _tables(summary, shown, screen.width):
            line.rstrip()
            screen.print(line, soft_wrap=True)
        part = f"This shows {len(shown)} of {len(rows)} loads; --json has all. " if shown != rows else ""
        if key := (part + wording.key(summary)).strip():
            _hanging(screen, Text(), key, "dim")
    if summary["warnings"]:
        screen.print()
    for warning in summary["warnings"]:
        _hanging(screen, Text(" ! ", "bold yellow"), warning["message"])
    if out is not None:
        report = printable(str(out / "report.html"))
        screen.print(Text.assemble("\n", ("Report", "bold"), _GAP, report), soft_wrap=True)


def _hanging(screen: Console, head: Text, text: str, style: str = "") -> None:
    for index, line in enumerate(
        Text(printable(text), style).wrap(screen, max(screen.width - head.cell_len, 20))
    ):
        line.rstrip()
        screen.print(Text.assemble(" " * head.cell_len if index else head, line), soft_wrap=True)


def _aligned(cells: list[Text], left: bool = False) -> Column:
    width = max(cell.cell_len for cell in cells)
    spaces = [" " * (width - cell.cell_len) for cell in cells]
    return [
        Text.assemble(*((cell, space) if left else (space, cell)))
        for cell, space in zip(cells, spaces, strict=True)
    ]


def _shown(rows: list[Row], groups: list[Summary]) -> list[Row]:
    """Of very many loads: an even sample of those that groups share, and each group's knee."""
    if len(rows) <= _MOST_LOADS:
        return rows
    loads = [row[0][1]["load"] for row in rows]
    shared = [index for index, row in enumerate(rows) if len(row) > 1] or list(range(len(rows)))
    kept = {shared[round(part * (len(shared) - 1) / (_SAMPLED_LOADS - 1))] for part in range(_SAMPLED_LOADS)}
    for group in groups:
        for knee in filter(None, (group["capacity"]["load"], group["capacity"]["next_load"])):
            _, load = min((abs(step["measured_load"] - knee), step["load"]) for step in group["steps"])
            kept.add(loads.index(load))
    return [rows[index] for index in sorted(kept)]


def _tables(summary: Summary, rows: list[Row], width: int) -> Iterator[Text]:
    """Metrics that do not fit go into a further table, so that no figure is cut."""
    lines = [(i == 0, group, step) for row in rows for i, (group, step) in enumerate(row)]
    results = [Text(wording.result(s), "bold red" if s["runs_failed"] else "green") for _, _, s in lines]
    lead = [
        _aligned([Text("Load"), *(Text(words.load(s["load"]) if first else "") for first, _, s in lines)]),
        _aligned([Text("Group"), *(Text(printable(group)) for _, group, _ in lines)], left=True),
        _aligned([Text(), *results], left=True),
    ]
    tables = [list(lead)]
    for name in wording.tabled(summary):
        cells = [(step["metrics"].get(name), group == summary["baseline"]) for _, group, step in lines]
        column = _metric_column(name, cells)
        needed = sum(one[0].cell_len + len(_GAP) for one in tables[-1]) + column[0].cell_len
        if needed > width and len(tables[-1]) > len(lead):
            tables.append(list(lead))
        tables[-1].append(column)
    for table in tables:
        yield Text()
        for index, row in enumerate(zip(*table, strict=True)):
            yield Text(_GAP, "" if index else "bold").join(row)


def _metric_column(name: str, cells: list[tuple[Summary | None, bool]]) -> Column:
    figures = [wording.figure(name, metric).partition(" ") for metric, _ in cells]
    shares = [wording.relative(metric, is_baseline) for metric, is_baseline in cells]
    star = " " if any(share.endswith("*") for share in shares) else ""
    parts = [
        _aligned([Text(mean) for mean, _, _ in figures]),
        _aligned([Text(deviation, "dim") for _, _, deviation in figures], left=True),
        _aligned([Text(s, "bold cyan") if s.endswith("*") else Text(s + star, "cyan") for s in shares]),
    ]
    rows = [Text(" ").join(cell for cell in row if cell.cell_len) for row in zip(*parts, strict=True)]
    return _aligned([Text(f"{METRICS[name].label} {METRICS[name].unit}".strip()), *rows])
