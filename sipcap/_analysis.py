"""From facts and options to the summary: the order in which everything is worked out."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from sipcap._attempts import media, signalling
from sipcap._attempts.attempts import gather_attempts
from sipcap._attempts.dut import Dut, find_dut
from sipcap._attempts.statistics import overall, rounded
from sipcap._facts.codes import SECOND
from sipcap._facts.facts import Facts
from sipcap._load.steps import Plan, find_plan
from sipcap._options import DEFAULT_LIMITS, Judging
from sipcap._present.health import health, refuse_unreadable
from sipcap._verdict.capacity import Limit, Verdict, reach_verdict
from sipcap._verdict.doubts import doubts
from sipcap._verdict.measures import Measures, measure
from sipcap._verdict.rfc7502 import rfc7502_report
from sipcap._verdict.step_summary import describe_steps
from sipcap._verdict.story import tell
from sipcap._version import SUMMARY_SCHEMA, __version__


@dataclass(frozen=True)
class Analysis:
    facts: Facts
    dut: Dut
    plan: Plan
    streams: pl.DataFrame
    summary: dict[str, Any]


def work_out(facts: Facts, judging: Judging) -> Analysis:
    refuse_unreadable(facts)
    dut = find_dut(facts, judging.dut)
    attempts = gather_attempts(facts, dut)
    streams = media.gather_streams(facts, dut, attempts)
    plan = find_plan(facts, dut, attempts, streams, judging)
    measures = measure(facts, plan, streams, judging)
    verdict = reach_verdict(plan, measures, judging)

    calls, registrations = plan.attempts.calls.lazy(), plan.attempts.registrations.lazy()
    audio = overall(calls, media.audio_figures(media.expects_audio(not streams.is_empty(), facts.last_time)))
    all_media = media.describe_media(overall(streams.lazy(), media.STREAM_FIGURES), audio)
    warnings = [*health(facts, all_media), *doubts(facts, plan, measures, verdict, judging)]
    summary = {
        "schema": SUMMARY_SCHEMA,
        "version": __version__,
        "settings": _settings(facts, judging),
        "capture": _capture(facts),
        "dut": dut.names,
        "device": {"inferred": dut.inferred, "transports": dut.transports, "software": dut.software},
        "sip": _sip(facts.totals),
        "calls": signalling.describe_calls(overall(signalling.call_samples(calls), signalling.CALL_FIGURES)),
        "registrations": signalling.describe_registrations(
            overall(registrations, signalling.REGISTRATION_FIGURES)
        ),
        "media": all_media,
        "steps": describe_steps(plan, measures, verdict, judging.cpus, _sip(facts.totals)["messages"]),
        "capacity": _capacity(plan, verdict),
        "verdict": tell(facts, dut, plan, streams, measures, verdict),
        "rfc7502": rfc7502_report(facts, dut, plan, streams, verdict),
        "warnings": [{"code": code, "message": message} for code, message in warnings],
    }
    return Analysis(facts, dut, plan, streams, summary)


def _seconds(nanos: int | None) -> float | None:
    return None if nanos is None else nanos / SECOND


def _settings(facts: Facts, judging: Judging) -> dict[str, Any]:
    reading = facts.reading
    return {
        "dut": judging.dut or "auto",
        "filter": reading.filter,
        "from": _seconds(reading.start[0] if reading.start else None),
        "to": _seconds(reading.end[0] if reading.end else None),
        "axis": judging.axis,
        "steps": judging.steps_file,
        "limits": DEFAULT_LIMITS | judging.limits,
        "t1_ms": reading.t1_ns / 1e6,
        "sar": judging.sar_file,
        "messages": reading.messages,
    }


def _capture(facts: Facts) -> dict[str, Any]:
    totals = facts.totals
    return {
        "files": facts.names,
        "packets": totals["packets"],
        "first_time": _seconds(totals["first_time"]),
        "last_time": _seconds(totals["last_time"]),
        **{name: totals[name] for name in ("duplicates", "truncated", "drops", "skipped")},
    }


def _sip(totals: dict[str, Any]) -> dict[str, Any]:
    names = ["requests", "responses", "retransmissions", "ack_retransmissions", "response_retransmissions"]
    return {
        "messages": sum(totals["requests"].values()) + sum(totals["responses"].values()),
        **{name: totals[name] for name in [*names, "timeouts", "malformed"]},
    }


def _load(one: Measures | None) -> float | None:
    return rounded(one.step.load) if one else None


def _criterion(limit: Limit) -> dict[str, Any]:
    status = "not_reached" if not limit.is_the_duts else "found" if limit.held else "below_first_step"
    reason = "no step failed it"
    if limit.finding:
        reason = limit.finding.reason + ("" if limit.is_the_duts else f", through the {limit.finding.party}")
    next_load = _load(limit.broke) if limit.is_the_duts else None
    return {
        "name": limit.criterion,
        "status": status,
        "load": _load(limit.held),
        "next_load": next_load,
        "reason": reason,
    }


def _capacity(plan: Plan, verdict: Verdict) -> dict[str, Any]:
    met = verdict.status in ("found", "below_first_step")
    return {
        "axis": plan.axis,
        "status": verdict.status,
        "load": _load(verdict.held),
        "next_load": _load(verdict.broke) if met else None,
        "limited_by": [limit.criterion for limit in verdict.limited_by] if met else [],
        "attributed_to": verdict.attributed_to,
        "zero_failure_load": _load(verdict.zero_failure),
        "criteria": [_criterion(limit) for limit in verdict.limits],
    }
