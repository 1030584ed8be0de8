"""The order in which steps are judged."""

from typing import NamedTuple

import polars as pl

from sipcap._assess.aftermath import find_trouble, judge_again
from sipcap._assess.findings import Trial
from sipcap._assess.incidents import Incident
from sipcap._assess.trials import judge_steps
from sipcap._assess.unproven import allow_for_ramp_lag, allow_for_waiting_users
from sipcap._attempts.dut import Dut
from sipcap._facts.facts import Facts
from sipcap._load.plan import Axis, Plan
from sipcap._measures.measures import NO_MEASURES, Measures, measure_steps
from sipcap._measures.samples import Samples
from sipcap._options import Judging


class Assessment(NamedTuple):
    """`trials` are in time order. `trouble` has the `step`, `time` and `node` of each failed or slow
    request."""

    trials: list[Trial]
    measures: Measures
    samples: Samples
    trouble: pl.LazyFrame
    incidents: list[Incident]


def assess(facts: Facts, dut: Dut, plan: Plan, streams: pl.DataFrame, judging: Judging) -> Assessment:
    if not plan.steps:
        return Assessment([], NO_MEASURES, Samples(pl.LazyFrame(), {}, {}, None), pl.LazyFrame(), [])
    samples, measures = measure_steps(facts, dut, plan, streams, judging)
    trials = judge_steps(plan, samples, measures, judging)
    trouble = find_trouble(samples, measures, trials, judging)
    found: list[Incident] = []
    if plan.axis is not Axis.BURST_SIZE:  # a burst is meant to be trouble that passes
        trials, found = judge_again(facts, dut, plan, streams, samples, measures, trials, trouble, judging)
    trials = allow_for_waiting_users(plan, allow_for_ramp_lag(trials), measures, judging)
    return Assessment(trials, measures, samples, trouble, found)
