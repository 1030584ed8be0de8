"""`sipcap compare`."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from sipcap._cli import options
from sipcap._cli.terminal import complain, console, print_json


def compare(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="[NAME=]RUN...",
            help="A capture, a quoted pattern of files that form one capture, a folder written by "
            "`analyze --out`, or its summary.json. Runs under one NAME are repeats.",
        ),
    ],
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="The group that is 100%. Default: the first.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Write summary.json, steps.csv and report.html here, and keep finished runs."
        ),
    ] = None,
    as_json: options.Json = False,
    max_drop: Annotated[
        float | None,
        typer.Option(
            metavar="PCT",
            help="Exit with 1 if a group lost more than this percentage of the baseline's capacity.",
        ),
    ] = None,
    junit: options.Junit = None,
    markdown: options.Markdown = None,
    jobs: Annotated[int, typer.Option(metavar="N", help="Analyse this many captures at once.")] = 1,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Analyse on a dask cluster whose workers read the same paths."),
    ] = None,
    dut: options.Dut = None,
    axis: options.Axis = None,
    limits: options.Limits = None,
    t1: options.T1 = None,
    keylog: options.KeyLog = None,
) -> None:
    """Compare groups of runs with a baseline, load by load."""
    import sipcap
    from sipcap._cli.dask_log import hide_dask_log
    from sipcap._cli.gate_files import GateFiles, announce
    from sipcap._compare import wording
    from sipcap._compare.sources import parse_arguments

    gate_files = GateFiles("compare", junit, markdown)
    gate_files.begin([*runs, *(run.partition("=")[2] for run in runs)])
    if scheduler is not None:
        hide_dask_log()
    with _progress_bar() as progress, warnings.catch_warnings():
        # These are reported last, where they are seen.
        warnings.filterwarnings("ignore", "Left out of", RuntimeWarning)
        summary = sipcap.compare(
            parse_arguments(runs),
            baseline=baseline,
            max_drop=max_drop,
            jobs=jobs,
            scheduler=scheduler,
            out=out,
            dut=dut,
            axis=axis,
            limits=options.parse_limits(limits),
            t1=t1,
            keylog=keylog,
            progress=progress,
        ).summary
    answer = [
        f"Capacity of {group['name']} in {wording.unit(summary)}: {wording.held(group)}. "
        + wording.capacity_detail(group, summary["baseline"])
        for group in summary["groups"]
    ]
    answer += [f"Left out of {one['group']}: {one['message']}" for one in summary["failures"]]
    gate_files.write(summary, answer, wording.steps_table(summary))
    if as_json:
        for warning in summary["warnings"]:
            complain(f"warning: {warning['message']}")
        print_json(summary)
    else:
        from sipcap._cli.compare_screen import print_comparison

        print_comparison(summary, out)
    for failure in summary["failures"]:
        complain(f"left out of {failure['group']}: {failure['message']}")
    for gate in summary["gates"]:
        announce(gate, f"--max-drop {max_drop:g}")
    if summary["failures"]:
        raise typer.Exit(2)
    if not all(gate["passed"] for gate in summary["gates"]):
        raise typer.Exit(1)


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = ("Runs", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
