"""Judges each step by every criterion."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from sipcap._assess.cpu import judge_cpu
from sipcap._assess.delays import judge_backlog, judge_delays
from sipcap._assess.failures import judge_failures
from sipcap._assess.figures import judge_figure
from sipcap._assess.findings import QUEUEING, Cause, Finding, Judgement, Trial, worst
from sipcap._assess.media_loss import judge_media_loss
from sipcap._load.plan import Axis, Plan
from sipcap._measures.capture_loss import CaptureLoss
from sipcap._measures.counts import Counts, count_outcomes
from sipcap._measures.measures import Measures
from sipcap._measures.names import Criterion, Party
from sipcap._measures.samples import SET_UP_DELAYS, Samples
from sipcap._options import Judging
from sipcap._tuning import JUDGED_ATTEMPTS, MINOR_SHARE


def judge_steps(plan: Plan, samples: Samples, measures: Measures, judging: Judging) -> list[Trial]:
    """`measures` are those of `samples`."""
    edges = count_outcomes(samples.outcomes.filter(~pl.col("counted")))
    counts = {number: one.less(edges.get(number, Counts())) for number, one in measures.counts.items()}
    findings: defaultdict[int, list[Finding]] = defaultdict(list)
    for number, finding in _findings(plan, samples, counts, measures, judging):
        findings[number].append(_as_far_as_seen(finding, plan, judging))
    trials, order = [], list(Criterion)
    for step in plan.steps:
        own = tuple(sorted(findings[step.number], key=lambda one: order.index(one.criterion)))
        trial, counted = (
            Trial(step, worst([one.judgement for one in own]), own),
            counts.get(step.number, Counts()),
        )
        lost = measures.capture_loss.get(step.number, CaptureLoss()).share
        doubts = {
            Cause.ENCRYPTED: plan.attempts.load_is_hidden,
            Cause.TOO_SMALL: step.too_small or 2 * counted.attempts < min(JUDGED_ATTEMPTS, step.attempts),
            Cause.CAPTURE_LOSS: lost > MINOR_SHARE and not trial.slow,
        }
        doubt = next((cause for cause, holds in doubts.items() if holds), None)
        trials.append(Trial(step, Judgement.NOT_JUDGED, doubt=doubt) if doubt else trial)
    return trials


def _findings(
    plan: Plan, samples: Samples, counts: dict[int, Counts], measures: Measures, judging: Judging
) -> Iterator[tuple[int, Finding]]:
    steps = sorted((step for step in plan.steps if not step.too_small), key=lambda step: step.offered_load)
    losses, delays, baselines = measures.capture_loss, measures.delays, measures.baselines
    yield from judge_failures(plan, steps, counts, judging)
    for name in (name for name in baselines if judging.given(name) != "off"):
        yield from judge_delays(name, samples.delays[name], delays[name], baselines[name], losses, judging)
    # Whoever sets a limit on delay has said how much queueing will do.
    if plan.axis is not Axis.BURST_SIZE and not any(map(judging.given, SET_UP_DELAYS.values())):
        queues = [name for name in QUEUEING if name in baselines and not judging.given(name)]
        for step in (step for step in steps if not step.ramp):
            growing = (
                judge_backlog(step, delays[name].get(step.number), baselines[name], name) for name in queues
            )
            yield from [(step.number, finding) for finding in growing if finding][:1]
    if (limit := judging.limit(Criterion.LOSS)) is not None:
        yield from judge_media_loss(steps, measures.media, losses, limit / 100)
    for figure, rows in samples.figures.items():
        yield from judge_figure(figure, rows, float(judging.limits[figure]))
    if judging.given(Criterion.CPU) != "off":
        yield from judge_cpu(steps, measures.usage, judging.limit(Criterion.CPU))


def _as_far_as_seen(finding: Finding, plan: Plan, judging: Judging) -> Finding:
    """With one side in view, the DUT cannot be told from what is behind it. With no DUT, all is one."""
    own_work = finding.criterion in (Criterion.RRD, Criterion.CPU, Criterion.HANDSHAKE)
    hidden = plan.attempts.one_sided and plan.of_calls and finding.party is Party.DUT and not own_work
    if finding.judgement is not Judgement.PASSED and (hidden or judging.dut == ["none"]):
        return finding._replace(party=Party.UNKNOWN)
    return finding
