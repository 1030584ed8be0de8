"""From facts and options to the verdict: the order in which everything is worked out."""

from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, NamedTuple

import polars as pl

from sipcap._assess.assessment import Assessment, assess
from sipcap._assess.verdict import Verdict, reach_verdict
from sipcap._attempts.attempts import gather_attempts
from sipcap._attempts.dut import Dut, find_dut
from sipcap._attempts.groundwork import hop_tally_of, judged_calls_of
from sipcap._attempts.hops import count_hops
from sipcap._attempts.media import gather_streams
from sipcap._diagnosis.drift import Drift, measure_drift
from sipcap._diagnosis.evidence import WorstCall, find_worst_call
from sipcap._diagnosis.failed_requests import FailureGroup, group_failures
from sipcap._diagnosis.nodes import (
    Contrast,
    Node,
    find_contrasts,
    find_nodes,
    measure_hops,
    with_the_duts_limit,
)
from sipcap._diagnosis.open_call_limit import find_open_call_limit
from sipcap._facts.facts import Facts
from sipcap._load.plan import Plan
from sipcap._load.planning import find_plan
from sipcap._measures.signalling import (
    Carriage,
    StepFigures,
    figures_of_all_calls,
    figures_of_steps,
    measure_carriage,
)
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
    worst_call: WorstCall | None
    call_figures: dict[str, Any]
    step_figures: StepFigures
    carriage: Carriage


def work_out(facts: Facts, judging: Judging) -> Analysis:
    """Few queries fill all cores, so what is not needed next is worked out on another thread."""
    aside = ThreadPoolExecutor(1)
    try:
        return _work_out(facts, judging, aside)
    finally:
        aside.shutdown(cancel_futures=True)


def _work_out(facts: Facts, judging: Judging, aside: Executor) -> Analysis:
    judged_calls = aside.submit(judged_calls_of, facts)
    hop_counts = count_hops(facts, hop_tally_of(facts))
    dut = find_dut(facts, hop_counts, judging.dut)
    attempts = gather_attempts(facts, judged_calls, dut)
    streams = gather_streams(facts, dut, attempts)
    call_figures = aside.submit(figures_of_all_calls, facts, attempts, streams)
    carriage = aside.submit(measure_carriage, facts, hop_counts, dut)
    plan = find_plan(facts, dut, attempts, streams, judging)
    hops = aside.submit(measure_hops, facts, dut, plan)
    step_figures = aside.submit(figures_of_steps, facts, plan, streams)
    assessment = assess(facts, dut, plan, streams, judging)
    verdict = reach_verdict(plan, dut, assessment)
    worst_call = aside.submit(find_worst_call, facts, plan, streams, verdict)
    drifts, failures = measure_drift(plan, assessment), group_failures(facts, plan, assessment)
    nodes = with_the_duts_limit(
        find_nodes(facts, dut, plan, hops.result(), assessment, judging), verdict.node, assessment, plan
    )
    return Analysis(
        *(facts, judging, dut, streams, plan, assessment, verdict, failures, nodes),
        find_contrasts(nodes, assessment),
        find_open_call_limit(plan, verdict.bracket.broke),
        *(drifts, worst_call.result(), call_figures.result(), step_figures.result(), carriage.result()),
    )
