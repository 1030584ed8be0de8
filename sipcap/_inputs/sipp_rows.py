"""Splits SIPp's CSV files into rows, as SIPp wrote them or as a spreadsheet saved them again."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from sipcap._inputs.delimited import Line, is_remark, located
from sipcap._inputs.numeric import BadValueError, decimal_mark, is_number, name_key, parse_number
from sipcap._inputs.refusals import SIPP_LIMIT
from sipcap._inputs.text import read_text
from sipcap._inputs.times import read_stamp
from sipcap.errors import SipcapError

STAT, RTT = "--sipp-stat", "--sipp-rtt"
# Two names that each header has, in any order.
_NAMES = {
    STAT: (r"Start[ _]?Time", r"Current[ _]?Time"),
    RTT: (r"Date[ _]ms", r"response[ _]time[ _]ms"),
}
_HEADERS = {
    option: re.compile(rf"^(?=.*{first})(?=.*{second}).*", re.IGNORECASE | re.MULTILINE)
    for option, (first, second) in _NAMES.items()
}
WRITTEN_BY = {STAT: "-trace_stat (NAME_PID_.csv)", RTT: "-trace_rtt (NAME_PID_rtt.csv)"}
# Date, local time and seconds since 1970 with tabs between; or local time alone; or RFC 3339.
_STAMP = re.compile(
    r"(\d{4}-\d\d-\d\d)[T\s]+(\d\d:\d\d:\d\d(?:\.\d+)?)(Z|[+-]\d\d:?\d\d)?(?:\s+(\d{10}\.\d+))?"
)
_DURATION = re.compile(r"(\d\d):(\d\d):(\d\d):(\d{6})")
_PLAIN_NUMBER = re.compile(r"\d{1,20}(\.\d+)?")
_key = cache(name_key)


@dataclass(frozen=True)
class Table:
    """The rows under one header. `first_line` is the header's own number."""

    path: Path
    names: list[str]
    first_line: int
    body: str
    delimiter: str
    has_stamps: bool

    @cached_property
    def places(self) -> dict[str, int]:
        return {name_key(name): place for place, name in enumerate(self.names) if name}

    @cached_property
    def mark(self) -> str | None:
        """SIPp writes decimal points and groups no digits, so only a comma shows a spreadsheet's work."""
        if "," not in self.body:
            return "."
        with_comma, ungrouped = set(), set()
        for row in self.rows(plain_times=False):
            for place, cell in enumerate(row.cells):
                if "," in cell and is_number(cell, {}):
                    with_comma.add(place)
                elif re.fullmatch(r"\d+[ '\u2019]?\d{3}", cell):
                    ungrouped.add(place)
        if not with_comma:
            return "."
        # Beside 16476 or 16 476, the comma in 48,001 is not for thousands.
        proven = decimal_mark(cell for row in self.rows(plain_times=False) for cell in row.cells)
        return proven or ("," if with_comma & ungrouped else None)

    def has(self, column: str) -> bool:
        return _key(column) in self.places

    def rows(self, plain_times: bool = True) -> Iterator["Row"]:
        needed = max(self.places.values()) + 1
        for number, found in enumerate(re.finditer(r"(.*)(\n?)", self.body), self.first_line):
            if not re.search(r"\d", line := found[1]) or line.startswith("# "):
                continue
            if self.has_stamps:
                line = _plain_times(line, self.delimiter, "" if plain_times else "time")
            cells = _split(line, self.delimiter)
            if len(cells) >= needed and not any(cells[len(self.names) :]) and cells[needed - 1]:
                # A timer may well be named "total".
                figures = [cell for place, cell in enumerate(cells) if place != self.places.get("rtdno")]
                if figures[0][:1].isdigit() or not (any(figures) and is_remark(Line(number, figures))):
                    yield Row(self, number, cells)
            # A last line with no end is one that SIPp was still writing.
            elif found[2] and not is_remark(Line(number, cells)):
                raise SipcapError(
                    f"{self.path}, line {number}: a cell is missing, empty or one too many. "
                    "Give the file as SIPp wrote it."
                )


class Row(NamedTuple):
    table: Table
    line: int
    cells: list[str]

    def text(self, column: str) -> str:
        place = self.table.places.get(_key(column))
        if place is None:
            raise SipcapError(f"{self.table.path}: no {column} column. Give the file as SIPp wrote it.")
        return self.cells[place]

    def number(self, column: str) -> float:
        text = self.text(column)
        if _PLAIN_NUMBER.fullmatch(text) and (self.table.mark == "." or "." not in text):
            return float(text)
        with located(self.table.path, self.line, column, text):
            if (value := parse_number(text, {}, self.table.mark)) < 0:
                raise BadValueError("is negative. Give the file as SIPp wrote it")
        return value

    def time(self, column: str) -> float:
        """Seconds since 1970. A spreadsheet may have spelled SIPp's local time anew."""
        text = self.text(column)
        if is_number(text, {}):
            return self.number(column)
        with located(self.table.path, self.line, column, text):
            stamp = read_stamp(text)
            readings = {stamp.epoch(order) for order in stamp.dates}
            if len(readings) != 1 or text.count(":") < 2:
                raise BadValueError(
                    "lacks its seconds, or may have the day or the month first. Give the file as SIPp wrote "
                    "it, or format that column as yyyy-mm-dd hh:mm:ss.000"
                )
        return readings.pop()


def option_of(text: str) -> str | None:
    return next((option for option, header in _HEADERS.items() if header.search(text[:8192])), None)


def read_tables(path: Path, option: str) -> Iterator[Table]:
    text = read_text(path, SIPP_LIMIT)
    headers = list(_HEADERS[option].finditer(text))
    if not headers:
        other = option_of(text)
        advice = f"Give it as {other}" if other else "Give it with SIPp's own column names, or use --claims"
        raise SipcapError(f"{path}: not a file of SIPp's {WRITTEN_BY[option]}. {advice}.")
    number, counted = 1, 0
    for header, end in zip(headers, [*(one.start() for one in headers[1:]), len(text)], strict=True):
        number, counted = number + text.count("\n", counted, header.start()), header.start()
        delimiter = _delimiter(header[0], _NAMES[option][0])
        body = text[header.end() : end]
        yield Table(path, _split(header[0], delimiter), number, body, delimiter, option == STAT)


def _delimiter(header: str, name: str) -> str:
    """-stat_delimiter takes any text, so it is whatever stands between this name and its neighbour."""
    beside = re.search(rf"{name}(\W+)\w|[\w)]([^\w)]+){name}", header, re.IGNORECASE)
    between = (beside[1] or beside[2]).replace('"', "").strip(" ") if beside else ""
    # An empty column doubles the delimiter in the header, but not all along it.
    is_doubled = len(set(between)) == 1 and header.count(between) * len(between) < header.count(between[0])
    return between[0] if is_doubled else between or " "


def _split(line: str, delimiter: str) -> list[str]:
    cells = line.split(delimiter)
    if '"' in line and len(delimiter) == 1:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _plain_times(line: str, delimiter: str, stand_in: str) -> str:
    """Times hold tabs, spaces and colons, any of which may be the delimiter. They become numbers."""
    line = _STAMP.sub(lambda stamp: stand_in or _epoch(stamp), line)
    if delimiter == ":":
        line = re.sub(r"^((?:[^:]*:){3})(?:\d+:){6}", r"\g<1>0:0:", line)  # the two elapsed times
    return _DURATION.sub(lambda duration: stand_in or _milliseconds(duration), line)


def _milliseconds(duration: re.Match[str]) -> str:
    hours, minutes, seconds, micros = map(int, duration.groups())
    # With an exponent, it reads the same under either decimal mark.
    return f"{((hours * 60 + minutes) * 60 + seconds) * 1_000_000 + micros}e-3"


def _epoch(stamp: re.Match[str]) -> str:
    if stamp[4]:
        return stamp[4]
    try:
        moment = datetime.fromisoformat(f"{stamp[1]}T{stamp[2]}{stamp[3] or ''}")
    except ValueError:
        return stamp[0]
    # Local time of an unknown zone is one more offset between the clocks.
    return str((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
