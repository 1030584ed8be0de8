"""Load tests of awkward shapes, simulated and recorded elsewhere, give the verdicts that they were made to
have."""

import json

import pytest
from expectations import shortfalls

import sipcap

pytestmark = pytest.mark.slow

CASES = {
    "verdicts": [
        "amid_other_calls",
        "bad_good_bad",
        "closed_loop",
        "cpu_of_another_workload",
        "generator_catches_up",
        "generator_slow_on_challenges",
        "lucky_last_trial",
        "message_steps",
        "mirror_drops_healthy",
        "mirror_overrun_before_the_knee",
        "one_stray_failure",
        "poisson_ramp",
        "ringing_calls",
        "slow_hang_ups",
        "smooth_rise_coarse_steps",
        "smooth_rise_fine_steps",
        "soak_with_an_outage",
        "three_second_steps",
    ],
    "recorded": [
        "crash",
        "never_started",
        "background",
        "call_cap",
        "closed_loop",
        "cluster",
        "failover",
        "message_steps",
        "two_nodes",
    ],
}


@pytest.mark.parametrize(("folder", "name"), [(folder, name) for folder in CASES for name in CASES[folder]])
def test_case(reference_captures, folder, name):
    home = reference_captures / folder
    case = json.loads((home / "expected.json").read_text())[name]
    sar = {"sar": home / case["args"][1]} if case.get("args") else {}
    assert (
        shortfalls(sipcap.analyze([home / file for file in case["files"]], **sar).summary, case["right"])
        == []
    )
