"""`sipcap.analyze` and `sipcap.load`."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sipcap import _engine
from sipcap._options import (
    Aliases,
    Judging,
    Reading,
    Time,
    check_axis,
    check_dut,
    check_limits,
    check_reading,
)
from sipcap.errors import SipcapError

if TYPE_CHECKING:
    from sipcap._facts.facts import Facts
    from sipcap._run import Run

File = str | os.PathLike[str]


def analyze(
    capture: File | Iterable[File] | Run,
    *,
    dut: str | Iterable[str] | None = None,
    alias: Aliases | None = None,
    filter: str | None = None,
    from_time: Time | None = None,
    to_time: Time | None = None,
    axis: str | None = None,
    steps: File | None = None,
    limits: Mapping[str, float | str | None] | None = None,
    t1: float | None = None,
    sar: File | None = None,
    messages: bool = False,
    progress: Callable[[int], None] | None = None,
    stop: threading.Event | None = None,
) -> Run:
    """Analyses a capture, or judges an earlier result anew without reading packets.

    Args:
        capture: A file, several files that form one capture, "-" for standard input, a result folder or a
            Run. A result keeps the options that it was made with, unless they are given again.
        dut: "ADDRESS[:PORT]", several of them, or "none". By default it is inferred.
        alias: "ADDRESS=ADDRESS", several of them, or a mapping: the first address is read as the second.
            "none" turns off the search for address translation.
        filter: An expression in tcpdump's language.
        from_time: Seconds from the first packet, ISO 8601 or a datetime; UTC if it has no zone.
        to_time: Likewise.
        axis: "auto", "cps", "concurrent_calls", "ringing_calls", "registrations_per_s", "burst_size" or
            "requests_per_s".
        steps: A CSV file with start, end and, if wanted, load.
        limits: Such as {"srd_p95_ms": 500, "loss_pct": "off"}.
        t1: RFC 3261's T1 in milliseconds; 500 by default.
        sar: The DUT's `sadf -d` or `sar` text.
        messages: Whether to keep the table of SIP messages.
        progress: Called now and then with the number of bytes read.
        stop: Once it is set, a pipe is read no further, and the result has the warning `interrupted`.

    Raises:
        SipcapError: For a wrong option or unreadable input.
    """
    changes = Judging(
        dut=check_dut(dut or []), axis=check_axis(axis or "auto"), limits=check_limits(limits or {})
    )
    for path in (steps, sar):
        if path is not None and not Path(path).exists():
            raise SipcapError(f"{path}: no such file. Check the name and the folder.")
    source = _source(capture)
    if isinstance(source, list):
        facts, earlier = (
            _read(check_reading(source, t1, filter, from_time, to_time, messages, alias), progress, stop),
            Judging(),
        )
    else:
        facts, earlier = source._facts, source._judging
        wanted = {"--filter": filter, "--from": from_time, "--to": to_time, "--t1": t1}
        wanted["--alias"] = "given" if alias else None
        wanted["--messages"] = True if messages and not facts.reading.messages else None
        if flags := [flag for flag, value in wanted.items() if value is not None]:
            raise SipcapError(
                f"{flags[0]} needs the packets, and a saved result has none. "
                f"Give the capture instead: {', '.join(facts.names)}"
            )
    judging = replace(
        earlier,
        dut=earlier.dut if dut is None else changes.dut,
        axis=earlier.axis if axis is None else changes.axis,
        limits=earlier.limits | changes.limits,
    )
    from sipcap._run import Run

    return Run._judge(facts, _with_files(judging, facts, steps, sar))


def load(folder: File) -> Run:
    """Opens a folder written by `Run.save` or `--out`, with its figures as they were saved."""
    from sipcap._run import Run

    return Run._open(Path(folder))


def _source(capture: File | Iterable[File] | Run) -> list[str] | Run:
    if isinstance(capture, str | os.PathLike):
        capture = [capture]
    if not isinstance(capture, Iterable):
        return capture
    # A file named twice would count its packets twice.
    by_identity = {os.path.realpath(path): os.fspath(path) for path in capture}
    paths = list(by_identity.values())
    if not paths:
        raise SipcapError("No capture was given. Check the pattern that should have named the files.")
    folders = [path for path in paths if path != "-" and Path(path).is_dir()]
    if folders and len(paths) > 1:
        raise SipcapError(f"{folders[0]}: is a folder. Give either one result folder, or capture files.")
    return load(folders[0]) if folders else paths


def _read(reading: Reading, progress: Callable[[int], None] | None, stop: threading.Event | None) -> Facts:
    facts = _read_once(reading, progress, stop)
    ahead, lag = dict(facts.totals["clock_offsets"]), facts.totals["copy_lag"]
    if not (ahead or lag) or not all(path != "-" and Path(path).is_file() for path in reading.paths):
        return facts
    # Only the whole capture shows that it was taken by clocks that differ, so it is read a second time.
    del facts
    if ahead:
        return _read_once(
            replace(reading, clock_offsets_ns=[ahead.get(path, 0) for path in reading.paths]), progress, stop
        )
    return _read_once(replace(reading, copy_lag_ns=lag), progress, stop)


def _read_once(
    reading: Reading, progress: Callable[[int], None] | None, stop: threading.Event | None
) -> Facts:
    engine = _engine.Pass(reading)
    try:
        # polars and the analysis load while the engine is already at work.
        import sipcap._run  # noqa: F401
        from sipcap._facts.facts import gather

        return gather(engine, reading, progress, stop)
    finally:
        engine.cancel()


def _with_files(judging: Judging, facts: Facts, steps: File | None, sar: File | None) -> Judging:
    if steps is not None:
        from sipcap._inputs.steps_file import read_steps

        given = read_steps(Path(steps), (facts.totals["origin"] or 0) / 1e9)
        rows = [(step.start, step.end, step.load) for step in given]
        judging = replace(judging, steps_file=os.fspath(steps), steps=rows)
    if sar is not None:
        from sipcap._inputs.sar import read_sar

        usage = read_sar(Path(sar), facts.first_time / 1e9, facts.last_time / 1e9)
        samples = [(one.start, one.end, one.cpu_pct, one.memory_pct) for one in usage.samples]
        judging = replace(judging, sar_file=os.fspath(sar), usage=samples, cpus=usage.cpus)
    return judging
