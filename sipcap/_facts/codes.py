"""The names of the engine's small numbers, in the order of its enums."""

from collections.abc import Sequence
from enum import IntEnum

import polars as pl

SECOND = 1_000_000_000


class Outcome(IntEnum):
    SUCCEEDED = 0
    REJECTED = 1
    SERVER_ERROR = 2
    CANCELLED = 3
    REDIRECTED = 4
    AUTH_FAILED = 5
    TIMEOUT = 6
    STALLED = 7
    INCOMPLETE = 8


OUTCOMES = [outcome.name.lower() for outcome in Outcome][1:]
CALL_OUTCOMES = ["answered", *OUTCOMES]
REGISTRATION_OUTCOMES = ["registered", *OUTCOMES]
TRANSPORTS = ["udp", "tcp", "sctp", "ws"]
LINKS = ["via", "call_id", "session_id", "x_call_id", "charging_id", "numbers", "timing"]
BINDINGS = ["new", "remove", "query"]


def outcome_is(*outcomes: Outcome) -> pl.Expr:
    return pl.any_horizontal(pl.col("outcome") == int(outcome) for outcome in outcomes)


def named(column: str, names: Sequence[str]) -> pl.Expr:
    return pl.col(column).replace_strict(range(len(names)), names, default=None, return_dtype=pl.String)


def endpoint(side: str) -> pl.Expr:
    """A host and port as one number."""
    return pl.col(side).cast(pl.Int64) * 65536 + pl.col(f"{side}_port")
