"""`sipcap show`."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from sipcap._cli import options
from sipcap._cli.terminal import complain, progress_bar
from sipcap._signals import let_ctrl_c_end_reads
from sipcap.errors import SipcapError

# With any of these, the ladder may lack a message that was sent, or differ from the file in its times.
_HOLES = {
    "file_cut_short", "damaged_file", "snaplen", "capture_drops", "missing_fragments", "stream_gaps",
    "encrypted", "one_direction", "limit_reached", "clock_step",
}  # fmt: skip


def show(
    captures: Annotated[
        list[str],
        typer.Argument(
            metavar="CAPTURE...",
            help="pcap or pcapng files, compressed or not, that form one capture; - for standard input.",
        ),
    ],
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
) -> None:
    """Draw one call as a ladder diagram, with every leg and media stream."""
    import sipcap
    from sipcap._cli.call_screen import print_exchanges
    from sipcap._one_call.capture_file import check_destination, write_capture
    from sipcap._one_call.find import find_exchanges
    from sipcap._one_call.packets import extract
    from sipcap._present.words import count

    _refuse_results(captures)
    if write is not None:
        check_destination(write, captures)
    with _rereadable(captures) if write else contextlib.nullcontext(captures) as files:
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
                messages=True,
                progress=progress,
            )
        for warning in run.summary["warnings"]:
            if warning["code"] in _HOLES:
                complain(f"warning: {_as_given(warning['message'], files, captures)}")
        exchanges = find_exchanges(run._result, run._facts, call)
        # Before printing, so that a pager that is quit early does not cost the file.
        if write is not None:
            packets = extract(run._facts, exchanges)
            file_format = write_capture(write, packets)
    print_exchanges(run, exchanges, whole)
    if write is not None:
        sys.stdout.flush()
        complain(f"wrote {count(len(packets), 'packet')} to {write}, as {file_format}.")


def _refuse_results(captures: list[str]) -> None:
    import sipcap

    for name in captures:
        if name != "-" and Path(name).is_dir():
            paths = sipcap.load(name)._facts.reading.paths
            source = "the one that was on standard input" if "-" in paths else ", ".join(paths)
            raise SipcapError(
                f"{name}: show needs the packets, and a saved result has none. "
                f"Give the capture instead: {source}"
            )


@contextlib.contextmanager
def _rereadable(captures: list[str]) -> Iterator[list[str]]:
    """The packets are picked out in a second pass, so what comes through a pipe is kept in a file."""
    from sipcap._options import is_pipe

    with contextlib.ExitStack() as held:
        copies = {name: _copy(name, held) for name in dict.fromkeys(captures) if is_pipe(name)}
        files = [copies.get(name, name) for name in captures]
        try:
            yield files
        except SipcapError as error:
            raise SipcapError(_as_given(str(error), files, captures)) from None


def _copy(name: str, held: contextlib.ExitStack) -> str:
    """Gives a path that opens the copy. It has no name on the disk, so not even a kill leaves it behind."""
    let_ctrl_c_end_reads()
    with open(0 if name == "-" else name, "rb", buffering=0, closefd=name != "-") as source:
        try:
            copy = held.enter_context(tempfile.TemporaryFile(prefix="sipcap-"))  # noqa: SIM115
            shutil.copyfileobj(source, copy)
            copy.flush()
        except OSError as error:
            raise SipcapError(
                f"{tempfile.gettempdir()}: cannot hold a copy of the piped capture ({error.strerror}). "
                "Free some space, or set TMPDIR to another disk."
            ) from None
    return copy.name if sys.platform == "win32" else f"/dev/fd/{copy.fileno()}"


def _as_given(message: str, files: list[str], captures: list[str]) -> str:
    for file, name in zip(files, captures, strict=True):
        if file != name:
            message = message.replace(file, "standard input" if name == "-" else name)
    return message
