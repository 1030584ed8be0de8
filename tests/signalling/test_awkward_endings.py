"""Calls that ring for long, or whose first BYE does not end them."""

import pytest
from builder import Leg, noise
from builder.running import counted, only


def test_a_challenged_bye_at_the_end_of_the_capture_is_undecided(analyze):
    calls = analyze(Leg().play("INVITE 0, 200 10, BYE 1000, 407 1010")).summary["calls"]
    assert (counted(calls["outcomes"]), calls["scr_pct"]) == ({"answered": 1}, None)


def test_a_challenged_bye_whose_retry_times_out_is_not_completed(analyze):
    run = analyze([*Leg().play("INVITE 0, 200 10, BYE 1000, 407 1010, BYE 1020"), noise(60_000)])
    assert run.summary["calls"]["scr_pct"] == 0


def test_a_second_bye_does_not_hide_why_the_first_failed(analyze):
    run = analyze([*Leg().play("INVITE 0, 200 10, BYE 1000, 408 1500, BYE 1510, 404 1520"), noise(60_000)])
    assert only(run.calls)["bye_status"] == 408


@pytest.mark.parametrize("pings", [0, 24])
def test_a_call_that_rings_for_four_minutes_is_answered(analyze, pings):
    sent = list(Leg().play("INVITE 0, 180 10, 200 230000, BYE 240000, 200 240010"))
    for n in range(pings):
        sent += Leg(f"ping{n}", start=n * 10_000).play("OPTIONS 0, 200 1")
    assert counted(analyze(sent).summary["calls"]["outcomes"]) == {"answered": 1}
