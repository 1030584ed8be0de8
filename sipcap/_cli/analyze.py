"""`sipcap analyze`."""

import contextlib
import math
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from sipcap._cli import options
from sipcap._cli.allocator import keep_freed_memory
from sipcap._cli.config import apply_config, configured_limits
from sipcap._cli.terminal import complain, print_json, progress_bar
from sipcap._signals import first_ctrl_c_noted
from sipcap.errors import SipcapError


def analyze(
    context: typer.Context,
    captures: options.Captures,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write summary.json, report.html and the tables here.")
    ] = None,
    table_format: Annotated[
        str, typer.Option("--format", metavar="parquet|csv", help="Of the tables.")
    ] = "parquet",
    as_json: options.Json = False,
    details: Annotated[
        bool, typer.Option("--details", help="Print every figure, and not only the answer.")
    ] = False,
    require: Annotated[
        float | None,
        typer.Option(
            metavar="LOAD", help="Exit with 1 unless the capture shows that the device held this load."
        ),
    ] = None,
    junit: options.Junit = None,
    markdown: options.Markdown = None,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Take options from this TOML file. The command line overrules it.",
            is_eager=True,
            callback=apply_config,
        ),
    ] = None,
    dut: options.Dut = None,
    alias: options.Alias = None,
    packet_filter: options.Filter = None,
    from_time: options.FromTime = None,
    to_time: options.ToTime = None,
    axis: options.Axis = None,
    steps: options.Steps = None,
    limits: options.Limits = None,
    t1: options.T1 = None,
    keylog: options.KeyLog = None,
    sar: Annotated[
        str | None, typer.Option(metavar="FILE", help="The DUT's `sadf -d` or `sar` text.")
    ] = None,
    header: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Keep this header as a column; may be repeated.")
    ] = None,
    messages: Annotated[bool, typer.Option("--messages", help="Also keep a table of SIP messages.")] = False,
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Cut the capture into this many parts, for as many cores. [default: the fastest]",
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Read the parts on a dask cluster that sees the same paths."),
    ] = None,
) -> None:
    """Find the load steps in a capture, and the load that the device held."""
    keep_freed_memory()
    import sipcap
    from sipcap._cli.dask_log import hide_dask_log
    from sipcap._cli.gate_files import GateFiles, announce

    gate_files = GateFiles("analyze", junit, markdown)
    gate_files.begin([*captures, config, steps, sar])
    if require is not None and not 0 < require < math.inf:
        raise SipcapError(f"--require {require:g}: give a load above 0.")
    if out is not None or table_format != "parquet":
        from sipcap._results.target import check_format, check_target

        check_format(table_format)
        if out is not None:
            check_target(out, table_format)
    if scheduler is not None:
        hide_dask_log()
    with _stop_at_ctrl_c(captures) as stop, progress_bar(captures) as progress:
        run = sipcap.analyze(
            captures,
            dut=dut,
            alias=alias,
            filter=packet_filter,
            from_time=from_time,
            to_time=to_time,
            axis=axis,
            steps=steps,
            limits=configured_limits(context) | options.parse_limits(limits),
            t1=t1,
            keylog=keylog,
            sar=sar,
            messages=messages,
            headers=header,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            stop=stop,
        )
    from sipcap._gates.required_load import require_gates
    from sipcap._gates.steps_table import steps_table

    is_partial = run.summary["capture"]["partial"]
    if out is not None and is_partial and stop.is_set():
        from sipcap._results.folder import holds_whole_result

        if holds_whole_result(out):
            complain(f"{out}: holds a whole result, so this partial one is printed but not saved there.")
            out = None
    gates = run.summary["gates"] = [] if require is None else require_gates(run.summary, require)
    if out is not None:
        run.save(out, table_format)
    gate_files.write(run.summary, [run.summary["verdict"]["headline"]], steps_table(run.summary))
    if as_json:
        for warning in run.summary["warnings"]:
            complain(f"warning: {warning['message']}")
        print_json(run.summary)
    else:
        from sipcap._cli.screen import print_screen

        print_screen(run.summary, captures, out, details)
    if stop.is_set():
        if is_partial and not as_json:
            complain("Reading was interrupted, so this result is partial.")
        raise typer.Exit(130)
    for gate in gates:
        announce(gate, f"--require {require:g}" if gate is gates[0] else f"The limit {gate['name']}")
    if not all(gate["passed"] for gate in gates):
        raise typer.Exit(1)


@contextlib.contextmanager
def _stop_at_ctrl_c(captures: list[str]) -> Iterator[threading.Event]:
    """What came through a pipe cannot be read again, so Ctrl-C ends the reading and keeps the result."""
    from sipcap._options import is_pipe

    stop = threading.Event()
    if not any(map(is_pipe, captures)):
        yield stop
        return
    import polars  # noqa: F401 (it sets a handler of its own, which must not come after ours)

    try:
        with first_ctrl_c_noted(stop):
            yield stop
    except SipcapError as error:
        if not stop.is_set():
            raise
        complain(str(error))
        raise typer.Exit(130) from None
