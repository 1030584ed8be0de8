"""Sets aside the trouble, and the calm, that were not a step's own load's doing."""

import polars as pl

from sipcap._assess import incidents
from sipcap._assess.delays import is_slow
from sipcap._assess.findings import Cause, Judgement, Trial
from sipcap._assess.incidents import Incident, IncidentKind
from sipcap._assess.trials import judge_steps
from sipcap._attempts.dut import Dut
from sipcap._facts.facts import Facts
from sipcap._load.plan import Plan
from sipcap._measures.counts import count_outcomes
from sipcap._measures.delays import QUARTERS, measure_delays
from sipcap._measures.measures import Measures
from sipcap._measures.names import Criterion
from sipcap._measures.samples import Samples
from sipcap._measures.upsets import without_upsets
from sipcap._options import DEFAULT_LIMITS, Judging


def is_failure(trials: list[Trial]) -> pl.Expr:
    """Refusals are failures only in the steps that they failed."""
    refusing = [t.step.number for t in trials if any(one.cause is Cause.REFUSALS for one in t.failures)]
    return pl.col("failed") | pl.col("refused") & pl.col("step").is_in(refusing)


def find_trouble(samples: Samples, measures: Measures, trials: list[Trial], judging: Judging) -> pl.LazyFrame:
    bad = is_failure(trials) | pl.col("overdue")
    node = pl.when(~pl.col("failed_beyond")).then("node")
    parts = [samples.outcomes.filter(bad).select("step", "time", node, lost=~pl.col("hang_up"))]
    for criterion, rows in samples.delays.items():
        if criterion in measures.baselines:
            limit = judging.limit(criterion) or judging.limit(Criterion.SRD) or DEFAULT_LIMITS["srd_p95_ms"]
            slow = is_slow(measures.baselines[criterion], limit or 0)
            node = pl.when((2 * pl.col("dut") > pl.col("total")).fill_null(True)).then("node")
            parts.append(rows.filter(slow).select("step", "time", node, lost=False))
    return pl.concat(parts).drop_nulls("time").collect().lazy()


def judge_again(
    facts: Facts,
    dut: Dut,
    plan: Plan,
    streams: pl.DataFrame,
    samples: Samples,
    measures: Measures,
    trials: list[Trial],
    trouble: pl.LazyFrame,
    judging: Judging,
) -> tuple[list[Trial], list[Incident]]:
    """Judges the steps again without their incidents and inherited backlogs."""
    calm = incidents.calm_needed(plan.steps)
    episodes, found = incidents.find_episodes(trouble, calm), []
    if episodes:
        served = pl.col("succeeded") | pl.col("status").is_between(300, 399).fill_null(False)
        columns = ["time", "node", "status", "overdue", "first_response_ms", served.alias("served")]
        set_ups = samples.outcomes.filter(~pl.col("hang_up")).select(columns).sort("time").collect()
        found = list(incidents.find_incidents(episodes, plan.steps, set_ups, calm, len(dut.endpoints) > 1))
    troubled = [trial.step.number for trial in trials if trial.troubled_media]
    upsets, samples, measures = without_upsets(facts, plan, streams, samples, measures, troubled, judging)
    found += [
        Incident(began, end, IncidentKind.MEDIA, None, 0, range(n, n + 1)) for n, _, end, began in upsets
    ]
    inherited = incidents.inherited_backlogs(episodes, trials, measures.counts)
    if not found and not inherited:
        return trials, []
    stretches = [(one.start, (one.end or facts.last_time) + 1) for one in found] + list(inherited.values())
    rest = samples.without(stretches)
    delays = measure_delays(rest.delays, plan.steps)
    parts = judge_steps(
        plan, rest, measures._replace(counts=count_outcomes(rest.outcomes), delays=delays), judging
    )
    interrupted = {number for one in found for number in one.steps}
    trials = [
        _reconsidered(whole, part, whole.step.number in interrupted, inherited.get(whole.step.number))
        for whole, part in zip(trials, parts, strict=True)
    ]
    return trials, _worth_reporting(sorted(found, key=lambda one: one.start), trials)


def _reconsidered(whole: Trial, part: Trial, interrupted: bool, inherited: tuple[int, int] | None) -> Trial:
    """`part` is the same step, judged on what is left of it."""
    if whole.judgement is Judgement.PASSED or whole.doubt:
        return whole
    if interrupted:
        return part if part.failures else whole._replace(judgement=Judgement.UNSURE, doubt=Cause.INCIDENT)
    if inherited is None:
        return whole
    step = whole.step
    if part.judgement is Judgement.PASSED and QUARTERS * (step.end - inherited[1]) >= step.end - step.start:
        return part._replace(doubt=Cause.INHERITED_BACKLOG)
    return Trial(step, Judgement.NOT_JUDGED, doubt=Cause.INHERITED_BACKLOG)


def _worth_reporting(found: list[Incident], trials: list[Trial]) -> list[Incident]:
    """Mild trouble that changed no judgement is not, nor is passing trouble in a step that fails anyway."""
    unsure = {trial.step.number for trial in trials if trial.doubt is Cause.INCIDENT}
    failing = {trial.step.number for trial in trials if trial.failures}
    mild = (IncidentKind.SLOWDOWN, IncidentKind.MEDIA)
    return [
        one
        for one in found
        if unsure.intersection(one.steps)
        or (one.kind not in mild and (one.end is None or not failing.issuperset(one.steps)))
    ]
