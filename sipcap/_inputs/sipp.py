"""SIPp's -trace_stat and -trace_rtt files."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sipcap._inputs.sipp_rows import RTT, STAT, WRITTEN_BY, Row, Table, option_of, read_tables
from sipcap._inputs.text import read_head
from sipcap.errors import SipcapError

_FILE_NAME = re.compile(r"(.*_(\d+))_(rtt)?\.csv(\.\w+)?")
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
        return option_of(read_head(path))
    except SipcapError:
        return None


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
            raise SipcapError(f"{option} {name}: matches no file of {WRITTEN_BY[option]}. Check the pattern.")
        paths += fitting
    return list({os.path.realpath(path): path for path in paths}.values())


def read_statistics(path: Path) -> list[Statistics]:
    """More than one if several runs were joined into the file."""
    runs: list[Statistics] = []
    for table in read_tables(path, STAT):
        by_start: dict[float, list[Row]] = {}
        for row in table.rows():
            by_start.setdefault(row.time("StartTime"), []).append(row)
        runs += [_statistics(table, start, own) for start, own in by_start.items()]
    if not runs:
        raise SipcapError(f"{path}: no rows under the header. Let SIPp run to its end, and copy it again.")
    return runs


def read_response_times(path: Path) -> list[ResponseTimes]:
    runs = []
    for table in read_tables(path, RTT):
        timers: dict[str, list[tuple[float, float]]] = {}
        for row in table.rows():
            sample = (row.number("Date_ms") / 1e3, row.number("response_time_ms"))
            timers.setdefault(row.text("rtd_no"), []).append(sample)
        runs.append(ResponseTimes(path, timers))
    return runs


def _statistics(table: Table, start: float, rows: list[Row]) -> Statistics:
    rows = sorted(rows, key=lambda row: row.time("CurrentTime"))
    dumps = [
        Dump(
            time=row.time("CurrentTime"),
            timeouts=sum(row.number(name) for name in _TIMEOUTS if table.has(name)),
            **{field: row.number(name) for field, name in _COLUMNS.items()},
        )
        for row in rows
    ]
    timers, causes = {}, {}
    for name in table.names:
        if timer := re.fullmatch(
            r"Response[ _]?Time[ _]?(.+)(?<!StDev)(?<!St[ _]Dev)\(C\)", name, re.IGNORECASE
        ):
            timers[timer[1]] = rows[-1].number(name)
        elif re.fullmatch(r"Failed(?![ _]?Call\().+\(C\)", name, re.IGNORECASE):
            causes[name[:-3]] = rows[-1].number(name)
    return Statistics(table.path, start, dumps, timers, causes)
