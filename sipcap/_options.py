"""The user's options, checked before any packet is read."""

import ipaddress
import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from sipcap.errors import SipcapError

AXES = (
    "auto",
    "cps",
    "concurrent_calls",
    "registrations_per_s",
    "burst_size",
    "requests_per_s",
    "ringing_calls",
)

# None: no fixed limit. docs/capacity.md gives the reasons.
DEFAULT_LIMITS: dict[str, float | None] = {
    "failure_pct": 0.1,
    "srd_p95_ms": 300.0,
    "rrd_p95_ms": 300.0,
    "max_delta_p95_ms": 90.0,
    "jitter_p95_ms": None,
    "loss_pct": 1.0,
    "cpu_pct": None,
    "burst_timeout_pct": 100 * 2 / 15,
    "retransmission_pct": None,
    "first_response_p95_ms": None,
    "request_p95_ms": 300.0,
    "sdd_p95_ms": None,
    "handshake_p95_ms": 300.0,
}
LIMIT_OF_CRITERION = {
    "failures": "failure_pct",
    "srd": "srd_p95_ms",
    "rrd": "rrd_p95_ms",
    "max_delta": "max_delta_p95_ms",
    "jitter": "jitter_p95_ms",
    "loss": "loss_pct",
    "cpu": "cpu_pct",
    "burst_timeouts": "burst_timeout_pct",
    "retransmissions": "retransmission_pct",
    "first_response": "first_response_p95_ms",
    "request_delay": "request_p95_ms",
    "sdd": "sdd_p95_ms",
    "handshake": "handshake_p95_ms",
}

# Limits with no default, on any other figure of a step. The ratios that measure success are floors.
FLOORS = ("ser_pct", "seer_pct", "scr_pct", "success_pct", "mos")
TIMES = (
    "srd",
    "failed_srd",
    "answer_delay",
    "first_response",
    "sdd",
    "dut_delay",
    "callee_delay",
    "rrd",
    "request",
    "max_delta",
    "jitter",
)
STATISTICS = ("mean", "p50", "p95", "p99", "p99_99", "max")
FIGURE_LIMITS = [
    *FLOORS,
    *("isa_pct", "ira_pct"),
    *(
        name
        for time in TIMES
        for statistic in STATISTICS
        if (name := f"{time}_{statistic}_ms") not in DEFAULT_LIMITS
    ),
]

Limit = float | Literal["off"]
Time = float | str | datetime
KeyLogs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Aliases = str | Iterable[str] | Mapping[str, str]

# 2001-09-09. No capture is 31 years long, so a larger number of seconds is a date.
_EPOCH_SECONDS = 1e9
_MOST_HEADERS = 32


@dataclass(frozen=True)
class Reading:
    """The options that need packets. A bound is nanoseconds, and whether they count from the first packet."""

    paths: list[str]
    t1_ns: int
    filter: str | None
    start: tuple[int, bool] | None
    end: tuple[int, bool] | None
    messages: bool
    # The first address of each pair is read as the second.
    aliases: list[tuple[str, str]] = field(default_factory=list)
    find_aliases: bool = True
    # How far each file's clock is ahead; empty where they all agree.
    clock_offsets_ns: list[int] = field(default_factory=list)
    # How far apart the clocks are of two hosts whose packets were merged into one file.
    copy_lag_ns: int | None = None
    headers: list[str] = field(default_factory=list)
    # Paths only: the keys themselves stay in the engine.
    keylogs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Judging:
    """The options that can change without reading the capture again."""

    dut: list[str] = field(default_factory=list)
    axis: str = "auto"
    limits: dict[str, Limit] = field(default_factory=dict)
    steps_file: str | None = None
    # Start and end in seconds since 1970, and load.
    steps: list[tuple[float, float, float | None]] | None = None
    sar_file: str | None = None
    # Start, end, CPU and memory.
    usage: list[tuple[float, float, float | None, float | None]] | None = None
    cpus: int | None = None

    def limit(self, criterion: str) -> float | None:
        name = LIMIT_OF_CRITERION[criterion]
        value = self.limits.get(name, DEFAULT_LIMITS[name])
        return None if value == "off" else value

    def given(self, criterion: str) -> Limit | None:
        return self.limits.get(LIMIT_OF_CRITERION[criterion])


def check_reading(
    paths: list[str],
    t1: float | None,
    filter: str | None,
    start: Time | None,
    end: Time | None,
    messages: bool,
    aliases: Aliases | None = None,
) -> Reading:
    t1 = 500.0 if t1 is None else t1
    if not 1 <= t1 <= 60_000:
        raise SipcapError(
            f"--t1 {t1:g} is not between 1 and 60000. It is in milliseconds; RFC 3261's is 500."
        )
    first, last = _bound("--from", start), _bound("--to", end)
    if first and last and first[1] == last[1] and first[0] >= last[0]:
        raise SipcapError(f"--from {start} is not before --to {end}.")
    return Reading(paths, round(t1 * 1e6), filter or None, first, last, messages, *_aliases(aliases))


def _aliases(given: Aliases | None) -> tuple[list[tuple[str, str]], bool]:
    """Each address with the one that it is read as, and whether others are to be looked for."""
    if isinstance(given, Mapping):
        given = [f"{alias}={address}" for alias, address in given.items()]
    texts = [given] if isinstance(given, str) else list(given or [])
    pairs = [text for text in texts if text.strip().lower() != "none"]
    names: dict[str, str] = {}
    for text in pairs:
        try:
            alias, address = (str(ipaddress.ip_address(side.strip(" []"))) for side in text.split("="))
        except ValueError:
            raise SipcapError(
                f"--alias {text} is not two addresses. Write them without ports, such as "
                "172.17.0.2=192.0.2.1, or give none."
            ) from None
        old, new = names.get(alias, alias), names.get(address, address)
        names = {one: new if name == old else name for one, name in (names | {old: new}).items()}
    return [(alias, name) for alias, name in names.items() if alias != name], len(pairs) == len(texts)


def is_pipe(path: str) -> bool:
    """Whether a capture can be read only once."""
    return path == "-" or Path(path).is_fifo()


def _bound(flag: str, time: Time | None) -> tuple[int, bool] | None:
    if time is None:
        return None
    try:
        if isinstance(time, str):
            time = float(time) if time.strip().replace(".", "", 1).isdigit() else datetime.fromisoformat(time)
        if isinstance(time, datetime):
            seconds, relative = time.replace(tzinfo=time.tzinfo or UTC).timestamp(), False
        else:
            seconds, relative = time, time < _EPOCH_SECONDS
        if not 0 <= seconds < 2**32:
            raise ValueError
    except ValueError:
        raise SipcapError(
            f"{flag} {time} is not a time. Give seconds from the first packet, such as 12.5, "
            "or ISO 8601, such as 2026-03-01T09:30:00Z."
        ) from None
    return round(seconds * 1e6) * 1000, relative


def check_headers(headers: str | Iterable[str]) -> list[str]:
    names = {
        name.strip().lower(): name.strip() for name in ([headers] if isinstance(headers, str) else headers)
    }
    for name in names.values():
        if not re.fullmatch(r"[\w.!%*+`'~-]+", name, re.ASCII):  # RFC 3261 §25.1's token
            raise SipcapError(f"--header {name}: give a header's name alone, such as X-Test-Id.")
    if len(names) > _MOST_HEADERS:
        raise SipcapError(f"--header: give at most {_MOST_HEADERS} names.")
    # Every column of sipcap's own is in small letters, so a capital keeps a header's apart.
    return [name.title() if name.islower() else name for name in names.values()]


def check_keylogs(keylog: KeyLogs | None) -> list[str]:
    """Full paths, for workers and later passes. A wrong value is not quoted, since it may be the keys."""
    several = isinstance(keylog, Iterable) and not isinstance(keylog, str)
    given: list[object] = [] if keylog is None else [*keylog] if several else [keylog]  # type: ignore[misc]
    paths = [os.fspath(one) for one in given if isinstance(one, str | os.PathLike)]
    if len(paths) < len(given) or any(re.search(r"[0-9a-fA-F]{64}\s+[0-9a-fA-F]{64}", one) for one in paths):
        raise SipcapError("--keylog takes the path of a key log, and not its content.")
    return list(dict.fromkeys(str(Path(path).absolute()) for path in paths))


def check_axis(axis: str) -> str:
    if axis not in AXES:
        raise SipcapError(f"--axis {axis} is not one of {', '.join(AXES)}.")
    return axis


def check_limits(limits: Mapping[str, float | str | None]) -> dict[str, Limit]:
    checked: dict[str, Limit] = {}
    for given_name, value in limits.items():
        name = given_name.strip().lower()
        turned_off = value is None or str(value).strip().lower() == "off"
        name = LIMIT_OF_CRITERION.get(name, name) if turned_off else name
        if name not in DEFAULT_LIMITS and name not in FIGURE_LIMITS:
            raise SipcapError(
                f"--limit {given_name}: no such limit. The names are {', '.join(DEFAULT_LIMITS)}, "
                f"{', '.join(FLOORS)}, isa_pct and ira_pct; or a time and a statistic, as in srd_p99_ms. "
                f"The times are {', '.join(TIMES)}, and the statistics {', '.join(STATISTICS)}."
            )
        if turned_off:
            checked[name] = "off"
            continue
        try:
            number = float(str(value))
        except ValueError:
            number = math.nan
        highest = (
            5 if name == "mos" else 100 if name.endswith("_pct") and name != "retransmission_pct" else 1e12
        )
        if not 0 <= number <= highest:
            unit = (
                "a score up to 5"
                if name == "mos"
                else "a percentage"
                if name.endswith("_pct")
                else "milliseconds"
            )
            raise SipcapError(f"--limit {given_name}={value}: give {unit} as a plain number, or 'off'.")
        checked[name] = number
    return checked


def check_dut(dut: str | Iterable[str]) -> list[str]:
    given = [dut] if isinstance(dut, str) else list(dut)
    if any(one.lower() == "none" for one in given):
        if len(given) > 1:
            raise SipcapError("--dut none cannot be combined with an address.")
        return ["none"]
    return [format_endpoint(*parse_endpoint(one)) for one in given]


def parse_endpoint(text: str, flag: str = "--dut") -> tuple[str, int | None]:
    address, port = text.strip(), ""
    if "]:" in address or address.count(":") == 1:
        address, _, port = address.rpartition(":")
    try:
        if port and not 0 < int(port) < 65536:
            raise ValueError
        return str(ipaddress.ip_address(address.strip("[]"))), int(port) if port else None
    except ValueError:
        raise SipcapError(
            f"{flag} {text} is not an address. Write 192.0.2.1, 192.0.2.1:5060 or [2001:db8::1]:5060"
            + (", or none." if flag == "--dut" else ".")
        ) from None


def format_endpoint(address: str, port: int | None) -> str:
    if port is None:
        return address
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
