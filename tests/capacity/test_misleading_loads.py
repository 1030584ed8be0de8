"""Load tests whose plain reading gives the wrong steps, capacity or culprit."""

import pytest
from builder import DUT, Leg, Tcp, noise, pcap
from builder.network import in_time_order
from simulator import Device, Scenario, Step, Trouble, media, write_sadf
from simulator.grading import capacity_faults
from simulator.verdicts import bracket, near, of_steps, warning_codes

import sipcap

REFUSES = Trouble(dut_refuses=0.3)
REGISTRAR = Device("registrar")


@pytest.fixture
def judge(record):
    return lambda *parts, **options: sipcap.analyze(record(Scenario(*parts, **options)).path)


def steps(loads, seconds=10, pause=5, troubles=None):
    return [Step(load, seconds, pause, (troubles or {}).get(load, Trouble())) for load in loads]


# A B2BUA whose calls all have the same numbers


@pytest.mark.parametrize(("delay", "busy_share"), [(0, 0.2), (0.5, 0)], ids=["busy", "slow"])
@pytest.mark.parametrize("seconds", [6, 10])
@pytest.mark.mostly_slow
def test_callees_that_behave_alike_at_every_load_are_no_knee(judge, delay, busy_share, seconds):
    plan = [Step(load, seconds, 5, Trouble(callee_delay=delay)) for load in (25, 50, 100, 200)]
    run = judge(plan, Device("b2bua"), tick=0.01, busy_share=busy_share, same_numbers=True)
    assert (bracket(run), run.capacity.attributed_to) == (("not_reached", near(200), None), None)


@pytest.mark.parametrize(
    "trouble", [Trouble(callee_refuses=0.3), Trouble(callee_delay=1)], ids=["refusing", "slow"]
)
def test_a_failing_callee_is_blamed_though_calls_look_alike(judge, trouble):
    run = judge(steps([50, 100, 200], 6, 5, {200: trouble}), Device("b2bua"), tick=0.01, same_numbers=True)
    assert (bracket(run), run.capacity.attributed_to) == (("not_reached", near(100), None), "callee")


# Falling loads


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plan", "device"),
    [
        ([Step(100, 60, ramp_to=5)], Device(capacity=60, buffer=4)),
        (steps([90, 70, 40, 30, 20, 10], pause=0), Device(capacity=50, buffer=10)),
    ],
    ids=["ramp", "steps"],
)
def test_a_falling_load_shows_neither_more_nor_less_than_the_dut_can_do(judge, plan, device):
    run = judge(plan, device)
    assert (run.capacity.load or 0) <= device.capacity < run.capacity.next_load
    assert "backlog" in warning_codes(run)


@pytest.mark.slow
def test_a_backlog_on_the_way_down_does_not_undo_the_way_up(judge):
    run = judge(steps([10, 20, 40, 80, 40, 20, 10], 15, 0), Device(capacity=50, buffer=2))
    assert bracket(run) == ("found", near(40), near(80))


def test_a_dut_that_stays_dead_as_the_load_falls_keeps_what_it_held(judge):
    ignored = [(20, 0), (40, 0), (60, 0.5), (80, 1), (60, 1), (40, 1), (20, 1)]
    run = judge([Step(load, trouble=Trouble(dut_ignores=share)) for load, share in ignored])
    assert bracket(run) == ("found", near(40), near(60))


# What counts as giving out


def test_shedding_with_403_at_every_step_is_failure(judge):
    run = judge(steps([60, 80, 100, 120]), Device(capacity=20, sheds=403))
    assert bracket(run) == ("below_first_step", None, near(60))


def test_one_step_of_mostly_603_gets_a_warning(judge):
    assert "many_refusals" in warning_codes(judge(steps([100], 30), Device(capacity=20, sheds=603)))


def test_one_step_of_unanswered_byes_is_failure(judge):
    run = judge([Step(50, 30, trouble=Trouble(dut_ignores_byes=0.6))])
    assert bracket(run) == ("below_first_step", None, near(50))


def test_a_step_cut_while_its_byes_wait_is_not_held(judge):
    run = judge(steps([30, 40, 50], 10, 0, {50: Trouble(dut_ignores_byes=1)}), cut_after=5)
    assert bracket(run) == ("not_reached", near(40), None)
    assert "ended_early" in warning_codes(run)


def test_a_redirect_server_gives_out_by_delay(judge):
    plan = [Step(load, 10, 25, Trouble(dut_refuses=1, status=302)) for load in (20, 40, 80, 250)]
    # A redirect is two messages where a call is six, so the queue serves 150 a second.
    assert bracket(judge(plan, Device(capacity=50))) == ("found", near(80), near(250))


def test_a_load_that_fails_when_repeated_is_not_held(judge):
    run = judge([*steps([20, 40, 60]), Step(60, 10, 5, REFUSES)], poisson=True)
    assert bracket(run) == ("found", near(40, 0.15), near(60, 0.15))  # Three standard errors.


def test_a_cold_first_step_does_not_hide_a_later_leap(judge):
    troubles = {load: Trouble(dut_delay=delay) for load, delay in {10: 0.15, 30: 0.15, 40: 0.2}.items()}
    assert bracket(judge(steps([10, 20, 30, 40], troubles=troubles))) == ("found", near(20), near(30))


def test_steps_that_the_callee_failed_are_neither_held_nor_the_duts_limit(judge):
    callee = Trouble(callee_refuses=0.3)
    troubles = {30: callee, 40: callee, 50: Trouble(dut_refuses=0.3, callee_refuses=0.5)}
    assert bracket(judge(steps([10, 20, 30, 40, 50], troubles=troubles))) == ("found", near(20), near(50))


@pytest.mark.parametrize(
    "cpu_pct", [[15, 95, 35, 45, 55], [96, 25, 35, 45, 55], [100] * 5], ids=["spike", "cold start", "polling"]
)
def test_cpu_that_does_not_follow_the_load_is_no_limit(record, tmp_path, cpu_pct):
    truth = record(Scenario(steps([10, 20, 30, 40, 50])))
    run = sipcap.analyze(truth.path, sar=write_sadf(tmp_path / "cpu.csv", truth, cpu_pct))
    assert bracket(run) == ("not_reached", near(50), None)


@pytest.mark.slow
def test_media_lost_only_once_all_calls_are_up(judge, monkeypatch):
    def relay(rng, packets, trouble):
        # Only the second step, which has set up its 30 calls by 47 s.
        return [(time + 0.0002, packet) for time, packet in packets if time < 47 or rng.random() > 0.2]

    monkeypatch.setattr(media, "_relay", relay)
    plan = [Step(100, seconds, 40 - seconds) for seconds in (2.6, 6)]
    run = judge(plan, Device("b2bua", relays_media=True), hold=20)
    assert bracket(run) == ("found", near(13), near(30))


# A generator that is held back


@pytest.mark.slow
@pytest.mark.parametrize(
    ("loads", "seconds", "cap"), [([15, 30, 70], 40, 238), ([10, 20, 40, 60, 80], 30, 150)]
)
def test_a_cap_on_open_calls_without_pauses(judge, loads, seconds, cap):
    run = judge(steps(loads, seconds, 0), max_open_calls=cap, hold=5)
    assert of_steps(run, "load") == near([*loads[:2], cap / 5], 0.05)
    assert (run.capacity.status, run.capacity.attributed_to) == ("not_reached", "generator")


def test_a_slow_dut_that_fills_the_generators_cap_is_to_blame(judge):
    run = judge(steps([20, 40, 80, 120], 20, 0), Device(capacity=50), max_open_calls=100)
    assert (run.capacity.status, run.capacity.load, run.capacity.attributed_to) == ("found", near(40), "dut")


@pytest.mark.slow
def test_a_step_throttled_by_the_duts_tcp_window_stays_one_step(tmp_path):
    starts = [*range(0, 5000, 25), *range(5000, 10_000, 100), *range(10_000, 15_000, 50)]
    legs = [Leg(f"a{ms}", start=ms, transport="TCP").play("REGISTER 0, 200 2") for ms in starts]
    tcp = Tcp()
    sent = tcp.handshake(0)
    for message in in_time_order(message for leg in legs for message in leg):
        sent.append(tcp.send(message.ms, message.src, message.payload))
        if message.status and message.ms > 2000 and message.ms % 200 == 2:
            sent.append(tcp.segment(message.ms + 1, DUT, tcp.next_seq[DUT], flags="A", window=0))
    path = tmp_path / "throttled.pcap"
    path.write_bytes(pcap([*sent, noise(60_000)]))
    run = sipcap.analyze(path)
    assert len(run.summary["steps"]) == 1
    assert "throttled" in warning_codes(run)


# Finding the steps and the axis


def test_bursts_that_grow_by_little_are_bursts(judge):
    ignores = Trouble(dut_ignores=0.3)
    run = judge(steps([1000, 1050, 1100, 1150], 1, 20, {1100: ignores, 1150: ignores}), REGISTRAR, bursts=1)
    assert (run.capacity.axis, bracket(run)) == ("burst_size", ("found", 1050, 1100))


def test_a_search_of_a_thousand_registrations_a_trial_is_a_rate_test(judge):
    rates = (300, 400, 500, 650, 550, 620, 590)
    run = judge(
        [Step(rate, 1000 / rate, 2.5, Trouble(dut_refuses=0.1 * (rate > 600))) for rate in rates], REGISTRAR
    )
    assert (run.capacity.axis, bracket(run)) == ("registrations_per_s", ("found", near(590), near(620)))


def test_five_seconds_of_registrations_between_long_pauses_is_a_rate_test(judge):
    run = judge(steps([50, 100, 200, 400], 5, 30, {400: REFUSES}), REGISTRAR)
    assert (run.capacity.axis, bracket(run)) == ("registrations_per_s", ("found", near(200), near(400)))


def test_background_calls_between_steps_do_not_dilute_the_loads(judge):
    idle, between = Step(0.5, 60), Step(0.5)
    run = judge([idle, Step(20), between, Step(40), between, Step(80, trouble=REFUSES), idle])
    assert [load for load in of_steps(run, "load") if load > 1] == near([20, 40, 80])
    assert bracket(run) == ("found", near(40), near(80))


def test_a_short_failing_top_step_does_not_spoil_the_one_before(judge):
    run = judge([Step(20, 20), Step(40, 20), Step(48, 2.4, trouble=Trouble(dut_refuses=0.5))])
    assert bracket(run) == ("found", near(40), near(48))


def test_one_batch_of_attempts_a_second(judge):
    run = judge(
        steps([20, 40, 80], 20, 0, {80: Trouble(dut_refuses=0.3, onset=2)}), tick=1, pacing_noise=0.02
    )
    assert of_steps(run, "load") == near([20, 40, 80], 0.05)  # One batch in twenty.
    assert bracket(run) == ("found", near(40, 0.05), near(80, 0.05))


@pytest.mark.slow
def test_a_ramp_with_poisson_arrivals(record):
    truth = record(Scenario([Step(5, 90, ramp_to=100)], Device(capacity=60), poisson=True))
    run = sipcap.analyze(truth.path)
    assert "ramp" in warning_codes(run)
    assert capacity_faults(truth, run.summary) == []
