"""Whether a soak's delay, or its share of failures, rises with time."""

from typing import NamedTuple

import polars as pl

from sipcap._assess.assessment import Assessment
from sipcap._assess.delays import rises_throughout
from sipcap._assess.findings import Judgement, Share, judge_share
from sipcap._load.plan import Plan, of_step
from sipcap._measures.delays import QUARTERS
from sipcap._measures.intervals import upper_bound
from sipcap._measures.samples import SET_UP_DELAYS
from sipcap._tuning import FULL_STEP_S, NEARLY_ALL


class Drift(NamedTuple):
    """From the first quarter of a soak to the last, for each hour."""

    delay_ms_per_h: float | None
    failure_pct_per_h: float
    delay_rising: bool
    failures_rising: bool


def measure_drift(plan: Plan, assessment: Assessment) -> dict[int, Drift]:
    """Of the steps that are long enough to be a soak."""
    steps, delays = plan.steps, assessment.measures.delays.get(SET_UP_DELAYS[plan.kind], {})
    soaks = [step for step in steps if step.seconds >= FULL_STEP_S and not step.ramp]
    if not soaks:
        return {}
    quarter = (pl.col("time") - of_step([s.start for s in steps])) // of_step(
        [(s.end - s.start) // QUARTERS + 1 for s in steps]
    )
    rows = assessment.samples.outcomes.group_by("step", quarter=quarter).agg(
        pl.sum("failed"), attempts=(~pl.col("hang_up")).sum()
    )
    counts = {
        (step, part): (min(bad, total), total) for step, part, bad, total in rows.collect().rows() if total
    }
    drifts = {}
    for step in soaks:
        early, late = (counts.get((step.number, part)) for part in (0, QUARTERS - 1))
        if early and late:
            hours, delay = step.seconds / 3600 * (QUARTERS - 1) / QUARTERS, delays.get(step.number)
            first, *_, last = delay.quarters if delay and delay.quarters else (0.0, 0.0)
            drifts[step.number] = Drift(
                delay_ms_per_h=(last - first) / hours if delay and delay.quarters else None,
                failure_pct_per_h=100 * (late[0] / late[1] - early[0] / early[1]) / hours,
                delay_rising=delay is not None and rises_throughout(delay) and last * NEARLY_ALL > first + 1,
                failures_rising=judge_share(Share(*late, upper_bound(*early))) is Judgement.FAILED,
            )
    return drifts
