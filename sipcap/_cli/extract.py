"""`sipcap extract`."""

from pathlib import Path
from typing import Annotated

import typer

from sipcap._cli import options
from sipcap._cli.rereading import refuse_results, rereadable
from sipcap._cli.terminal import complain, progress_bar
from sipcap.errors import SipcapError


def extract(
    captures: options.CaptureFiles,
    write: Annotated[Path, typer.Option(metavar="FILE", help="The pcapng file to write.")],
    step: Annotated[int | None, typer.Option(metavar="N", help="Only the calls of this step.")] = None,
    from_time: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="TIME",
            help="Only calls begun from then: seconds from the first packet, or ISO 8601.",
        ),
    ] = None,
    to_time: Annotated[
        str | None, typer.Option("--to", metavar="TIME", help="Only calls begun before then.")
    ] = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="Only calls whose set-up or hang-up failed.")
    ] = False,
    node: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS[:PORT]", help="Only calls that reached this server or callee."),
    ] = None,
    call: Annotated[
        list[str] | None, typer.Option(metavar="CALL_ID", help="This call; may be repeated.")
    ] = None,
    frame: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="The call that this frame's SIP message belongs to; may be repeated."),
    ] = None,
    max_calls: Annotated[int, typer.Option(metavar="N", min=1, help="Write no more calls than this.")] = 100,
    dut: options.Dut = None,
    packet_filter: options.Filter = None,
    axis: options.Axis = None,
    steps: options.Steps = None,
    limits: options.Limits = None,
    t1: options.T1 = None,
    keylog: options.KeyLog = None,
    with_keys: options.WithKeys = False,
    alias: options.Alias = None,
) -> None:
    """Write whole calls, with every leg and stream, to a pcapng file for Wireshark.

    Each packet that the verdict cites gets a comment. Registrations and other requests count as calls.
    """
    import sipcap
    from sipcap._one_call.capture_file import check_destination
    from sipcap._one_call.packets import rows_of_attempts, write_calls
    from sipcap._one_call.selection import Wanted, choose, cited_frames
    from sipcap._options import check_reading
    from sipcap._present.words import count

    refuse_results(captures, "extract")
    check_destination(write, [*captures, *(keylog or [])])
    window = check_reading(captures, t1, None, from_time, to_time, False, None)
    with rereadable(captures) as files:

        def analysed(start: str | None, end: str | None) -> sipcap.Run:
            with progress_bar(files) as progress:
                return sipcap.analyze(
                    files,
                    dut=dut,
                    filter=packet_filter,
                    from_time=start,
                    to_time=end,
                    axis=axis,
                    steps=steps,
                    limits=options.parse_limits(limits),
                    t1=t1,
                    keylog=keylog,
                    alias=alias,
                    messages=True,
                    progress=progress,
                )

        # Steps are numbered as `analyze` numbers them with the same window, but calls run on beyond it.
        whole = analysed(None, None)._result
        judged = (
            analysed(from_time, to_time)._result if step is not None and (from_time or to_time) else whole
        )
        start, end = (
            bound and bound[0] + bound[1] * (whole.facts.totals["origin"] or 0)
            for bound in (window.start, window.end)
        )
        chosen = choose(judged, Wanted(step, start, end, failed, node, call or [], frame or []))
        if chosen.is_empty():
            raise SipcapError(
                f"No call in {captures[0]} meets all of those conditions, so {write} was not written."
            )
        rows = rows_of_attempts(judged, chosen.head(max_calls), whole)
        written = write_calls(write, whole.facts, *rows, with_keys, cited_frames(judged))
    capped = (
        f" {chosen.height:,} met the conditions; raise --max-calls for more."
        if chosen.height > max_calls
        else ""
    )
    complain(
        f"wrote {count(min(chosen.height, max_calls), 'call')}, "
        f"{count(written.packets, 'packet')}, to {write}.{capped}{written.note}"
    )
