"""SIPp's -trace_stat and -trace_rtt files."""

import csv
import glob
import math
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sipcap._inputs.numeric import name_key
from sipcap._inputs.text import read_text
from sipcap.errors import SipcapError

STAT, RTT = "--sipp-stat", "--sipp-rtt"
# The delimiter is whatever stands between the first two names.
_HEADERS = {
    STAT: re.compile(r"Start[ _]?Time\"?(.+?)\"?Last[ _]?Reset[ _]?Time", re.IGNORECASE),
    RTT: re.compile(r"Date[ _]ms\"?(.+?)\"?response[ _]time[ _]ms", re.IGNORECASE),
}
_WRITTEN_BY = {STAT: "-trace_stat (NAME_PID_.csv)", RTT: "-trace_rtt (NAME_PID_rtt.csv)"}
_FILE_NAME = re.compile(r"(.*_(\d+))_(rtt)?\.csv(\.\w+)?")
# Date, local time and seconds since 1970 with tabs between; or local time alone; or RFC 3339.
_STAMP = re.compile(
    r"(\d{4}-\d\d-\d\d)[T\s]+(\d\d:\d\d:\d\d(?:\.\d+)?)(Z|[+-]\d\d:?\d\d)?(?:\s+(\d{10}\.\d+))?"
)
_DURATION = re.compile(r"(\d\d):(\d\d):(\d\d):(\d{6})")
_TIMEOUTS = ("FailedMaxUDPRetrans(C)", "FailedTimeoutOnRecv(C)", "FailedTimeoutOnSend(C)")
_COLUMNS = {
    "target_rate": "TargetRate",
    "rate": "CallRate(C)",
    "incoming": "IncomingCall(C)",
    "attempts": "OutgoingCall(C)",
    "created": "TotalCallCreated",
    "open_calls": "CurrentCall",
    "successful": "SuccessfulCall(C)",
    "failed": "FailedCall(C)",
    "retransmissions": "Retransmissions(C)",
}


@dataclass(frozen=True)
class Dump:
    """One row. Counts run from SIPp's start; `time` is seconds since 1970 on its clock."""

    time: float
    target_rate: float
    rate: float
    incoming: float
    attempts: float
    created: float
    open_calls: float
    successful: float
    failed: float
    retransmissions: float
    timeouts: float


@dataclass(frozen=True)
class Statistics:
    """One run of SIPp. `timers` are means in milliseconds, and `failure_causes` the last row's counts."""

    path: Path
    start: float
    dumps: list[Dump]
    timers: dict[str, float]
    failure_causes: dict[str, float]


@dataclass(frozen=True)
class ResponseTimes:
    """For each timer: when it stopped, in seconds from SIPp's start, and what it read, in milliseconds."""

    path: Path
    timers: dict[str, list[tuple[float, float]]]


@dataclass(frozen=True)
class _Row:
    path: Path
    line: int
    cells: dict[str, str]

    def text(self, column: str) -> str:
        if name_key(column) not in self.cells:
            raise SipcapError(f"{self.path}: no {column} column. Give the file as SIPp wrote it.")
        return self.cells[name_key(column)]

    def number(self, column: str) -> float:
        text = self.text(column)
        # SIPp groups no digits, so 1,234 has been through a spreadsheet and could mean either.
        plain = text if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) else text.replace(",", ".")
        try:
            value = float(plain)
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise SipcapError(
                f"{self.path}, line {self.line}: {column} {text[:60]!r} is not as SIPp writes it. "
                "Give SIPp's own file, not a copy saved from a spreadsheet."
            )
        return value


def process_id(path: Path) -> str | None:
    match = _FILE_NAME.fullmatch(path.name)
    return match[2] if match else None


def run_name(path: Path) -> str:
    """What the files of one run have in common."""
    match = _FILE_NAME.fullmatch(path.name)
    return os.path.realpath(path.parent / (match[1] if match else path.name))


def option_for(path: Path) -> str | None:
    """The option that takes this file, or None if it is neither of SIPp's."""
    try:
        head = read_text(path)[:4096]
    except SipcapError:
        return None
    return next((option for option, header in _HEADERS.items() if header.search(head)), None)


def find_files(names: Iterable[str | os.PathLike[str]], option: str) -> list[Path]:
    """Each file once. Of the files that a pattern matches, those of another kind are left out."""
    paths: list[Path] = []
    for name in [os.fspath(one) for one in names]:
        if Path(name).exists() or not re.search(r"[*?\[]", name):
            paths.append(Path(name))
            continue
        found = sorted(map(Path, glob.glob(str(Path(name).expanduser()), recursive=True)))  # noqa: PTH207
        suffix = "rtt" if option == RTT else None
        # A damaged file is still known by its name, and must be reported rather than skipped.
        fitting = [
            path
            for path in found
            if ((match := _FILE_NAME.fullmatch(path.name)) and match[3] == suffix)
            or option_for(path) == option
        ]
        if not fitting:
            raise SipcapError(
                f"{option} {name}: matches no file of {_WRITTEN_BY[option]}. Check the pattern."
            )
        paths += fitting
    return list({os.path.realpath(path): path for path in paths}.values())


def read_statistics(path: Path) -> list[Statistics]:
    """More than one if several runs were joined into the file."""
    runs: list[Statistics] = []
    for names, rows in _tables(path, STAT):
        by_start: dict[float, list[_Row]] = {}
        for row in rows:
            by_start.setdefault(row.number("StartTime"), []).append(row)
        runs += [_statistics(names, start, own) for start, own in by_start.items()]
    if not runs:
        raise SipcapError(f"{path}: no rows under the header. Let SIPp run to its end, and copy it again.")
    return runs


def read_response_times(path: Path) -> list[ResponseTimes]:
    runs = []
    for _, rows in _tables(path, RTT):
        timers: dict[str, list[tuple[float, float]]] = {}
        for row in rows:
            sample = (row.number("Date_ms") / 1e3, row.number("response_time_ms"))
            timers.setdefault(row.text("rtd_no"), []).append(sample)
        runs.append(ResponseTimes(path, timers))
    return runs


def _statistics(names: list[str], start: float, rows: list[_Row]) -> Statistics:
    rows = sorted(rows, key=lambda row: row.number("CurrentTime"))
    dumps = [
        Dump(
            time=row.number("CurrentTime"),
            timeouts=sum(row.number(name) for name in _TIMEOUTS if name_key(name) in row.cells),
            **{field: row.number(name) for field, name in _COLUMNS.items()},
        )
        for row in rows
    ]
    timers, causes = {}, {}
    for name in names:
        if timer := re.fullmatch(
            r"Response[ _]?Time[ _]?(.+)(?<!StDev)(?<!St[ _]Dev)\(C\)", name, re.IGNORECASE
        ):
            timers[timer[1]] = rows[-1].number(name)
        elif re.fullmatch(r"Failed(?![ _]?Call\().+\(C\)", name, re.IGNORECASE):
            causes[name[:-3]] = rows[-1].number(name)
    return Statistics(rows[0].path, start, dumps, timers, causes)


def _tables(path: Path, option: str) -> Iterator[tuple[list[str], list[_Row]]]:
    """The names and rows under each header."""
    text = read_text(path)
    headers = list(_HEADERS[option].finditer(text))
    if not headers:
        other = option_for(path)
        advice = (
            f"Give it as {other}"
            if other
            else "Give it with SIPp's own columns in their order, or use --claims"
        )
        raise SipcapError(f"{path}: not a file of SIPp's {_WRITTEN_BY[option]}. {advice}.")
    starts = [text.rfind("\n", 0, header.start()) + 1 for header in headers]
    for header, start, end in zip(headers, starts, [*starts[1:], len(text)], strict=True):
        delimiter = header[1].strip(' "') or " "
        first, *lines = text[start:end].split("\n")
        names = _split(first, delimiter)
        keys, rows = [name_key(name) for name in names], []
        needed = max(place for place, key in enumerate(keys) if key) + 1
        first_number = text.count("\n", 0, start) + 2
        for place, line in enumerate(lines):
            if not re.search(r"\d", line) or line.startswith("# "):
                continue
            cells = _split(_plain_times(line, delimiter) if option == STAT else line, delimiter)
            if len(cells) >= needed and not any(cells[len(keys) :]) and cells[needed - 1]:
                rows.append(_Row(path, first_number + place, dict(zip(keys, cells, strict=False))))
            elif place < len(lines) - 1:  # a last line with no end is one that SIPp was still writing
                raise SipcapError(
                    f"{path}, line {first_number + place}: a cell is missing, empty or one too many. "
                    "Give the file as SIPp wrote it."
                )
        yield names, rows


def _split(line: str, delimiter: str) -> list[str]:
    cells = line.split(delimiter)
    if '"' in line and len(delimiter) == 1:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _plain_times(line: str, delimiter: str) -> str:
    """Times hold tabs, spaces and colons, any of which may be the delimiter. They become numbers."""
    line = _STAMP.sub(_epoch, line)
    if delimiter == ":":
        line = re.sub(r"^((?:[^:]*:){3})(?:\d+:){6}", r"\g<1>0:0:", line)  # the two elapsed times
    return _DURATION.sub(
        lambda d: str(((int(d[1]) * 60 + int(d[2])) * 60 + int(d[3])) * 1e3 + int(d[4]) / 1e3), line
    )


def _epoch(stamp: re.Match[str]) -> str:
    if stamp[4]:
        return stamp[4]
    try:
        moment = datetime.fromisoformat(f"{stamp[1]}T{stamp[2]}{stamp[3] or ''}")
    except ValueError:
        return stamp[0]
    # Local time of an unknown zone is one more offset between the clocks.
    return str((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
