"""Legs that no header links, or that a header links wrongly."""

import pytest
from builder import ANSWERED, CALLEE, CALLER, DUT, Endpoint, Leg, noise
from builder.bulk import bulk_frames
from builder.running import counted

SIPP = {"caller": "sipp", "callee": "service"}
ONWARD = "INVITE 0, 180 95, 200 195, BYE 5200, 200 5205"


def outcomes(run):
    return counted(run.summary["calls"]["outcomes"])


def parents(run):
    return {
        leg: parent for leg, parent in run.legs.select("call_id", "parent_call_id").rows() if parent != leg
    }


def numbers(n):
    return {"caller": "15551230001", "callee": f"155512400{n:02}"}


def test_a_call_lost_in_a_b2bua_does_not_shift_the_later_pairs(analyze):
    sent = [*Leg("a5", start=500, **SIPP).play("INVITE 0, 100 1"), noise(60_000)]
    passed = [n for n in range(100) if n != 5]
    for n in passed:
        near, far = Leg(f"a{n}", start=n * 100, **SIPP), Leg(f"b{n}", DUT, CALLEE, start=n * 100 + 2, **SIPP)
        sent += near.play("INVITE 0, 100 1, 180 450, 200 460, BYE 5000, 200 5010")
        sent += far.play("INVITE 0, 180 447, 200 457, BYE 5000, 200 5005")
    run = analyze(bulk_frames(sent))
    assert parents(run) == {f"b{n}": f"a{n}" for n in passed}
    assert run.summary["calls"]["dut_delay_ms"]["max"] == pytest.approx(2 + 1, abs=0.002)


@pytest.mark.parametrize("users", [SIPP, {}, numbers(0)], ids=["names", "extensions", "numbers"])
def test_an_sbc_with_an_inside_and_an_outside_address(analyze, users):
    inside, sent = (Endpoint("10.1.0.1", 5060), Endpoint("10.1.0.20", 5060)), []
    for n in range(20):
        sent += Leg(f"a{n}", start=n * 200, **users).play(ANSWERED)
        sent += Leg(f"b{n}", *inside, start=n * 200 + 2, **users).play(ONWARD)
    run = analyze(bulk_frames(sent))
    assert outcomes(run) == {"answered": 20}
    assert parents(run) == {f"b{n}": f"a{n}" for n in range(20)}


def test_a_pbx_that_rings_two_phones_makes_one_attempt(analyze):
    sent = []
    for n in range(20):
        sent += Leg(f"a{n}", start=n * 1000, **numbers(n)).play(ANSWERED)
        sent += Leg(f"b{n}", DUT, CALLEE, start=n * 1000 + 2, **numbers(n)).play(ONWARD)
        other = Leg(f"c{n}", DUT, Endpoint("192.0.2.21", 5060), start=n * 1000 + 3, **numbers(n))
        sent += other.play("INVITE 0, 180 95, CANCEL 197, 200 198, 487/INVITE 199")
    assert outcomes(analyze(bulk_frames(sent))) == {"answered": 20}


def test_a_pbx_that_answers_before_it_dials_makes_one_attempt(analyze):
    sent = []
    for n in range(20):
        sent += Leg(f"a{n}", start=n * 3000, **numbers(n)).play("INVITE 0, 200 10, BYE 9000, 200 9010")
        far = Leg(f"b{n}", DUT, CALLEE, start=n * 3000 + 2000, **numbers(n))
        sent += far.play("INVITE 0, 180 95, 200 195, BYE 7003, 200 7005")
    assert outcomes(analyze(bulk_frames(sent))) == {"answered": 20}


@pytest.mark.parametrize(
    "source",
    [lambda n: CALLER.at(20000 + n), lambda n: Endpoint(f"192.0.2.{10 + n % 2}", 5060)],
    ids=["a port for each call", "two generators"],
)
def test_a_charging_id_that_never_changes_joins_no_calls(analyze, source):
    header = ["P-Charging-Vector: icid-value=1234"]
    legs = [Leg(f"a{n}", source(n), start=n * 100, headers=header).play(ANSWERED) for n in range(300)]
    assert outcomes(analyze(bulk_frames(sent for leg in legs for sent in leg))) == {"answered": 300}


def test_calls_that_a_pbx_makes_are_not_legs_of_those_it_answers(analyze):
    sent = []
    for n in range(20):
        sent += Leg(f"a{n}", start=n * 500, **numbers(0)).play(ANSWERED)
        own = Leg(f"b{n}", DUT, CALLEE, start=n * 500 + 450, caller="4930111222", callee="4930333444")
        sent += own.play(ANSWERED)
    run = analyze(bulk_frames(sent))
    assert (outcomes(run), parents(run)) == ({"answered": 40}, {})
