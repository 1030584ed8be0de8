"""The counters of a -trace_stat file against the wire."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import pairwise

import polars as pl

from sipcap._inputs.sipp import Dump, Statistics
from sipcap._validate.alignment import EDGE_S, Placed
from sipcap._validate.checks import (
    AGREES,
    DIFFERS,
    EXPLAINED,
    NOT_CHECKABLE,
    Finding,
    figure,
    judge,
    same_count,
)
from sipcap._validate.counts import check_outcome, check_retransmissions
from sipcap._validate.wire import OPEN, Wire

# A row marks the edge of a step if it is this near to it: in seconds, or as a share of the step.
_NEAR_S, _NEAR_SHARE = 0.6, 0.1
# A run lies in one step unless more than this share of its calls are in others.
_STRAY_SHARE = 0.02
_NOTHING = Dump(**dict.fromkeys((one.name for one in fields(Dump)), 0))


@dataclass(frozen=True)
class _Period:
    """From one row to a later one, on the capture's clock."""

    first: Dump
    last: Dump

    def growth(self, counter: str) -> float:
        return float(getattr(self.last, counter) - getattr(self.first, counter))

    def holds(self, column: str) -> pl.Expr:
        return pl.col(column).is_between(self.first.time, self.last.time, closed="left")


def step_starts(scripts: pl.DataFrame) -> list[tuple[int, float]]:
    """The steps of a run, each with the start of its first call."""
    steps = scripts.drop_nulls("step").group_by("step").agg(pl.col("start").min(), pl.len()).sort("start")
    main = steps.filter(pl.col("len") >= (1 - _STRAY_SHARE) * pl.col("len").sum())
    return (steps if main.is_empty() else main).select("step", "start").rows()


def only_step(scripts: pl.DataFrame) -> int | None:
    steps = step_starts(scripts)
    return steps[0][0] if len(steps) == 1 else None


def _rows(placed: Placed) -> list[Dump]:
    dumps = [replace(_NOTHING, time=placed.trial.start), *placed.trial.dumps]
    return [replace(dump, time=dump.time + placed.offset) for dump in dumps]


def is_covered(placed: Placed, wire: Wire) -> bool:
    """Whether the capture was running for all of SIPp's calls."""
    rows = _rows(placed)
    before = max((row.attempts for row in rows if row.time < wire.first_time - EDGE_S), default=0)
    by_the_end = min((row.attempts for row in rows if row.time > wire.last_time + EDGE_S), default=None)
    return before <= 1 and (by_the_end is None or same_count(by_the_end, rows[-1].attempts))


def check_counters(
    placed: Placed, wire: Wire, inexcusable: dict[str, str]
) -> Iterator[tuple[int | None, Finding]]:
    rows, scripts = _rows(placed), placed.scripts
    last, step = rows[-1], only_step(scripts)
    for run in placed.trial.runs:
        yield from ((step, finding) for finding in _contradictions(run))
    if not is_covered(placed, wire):
        yield from ((step, finding) for finding in _covered_part(rows, scripts, wire))
        return
    if last.open_calls:  # SIPp was stopped, or its file was copied early
        unfinished = (pl.col("end") > last.time - EDGE_S) | (pl.col("ending") == "INVITE timeout")
        latest = pl.when(unfinished).then("end").rank("ordinal", descending=True) <= last.open_calls
        scripts = scripts.with_columns(
            ending=pl.when(latest).then(pl.lit(OPEN)).otherwise("ending"),
            **{name: pl.col(name) & ~latest.fill_null(False) for name in ("succeeded", "timed_out")},
        )
    totals = [
        judge("attempts", last.attempts, scripts.height, same_count),
        *(
            check_outcome(name, getattr(last, name), scripts, inexcusable)
            for name in ("successful", "failed", "timeouts")
        ),
        _retransmissions(last, scripts, wire),
    ]
    yield from ((step, finding) for finding in totals)
    sound = {finding.metric for finding in totals if finding.verdict != DIFFERS}
    throttled = "attempts" in sound and wire.window_closed(scripts)
    if len(step_starts(scripts)) < 2:
        yield from ((step, finding) for finding in _rates(rows, scripts, throttled))
        return
    for number, period in _periods(rows, scripts):
        findings = [_attempts(period, scripts, "attempts" in sound, throttled)]
        for metric in ("successful", "failed"):
            findings.append(_ended(metric, period, scripts, inexcusable, metric in sound))
        own = [row for row in rows if period.first.time <= row.time <= period.last.time]
        findings += _rates(own, scripts, throttled)
        yield from ((number, finding) for finding in findings)


def _contradictions(run: Statistics) -> Iterator[Finding]:
    """SIPp's own counters add up, so these show an edit whatever the wire says."""
    last = run.dumps[-1]
    if last.created != last.incoming + last.attempts:
        reason = (
            f"TotalCallCreated should be OutgoingCall + IncomingCall ({last.attempts + last.incoming:,.0f})"
        )
        yield Finding("consistency", last.created, None, DIFFERS, reason)
    for cause, count in run.failure_causes.items():
        if count > last.failed and not same_count(last.failed, count):
            yield Finding(
                "consistency",
                last.failed,
                None,
                DIFFERS,
                f"FailedCall is less than {cause} ({count:,.0f}), which is a part of it",
            )


def _covered_part(rows: list[Dump], scripts: pl.DataFrame, wire: Wire) -> Iterator[Finding]:
    inside = [row for row in rows if wire.first_time <= row.time <= wire.last_time]
    if len(inside) > 1:
        finding = _attempts(_Period(inside[0], inside[-1]), scripts, True, False)
        note = f"over the {inside[-1].time - inside[0].time:.0f} s of the run that the capture covers"
        yield replace(finding, reason=", ".join(filter(None, [finding.reason, note])))
    reason = f"the capture covers {'only part' if scripts.height else 'none'} of this run"
    for metric in ("successful", "failed") if len(inside) > 1 else ("attempts", "successful", "failed"):
        yield Finding(metric, getattr(rows[-1], metric), None, NOT_CHECKABLE, reason)


def _retransmissions(last: Dump, scripts: pl.DataFrame, wire: Wire) -> Finding:
    finding = check_retransmissions(last.retransmissions, scripts, wire)
    cut = last.time > wire.last_time if last.retransmissions > (finding.measured or 0) else last.open_calls
    if finding.verdict == DIFFERS and cut and (unfinished := (scripts["ending"] == OPEN).sum()):
        reason = f"{unfinished:,} calls were under way when the capture or the file ended"
        return replace(finding, verdict=NOT_CHECKABLE, reason=reason)
    return finding


def _periods(rows: list[Dump], scripts: pl.DataFrame) -> Iterator[tuple[int, _Period]]:
    """The steps that have a row of SIPp's near each edge."""
    steps = step_starts(scripts)
    edges: list[Dump | None] = [rows[0]]
    for (_, earlier), (_, start) in pairwise(steps):
        row = min(rows, key=lambda row: abs(row.time - start))
        edges.append(row if abs(row.time - start) <= max(_NEAR_S, _NEAR_SHARE * (start - earlier)) else None)
    edges.append(replace(rows[-1], time=rows[-1].time + EDGE_S))
    for (number, _), (first, last) in zip(steps, pairwise(edges), strict=True):
        if first and last and first.time < last.time:
            yield number, _Period(first, last)


def _attempts(period: _Period, scripts: pl.DataFrame, sound: bool, throttled: bool) -> Finding:
    claimed, measured = period.growth("attempts"), scripts.filter(period.holds("start")).height
    finding = judge("attempts", claimed, measured, same_count)
    if finding.verdict != DIFFERS or not sound:
        return finding
    distances = [(pl.col("start") - row.time).abs() for row in (period.first, period.last)]
    near = scripts.filter(pl.min_horizontal(distances) <= EDGE_S).height
    if abs(claimed - measured) <= near:
        reason = (
            f"{near:,} calls began within {1e3 * EDGE_S:.0f} ms of SIPp's rows, and may count on either side"
        )
    elif throttled:
        reason = (
            "the TCP window closed, so calls reached the wire later than SIPp began them; the total agrees"
        )
    else:
        return finding
    return replace(finding, verdict=EXPLAINED, reason=reason)


def _ended(
    metric: str, period: _Period, scripts: pl.DataFrame, inexcusable: dict[str, str], sound: bool
) -> Finding:
    """SIPp counts a call in the period in which it ends, so the wire's are counted likewise."""
    if not period.last.open_calls:  # all that had begun had ended, however long their last request waited
        begun = pl.col("start") < period.last.time
        scripts = scripts.filter(begun).with_columns(pl.col("end").clip(upper_bound=period.last.time - 1e-3))
    finding = check_outcome(metric, period.growth(metric), scripts.filter(period.holds("end")), inexcusable)
    if finding.verdict == DIFFERS and sound:
        under_way = period.first.open_calls + period.last.open_calls
        if abs(period.growth(metric) - (finding.measured or 0)) <= under_way:
            reason = (
                f"SIPp counts a call when its scenario ends, and {under_way:,.0f} were under way at the "
                "edges of the step; the run's total agrees"
            )
            return replace(finding, verdict=EXPLAINED, reason=reason)
    return finding


def _rates(rows: list[Dump], scripts: pl.DataFrame, throttled: bool) -> Iterator[Finding]:
    """Over the rows in which SIPp was beginning calls. Its own average also spans the wait at the end."""
    busy = [row for row, following in pairwise(rows[1:]) if 0 < row.attempts < following.attempts]
    if not busy or busy[-1].time <= rows[0].time:
        return
    period = _Period(rows[0], busy[-1])
    seconds, counted = period.last.time - period.first.time, _attempts(period, scripts, True, throttled)
    claimed, measured = period.growth("attempts") / seconds, (counted.measured or 0) / seconds
    reason = (
        counted.reason
        if counted.verdict != DIFFERS
        else "SIPp's calls did not begin at this rate on the wire"
    )
    yield Finding("rate_per_s", claimed, measured, counted.verdict, reason)
    targets = {row.target_rate for row in busy}
    if len(targets) > 1 or rows[0].attempts:
        return
    target = targets.pop()
    if same_count(int(target * seconds), measured * seconds):
        yield Finding("target_rate", target, measured, AGREES)
    elif counted.verdict != DIFFERS:
        reason = (
            "TargetRate is only what SIPp was asked for in each -rp period, and is capped by -l; "
            f"SIPp itself counted {figure(claimed)} a second"
        )
        yield Finding("target_rate", target, measured, EXPLAINED, counted.reason or reason)
