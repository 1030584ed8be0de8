"""Reads a capture in parts, with ever longer lead-ins until they fit."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sipcap._options import Reading, is_pipe
from sipcap._parts.plan import Layout, OnePassNeeded, Part
from sipcap._parts.workers import Progress, on_cluster, on_threads, usable_cores
from sipcap.errors import SipcapError

if TYPE_CHECKING:
    from sipcap._facts.facts import Facts

Workers = Callable[[Reading, list[Part], Progress | None], Generator[tuple[int, "Facts"]]]

MOST_PARTS = 256
# The first lead-in, as a share of a part: all that splitting adds to the work, where it is long enough.
_LEAD_IN = 0.15
_LEAD_IN_GROWTH = 3
# As shares of the capture. One pass has two threads, so it is as fast as a part that reads half. Where parts
# were not asked for, they are tried again only while that would at least halve the time.
_LONGEST_LEAD_IN, _LONGEST_UNASKED_PART = 1 / 2, 1 / 4
# One pass keeps two cores busy, and a part one. Below this size a part gains less than it costs to join.
_FEWEST_CORES = 4
_SMALLEST_PART_BYTES = 64 << 20
# Each large table of each part is an open file, and many parts have more than a shell allows at first.
_FILES_OF_A_PART, _USUAL_OPEN_FILES = 16, 1024
# These come from something that began before a lead-in.
_CURED_BY_A_LONGER_LEAD_IN = {"calls", "legs", "media", "connections", "new_sender", "jump"}
# One pass then says what is wrong with the file.
_UNREADABLE = "unreadable"


def read_in_parts(
    reading: Reading, jobs: int | None, scheduler: str | None, progress: Progress | None
) -> Facts | None:
    """None where one pass is to read it. If parts were asked for or tried, the log then says why."""
    if jobs == 1 and scheduler is None:
        return None
    is_wanted = scheduler is not None or jobs is not None
    try:
        if jobs == 1:
            raise OnePassNeeded("one_job")
        with ExitStack() as stack:
            workers: Workers = on_threads
            if scheduler is not None:
                from sipcap._cluster import Cluster

                cluster = stack.enter_context(Cluster(scheduler))
                workers, jobs = partial(on_cluster, cluster), jobs or max(cluster.threads(), 2)
            count = min(jobs or _best_count(reading), MOST_PARTS)
            if count < 2:
                return None
            layout = _layout(reading, is_absolute=scheduler is not None)
            if not (is_wanted or layout.can_be_cut):
                return None
            longest = _LONGEST_LEAD_IN if is_wanted else _LONGEST_UNASKED_PART - 1 / count
            is_wanted = True
            _allow_open_files(count * _FILES_OF_A_PART + _USUAL_OPEN_FILES)
            return _read_until_they_fit(reading, layout, count, longest, workers, progress)
    except OnePassNeeded as need:
        if is_wanted and need.reason != _UNREADABLE:
            import logging

            from sipcap._present.parts import one_pass_notice

            logging.getLogger("sipcap").warning(one_pass_notice(reading.paths, need.reason))
        return None


def _best_count(reading: Reading) -> int:
    cores = usable_cores()
    if cores < _FEWEST_CORES or not _are_files(reading):
        return 1
    count = min(cores, sum(map(os.path.getsize, reading.paths)) // _SMALLEST_PART_BYTES)
    return count if count >= _FEWEST_CORES else 1


def _allow_open_files(count: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= allowed < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if most < 0 else min(count, most), most))


def _are_files(reading: Reading) -> bool:
    return all(path != "-" and Path(path).is_file() for path in reading.paths)


def _layout(reading: Reading, is_absolute: bool) -> Layout:
    if not _are_files(reading):
        raise OnePassNeeded("pipe" if any(map(is_pipe, reading.paths)) else _UNREADABLE)
    if reading.keylogs:
        raise OnePassNeeded("tls")
    if reading.start or reading.end:
        raise OnePassNeeded("time_range")
    try:
        return Layout(_absolute(reading).paths if is_absolute else reading.paths)
    except SipcapError:
        raise OnePassNeeded(_UNREADABLE) from None


def _absolute(reading: Reading) -> Reading:
    return replace(reading, paths=[os.path.abspath(path) for path in reading.paths])  # noqa: PTH100


def _read_until_they_fit(
    reading: Reading, layout: Layout, count: int, longest: float, workers: Workers, progress: Progress | None
) -> Facts:
    """`longest` is the most that a lead-in may grow to, as a share of the capture."""
    cuts, lead_in = (
        [layout.size * number // count for number in range(1, count)],
        _LEAD_IN * layout.size / count,
    )

    def report(bytes_read: int) -> None:
        if progress:
            progress(min(int(bytes_read / (1 + lead_in * count / layout.size)), layout.size))

    while True:
        try:
            return read_parts(reading, layout.parts(cuts, int(lead_in)), workers, report)
        except OnePassNeeded as need:
            if need.reason not in _CURED_BY_A_LONGER_LEAD_IN:
                raise
            tried = layout.true_lead_in(cuts[-1], int(lead_in))
            if tried >= int(longest * layout.size):
                raise
            lead_in = min(tried * _LEAD_IN_GROWTH, longest * layout.size)


def read_parts(
    reading: Reading, parts: list[Part], workers: Workers, progress: Progress | None = None
) -> Facts:
    """Imports come late, so that the engine is at work while polars loads."""
    finished: dict[int, Facts] = {}
    with closing(workers(reading, parts, progress)) as results:
        for number, facts in results:
            from sipcap._parts.seams import own_misfit

            if reason := own_misfit(facts):
                raise OnePassNeeded(reason)
            finished[number] = facts
    from sipcap._facts.facts import Facts
    from sipcap._parts.joining import join_parts
    from sipcap._parts.seams import joint_misfits

    in_order = [finished[number] for number in range(len(parts))]
    if reasons := joint_misfits(in_order):
        raise OnePassNeeded(min(reasons - _CURED_BY_A_LONGER_LEAD_IN or reasons))
    tables, totals, groundwork = join_parts(in_order)
    given = dict(zip(_absolute(reading).paths, reading.paths, strict=True))
    totals["cut_short"] = [given.get(path, path) for path in totals["cut_short"]]
    return Facts(reading.paths, _absolute(reading), tables, totals, groundwork)
