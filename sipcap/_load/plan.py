"""The plan of a test, as the wire shows it."""

from collections.abc import Iterable
from enum import StrEnum, auto
from typing import NamedTuple

import polars as pl

from sipcap._attempts.attempts import Attempts, Kind
from sipcap._facts.codes import SECOND


class Axis(StrEnum):
    """The quantity that a test varied."""

    CPS = auto()
    CONCURRENT_CALLS = auto()
    RINGING_CALLS = auto()
    REGISTRATIONS_PER_S = auto()
    BURST_SIZE = auto()
    REQUESTS_PER_S = auto()
    # Where each attempt has a TLS connection of its own, and none could be read.
    CONNECTIONS_PER_S = auto()


class Workload(StrEnum):
    OPEN = auto()
    # Each virtual user begins an attempt when its last one ends.
    CLOSED = auto()


class Restraint(StrEnum):
    """What kept the generator from offering more."""

    GENERATOR_CAP = auto()
    TCP_WINDOW = auto()


class Step(NamedTuple):
    """Times are nanoseconds since 1970. Attempts from `start` up to but not including `end` belong to it."""

    number: int
    start: int
    end: int
    attempts: int
    rate: float
    load: float
    # Its load had nothing held it back, as far as the wire shows. Steps are ranked by this.
    offered_load: float = 0.0
    # Without the edges, where it may be mixed with its neighbours. Failures count from `sure_start`.
    sure_start: int = 0
    steady_start: int = 0
    steady_end: int = 0
    # How far chance may have moved its measured load, as a share.
    load_error: float = 0.0
    ramp: bool = False
    held_back_by: Restraint | None = None
    too_small: bool = False
    concurrent_calls: float | None = None
    # From a call's start to its BYE.
    call_length_s: float | None = None
    # Where calls outlast their step: when they were all up, which is when their media counts.
    plateau: tuple[int, int] | None = None

    @property
    def seconds(self) -> float:
        return (self.end - self.start) / SECOND


class Plan(NamedTuple):
    """The frames have gained `step` and `steady`. `load` has the attempts of the kind that was tested."""

    kind: Kind
    axis: Axis
    workload: Workload
    steps: list[Step]
    attempts: Attempts
    load: pl.LazyFrame
    # From answer to BYE, at the lightest load.
    call_length_s: float | None
    # Each step's load is its number of virtual users.
    counts_users: bool

    @property
    def of_calls(self) -> bool:
        return self.kind is Kind.CALLS


def place_in(time: pl.Expr, stretches: list[tuple[int, int]]) -> pl.Expr:
    """The number, from 1, of the stretch that a time falls in, or null. The stretches are in order."""
    if len(stretches) == 1:  # as in a soak, which has the most rows
        return pl.when(time.is_between(*stretches[0], closed="left")).then(pl.lit(1, pl.Int32))
    edges = pl.Series([edge for stretch in stretches for edge in stretch], dtype=pl.Int64)
    numbers = pl.Series(
        [(place + 1) // 2 if place % 2 else None for place in range(len(edges) + 1)], dtype=pl.Int32
    )
    return time.map_batches(
        lambda times: numbers.gather(edges.search_sorted(times, "right")), pl.Int32, is_elementwise=True
    )


def step_of(time: pl.Expr, steps: list[Step]) -> pl.Expr:
    return place_in(time, [(step.start, step.end) for step in steps])


def of_step(values: Iterable[int]) -> pl.Expr:
    """Each row's step's value."""
    by_number, step = pl.Series([None, *values], dtype=pl.Int64), pl.col("step")
    if len(by_number) == 2:  # as in `place_in`
        return pl.when(step.is_not_null()).then(pl.lit(by_number[1], pl.Int64))
    return pl.lit(by_number).gather(step.fill_null(0))
