"""RFC 7502's report of a benchmark."""

from typing import Any

import polars as pl

from sipcap._analysis import Analysis
from sipcap._facts.codes import SECOND
from sipcap._load.plan import Axis
from sipcap._present.encryption import cipher_suites


def failure_bound_pct(attempts: int) -> float:
    """The failure rate that would give no failure in so many attempts only one time in 20."""
    return float(100 * (1 - 0.05 ** (1 / attempts)))


def rfc7502_report(analysis: Analysis) -> dict[str, Any]:
    """The fields of RFC 7502 §5 that the wire shows; the others are null."""
    facts, dut, plan, streams, verdict = (
        analysis.facts,
        analysis.dut,
        analysis.plan,
        analysis.streams,
        analysis.verdict,
    )
    onward_transports, connections = analysis.carriage
    clean, codecs = verdict.zero_failure, streams["codec"].drop_nulls().mode().sort()
    intervals = (
        streams.filter(pl.col("packets") > 10)
        .select(((pl.col("end") - pl.col("start")) / 1e6 / (pl.col("packets") + pl.col("lost") - 1)).median())
        .item()
    )
    attempts = analysis.assessment.measures.counts[clean.step.number].attempts if clean else 0
    calls_with_media = streams["key"].drop_nulls().n_unique()
    return {
        "transport_in": "/".join(dut.transports) or None,
        "transport_out": "/".join(onward_transports) or None,
        "receives_on_one_connection": connections[True] == 1 if True in connections else None,
        "sends_on_one_connection": connections[False] == 1 if False in connections else None,
        "initial_rate_per_s": round(plan.steps[0].rate, 3) if plan.steps else None,
        "session_duration_s": plan.call_length_s,
        "total_attempts": sum(step.attempts for step in plan.steps),
        "streams_per_session": round(
            streams.filter(pl.col("upstream").is_null())["key"].count() / calls_with_media, 2
        )
        if calls_with_media
        else 0,
        "media_protocol": "RTP" if len(streams) else None,
        "codec": codecs[0] if len(codecs) else None,
        "packet_interval_ms": intervals and round(intervals),
        "threshold_time_s": facts.timeout_ns / SECOND,
        "tls_cipher_suite": cipher_suites(analysis),
        "media_relay": bool(streams["upstream"].count()) if len(streams) else None,
        "establishment_rate_per_s": round(clean.step.rate, 3) if clean and plan.of_calls else None,
        "registration_rate_per_s": round(clean.step.rate, 3)
        if clean and plan.axis is Axis.REGISTRATIONS_PER_S
        else None,
        "trial_attempts": attempts or None,
        "trial_duration_s": clean and round(clean.step.seconds, 3),
        "failure_bound_pct": clean and round(failure_bound_pct(attempts), 6),
    }
