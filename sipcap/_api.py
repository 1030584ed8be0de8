"""`sipcap.analyze` and `sipcap.load`."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from sipcap import _engine
from sipcap._options import (
    Aliases,
    Judging,
    KeyLogs,
    Reading,
    Time,
    check_axis,
    check_dut,
    check_headers,
    check_keylogs,
    check_limits,
    check_reading,
)
from sipcap._parts.splitting import MOST_PARTS, read_in_parts
from sipcap.errors import SipcapError

if TYPE_CHECKING:
    from sipcap._facts.facts import Facts
    from sipcap._run import Run

File = str | os.PathLike[str]


def analyze(
    capture: File | Run | Iterable[File | Run],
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
    headers: str | Iterable[str] | None = None,
    keylog: KeyLogs | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int], None] | None = None,
    stop: threading.Event | None = None,
) -> Run:
    """Analyses a capture, or judges an earlier result anew without reading packets.

    Args:
        capture: A file, several files that form one capture, "-" for standard input, a result folder or a
            Run, or several of those to be judged as one.
            A result keeps the options that it was made with, unless they are given again.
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
        headers: Names of headers. Each becomes a column of `calls`, `registrations` and `requests`.
        keylog: A TLS key log in the SSLKEYLOGFILE format, or several. Keys inside a pcapng need none.
        jobs: How many parts to read the capture in, side by side. By default, what is fastest here.
            The result is that of one pass. Where parts cannot give that, the logger "sipcap" says why.
        scheduler: The address of a dask scheduler whose workers read the parts, under the same paths.
        progress: Called now and then with the number of bytes read.
        stop: Once it is set, a pipe is read no further, and the result has the warning `interrupted`.

    Raises:
        SipcapError: For a wrong option or unreadable input.
    """
    _check_types(
        dut=(dut, "an address or a list of them", (str, Iterable)),
        alias=(alias, "ADDRESS=ADDRESS, a list of those or a mapping", (str, Iterable)),
        headers=(headers, "a name or a list of them", (str, Iterable)),
        filter=(filter, "text", (str,)),
        axis=(axis, "text", (str,)),
        from_time=(from_time, "seconds, ISO 8601 text or a datetime", (str, Real, datetime)),
        to_time=(to_time, "seconds, ISO 8601 text or a datetime", (str, Real, datetime)),
        steps=(steps, "the path of a CSV file", (str, os.PathLike)),
        sar=(sar, "a path", (str, os.PathLike)),
        limits=(limits, "a dictionary of names and values", (Mapping,)),
        t1=(t1, "a number of milliseconds", (Real,)),
        scheduler=(scheduler, "the address of a dask scheduler", (str,)),
    )
    if jobs is not None and not (isinstance(jobs, int) and 1 <= jobs <= MOST_PARTS):
        raise SipcapError(f"--jobs {jobs}: give a whole number from 1 to {MOST_PARTS}.")
    changes = Judging(
        dut=check_dut(dut or []), axis=check_axis(axis or "auto"), limits=check_limits(limits or {})
    )
    for path in (steps, sar):
        if path is not None and not Path(path).exists():
            raise SipcapError(f"{path}: no such file. Check the name and the folder.")
    keylogs = check_keylogs(keylog)
    names, paths, results = check_headers(headers or []), *_sources(capture)
    if paths:
        reading = check_reading(paths, t1, filter, from_time, to_time, messages, alias)
        reading, earlier = replace(reading, headers=names, keylogs=keylogs), Judging()
        facts = read_in_parts(reading, jobs, scheduler, progress) or _read(reading, progress, stop)
    else:
        from sipcap._results.joining import join_results

        facts, earlier = join_results([run._result for run in results], changes, axis is not None)
        wanted = {"--filter": filter, "--from": from_time, "--to": to_time, "--t1": t1}
        wanted["--keylog"] = "given" if not set(keylogs) <= set(facts.reading.keylogs) else None
        wanted["--alias"] = "given" if alias else None
        wanted["--header"] = "given" if not set(names) <= set(facts.reading.headers) else None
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

    _check_types(folder=(folder or 0, "a path", (str, os.PathLike)))
    return Run._open(Path(folder))


def _check_types(**arguments: tuple[object, str, tuple[type, ...]]) -> None:
    """Each is a value, what it should be, and the types of that. A list must hold text."""
    for name, (value, wanted, types) in arguments.items():
        items = value if isinstance(value, list | tuple | set | Mapping) else []
        if value is not None and not (
            isinstance(value, types) and all(isinstance(one, str) for one in items)
        ):
            raise SipcapError(f"{name}={value!r}: give {wanted}.")


def _sources(capture: File | Run | Iterable[File | Run]) -> tuple[list[str], list[Run]]:
    """Capture files, or else results."""
    given = (
        [capture] if isinstance(capture, str | bytes) or not isinstance(capture, Iterable) else list(capture)
    )
    if wrong := [
        one for one in given if not isinstance(one, str | os.PathLike) and not hasattr(one, "_result")
    ]:
        raise SipcapError(f"{wrong[0]!r} is no capture. Give a path, a Run, or a list of them.")
    # A file named twice would count its packets twice.
    files = {os.path.realpath(one): os.fspath(one) for one in given if isinstance(one, str | os.PathLike)}
    folders = [path for path in files.values() if path != "-" and Path(path).is_dir()]
    paths = [path for path in files.values() if path not in folders]
    runs = list(dict.fromkeys(one for one in given if not isinstance(one, str | os.PathLike)))
    if not given:
        raise SipcapError("No capture was given. Check the pattern that should have named the files.")
    if paths and (folders or runs):
        raise SipcapError(
            f"{folders[0] if folders else 'A Run'}: is a folder or result, and "
            f"{paths[0]} a capture. Give either "
            "results, or capture files."
        )
    return paths, [*runs, *map(load, folders)]


def _read(reading: Reading, progress: Callable[[int], None] | None, stop: threading.Event | None) -> Facts:
    facts = _read_once(reading, progress, stop)
    ahead, lag = dict(facts.totals["clock_offsets"]), facts.totals["copy_lag"]
    if not (ahead or lag) or not all(
        path != "-" and Path(path).is_file() for path in reading.paths + reading.keylogs
    ):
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
