"""`sipcap validate`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sipcap._cli import options
from sipcap._cli.terminal import complain, print_json, progress_bar
from sipcap.errors import SipcapError

if TYPE_CHECKING:
    from sipcap._run import Run

# Where these are given, a difference may be the capture's fault.
_MISSING_PACKETS = {
    "interrupted",
    "file_cut_short",
    "snaplen",
    "capture_drops",
    "missing_fragments",
    "encrypted",
    "one_direction",
}


def validate(
    captures: options.Captures,
    sipp_stat: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="SIPp's -trace_stat file, or a pattern; may be repeated."),
    ] = None,
    sipp_rtt: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="SIPp's -trace_rtt file, or a pattern; may be repeated."),
    ] = None,
    claims: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Any harness's report: a table of steps, a log of calls (JMeter's too) or k6's summary.",
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="THEIRS=OURS", help="Say what a column of the --claims file holds; may be repeated."
        ),
    ] = None,
    wireshark: Annotated[
        bool, typer.Option("--wireshark", help="Have Wireshark recount the messages and RTP streams.")
    ] = False,
    as_json: options.Json = False,
    dut: options.Dut = None,
    axis: options.Axis = None,
    steps: options.Steps = None,
    t1: options.T1 = None,
    keylog: options.KeyLog = None,
) -> None:
    """Check what SIPp or another harness reported against the captured packets."""
    import sipcap
    from sipcap._inputs.sipp_rows import RTT, STAT
    from sipcap._validate import check_reports

    reports = {STAT: list(sipp_stat or []), RTT: list(sipp_rtt or [])}
    captures = _without_reports(captures, reports)

    def analysed() -> Run:
        with progress_bar(captures) as progress:
            run = sipcap.analyze(
                captures, dut=dut, axis=axis, steps=steps, t1=t1, keylog=keylog, progress=progress
            )
        for warning in run.summary["warnings"]:
            if warning["code"] in _MISSING_PACKETS:
                complain(f"warning: {warning['message']}")
        return run

    validation = check_reports(
        analysed, reports[STAT], reports[RTT], claims, _columns(column or []), wireshark
    )
    if as_json:
        print_json(validation.summary)
    else:
        from sipcap._cli.checks_table import print_checks

        print_checks(validation.summary)
    if not validation.agrees:
        raise typer.Exit(1)


def _columns(given: list[str]) -> dict[str, str]:
    pairs = [text.rpartition("=") for text in given]
    for text, (theirs, _, ours) in zip(given, pairs, strict=True):
        if not theirs or not ours:
            raise SipcapError(f"--column {text}: write THEIRS=OURS, such as 'Calls up=successful'.")
    return {theirs.strip(): ours.strip() for theirs, _, ours in pairs}


def _without_reports(arguments: list[str], reports: dict[str, list[str]]) -> list[str]:
    """The shell makes captures of all but the first of `--sipp-stat *.csv`. They go back to `reports`."""
    from sipcap._inputs.sipp import option_for

    captures = []
    for name in arguments:
        if not re.search(r"\.csv(\.\w+)?$", name, re.IGNORECASE) or not Path(name).is_file():
            captures.append(name)
        elif option := option_for(Path(name)):
            reports[option].append(name)
        else:
            raise SipcapError(
                f"{name}: is neither a capture nor SIPp's -trace_stat or -trace_rtt file. Put a pattern in "
                "quotes, as in --sipp-stat 'run*/*.csv', and give another harness's report as --claims."
            )
    if not captures:
        raise SipcapError(
            "No capture was given, only SIPp's files. Name the capture or its result folder first."
        )
    return captures
