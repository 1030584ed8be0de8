"""Figures of the signalling that the summary gives, but that no verdict goes by."""

from typing import Any, NamedTuple

import polars as pl

from sipcap._attempts import media, signalling
from sipcap._attempts.attempts import SUCCEEDED, Attempts, Kind
from sipcap._attempts.dut import Dut
from sipcap._attempts.statistics import Figure, by_step, overall
from sipcap._facts.codes import TRANSPORTS
from sipcap._facts.facts import Facts
from sipcap._load.plan import Plan, step_of

Row = dict[str, Any]


class StepFigures(NamedTuple):
    """Both are by the step's number."""

    of_kind: dict[Kind, dict[int, Row]]
    # Successes count while the load ran, whichever step they began in.
    successes: dict[int, int]


class Carriage(NamedTuple):
    """How calls travelled."""

    # Of the legs after the caller's.
    onward_transports: list[str]
    # How many there were into the DUT (True) and to others (False). A side that used only UDP is absent.
    connections: dict[bool, int]


def measure_carriage(facts: Facts, hops: pl.DataFrame, dut: Dut) -> Carriage:
    of_calls, legs = hops.filter(kind="calls"), facts.tables["legs"]
    onward = of_calls.filter(~pl.col("first_hop"))["transport"].unique().sort()
    connected = legs.filter(pl.col("transport") > 0) if of_calls["transport"].max() else legs.clear()
    sides = connected.group_by(inbound=dut.receives()).agg(pl.struct("src", "src_port").n_unique())
    return Carriage([TRANSPORTS[code] for code in onward], dict(sides.collect().rows()))


def figures_of_all_calls(facts: Facts, attempts: Attempts, streams: pl.DataFrame) -> Row:
    return overall(signalling.call_samples(attempts.calls.lazy()), _call_figures(facts, streams))


def figures_of_steps(facts: Facts, plan: Plan, streams: pl.DataFrame) -> StepFigures:
    if not plan.steps:
        return StepFigures({}, {})
    attempts, steady = plan.attempts, pl.col("steady")
    queries = {
        Kind.CALLS: (signalling.call_samples(attempts.calls.lazy(), steady), _call_figures(facts, streams)),
        **{
            kind: (signalling.request_samples(attempts.of(kind).lazy(), steady), signalling.REQUEST_FIGURES)
            for kind in (Kind.REGISTRATIONS, Kind.REQUESTS)
        },
    }
    of_kind = {
        kind: by_step(rows.collect(engine="in-memory"), wanted) if attempts.of(kind).height else {}
        for kind, (rows, wanted) in queries.items()
    }
    decided_in = plan.load.filter(SUCCEEDED).select(step=step_of(pl.col("decided"), plan.steps))
    return StepFigures(of_kind, dict(decided_in.drop_nulls().group_by("step").len().collect().rows()))


def _call_figures(facts: Facts, streams: pl.DataFrame) -> list[Figure]:
    expected = media.expects_audio(not streams.is_empty(), facts.last_time)
    return [*signalling.CALL_FIGURES, *media.audio_figures(expected)]
