"""The result of an analysis."""

from __future__ import annotations

import os
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from sipcap import _engine
from sipcap._analysis import work_out
from sipcap._facts.facts import Facts
from sipcap._options import Judging
from sipcap._present.health import refuse_unreadable
from sipcap._present.summary import summarise
from sipcap._results.folder import open_folder, save_folder
from sipcap._results.result import Result
from sipcap._results.summary_tables import find_step
from sipcap._results.tables import public_tables

if TYPE_CHECKING:
    from scapy.plist import PacketList

    from sipcap._charts import Charts


_STREAMED_ROWS = 1_000_000


@dataclass(frozen=True)
class Capacity:
    """The verdict. `load` passed and `next_load` did not; `status` says which of them are known."""

    axis: str
    status: str
    load: float | None
    next_load: float | None
    limited_by: list[str]
    attributed_to: str | None
    zero_failure_load: float | None
    criteria: list[dict[str, Any]]
    # These are None in a result that an earlier release saved.
    workload: str | None = None
    node: str | None = None
    peak_goodput_per_s: float | None = None
    open_call_limit: int | None = None


class Run:
    """One analysed capture, from `sipcap.analyze` or `sipcap.load`. Tables are built when first asked for."""

    def __init__(self, result: Result) -> None:
        self._result = result
        self._collected: dict[str, pl.DataFrame] = {}

    @classmethod
    def _judge(cls, facts: Facts, judging: Judging) -> Run:
        refuse_unreadable(facts)
        seconds = facts.tables["stream_seconds"].select(pl.len()).collect(engine="in-memory").item()
        is_large = facts.totals["transactions"] + seconds >= _STREAMED_ROWS
        # One pass returns its memory in the background. Waiting for that pays only before a large judging.
        if is_large or facts.groundwork:
            _engine.return_freed_memory()
        # Streaming bounds memory, and takes a millisecond to start for each of some fifty small queries.
        with nullcontext() if is_large else pl.Config(engine_affinity="in-memory"):
            analysis = work_out(facts, judging)
            summary = summarise(analysis)
        return cls(Result(summary, public_tables(analysis, summary), facts, judging))

    @classmethod
    def _open(cls, folder: Path) -> Run:
        return cls(open_folder(folder))

    @property
    def _facts(self) -> Facts:
        return self._result.facts

    @property
    def summary(self) -> dict[str, Any]:
        """The document that `--json` prints."""
        return self._result.summary

    @property
    def capacity(self) -> Capacity:
        return Capacity(**self.summary["capacity"])

    def step(self, number: int | None = None, *, load: float | None = None) -> dict[str, Any]:
        """One step of the summary, by its number or by the load that it was meant to have.

        Loads are measured, so `load=30` finds the step at 29.9. Of several at that load, it gives the first.
        """
        return find_step(self.summary, number, load)

    def scan(self, table: str) -> pl.LazyFrame:
        """A table as a lazy frame, for one that is too large to hold."""
        return self._result.scan(table)

    def _table(self, name: str) -> pl.DataFrame:
        if name not in self._collected:
            self._collected[name] = self.scan(name).collect()
        return self._collected[name]

    @property
    def calls(self) -> pl.DataFrame:
        """Call attempts, end to end, measured on the caller's hop."""
        return self._table("calls")

    @property
    def legs(self) -> pl.DataFrame:
        """The hops that each call's INVITE took."""
        return self._table("legs")

    @property
    def registrations(self) -> pl.DataFrame:
        """Registration attempts; a challenge and its retry are one."""
        return self._table("registrations")

    @property
    def requests(self) -> pl.DataFrame:
        """Attempts of other methods outside a dialog, such as MESSAGE, SUBSCRIBE and OPTIONS."""
        return self._table("requests")

    @property
    def incidents(self) -> pl.DataFrame:
        """Outages, failovers, pauses and slow spells: trouble in time, and not with load."""
        return self._table("incidents")

    @property
    def failures(self) -> pl.DataFrame:
        """What failed in each step, who said so or stayed silent, and the first frame of it."""
        return self._table("failures")

    @property
    def nodes(self) -> pl.DataFrame:
        """Each server of the DUT and each callee in each step, with its own limit."""
        return self._table("nodes")

    @property
    def connections(self) -> pl.DataFrame:
        """TCP connections that carry SIP or TLS, with their handshakes."""
        return self._table("connections")

    @property
    def transactions(self) -> pl.DataFrame:
        """Client transactions of every method, each on one hop."""
        return self._table("transactions")

    @property
    def streams(self) -> pl.DataFrame:
        """RTP sources, each on one path in one call."""
        return self._table("streams")

    @property
    def timeline(self) -> pl.DataFrame:
        """One row a second."""
        return self._table("timeline")

    @property
    def steps(self) -> pl.DataFrame:
        """The summary's steps, flattened."""
        return self._table("steps")

    @property
    def messages(self) -> pl.DataFrame:
        """Every SIP message. Only with `messages=True`."""
        return self._table("messages")

    @property
    def charts(self) -> Charts:
        """Altair charts, such as `run.charts.delay()`."""
        from sipcap._charts import Charts

        return Charts(self._result)

    def packets(self, call_id: str) -> PacketList:
        """One call's SIP and RTP, on every leg, as scapy packets. Needs the capture and the `scapy` extra."""
        from sipcap._one_call import scapy_packets

        return scapy_packets(self._result, call_id)

    def save(self, folder: str | os.PathLike[str], format: str = "parquet") -> None:
        """Writes summary.json, report.html and "parquet" or "csv" tables. Other files are left alone."""
        from sipcap._report import render_report

        save_folder(Path(folder), format, self._result, lambda: render_report(self._result))

    def _repr_html_(self) -> str:
        from sipcap._report import render_card

        return render_card(self._result)

    def __repr__(self) -> str:
        return f"<sipcap.Run of {self.summary['capture']['files'][0]}: {self.summary['verdict']['headline']}>"
