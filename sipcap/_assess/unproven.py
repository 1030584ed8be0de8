"""Steps that passed every criterion, and yet do not show that the DUT can serve their load."""

import math
from itertools import groupby

from sipcap._assess.findings import Cause, Judgement, Trial
from sipcap._load.plan import Plan, Step
from sipcap._measures.counts import Counts
from sipcap._measures.measures import Measures
from sipcap._measures.names import Criterion, Party
from sipcap._measures.samples import SET_UP_DELAYS
from sipcap._options import Judging
from sipcap._tuning import ABSORBED_WORK_S, CLEARLY_MORE, PACING_ERROR, QUEUED_WORK_S


def allow_for_ramp_lag(trials: list[Trial]) -> list[Trial]:
    """A DUT can absorb some excess before it shows. So a slice of a ramp has held only if the passing slices
    around it brought more excess than that."""
    results: list[Trial] = []
    for sound, group in groupby(trials, key=lambda t: t.step.ramp and t.judgement is Judgement.PASSED):
        run = list(group)
        queues = any(trial.slow for trial in trials[len(results) + len(run) :][:1])
        for trial in run:
            load = trial.step.load
            excess = sum(max(t.step.load - load, 0) * t.step.seconds for t in run) if sound else math.inf
            if excess < load * (QUEUED_WORK_S if queues else ABSORBED_WORK_S):
                trial = trial._replace(judgement=Judgement.UNSURE, doubt=Cause.RAMP_LAG)
            results.append(trial)
    return results


def allow_for_waiting_users(
    plan: Plan, trials: list[Trial], measures: Measures, judging: Judging
) -> list[Trial]:
    """Virtual users slow down for a saturated DUT, so its delay need not leap. They have been served only if
    some step reached the rate that they would have made without that wait."""
    set_up = SET_UP_DELAYS[plan.kind]
    # Whoever sets a limit on delay has said how much queueing will do.
    if not plan.counts_users or judging.given(set_up):
        return trials

    def served_rate(step: Step) -> float:
        """A user who is turned away comes back at once, which raises the rate and proves nothing."""
        counts = measures.counts.get(step.number, Counts())
        turned_away = counts.failed_set_ups + counts.refused_by(Party.DUT)
        return step.rate * max(1 - turned_away / max(counts.attempts, 1), 0)

    highest = max((served_rate(step) for step in plan.steps if not step.too_small), default=0)

    def is_saturated(step: Step) -> bool:
        medians = [
            (delay.total.p50, measures.baselines[name].total.p50)
            for name in (set_up, Criterion.SDD)
            if (delay := measures.delays.get(name, {}).get(step.number))
        ]
        waited_s = sum(own - least for own, least in medians if own > CLEARLY_MORE * least) / 1e3
        # By Little's law, this share of the users is waiting at any time.
        waiting = step.rate * waited_s / step.load
        return served_rate(step) > highest * (1 - waiting) * (1 + PACING_ERROR)

    return [
        trial._replace(judgement=Judgement.UNSURE, doubt=Cause.SATURATED)
        if trial.judgement is Judgement.PASSED and is_saturated(trial.step)
        else trial
        for trial in trials
    ]
