"""Warnings about the test itself: what makes its verdict less sure than it sounds."""

from collections.abc import Iterator
from datetime import UTC, datetime

import polars as pl

from sipcap._analysis import Analysis
from sipcap._assess.findings import Cause
from sipcap._assess.verdict import Status
from sipcap._attempts.attempts import FAILED, Kind
from sipcap._facts.codes import SECOND
from sipcap._load.plan import Axis, Restraint
from sipcap._load.planning import RATE_AXES
from sipcap._measures.names import Criterion, Party
from sipcap._present import reasons, words
from sipcap._present.encryption import or_unread
from sipcap._present.story import unit_of
from sipcap._tuning import FULL_STEP_S, JUDGED_ATTEMPTS, MINOR_SHARE

# When to speak up: of refusals at the load held, and of steps shorter than two timeouts.
_MANY_REFUSED, _SHORT_STEP_S = 0.25, 60

Warnings = Iterator[tuple[str, str]]


def doubts(analysis: Analysis) -> Warnings:
    yield from _of_the_capture(analysis)
    yield from _of_the_generator(analysis)
    yield from _of_the_dut(analysis)
    yield from _of_the_mirror(analysis)
    yield from _of_pauses(analysis)
    yield from _of_the_steps(analysis)
    yield from _of_what_else_was_captured(analysis)


def _of_the_capture(analysis: Analysis) -> Warnings:
    facts, steps, measures = analysis.facts, analysis.plan.steps, analysis.assessment.measures
    if lossy := {number: loss for number, loss in measures.capture_loss.items() if loss.missed}:
        missed, worst = (
            sum(loss.missed for loss in lossy.values()),
            max(loss.share for loss in lossy.values()),
        )
        yield (
            "capture_drops",
            f"The capture lost packets in {words.steps(list(lossy))}, up to "
            f"{words.percent(100 * worst)} of them: "
            f"{words.count(missed, 'message')} are missing that other messages prove "
            "were sent. Such gaps are not "
            "counted as the DUT's failures. Check the mirror port, and give tcpdump a larger buffer (-B).",
        )
    if unfinished := {
        n: max(c.incomplete, c.overdue) for n, c in measures.counts.items() if c.incomplete + c.overdue
    }:
        timeout = facts.timeout_ns
        advice = f"Keep capturing for {timeout / SECOND + 3:.0f} s after the load stops."
        cut_off = facts.last_time - steps[max(unfinished) - 1].end <= timeout
        if not cut_off:
            advice = "A call that rings, or was challenged, may take up to 3 minutes to show its end."
        which = f"{words.count(sum(unfinished.values()), 'attempt')} in {words.steps(list(unfinished))}"
        text = f"The capture ended before {which} could succeed or time out, so failures may be missing. "
        text += advice
        if or_unread(facts):
            text = (
                f"Some TLS records were lost or could not be decrypted, and may hold the end of {which}, "
                "so failures may be missing."
            ) + f" The capture also ended early. {advice}" * cut_off
        yield "ended_early", text
    usage = analysis.judging.usage
    if usage and steps and all(one.cpu_pct is None for one in measures.usage.values()):
        spans = [(usage[0][0], usage[-1][1]), (facts.first_time / SECOND, facts.last_time / SECOND)]
        file, capture = (
            " to ".join(f"{datetime.fromtimestamp(t, UTC):%Y-%m-%d %H:%M:%S}" for t in s) for s in spans
        )
        yield (
            "sar_no_overlap",
            f"{analysis.judging.sar_file} has no CPU sample that overlaps a step, so "
            "CPU was not judged. It covers "
            f"{file}; the capture {capture} UTC. Check the DUT's clock, or export with "
            "`sadf -d`, which writes UTC.",
        )


def _of_the_generator(analysis: Analysis) -> Warnings:
    steps, needless = analysis.plan.steps, list(analysis.verdict.needless)
    if capped := [step for step in steps if step.held_back_by is Restraint.GENERATOR_CAP]:
        yield (
            "generator_limited",
            f"In {words.steps([step.number for step in capped])} the generator "
            "stopped at a fixed number of open "
            f"calls, and offered only {words.load(max(step.load for step in capped))} {unit_of(analysis)} on "
            "average. Raise its cap (-l in SIPp).",
        )
    elif needless:
        yield (
            "generator_limited",
            f"In {words.steps(needless)} the caller resent requests whose responses had already passed the "
            "capture point. That is not the DUT's doing; use a faster generator, or several.",
        )
    if throttled := [step.number for step in steps if step.held_back_by is Restraint.TCP_WINDOW]:
        yield (
            "throttled",
            f"In {words.steps(throttled)} the DUT closed its TCP window, which held the generator back. "
            "The wire shows less load, and less delay, than the generator saw.",
        )


def _of_the_dut(analysis: Analysis) -> Warnings:
    assessment, verdict = analysis.assessment, analysis.verdict
    trials = assessment.trials
    if growing := [
        t.step.number for t in trials if any(one.criterion is Criterion.BACKLOG for one in t.failures)
    ]:
        yield (
            "not_steady",
            f"Delay was still rising at the end of {words.steps(growing)}, so a longer run would be worse.",
        )
    for trial in verdict.anomalies[:3]:
        yield (
            "anomaly",
            f"Step {trial.step.number} ({words.load(trial.step.load)} "
            f"{unit_of(analysis)}) failed although higher "
            f"loads passed, so it is no limit: {reasons.of_finding(trial.failures[0], trial, analysis)}.",
        )
    if inherited := [trial.step.number for trial in trials if trial.doubt is Cause.INHERITED_BACKLOG]:
        yield (
            "backlog",
            f"In {words.steps(inherited)} the DUT was still working off a higher "
            "load, so it may hold more than "
            "is shown. Test rising loads, and pause until it has recovered.",
        )
    for number, drift in analysis.drifts.items():
        rises = [f"delay by {words.delay(drift.delay_ms_per_h or 0)}"] * drift.delay_rising
        rises += [
            f"the share of failures by {drift.failure_pct_per_h:.2g} percentage points"
        ] * drift.failures_rising
        if rises and not trials[number - 1].failures:
            yield (
                "drift",
                f"Step {number} got worse with time at a steady load: {words.listed(rises)} an hour.",
            )
    for trial in verdict.bracket.undecided[:1]:
        for finding in (one for one in trial.findings if one.cause is Cause.REFUSALS_AT_ONE_LOAD):
            yield (
                "many_refusals",
                f"In step {trial.step.number}, {reasons.of_finding(finding, trial, analysis)}.",
            )
    held = verdict.bracket.held and assessment.measures.counts[verdict.bracket.held.step.number]
    if held and held.refused > _MANY_REFUSED * held.decided:
        yield (
            "many_refusals",
            f"At the load held, {words.percent(100 * held.refused / held.decided)} "
            "of attempts were refused or "
            "cancelled. That share does not clearly rise with load, so it counts as part of the "
            "test's script; check that it is.",
        )


def _of_the_mirror(analysis: Analysis) -> Warnings:
    """A mirror port overflows at the highest loads, just where a relay would."""
    check = "Check the mirror port's drop counters, or capture on the DUT itself."
    trials, gave_out = analysis.assessment.trials, analysis.verdict.gave_out
    if doubted := [t.step.number for t in trials if any(one.party is Party.CAPTURE for one in t.findings)]:
        yield (
            "mirror_suspected",
            f"In {words.steps(doubted)} RTP packets are missing, but RTCP, the far end's echo, the relay's "
            f"output or gaps in the SIP point to the capture, so nobody is charged with them. {check}",
        )
    elif gave_out and all(
        one.criterion in (Criterion.LOSS, Criterion.MAX_DELTA) for one in gave_out.failures
    ):
        sent = analysis.assessment.measures.media[gave_out.step.number]
        if sent.lost and not sent.loss_confirmed:
            yield (
                "mirror_suspected",
                f"No RTCP or echo confirms that the RTP packets missing from step {gave_out.step.number} "
                f"were lost on the wire. An overloaded mirror port would look the same. {check}",
            )


def _of_pauses(analysis: Analysis) -> Warnings:
    limit = analysis.judging.limit(Criterion.LOSS)
    shares = {
        number: 100 * one.withheld / (one.expected + one.withheld)
        for number, one in sorted(analysis.assessment.measures.media.items())
        if one.withheld
    }
    if over := [number for number, share in shares.items() if limit is not None and share > limit]:
        yield (
            "unexplained_pauses",
            f"In {words.steps(over)} the DUT's audio streams had gaps, and up to "
            f"{words.percent(max(shares.values()))} fewer packets than their sources. That could be the "
            "DUT's own silence or longer packets, or it could be loss, and it is not counted as loss. "
            "To tell, begin with a light load, and test with steady audio and without hold or DTMF.",
        )


def _of_the_steps(analysis: Analysis) -> Warnings:
    plan, bracket = analysis.plan, analysis.verdict.bracket
    if any(step.ramp for step in plan.steps):
        yield (
            "ramp",
            "The load was a continuous ramp, judged in slices. A queue takes time to "
            "show, so the load that can "
            "be sustained may be lower.",
        )
    if small := [step.number for step in plan.steps if step.too_small]:
        yield (
            "thin_steps",
            f"Too small to judge, with under {JUDGED_ATTEMPTS} attempts or under 2 s: {words.steps(small)}.",
        )
    deciding = [trial.step for trial in (bracket.held, bracket.broke) if trial and not trial.step.ramp]
    if (
        bracket.status is not Status.INCONCLUSIVE
        and deciding
        and plan.axis is not Axis.BURST_SIZE
        and deciding[0].seconds < _SHORT_STEP_S
    ):
        yield (
            "short_steps",
            f"The steps lasted only {deciding[0].seconds:.0f} s. Longer ones often show a lower capacity, "
            f"so run each for at least {FULL_STEP_S} s.",
        )
    attempts = plan.attempts.of(plan.kind)
    if plan.steps and (outside := attempts["step"].null_count()) > MINOR_SHARE * attempts.height:
        yield (
            "outside_steps",
            f"{outside:,} of {attempts.height:,} attempts are in no step: they are background traffic, never "
            "reached the DUT, or are its own legs and could not be joined to a call.",
        )


def _of_what_else_was_captured(analysis: Analysis) -> Warnings:
    plan, ends = analysis.plan, analysis.facts.totals.get("recording_ends", [])
    if not plan.steps:
        return
    judged = {plan.kind, *[Kind.REGISTRATIONS] * (plan.of_calls and plan.attempts.calls_open_with_register)}
    load = plan.attempts.of(plan.kind)
    for kind in (kind for kind in Kind if kind not in judged):
        others = plan.attempts.of(kind)
        # Fewer than the load's own attempts are probes and keep-alives.
        failed = others.select(FAILED.sum()).item() if others.height > load.height else 0
        if failed >= JUDGED_ATTEMPTS:
            yield (
                "other_load_failed",
                f"The verdict is about {plan.kind}, but {failed:,} of {others.height:,} {kind} failed too. "
                f"To judge those, give --axis {RATE_AXES[kind]}.",
            )
    if ends:
        recording = pl.lit(pl.Series(ends, dtype=pl.Int64)).search_sorted(pl.col("start"))
        targets = (
            load.drop_nulls("step").group_by(recording).agg(pl.col("server").unique())["server"].to_list()
        )
        if targets and not set.intersection(*map(set, targets)):
            yield (
                "different_devices",
                "The recordings share no server, and were judged as one device. "
                "If they are of different devices, use `sipcap compare`.",
            )
