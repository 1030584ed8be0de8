"""A call's packets, from a second pass over the capture."""

from __future__ import annotations

import io
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import polars as pl

from sipcap import _engine
from sipcap._extras import missing_extra
from sipcap._facts.facts import Facts, gather
from sipcap._one_call.capture_file import Packet, as_pcapng, write_capture
from sipcap._one_call.find import Exchange, Row, find_exchanges
from sipcap._one_call.secrets import is_encrypted, with_secrets
from sipcap._results.result import Result
from sipcap.errors import SipcapError

if TYPE_CHECKING:
    from scapy.plist import PacketList

# Each run's messages, and the size and time of the files that they came from.
_read_again: WeakKeyDictionary[Result, tuple[list[tuple[int, int]], Facts]] = WeakKeyDictionary()


class Written(NamedTuple):
    packets: int
    file_format: str
    # What the reader should know of its encryption.
    note: str


def write_calls(
    path: Path,
    facts: Facts,
    messages: list[Row],
    streams: list[Row],
    with_keys: bool,
    comments: dict[int, str] | None = None,
) -> Written:
    packets, keys, note = _packets(facts, messages, streams), "", ""
    table = pl.DataFrame(messages, facts.tables["messages"].collect_schema())
    if is_encrypted(table) and with_keys:
        packets, keys = with_secrets(facts, packets, table)
        note = " It holds TLS keys, which also open any other calls on the same connections. Keep it private."
    elif is_encrypted(table):
        note = " Its SIP is encrypted, and the keys were left out. Add --with-keys to read it elsewhere."
    return Written(len(packets), write_capture(path, packets, comments, keys), note)


def extract(facts: Facts, exchanges: list[Exchange]) -> list[Packet]:
    return _packets(facts, *rows_of_exchanges(exchanges))


def rows_of_exchanges(exchanges: list[Exchange]) -> tuple[list[Row], list[Row]]:
    """Their messages and their streams."""
    return (
        [row for one in exchanges for row in one.messages],
        [row for one in exchanges for row in one.streams],
    )


def rows_of_attempts(chosen_in: Result, chosen: pl.DataFrame, whole: Result) -> tuple[list[Row], list[Row]]:
    """`chosen` has keys of `chosen_in`, which may have seen only a part of the capture that `whole` read."""
    key, tables = pl.col("key"), whole.facts.tables
    own = pl.concat([chosen["key"], chosen["opener"].drop_nulls()]).implode()
    seen = chosen_in.facts.tables["messages"].filter(key.is_in(own)).select("frame", "call_id")
    attempts = (
        tables["messages"]
        .join(seen, on=["frame", "call_id"], how="semi")
        .select("key", "call_id")
        .unique()
        .collect()
    )
    # What the engine tied to no attempt, such as a very late response, goes by its Call-ID.
    belongs = key.is_in(attempts["key"].drop_nulls().implode()) | key.is_null() & pl.col("call_id").is_in(
        attempts["call_id"].implode()
    )
    messages, streams = (
        tables[name].filter(belongs).collect().to_dicts() for name in ("messages", "streams")
    )
    return messages, streams


def _packets(facts: Facts, messages: list[Row], streams: list[Row]) -> list[Packet]:
    spans = [(row, row["first_frame"], row["frame"]) for row in messages]
    spans += [(row, row["frame"], row["last_frame"]) for row in streams]
    wanted = [
        (first, last, row["src"], row["src_port"], row["dst"], row["dst_port"], row.get("ssrc"))
        for row, first, last in spans
    ]
    return [Packet(*packet) for packet in _engine.extract_packets(facts.reading, wanted)]


def scapy_packets(result: Result, call_id: str) -> PacketList:
    try:
        import scapy.all  # noqa: F401 (loads the layers)
        from scapy.utils import rdpcap
    except ImportError:
        raise missing_extra("Run.packets", "scapy", "scapy") from None
    facts = _facts_with_messages(result)
    packets = rdpcap(io.BytesIO(as_pcapng(extract(facts, find_exchanges(result, facts, call_id)))))
    packets.listname = "call"
    return packets


def _facts_with_messages(result: Result) -> Facts:
    """Frame numbers hold only for the capture as it was, so even a run that has messages reads it again."""
    earlier = result.facts
    stamps = [_stamp(path) for path in earlier.reading.paths]
    if result not in _read_again or _read_again[result][0] != stamps:
        reading = replace(earlier.reading, messages=True)
        engine = _engine.Pass(reading)
        try:
            facts = replace(gather(engine, reading, None), names=earlier.names)
        finally:
            engine.cancel()
        if _outline(facts) != _outline(earlier):
            raise SipcapError(f"{earlier.names[0]}: has changed since it was analysed. Analyse it again.")
        _read_again[result] = stamps, facts
    return _read_again[result][1]


def _outline(facts: Facts) -> list[object]:
    return [facts.totals[name] for name in ("packets", "first_time", "last_time", "requests", "responses")]


def _stamp(path: str) -> tuple[int, int]:
    if path == "-":
        raise SipcapError(
            "Run.packets needs the packets, and standard input cannot be read again. "
            "Save the capture to a file, and analyse that."
        )
    if not Path(path).is_file():
        raise SipcapError(
            f"{path}: Run.packets needs the packets, and this capture is no longer there. "
            "Put it back, or analyse it where it is now."
        )
    status = Path(path).stat()
    return status.st_size, status.st_mtime_ns
