"""The engine's small numbers, by the names that it gives them."""

from collections.abc import Sequence
from enum import StrEnum, auto

import polars as pl

from sipcap import _engine

SECOND = 1_000_000_000

_NAMES = _engine.code_names()
OUTCOMES, TRANSPORTS, LINKS, BINDINGS = (_NAMES[n] for n in ("outcome", "transport", "linked_by", "binding"))
FAULTS, ENDINGS, UNREAD_REASONS = _NAMES["fault"], _NAMES["ending"], _NAMES["unread"]
TOPICS = _NAMES["topic"]


class Outcome(StrEnum):
    SUCCEEDED = auto()
    REJECTED = auto()
    SERVER_ERROR = auto()
    CANCELLED = auto()
    REDIRECTED = auto()
    AUTH_FAILED = auto()
    TIMEOUT = auto()
    STALLED = auto()
    INCOMPLETE = auto()
    UNREACHABLE = auto()


class Fault(StrEnum):
    """What went wrong with a call that had been answered."""

    HUNG_UP = auto()
    ACK_LOST = auto()
    REQUEST_FAILED = auto()


CALL_OUTCOMES, REGISTRATION_OUTCOMES = (
    [success if name == Outcome.SUCCEEDED else name for name in OUTCOMES]
    for success in ("answered", "registered")
)


def outcome_is(*outcomes: str) -> pl.Expr:
    return pl.any_horizontal(pl.col("outcome") == OUTCOMES.index(outcome) for outcome in outcomes)


def fault_is(fault: Fault) -> pl.Expr:
    return pl.col("fault").eq_missing(FAULTS.index(fault))


def named(column: str, names: Sequence[str]) -> pl.Expr:
    return pl.col(column).replace_strict(range(len(names)), names, default=None, return_dtype=pl.String)


def endpoint(side: str) -> pl.Expr:
    """A host and port as one number."""
    return pl.col(side).cast(pl.Int64) * 65536 + pl.col(f"{side}_port")
