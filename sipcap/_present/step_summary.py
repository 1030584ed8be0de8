"""Each step as the summary gives it."""

from bisect import bisect_left
from typing import Any

import polars as pl

from sipcap._analysis import Analysis
from sipcap._assess.findings import Cause, Judgement, Trial
from sipcap._attempts import connections, media, signalling
from sipcap._attempts.attempts import Kind
from sipcap._attempts.statistics import by_step, rounded, share_pct
from sipcap._facts.codes import SECOND
from sipcap._load.plan import Restraint, Step, step_of
from sipcap._measures.counts import Counts
from sipcap._measures.measures import NO_MEASURES, Measures
from sipcap._measures.media import MediaCounts
from sipcap._measures.names import Criterion
from sipcap._measures.samples import SET_UP_DELAYS
from sipcap._measures.usage import Usage
from sipcap._present import reasons

Row = dict[str, Any]

# A step is sustained only if this share of its attempts escaped failure.
_CARRIED_SHARE = 0.99
_DOUBTS_OF_A_CRITERION = (Cause.ENDED_EARLY, Cause.CAPTURE_LOSS, Cause.UNEXPLAINED_PAUSES)
_NO_DRIFT = dict.fromkeys(["delay_ms_per_h", "failure_pct_per_h", "delay_rising", "failures_rising"])


def describe_steps(analysis: Analysis, messages: int) -> list[Row]:
    plan, assessment = analysis.plan, analysis.assessment
    if not plan.steps:
        return []
    (figures, successes), stretches = analysis.step_figures, assessment.samples.streams
    streams = {} if stretches is None else by_step(stretches, media.STREAM_FIGURES)
    messages_an_attempt = messages / max(sum(step.attempts for step in plan.steps), 1)
    seconds = sorted(map(tuple, analysis.facts.totals.get("seconds", [])))
    opened = _connections_by_step(analysis)
    rows = []
    for trial in assessment.trials:
        step, number = trial.step, trial.step.number
        own = {kind: by_number.get(number, {}) for kind, by_number in figures.items()}
        goodput = successes.get(number, 0) / step.seconds
        row = _describe(trial, plan.kind, assessment.measures, own, streams.get(number, {}), goodput)
        row |= _traffic(step, seconds) if seconds else {}
        if drift := analysis.drifts.get(number):
            row["drift"] = {
                name: rounded(v) if isinstance(v, float) else v for name, v in drift._asdict().items()
            }
        usage = assessment.measures.usage.get(number, Usage())
        rows.append(
            row
            | _connections(opened.get(number, {}), step)
            | {"reason": reasons.of_trial(trial, analysis)}
            | _cost(step, usage, analysis.judging.cpus, messages_an_attempt)
        )
    return rows


def describe_empty_step() -> Row:
    """Shows the fields of a step, for a table that has none."""
    step = Step(0, 0, SECOND, 0, 0.0, 0.0)
    row = _describe(
        Trial(step, Judgement.NOT_JUDGED), Kind.CALLS, NO_MEASURES, {kind: {} for kind in Kind}, {}, 0.0
    )
    return row | _connections({}, step) | _cost(step, Usage(), None, 1)


def _describe(
    trial: Trial, tested: Kind, measures: Measures, figures: dict[Kind, Row], streams: Row, goodput: float
) -> Row:
    step, calls = trial.step, figures[Kind.CALLS]
    counts, loss = measures.counts.get(step.number, Counts()), measures.capture_loss.get(step.number)
    failed, criteria = counts.failed_set_ups, [one.name for one in trial.failures]
    queued = {Criterion.BACKLOG, Criterion.HANDSHAKE, *SET_UP_DELAYS.values()}.intersection(
        criteria
    ) or step.held_back_by is Restraint.TCP_WINDOW
    causes = set() if criteria else {one.cause for one in trial.findings}
    doubt = trial.doubt or next((cause for cause in _DOUBTS_OF_A_CRITERION if cause in causes), None)
    rates = {
        kind: step.rate if kind is tested else figures[kind].get("attempts", 0) / step.seconds
        for kind in Kind
    }
    return {
        "step": step.number,
        "start": step.start / SECOND,
        "end": step.end / SECOND,
        "steady_start": step.steady_start / SECOND,
        "steady_end": step.steady_end / SECOND,
        "load": rounded(step.load),
        "attempts": counts.attempts,
        "successful": counts.succeeded,
        "failed": failed,
        "timeouts": counts.timed_out,
        "failed_byes": counts.failed_hang_ups + counts.refused_hang_ups,
        "failed_in_call": counts.failed_after_answer,
        "incomplete": counts.attempts - counts.decided,
        "retransmissions": counts.retransmissions,
        "success_pct": share_pct(counts.succeeded, counts.decided),
        "cps": rounded(rates[Kind.CALLS]),
        "registrations_per_s": rounded(rates[Kind.REGISTRATIONS]),
        "requests_per_s": rounded(rates[Kind.REQUESTS]),
        "concurrent_calls": rounded(step.concurrent_calls),
        "goodput_per_s": rounded(goodput),
        **dict.fromkeys(["messages_per_s", "bits_per_s"]),
        "sustained": not queued and failed <= (1 - _CARRIED_SHARE) * counts.attempts,
        "passed": {Judgement.PASSED: True, Judgement.FAILED: False}.get(trial.judgement),
        "judgement": trial.judgement.value,
        "doubt": doubt and doubt.value,
        "reason": None,
        "failed_criteria": criteria,
        "ramp": step.ramp,
        "held_back_by": step.held_back_by and step.held_back_by.value,
        "capture_loss_pct": rounded(100 * loss.share) if loss else 0.0,
        "drift": dict(_NO_DRIFT),
        "calls": signalling.describe_calls(calls),
        "registrations": signalling.describe_registrations(figures[Kind.REGISTRATIONS]),
        "requests": signalling.describe_requests(figures[Kind.REQUESTS]),
        "media": media.describe_media(streams, calls) | _dut_media(step.number, measures),
    }


def _traffic(step: Step, seconds: list[tuple[int, ...]]) -> dict[str, float | None]:
    """All that the capture holds, on every hop, in the step's whole seconds or else the one that it is in."""
    first, stop = -(-step.start // SECOND), step.end // SECOND
    first, stop = (
        (first, stop) if stop > first else ((middle := (step.start + step.end) // 2 // SECOND), middle + 1)
    )
    own = seconds[bisect_left(seconds, (first,)) : bisect_left(seconds, (stop,))]
    messages, size = (sum(one[column] for one in own) / (stop - first) for column in (1, 2))
    return {"messages_per_s": rounded(messages), "bits_per_s": rounded(8 * size)}


def _connections_by_step(analysis: Analysis) -> dict[int, Row]:
    rows = analysis.facts.tables["connections"].filter(analysis.dut.receives()).collect()
    placed = rows.lazy().with_columns(step=step_of(pl.col("start"), analysis.plan.steps))
    return (
        by_step(connections.connection_samples(placed), connections.CONNECTION_FIGURES) if rows.height else {}
    )


def _connections(figures: Row, step: Step) -> Row:
    """Of the connections to the DUT that began in the step."""
    return {
        "handshakes_per_s": rounded(figures.get("handshakes", 0) / step.seconds),
        "connections": connections.describe_connections(figures),
    }


def _dut_media(number: int, measures: Measures) -> dict[str, float | None]:
    sent = measures.media.get(number, MediaCounts())
    delta, jitter = (
        measures.delays.get(name, {}).get(number) for name in (Criterion.MAX_DELTA, Criterion.JITTER)
    )
    return {
        "dut_loss_pct": share_pct(sent.lost_in_dut, sent.expected),
        "dut_jitter_ms": rounded(sent.added_jitter_ms),
        "dut_transit_ms": rounded(sent.transit_ms),
        "sent_loss_pct": share_pct(sent.lost, sent.expected),
        "sent_max_delta_p95_ms": rounded(delta.total.p95) if delta else None,
        "sent_jitter_p95_ms": rounded(jitter.total.p95) if jitter else None,
    }


def _cost(step: Step, usage: Usage, cpus: int | None, messages_an_attempt: float) -> dict[str, float | None]:
    """CPU time, with the whole host as one CPU where the file does not say how many it has."""
    per_attempt = (
        10 * usage.cpu_pct * (cpus or 1) / step.rate if usage.cpu_pct is not None and step.rate else None
    )
    return {
        "cpu_pct": rounded(usage.cpu_pct),
        "memory_pct": rounded(usage.memory_pct),
        "cpu_per_attempt_ms": rounded(per_attempt),
        "cpu_per_message_ms": rounded(per_attempt and per_attempt / messages_an_attempt),
    }
