"""From facts and options to the verdict: the order in which everything is worked out."""

from typing import NamedTuple

import polars as pl

from sipcap._assess.assessment import Assessment, assess
from sipcap._assess.verdict import Verdict, reach_verdict
from sipcap._attempts.attempts import gather_attempts
from sipcap._attempts.dut import Dut, find_dut
from sipcap._attempts.media import gather_streams
from sipcap._diagnosis.drift import Drift, measure_drift
from sipcap._diagnosis.failed_requests import FailureGroup, group_failures
from sipcap._diagnosis.nodes import Contrast, Node, find_contrasts, find_nodes, with_the_duts_limit
from sipcap._diagnosis.open_call_limit import find_open_call_limit
from sipcap._facts.facts import Facts
from sipcap._load.plan import Plan
from sipcap._load.planning import find_plan
from sipcap._options import Judging


class Analysis(NamedTuple):
    facts: Facts
    judging: Judging
    dut: Dut
    streams: pl.DataFrame
    plan: Plan
    assessment: Assessment
    verdict: Verdict
    failures: list[FailureGroup]
    nodes: list[Node]
    contrasts: list[Contrast]
    open_call_limit: int | None
    drifts: dict[int, Drift]


def work_out(facts: Facts, judging: Judging) -> Analysis:
    dut = find_dut(facts, judging.dut)
    attempts = gather_attempts(facts, dut)
    streams = gather_streams(facts, dut, attempts)
    plan = find_plan(facts, dut, attempts, streams, judging)
    assessment = assess(facts, dut, plan, streams, judging)
    verdict = reach_verdict(plan, dut, assessment)
    nodes = with_the_duts_limit(
        find_nodes(facts, dut, plan, assessment, judging), verdict.node, assessment, plan
    )
    return Analysis(
        *(facts, judging, dut, streams, plan, assessment, verdict),
        group_failures(facts, plan, assessment),
        nodes,
        find_contrasts(nodes, assessment),
        find_open_call_limit(plan, verdict.bracket.broke),
        measure_drift(plan, assessment),
    )
