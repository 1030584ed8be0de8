"""The table of steps, fitted to the terminal's width."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from sipcap._present import step_table
from sipcap._present.step_table import Column, Row

_MOST_ROWS, _MOST_DETAILED_ROWS = 14, 200
_STYLES = {"pass": "green", "FAIL": "bold red"}


def steps_table(summary: Row, screen: Console, details: bool) -> Iterator[Text]:
    """With details, the columns that do not fit go into a second table."""
    steps = step_table.sampled_steps(summary, _MOST_DETAILED_ROWS if details else _MOST_ROWS)
    results = [Text(), Text()]
    for judgement, why in map(step_table.result, steps):
        results.append(
            Text.assemble((judgement, _STYLES.get(judgement, "yellow")), f": {why}" if why else "")
        )
    columns = step_table.columns(summary)
    cells = {column: [column.name, column.detail, *map(column.cell, steps)] for column in columns}
    widths = {column: max(map(len, cells[column])) for column in columns}
    left = [column for column in columns[1:] if column.brief or details]
    shown: list[Column] = []
    while left and (details or not shown):
        room = screen.width - (0 if shown else max(map(len, results)) + 1) - widths[columns[0]]
        fitting = [c for c in left if (c.brief or shown) and (room := room - widths[c] - 1) >= 0] or left[:1]
        gap = " " * (2 if room > len(fitting) else 1)
        if shown:
            yield Text()
        for index, result in enumerate(results):
            line = gap.join(cells[column][index].rjust(widths[column]) for column in (columns[0], *fitting))
            text = Text.assemble((line, "bold" if index < 2 else ""), gap, "" if shown else result)
            text.rstrip()
            yield text
        shown, left = shown + fitting, [column for column in left if column not in fitting]
    if legend := step_table.legend(shown, len(steps), summary):
        yield from Text(legend, "dim").wrap(screen, screen.width)
