"""A harness's log with one row for each call. JMeter's results file (JTL) is one, as CSV or as XML."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from xml.parsers import expat

from sipcap._inputs.claim_columns import DELAYS, UNCHECKED, with_user_names
from sipcap._inputs.delimited import located
from sipcap._inputs.moments import read_moment
from sipcap._inputs.numeric import COUNT, MILLISECONDS, SECONDS, BadValueError
from sipcap._inputs.table import Column, Row, Table, parse_table
from sipcap.errors import SipcapError

_TIME_UNITS = {**SECONDS, "utc": 1}
_STARTS = ("timestamp", "time", "start time", "started", "started at")
DELAY_COLUMNS = ("elapsed_ms", *(f"{span}_ms" for span in DELAYS))
COLUMNS = (
    Column("start", _TIME_UNITS, aliases=_STARTS),
    Column("call_id", {}, aliases=("sip call id",)),
    Column("success", {}, aliases=("ok", "result", "outcome", "passed")),
    Column("status", {}, aliases=("response code", "status code", "sip code", "code", "final status")),
    Column("label", {}, aliases=("method",)),
    Column("sample_count", COUNT),
    Column("elapsed_ms", MILLISECONDS, aliases=("elapsed",), alias_stems=("duration", "response time")),
    *(Column(f"{span}_ms", MILLISECONDS, alias_stems=names) for span, names in DELAYS.items()),
)
# From "Sample Attributes" in JMeter's manual.
_ATTRIBUTES = {
    "ts": "start",
    "s": "success",
    "rc": "status",
    "lb": "label",
    "t": "elapsed_ms",
    "sc": "sample_count",
}
_TRUE = ("true", "1", "yes", "ok", "pass", "passed", "success", "successful", "succeeded", "answered")
_FALSE = ("false", "0", "no", "ko", "fail", "failed", "failure", "error", "timeout", "rejected", "busy")
_OUTCOMES = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
_STATUS = re.compile(r"([1-6]\d\d)(?:\.0+)?(?: .*)?")
_MOST_CALLS = 1_000_000


@dataclass(frozen=True)
class CallLog:
    """Times are read last, since a date such as 03/04 is settled by the capture's own."""

    table: Table

    def has(self, name: str) -> bool:
        return any(name in row.cells for row in self.table.rows)

    def texts(self, name: str) -> list[str | None]:
        return [row.cells.get(name) for row in self.table.rows]

    def numbers(self, name: str) -> list[float | None]:
        return [self.table.number(row, name) if name in row.cells else None for row in self.table.rows]

    def statuses(self) -> list[int | None]:
        return [
            int(found[1]) if (found := _STATUS.fullmatch(one or "")) else None for one in self.texts("status")
        ]

    def successes(self) -> list[bool]:
        """Where the log has only a status, 2xx is a success, and no status is none."""
        name = "success" if self.has("success") else "status"
        return [self._success(row, name) for row in self.table.rows]

    def _success(self, row: Row, name: str) -> bool:
        text = row.cells.get(name, "")
        if status := _STATUS.fullmatch(text):
            return status[1].startswith("2")
        if text.casefold() in _OUTCOMES or (name == "status" and not text):
            return _OUTCOMES.get(text.casefold(), False)
        with located(self.table.path, row.line, name, text):
            raise BadValueError("is no outcome that sipcap knows. Write true, false or a SIP status code")

    def starts(self, first_packet: float) -> list[float]:
        table, starts = self.table, []
        for row in table.rows:
            with located(table.path, row.line, "start", text := row.cells.get("start", "")):
                if not text:
                    raise BadValueError("is empty. Fill it in, or remove the row")
                starts.append(read_moment(text, first_packet, table.decimal_mark, table.factors["start"]))
        return starts


def read_call_log(path: Path, text: str, names: Mapping[str, str]) -> CallLog:
    # A log's other headings are many and short, so their likeness to a known one is no sign of a slip.
    columns = [replace(one, spellchecked=False) for one in with_user_names(COLUMNS, names)]
    return _checked(parse_table(path, text, columns, most_rows=_MOST_CALLS, row_is="call"))


def read_jtl_xml(path: Path, text: str, names: Mapping[str, str]) -> CallLog:
    """Samples inside a sample are its parts, so only the outer ones are calls."""
    columns = {one.name: one for one in with_user_names(COLUMNS, names)}
    meanings = {k: ours for k, ours in _ATTRIBUTES.items() if ours not in names.values()} | dict(names)
    meanings = {theirs: ours for theirs, ours in meanings.items() if ours != UNCHECKED}
    parser, rows = expat.ParserCreate(), []
    ancestors: list[str] = []
    seen: dict[str, str] = {}

    def begin(tag: str, attributes: dict[str, str]) -> None:
        if ancestors == ["testResults"] and tag in ("sample", "httpSample"):
            cells = {
                meanings[name]: value for name, value in attributes.items() if name in meanings and value
            }
            rows.append(Row(parser.CurrentLineNumber, cells))
            seen.update(attributes)
        ancestors.append(tag)

    parser.StartElementHandler, parser.EndElementHandler = begin, lambda _: ancestors.pop()
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise SipcapError(
            f"{path}: is not valid XML ({error}). Let JMeter finish before copying it."
        ) from None
    if not rows:
        raise SipcapError(f"{path}: has no <sample> in <testResults>, so it is not JMeter's results file.")
    if missing := [theirs for theirs in names if theirs not in seen]:
        raise SipcapError(f"{path}: --column names {missing[0]!r}, and no sample has such an attribute.")
    unread = [name for name in seen if name not in meanings]
    return _checked(Table(path, columns, dict.fromkeys(columns, 1), ".", rows, unread))


def _checked(table: Table) -> CallLog:
    log = CallLog(table)
    for needed, meaning in (
        (("start", "call_id"), "which call each row is"),
        (("success", "status"), "how each call ended"),
    ):
        if not any(map(log.has, needed)):
            raise SipcapError(
                f"{table.path}: looks like a log of calls, but no column says {meaning}. Name one with "
                f"--column THEIRS={' or THEIRS='.join(needed)}. A table of steps needs a load column."
            )
    for row, count in zip(table.rows, log.numbers("sample_count"), strict=True):
        if count not in (None, 1):
            raise SipcapError(
                f"{table.path}, line {row.line}: this row sums up {count:g} samples. "
                "Have JMeter save one row for each sample."
            )
    log.successes()
    return log
