"""The --sar file: a host's CPU and memory use, placed on the capture's clock."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean
from zoneinfo import ZoneInfo, available_timezones

from sipcap._inputs.refusals import SAR_LIMIT
from sipcap._inputs.sysstat_reports import Reading, parse_report
from sipcap._inputs.text import read_text
from sipcap._inputs.times import Stamp
from sipcap.errors import SipcapError

_SUMMER_TIME_S = 3600


@dataclass(frozen=True)
class UsageSample:
    """One interval, in seconds since 1970. `cpu_pct` is 100 less the idle share of all CPUs."""

    start: float
    end: float
    cpu_pct: float | None
    memory_pct: float | None


@dataclass(frozen=True)
class HostUsage:
    """Samples in time order, and how many CPUs they cover, if the file says."""

    samples: list[UsageSample]
    cpus: int | None


def read_sar(path: Path, capture_start: float, capture_end: float) -> HostUsage:
    """Reads `sadf -d` or `sar` text. The capture's span settles dates such as 05/12 and missing zones.

    Times with no zone are UTC, or this machine's local time if only that overlaps the capture. When
    nothing overlaps, the samples come back all the same, on the date nearest to the capture.
    """
    report = parse_report(path, read_text(path, SAR_LIMIT))
    readings = report.readings
    _refuse_lost_seconds(path, readings)

    def gap(ends: list[float]) -> float:
        spans = zip(readings, ends, strict=True)
        return min(max(capture_start - end, end - r.interval_s - capture_end, 0) for r, end in spans)

    in_utc = list(_possible_ends(path, readings, capture_start))
    ends = min(in_utc, key=gap)
    if report.zone_names:
        ends = _in_named_zone(path, report.zone_names, ends, gap)
    elif gap(ends):
        in_local_time = ([_local(r.end, end) for r, end in zip(readings, e, strict=True)] for e in in_utc)
        ends = next((local for local in in_local_time if not gap(local)), ends)

    listed = {reading.cpu for reading in readings if reading.figure == "%idle"}
    # A report of chosen CPUs alone (sar -P 2,3) describes those CPUs, not the host.
    cpus = (report.cpus or len(listed) - 1) if None in listed else (len(listed) or report.cpus)
    return HostUsage(_samples(readings, ends), cpus or None)


def _in_named_zone(
    path: Path, names: set[str], as_utc: list[float], gap: Callable[[list[float]], float]
) -> list[float]:
    """A name such as CST stands for several zones, and sadf may write the winter's name all year."""
    clocks = [datetime.fromtimestamp(end, UTC) for end in as_utc]
    seasons = [datetime(clocks[0].year, month, 15) for month in (1, 7)]
    by_offsets = defaultdict(list)
    for zone in map(ZoneInfo, sorted(available_timezones())):
        if names <= {zone.tzname(season) for season in seasons}:
            by_offsets[tuple(clocks[at].replace(tzinfo=zone).timestamp() for at in (0, -1))].append(zone)
    likeliest_first = sorted(by_offsets.values(), key=len, reverse=True)
    choices = [[clock.replace(tzinfo=zones[0]).timestamp() for clock in clocks] for zones in likeliest_first]
    starts = [ends[0] for ends in choices if not gap(ends)]
    if not choices or (starts and max(starts) - min(starts) > _SUMMER_TIME_S):
        raise SipcapError(
            f"{path}: the time zone {min(names)} is unknown, or could be one of several. "
            "Export the file in UTC: run sadf -d without -T or -t."
        )
    return min(choices, key=gap)


def _refuse_lost_seconds(path: Path, readings: list[Reading]) -> None:
    brief = [reading for reading in readings if reading.interval_s < 60]
    series = {(reading.figure, reading.cpu) for reading in brief}
    if len(brief) > len(series) and all(reading.end.clock_s % 60 == 0 for reading in brief):
        raise SipcapError(
            f"{path}: the timestamps have lost their seconds, as when a spreadsheet saves them. "
            "Give the file as sadf wrote it, or format that column as yyyy-mm-dd hh:mm:ss."
        )


def _possible_ends(path: Path, readings: list[Reading], capture_start: float) -> Iterator[list[float]]:
    """Each reading's end in UTC, once for each way to read the file's dates."""
    stamps = [reading.end for reading in readings]
    if not any(stamp.dates for stamp in stamps):
        # sar's rows without their banner: the recording began on the capture's day, or one beside it.
        day = datetime.fromtimestamp(capture_start, UTC).date()
        days = {str(shift): day + timedelta(days=shift) for shift in (0, -1, 1)}
        stamps = [replace(stamp, dates=days) for stamp in stamps]
    orders = [order for order in stamps[0].dates if all(order in stamp.dates for stamp in stamps)]
    if not orders:
        raise SipcapError(
            f"{path}: its dates are written in more than one way. Export it again with sadf -d."
        )
    for order in orders:
        yield [stamp.epoch(order) for stamp in stamps]


def _local(stamp: Stamp, as_utc: float) -> float:
    if stamp.offset_s is not None:
        return as_utc
    try:
        return datetime.fromtimestamp(as_utc, UTC).replace(tzinfo=None).timestamp()
    except (OSError, OverflowError, ValueError):
        # A date beyond the platform's zone rules is far from any capture in either zone.
        return as_utc


def _samples(readings: list[Reading], ends: list[float]) -> list[UsageSample]:
    starts: dict[float, float] = {}
    idle: defaultdict[float, dict[int | None, float]] = defaultdict(dict)
    memory: dict[float, float] = {}
    for reading, end in zip(readings, ends, strict=True):
        starts.setdefault(end, end - reading.interval_s)
        if reading.figure == "%idle":
            idle[end][reading.cpu] = reading.pct
        else:
            memory[end] = reading.pct
    return [UsageSample(starts[end], end, _busy_pct(idle[end]), memory.get(end)) for end in sorted(starts)]


def _busy_pct(idle: dict[int | None, float]) -> float | None:
    if not idle:
        return None
    return round(100 - idle.get(None, fmean(idle.values())), 6)
