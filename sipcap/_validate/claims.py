"""A claims file against the wire."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from sipcap._present import words
from sipcap._validate.checks import (
    AGREES,
    DIFFERS,
    EXPLAINED,
    NOT_CHECKABLE,
    Check,
    Finding,
    judge,
    same_count,
    same_delay,
    same_jitter,
)
from sipcap._validate.counts import check_outcome, check_retransmissions, inexcusable_endings
from sipcap._validate.delays import RRD, SRD, check_delay, samples_of, waits_at_own_pace
from sipcap._validate.wire import OPEN, Wire

Step = dict[str, Any]
Row = dict[str, float]

_SAME_LOAD_SHARE = 0.02
_MOST_LOADS_NAMED = 12
_HELD_BACK = {
    "generator_cap": "the load is a request, and the generator's cap on open calls held it back",
    "tcp_window": "the load is a request, and the DUT's closed TCP window held it back",
}


def check_claims(
    rows: list[Row], file: str, wire: Wire, streams: pl.LazyFrame
) -> tuple[list[Check], list[str]]:
    """The checks, and a note on the steps that no row claims."""
    steps, inexcusable = _match(rows, wire), inexcusable_endings(wire)
    checks = []
    for place, row in enumerate(rows):
        if (step := steps.get(place)) is None:
            reason = f"no step is left at this load; {_loads_seen(wire)}; see --axis and --steps"
            checks.append(Check("claims", file, None, Finding("load", row["load"], None, DIFFERS, reason)))
            continue
        findings = [
            _load(row["load"], step, wire),
            *_counts(row, step, wire, inexcusable),
            *_delays(row, step, wire),
            *_media(row, step, streams),
        ]
        checks += [Check("claims", file, step["step"], finding) for finding in findings]
    missing = [step["step"] for step in wire.steps if step not in steps.values()]
    return checks, [f"No row of {file} describes {words.steps(missing)}."] if missing else []


def _loads_seen(wire: Wire) -> str:
    loads = [step["load"] for step in wire.steps]
    if not loads:
        return "the capture has no load steps"
    shown = words.listed([words.load(load) for load in loads])
    if len(loads) > _MOST_LOADS_NAMED:
        shown = f"{len(loads):,} steps from {words.load(min(loads))} to {words.load(max(loads))}"
    return f"the capture has {shown} {words.UNITS[wire.axis]}"


def _load(claimed: float, step: Step, wire: Wire) -> Finding:
    measured, attempts = step["load"], max(step["attempts"], 1)
    share = abs(claimed - measured) / max(measured, claimed, 1e-9)
    if share <= max(_SAME_LOAD_SHARE, 1 / attempts):
        return Finding("load", claimed, measured, AGREES)
    if claimed > measured and step["held_back_by"]:
        return Finding("load", claimed, measured, EXPLAINED, _HELD_BACK[step["held_back_by"]])
    gaps = wire.load_of(wire.scripts).filter(step=step["step"]).select(pl.col("start").diff())
    unevenness = gaps.select(pl.col("start").std() / pl.col("start").mean()).item() or 0
    if wire.axis != "burst_size" and share <= (noise := 3 * min(unevenness, 1) / math.sqrt(attempts)):
        reason = (
            f"the {attempts:,} attempts came at uneven intervals, which leaves their rate open by {noise:.1%}"
        )
        return Finding("load", claimed, measured, EXPLAINED, reason)
    return judge("load", claimed, measured, lambda *_: False)


def _match(rows: list[Row], wire: Wire) -> dict[int, Step]:
    """Each row's step, by the row's place. Rows of one load take its steps in order."""
    if len(rows) == len(wire.steps):
        fits = [_load(row["load"], step, wire).verdict for row, step in zip(rows, wire.steps, strict=True)]
        if DIFFERS not in fits:
            return dict(enumerate(wire.steps))
    matched: dict[int, Step] = {}
    free = list(wire.steps)
    for verdict in (AGREES, EXPLAINED):
        for place, row in enumerate(rows):
            fitting = [
                s for s in free if place not in matched and _load(row["load"], s, wire).verdict == verdict
            ]
            if fitting:
                # Loads that differ by less than a measurement can are the same, and then the first one wins.
                matched[place] = min(
                    fitting,
                    key=lambda s: (
                        round(abs(s["load"] / max(row["load"], 1e-9) - 1) / 0.01) * (verdict == AGREES)
                    ),
                )
                free.remove(matched[place])
    left = [place for place in range(len(rows)) if place not in matched]
    return matched | (dict(zip(left, free, strict=True)) if len(left) == len(free) else {})


def _counts(row: Row, step: Step, wire: Wire, inexcusable: dict[str, str]) -> Iterator[Finding]:
    scripts = units = wire.load_of(wire.scripts).filter(step=step["step"])
    if wire.axis in ("registrations_per_s", "burst_size"):
        # A client that refreshes is one attempt to some harnesses and several to others.
        units = wire.attempts.filter(~pl.col("is_call"), step=step["step"])
    counted = row.get("attempts", row.get("successful", 0) + row.get("failed", 0) or units.height)
    by_client = units.height != scripts.height and same_count(counted, scripts.height)
    if "attempts" in row:
        clients = (scripts.height, "a client's registrations count as one attempt")
        yield judge("attempts", row["attempts"], units.height, same_count, [clients])
    units = scripts if by_client else units
    for metric in ("successful", "failed", "timeouts"):
        if metric in row:
            yield check_outcome(metric, row[metric], units, inexcusable)
    if "success_pct" in row:
        yield _success_share(
            row["success_pct"], units.filter(pl.col("succeeded") | (pl.col("ending") != OPEN)), inexcusable
        )
    if "retransmissions" in row:
        finding = check_retransmissions(row["retransmissions"], units, wire)
        others = [
            (step["retransmissions"], "with those of each call's REGISTER"),
            (step["calls"]["retransmissions"] or None, "without those of REGISTERs"),
        ]
        again = judge("retransmissions", row["retransmissions"], finding.measured, same_count, others)
        yield again if finding.verdict == DIFFERS else finding


def _success_share(claimed: float, decided: pl.DataFrame, inexcusable: dict[str, str]) -> Finding:
    if decided.is_empty():
        return Finding("success_pct", claimed, None, NOT_CHECKABLE, "no attempt of this step was seen to end")
    successes = round(claimed * decided.height / 100)
    finding = check_outcome("successful", successes, decided, inexcusable)
    reason = finding.reason and f"that is {successes:,} of {decided.height:,}: {finding.reason}"
    measured = 100 * (finding.measured or 0) / decided.height
    return replace(finding, metric="success_pct", claimed=claimed, measured=measured, reason=reason)


def _delays(row: Row, step: Step, wire: Wire) -> Iterator[Finding]:
    attempts = wire.attempts.filter(step=step["step"])
    scripts = wire.load_of(wire.scripts).filter(step=step["step"])
    waits = waits_at_own_pace(scripts) if wire.window_closed(scripts) else None
    for span in (SRD, RRD):
        samples = samples_of(span, attempts, waits)
        steady = samples[0][0].filter(pl.col("start") >= step["steady_start"])
        samples.append((steady, "over the steady part of the step"))
        for statistic in ("mean", "p95"):
            if (claimed := row.get(f"{span.name}_{statistic}_ms")) is not None:
                yield check_delay(span, statistic, claimed, samples)


def _media(row: Row, step: Step, streams: pl.LazyFrame) -> Iterator[Finding]:
    for metric, close, over_streams in (
        ("mean_jitter_ms", same_jitter, "mean"),
        ("max_delta_ms", same_delay, "max"),
    ):
        if metric not in row:
            continue
        own, value = (
            streams.filter(step=step["step"]).select("call_id", "from_dut", metric).collect(),
            pl.col(metric),
        )
        overall = value.mean() if over_streams == "mean" else value.max()
        figures = [
            (own.filter("from_dut").select(overall).item(), "over the streams that the DUT sent"),
            (own.select(value.mean()).item(), "as a mean over the streams"),
            (
                own.group_by("call_id").agg(value.max()).select(value.mean()).item(),
                "as a mean of each call's worst stream",
            ),
            (step["media"][metric][over_streams], "over the steady part of the step"),
        ]
        finding = judge(metric, row[metric], own.select(overall).item(), close, figures)
        yield replace(finding, reason="the capture has no RTP in this step") if own.is_empty() else finding
