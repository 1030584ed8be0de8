"""The engine's tables and totals. sipcap/engine/src/tables.rs describes the columns."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from sipcap import _engine
from sipcap._facts.spool import Spool
from sipcap._options import Reading, format_endpoint, is_pipe


@dataclass(frozen=True)
class Facts:
    # The files as the user named them; `reading` has their full paths.
    names: list[str]
    reading: Reading
    tables: dict[str, pl.LazyFrame]
    totals: dict[str, Any]

    @property
    def first_time(self) -> int:
        return int(self.totals["first_time"] or 0)

    @property
    def last_time(self) -> int:
        return int(self.totals["last_time"] or 0)

    def endpoint_name(self, endpoint: int) -> str:
        return format_endpoint(self.totals["hosts"][endpoint >> 16], endpoint & 0xFFFF)


def gather(
    engine: _engine.Pass,
    reading: Reading,
    progress: Callable[[int], None] | None,
    stop: threading.Event | None = None,
) -> Facts:
    spools: defaultdict[str, Spool] = defaultdict(Spool)
    try:
        while engine.totals is None:
            if delivery := engine.poll():
                spools[delivery[0]].add(pl.DataFrame(delivery[1]))
            if stop and stop.is_set():
                engine.stop_pipes()
            if progress:
                progress(engine.bytes_read)
        tables = {name: spool.scan() for name, spool in spools.items()}
    finally:
        for spool in spools.values():
            spool.close()
    paths = [path if path == "-" else os.path.abspath(path) for path in reading.paths]  # noqa: PTH100
    # Ctrl-C also ends the pipe's writer, so the engine may have seen an ordinary end.
    totals = engine.totals | {"interrupted": bool(stop and stop.is_set() and any(map(is_pipe, paths)))}
    return Facts(reading.paths, replace(reading, paths=paths), tables, totals)
