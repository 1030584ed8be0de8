"""Reads parts: on threads of this process, or on a cluster. Either gives their facts as they finish."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from sipcap import _engine
from sipcap._options import Reading
from sipcap._parts.plan import Boundary, Part
from sipcap.errors import SipcapError

if TYPE_CHECKING:
    from sipcap._cluster import Cluster
    from sipcap._facts.facts import Facts

Progress = Callable[[int], None]
_POLL_S = 0.1


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def read_part(reading: Reading, part: Part, progress: Progress | None) -> Facts:
    return _with_groundwork(_facts_of(reading, part, progress))


def _with_groundwork(facts: Facts) -> Facts:
    from sipcap._attempts.groundwork import groundwork_of

    return replace(facts, groundwork=groundwork_of(facts))


def _facts_of(reading: Reading, part: Part, progress: Progress | None) -> Facts:
    engine = _engine.Pass(reading, part)
    try:
        # polars loads while the engine is already at work.
        from sipcap._facts.facts import gather

        return gather(engine, reading, progress, is_a_part=True)
    finally:
        engine.cancel()


def on_threads(
    reading: Reading, parts: list[Part], progress: Progress | None
) -> Generator[tuple[int, Facts]]:
    """The engine does not hold Python's lock, so threads serve as well as processes, and start at once."""
    from concurrent.futures import ThreadPoolExecutor, wait

    bytes_read, withdrawn = [0] * len(parts), threading.Event()

    def read(number: int) -> Facts:
        def report(count: int) -> None:
            bytes_read[number] = count
            if withdrawn.is_set():
                raise SipcapError("interrupted")

        try:
            return read_part(reading, parts[number], report)
        except SipcapError as error:
            raise _failure(number, parts, str(error)) from None

    pool = ThreadPoolExecutor(min(len(parts), usable_cores()))
    try:
        waiting = {pool.submit(read, number): number for number in range(len(parts))}
        import sipcap._run  # noqa: F401 (so does the analysis)

        while waiting:
            for future in wait(waiting, _POLL_S, "FIRST_COMPLETED").done:
                yield waiting.pop(future), future.result()
            if progress:
                progress(sum(bytes_read))
    finally:
        withdrawn.set()
        pool.shutdown(cancel_futures=True)


def on_cluster(
    cluster: Cluster, reading: Reading, parts: list[Part], progress: Progress | None
) -> Generator[tuple[int, Facts]]:
    from sipcap._facts.facts import Facts
    from sipcap._facts.spool import Spool

    tasks = {
        number: (f"part-{number + 1}", (asdict(reading), asdict(part))) for number, part in enumerate(parts)
    }
    size = sum(map(os.path.getsize, reading.paths))
    with closing(cluster.run(__name__, tasks)) as outcomes:
        for done, (number, outcome) in enumerate(outcomes, 1):
            if "error" in outcome:
                raise _failure(number, parts, outcome["error"])
            tables = {name: Spool.keep(rows) for name, rows in outcome["tables"].items()}
            yield number, _with_groundwork(Facts(reading.paths, reading, tables, outcome["totals"]))
            if progress:
                progress(size * done // len(parts))


def work(reading: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    """Runs on a cluster's worker. Tables go back in Arrow's file format."""
    from sipcap._cluster import begin_task

    cuts: dict[str, Any] = {cut: Boundary(**fields[cut]) for cut in ("entry", "exit") if fields[cut]}
    part = replace(Part(**fields), **cuts)
    facts = _facts_of(Reading(**reading), part, begin_task(part.paths))
    files = {name: io.BytesIO() for name in facts.tables}
    for name, file in files.items():
        facts.tables[name].sink_ipc(file, compression="lz4")
    return {"tables": {name: file.getvalue() for name, file in files.items()}, "totals": facts.totals}


def _failure(number: int, parts: list[Part], cause: str) -> SipcapError:
    if cause.startswith("--"):  # an option is wrong, and not the part
        return SipcapError(cause)
    entry = parts[number].entry
    path, offset = (entry.path, entry.offset) if entry else (parts[number].paths[0], 0)
    return SipcapError(f"Part {number + 1} of {len(parts)}, from byte {offset:,} of {path}: {cause}")
