"""The facts of a capture's parts, as one pass would have given them."""

from dataclasses import replace
from itertools import groupby
from typing import Any

import polars as pl

from sipcap._attempts.groundwork import groundwork_of
from sipcap._facts.codes import ENDINGS, endpoint
from sipcap._facts.facts import Facts, Groundwork
from sipcap._facts.joining import Offsets, renumbered, summed

_SEAM_TABLES = ("states", "uses", "loose_ends")
_SEAM_TOTALS = (
    "lead_in_packets",
    "keys",
    "streams",
    "most_agents",
    "watch_until",
    "settled_jumps",
    "handed_on_jumps",
    "misfit",
    "empty_tables",
)


def join_parts(parts: list[Facts]) -> tuple[dict[str, pl.LazyFrame], dict[str, Any], Groundwork]:
    """Tables, totals and groundwork."""
    offsets, keys, streams, frames = [], 0, 0, 0
    for part in parts:
        (first_key, next_key), (first_stream, next_stream) = part.totals["keys"], part.totals["streams"]
        offsets.append(
            Offsets(keys - first_key, streams - first_stream, frames - part.totals["lead_in_packets"])
        )
        keys, streams = offsets[-1].key + next_key, offsets[-1].stream + next_stream
        frames = offsets[-1].frame + part.totals["packets"]
    # Groundwork is renumbered and joined as the tables are.
    first, *later = (replace(part, tables=part.tables | groundwork_of(part)._asdict()) for part in parts)
    tables, each_totals, names = renumbered([first, *map(_for_joining, later)], offsets)
    groundwork = Groundwork(*map(tables.pop, Groundwork._fields))
    totals = summed([{name: one[name] for name in one if name not in _SEAM_TOTALS} for one in each_totals])
    agents: dict[tuple[int, int], str] = {}
    for host, port, name in totals["agents"]:
        if len(agents) < parts[0].totals["most_agents"]:
            agents.setdefault((host, port), name)
    totals |= names | {
        "packets": frames,
        "origin": parts[0].totals["origin"],
        "limits_reached": parts[0].totals["limits_reached"],
        "agents": sorted((*at, name) for at, name in agents.items()),
        "closed_windows": sorted(set(totals["closed_windows"])),
        "recording_ends": sorted(set(totals["recording_ends"])),
        "seconds": [_one_second(list(same)) for _, same in groupby(totals["seconds"], lambda one: one[0])],
        "skipped": dict(sorted(totals["skipped"].items())),
        "unknown_links": list(
            summed([{"links": dict(one["unknown_links"])} for one in each_totals])["links"].items()
        ),
    }
    tables["connections"] = _with_ends(tables["connections"], tables["loose_ends"])
    return {name: rows for name, rows in tables.items() if name not in _SEAM_TABLES}, totals, groundwork


def _for_joining(part: Facts) -> Facts:
    """Every piece of a table slows each query on it, even an empty one. The first part keeps all its
    tables, so that each has a piece."""
    useless = {*part.totals["empty_tables"], "states", "uses"}
    return replace(part, tables={name: rows for name, rows in part.tables.items() if name not in useless})


def _one_second(pieces: list[tuple[int, int, int]]) -> tuple[int, int, int]:
    """Its messages and bytes, where a cut lies in it."""
    return pieces[0][0], sum(piece[1] for piece in pieces), sum(piece[2] for piece in pieces)


def _with_ends(connections: pl.LazyFrame, loose_ends: pl.LazyFrame) -> pl.LazyFrame:
    """A connection that one part left open ends at the first FIN or RST that a later part could not place."""
    src, dst = endpoint("src"), endpoint("dst")
    ends = {"low": pl.min_horizontal(src, dst), "high": pl.max_horizontal(src, dst)}
    openings = connections.select(**ends, client=src, opening="frame").sort("opening")
    by_client, resets = pl.col("sender") == pl.col("client"), pl.col("resets")
    ending = (
        pl.when(by_client)
        .then(pl.when(resets).then(ENDINGS.index("client_reset")).otherwise(ENDINGS.index("client_closed")))
        .otherwise(
            pl.when(resets).then(ENDINGS.index("server_reset")).otherwise(ENDINGS.index("server_closed"))
        )
    )
    first_ends = (
        loose_ends.select("time", "frame", "resets", **ends, sender=src)
        .sort("frame")
        .join_asof(openings, left_on="frame", right_on="opening", by=list(ends), check_sortedness=False)
        .unique("opening", keep="first", maintain_order=True)
        .select(frame="opening", end="time", late_ending=ending.cast(pl.UInt8))
    )
    ends_late = (pl.col("ending") == ENDINGS.index("open")) & pl.col("end").is_not_null()
    # polars divides by a constant through its reciprocal, which changes the last digit. A column avoids that.
    lasted = pl.col("end") - pl.col("start")
    lasted_ms = lasted / (lasted * 0 + 1e6)
    return (
        connections.join(first_ends, on="frame", how="left", maintain_order="left")
        .with_columns(
            ending=pl.when(ends_late).then("late_ending").otherwise("ending"),
            ended_ms=pl.when(ends_late).then(lasted_ms).otherwise("ended_ms"),
        )
        .drop("end", "late_ending")
    )
