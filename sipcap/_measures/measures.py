"""The order in which steps are measured."""

from typing import NamedTuple

import polars as pl

from sipcap._attempts.dut import Dut
from sipcap._facts.facts import Facts
from sipcap._load.plan import Plan
from sipcap._measures.capture_loss import CaptureLoss, estimate_capture_loss, without_captures_gaps
from sipcap._measures.counts import Counts, count_outcomes
from sipcap._measures.delays import Delay, measure_delays, unloaded
from sipcap._measures.media import MediaCounts, count_media, stream_stretches, with_judged_gaps
from sipcap._measures.names import Criterion
from sipcap._measures.samples import Samples, gather_samples
from sipcap._measures.usage import Usage, host_usage
from sipcap._options import Judging


class Measures(NamedTuple):
    """By step. These are of everything in it, incidents too."""

    counts: dict[int, Counts]
    delays: dict[Criterion, dict[int, Delay]]
    baselines: dict[Criterion, Delay]
    media: dict[int, MediaCounts]
    usage: dict[int, Usage]
    capture_loss: dict[int, CaptureLoss]
    # Of the SIP that the DUT sent. It is measured only where there is media.
    outgoing_loss: dict[int, CaptureLoss]


NO_MEASURES = Measures({}, {}, {}, {}, {}, {}, {})


def measure_steps(
    facts: Facts, dut: Dut, plan: Plan, streams: pl.DataFrame, judging: Judging
) -> tuple[Samples, Measures]:
    losses = estimate_capture_loss(facts, dut, plan)
    stretches, media, outgoing = None, {}, {}
    if not streams.is_empty():
        stretches = stream_stretches(facts, plan.steps, streams)
        outgoing = estimate_capture_loss(facts, dut, plan, outgoing=True)
        media = count_media(facts, plan, streams, stretches, outgoing)
        stretches = with_judged_gaps(stretches, media)
    samples = gather_samples(facts, plan, streams, stretches, judging)
    samples = samples._replace(outcomes=without_captures_gaps(samples.outcomes, facts, plan, losses))
    delays = measure_delays(samples.delays, plan.steps)
    return samples, Measures(
        count_outcomes(samples.outcomes),
        delays,
        {criterion: unloaded(list(by_step.values())) for criterion, by_step in delays.items() if by_step},
        media,
        host_usage(plan.steps, judging),
        losses,
        outgoing,
    )
