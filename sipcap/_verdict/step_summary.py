"""Each step as the summary gives it."""

from typing import Any

import polars as pl

from sipcap._attempts import media, signalling
from sipcap._attempts.statistics import by_step, rounded, share_pct
from sipcap._facts.codes import SECOND
from sipcap._load.steps import Plan, Step
from sipcap._verdict.capacity import Verdict
from sipcap._verdict.measures import Measures, Row

# A step is sustained only if this share of its attempts escaped failure.
_CARRIED_SHARE = 0.99


def describe_steps(
    plan: Plan, measures: list[Measures], verdict: Verdict, cpus: int | None, messages: int
) -> list[Row]:
    if not measures:
        return []
    steady = pl.col("steady")
    calls = by_step(signalling.call_samples(plan.attempts.calls.lazy(), steady), signalling.CALL_FIGURES)
    registrations = by_step(
        signalling.registration_samples(plan.attempts.registrations.lazy(), steady),
        signalling.REGISTRATION_FIGURES,
    )
    messages_an_attempt = messages / max(sum(step.attempts for step in plan.steps), 1)
    rows = []
    for one in measures:
        number = one.step.number
        failing = [
            name
            for name, found in verdict.findings.items()
            if number in found and found[number].passed is False
        ]
        carried = one.load.get("failed", 0) <= (1 - _CARRIED_SHARE) * one.load.get("attempts", 0)
        kept_up = (
            number not in verdict.climbing
            and not {"srd", "rrd"} & set(failing)
            and one.step.held_by != "window"
        )
        row = _describe(one, plan.of_calls, calls.get(number, {}), registrations.get(number, {}))
        row |= {
            "sustained": kept_up and carried,
            "passed": verdict.passed[number],
            "failed_criteria": failing,
        }
        rows.append(row | _cost(one, cpus, messages_an_attempt))
    return rows


def describe_empty_step() -> Row:
    """Shows the fields of a step, for a table that has none."""
    empty = Measures(Step(0, 0, SECOND, 0, 0.0, 0.0), {}, {}, {}, {})
    return _describe(empty, True, {}, {}) | _cost(empty, None, 1)


def _describe(one: Measures, of_calls: bool, calls: Row, registrations: Row) -> dict[str, Any]:
    step, load = one.step, one.load
    return {
        "step": step.number,
        "start": step.start / SECOND,
        "end": step.end / SECOND,
        "steady_start": step.steady_start / SECOND,
        "steady_end": step.steady_end / SECOND,
        "load": rounded(step.load),
        "attempts": load.get("attempts", 0),
        "successful": load.get("succeeded", 0),
        "failed": load.get("failed", 0),
        "timeouts": load.get("timed_out", 0),
        "failed_byes": load.get("bye_failed", 0),
        "incomplete": load.get("incomplete", 0),
        "retransmissions": load.get("retransmissions", 0),
        "success_pct": share_pct(load.get("succeeded", 0), one.decided),
        "cps": rounded(step.rate if of_calls else calls.get("attempts", 0) / step.seconds),
        "registrations_per_s": rounded(
            registrations.get("attempts", 0) / step.seconds if of_calls else step.rate
        ),
        "concurrent_calls": rounded(step.concurrent_calls),
        "goodput_per_s": rounded(one.goodput),
        "sustained": None,
        "passed": None,
        "failed_criteria": [],
        "ramp": step.ramp,
        "held_back_by": {"cap": "generator_cap", "window": "tcp_window"}.get(step.held_by or ""),
        "calls": signalling.describe_calls(calls),
        "registrations": signalling.describe_registrations(registrations),
        "media": media.describe_media(one.streams, one.calls) | _dut_media(one),
    }


def _dut_media(one: Measures) -> dict[str, float | None]:
    sent, delta, jitter = one.sent, one.figures.get("max_delta"), one.figures.get("jitter")
    return {
        "dut_loss_pct": share_pct(
            max(sent.get("added_lost", 0), 0), sent.get("packets", 0) + sent.get("lost", 0)
        ),
        "dut_jitter_ms": rounded(sent.get("added_jitter_ms")),
        "dut_transit_ms": rounded(sent.get("transit_ms")),
        "sent_loss_pct": share_pct(sent.get("lost", 0), sent.get("packets", 0) + sent.get("lost", 0)),
        "sent_max_delta_p95_ms": rounded(delta.total.p95) if delta else None,
        "sent_jitter_p95_ms": rounded(jitter.total.p95) if jitter else None,
    }


def _cost(one: Measures, cpus: int | None, messages_an_attempt: float) -> dict[str, float | None]:
    """CPU time, with the whole host as one CPU where the file does not say how many it has."""
    per_attempt = (
        10 * one.cpu_pct * (cpus or 1) / one.step.rate if one.cpu_pct is not None and one.step.rate else None
    )
    return {
        "cpu_pct": rounded(one.cpu_pct),
        "memory_pct": rounded(one.memory_pct),
        "cpu_per_attempt_ms": rounded(per_attempt),
        "cpu_per_message_ms": rounded(per_attempt and per_attempt / messages_an_attempt),
    }
