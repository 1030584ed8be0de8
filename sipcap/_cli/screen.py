"""The one-screen answer of `sipcap analyze`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from rich.console import Console
from rich.text import Text

from sipcap._cli.steps_table import steps_table
from sipcap._cli.terminal import console, printable
from sipcap._present import failures, totals, words
from sipcap._present.commands import (
    NEED_PACKETS,
    command_line,
    extract_command,
    options_in_force,
    show_command,
)
from sipcap._present.step_table import Row

_STATUS_STYLES = {"found": "bold green", "not_reached": "bold cyan", "below_first_step": "bold red"}
# The steps table already says these.
_IN_THE_TABLE = {"thin_steps"}
_MOST_LISTED, _MOST_DETAILED = 3, 20


def print_screen(summary: Row, captures: list[str], out: Path | None, details: bool) -> None:
    screen, verdict = console(), summary["verdict"]
    answer, qualifier = totals.answer(summary)
    _paragraph(screen, answer, style=_STATUS_STYLES.get(summary["capacity"]["status"], "bold yellow"))
    for line in (
        qualifier,
        totals.device(summary),
        _capture_line(summary) if details or not summary["steps"] else None,
    ):
        _paragraph(screen, line)
    if summary["steps"]:
        screen.print()
        for row in steps_table(summary, screen, details):
            screen.print(row, soft_wrap=True)
    warnings = [one["message"] for one in summary["warnings"] if details or one["code"] not in _IN_THE_TABLE]
    evidence = [f"{one['what']} (frame {one['frame']})." for one in verdict["evidence"]]
    sections = {
        "Why it failed": [verdict["first_to_go"], verdict["fault"], *(evidence if details else [])],
        **_what_failed(summary, details),
        "Nodes": verdict["nodes"],
        "Incidents": _some([one for one in verdict["incidents"] if one != qualifier], details),
        "Steps that neither passed nor failed": _some(list(_undecided(summary)), details),
        "Limits": totals.limits(summary) if details else [],
        "Totals": totals.totals(summary) if details or not summary["steps"] else [],
        "Warnings": warnings,
        "Notes": verdict["notes"] if details else [],
        "Next": [verdict["next_test"]],
    }
    for title, lines in sections.items():
        commands = list(_commands(summary, captures, out)) if title == "Next" else []
        if any(lines) or commands:
            screen.print()
            screen.print(Text(title, "bold"))
        for line in lines:
            _paragraph(screen, line, "  ", "  " if title == "Why it failed" else "    ")
        for label, command in commands:
            # Left unbroken, so that it can be pasted.
            screen.print(Text(f"  {label:<17}{printable(command)}"), soft_wrap=True)
    if summary["steps"] and not details:
        _paragraph(screen, "Add --details for more figures, the evidence and the totals.", "  ")


def _paragraph(screen: Console, text: str | None, first: str = "", rest: str = "", style: str = "") -> None:
    if not text:
        return
    for index, line in enumerate(
        Text(printable(text), style).wrap(screen, max(screen.width - len(rest), 20))
    ):
        line.rstrip()
        screen.print(Text.assemble(rest if index else first, line), soft_wrap=True)


def _some(lines: list[str], details: bool) -> list[str]:
    hidden = 0 if details or len(lines) <= _MOST_LISTED + 1 else len(lines) - _MOST_LISTED
    return [*lines[:_MOST_LISTED], f"There are {hidden:,} more."] if hidden else lines


def _what_failed(summary: Row, details: bool) -> dict[str, list[str]]:
    """In the lightest step with any failures that failed; with details, in every step."""
    steps = sorted(
        {one["step"] for one in summary["failures"]},
        key=lambda n: (summary["steps"][n - 1]["passed"] is not False, summary["steps"][n - 1]["load"]),
    )
    unit, sections = words.unit(summary["capacity"]["axis"], summary["capacity"]["workload"]), {}
    for number in steps[: _MOST_DETAILED if details else 1]:
        own = sorted(
            (one for one in summary["failures"] if one["step"] == number), key=lambda one: -one["count"]
        )
        lines = _some([f"{failures.counted(one)}: {one['what']}" for one in own], details)
        first = min(own, key=lambda one: one["first_time"])
        frame = f" (frame {first['first_frame']})" if first["first_frame"] else ""
        title = f"What failed at {words.load(summary['steps'][number - 1]['load'])} {unit} (step {number})"
        sections[title] = [*lines, f"The first was at {words.clock(first['first_time'])} UTC{frame}."]
    return sections


def _undecided(summary: Row) -> Iterator[str]:
    by_reason: dict[str, list[int]] = {}
    for step in summary["steps"]:
        if step["passed"] is None and step["doubt"] != "incident":
            by_reason.setdefault(step["reason"], []).append(step["step"])
    for reason, numbers in by_reason.items():
        if reason not in (summary["verdict"]["qualifier"] or ""):
            yield f"{words.capitalised(words.steps(numbers))}: {reason}."


def _capture_line(summary: Row) -> str:
    capture = summary["capture"]
    text = f"Capture: {totals.capture_name(summary)}, {words.count(capture['packets'], 'packet')}"
    if (first := capture["first_time"]) is None:
        return text
    return (
        f"{text} in {capture['last_time'] - first:,.0f} s from "
        f"{datetime.fromtimestamp(first, UTC):%Y-%m-%d %H:%M:%S} UTC"
    )


def _commands(summary: Row, captures: list[str], out: Path | None) -> Iterator[tuple[str, str]]:
    if command := extract_command(summary):
        yield "Get the packets", command
    if worst := summary["verdict"]["worst_call"]:
        yield "Worst call", show_command(summary, worst["call_id"])
    if out is not None:
        yield "Report", str(out / "report.html")
    elif summary["steps"]:
        saved = any(name != "-" and Path(name).is_dir() for name in captures)
        kept = options_in_force(summary["settings"], without=NEED_PACKETS if saved else ())
        yield "Report", command_line("analyze", captures, [*kept, "--out", "results/"])
