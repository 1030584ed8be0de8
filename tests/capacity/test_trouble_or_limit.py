"""Trouble that looks like a limit and is none, and the reverse. Messages are placed by hand, or simulated."""

import random

import pytest
from builder import EPOCH
from builder.load import call, flat, leg, paced
from builder.running import warnings
from simulator import Device, Scenario, Step, Trouble
from simulator.verdicts import bracket, near, of_steps

import sipcap


def refusing(plan, refused, status=503, **times):
    """Calls, of which those are refused for which `refused(number, start in ms, step)` holds."""
    return flat(
        leg(n, start, f"INVITE 0, {status} 5") if refused(n, start, step) else call(n, start, **times)
        for n, start, step in plan
    )


@pytest.mark.parametrize(
    ("since", "until"), [(19, 24), (19, 23), (16, 22)], ids=["to its end", "nearly", "from its start"]
)
def test_an_outage_over_most_of_a_short_step_is_no_limit(analyze, since, until):
    def refused(number, start, step):
        return since <= start / 1000 < until or (step == 3 and number % 4 == 0)

    run = analyze(refusing(paced([10, 15, 20, 30], 8), refused))
    assert (bracket(run), run.step(3)["doubt"]) == (("found", near(15), near(30)), "incident")
    (incident,) = run.summary["incidents"]
    assert (incident["start"] - EPOCH, incident["end"] - EPOCH) == pytest.approx((since, until), abs=0.2)


def test_an_outage_that_meets_only_four_attempts_is_no_limit(analyze):
    run = analyze(refusing(paced([2, 4], 15), lambda _, start, __: 20_000 <= start < 21_000))
    assert bracket(run) == ("inconclusive", near(2), None)
    assert run.incidents.select("kind", "attempts_lost").rows() == [("outage", 4)]


def test_four_scattered_failures_are_a_limit(analyze):
    run = analyze(refusing(paced([2, 4], 15), lambda number, _, step: step and number % 15 == 7))
    assert (bracket(run), run.incidents.height) == (("found", near(2), near(4)), 0)


@pytest.mark.parametrize(
    ("troubled", "expected", "incidents"),
    [({3}, ("found", near(9), near(12)), 0), ({0, 1, 2, 3}, ("inconclusive", None, None), 20)],
    ids=["under load", "at every load"],
)
def test_waves_of_trouble_are_a_limit_if_lighter_loads_had_none(analyze, troubled, expected, incidents):
    def refused(_, start, step):
        return step in troubled and 2000 <= start % 12_000 < 4000

    run = analyze(refusing(paced([3, 6, 9, 12], 60), refused, hold=100))
    assert (bracket(run), run.incidents.height) == (expected, incidents)


def test_a_table_that_a_higher_load_filled_is_not_the_next_steps_fault(record):
    """50 calls of 2 s are 25 a second."""
    scenario = Scenario([Step(load, 9) for load in (36, 24, 12)], Device(table=50), hold=2)
    run = sipcap.analyze(record(scenario).path)
    assert run.step(2)["failed"] > 0
    assert (bracket(run), run.incidents.height) == (("found", near(24), near(36)), 0)


def test_a_moment_too_short_to_judge_does_not_clear_a_backlog(analyze, tmp_path):
    legs = [leg(n, start, f"MESSAGE 0, 200 {900 if step else 5}") for n, start, step in paced([10, 40, 20])]
    steps = tmp_path / "steps.csv"
    steps.write_text("start,end\n0,6\n6,12\n12,12.2\n12.2,18\n")
    assert bracket(analyze(flat(legs), steps=steps)) == ("found", near(10), near(40))


def test_the_first_refusals_of_a_test_are_not_taken_for_its_script(analyze):
    """With none in 60 attempts, a script could still refuse 7%. But nothing shows that it does."""
    run = analyze(refusing(paced([10, 20]), lambda number, _, step: step and number % 20 == 9, status=403))
    assert bracket(run) == ("inconclusive", near(10), None)


def test_nor_are_they_once_a_lighter_load_had_a_few_by_mishap(analyze):
    def refused(number, _, step):
        return (step == 0 and number % 10 == 4) or (step == 2 and number % 16 == 9)

    run = analyze(refusing(paced([10, 20, 30]), refused, status=403))
    assert bracket(run) == ("inconclusive", near(20), None)


def test_a_full_tables_first_wave_is_no_outage(record):
    """48 calls of 4 s are 12 a second. The second wave falls on the edge of the step."""
    scenario = Scenario([Step(load, 8) for load in (13.8, 11.5, 9)], Device(table=48), hold=4)
    assert sipcap.analyze(record(scenario).path).incidents.is_empty()


@pytest.mark.parametrize(("status", "expected"), [(403, "inconclusive"), (486, "not_reached")])
def test_one_load_cannot_tell_shedding_from_a_script(analyze, status, expected):
    run = analyze(refusing(paced([20], 10), lambda number, *_: number % 8 == 7, status=status))
    assert run.capacity.status == expected
    assert (max(run.summary["verdict"]["next_loads"]) < 20) == (status == 403)


@pytest.mark.parametrize("mirror_loss", [0, 0.02])
def test_virtual_users_in_steps_of_a_few_turns(record, mirror_loss):
    steps = [Step(users, 8, 5) for users in (36, 47, 61)]
    run = sipcap.analyze(record(Scenario(steps, users=True, hold=2, mirror_loss=mirror_loss)).path)
    assert (run.capacity.workload, run.capacity.load) == ("closed", near(61, 0.05))


def test_a_bye_that_the_mirror_lost_is_no_call_dropped_by_the_dut(record):
    """Behind a queue the caller sends its BYE again, and that copy comes after the DUT has passed it on."""
    device = Device("b2bua", capacity=30)
    truth = record(Scenario([Step(32, 15)], device, hold=2, hold_spread=0.5, mirror_loss=0.03))
    assert "hung up by the DUT" not in sipcap.analyze(truth.path).step(1)["reason"]


def test_calls_that_an_overloaded_dut_stretches_are_not_steps_of_ringing(analyze):
    """After 10 s the DUT's queue grows, until the 180 and the 200 each wait 1.5 s in it."""
    waits = [(n, start, min(max((start - 10_000) // 3, 5), 1500)) for n, start, _ in paced([10], 40)]
    run = analyze(flat(leg(n, start, f"INVITE 0, 180 {ms}, 200 {2 * ms}") for n, start, ms in waits))
    assert (run.capacity.axis, bracket(run)) == ("cps", ("below_first_step", None, near(10)))


@pytest.mark.parametrize(("top", "status"), [([], "inconclusive"), ([40], "found")])
def test_more_users_than_saturate_the_dut_are_not_held(record, top, status):
    """A turn takes 0.53 s, so 19 users are enough to ask for its 36 calls a second (Little's law)."""
    steps = [Step(users, 10, 4) for users in (5, 10, 15, 21, *top)]
    path = record(Scenario(steps, Device(capacity=36), users=True, hold=0.5)).path
    run = sipcap.analyze(path)
    assert (run.capacity.status, run.capacity.load, run.step(4)["doubt"]) == (status, 15, "saturated")
    assert sipcap.analyze(run, limits={"srd_p95_ms": 200}).step(4)["passed"]


@pytest.mark.parametrize("jitter_ms", [0, 0.5])
def test_a_pace_that_coincides_with_the_ends_of_calls_is_no_closed_loop(analyze, jitter_ms):
    """At each of these rates, a call begins 2 ms after another has ended."""
    rng = random.Random(0)
    plan = [(n, start + jitter_ms * rng.random()) for n, start, _ in paced([5, 10, 20], 10)]
    run = analyze(flat(leg(n, start, "INVITE 0, 200 5, BYE 996, 200 998") for n, start in plan))
    assert (run.capacity.workload, of_steps(run, "load")) == ("open", near([5, 10, 20]))


@pytest.mark.parametrize(
    ("by_dut", "by_callee", "expected"), [(403, 486, "inconclusive"), (404, 480, "not_reached")]
)
def test_the_callees_refusals_neither_hide_nor_pass_for_the_duts(analyze, by_dut, by_callee, expected):
    def attempt(n, start):
        if n % 8 == 7:
            return [leg(n, start, f"INVITE 0, {by_dut} 5")]
        first = leg(n, start, f"INVITE 0, {by_callee} 5") if n % 4 == 0 else call(n, start)
        return [first, first.onward()]

    run = analyze(flat(one for n, start, _ in paced([20], 10) for one in attempt(n, start)))
    assert run.capacity.status == expected
    assert ("the DUT refused 25 of 200 attempts" in (run.step(1)["reason"] or "")) == (by_dut == 403)


def test_the_duts_scripted_refusals_do_not_hide_its_shedding(analyze):
    statuses = {0: 404, 1: 404, 7: 403}
    legs = [
        leg(n, start, f"INVITE 0, {statuses[n % 8]} 5") if n % 8 in statuses else call(n, start)
        for n, start, _ in paced([20], 10)
    ]
    assert analyze(flat(legs)).capacity.status == "inconclusive"


def test_one_stray_refusal_is_as_unsure_as_one_stray_failure(analyze):
    """It is 1 in 120, where 1 in 1,000 may fail; and an overloaded database does make a DUT answer 404."""
    runs = [analyze(refusing(paced([10, 20]), lambda n, *_: n == 100, status)) for status in (404, 500)]
    assert [bracket(run) for run in runs] == [("inconclusive", near(10), None)] * 2


def test_quick_refusals_of_more_users_do_not_show_that_fewer_were_served(record):
    """19 users ask for all 36 calls a second. Refused users come back at once, so 40 make more attempts."""
    steps = [Step(users, 10, 4) for users in (5, 10, 15, 21, 40)]
    run = sipcap.analyze(record(Scenario(steps, Device(capacity=36, table=22), users=True, hold=0.5)).path)
    assert run.step(5)["cps"] > 21 / 0.53
    assert (run.capacity.load, run.step(4)["doubt"]) == (15, "saturated")


def test_a_wait_that_is_no_part_of_the_users_turn_is_no_saturation(record):
    """The delay grows severalfold, but by a millisecond in a turn of 500."""
    steps = [Step(5, 8, 4), Step(10, 8, 4), Step(20, 8, 4, Trouble(dut_delay=0.001))]
    run = sipcap.analyze(record(Scenario(steps, Device(latency=0.00002), users=True, hold=0.5)).path)
    assert (run.capacity.workload, bracket(run)) == ("closed", ("not_reached", 20, None))


def test_one_outage_that_flaps_is_no_limit(analyze):
    """Four bursts in a quarter of the top step, which is sound before them and for half a minute after."""

    def refused(_, start, step):
        return step == 3 and 10_000 <= start % 60_000 < 27_000 and start % 5000 < 1000

    run = analyze(refusing(paced([2, 3, 4, 8], 60), refused, hold=100))
    assert (bracket(run), run.incidents.height) == (("inconclusive", near(4), None), 4)


def test_waves_below_a_clean_load_do_not_make_a_limit_of_a_later_outage(analyze):
    def refused(_, start, step):
        return (step == 2 and 2000 <= start % 10_000 < 4000) or 260_000 <= start < 263_000

    run = analyze(refusing(paced([2, 3, 4, 5, 6], 60), refused, hold=100))
    assert (run.capacity.next_load, run.step(5)["doubt"]) == (None, "incident")


def test_an_outage_of_refusals_that_never_ends_has_no_end(analyze):
    run = analyze(refusing(paced([10, 15, 20], 8), lambda _, start, __: start >= 12_000))
    (incident,) = run.summary["incidents"]
    assert (incident["start"] - EPOCH, incident["end"]) == (pytest.approx(12, abs=0.1), None)
    assert bracket(run) == ("inconclusive", near(10), None)
    assert "never came back" in run.summary["verdict"]["headline"]


@pytest.mark.parametrize("status", [403, 486])
def test_a_script_of_refusals_does_not_hide_those_that_come_with_load(analyze, status):
    """A quarter of the numbers are unknown at every load. Only in the top step is a tenth turned away."""

    def attempt(n, start, step):
        refusal = 404 if n % 4 == 0 else status if step == 2 and n % 10 == 1 else None
        return leg(n, start, f"INVITE 0, {refusal} 5") if refusal else call(n, start)

    run = analyze(flat(attempt(*one) for one in paced([10, 20, 30], 10)))
    assert bracket(run) == ("found", near(20), near(30))
    assert f"30 of 300 attempts with {status}" in run.step(3)["reason"]


@pytest.mark.parametrize(("status", "every"), [(486, 14), (403, 24)])
def test_a_few_refusals_at_one_load_do_not_excuse_more_at_the_next(analyze, status, every):
    """Without the middle step, the top one would be unsure too."""

    def refused(number, _, step):
        return step and number % (50 if step == 1 else every) == 1

    assert bracket(analyze(refusing(paced([10, 20, 30]), refused, status))) == (
        "inconclusive",
        near(10),
        None,
    )


def test_refusals_at_the_lightest_load_are_not_said_to_have_risen(analyze):
    run = analyze(refusing(paced([10, 20]), lambda *_: True, 404))
    assert all("too many to be the test's script" in reason for reason in of_steps(run, "reason"))


def test_one_load_of_which_the_dut_answers_a_quarter_with_429_is_unsure(analyze):
    run = analyze(refusing(paced([20], 10), lambda number, *_: number % 4 == 3, status=429))
    assert bracket(run) == ("inconclusive", None, None)
    assert "refused 50 of 200 attempts" in warnings(run)["many_refusals"]
    assert "429" in run.step(1)["reason"]


@pytest.mark.parametrize(
    ("window", "seconds", "wave"), [(10, 20, "4.0 s"), (10, 40, "4.0 s"), (5, 5, "2.0 s")]
)
def test_a_limiters_last_wave_is_not_said_to_last_for_ever(analyze, window, seconds, wave):
    """It serves 12 calls a second in fixed windows, so at 20 it refuses the last two fifths of each."""

    def refused(_, start, step):
        return step and start % (1000 * window) >= 600 * window

    run = analyze(refusing(paced([10, 20], seconds), refused, hold=100))
    verdict = run.summary["verdict"]
    assert f"The load ended {wave} later, too soon to tell" in verdict["headline"]
    assert ("rate limiter" in verdict["headline"]) == (seconds > window)
    assert (run.capacity.load, "never came back" in str(verdict)) == (near(10), False)
