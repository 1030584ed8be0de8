"""The next test: the loads, and the length of trial, that would say most."""

import math
from typing import NamedTuple

from sipcap._assess.findings import Cause, Judgement, Share, Trial, judge_share
from sipcap._assess.verdict import Status, Verdict
from sipcap._load.plan import Axis, Plan, Workload
from sipcap._tuning import CLEARLY_MORE, FULL_STEP_S, PACING_ERROR

_MOST_LOADS = 6


class Advice(NamedTuple):
    """`repeats` says that the loads were tried, and are undecided. A burst has no length."""

    loads: list[float]
    seconds: int | None
    repeats: bool = False


def advise(plan: Plan, verdict: Verdict) -> Advice:
    bracket = verdict.bracket
    # A saturated DUT would only saturate again.
    again = [trial for trial in bracket.undecided if trial.doubt is not Cause.SATURATED]
    repeats = bool(again) and not (bracket.status is Status.FOUND and again[0].step.ramp)
    seconds = max(FULL_STEP_S, 3 * (plan.call_length_s or 0), *map(_seconds_to_decide, again))
    loads = [trial.step.load for trial in again[:_MOST_LOADS]] if repeats else _new_loads(verdict)
    if any(one.cause is Cause.REFUSALS_AT_ONE_LOAD for trial in again for one in trial.findings):
        loads, repeats = [_two_figures(again[0].step.load * share) for share in (1 / 4, 1 / 2, 3 / 4)], False
    whole = plan.axis is Axis.BURST_SIZE or plan.workload is Workload.CLOSED
    rounded = sorted({float(max(round(load), 1)) if whole else float(f"{load:.3g}") for load in loads})
    return Advice(rounded, None if plan.axis is Axis.BURST_SIZE else 10 * math.ceil(seconds / 10), repeats)


def _seconds_to_decide(trial: Trial) -> float:
    """Conflicting trials need one that outweighs them; an unsure share needs more samples."""
    if trial.judgement is not Judgement.UNSURE:
        return 2 * trial.step.seconds
    shares = [one.share for one in trial.findings if one.judgement is Judgement.UNSURE and one.share]
    return trial.step.seconds * max((samples_to_decide(share) / share.total for share in shares), default=1)


def samples_to_decide(share: Share) -> int:
    """Enough to fail a share like the one seen, or twice the allowed one where that is more."""
    suspected = min(max(share.count / share.total, min(2 * share.allowed, (1 + share.allowed) / 2)), 1)
    total = share.total + 1
    while judge_share(Share(math.floor(suspected * total), total, share.allowed)) is not Judgement.FAILED:
        total += total // 8 + 1
    return total


def _new_loads(verdict: Verdict) -> list[float]:
    bracket = verdict.bracket
    held, broke = (trial and trial.step.load for trial in (bracket.held, bracket.broke))
    if not held:
        return [_two_figures(broke * share) for share in (1 / 8, 1 / 4, 1 / 2, 3 / 4)] if broke else []
    if not broke:
        return [] if verdict.party else [_two_figures(held * factor) for factor in (1.25, 1.5, 2, 3)]
    if bracket.broke and bracket.broke.step.ramp:
        return [_two_figures(held * share) for share in (0.8, 0.9, 1.0, 1.1)]
    if broke < held * (1 + CLEARLY_MORE * PACING_ERROR):
        return []
    least = (broke - held) / (_MOST_LOADS + 1 / 2)
    stride = next(s for size in (1, 2, 5, 10) if (s := size * 10 ** math.floor(math.log10(least))) >= least)
    margin = PACING_ERROR / 2
    return [
        stride * n
        for n in range(math.ceil(held * (1 + margin) / stride), math.floor(broke * (1 - margin) / stride) + 1)
    ]


def _two_figures(load: float) -> float:
    return float(f"{load:.2g}")
