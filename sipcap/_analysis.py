"""From facts and options to the verdict: the order in which everything is worked out."""

from dataclasses import dataclass

import polars as pl

from sipcap._assess.trials import Assessment, assess
from sipcap._assess.verdict import Verdict, reach_verdict
from sipcap._attempts.attempts import gather_attempts
from sipcap._attempts.dut import Dut, find_dut
from sipcap._attempts.media import gather_streams
from sipcap._facts.facts import Facts
from sipcap._load.plan import Plan
from sipcap._load.planning import find_plan
from sipcap._options import Judging


@dataclass(frozen=True)
class Analysis:
    facts: Facts
    judging: Judging
    dut: Dut
    streams: pl.DataFrame
    plan: Plan
    assessment: Assessment
    verdict: Verdict


def work_out(facts: Facts, judging: Judging) -> Analysis:
    dut = find_dut(facts, judging.dut)
    attempts = gather_attempts(facts, dut)
    streams = gather_streams(facts, dut, attempts)
    plan = find_plan(facts, dut, attempts, streams, judging)
    assessment = assess(facts, dut, plan, streams, judging)
    return Analysis(facts, judging, dut, streams, plan, assessment, reach_verdict(plan, dut, assessment))
