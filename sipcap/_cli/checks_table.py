"""The terminal output of `sipcap validate`."""

import textwrap
from typing import Any

from rich.text import Text

from sipcap._cli.terminal import console, printable
from sipcap._validate.checks import AGREES, DIFFERS, EXPLAINED, NOT_CHECKABLE, figure

_STYLES = {AGREES: "green", EXPLAINED: "yellow", DIFFERS: "bold red"}
_HEADINGS = ("step", "source", "metric", "claimed", "measured", "verdict")
_ALIGNMENTS = "><<>><"
_REASON_INDENT = " " * 8
_TERMS = {
    "srd_": "srd (session request delay) is the time from INVITE to ringing or answer.",
    "rrd_": "rrd (registration request delay) is the time from REGISTER to 200.",
    "sdd_": "sdd (session disconnect delay) is the time from BYE to 200.",
    "max_delta": "max_delta is the longest gap between two RTP packets.",
    "p95": "p95 is the 95th percentile.",
}


def _sentence(reason: str) -> str:
    return reason[:1].upper() + reason[1:]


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
                printable(f"{_sentence(check['reason'])}{file}."),
                max(screen.width, 40),
                initial_indent=_REASON_INDENT,
                subsequent_indent=_REASON_INDENT,
                break_long_words=False,
                break_on_hyphens=False,
            )
            screen.print(Text(reason, "dim"), soft_wrap=True)
    screen.print()
    metrics = " ".join(check["metric"] for check in checks)
    if terms := [meaning for term, meaning in _TERMS.items() if term in metrics]:
        screen.print(Text("\n".join(terms), "dim"))
    for note in summary["notes"]:
        screen.print(printable(note))
    whole = not any(summary["unchecked"].values()) and all(one["verdict"] != NOT_CHECKABLE for one in checks)
    style = "bold red" if not summary["agrees"] else "bold green" if whole else "bold yellow"
    # Left unbroken, so that the last line of a log is the whole answer.
    screen.print(Text(printable(summary["headline"]), style), soft_wrap=True)
