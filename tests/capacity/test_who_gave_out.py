"""The DUT is charged only with what changed between its way in and its way out."""

import polars as pl
import pytest
from simulator import Device, Scenario, Step, Trouble
from simulator.verdicts import bracket, near, of_steps

import sipcap

DEVICES = {
    "proxy": Device("proxy"),
    "b2bua": Device("b2bua"),
    "b2bua with Session-ID": Device("b2bua", link_header="Session-ID"),
}
each_device = pytest.mark.parametrize("device", DEVICES.values(), ids=DEVICES)


def troubled_at_40(trouble, device, **options):
    return Scenario([Step(10, 10, 5), Step(20, 10, 5), Step(40, 10, trouble=trouble)], device, **options)


def last_steps_dut_delay_ms(run):
    return of_steps(run, "calls")[-1]["dut_delay_ms"]["p50"]


def refusers(run, status):
    return run.calls.filter(pl.col("final_status") == status)["ended_by"].to_list()


@each_device
def test_a_slow_dut(record, device):
    run = sipcap.analyze(record(troubled_at_40(Trouble(dut_delay=0.35), device)).path)
    assert bracket(run) == ("found", near(20), near(40))
    assert (run.capacity.attributed_to, list(run.capacity.limited_by)) == ("dut", ["srd"])
    assert last_steps_dut_delay_ms(run) == near(350, 0.1)
    assert run.capacity.zero_failure_load == near(40)


@each_device
def test_a_slow_callee(record, device):
    run = sipcap.analyze(record(troubled_at_40(Trouble(callee_delay=0.35), device)).path)
    assert (run.capacity.status, run.capacity.load) == ("not_reached", near(20))
    assert run.capacity.attributed_to == "callee"
    assert last_steps_dut_delay_ms(run) < 10


@each_device
@pytest.mark.parametrize("status", [503, 403, 480, 603])
@pytest.mark.mostly_slow
def test_a_refusing_dut(record, device, status):
    run = sipcap.analyze(record(troubled_at_40(Trouble(dut_refuses=0.2, status=status), device)).path)
    assert bracket(run) == ("found", near(20), near(40))
    assert (run.capacity.attributed_to, list(run.capacity.limited_by)) == ("dut", ["failures"])
    assert refusers(run, status) == ["dut"] * 80
    assert of_steps(run, "goodput_per_s")[-1] == near(32, 0.03)


@each_device
@pytest.mark.parametrize("status", [500, 480])
@pytest.mark.mostly_slow
def test_a_refusing_callee(record, device, status):
    run = sipcap.analyze(record(troubled_at_40(Trouble(callee_refuses=0.2, status=status), device)).path)
    assert (run.capacity.status, run.capacity.load) == ("not_reached", near(20))
    assert run.capacity.attributed_to == "callee"
    assert refusers(run, status) == ["callee"] * 80


def test_a_steady_share_of_busy_callees_is_nobodys_fault(record):
    run = sipcap.analyze(record(troubled_at_40(Trouble(), Device(), busy_share=0.2)).path)
    assert bracket(run) == ("not_reached", near(40), None)
    assert run.capacity.attributed_to is None
    assert set(refusers(run, 486)) == {"callee"}


@pytest.mark.parametrize(
    "trouble", [Trouble(dut_delay=0.35), Trouble(callee_delay=0.35)], ids=["dut", "callee"]
)
def test_one_side_alone_cannot_say_who_was_slow(record, trouble):
    run = sipcap.analyze(record(troubled_at_40(trouble, Device(), caller_side_only=True)).path)
    assert bracket(run) == ("found", near(20), near(40))
    assert run.capacity.attributed_to == "unknown"


@pytest.mark.slow
def test_resending_invites_that_were_already_answered_is_the_callers_fault(record):
    steps = [Step(100, 8), Step(200, 8), Step(230, 8, trouble=Trouble(caller_lag=0.6))]
    truth = record(Scenario(steps, Device(latency=0.0003), ring=0.0005))
    run = sipcap.analyze(truth.path)
    assert run.summary["calls"]["answer_delay_ms"]["max"] < 5
    assert run.summary["calls"]["retransmissions"] >= 230 * 8
    assert of_steps(run, "load") == near([100, 200, 230])
    assert bracket(run) == ("not_reached", near(230), None)
    assert run.capacity.attributed_to == "generator"


@pytest.mark.slow
@pytest.mark.parametrize("echo", [False, True], ids=["talking callee", "echoing callee"])
def test_media_loss_counts_against_the_relay_only_if_it_arose_there(record, echo):
    def analyze(trouble):
        steps = [Step(6, 8, 4), Step(12, 8, 4), Step(18, 8, trouble=trouble)]
        return sipcap.analyze(record(Scenario(steps, Device(relays_media=True), hold=2, echo=echo)).path)

    relay, caller = analyze(Trouble(media_loss=0.04)), analyze(Trouble(caller_media_loss=0.04))
    assert bracket(relay) == ("found", near(12, 0.04), near(18, 0.04))
    assert (relay.capacity.attributed_to, list(relay.capacity.limited_by)) == ("dut", ["loss"])
    assert caller.capacity.status == "not_reached"
    assert caller.capacity.attributed_to != "dut"


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.mostly_slow
def test_noise_in_a_callees_steady_delay_is_not_charged_to_the_dut(record, seed):
    steps = [Step(load, 6, 5, Trouble(callee_delay=0.5)) for load in (20, 40, 60)]
    run = sipcap.analyze(record(Scenario(steps), seed=seed).path)
    assert bracket(run) == ("not_reached", near(60), None)


@pytest.mark.parametrize(
    ("callee_delay", "dut_delays", "limits"),
    [(0.2, (0, 0, 0.08), {"srd_p95_ms": 250}), (0.24, (0.03, 0.03, 0.08), None)],
)
def test_a_dut_that_slows_beside_a_slower_steady_callee_is_blamed(record, callee_delay, dut_delays, limits):
    troubles = [Trouble(callee_delay=callee_delay, dut_delay=delay) for delay in dut_delays]
    steps = [Step(load, 10, 5, trouble) for load, trouble in zip((20, 40, 60), troubles, strict=True)]
    run = sipcap.analyze(record(Scenario(steps), seed=1).path, limits=limits)
    assert (bracket(run), run.capacity.attributed_to) == (("found", near(40), near(60)), "dut")
