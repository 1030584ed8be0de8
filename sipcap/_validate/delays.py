"""The spans that a harness's timer can measure, and their figures on the wire."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from sipcap._attempts.statistics import percentile
from sipcap._validate.checks import Alternative, Finding, judge, same_delay

_MS = pl.col("ms")
STATISTICS = {"mean": _MS.mean(), "p95": percentile(_MS, 0.95)}
# The sender's pace is read over at least this long, so that its clock's tick does not show.
_PACE_SECONDS = 0.5


@dataclass(frozen=True)
class Span:
    """`variants` are other samples that go by the same name. `hint` matches the timer names that say so."""

    name: str
    words: str
    delay: pl.Expr
    hint: str
    variants: tuple[tuple[pl.Expr, str], ...] = ()
    start: pl.Expr = pl.col("start")  # noqa: RUF009
    # Seldom timed, and often near half of another span: the values alone are not enough to choose it.
    unusual: bool = False

    def is_named_by(self, timer: str) -> bool:
        return re.search(self.hint, timer, re.IGNORECASE) is not None


_CALL, _SUCCEEDED = pl.col("is_call"), pl.col("succeeded")
_RRD = pl.when(~_CALL).then("rrd_ms")
_FIRST = pl.col("start") == pl.col("start").min().over("script")
_SCRIPT_START = pl.col("start").min().over("script")
_ANSWERED = pl.col("start") + pl.col("answer_delay_ms") / 1e3
_RANG = pl.when(pl.col("srd_status") < 200).then("srd_ms")

SRD = Span(
    "srd",
    "INVITE to 18x",
    pl.when(_SUCCEEDED).then("srd_ms"),
    "srd|pdd",
    (
        (_RANG, "when timed on the calls that got an 18x, answered or not"),
        (pl.col("srd_ms"), "when timed on failed calls too"),
    ),
)
RRD = Span("rrd", "REGISTER to 200", _RRD, "rrd")
ANSWER = Span("answer_delay", "INVITE to 200", pl.col("answer_delay_ms"), "answer")
REQUEST = Span("request", "request to 200", pl.col("delay_ms"), "request")
WHOLE_CALL = Span(
    "whole_call",
    "INVITE to the BYE's 200",
    pl.col("answer_delay_ms") + 1e3 * pl.col("sdt_s") + pl.col("sdd_ms"),
    "call",
)
# Those that a claims file can name.
CLAIMED_SPANS = {span.name: span for span in (SRD, RRD, ANSWER, REQUEST)}
SPANS = (
    ANSWER,
    SRD,
    RRD,
    REQUEST,
    Span("rrd", "first REGISTER to 200", pl.when(_FIRST).then(_RRD), "rrd"),
    Span("rrd_refresh", "later REGISTER to 200", pl.when(~_FIRST).then(_RRD), "rrd"),
    Span(
        "register_to_answer",
        "REGISTER to the INVITE's 200",
        pl.when(~_FIRST).then(1e3 * (_ANSWERED - _SCRIPT_START)),
        "answer",
        start=_SCRIPT_START,
    ),
    Span("sdd", "BYE to 200", pl.col("sdd_ms"), "sdd|bye", start=_ANSWERED + pl.col("sdt_s"), unusual=True),
    Span(
        "first_response",
        "request to first response",
        pl.when(_FIRST).then("first_response_ms"),
        "trying",
        unusual=True,
    ),
)

# Samples (start, ms) under each definition. The first is sipcap's own.
Samples = list[tuple[pl.DataFrame, str]]


def samples_of(span: Span, attempts: pl.DataFrame, waits: pl.DataFrame | None) -> Samples:
    """`waits` has the seconds that each script waited in a sender whose TCP window was closed."""

    def definitions() -> Iterator[tuple[pl.DataFrame, str]]:
        for delay, definition in ((span.delay, ""), *span.variants):
            samples = attempts.select("script", start=span.start, ms=delay).drop_nulls()
            yield samples.drop("script"), definition
            if waits is not None and not samples.is_empty():
                held = samples.join(waits, on="script")
                mean = held.select(pl.col("wait").mean()).item() or 0
                yield (
                    held.select(pl.col("start") - pl.col("wait"), _MS + 1e3 * pl.col("wait")),
                    f"with {1e3 * mean:,.0f} ms of waiting in the sender, behind a closed TCP window",
                )

    return list(definitions())


def waits_at_own_pace(scripts: pl.DataFrame) -> pl.DataFrame:
    """How far each script fell behind the pace that the sender kept before TCP held it back."""
    elapsed, number = pl.col("start") - pl.col("start").first(), pl.int_range(pl.len())
    pace = (number / elapsed).filter(elapsed >= _PACE_SECONDS).max()
    return scripts.select("script", wait=(elapsed - number / pace).clip(0).fill_null(0))


def statistic_of(samples: pl.DataFrame, statistic: str) -> float | None:
    value: float | None = samples.select(STATISTICS[statistic]).item()
    return value


def check_delay(span: Span, statistic: str, claimed: float, samples: Samples) -> Finding:
    figures: list[Alternative] = [(statistic_of(frame, statistic), words) for frame, words in samples]
    return judge(f"{span.name}_{statistic}_ms", claimed, figures[0][0], same_delay, figures[1:])
