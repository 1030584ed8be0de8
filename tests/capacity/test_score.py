"""The score can tell a wrong verdict from a right one, and its DUTs have the capacity that it believes."""

import random

import pytest
from simulator import Scenario, Step, devices, score

import sipcap


@pytest.mark.parametrize(
    ("status", "load", "next_load", "expected"),
    [
        ("found", 40, 60, "right"),
        ("found", 55, 60, "wrong"),
        ("found", 30, 45, "wrong"),
        ("not_reached", 45, None, "right"),
        ("not_reached", 55, None, "wrong"),
        ("not_reached", None, None, "unsure"),
        ("below_first_step", None, 45, "wrong"),
        ("inconclusive", 40, None, "unsure"),
        ("inconclusive", 55, None, "wrong"),
    ],
)
def test_a_verdict_is_right_if_its_bracket_holds_the_capacity(status, load, next_load, expected):
    assert score.grade({"status": status, "load": load, "next_load": next_load}, 50, 50) == expected


@pytest.mark.parametrize("model", [m for m in devices.MODELS if m is not devices.relay_with_a_packet_budget])
def test_by_the_generators_own_log_each_dut_serves_up_to_its_limit(record, model):
    dut = model(random.Random(1))
    steps = [Step(0.9 * dut.limit, 10, 5), Step(1.3 * dut.limit, 20)]
    below, above = record(Scenario(steps, dut.device, **dut.options)).steps
    assert below.failed == 0 and below.served_in_a_second == below.attempts
    assert above.served_in_a_second <= 1.05 * dut.limit * (20 + 1)


@pytest.mark.slow
def test_the_first_seeds_are_right(capsys):
    assert score.main(["--count", "20", "--jobs", "1"]) == 0
    assert "Wrong: 0.00%" in capsys.readouterr().out


@pytest.mark.slow
def test_the_command_fails_a_false_limit_and_names_its_seed(capsys, monkeypatch):
    analyze = sipcap.analyze
    limits = dict.fromkeys(["srd_p95_ms", "rrd_p95_ms", "request_p95_ms"], 0.01)
    monkeypatch.setattr(sipcap, "analyze", lambda path: analyze(path, limits=limits))
    assert score.main(["--count", "1", "--seed", "1", "--jobs", "1"]) == 1
    assert "WRONG --seed 1:" in capsys.readouterr().out
