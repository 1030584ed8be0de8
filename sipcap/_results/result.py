"""What an analysis leaves: its summary, its tables, and the facts and options that they came from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from sipcap._facts.facts import Facts
from sipcap._options import Judging
from sipcap.errors import SipcapError

Tables = Mapping[str, Callable[[], pl.LazyFrame]]
_ADDED_SINCE_SCHEMA_1 = ("requests", "incidents", "failures", "nodes", "connections")


@dataclass(frozen=True, eq=False)
class Result:
    summary: dict[str, Any]
    tables: Tables
    facts: Facts
    judging: Judging

    def scan(self, table: str) -> pl.LazyFrame:
        if table in self.tables:
            return self.tables[table]()
        if table == "messages":
            raise SipcapError(
                "The messages were not kept. Analyse the capture with messages=True, or --messages."
            )
        if table in _ADDED_SINCE_SCHEMA_1:
            raise SipcapError(
                f"This result was saved by an earlier sipcap, which had no {table} table. "
                "Analyse the capture again."
            )
        raise SipcapError(f"There is no table {table!r}. The tables are {', '.join(self.tables)}.")
