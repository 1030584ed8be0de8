"""Where a capture cannot show a capacity, the verdict says so."""

import pytest
from simulator import Device, Scenario, Step, Trouble
from simulator.verdicts import bracket, near, of_steps, warning_codes

import sipcap


def rising(last=None, seconds=10, **options):
    return Scenario([Step(10, seconds, 5), Step(20, seconds, 5), last or Step(40, seconds)], **options)


def test_a_dut_that_never_gives_out_has_only_a_lower_bound(record):
    run = sipcap.analyze(record(rising()).path)
    assert bracket(run) == ("not_reached", near(40), None)
    assert (list(run.capacity.limited_by), run.capacity.attributed_to) == ([], None)
    assert of_steps(run, "passed") == of_steps(run, "sustained") == [True] * 3


def test_a_dut_that_fails_every_step_has_no_capacity(record):
    run = sipcap.analyze(record(rising(device=Device(capacity=6, sheds=503))).path)
    assert bracket(run) == ("below_first_step", None, near(10))
    assert run.capacity.zero_failure_load is None


def test_a_handful_of_calls_is_no_load_test_but_is_still_counted(record):
    run = sipcap.analyze(record(Scenario([Step(0.2, 25, trouble=Trouble(dut_refuses=0.2))])).path)
    assert bracket(run) == ("no_load", None, None)
    outcomes = run.summary["calls"]["outcomes"]
    assert (run.summary["calls"]["attempts"], outcomes["answered"], outcomes["server_error"]) == (5, 4, 1)


def test_a_cap_on_open_calls_is_the_generators_limit(record):
    steps = [Step(load, 20, 10) for load in (10, 20, 45, 80)]
    run = sipcap.analyze(record(Scenario(steps, hold=4, max_open_calls=120)).path)
    assert of_steps(run, "load") == near([10, 20, 30, 30], 0.05)
    assert bracket(run) == ("not_reached", near(30, 0.05), None)
    assert run.capacity.attributed_to == "generator"
    assert "generator_limited" in warning_codes(run)


def test_a_step_whose_timeouts_had_no_time_to_show_is_not_judged(record):
    last = Step(40, 10, trouble=Trouble(dut_ignores=0.25))
    cut, whole = (sipcap.analyze(record(rising(last, cut_after=after)).path) for after in (3, None))
    assert cut.summary["calls"]["outcomes"]["incomplete"] == 100
    assert of_steps(cut, "passed") == [True, True, None]
    assert bracket(cut) == ("not_reached", near(20), None)
    assert cut.capacity.zero_failure_load == near(20)
    assert "ended_early" in warning_codes(cut)
    assert bracket(whole) == ("found", near(20), near(40))
    assert "ended_early" not in warning_codes(whole)


@pytest.mark.parametrize(("seconds", "warned"), [(10, True), (150, False)])
def test_short_steps_get_a_warning(record, seconds, warned):
    run = sipcap.analyze(record(rising(seconds=seconds, device=Device("registrar"))).path)
    assert ("short_steps" in warning_codes(run)) == warned


def test_a_step_of_a_few_attempts_does_not_raise_the_lower_bound(record):
    run = sipcap.analyze(record(rising(Step(200, 0.02))).path)
    assert run.summary["calls"]["attempts"] == 304
    assert bracket(run) == ("not_reached", near(20), None)


def test_a_step_too_thin_to_judge_says_so(record, tmp_path):
    truth = record(Scenario([Step(0.3, 10, 5), Step(20, 10, 5), Step(40, 10)]))
    steps = tmp_path / "steps.csv"
    steps.write_text("start,end\n" + "".join(f"{step.start},{step.end + 1}\n" for step in truth.steps))
    run = sipcap.analyze(truth.path, steps=steps)
    assert of_steps(run, "attempts") == [3, 200, 400]
    assert of_steps(run, "passed") == [None, True, True]
    assert "thin_steps" in warning_codes(run)


def test_a_growing_backlog_is_not_sustained_though_nothing_fails(record):
    # T1 is long, so that no retransmission turns the backlog into a collapse.
    truth = record(rising(Step(40, 20), device=Device(capacity=34, buffer=30), t1=8))
    assert truth.steps[-1].failed == 0
    run = sipcap.analyze(truth.path, t1=8000)
    assert of_steps(run, "sustained") == [True, True, False]
    assert of_steps(run, "goodput_per_s")[-1] < 38
    assert bracket(run) == ("found", near(20), near(40))
    assert "not_steady" in warning_codes(run)


@pytest.mark.parametrize("bad", [0, 2], ids=["cold first step", "bump"])
def test_a_lone_bad_step_is_an_anomaly_and_no_limit(record, bad):
    steps = [Step(10 * (i + 1), 10, 4, Trouble(dut_delay=0.6 * (i == bad))) for i in range(5)]
    run = sipcap.analyze(record(Scenario(steps)).path)
    assert bracket(run) == ("not_reached", near(50), None)
    assert "anomaly" in warning_codes(run)


def test_a_ramp_has_no_zero_failure_load(record):
    truth = record(Scenario([Step(5, 70, ramp_to=75)], Device(capacity=50, sheds=503)))
    run = sipcap.analyze(truth.path)
    assert run.capacity.status == "found"
    assert truth.load_range[0] <= run.capacity.load <= truth.load_range[1]
    assert run.capacity.zero_failure_load is None
    assert "ramp" in warning_codes(run)
