"""What a written call needs to be decrypted again: its TLS connections, and their keys."""

import polars as pl

from sipcap import _engine
from sipcap._facts.codes import TRANSPORTS, endpoint
from sipcap._facts.facts import Facts
from sipcap._one_call.capture_file import Packet

_SECURE = pl.col("transport").is_in([TRANSPORTS.index("tls"), TRANSPORTS.index("wss")])


def with_secrets(facts: Facts, packets: list[Packet], messages: pl.DataFrame) -> tuple[list[Packet], str]:
    """Adds each connection's packets up to the call's last, since records are numbered from the handshake."""
    connections = _connections_of(facts, messages)
    if connections.is_empty():
        return packets, ""
    wanted = [
        (row["frame"], row["last_frame"], *first, *second, None)
        for row in connections.to_dicts()
        for ends in [((row["src"], row["src_port"]), (row["dst"], row["dst_port"]))]
        for first, second in (ends, ends[::-1])
    ]
    earlier = [Packet(*packet) for packet in _engine.extract_packets(facts.reading, wanted)]
    by_frame = {packet.frame: packet for packet in (*earlier, *packets)}
    keys = _engine.key_log_of(facts.reading, connections["session"].to_list())
    return [by_frame[frame] for frame in sorted(by_frame)], keys


def is_encrypted(messages: pl.DataFrame) -> bool:
    return not messages.filter(_SECURE).is_empty()


def _connections_of(facts: Facts, messages: pl.DataFrame) -> pl.DataFrame:
    ends = {
        "low": pl.min_horizontal(endpoint("src"), endpoint("dst")),
        "high": pl.max_horizontal(endpoint("src"), endpoint("dst")),
    }
    connections = facts.tables["connections"].filter("decrypted").with_columns(**ends).sort("frame")
    own = messages.lazy().filter(_SECURE).select(last_frame=pl.col("frame").cast(pl.UInt64), **ends)
    linked = own.sort("last_frame").join_asof(
        connections, left_on="last_frame", right_on="frame", by=list(ends), check_sortedness=False
    )
    by_connection = linked.drop_nulls("session").group_by(
        "session", "frame", "src", "src_port", "dst", "dst_port"
    )
    return by_connection.agg(pl.max("last_frame")).collect()
