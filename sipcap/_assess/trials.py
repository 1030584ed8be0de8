"""Judges each step by every criterion, and then sets aside the trouble that was not its load's."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

import polars as pl

from sipcap._assess import incidents
from sipcap._assess.capture_loss import CaptureLoss, estimate_capture_loss, without_captures_gaps
from sipcap._assess.cpu import Usage, host_usage, judge_cpu
from sipcap._assess.delays import Delay, is_slow, judge_backlog, judge_delays, measure_delays, unloaded
from sipcap._assess.failures import Counts, count_outcomes, judge_failures
from sipcap._assess.findings import SLOWNESS, Cause, Criterion, Finding, Judgement, Party, Trial, worst
from sipcap._assess.incidents import Drift, Incident, IncidentKind
from sipcap._assess.media_loss import MediaCounts, count_media, judge_media_loss
from sipcap._assess.samples import SET_UP_DELAYS, Samples, gather_samples
from sipcap._attempts.dut import Dut
from sipcap._facts.facts import Facts
from sipcap._load.plan import Axis, Plan, Step
from sipcap._options import DEFAULT_LIMITS, Judging
from sipcap._tuning import ABSORBED_WORK_S, JUDGED_ATTEMPTS, MINOR_SHARE, QUEUED_WORK_S


@dataclass(frozen=True)
class Measures:
    """By step. These are of everything in it, incidents too."""

    counts: dict[int, Counts] = field(default_factory=dict)
    delays: dict[Criterion, dict[int, Delay]] = field(default_factory=dict)
    baselines: dict[Criterion, Delay] = field(default_factory=dict)
    media: dict[int, MediaCounts] = field(default_factory=dict)
    usage: dict[int, Usage] = field(default_factory=dict)
    capture_loss: dict[int, CaptureLoss] = field(default_factory=dict)


@dataclass(frozen=True)
class Assessment:
    """`trials` are in time order. `trouble` has the `step`, `time` and `node` of each failed or slow
    request."""

    trials: list[Trial]
    measures: Measures
    samples: Samples
    trouble: pl.LazyFrame
    incidents: list[Incident]
    drifts: dict[int, Drift]


def assess(facts: Facts, dut: Dut, plan: Plan, streams: pl.DataFrame, judging: Judging) -> Assessment:
    if not plan.steps:
        return Assessment([], Measures(), Samples(pl.LazyFrame(), {}, {}, None), pl.LazyFrame(), [], {})
    losses = estimate_capture_loss(facts, dut, plan)
    samples = gather_samples(facts, plan, streams, judging)
    samples = replace(samples, outcomes=without_captures_gaps(samples.outcomes, losses))
    delays = {
        name: measure_delays(rows, plan.steps)
        for name, rows in (samples.delays | samples.media_delays).items()
    }
    measures = Measures(
        count_outcomes(samples.outcomes),
        delays,
        {criterion: unloaded(list(by_step.values())) for criterion, by_step in delays.items() if by_step},
        {} if samples.streams is None else count_media(facts, plan, streams, samples.streams),
        host_usage(plan.steps, judging),
        losses,
    )
    trials = _judge(plan, samples, measures, judging)
    trouble = _trouble(samples, measures, trials, judging)
    found: list[Incident] = []
    if plan.axis is not Axis.BURST_SIZE:  # a burst is meant to be trouble that passes
        trials, found, samples = _apart_from_episodes(
            facts, dut, plan, samples, measures, trials, trouble, judging
        )
    drifts = incidents.measure_drift(samples.outcomes, plan.steps, delays[SET_UP_DELAYS[plan.kind]])
    return Assessment(_allow_for_ramp_lag(trials), measures, samples, trouble, found, drifts)


def _judge(plan: Plan, samples: Samples, measures: Measures, judging: Judging) -> list[Trial]:
    counts = count_outcomes(samples.outcomes.filter("counted"))
    findings: defaultdict[int, list[Finding]] = defaultdict(list)
    for number, finding in _findings(plan, samples, counts, measures, judging):
        findings[number].append(_as_far_as_seen(finding, plan, judging))
    trials = []
    for step in plan.steps:
        own = tuple(sorted(findings[step.number], key=lambda one: list(Criterion).index(one.criterion)))
        trial = Trial(step, worst([one.judgement for one in own]), own)
        lossy = measures.capture_loss.get(step.number, CaptureLoss()).share > MINOR_SHARE
        if step.too_small or 2 * counts.get(step.number, Counts()).attempts < min(
            JUDGED_ATTEMPTS, step.attempts
        ):
            trial = Trial(step, Judgement.NOT_JUDGED, doubt=Cause.TOO_SMALL)
        elif lossy and not any(one.criterion in SLOWNESS for one in trial.failures):
            trial = Trial(step, Judgement.NOT_JUDGED, doubt=Cause.CAPTURE_LOSS)
        trials.append(trial)
    return trials


def _findings(
    plan: Plan, samples: Samples, counts: dict[int, Counts], measures: Measures, judging: Judging
) -> Iterator[tuple[int, Finding]]:
    steps, losses = (
        sorted((s for s in plan.steps if not s.too_small), key=lambda s: s.offered_load),
        measures.capture_loss,
    )
    yield from judge_failures(plan, steps, counts, judging)
    for criterion, rows in (samples.delays | samples.media_delays).items():
        if criterion in measures.baselines and judging.given(criterion) != "off":
            delays, baseline = measures.delays[criterion], measures.baselines[criterion]
            yield from judge_delays(criterion, rows, delays, baseline, losses, judging)
    # Whoever sets a limit on delay has said how much queueing will do.
    if plan.axis is not Axis.BURST_SIZE and not any(map(judging.given, SET_UP_DELAYS.values())):
        for step in (step for step in steps if not step.ramp):
            growing = (
                judge_backlog(step, delay, measures.baselines[criterion], criterion)
                for criterion in SET_UP_DELAYS.values()
                if (delay := measures.delays.get(criterion, {}).get(step.number))
            )
            yield from [(step.number, finding) for finding in growing if finding][:1]
    if (limit := judging.limit(Criterion.LOSS)) is not None:
        yield from judge_media_loss(steps, measures.media, losses, limit / 100)
    if judging.given(Criterion.CPU) != "off":
        yield from judge_cpu(steps, measures.usage, judging.limit(Criterion.CPU))


def _as_far_as_seen(finding: Finding, plan: Plan, judging: Judging) -> Finding:
    """With one side in view, the DUT cannot be told from what is behind it. With no DUT, all is one."""
    hidden = (
        plan.attempts.one_sided and plan.of_calls and finding.criterion not in (Criterion.RRD, Criterion.CPU)
    )
    unknown = judging.dut == ["none"] or (hidden and finding.party is Party.DUT)
    return (
        replace(finding, party=Party.UNKNOWN)
        if unknown and finding.judgement is not Judgement.PASSED
        else finding
    )


def _trouble(samples: Samples, measures: Measures, trials: list[Trial], judging: Judging) -> pl.LazyFrame:
    refusing = [t.step.number for t in trials if any(one.cause is Cause.REFUSALS for one in t.failures)]
    bad = pl.col("failed") | pl.col("overdue") | pl.col("refused") & pl.col("step").is_in(refusing)
    node = pl.when(~pl.col("failed_beyond")).then("node")
    parts = [samples.outcomes.filter(bad).select("step", "time", node, lost=~pl.col("hang_up"))]
    for criterion, rows in samples.delays.items():
        if criterion in measures.baselines:
            limit = judging.limit(criterion) or judging.limit(Criterion.SRD) or DEFAULT_LIMITS["srd_p95_ms"]
            slow = is_slow(measures.baselines[criterion], limit or 0)
            node = pl.when((2 * pl.col("dut") > pl.col("total")).fill_null(True)).then("node")
            parts.append(rows.filter(slow).select("step", "time", node, lost=False))
    return pl.concat(parts).collect().lazy()


def _apart_from_episodes(
    facts: Facts,
    dut: Dut,
    plan: Plan,
    samples: Samples,
    measures: Measures,
    trials: list[Trial],
    trouble: pl.LazyFrame,
    judging: Judging,
) -> tuple[list[Trial], list[Incident], Samples]:
    """Judges the steps again without their incidents and inherited backlogs."""
    calm = incidents.calm_needed(plan.steps)
    episodes, found = incidents.find_episodes(trouble, calm), []
    if episodes:
        set_ups = samples.outcomes.filter(~pl.col("hang_up")).sort("time")
        set_ups = set_ups.select("time", "node", "status", "succeeded", "first_response_ms")
        found = incidents.find_incidents(
            episodes, plan.steps, set_ups.collect(), calm, len(dut.endpoints) > 1
        )
    queued = {
        trial.step.number
        for trial in trials
        if any(
            one.criterion in SLOWNESS or measures.counts[trial.step.number].timed_out
            for one in trial.failures
        )
    }
    settled = {number: one.settled or 0 for number, one in measures.counts.items()}
    inherited = incidents.inherited_backlogs(episodes, plan.steps, queued, settled)
    if not found and not inherited:
        return trials, [], samples
    stretches = [(one.start, (one.end or facts.last_time) + 1) for one in found] + list(inherited.values())
    rest = samples.without(_merged(stretches))
    delays = measures.delays | {name: measure_delays(rows, plan.steps) for name, rows in rest.delays.items()}
    retried = _judge(plan, rest, replace(measures, delays=delays), judging)
    interrupted = {number for one in found for number in one.steps}
    results = []
    for whole, part in zip(trials, retried, strict=True):
        number, trial = whole.step.number, whole
        if (
            whole.judgement is not Judgement.PASSED
            and whole.doubt is None
            and number in {*interrupted, *inherited}
        ):
            if number in interrupted:
                trial = (
                    part
                    if part.failures
                    else replace(whole, judgement=Judgement.UNSURE, doubt=Cause.INCIDENT)
                )
            else:
                recovered = part.judgement is Judgement.PASSED and not _mostly(inherited[number], whole.step)
                judgement = Judgement.PASSED if recovered else Judgement.NOT_JUDGED
                trial = Trial(
                    whole.step, judgement, part.findings if recovered else (), Cause.INHERITED_BACKLOG
                )
        results.append(trial)
    # A slow spell in a step that passes anyway, or fails anyway, is nothing to report.
    unsure = {trial.step.number for trial in results if trial.doubt is Cause.INCIDENT}
    failing = {trial.step.number for trial in results if trial.failures}
    reported = [
        one
        for one in found
        if unsure.intersection(one.steps)
        or (one.kind is not IncidentKind.SLOWDOWN and (one.end is None or not failing.issuperset(one.steps)))
    ]
    return results, reported, rest


def _mostly(stretch: tuple[int, int], step: Step) -> bool:
    return 4 * (step.end - stretch[1]) < step.end - step.start


def _merged(stretches: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(stretches):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def _allow_for_ramp_lag(trials: list[Trial]) -> list[Trial]:
    """A DUT can absorb some excess before it shows. So a slice of a ramp has held only if the passing slices
    around it brought more excess than that."""
    results: list[Trial] = []
    for sound, group in groupby(trials, key=lambda t: t.step.ramp and t.judgement is Judgement.PASSED):
        run = list(group)
        after = trials[len(results) + len(run) :][:1]
        queues = any(one.criterion in SLOWNESS for trial in after for one in trial.failures)
        for trial in run:
            load = trial.step.load
            excess = sum(max(t.step.load - load, 0) * t.step.seconds for t in run) if sound else math.inf
            if excess < load * (QUEUED_WORK_S if queues else ABSORBED_WORK_S):
                trial = replace(trial, judgement=Judgement.UNSURE, doubt=Cause.RAMP_LAG)
            results.append(trial)
    return results
