"""A harness's figures for each step, or for its whole run, against the wire."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import polars as pl

from sipcap._inputs.claims import StepClaims
from sipcap._inputs.k6 import Totals
from sipcap._present import words
from sipcap._validate.checks import (
    AGREES,
    DIFFERS,
    EXPLAINED,
    NOT_CHECKABLE,
    Check,
    Finding,
    Report,
    judge,
    same_count,
    same_delay,
    same_jitter,
)
from sipcap._validate.counts import check_outcome, check_retransmissions, inexcusable_endings
from sipcap._validate.delays import CLAIMED_SPANS, check_delay, samples_of, waits_at_own_pace
from sipcap._validate.wire import OPEN, Wire

Step = dict[str, Any]
Row = dict[str, float]

_SAME_LOAD_SHARE = 0.02
_MOST_LOADS_NAMED = 12
_COUNT_OF_SHARE = {"success_pct": "successful", "failure_pct": "failed"}
_HELD_BACK = {
    "generator_cap": "this load was asked for, but the generator's cap on open calls held it back",
    "tcp_window": "this load was asked for, but the device's closed TCP window held it back",
}


def check_claims(claims: StepClaims, file: str, wire: Wire, streams: pl.LazyFrame) -> Report:
    rows = claims.rows
    steps, inexcusable = _match(rows, wire), inexcusable_endings(wire)
    checks, read = [], dict.fromkeys(name for row in rows for name in row)
    for place, row in enumerate(rows):
        if (step := steps.get(place)) is None:
            checks.append(Check("claims", file, None, _unmatched(row["load"], wire)))
            continue
        findings = [
            _load(row["load"], step, wire),
            *_counts(row, [step], wire, inexcusable),
            *_delays(row, [step], wire),
            *_media(row, step, streams),
            *(
                Finding(name, None, None, NOT_CHECKABLE, "the cell holds no number")
                for name in read
                if name not in row
            ),
        ]
        checks += [Check("claims", file, step["step"], finding) for finding in findings]
    missing = [step["step"] for step in wire.steps if step not in steps.values()]
    return Report(checks, columns=claims.unread_columns, steps=missing, lines=claims.unread_lines)


def check_totals(totals: Totals, file: str, wire: Wire) -> Report:
    """They are of the whole capture, unless their number of attempts is that of just one step."""
    row, steps = totals.claims, wire.steps
    alike = [step for step in steps if same_count(row.get("attempts", -2), step["attempts"])]
    whole = same_count(row.get("attempts", -2), wire.load_of(wire.scripts).height)
    own = alike if len(alike) == 1 and (not whole or len(steps) == 1) else []
    findings = [*_counts(row, own, wire, inexcusable_endings(wire)), *_delays(row, own, wire)]
    read = [f"{source} as {name}" for name, source in totals.sources.items()]
    notes = [f"k6's metrics were read so: {words.listed(read)}. --column changes that."]
    if not own and len(steps) > 1:
        notes.append("k6's summary has only totals, so the steps were checked together and not one by one.")
    checks = [Check("claims", file, own[0]["step"] if own else None, finding) for finding in findings]
    missing = [step["step"] for step in steps if own and step not in own]
    return Report(checks, notes, totals.unread_columns, missing)


def _within(frame: pl.DataFrame, steps: list[Step]) -> pl.DataFrame:
    """With no steps named, all of it."""
    return frame.filter(pl.col("step").is_in([step["step"] for step in steps])) if steps else frame


def _unmatched(claimed: float, wire: Wire) -> Finding:
    """A harness may slice a ramp more finely than sipcap does."""
    for before, step in pairwise(wire.steps):
        # A slice's load is that of its middle, so the ramp runs on for up to one slice either way.
        reach = abs(step["load"] - before["load"])
        if before["ramp"] and step["ramp"] and min(abs(claimed - s["load"]) for s in (before, step)) <= reach:
            reason = "the ramp passed this load within a longer slice; give the harness's slices with --steps"
            return Finding("load", claimed, None, NOT_CHECKABLE, reason)
    reason = f"no step is left to match this row; {_loads_seen(wire)}; see --axis and --steps"
    return Finding("load", claimed, None, DIFFERS, reason)


def _loads_seen(wire: Wire) -> str:
    loads = [step["load"] for step in wire.steps]
    if not loads:
        return "the capture has no load steps"
    shown = words.listed([words.load(load) for load in loads])
    if len(loads) > _MOST_LOADS_NAMED:
        shown = f"{len(loads):,} steps from {words.load(min(loads))} to {words.load(max(loads))}"
    return f"the capture has {shown} {words.unit(wire.axis, wire.workload)}"


def _load(claimed: float, step: Step, wire: Wire) -> Finding:
    measured, attempts = step["load"], max(step["attempts"], 1)
    share = abs(claimed - measured) / max(measured, claimed, 1e-9)
    if share <= max(_SAME_LOAD_SHARE, 1 / attempts):
        return Finding("load", claimed, measured, AGREES)
    if claimed > measured and step["held_back_by"]:
        return Finding("load", claimed, measured, EXPLAINED, _HELD_BACK[step["held_back_by"]])
    gaps = wire.load_of(wire.scripts).filter(step=step["step"]).select(pl.col("start").diff())
    unevenness = gaps.select(pl.col("start").std() / pl.col("start").mean()).item() or 0
    is_rate = wire.axis != "burst_size" and wire.workload != "closed"
    if is_rate and share <= (noise := 3 * min(unevenness, 1) / math.sqrt(attempts)):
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


def _counts(row: Row, steps: list[Step], wire: Wire, inexcusable: dict[str, str]) -> Iterator[Finding]:
    scripts = units = _within(wire.load_of(wire.scripts), steps)
    if wire.kind != "calls":
        # A client that refreshes is one attempt to some harnesses and several to others.
        units = _within(wire.attempts.filter(~pl.col("is_call")), steps)
    counted = row.get("attempts", row.get("successful", 0) + row.get("failed", 0) or units.height)
    by_client = units.height != scripts.height and same_count(counted, scripts.height)
    if "attempts" in row:
        clients = (scripts.height, "if a client's registrations count as one attempt")
        yield judge("attempts", row["attempts"], units.height, same_count, [clients])
    units = scripts if by_client else units
    for metric in ("successful", "failed", "timeouts"):
        if metric in row:
            yield check_outcome(metric, row[metric], units, inexcusable)
    decided = units.filter(pl.col("succeeded") | (pl.col("ending") != OPEN))
    for metric in _COUNT_OF_SHARE:
        if metric in row:
            yield _share(metric, row[metric], decided, inexcusable)
    if "retransmissions" in row:
        finding = check_retransmissions(row["retransmissions"], units, wire)
        others = [
            (
                sum(step["retransmissions"] for step in steps or wire.steps),
                "with the retransmissions of each call's REGISTER",
            ),
            (
                sum(step["calls"]["retransmissions"] for step in steps or wire.steps) or None,
                "without the retransmissions of REGISTERs",
            ),
        ]
        again = judge("retransmissions", row["retransmissions"], finding.measured, same_count, others)
        yield again if finding.verdict == DIFFERS else finding


def _share(metric: str, claimed: float, decided: pl.DataFrame, inexcusable: dict[str, str]) -> Finding:
    if decided.is_empty():
        return Finding(metric, claimed, None, NOT_CHECKABLE, "no attempt of this step was seen to end")
    count = round(claimed * decided.height / 100)
    finding = check_outcome(_COUNT_OF_SHARE[metric], count, decided, inexcusable)
    reason = finding.reason and f"that is {count:,} of {decided.height:,} attempts; {finding.reason}"
    measured = 100 * (finding.measured or 0) / decided.height
    return replace(finding, metric=metric, claimed=claimed, measured=measured, reason=reason)


def _delays(row: Row, steps: list[Step], wire: Wire) -> Iterator[Finding]:
    attempts, scripts = _within(wire.attempts, steps), _within(wire.load_of(wire.scripts), steps)
    waits = waits_at_own_pace(scripts) if wire.window_closed(scripts) else None
    for span in CLAIMED_SPANS.values():
        if not any(name.startswith(span.name) for name in row):
            continue
        samples = samples_of(span, attempts, waits)
        for step in steps:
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
            (own.filter("from_dut").select(overall).item(), "over the streams that the device sent"),
            (own.select(value.mean()).item(), "as a mean over the streams"),
            (
                own.group_by("call_id").agg(value.max()).select(value.mean()).item(),
                "as a mean of each call's worst stream",
            ),
            (step["media"][metric][over_streams], "over the steady part of the step"),
        ]
        finding = judge(metric, row[metric], own.select(overall).item(), close, figures)
        yield replace(finding, reason="the capture has no RTP in this step") if own.is_empty() else finding
