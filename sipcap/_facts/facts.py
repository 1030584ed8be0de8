"""The engine's tables and totals. sipcap/engine/src/tables.rs describes the columns."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl
import polars.selectors as cs

from sipcap import _engine
from sipcap._facts.spool import Spool
from sipcap._options import Reading, format_endpoint, is_pipe


class Groundwork(NamedTuple):
    """What judging first draws from the large tables, held in memory."""

    # The columns that calls are judged on, which are none of the text.
    judged_calls: pl.LazyFrame
    # Attempts by sender, receiver and kind. A hop may have a row from each part.
    hop_tally: pl.LazyFrame


@dataclass(frozen=True)
class Facts:
    # The files as the user named them; `reading` has their full paths.
    names: list[str]
    reading: Reading
    tables: dict[str, pl.LazyFrame]
    totals: dict[str, Any]
    # Only of a part, or of parts joined. It follows from the tables, and is not saved.
    groundwork: Groundwork | None = None

    @property
    def first_time(self) -> int:
        return int(self.totals["first_time"] or 0)

    @property
    def last_time(self) -> int:
        return int(self.totals["last_time"] or 0)

    @property
    def timeout_ns(self) -> int:
        """RFC 3261's Timers B and F."""
        return 64 * self.reading.t1_ns

    @property
    def aliases(self) -> list[tuple[str, str]]:
        """Each address with a host that it stands for: those given, then those found."""
        hosts = self.totals["hosts"]
        found = [(hosts[alias], hosts[host]) for alias, host in self.totals.get("aliases", [])]
        return [(alias, host) for alias, host in (*self.reading.aliases, *found)]

    def watched_until(self, time: pl.Expr) -> pl.Expr:
        """The end of the recording that a time is in."""
        ends = pl.Series([*self.totals.get("recording_ends", []), self.last_time], dtype=pl.Int64)
        if len(ends) == 1:
            return pl.lit(self.last_time)
        return pl.lit(ends).gather(pl.lit(ends).search_sorted(time, "left").clip(0, len(ends) - 1))

    def endpoint_name(self, endpoint: int) -> str:
        return format_endpoint(self.totals["hosts"][endpoint >> 16], endpoint & 0xFFFF)


def gather(
    engine: _engine.Pass,
    reading: Reading,
    progress: Callable[[int], None] | None,
    stop: threading.Event | None = None,
    is_a_part: bool = False,
) -> Facts:
    spools: dict[str, Spool] = {}
    try:
        while engine.totals is None:
            if delivery := engine.poll():
                name, rows = delivery
                if name not in spools:
                    spools[name] = Spool(name, is_a_part)
                spools[name].add(rows)
            if stop and stop.is_set():
                engine.stop_pipes()
            if progress:
                progress(engine.bytes_read)
        tables = {name: spool.scan() for name, spool in spools.items()}
        empty = [name for name, spool in spools.items() if spool.is_empty]
    finally:
        spools.clear()  # an error's traceback would keep their files
    if engine.totals["packets"] == engine.totals["untimed"] > 0:
        tables = {name: _without_durations(table) for name, table in tables.items()}
    paths = [path if path == "-" else os.path.abspath(path) for path in reading.paths]  # noqa: PTH100
    # Ctrl-C also ends the pipe's writer, so the engine may have seen an ordinary end.
    totals = engine.totals | {"interrupted": bool(stop and stop.is_set() and any(map(is_pipe, paths)))}
    if is_a_part:
        totals["empty_tables"] = empty
    return Facts(reading.paths, replace(reading, paths=paths), tables, totals)


def _without_durations(table: pl.LazyFrame) -> pl.LazyFrame:
    """Packets that were saved without their times measure none."""
    return table.with_columns(pl.when(False).then(cs.ends_with("_ms", "_s")).name.keep())
