"""Picks what belongs to a Call-ID out of the engine's tables, which must include the messages."""

from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from sipcap._facts.facts import Facts
from sipcap._one_call.near import near_matches
from sipcap._printable import printable
from sipcap._results.result import Result
from sipcap.errors import SipcapError

Row = dict[str, Any]


@dataclass
class Exchange:
    """A call with the REGISTER that opened it, a registration, or messages that are part of neither."""

    kind: Literal["call", "registration", "other"]
    call_id: str
    # Its row of the public table.
    figures: Row = field(default_factory=dict)
    # Rows of the engine's tables, in the order captured.
    legs: list[Row] = field(default_factory=list)
    messages: list[Row] = field(default_factory=list)
    streams: list[Row] = field(default_factory=list)


def find_exchanges(result: Result, facts: Facts, call_id: str) -> list[Exchange]:
    """In time order. `facts` are the run's own, or those of the same capture read again."""
    call_id = _as_captured(facts, _as_the_engine_reads(call_id))
    seen = facts.tables["messages"].filter(pl.col("call_id") == call_id).select("key").unique().collect()
    if seen.is_empty():
        raise _unknown(facts, call_id)
    by_key = _attempts(result, facts, seen["key"].drop_nulls().to_list())
    for leg in _rows(facts.tables["legs"], pl.col("key").is_in(list(by_key))):
        by_key[leg["key"]].legs.append(leg)
    call_ids = list({call_id, *(leg["call_id"] for one in by_key.values() for leg in one.legs)})
    keys = list({*by_key, *seen["key"].drop_nulls()})
    belongs = pl.col("key").is_in(keys) | (pl.col("key").is_null() & pl.col("call_id").is_in(call_ids))

    # What the engine tied to no attempt, such as a very late response, goes with the one before it.
    current, exchanges = Exchange("other", call_id), []
    rows = _rows(facts.tables["messages"], belongs) + _rows(facts.tables["streams"], belongs)
    for row in sorted(rows, key=lambda row: row["frame"]):
        owner = by_key.get(row["key"], current)
        if not owner.messages and not owner.streams:
            current = owner
            exchanges.append(owner)
        (owner.streams if "ssrc" in row else owner.messages).append(row)
    return exchanges


def _as_the_engine_reads(text: str) -> str:
    """A command line can hold any bytes. What is not UTF-8 is Latin-1."""
    raw = text.encode(errors="surrogateescape")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def _as_captured(facts: Facts, given: str) -> str:
    """A Call-ID may be given as sipcap prints it, with its control characters spelled out."""
    if "\\" not in given:
        return given
    call_id = pl.col("call_id")
    unusual = (
        facts.tables["messages"].filter(call_id.str.contains(r"[\p{C}\p{Z}\\]")).select(call_id.unique())
    )
    alike = sorted(one for one in unusual.collect()["call_id"] if given in (one, printable(one)))
    return alike[0] if alike and given not in alike else given


def _rows(table: pl.LazyFrame, condition: pl.Expr) -> list[Row]:
    return table.filter(condition).collect().sort("frame", maintain_order=True).to_dicts()


def _attempts(result: Result, facts: Facts, keys: list[int]) -> dict[int, Exchange]:
    by_key = {}
    for call, figures in _with_figures(result, facts, "calls", keys):
        by_key[call["key"]] = Exchange("call", call["call_id"], figures)
        # An earlier REGISTER by the same user is the call's only where the analysis took it to be.
        if call["register_shares_call_id"] or figures["rrd_ms"] is not None:
            by_key[call["register_key"]] = by_key[call["key"]]
    rest = [key for key in keys if key not in by_key]
    for registration, figures in _with_figures(result, facts, "registrations", rest):
        by_key[registration["key"]] = Exchange("registration", registration["call_id"], figures)
    return by_key


def _with_figures(result: Result, facts: Facts, table: str, keys: list[int]) -> list[tuple[Row, Row]]:
    """The engine's rows, each with its public row, which has no key."""
    rows = _rows(facts.tables[table], pl.col("key").is_in(keys)) if keys else []
    if not rows:
        return []
    public = _rows(result.scan(table), pl.col("frame").is_in([row["frame"] for row in rows]))
    by_start = {(row["call_id"], row["frame"]): row for row in public}
    return [(row, by_start[row["call_id"], row["frame"]]) for row in rows]


def _unknown(facts: Facts, call_id: str) -> SipcapError:
    tables, reading = facts.tables, facts.reading
    holders = [tables[name] for name in ("legs", "registrations", "requests")]
    holders.append(tables["messages"].filter(pl.col("key").is_null()))
    near = near_matches(call_id, pl.concat(table.select("call_id") for table in holders))
    first, *others = ("standard input" if name == "-" else name for name in facts.names)
    files = f"{first} and {len(others):,} more" if others else first
    narrowed = " within --filter, --from and --to" if reading.filter or reading.start or reading.end else ""
    advice = (
        "The nearest are:" + "".join(f"\n  {one}" for one in near)
        if near
        else "None is like it. `sipcap analyze --out DIR` lists them in its tables."
    )
    return SipcapError(f"{files}: no message{narrowed} has the Call-ID {call_id}. {advice}")
