"""Captures built to published comparisons give the published answers.

Reddy, Nallapati and Reddy, Performance Evaluation of Various Open Source Projects that Provide SIP
Functionality (2014); Voznak, Evaluating the Performance of SIP Infrastructure (CESNET, 2011).
"""

import pytest
from comparing import bracket, figures, group, of_steps
from simulator import Device, Scenario, Step, simulate, success_shares, write_sadf
from simulator.verdicts import near

import sipcap

pytestmark = pytest.mark.slow

RATES = [100, 200, 300, 400, 500, 600]
REDDY = {"Asterisk": [100, 100, 100, 100, 100, 72.12], "OpenSIPS": [99.99, 99.94, 99.96, 80.22, 68, 64.56]}


def test_reddys_success_shares_and_capacities(record):
    captures = {
        name: record(success_shares(dict(zip(RATES, shares, strict=True)))) for name, shares in REDDY.items()
    }

    comparison = sipcap.compare(captures)

    for name, shares in REDDY.items():
        assert of_steps(comparison, name, "load") == near(RATES)
        # A step of 1,000 calls can show a share only to the nearest call.
        assert figures(comparison, name, "success_pct") == pytest.approx(shares, abs=0.05)
    assert bracket(comparison, "Asterisk") == ("found", near(500), near(600))
    assert bracket(comparison, "OpenSIPS") == ("found", near(300), near(400))
    assert group(comparison, "OpenSIPS")["capacity"]["pct_of_baseline"] == near(60)
    relative = [100 * ours / theirs for theirs, ours in zip(*REDDY.values(), strict=True)]
    assert figures(comparison, "OpenSIPS", "success_pct", "pct_of_baseline") == pytest.approx(
        relative, abs=0.05
    )


def test_transcoding_as_a_percentage_of_the_run_without_as_voznak_gives_it(tmp_path):
    """The method is his; the figures are made up."""
    calls, true_p95_ms = [6, 12, 18], {}

    def saved(name, latency, cpu_pct):
        device = Device("b2bua", relays_media=True, latency=latency)
        scenario = Scenario([Step(load, 9, 5) for load in calls], device, hold=3)
        truth = simulate(scenario, tmp_path / "capture.pcap", seed=sum(cpu_pct))
        sar = write_sadf(tmp_path / "cpu.csv", truth, cpu_pct)
        true_p95_ms[name] = [step.p95_ms for step in truth.steps]
        run = sipcap.analyze(truth.path, sar=sar)
        run.save(tmp_path / name)
        truth.path.unlink()
        return tmp_path / name

    plain = [saved("plain1", 0.02, [18, 28, 38]), saved("plain2", 0.02, [22, 32, 42])]
    transcoding = [saved("trans1", 0.04, [28, 58, 88]), saved("trans2", 0.04, [32, 62, 92])]

    comparison = sipcap.compare({"transcoding": transcoding, "plain": plain}, baseline="plain")

    assert comparison.summary["axis"] == "concurrent_calls"
    assert of_steps(comparison, "transcoding", "load") == near(calls)
    assert figures(comparison, "plain", "cpu_pct") == pytest.approx([20, 30, 40], abs=1)
    assert figures(comparison, "plain", "cpu_pct", "sd") == pytest.approx([8**0.5] * 3, abs=0.5)
    assert figures(comparison, "plain", "cpu_pct", "pct_of_baseline") == [100] * 3
    assert figures(comparison, "transcoding", "cpu_pct", "pct_of_baseline") == near([150, 200, 225], 0.03)
    delays = zip(*(true_p95_ms[name] for name in ("plain1", "plain2", "trans1", "trans2")), strict=True)
    relative = [100 * (trans1 + trans2) / (plain1 + plain2) for plain1, plain2, trans1, trans2 in delays]
    assert figures(comparison, "transcoding", "srd_p95_ms", "pct_of_baseline") == near(relative)
