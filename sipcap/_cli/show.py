"""`sipcap show`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from sipcap._cli import options
from sipcap._cli.rereading import as_given, refuse_results, rereadable
from sipcap._cli.terminal import complain, progress_bar
from sipcap.errors import SipcapError

# With any of these, the ladder may lack a message that was sent, or differ from the file in its times.
_HOLES = {
    "file_cut_short", "damaged_file", "snaplen", "capture_drops", "missing_fragments", "stream_gaps",
    "encrypted", "one_direction", "limit_reached", "clock_step",
}  # fmt: skip


def show(
    captures: options.CaptureFiles,
    call: Annotated[str, typer.Option("--call", metavar="CALL_ID", help="The Call-ID of any of its legs.")],
    write: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save its SIP and RTP as a .pcap or .pcapng file.")
    ] = None,
    whole: Annotated[
        bool, typer.Option("--all", help="Draw every message, however long the call or registration.")
    ] = False,
    dut: options.Dut = None,
    alias: options.Alias = None,
    packet_filter: options.Filter = None,
    from_time: options.FromTime = None,
    to_time: options.ToTime = None,
    axis: options.Axis = None,
    steps: options.Steps = None,
    t1: options.T1 = None,
    keylog: options.KeyLog = None,
    with_keys: options.WithKeys = False,
) -> None:
    """Draw one call as a ladder diagram, with every leg and media stream."""
    import sipcap
    from sipcap._cli.call_screen import print_exchanges
    from sipcap._one_call.capture_file import check_destination
    from sipcap._one_call.find import find_exchanges
    from sipcap._one_call.packets import rows_of_exchanges, write_calls
    from sipcap._present.words import count

    refuse_results(captures, "show")
    if write is not None:
        check_destination(write, [*captures, *(keylog or [])])
    elif with_keys:
        raise SipcapError("--with-keys needs --write, to name the file that they go in.")
    with rereadable(captures) if write else contextlib.nullcontext(captures) as files:
        with progress_bar(files) as progress:
            run = sipcap.analyze(
                files,
                dut=dut,
                alias=alias,
                filter=packet_filter,
                from_time=from_time,
                to_time=to_time,
                axis=axis,
                steps=steps,
                t1=t1,
                keylog=keylog,
                messages=True,
                progress=progress,
            )
        for warning in run.summary["warnings"]:
            if warning["code"] in _HOLES:
                complain(f"warning: {as_given(warning['message'], files, captures)}")
        exchanges = find_exchanges(run._result, run._facts, call)
        # Before printing, so that a pager that is quit early does not cost the file.
        if write is not None:
            written = write_calls(write, run._facts, *rows_of_exchanges(exchanges), with_keys)
    print_exchanges(run, exchanges, whole)
    if write is not None:
        sys.stdout.flush()
        complain(
            f"wrote {count(written.packets, 'packet')} to {write}, as {written.file_format}.{written.note}"
        )
