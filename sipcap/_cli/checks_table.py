"""The terminal output of `sipcap validate`."""

import textwrap
from typing import Any

from rich.text import Text

from sipcap._cli.terminal import console, printable
from sipcap._validate.checks import AGREES, DIFFERS, EXPLAINED, figure

_STYLES = {AGREES: "green", EXPLAINED: "yellow", DIFFERS: "bold red"}
_HEADINGS = ("step", "source", "metric", "claimed", "measured", "verdict")
_ALIGNMENTS = "><<>><"
_REASON_INDENT = " " * 8


def print_checks(summary: dict[str, Any]) -> None:
    """The answer comes last, where it is still on the screen after a long table."""
    screen, checks = console(), summary["checks"]
    rows = [
        (
            *(figure(check["step"]), check["source"], printable(check["metric"])),
            *(figure(check["claimed"]), figure(check["measured"]), check["verdict"]),
        )
        for check in checks
    ]
    widths = [max(map(len, column)) for column in zip(_HEADINGS, *rows, strict=True)]

    def line(cells: tuple[str, ...]) -> str:
        padded = zip(cells[:-1], _ALIGNMENTS, widths, strict=False)
        return "".join(f"{cell:{side}{width}}  " for cell, side, width in padded)

    several_files = len({check["file"] for check in checks}) > 1
    screen.print(Text(line(_HEADINGS) + _HEADINGS[-1], "bold"), soft_wrap=True)
    for place, (check, row) in enumerate(zip(checks, rows, strict=True)):
        if place and check["step"] != checks[place - 1]["step"]:
            screen.print()
        screen.print(Text.assemble(line(row), (row[-1], _STYLES.get(row[-1], "dim"))), soft_wrap=True)
        if check["verdict"] != AGREES:
            named = several_files and check["file"] and check["verdict"] != EXPLAINED
            file = f" ({check['file']})" if named else ""
            reason = textwrap.fill(
                printable(check["reason"] + file),
                max(screen.width, 40),
                initial_indent=_REASON_INDENT,
                subsequent_indent=_REASON_INDENT,
                break_long_words=False,
                break_on_hyphens=False,
            )
            screen.print(Text(reason, "dim"), soft_wrap=True)
    screen.print()
    for note in summary["notes"]:
        screen.print(printable(note))
    screen.print(Text(summary["headline"], "bold green" if summary["agrees"] else "bold red"))
