"""--require passes on evidence only."""

import pytest
from simulator import Device, Scenario, Step, Trouble

import sipcap
from sipcap._gates.required_load import require_gates

REFUSING = Trouble(dut_refuses=0.3)


@pytest.fixture
def gates(record):
    def judge(scenario, required, **options):
        summary = sipcap.analyze(record(scenario), **options).summary
        return {gate["name"]: (gate["passed"], gate["reason"]) for gate in require_gates(summary, required)}

    return judge


@pytest.mark.parametrize(("seconds", "passes"), [(3, False), (5, True), (8, True)])
def test_a_few_seconds_of_load_prove_nothing(gates, seconds, passes):
    passed, reason = gates(Scenario([Step(30, seconds, 4)]), 30)["require"]
    assert (passed, "at least 5 s" in reason) == (passes, not passes)


def test_short_steps_with_pauses_do_not_add_up(gates):
    assert not gates(Scenario([Step(10, 8, 4), *[Step(30, 3, 6)] * 3]), 30)["require"][0]


def test_a_ramp_counts_its_time_above_the_load(gates):
    ramp = Scenario([Step(10, 40, 4, ramp_to=50)])
    assert [gates(ramp, required)["require"][0] for required in (30, 48)] == [True, False]


@pytest.mark.parametrize(
    "limit",
    ["loss_pct", "jitter_p95_ms", "max_delta_p95_ms", "cpu_pct", "rrd_p95_ms", "burst_timeout_pct", "mos"],
)
def test_a_limit_with_nothing_to_measure_fails_a_gate_and_otherwise_warns(record, limit):
    summary = sipcap.analyze(record(Scenario([Step(20, 8, 4)])), limits={limit: 1}).summary
    load, own = require_gates(summary, 20)
    assert (load["passed"], own["name"], own["passed"]) == (True, limit, False)
    assert own["reason"].startswith("It cannot be checked")
    assert [limit in one["message"] for one in summary["warnings"] if one["code"] == "limit_not_checked"] == [
        True
    ]


def test_limits_that_were_measured_pass_or_fail_and_one_that_is_off_is_no_gate(gates):
    scenario = Scenario([Step(10, 8, 4), Step(20, 8, 4, Trouble(dut_delay=0.2))])
    limits = {
        "srd_p95_ms": 100,
        "failure_pct": 1,
        "retransmission_pct": 5,
        "srd_mean_ms": 100,
        "loss_pct": "off",
    }
    assert {name: passed for name, (passed, _) in gates(scenario, 20, limits=limits).items()} == {
        "require": False,
        "srd_p95_ms": False,
        "failure_pct": True,
        "retransmission_pct": True,
        "srd_mean_ms": False,
    }
    assert all(passed for passed, _ in gates(scenario, 10, limits=limits).values())


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        (Scenario([Step(10, 8, 4), Step(20, 8, 4, REFUSING)]), "failed at 20 calls/s"),
        (Scenario([Step(10, 8, 4)]), "no step of 20 calls/s"),
        (Scenario([Step(10, 8, 4), Step(30, 8, 4, REFUSING)]), "cannot be checked"),
        (Scenario([Step(10, 8, 4), Step(20, 8, 4, Trouble(callee_refuses=0.3))]), "callee gave out"),
        (
            Scenario([Step(5, 8, 4), Step(10, 8, 4, REFUSING), *(Step(n, 8, 4) for n in (20, 30, 40))]),
            "Step 2",
        ),
        (Scenario([Step(10, 30, 4), Step(20, 8, 4)], Device(outages=((12, 16),))), "Step 1"),
        (Scenario([Step(10, 8, 4), Step(20, 8, 4)], busy_share=0.7), "most were refused"),
    ],
    ids=["failed", "never tried", "skipped", "callee", "failed lower down", "outage", "mostly refused"],
)
def test_what_must_not_pass(gates, scenario, cause):
    passed, reason = gates(scenario, 20)["require"]
    assert not passed and cause in reason


def test_a_declared_load_must_be_on_the_wire(gates, tmp_path):
    results = []
    for load in (10, 11, 100):
        (tmp_path / "steps.csv").write_text(f"start,end,load\n0,8,{load}\n")
        results.append(gates(Scenario([Step(10, 8, 4)]), load, steps=tmp_path / "steps.csv")["require"][0])
    assert results == [True, False, False]


def test_a_file_that_is_cut_short_does_not_pass(record):
    capture = record(Scenario([Step(10, 8, 4), Step(20, 8, 4)]))
    capture.write_bytes(capture.read_bytes()[:-7])
    (gate,) = require_gates(sipcap.analyze(capture).summary, 10)
    assert not gate["passed"] and "cut short" in gate["reason"]


def test_a_burst_may_be_short_and_users_are_named(gates):
    storm = Scenario([Step(50, 1, 20), Step(100, 1, 20)], Device("registrar"), bursts=1)
    assert gates(storm, 100)["require"][0]
    passed, reason = gates(Scenario([Step(4, 10), Step(8, 10)], users=True, hold=0.2), 8)["require"]
    assert passed and "8 virtual users" in reason
