"""Loads of other methods and on other axes, clusters, and soaks. Every message is placed by hand."""

import pytest
from builder import DUT, EPOCH, Leg
from builder.load import NODES, call, flat, paced, through_cluster
from builder.running import counted, only, warnings
from simulator.verdicts import bracket, near, of_steps

import sipcap


@pytest.mark.parametrize("method", ["MESSAGE", "SUBSCRIBE", "PUBLISH", "OPTIONS", "FLY"])
def test_any_request_outside_a_dialog_is_load(analyze, method):
    legs = [
        Leg(f"m{number}", start=start).play(f"{method} 0, 407 2, {method} 3, 200 {900 if step == 2 else 8}")
        for number, start, step in paced([10, 20, 30])
    ]
    run = analyze(flat(legs))
    assert (run.capacity.axis, bracket(run)) == ("requests_per_s", ("found", near(20), near(30)))
    assert run.capacity.limited_by == ["request_delay"]
    figures = run.summary["requests"][method]
    assert (figures["attempts"], counted(figures["outcomes"])) == (360, {"succeeded": 360})
    assert (figures["delay_ms"]["min"], figures["delay_ms"]["max"]) == pytest.approx((8, 900), abs=0.01)
    row = only(run.requests, call_id="m0")
    assert (row["method"], row["step"], row["challenged"], row["delay_ms"]) == (method, 1, True, 8)
    assert sipcap.analyze(run, limits={"request_p95_ms": 1000}).capacity.status == "not_reached"


def test_keep_alives_are_counted_and_are_no_load_test(analyze):
    run = analyze(flat(Leg(f"k{n}", start=1000 * n).play("OPTIONS 0, 200 2") for n in range(120)))
    assert (run.capacity.status, run.summary["requests"]["OPTIONS"]["attempts"]) == ("no_load", 120)


def test_a_request_inside_a_call_is_no_attempt(analyze):
    run = analyze(Leg().play("INVITE 0, 200 10, MESSAGE 20, 200 22, OPTIONS 30, 200 32, BYE 50, 200 52"))
    assert (run.summary["requests"], run.requests.height) == ({}, 0)


def test_the_kind_that_was_varied_is_the_load(analyze):
    messages = [Leg(f"m{n}", start=start).play("MESSAGE 0, 200 5") for n, start, _ in paced([10, 20, 40])]
    run = analyze(flat([*messages, *(call(n, start) for n, start, _ in paced([5], 18))]))
    assert (run.capacity.axis, of_steps(run, "load")) == ("requests_per_s", near([10, 20, 40]))


@pytest.mark.parametrize("pause", [0, 6])
@pytest.mark.parametrize(("axis", "length"), [("ringing_calls", "answer"), ("concurrent_calls", "hold")])
def test_one_rate_with_longer_and_longer_calls(analyze, axis, length, pause):
    legs = [
        Leg(f"c{number}", start=start).play("INVITE 0, 503 5")
        if step == 3 and number % 5 == 0
        else call(number, start, **{length: 1000 * (step + 1)})
        for number, start, step in paced([10] * 4, 12, pause)
    ]
    run = analyze(flat(legs))
    assert (run.capacity.axis, of_steps(run, "load")) == (axis, near([10, 20, 30, 40]))
    assert bracket(run) == ("found", near(30), near(40))


def test_hang_ups_count_at_the_load_that_they_meet(analyze):
    """The second step's BYEs fail, and with calls of 3 s half of those are the first step's calls."""
    legs = [
        Leg(f"c{n}", start=start).play(f"INVITE 0, 200 5, BYE 3000, {500 if start >= 3000 else 200} 3005")
        for n, start, _ in paced([10, 20])
    ]
    run = analyze(flat(legs))
    assert (bracket(run), of_steps(run, "failed_byes")) == (("found", near(10), near(20)), [0, 150])


def cluster_test(**trouble):
    return flat(
        leg
        for number, start, step in paced([9, 18, 27])
        for leg in through_cluster(number, start, **(trouble if step == 2 and number % 3 == 1 else {}))
    )


def test_a_weak_node_is_the_duts_and_is_named(analyze):
    run = analyze(cluster_test(node_ms=800))
    assert run.summary["dut"] == [str(node) for node in (DUT, *NODES)]
    assert (bracket(run), run.capacity.attributed_to) == (("found", near(18), near(27)), "dut")
    assert run.capacity.node == str(NODES[1])
    assert run.calls["dut_delay_ms"].max() == pytest.approx(804, abs=0.01)


def test_the_callee_behind_a_cluster_is_still_the_callee(analyze):
    capacity = analyze(cluster_test(callee_ms=800)).capacity
    assert (capacity.status, capacity.attributed_to, capacity.node) == ("not_reached", "callee", None)


def test_naming_the_dut_leaves_the_nodes_behind_it_out(analyze):
    run = analyze(cluster_test(node_ms=800), dut=str(DUT))
    assert (run.summary["dut"], run.capacity.attributed_to) == ([str(DUT)], "callee")


def test_a_registrar_behind_a_proxy_is_part_of_the_dut(analyze):
    legs = [
        Leg(f"r{n}", start=start, caller=f"u{n}").play(f"REGISTER 0, 200 {700 if step else 9}")
        for n, start, step in paced([10, 20])
    ]
    run = analyze(flat([*legs, *(leg.onward(NODES[0]) for leg in legs)]))
    assert (run.capacity.status, run.capacity.attributed_to, run.capacity.node) == (
        "found",
        "dut",
        str(NODES[0]),
    )


@pytest.mark.parametrize(("until", "kind", "end"), [(16_000, "failover", 16), (10**9, "outage", None)])
def test_a_node_that_falls_silent(analyze, until, kind, end):
    legs = []
    for number, start, _ in paced([15], 40):
        if number % 3 == 1 and 10_000 <= start < until:
            first = Leg(f"c{number}", start=start).play("INVITE 0")
            legs += [first.onward(NODES[1]), first.play("100 1, 408 2000")]
        else:
            legs += through_cluster(number, start)
    run = analyze(flat(legs))
    (incident,) = run.summary["incidents"]
    assert (run.capacity.status, incident["kind"], incident["node"]) == ("inconclusive", kind, str(NODES[1]))
    assert incident["start"] - EPOCH == pytest.approx(10, abs=0.2)
    assert (incident["end"] and incident["end"] - EPOCH) == (end and pytest.approx(end, abs=0.2))
    assert incident["attempts_lost"] == run.incidents["attempts_lost"].item() == 5 * ((end or 40) - 10)


def test_a_soak_has_its_drift(analyze):
    """Over 120 s, set-up goes from 10 to 22 ms, which is 360 ms an hour."""
    steady, drifting = (
        analyze(flat(call(n, start, ringing=10 + slope * start) for n, start, _ in paced([4], 120)))
        for slope in (0, 0.0001)
    )
    drift = drifting.summary["steps"][0]["drift"]
    assert (drift["delay_ms_per_h"], drift["delay_rising"], drift["failures_rising"]) == (
        near(360),
        True,
        False,
    )
    assert (bracket(drifting), "drift" in warnings(drifting)) == (("not_reached", near(4), None), True)
    assert not steady.summary["steps"][0]["drift"]["delay_rising"] and "drift" not in warnings(steady)


def test_failures_that_rise_through_a_soak(analyze):
    legs = [
        Leg(f"c{n}", start=start).play("INVITE 0, 500 5") if start > 60_000 and n % 5 == 0 else call(n, start)
        for n, start, _ in paced([4], 120)
    ]
    drift = analyze(flat(legs)).summary["steps"][0]["drift"]
    # From none to a fifth, in the 90 s between the first and last quarters' middles.
    assert (drift["failures_rising"], drift["failure_pct_per_h"]) == (True, near(20 * 3600 / 90, 0.05))


def test_an_ack_proves_the_answer_that_the_capture_lost(analyze):
    legs = [call(number, start) for number, start, _ in paced([10, 20], pause=4)]
    for leg in legs[::15]:
        leg.messages[:] = [m for m in leg.messages if (m.status, m.method) != (200, "INVITE")]
    run = analyze(flat(legs))
    assert counted(run.summary["calls"]["outcomes"]) == {"answered": 168, "incomplete": 12}
    assert (bracket(run), of_steps(run, "failed")) == (("not_reached", near(20), None), [0, 0])
    assert "capture_drops" in warnings(run) and "ended_early" not in warnings(run)


def test_a_capture_that_lost_too_much_is_blamed_and_judges_nothing(analyze):
    legs = [call(number, start) for number, start, _ in paced([10, 20], pause=4)]
    for leg in legs[60::2]:
        leg.messages[:] = [m for m in leg.messages if (m.status, m.method) != (200, "INVITE")]
    run = analyze(flat(legs))
    assert (bracket(run), run.capacity.attributed_to) == (("not_reached", near(10), None), "capture")
    assert of_steps(run, "judgement") == ["passed", "not_judged"]
