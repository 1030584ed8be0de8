"""The document that `--json` prints, and that the screen, the report and the charts are drawn from."""

from typing import Any

import polars as pl

from sipcap._analysis import Analysis
from sipcap._assess.findings import Trial
from sipcap._assess.incidents import Incident
from sipcap._assess.verdict import Limit
from sipcap._attempts import connections, media, signalling
from sipcap._attempts.statistics import by_group, overall, rounded
from sipcap._facts.codes import SECOND
from sipcap._facts.facts import Facts
from sipcap._load.plan import Axis
from sipcap._options import DEFAULT_LIMITS, Judging
from sipcap._present import failures, reasons
from sipcap._present.doubts import doubts
from sipcap._present.encryption import unread_by_reason
from sipcap._present.health import health
from sipcap._present.rfc7502 import rfc7502_report
from sipcap._present.step_summary import Row, describe_steps
from sipcap._present.story import tell
from sipcap._present.unchecked_limits import unchecked_limits
from sipcap._present.vantage import describe_vantage
from sipcap._tuning import SHORTEST_RAMP_S
from sipcap._version import SUMMARY_SCHEMA, __version__


def summarise(analysis: Analysis) -> Row:
    facts, dut, attempts, streams = analysis.facts, analysis.dut, analysis.plan.attempts, analysis.streams
    calls = analysis.call_figures
    all_media = media.describe_media(overall(streams.lazy(), media.STREAM_FIGURES), calls)
    sip = _sip(facts.totals)
    steps = describe_steps(analysis, sip["messages"])
    capacity = _capacity(analysis, steps)
    settings = _settings(facts, analysis.judging)
    warnings = (*health(facts, all_media), *unchecked_limits(settings, capacity), *doubts(analysis))
    return {
        "schema": SUMMARY_SCHEMA,
        "version": __version__,
        "settings": settings,
        "capture": _capture(facts),
        "dut": dut.names,
        "device": {"inferred": dut.inferred, "transports": dut.transports, "software": dut.software},
        "sip": sip,
        "calls": signalling.describe_calls(calls),
        "registrations": signalling.describe_registrations(
            overall(attempts.registrations.lazy(), signalling.REQUEST_FIGURES)
        ),
        "requests": _requests(attempts.requests, facts.totals["methods"]),
        "media": all_media,
        "connections": _connections(analysis),
        "steps": steps,
        "capacity": capacity,
        "incidents": [_incident(one, facts) for one in analysis.assessment.incidents],
        "failures": [failures.describe_failure(group, analysis) for group in analysis.failures],
        "nodes": [failures.describe_node(node, analysis) for node in analysis.nodes],
        "verdict": tell(analysis, capacity["peak_goodput_per_s"]),
        "rfc7502": rfc7502_report(analysis),
        "warnings": [{"code": code, "message": text} for code, text in warnings],
        "gates": [],
    }


def _seconds(nanos: int | None) -> float | None:
    return None if nanos is None else nanos / SECOND


def _settings(facts: Facts, judging: Judging) -> Row:
    reading = facts.reading
    return {
        "dut": judging.dut or "auto",
        "alias": [f"{alias}={host}" for alias, host in reading.aliases]
        + ["none"] * (not reading.find_aliases),
        "filter": reading.filter,
        "from": _seconds(reading.start[0] if reading.start else None),
        "to": _seconds(reading.end[0] if reading.end else None),
        "axis": judging.axis,
        "steps": judging.steps_file,
        "limits": DEFAULT_LIMITS | judging.limits,
        "limits_given": sorted(judging.limits),
        "t1_ms": reading.t1_ns / 1e6,
        "sar": judging.sar_file,
        "messages": reading.messages,
        "headers": reading.headers,
        "keylog": reading.keylogs,
    }


def _capture(facts: Facts) -> Row:
    totals = facts.totals
    return {
        "files": facts.names,
        "packets": totals["packets"],
        "first_time": _seconds(totals["first_time"]),
        "last_time": _seconds(totals["last_time"]),
        **{name: totals[name] for name in ("duplicates", "truncated", "drops", "skipped")},
        "partial": totals.get("interrupted", False),
        **describe_vantage(facts),
    }


def _sip(totals: dict[str, Any]) -> Row:
    names = ["requests", "responses", "retransmissions", "ack_retransmissions", "response_retransmissions"]
    return {
        "messages": sum(totals["requests"].values()) + sum(totals["responses"].values()),
        **{name: totals[name] for name in [*names, "timeouts", "malformed"]},
    }


def _requests(requests: pl.DataFrame, methods: list[str]) -> dict[str, Row]:
    rows = by_group(requests.lazy(), "method", signalling.REQUEST_FIGURES) if requests.height else {}
    return dict(sorted((methods[method], signalling.describe_requests(row)) for method, row in rows.items()))


def _connections(analysis: Analysis) -> Row:
    rows = connections.connection_samples(connections.listed_connections(analysis.facts, analysis.dut))
    figures = overall(rows, connections.CONNECTION_FIGURES) if rows.head(1).collect().height else {}
    return connections.describe_connections(figures) | {
        "unread": unread_by_reason(analysis.facts),
        "load_unread": analysis.plan.attempts.load_is_hidden,
    }


def _incident(incident: Incident, facts: Facts) -> Row:
    return {
        "start": _seconds(incident.start),
        "end": _seconds(incident.end),
        "kind": incident.kind.value,
        "node": None if incident.node is None else facts.endpoint_name(incident.node),
        "attempts_lost": incident.attempts_lost,
    }


def _load(trial: Trial | None) -> float | None:
    return rounded(trial.step.load) if trial else None


def _criterion(limit: Limit, analysis: Analysis) -> Row:
    bracket, reason = limit.bracket, "no step failed it"
    if trial := limit.gave_out or next(iter(bracket.undecided), None):
        reason = reasons.of_finding(trial.findings[0], trial, analysis)
        reason += f", through the {trial.party}" if trial.failures and trial is not bracket.broke else ""
    return {
        "name": str(limit.criterion),
        "status": bracket.status.value,
        "load": _load(bracket.held),
        "next_load": _load(bracket.broke),
        "reason": reason,
    }


def _peak_goodput(steps: list[Row]) -> float | None:
    """A ramp's slices are taken several seconds at a time, since the best single one is only the luckiest."""
    peak, stretch = None, []
    for step in steps:
        stretch.append((step["goodput_per_s"], step["end"] - step["start"]))
        if (seconds := sum(length for _, length in stretch)) >= SHORTEST_RAMP_S or not step["ramp"]:
            peak, stretch = max(peak or 0, sum(rate * length for rate, length in stretch) / seconds), []
    return rounded(peak)


def _capacity(analysis: Analysis, steps: list[Row]) -> Row:
    plan, verdict, bracket = analysis.plan, analysis.verdict, analysis.verdict.bracket
    broke = bracket.broke
    return {
        "axis": plan.axis.value,
        "workload": plan.workload.value,
        "status": bracket.status.value,
        "load": _load(bracket.held),
        "next_load": _load(broke),
        "limited_by": [one.name for one in broke.failures if one.party is broke.party] if broke else [],
        "attributed_to": verdict.party and verdict.party.value,
        "node": None if verdict.node is None else analysis.facts.endpoint_name(verdict.node),
        "open_call_limit": analysis.open_call_limit,
        "zero_failure_load": _load(verdict.zero_failure),
        # A burst is over before its answers come, so a rate within it says nothing.
        "peak_goodput_per_s": None if plan.axis is Axis.BURST_SIZE else _peak_goodput(steps),
        "criteria": [_criterion(limit, analysis) for limit in verdict.limits],
    }
