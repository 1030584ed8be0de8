"""The facts of several recordings, as if their captures had been read together."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import Any

import polars as pl

from sipcap._facts.facts import Facts
from sipcap.errors import SipcapError

_HOSTS = ["src", "dst", "server"]
_KEYS, _STREAMS = ["key", "register_key"], ["stream", "upstream"]


def join_facts(parts: list[Facts]) -> Facts:
    parts = sorted(parts, key=lambda part: part.first_time)
    for earlier, later in pairwise(parts):
        if later.first_time <= earlier.last_time:
            raise SipcapError(
                f"The results of {earlier.names[0]} and {later.names[0]} overlap in "
                "time, so joining them could "
                "count calls twice. Analyse their captures together instead."
            )
        if later.reading.t1_ns != earlier.reading.t1_ns:
            raise SipcapError(
                f"The results of {earlier.names[0]} and {later.names[0]} were made with different --t1."
            )
    hosts, methods = (
        list(dict.fromkeys(one for part in parts for one in part.totals[name]))
        for name in ("hosts", "methods")
    )
    host_numbers, renumbered, totals = {host: number for number, host in enumerate(hosts)}, [], []
    keys = streams = frames = 0
    for part in parts:
        own_hosts = [host_numbers[host] for host in part.totals["hosts"]]
        own_methods = [methods.index(method) for method in part.totals["methods"]]
        offsets = dict.fromkeys(_KEYS, keys) | dict.fromkeys(_STREAMS, streams)
        renumbered.append(
            {
                name: _renumbered(rows, own_hosts, own_methods, offsets, frames)
                for name, rows in part.tables.items()
            }
        )
        totals.append(_with_hosts(part.totals, own_hosts))
        keys += max(_next_number(part.tables[name], "key") for name in ("calls", "registrations", "requests"))
        streams, frames = (
            streams + _next_number(part.tables["streams"], "stream"),
            frames + part.totals["packets"],
        )
    joined = _summed(totals) | {"hosts": hosts, "methods": methods}
    joined["recording_ends"] = sorted(
        {*joined.get("recording_ends", []), *(part.last_time for part in parts[:-1])}
    )
    readings = [part.reading for part in parts]
    reading = replace(
        readings[0],
        paths=[path for one in readings for path in one.paths],
        filter=readings[0].filter if len({one.filter for one in readings}) == 1 else None,
        keylogs=list(dict.fromkeys(path for one in readings for path in one.keylogs)),
        start=None,
        end=None,
        messages=all(one.messages for one in readings),
        headers=readings[0].headers if all(one.headers == readings[0].headers for one in readings) else [],
        clock_offsets_ns=[],
        copy_lag_ns=None,
    )
    tables = {name: pl.concat(own[name] for own in renumbered) for name in renumbered[0]}
    return Facts([name for part in parts for name in part.names], reading, tables, joined)


def _next_number(rows: pl.LazyFrame, column: str) -> int:
    return int(rows.select(pl.col(column).cast(pl.Int64).max().fill_null(-1) + 1).collect().item())


def _renumbered(
    rows: pl.LazyFrame, hosts: list[int], methods: list[int], offsets: dict[str, int], frames: int
) -> pl.LazyFrame:
    changes = []
    for name, dtype in rows.collect_schema().items():
        if name in (*_HOSTS, "method"):
            changes.append(
                pl.col(name).replace_strict(
                    dict(enumerate(methods if name == "method" else hosts)), default=None, return_dtype=dtype
                )
            )
        elif name in offsets or name.endswith("frame"):
            changes.append((pl.col(name) + offsets.get(name, frames)).cast(dtype))
    return rows.with_columns(changes)


def _with_hosts(totals: dict[str, Any], hosts: list[int]) -> dict[str, Any]:
    return totals | {
        "agents": [(hosts[host], *rest) for host, *rest in totals["agents"]],
        "closed_windows": [(second, hosts[host], port) for second, host, port in totals["closed_windows"]],
        "agent_clocks": [(hosts[host], ahead) for host, ahead in totals.get("agent_clocks", [])],
        "aliases": [(hosts[alias], hosts[host]) for alias, host in totals.get("aliases", [])],
    }


def _summed(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """Counts add up, lists follow one another, and times span them all."""
    joined: dict[str, Any] = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        values = [part[name] for part in parts if part.get(name) is not None]
        if not values:
            joined[name] = None
        elif name in ("origin", "first_time"):
            joined[name] = min(values)
        elif name in ("last_time", "largest_step_back") or isinstance(values[0], bool):
            joined[name] = max(values)
        elif isinstance(values[0], dict):
            joined[name] = dict(sorted(sum(map(Counter, values), Counter[str]()).items()))
        else:
            joined[name] = (
                [item for value in values for item in value] if isinstance(values[0], list) else sum(values)
            )
    return joined
