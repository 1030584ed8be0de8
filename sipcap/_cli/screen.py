"""The one-screen answer of `sipcap analyze`."""

import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from sipcap._cli.steps_table import steps_table
from sipcap._cli.terminal import console, printable
from sipcap._present import words

Summary = dict[str, Any]

_STATUS_STYLES = {"found": "bold green", "not_reached": "bold cyan", "below_first_step": "bold red"}
# Warnings about the test follow the verdict; those about the capture itself come before it.
_ABOUT_THE_TEST = {
    "ended_early", "generator_limited", "throttled", "ramp", "not_steady", "anomaly", "backlog", "thin_steps",
    "short_steps", "outside_steps", "sar_no_overlap", "one_way_audio", "many_refusals",
}  # fmt: skip


def print_screen(summary: Summary, captures: list[str], out: Path | None) -> None:
    screen, verdict = console(), summary["verdict"]
    warnings = [(one["code"] in _ABOUT_THE_TEST, one["message"]) for one in summary["warnings"]]
    screen.print(_capture_line(summary))
    if summary["dut"]:
        screen.print(_dut_line(summary))
    _labelled(screen, [(Text(" !", "bold yellow"), text) for of_test, text in warnings if not of_test])
    screen.print()
    screen.print(Text(verdict["headline"], _STATUS_STYLES.get(summary["capacity"]["status"], "bold")))
    _labelled(screen, [("First to go", verdict["first_to_go"]), ("Whose fault", verdict["fault"])])
    screen.print()
    if summary["steps"]:
        for line in steps_table(summary, screen.width):
            screen.print(line, soft_wrap=True)
        screen.print()
    _labelled(screen, [("Limits", _limits(summary["capacity"])), *_totals(summary)])
    trust: list[tuple[str | Text, str | None]] = [
        (Text(" !", "bold yellow"), t) for of_test, t in warnings if of_test
    ]
    trust += [(" -", note) for note in verdict["notes"]]
    if trust:
        screen.print()
        screen.print(Text("How far to trust it", "bold"))
        _labelled(screen, trust)
    screen.print()
    _labelled(screen, [("Next test", verdict["next_test"])])
    for label, command in _commands(summary, captures, out):
        # Left unbroken, so that it can be pasted.
        screen.print(Text.assemble((f"{label:<12}", "bold"), printable(command)), soft_wrap=True)


def _labelled(screen: Console, rows: list[tuple[str | Text, str | None]]) -> None:
    for label, text in rows:
        if text is None:
            continue
        head = (
            Text(f"{label:<12}", "bold")
            if isinstance(label, str) and label[0] != " "
            else Text.assemble(label, " ")
        )
        for index, line in enumerate(Text(printable(text)).wrap(screen, max(screen.width - len(head), 20))):
            line.rstrip()
            screen.print(Text.assemble(head if index == 0 else " " * len(head), line), soft_wrap=True)


def _capture_line(summary: Summary) -> Text:
    capture = summary["capture"]
    files, first = capture["files"], capture["first_time"]
    name = "standard input" if files[0] == "-" else Path(files[0]).name
    facts = [words.count(capture["packets"], "packet")]
    if first is not None:
        facts[:0] = [
            f"{datetime.fromtimestamp(first, UTC):%Y-%m-%d %H:%M:%S} UTC",
            f"{capture['last_time'] - first:,.0f} s",
        ]
    more = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
    return Text.assemble((printable(name) + more, "bold"), "  ", ", ".join(facts))


def _dut_line(summary: Summary) -> Text:
    device, names = summary["device"], summary["dut"]
    shown = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    transports = "/".join(device["transports"]).upper()
    line = f"DUT {shown} over {transports}{' (inferred)' if device['inferred'] else ''}"
    return Text(printable(f"{line}, {device['software']}" if device["software"] else line))


def _limits(capacity: Summary) -> str | None:
    def shown(load: float | None) -> str:
        return "-" if load is None else words.load(load)

    met = sorted(
        (one for one in capacity["criteria"] if one["next_load"] is not None),
        key=lambda one: one["load"] or 0,
    )
    unmet = [words.CRITERIA[one["name"]] for one in capacity["criteria"] if one["next_load"] is None]
    brackets = [
        f"{words.CRITERIA[one['name']]} {shown(one['load'])}/{shown(one['next_load'])}" for one in met
    ]
    parts = [f"Held/gave out: {', '.join(brackets)}."] if met else []
    return " ".join([*parts, *([f"Not reached: {', '.join(unmet)}."] if unmet else [])]) or None


def _spread(name: str, stats: Summary) -> list[str]:
    return (
        [f"{name} p50 {words.delay(stats['p50'])}, p95 {words.delay(stats['p95'])}"] if stats["count"] else []
    )


def _totals(summary: Summary) -> list[tuple[str | Text, str | None]]:
    """Over the whole capture. With steps the delays are in their table, and pooling them would mislead."""
    calls, registrations, media, sip = (summary[name] for name in ("calls", "registrations", "media", "sip"))
    pooled = not summary["steps"]
    rows: list[tuple[str | Text, str | None]] = []
    for label, part, ratios, delay in (
        ("Calls", calls, ("ser", "seer", "isa", "scr"), "srd"),
        ("REGISTERs", registrations, ("ira",), "rrd"),
    ):
        if part["attempts"]:
            outcomes = ", ".join(
                f"{n:,} {name.replace('_', ' ')}" for name, n in part["outcomes"].items() if n
            )
            shares = [f"{r.upper()} {part[f'{r}_pct']:.4g}%" for r in ratios if part[f"{r}_pct"] is not None]
            figures = ", ".join(shares + (_spread(delay.upper(), part[f"{delay}_ms"]) if pooled else []))
            rows.append((label, f"{outcomes}. {figures}." if figures else f"{outcomes}."))
    if media["streams"]:
        figures = ", ".join(
            _spread("Jitter", media["mean_jitter_ms"]) + _spread("max delta", media["max_delta_ms"])
        )
        counts = (
            f"{words.count(media['streams'], 'stream')}, {media['packets']:,} packets, {media['lost']:,} lost"
        )
        rows.append(("RTP", f"{counts}. {figures}." if pooled and figures else f"{counts}."))
    if pooled and sip["messages"]:
        resent, timeouts = (
            words.count(sip["retransmissions"], "request"),
            words.count(sip["timeouts"], "timeout"),
        )
        rows.append(("SIP", f"{words.count(sip['messages'], 'message')}, {resent} resent, {timeouts}."))
    skipped = sorted(summary["capture"]["skipped"].items(), key=lambda item: -item[1])
    if pooled and skipped:
        rows.append(
            ("Skipped", ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in skipped) + ".")
        )
    return rows


def _commands(summary: Summary, captures: list[str], out: Path | None) -> list[tuple[str, str]]:
    def named(files: list[str]) -> str:
        return shlex.join(files) if len(files) <= 3 and "-" not in files else "CAPTURE..."

    commands = []
    if worst := summary["verdict"]["worst_call"]:
        call = f"--call={worst['call_id']}" if worst["call_id"].startswith("-") else worst["call_id"]
        flag = "" if call.startswith("--call=") else "--call "
        commands.append(
            ("Worst call", f"sipcap show {named(summary['capture']['files'])} {flag}{shlex.quote(call)}")
        )
    if out is not None:
        commands.append(("Report", str(out / "report.html")))
    elif summary["steps"]:
        commands.append(("Report", f"sipcap analyze {named(captures)} --out results/"))
    return commands
