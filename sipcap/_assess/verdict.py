"""From trials to one boundary between the loads that hold and those that do not, and whose limit it is."""

import math
from enum import StrEnum, auto
from itertools import accumulate
from typing import NamedTuple

import polars as pl

from sipcap._assess.assessment import Assessment
from sipcap._assess.findings import THE_DUTS, Cause, Judgement, Trial
from sipcap._assess.incidents import commonest_node
from sipcap._attempts.dut import Dut
from sipcap._load.plan import Axis, Plan, Restraint
from sipcap._measures.counts import Counts
from sipcap._measures.measures import Measures
from sipcap._measures.names import Criterion, Party
from sipcap._tuning import CLEARLY_MORE, NEEDLESS_SHARE, RARE_GAP, SAME_LOAD


class Status(StrEnum):
    FOUND = auto()
    NOT_REACHED = auto()
    BELOW_FIRST_STEP = auto()
    INCONCLUSIVE = auto()
    NO_LOAD = auto()


class Bracket(NamedTuple):
    """`held` passed and `broke` failed through the DUT. `undecided` are the trials that would settle more."""

    status: Status
    held: Trial | None = None
    broke: Trial | None = None
    undecided: tuple[Trial, ...] = ()


class Limit(NamedTuple):
    """One criterion's own bracket. `gave_out` is the lowest step above it that failed, whoever made it."""

    criterion: str
    bracket: Bracket
    gave_out: Trial | None


class Verdict(NamedTuple):
    bracket: Bracket
    limits: list[Limit]
    party: Party | None = None
    # Where `party` gave out, if it failed a step.
    gave_out: Trial | None = None
    node: int | None = None
    zero_failure: Trial | None = None
    # Failed, below loads that held.
    anomalies: tuple[Trial, ...] = ()
    # Steps in which the generator resent requests that had been answered.
    needless: tuple[int, ...] = ()


def reach_verdict(plan: Plan, dut: Dut, assessment: Assessment) -> Verdict:
    if plan.attempts.load_is_hidden:
        return Verdict(Bracket(Status.INCONCLUSIVE), [])
    if not plan.steps:
        return Verdict(Bracket(Status.NO_LOAD), [])
    trials, measures = _by_load(assessment.trials), assessment.measures
    bracket = find_bracket(trials, plan.axis)
    interrupted = tuple(trial for trial in trials if trial.doubt is Cause.INCIDENT)
    if bracket.status is Status.NOT_REACHED and interrupted:
        bracket = bracket._replace(status=Status.INCONCLUSIVE, undecided=interrupted)
    needless = tuple(trial.step.number for trial in trials if _resends(trial, measures))
    gave_out, party = _blame(bracket, trials, needless)
    if party and not dut.endpoints and not dut.inferred:
        party = Party.GENERATOR
    node = _blamed_node(dut, assessment, gave_out) if gave_out and party is Party.DUT else None
    limits = [_limit(name, trials, plan.axis) for name in (*Criterion, *assessment.samples.figures)]
    unseen = plan.attempts.secured and plan.attempts.secured.unread_stand_ins
    clean = None if unseen or any(step.ramp for step in plan.steps) else _zero_failure(trials, measures)
    held_load = bracket.held.step.offered_load if bracket.held else 0
    anomalies = tuple(trial for trial in trials if trial.failures and trial.step.offered_load < held_load)
    return Verdict(bracket, list(filter(None, limits)), party, gave_out, node, clean, anomalies, needless)


def _by_load(trials: list[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: trial.step.offered_load)


def _loads(trials: list[Trial]) -> list[list[Trial]]:
    """Trials that differ by no more than chance and measurement would make them are of one load."""
    loads: list[list[Trial]] = []
    for trial in trials:
        first, step = (loads[-1][0] if loads else trial).step, trial.step
        tolerance = max(SAME_LOAD, math.sqrt(RARE_GAP / 2) * math.hypot(first.load_error, step.load_error))
        if not loads or step.offered_load > first.offered_load * (1 + tolerance):
            loads.append([])
        loads[-1].append(trial)
    return loads


def _weight(trial: Trial, axis: Axis) -> float:
    """Evidence is the time spent at a load. A test's first step may fail from a cold start, so counts
    half."""
    cold = trial.step.number == 1 and bool(trial.failures)
    return (1 if axis is Axis.BURST_SIZE else trial.step.seconds) / (2 if cold else 1)


def find_bracket(trials: list[Trial], axis: Axis) -> Bracket:
    """The boundary that contradicts the least evidence."""
    trials = _by_load(trials)
    # One entry for each load: a trial that speaks for it, and the weight for it or, if negative, against it.
    evidence: list[tuple[Trial, float]] = []
    for load in _loads([t for t in trials if t.judgement is Judgement.PASSED or t.party in THE_DUTS]):
        good, bad = ([t for t in load if bool(t.failures) is failed] for failed in (False, True))
        passing, failing = (sum(_weight(t, axis) for t in side) for side in (good, bad))
        evidence.append(
            (_typical(good), passing) if passing > CLEARLY_MORE * failing else (_typical(bad), -failing)
        )
    all_good = sum(weight for _, weight in evidence if weight > 0)
    costs = list(accumulate((-weight for _, weight in evidence), initial=all_good))
    tolerated = CLEARLY_MORE * min(costs) + 1e-6
    plausible = [index for index, cost in enumerate(costs) if cost <= tolerated]
    # Only a boundary with a pass below it and a failure above it is one at all.
    lowest, highest = (
        next(i for i in order if costs[i] == min(costs[max(i - 1, 0) : i + 2]))
        for order in (plausible, plausible[::-1])
    )
    held = evidence[lowest - 1][0] if lowest else None
    broke = evidence[highest][0] if highest < len(evidence) else None
    if lowest < highest:
        safe = next((index for index, (_, weight) in enumerate(evidence) if weight < 0), lowest)
        held = evidence[safe - 1][0] if safe else None
        disputed = tuple(trial for trial, _ in evidence[safe:highest])
        # A ramp's slices are too small to contradict each other: they only blur its knee.
        blurred = held and broke and all(trial.step.ramp for trial in disputed)
        return Bracket(Status.FOUND if blurred else Status.INCONCLUSIVE, held, broke, disputed)
    low = held.step.offered_load * (1 + SAME_LOAD) if held else -math.inf
    between = [
        t for t in trials if low < t.step.offered_load < (broke.step.offered_load if broke else math.inf)
    ]
    unsure = tuple(t for t in between if t.judgement is Judgement.UNSURE and t.doubt is not Cause.RAMP_LAG)
    one_sided = Status.INCONCLUSIVE if unsure else Status.BELOW_FIRST_STEP if broke else Status.NOT_REACHED
    return Bracket(Status.FOUND if held and broke else one_sided, held, broke, unsure)


def _typical(trials: list[Trial]) -> Trial:
    """The longest, and of equally long ones the middle load, so that their order does not matter."""
    longest = max(trial.step.seconds for trial in trials)
    equals = [trial for trial in trials if trial.step.seconds * CLEARLY_MORE > longest]
    return equals[(len(equals) - 1) // 2]


def _blame(
    bracket: Bracket, trials: list[Trial], needless: tuple[int, ...]
) -> tuple[Trial | None, Party | None]:
    """The one place that says who gave out."""
    if bracket.broke:
        return bracket.broke, bracket.broke.party
    held = bracket.held
    for trial in (t for t in trials if held is None or t.step.offered_load > held.step.offered_load):
        if trial.failures and trial.party not in THE_DUTS:
            return trial, trial.party
        if trial.doubt is Cause.CAPTURE_LOSS:
            return None, Party.CAPTURE
    top = trials[-1].step
    held_back = top.held_back_by is Restraint.GENERATOR_CAP or top.number in needless
    return None, Party.GENERATOR if held_back else None


def _blamed_node(dut: Dut, assessment: Assessment, trial: Trial) -> int | None:
    """The one that made the trouble; or where a median leapt and no request was trouble, the slowest."""
    if len(dut.endpoints) == 1:
        return dut.endpoints[0]
    own, delays = pl.col("step") == trial.step.number, assessment.samples.delays
    slower = pl.col("dut") >= pl.col("dut").quantile(0.75)
    suspects = [assessment.trouble.filter(own).drop_nulls("node")]
    suspects += [
        delays[f.criterion].filter(own).filter(slower) for f in trial.failures if f.criterion in delays
    ][:1]
    return next(filter(None, (rows.select(commonest_node()).collect().item() for rows in suspects)), None)


def _limit(criterion: str, trials: list[Trial], axis: Axis) -> Limit | None:
    own = [
        Trial(trial.step, finding.judgement, (finding,))
        for trial in trials
        for finding in trial.findings
        if finding.name == criterion and (trial.doubt is None or finding.judgement is Judgement.PASSED)
    ]
    if criterion == Criterion.BACKLOG and own:  # it has no passes of its own
        own = _by_load(own + [Trial(t.step, t.judgement) for t in trials if t.judgement is Judgement.PASSED])
    if not own:
        return None
    bracket = find_bracket(own, axis)
    gave_out, _ = _blame(bracket, own, ())
    return Limit(criterion, bracket, gave_out)


def _resends(trial: Trial, measures: Measures) -> bool:
    counts = measures.counts[trial.step.number] if trial.judgement is Judgement.PASSED else Counts()
    return counts.needless_retransmissions > max(NEEDLESS_SHARE * counts.attempts, 2)


def _zero_failure(trials: list[Trial], measures: Measures) -> Trial | None:
    """RFC 7502's rate: the highest load below the first with any failed attempt."""
    clean = None
    for load in _loads([t for t in trials if t.findings and t.doubt is not Cause.INHERITED_BACKLOG]):
        for trial in load:
            counts = measures.counts[trial.step.number]
            refusing = any(one.criterion is Criterion.FAILURES for one in trial.failures)
            if refusing or counts.failed > counts.failed_hang_ups:
                return clean
        finished = [t for t in load if not (one := measures.counts[t.step.number]).incomplete + one.overdue]
        clean = _typical(finished) if finished else clean
    return clean
