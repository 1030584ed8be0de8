"""Means, spread, and the capacity of a group."""

import pytest
from comparing import bracket, codes, figures, group, of_steps, staircase
from simulator import success_shares
from simulator.verdicts import near

import sipcap


@pytest.mark.slow
def test_repeats_give_the_mean_and_the_sample_deviation_and_tell_a_difference_from_noise(record):
    def repeats(*shares):
        return [record(success_shares({20: 100, 40: share}, seconds=5)) for share in shares]

    # Against old, t is 1.2 for alike and 3.7 for worse. With 4 degrees of freedom the limit is 2.78.
    groups = {"old": repeats(88, 90, 92), "alike": repeats(86, 88, 90), "worse": repeats(82, 84, 86)}

    comparison = sipcap.compare(groups | {"once": repeats(45)})

    assert figures(comparison, "old", "success_pct") == [100, 90]
    assert figures(comparison, "old", "success_pct", "sd") == [0, 2]
    assert figures(comparison, "old", "failed") == [0, 20]
    assert figures(comparison, "alike", "success_pct", "beyond_noise") == [False, False]
    assert figures(comparison, "worse", "success_pct", "beyond_noise") == [False, True]
    assert figures(comparison, "once", "success_pct", "beyond_noise") == [None, None]
    assert figures(comparison, "once", "success_pct", "sd") == [None, None]
    assert figures(comparison, "once", "success_pct", "pct_of_baseline") == [100, 50]
    assert figures(comparison, "once", "failed", "pct_of_baseline") == [None, 550]
    assert figures(comparison, "once", "mean_jitter_ms") == [None, None]
    row = comparison.steps.filter(group="worse", metric="success_pct").row(1, named=True)
    assert (row["load"], row["mean"], row["sd"], row["n"]) == (near(40), 84, 2, 3)


LOADS = (10, 20, 30, 40)


@pytest.mark.parametrize(
    ("repeats", "expected", "agree"),
    [
        ([(LOADS, 20), (LOADS, 20)], ("found", 20, 30), True),
        ([(LOADS, 20), (LOADS, 30)], ("inconclusive", 20, 30), False),
        ([(LOADS, 20), (LOADS, 99)], ("inconclusive", 20, 30), False),
        ([(LOADS, 30), ((10, 20), 99)], ("found", 30, 40), True),
        ([(LOADS, 99), (LOADS, 99)], ("not_reached", 40, None), True),
        ([(LOADS, 20), (LOADS, 0)], ("inconclusive", None, 10), False),
        ([(LOADS, 20), ((30, 40), 20)], ("found", 20, 30), True),
        ([((10, 30, 50), 35), ((35, 40), 35)], ("found", 35, 40), True),
    ],
    ids=[
        "alike",
        "a step apart",
        "one never gave out",
        "one stopped early",
        "lower bounds",
        "one held nothing",
        "one began too high",
        "coarse and fine",
    ],
)
@pytest.mark.mostly_slow
def test_a_groups_capacity(record, repeats, expected, agree):
    comparison = sipcap.compare({"a": [record(staircase(*loads, holds=holds)) for loads, holds in repeats]})

    status, *loads = expected
    assert bracket(comparison, "a") == (status, *(load and near(load) for load in loads))
    assert group(comparison, "a")["capacity"]["repeats_agree"] is agree
    assert ("repeats_disagree" in codes(comparison)) is not agree


def test_a_lower_bound_is_no_percentage(record):
    comparison = sipcap.compare({"a": record(staircase(10, 20, holds=10)), "b": record(staircase(10, 20))})

    assert group(comparison, "b")["capacity"]["pct_of_baseline"] is None
    assert "b: at least 20" in repr(comparison)


def test_a_load_that_only_some_repeats_have(record):
    comparison = sipcap.compare({"a": [record(staircase(10, 20)), record(staircase(10, 20, 30))]})

    assert of_steps(comparison, "a", "runs") == [2, 2, 1]


def test_a_run_given_twice_is_pointed_out(record):
    capture = record(staircase(10, 20))

    assert "same_run" in codes(sipcap.compare({"a": [capture, capture]}))


@pytest.mark.slow
def test_results_keep_their_figures_unless_options_are_given(record, tmp_path):
    capture = record(staircase(10, 20, holds=10))
    lenient = sipcap.analyze(capture, limits={"failure_pct": 50})
    lenient.save(tmp_path / "saved")
    groups = {"capture": capture, "run": lenient, "folder": tmp_path / "saved"}

    as_saved = sipcap.compare(groups)
    anew = sipcap.compare(groups, limits={"failure_pct": 1})

    assert [bracket(as_saved, name)[1] for name in groups] == near([10, 20, 20])
    assert [bracket(anew, name)[1] for name in groups] == near([10, 10, 10])
    assert "different_settings" in codes(as_saved) - codes(anew)
