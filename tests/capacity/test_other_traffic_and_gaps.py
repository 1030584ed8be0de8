"""Other traffic, an outage or a gap in the capture must not make the verdict. Messages are placed by hand."""

import pytest
from builder import Endpoint, Leg
from builder.load import call, flat, leg, paced
from builder.running import warnings
from simulator.verdicts import bracket, near, of_steps

import sipcap

RATES = [20, 40, 60, 80]


def host(number):
    return Endpoint(f"198.51.100.{number}", 5060)


def requests(method, rates, seconds=6, failing="503 5"):
    """From 70 a second, one in four fails."""
    return [
        leg(n, start, f"{method} 0, {failing if rates[step] > 70 and n % 4 == 0 else '200 5'}".rstrip(", "))
        for n, start, step in paced(rates, seconds)
    ]


def other_hosts_calls(rates, seconds):
    return [call(10**5 + n, start, src=host(1)) for n, start, _ in paced(rates, seconds)]


@pytest.mark.parametrize("method", ["MESSAGE", "REGISTER"])
def test_a_few_calls_that_also_vary_are_not_the_load(analyze, method):
    run = analyze(flat([*requests(method, RATES), *other_hosts_calls([2, 4], 12)]))
    assert bracket(run) == ("found", near(60), near(80))


def test_a_few_steady_calls_do_not_hide_a_failing_soak(analyze):
    run = analyze(flat([*requests("MESSAGE", [80], 20), *other_hosts_calls([3], 20)]))
    assert bracket(run) == ("below_first_step", None, near(80))


def test_failures_of_a_steady_load_beside_the_test_are_named(analyze):
    run = analyze(flat([*requests("MESSAGE", [80], 20), *other_hosts_calls([3, 6], 10)]))
    assert run.capacity.axis == "cps"
    assert "400 of 1,600 requests failed" in warnings(run)["other_load_failed"]


def test_keep_alives_do_not_add_to_a_load_of_requests(analyze):
    probes = [leg(10**5 + n, start, "OPTIONS 0, 200 1", src=host(1)) for n, start, _ in paced([10], 24)]
    run = analyze(flat([*requests("SUBSCRIBE", RATES), *probes]))
    assert bracket(run) == ("found", near(60), near(80))


def test_small_generators_that_join_in_are_load(analyze):
    legs = [call(n, start, hold=510) for n, start, _ in paced([40], 40)]
    for joined in (1, 2, 3):
        arrivals = paced([3], 40 - 10 * joined, start_s=10 * joined)
        legs += [call(n, start + 111 * joined, src=host(joined)) for n, start, _ in arrivals]
    assert of_steps(analyze(flat(legs)), "load") == near([40, 43, 46, 49])


def test_calls_that_ring_far_longer_than_any_other_have_not_passed(analyze):
    legs = [
        leg(n, start, "INVITE 0, 180 5") if step == 2 and n % 2 else call(n, start)
        for n, start, step in paced([10, 20, 30])
    ]
    run = analyze(flat(legs, end_ms=58_000))
    assert bracket(run) == ("not_reached", near(20), None)
    assert run.step(3)["doubt"] == "ended_early"


@pytest.mark.parametrize(("silence", "status"), [("", "inconclusive"), ("again 500, again 1500", "found")])
def test_silence_is_the_duts_only_if_the_client_met_it_too(analyze, silence, status):
    run = analyze(flat(requests("REGISTER", RATES, failing=silence)))
    assert (run.capacity.status, run.capacity.load) == (status, near(60))


@pytest.mark.parametrize(("since", "until"), [(47_000, 56_000), (45_000, 53_000)])
def test_an_outage_over_most_of_the_top_step_is_an_incident(analyze, since, until):
    legs = [
        leg(n, start, "INVITE 0, 503 5") if since <= start < until else call(n, start)
        for n, start, _ in paced([10, 20, 30, 40], 15)
    ]
    run = analyze(flat(legs))
    assert (bracket(run), run.incidents["kind"].to_list()) == (("inconclusive", near(30), None), ["outage"])


def test_a_long_queue_is_no_silence(analyze):
    """The DUT serves 25 a second, in order, so at 40 its delay passes 2 s a third of the way in."""
    legs, free_at = [], 0
    for number, start, _ in paced([10, 20, 40], 10):
        free_at = max(free_at, start) + 40
        legs.append(Leg(f"m{number}", start=start).play(f"MESSAGE 0, 200 {round(free_at - start)}"))
    run = analyze(flat(legs), limits={"request_p95_ms": 2000})
    assert (bracket(run), run.incidents.height) == (("found", near(20), near(40)), 0)


def test_results_of_two_devices_are_not_joined_in_silence(analyze):
    runs = [
        analyze(flat([call(n, start, dst=host(dut)) for n, start, _ in paced([10], start_s=start_s)], None))
        for dut, start_s in [(1, 0), (1, 100), (2, 200)]
    ]
    assert "different_devices" not in warnings(sipcap.analyze(runs[:2]))
    assert "different_devices" in warnings(sipcap.analyze(runs[1:]))
