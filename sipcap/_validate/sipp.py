"""SIPp's files against the wire."""

from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from sipcap._inputs.sipp import ResponseTimes, Statistics, run_name
from sipcap._present import words
from sipcap._validate.alignment import EDGE_S, Placed, place_response_times, place_runs
from sipcap._validate.checks import NOT_CHECKABLE, OTHER_COUNTERS, Check, Finding, Report
from sipcap._validate.counts import inexcusable_endings
from sipcap._validate.delays import waits_at_own_pace
from sipcap._validate.sipp_counts import check_counters, is_covered
from sipcap._validate.sipp_timers import Timed, check_timers
from sipcap._validate.wire import Wire

# Rows further apart than this do not show when each call began.
_FINE_ROWS_S = 2.5
_NOTABLE_OFFSET_S = 0.5


def check_sipp(stats: list[Statistics], rtts: list[ResponseTimes], wire: Wire) -> Report:
    callers = [run for run in stats if run.dumps[-1].attempts]
    checks = [_of_no_caller(run) for run in stats if not run.dumps[-1].attempts]
    placed, inexcusable = place_runs(callers, wire), inexcusable_endings(wire)
    unpaired, timed = list(rtts), []
    for one in placed:
        file = ", ".join(str(run.path) for run in one.trial.runs)
        checks += [Check("sipp_stat", file, *pair) for pair in check_counters(one, wire, inexcusable)]
        own = {}
        for run in one.trial.runs:
            if times := next((t for t in unpaired if run_name(t.path) == run_name(run.path)), None):
                unpaired.remove(times)
                own[run.start + one.offset] = times
        if is_covered(one, wire):
            timed.append(_timed_run(one, file, own, wire))
        else:
            checks += [
                _unchecked(times, "the capture does not cover all of this run") for times in own.values()
            ]
    taken: set[float] = set()
    for times in unpaired:
        if not times.timers:
            checks.append(_unchecked(times, "the file has no samples"))
            continue
        origin, scripts = place_response_times(times, wire, taken)
        waits = waits_at_own_pace(scripts) if wire.window_closed(scripts) else None
        samples = _samples({origin: times})
        timed.append(
            Timed(scripts, _attempts(scripts, wire), waits, EDGE_S, rtt_file=str(times.path), samples=samples)
        )
    checks += check_timers(timed)
    described = [*(one.scripts for one in placed), *(one.scripts for one in timed)]
    covered = {step for scripts in described for step in scripts["step"].unique()}
    missing = [step["step"] for step in wire.steps if step["step"] not in covered]
    return Report(checks, list(_notes(placed, missing)), [OTHER_COUNTERS] * bool(stats), missing)


def _of_no_caller(run: Statistics) -> Check:
    incoming = run.dumps[-1].incoming
    reason = (
        "this SIPp was the callee; only the caller's files are checked" if incoming else "SIPp made no calls"
    )
    return Check("sipp_stat", str(run.path), None, Finding("attempts", incoming, None, NOT_CHECKABLE, reason))


def _unchecked(times: ResponseTimes, reason: str) -> Check:
    count = sum(map(len, times.timers.values()))
    return Check("sipp_rtt", str(times.path), None, Finding("samples", count, None, NOT_CHECKABLE, reason))


def _attempts(scripts: pl.DataFrame, wire: Wire) -> pl.DataFrame:
    return wire.attempts.join(scripts.select("script"), on="script", how="semi")


def _timed_run(placed: Placed, file: str, rtts: dict[float, ResponseTimes], wire: Wire) -> Timed:
    runs, scripts = placed.trial.runs, placed.scripts
    means = {}
    for timer in dict.fromkeys(timer for run in runs for timer in run.timers):
        weighted = [(run.timers[timer], run.dumps[-1].attempts) for run in runs if timer in run.timers]
        means[timer] = sum(mean * calls for mean, calls in weighted) / sum(calls for _, calls in weighted)
    return Timed(
        scripts,
        _attempts(scripts, wire),
        _waits(placed) if wire.window_closed(scripts) else None,
        doubt=EDGE_S + 2 * placed.trial.lead,
        stat_file=file,
        rtt_file=", ".join(str(times.path) for times in rtts.values()),
        means=means,
        samples=_samples(rtts),
    )


def _samples(by_origin: dict[float, ResponseTimes]) -> dict[str, pl.DataFrame]:
    rows: dict[str, list[tuple[float, float]]] = {}
    for origin, times in by_origin.items():
        for timer, samples in times.timers.items():
            rows.setdefault(timer, []).extend((origin + stop - ms / 1e3, ms) for stop, ms in samples)
    return {timer: pl.DataFrame(own, ["start", "ms"], orient="row") for timer, own in rows.items()}


def _waits(placed: Placed) -> pl.DataFrame:
    """From when SIPp's rows say that each call began until it was on the wire."""
    dumps, scripts = placed.trial.dumps, placed.scripts
    if len(dumps) < 3 or any(b.time - a.time > _FINE_ROWS_S for a, b in pairwise(dumps)):
        return waits_at_own_pace(scripts)
    began: list[float] = []
    interval = 0.0
    for before, row in pairwise(dumps):
        if (calls := round(row.attempts - before.attempts)) > 0:
            # The last calls do not fill their period, so they keep the pace of the one before.
            if row.attempts < dumps[-1].attempts or not interval:
                interval = (row.time - before.time) / calls
            began += [before.time + placed.offset + interval * (number + 0.5) for number in range(calls)]
    known = scripts.head(len(began))
    return known.select(
        "script", wait=(pl.col("start") - pl.Series(began[: known.height], dtype=pl.Float64)).clip(0)
    )


def _notes(placed: list[Placed], missing: list[int]) -> Iterator[str]:
    offsets = sorted(one.offset for one in placed)
    if offsets and abs(offset := offsets[len(offsets) // 2]) >= _NOTABLE_OFFSET_S:
        side = "behind" if offset > 0 else "ahead of"
        yield f"SIPp's clock reads {abs(offset):,.1f} s {side} the capture's, by the pattern of its calls."
    if missing:
        yield f"No file of SIPp's describes {words.steps(missing)}."
