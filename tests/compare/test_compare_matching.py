"""Which steps count as the same load."""

import pytest
from comparing import codes, figures, of_steps, staircase
from simulator import Device, Scenario, Step
from simulator.verdicts import near

import sipcap


def shared_loads(comparison):
    return sorted(set(of_steps(comparison, "a", "load")) & set(of_steps(comparison, "b", "load")))


def registrar(*loads, **options):
    return staircase(*loads, kind="registrar", **options)


def test_paced_loads_match_within_two_percent_and_no_further(record):
    comparison = sipcap.compare(
        {"a": record(registrar(50, 100, 200)), "b": record(registrar(52, 101.5, 300))}
    )

    assert shared_loads(comparison) == [near(100.75, 0.002)]
    assert of_steps(comparison, "b", "measured_load") == near([52, 101.5, 300], 0.002)
    assert figures(comparison, "b", "success_pct", "pct_of_baseline") == [None, 100, None]


def test_the_order_of_the_steps_does_not_matter(record):
    comparison = sipcap.compare({"a": record(registrar(10, 20, 40)), "b": record(registrar(40, 10, 20))})

    assert shared_loads(comparison) == near([10, 20, 40])


def test_runs_with_no_load_in_common_say_so(record):
    comparison = sipcap.compare({"a": record(registrar(10, 20)), "b": record(registrar(15, 30))})

    assert shared_loads(comparison) == []
    assert "no_common_load" in codes(comparison)


@pytest.mark.slow
def test_poisson_loads_match_within_their_noise(record):
    loads = [30, 60, 120]
    runs = [sipcap.analyze(record(registrar(*loads, seconds=15, poisson=True))) for _ in range(6)]
    lowest = [run.summary["steps"][0]["load"] for run in runs]
    assert max(lowest) > 1.05 * min(lowest)

    comparison = sipcap.compare({"a": runs[:3], "b": runs[3:]})

    assert shared_loads(comparison) == near(loads, 0.06)
    assert of_steps(comparison, "a", "runs") == of_steps(comparison, "b", "runs") == [3, 3, 3]


def test_a_searchs_trials_at_one_load_are_one_step_and_its_close_neighbours_are_not(record):
    search = registrar(100, 200, 150, 152, 150, 100, 150, holds=150)

    comparison = sipcap.compare({"a": record(search), "b": record(registrar(152, 200))})

    assert of_steps(comparison, "a", "load") == near([100, 150, 152, 200], 0.002)
    assert of_steps(comparison, "a", "runs_failed") == [0, 0, 1, 1]
    assert figures(comparison, "a", "success_pct", "sd") == [None] * 4
    assert shared_loads(comparison) == near([152, 200], 0.002)


@pytest.mark.slow
def test_a_poisson_search_that_returns_to_a_load(record):
    search = registrar(50, 150, 50, 150, 50, seconds=15, poisson=True)

    comparison = sipcap.compare({"a": record(search), "b": record(search)})

    assert of_steps(comparison, "a", "load") == shared_loads(comparison) == near([50, 150], 0.05)


@pytest.mark.slow
def test_ramps_match_each_other_and_a_staircase(record):
    ramp = Scenario([Step(10, 60, ramp_to=100)], Device("registrar"))
    other_ramp = Scenario([Step(14, 70, ramp_to=100)], Device("registrar"))
    first = record(ramp)

    ramps = sipcap.compare({"a": first, "b": record(other_ramp)})
    mixed = sipcap.compare({"a": first, "b": record(registrar(30, 60, 90, 200))})

    assert len(shared_loads(ramps)) >= 0.8 * len(of_steps(ramps, "a", "load"))
    assert shared_loads(mixed) == near([30, 60, 90], 0.05)
    assert "ramp" in codes(ramps)


def test_steps_of_unequal_length_are_pointed_out(record):
    short, long = record(registrar(10, 20)), record(registrar(10, 20, seconds=20))

    assert "different_lengths" in codes(sipcap.compare({"a": short, "b": long}))
    assert "different_lengths" not in codes(sipcap.compare({"a": short, "b": short}))


def test_calls_and_registrations_are_refused(record):
    with pytest.raises(sipcap.SipcapError, match=r"run0.pcap is in calls/s.*run1.pcap is in registrations/s"):
        sipcap.compare({"a": record(staircase(10, 20)), "b": record(registrar(10, 20))})


@pytest.mark.slow
def test_a_relay_and_a_proxy_are_refused_until_they_are_put_on_one_axis(record):
    relay = Scenario([Step(10, 5, 4), Step(20, 5, 4)], Device("b2bua", relays_media=True), hold=2)
    runs = {"a": record(staircase(5, 10)), "b": record(relay)}

    with pytest.raises(sipcap.SipcapError, match=r"concurrent calls.*--axis cps"):
        sipcap.compare(runs)
    assert shared_loads(sipcap.compare(runs, axis="cps")) == near([5, 10])


def test_a_run_without_load_has_no_axis_to_refuse(record):
    comparison = sipcap.compare({"a": record(staircase(0.5)), "b": record(registrar(10, 20))})

    assert comparison.summary["axis"] == "registrations_per_s"
    assert {"no_load", "no_baseline"} <= codes(comparison)
