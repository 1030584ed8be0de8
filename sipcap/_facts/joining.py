"""The facts of several recordings, as if their captures had been read together."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from sipcap._facts.facts import Facts
from sipcap.errors import SipcapError

_HOSTS = ["src", "dst", "server"]
_KEYS, _STREAMS = ["key", "register_key"], ["stream", "upstream"]


class Offsets(NamedTuple):
    """What to add to a part's numbers."""

    key: int
    stream: int
    frame: int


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
    offsets = [Offsets(0, 0, 0)]
    for part in parts[:-1]:
        keys = max(_next_number(part.tables[name], "key") for name in ("calls", "registrations", "requests"))
        streams, (key, stream, frame) = _next_number(part.tables["streams"], "stream"), offsets[-1]
        offsets.append(Offsets(key + keys, stream + streams, frame + part.totals["packets"]))
    tables, totals, names = renumbered(parts, offsets)
    joined = summed(totals) | names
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
    return Facts([name for part in parts for name in part.names], reading, tables, joined)


def _next_number(rows: pl.LazyFrame, column: str) -> int:
    return int(rows.select(pl.col(column).cast(pl.Int64).max().fill_null(-1) + 1).collect().item())


def renumbered(
    parts: list[Facts], offsets: list[Offsets]
) -> tuple[dict[str, pl.LazyFrame], list[dict[str, Any]], dict[str, list[str]]]:
    """Their rows together and the totals of each, in one numbering; and the hosts and methods of that."""
    names = {
        kind: list(dict.fromkeys(one for part in parts for one in part.totals[kind]))
        for kind in ("hosts", "methods")
    }
    numbers = {kind: {name: number for number, name in enumerate(every)} for kind, every in names.items()}
    tables, totals = [], []
    for part, own in zip(parts, offsets, strict=True):
        hosts, methods = ([numbers[kind][name] for name in part.totals[kind]] for kind in names)
        tables.append({name: _renumbered(rows, hosts, methods, own) for name, rows in part.tables.items()})
        totals.append(_with_hosts(part.totals, hosts))
    return {name: pl.concat(own[name] for own in tables if name in own) for name in tables[0]}, totals, names


def _renumbered(rows: pl.LazyFrame, hosts: list[int], methods: list[int], offsets: Offsets) -> pl.LazyFrame:
    changes = []
    by_name = dict.fromkeys(_KEYS, offsets.key) | dict.fromkeys(_STREAMS, offsets.stream)
    for name, dtype in rows.collect_schema().items():
        numbers = hosts if name in _HOSTS else methods if name == "method" else []
        if numbers != list(range(len(numbers))):
            changes.append(pl.lit(pl.Series(numbers, dtype=dtype)).gather(pl.col(name)).alias(name))
        elif offset := offsets.frame if name.endswith("frame") else by_name.get(name):
            # The columns have no sign, and the cast refuses a number that would fall below 0.
            number = pl.col(name).cast(pl.Int64) if offset < 0 else pl.col(name)
            changes.append((number + offset).cast(dtype))
    return rows.with_columns(changes)


def _with_hosts(totals: dict[str, Any], hosts: list[int]) -> dict[str, Any]:
    return totals | {
        "agents": [(hosts[host], *rest) for host, *rest in totals["agents"]],
        "closed_windows": [(second, hosts[host], port) for second, host, port in totals["closed_windows"]],
        "agent_clocks": [(hosts[host], ahead) for host, ahead in totals.get("agent_clocks", [])],
        "aliases": [(hosts[alias], hosts[host]) for alias, host in totals.get("aliases", [])],
    }


def summed(parts: list[dict[str, Any]]) -> dict[str, Any]:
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
