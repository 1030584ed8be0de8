"""Picks the idle and memory figures out of sysstat's two reports: `sadf -d` and `sar`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from sipcap._inputs.delimited import Line, find_delimiter, is_remark, located, split_lines
from sipcap._inputs.moments import epoch_seconds, serial_stamp
from sipcap._inputs.numeric import PERCENT, BadValueError, decimal_mark, is_number, name_key, parse_number
from sipcap._inputs.times import DAY_S, Stamp, read_stamp
from sipcap.errors import SipcapError

_FIGURES = {"pctidle": "%idle", "idlepct": "%idle", "pctmemused": "%memused", "memusedpct": "%memused"}
_FIGURE_HEADING = re.compile(
    r"^.*(?:% ?(?:idle|mem ?used)|(?:idle|memused)\W+%).*$", re.IGNORECASE | re.MULTILINE
)
# `sadf -dh` puts this after a group of columns that repeats for each CPU or device.
_REPEATS = "[...]"
_BANNER = re.compile(r"\bLinux\s+\S+\s+\(.*?\)\s+(?P<date>\d[\d\W\u5e74\u6708\ub144\uc6d4]*\d)")
_CPU_COUNT = re.compile(r"\((\d+) CPU\)")
# sar writes the locale's time: 14:05:00, 02:05:00 PM, 14.05.00, or with Chinese, Japanese or Korean units.
_CLOCK = re.compile(
    r"(\d\d?)[:.\u65f6\u6642\uc2dc] ?(\d\d)[:.\u5206\ubd84] ?(\d\d)[\u79d2\ucd08]?(?:\s+([AP])\.?M\.?)?\s",
    re.IGNORECASE,
)
# sysstat 12.7.1 and later name the zone after a local time. UTC and offsets are part of any time.
_ZONE_NAME = re.compile(r"(?<=\d-\d\d \d\d:\d\d:\d\d) (?!UTC|GMT)([A-Z][A-Za-z]{2,5})\b")


@dataclass(frozen=True)
class Reading:
    """One figure over one interval. `cpu` is None for the whole host."""

    end: Stamp
    interval_s: float
    figure: str
    cpu: int | None
    pct: float


@dataclass
class Report:
    readings: list[Reading] = field(default_factory=list)
    cpus: int | None = None
    # Such as CEST, after sadf's local times.
    zone_names: set[str] = field(default_factory=set)


def parse_report(path: Path, text: str) -> Report:
    heading = _FIGURE_HEADING.search(text)
    if not heading:
        raise SipcapError(
            f"{path}: no %idle or %memused column, so this is not sysstat's CPU or memory report. "
            "Make one with: sadf -d SA_FILE -- -u -r > usage.csv"
        )
    lines = list(split_lines(path, text, find_delimiter(heading[0])))
    # A recorder that was killed leaves half a line.
    unfinished = None if text.endswith("\n") else lines[-1]
    if "timestamp" in name_key(heading[0]):
        readings = list(_sadf_readings(path, lines, unfinished))
    else:
        readings = list(_sar_readings(path, lines, unfinished))
    if not readings:
        raise SipcapError(
            f"{path}: no samples under the column names. Record for longer, or check sar's -s and -e times."
        )
    count = _CPU_COUNT.search(
        " ".join(" ".join(line.cells) for line in lines if "CPU)" in "".join(line.cells))
    )
    return Report(readings, int(count[1]) if count else None, set(_ZONE_NAME.findall(text)))


class _Header:
    """Where a section's row holds its CPU and its figures."""

    def __init__(self, cells: list[str]) -> None:
        self.width = max(place for place, cell in enumerate(cells) if cell) + 1
        repeats = [place for place, cell in enumerate(cells) if cell.endswith(_REPEATS)]
        self.repeats = bool(repeats)
        self.places: dict[str, int] = {}
        for place, cell in enumerate(cells):
            name = _FIGURES.get(name_key(cell), name_key(cell))
            if not repeats or place <= repeats[0]:
                self.places.setdefault(name, place)
            elif place > repeats[-1]:
                self.places.setdefault(name, place - self.width)
        self.figures = [figure for figure in ("%idle", "%memused") if figure in self.places]

    def fits(self, path: Path, line: Line, cells: list[str], unfinished: Line | None) -> bool:
        """False for a last line that was cut short. Any other row of the wrong width is refused."""
        if len(cells) >= self.width and (self.repeats or not any(cells[self.width :])):
            return True
        if line is unfinished:
            return False
        raise SipcapError(
            f"{path}, line {line.number}: {len(cells)} values under {self.width} column names. "
            "Remove the line, or give the file as sysstat wrote it."
        )

    def readings(
        self, path: Path, line: int, cells: list[str], end: Stamp, length: float
    ) -> Iterator[Reading]:
        # The whole host is -1, or "all" in the host's language.
        label = re.fullmatch(r"(\d+)([.,]0+)?", cells[self.places["cpu"]]) if "cpu" in self.places else None
        for figure in self.figures:
            text = cells[self.places[figure]]
            if not text:
                continue
            with located(path, line, figure, text):
                # A percentage has no thousands, so either mark is the decimal one.
                pct = parse_number(text, PERCENT, "," if "," in text else ".")
                # Rounded tick counts put an idle CPU a little over 100.
                if not 0 <= pct <= 105:
                    raise BadValueError("is not between 0 and 100. Give the file as sysstat wrote it")
            cpu = int(label[1]) if label and figure == "%idle" else None
            yield Reading(end, length, figure, cpu, min(pct, 100))


def _sadf_readings(path: Path, lines: list[Line], unfinished: Line | None) -> Iterator[Reading]:
    header: _Header | None = None
    hosts: dict[str, str] = {}
    for line in lines:
        cells = line.cells
        if any(cell.casefold() == "timestamp" for cell in cells):
            header = _Header(cells)
            if header.figures and "interval" not in header.places:
                raise SipcapError(
                    f"{path}, line {line.number}: no interval column. Keep all of sadf's columns."
                )
            continue
        if not header or not header.figures or is_remark(line) or _is_event(cells):
            continue
        if not any(re.search(r"\d", cell) for cell in cells[1:]) or not header.fits(
            path, line, cells, unfinished
        ):
            continue
        interval, stamp = cells[header.places["interval"]], cells[header.places["timestamp"]]
        with located(path, line.number, "interval", interval):
            length = parse_number(interval, {"s": 1}, decimal_mark([interval], [interval]))
        with located(path, line.number, "timestamp", stamp):
            end = _sadf_stamp(stamp)
        host = cells[header.places["hostname"]] if "hostname" in header.places else ""
        if hosts.setdefault(stamp, host) != host:
            raise SipcapError(
                f"{path}, line {line.number}: samples of two hosts, {hosts[stamp]!r} and {host!r}. "
                "Keep only those of the device under test."
            )
        if length > 0:
            yield from header.readings(path, line.number, cells, end, length)


def _is_event(cells: list[str]) -> bool:
    """A restart or a comment, which sadf writes among the samples."""
    return any(cell.startswith(("LINUX-RESTART", "COM ")) for cell in cells[1:])


def _sadf_stamp(text: str) -> Stamp:
    if not is_number(text, {}):
        stamp = read_stamp(_ZONE_NAME.sub("", text))
        if stamp.dates:
            return stamp
    elif (epoch := epoch_seconds(text, number := parse_number(text, {}, None))) is not None:
        day, clock = divmod(epoch, DAY_S)
        return Stamp({"ymd": date.fromordinal(date(1970, 1, 1).toordinal() + int(day))}, clock, 0)
    elif 1 < number < 100_000:
        return serial_stamp(number)
    raise BadValueError("is not a date and time. Give the file as sadf wrote it")


@dataclass
class _SectionClock:
    """The latest interval of one kind of section, in seconds from the midnight before the report began."""

    start: float
    end: float

    def advance(self, clock_s: float) -> None:
        moment = self.end // DAY_S * DAY_S + clock_s
        # A small step back is a corrected clock or the end of summer time, not a new day.
        if moment < self.end - 2 * 3600:
            moment += DAY_S
        if moment != self.end:
            self.start, self.end = self.end, moment


def _banner_dates(text: str) -> dict[str, date]:
    """Empty for a date that cannot be read: the rows then count as having no banner."""
    try:
        return read_stamp(text).dates
    except BadValueError:
        return {}


def _sar_readings(path: Path, lines: list[Line], unfinished: Line | None) -> Iterator[Reading]:
    """sar dates only its banner. Each row ends an interval that began at the row or header before it."""
    dates: dict[str, date] = {}
    clocks: dict[tuple[str, ...], _SectionClock] = {}
    section: tuple[_Header, _SectionClock] | None = None
    for line in lines:
        text = " ".join(filter(None, line.cells))
        timed = _CLOCK.match(text)
        if not timed:
            # Averages, in any language, are the other lines without a time.
            if banner := _BANNER.search(text):
                dates, clocks, section = _banner_dates(banner["date"]), {}, None
            continue
        cells = text[timed.end() :].split()
        if not cells or "RESTART" in cells or "COM" in cells[:2]:
            continue
        with located(path, line.number, "time", timed[0].strip()):
            half = f" {timed[4]}M" if timed[4] else ""
            clock_s = read_stamp(":".join(timed.group(1, 2, 3)) + half).clock_s
        if not any(re.match(r"-?\d", cell) for cell in cells):
            header = _Header(cells)
            clock = clocks.setdefault(tuple(cells), _SectionClock(clock_s, clock_s))
            clock.advance(clock_s)
            section = (header, clock) if header.figures else None
        elif section and section[0].fits(path, line, cells, unfinished):
            header, clock = section
            clock.advance(clock_s)
            if clock.end > clock.start:
                end = Stamp(dates, clock.end, None)
                yield from header.readings(path, line.number, cells, end, clock.end - clock.start)
