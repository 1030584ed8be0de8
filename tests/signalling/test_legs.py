"""A call seen on several hops is one call, measured on the caller's."""

from dataclasses import replace

import pytest
from builder import ANSWERED, CALLEE, CALLER, DUT, Endpoint, Leg, noise
from builder.running import assert_has, only

UNKNOWN = "0" * 32


def test_a_call_through_a_proxy_counts_once(analyze):
    near = Leg().play(ANSWERED)
    far = near.onward(forward_ms=7, back_ms=3)
    near.respond(1, 100, near.latest("INVITE"))
    run = analyze([*near, *far])
    assert_has(only(run.calls), outcome="answered", srd_ms=100, sdt_s=5, sdd_ms=10, legs=2)
    assert run.legs.select("src", "dst", "parent_call_id", "linked_by").rows() == [
        (CALLER.address, DUT.address, "call", None),
        (DUT.address, CALLEE.address, "call", "via"),
    ]
    assert run.transactions.height == 4
    assert run.summary["dut"] == [str(DUT)]


@pytest.mark.parametrize("call_id", [None, "far"], ids=["proxy", "b2bua"])
@pytest.mark.parametrize("ringing_ms", [100, 3000])
def test_dut_delay_is_the_way_in_plus_the_way_back_whatever_the_callee_takes(analyze, call_id, ringing_ms):
    near = Leg().play(f"INVITE 0, 180 {ringing_ms}, 200 4000")
    run = analyze([*near, *near.onward(forward_ms=7, back_ms=3, call_id=call_id)])
    assert_has(only(run.calls), srd_ms=ringing_ms, dut_delay_ms=10)


def test_the_duts_own_retransmissions_are_not_the_calls(analyze):
    near = Leg().play("INVITE 0, 180 600, 200 700")
    far = near.onward()
    far.resend(502, far.latest("INVITE"))
    near.respond(1, 100)
    run = analyze([*near, *far])
    assert only(run.calls)["retransmissions"] == 0
    assert run.summary["sip"]["retransmissions"] == 1


def test_a_proxy_forks_to_two_callees(analyze):
    near = Leg().play("INVITE 0, 180 100, 200 900")
    winner, loser = near.onward(), near.onward(Endpoint("192.0.2.21", 5060))
    del loser.messages[1:]
    loser.play("180 150, CANCEL 901, 200 905, 487/INVITE 906")
    assert_has(only(analyze([*near, *winner, *loser]).calls), outcome="answered", legs=3, srd_ms=100)


def test_a_device_that_keeps_the_call_id_and_hides_the_via(analyze):
    near = Leg().play(ANSWERED)
    run = analyze([*near, *near.onward(call_id="call")])
    assert only(run.calls)["legs"] == 2
    assert run.legs["linked_by"].to_list() == [None, "call_id"]


def session_id(n, remote=""):
    return (f"Session-ID: {n:032x}{remote}",)


def charging_id(n, more=""):
    return (f"P-Charging-Vector: icid-value=id{n}{more}",)


@pytest.mark.parametrize(
    ("linked_by", "near_headers", "far_headers"),
    [
        ("session_id", lambda n: session_id(n, f";remote={UNKNOWN}"), session_id),
        ("session_id", session_id, lambda n: session_id(n + 100, f";remote={n:032x}")),
        ("x_call_id", lambda n: (), lambda n: (f"X-Call-ID: near{n}",)),
        ("charging_id", charging_id, lambda n: charging_id(n, ";orig-ioi=example.com")),
        ("numbers", lambda n: (), lambda n: ()),
        ("numbers", *[lambda n: session_id(0, f";remote={UNKNOWN}")] * 2),
    ],
    ids=["session-id", "session-id-swapped", "x-call-id", "icid", "numbers", "zero-session-id"],
)
def test_b2bua_legs_pair_up_though_they_leave_in_reverse_order(analyze, linked_by, near_headers, far_headers):
    traffic = []
    for n in (1, 2, 3):
        numbers = {"caller": f"100{n}", "callee": f"200{n}"} if linked_by == "numbers" else {}
        near = Leg(f"near{n}", start=n, headers=near_headers(n), **numbers).play("INVITE 0, 180 100, 200 200")
        traffic += [*near, *near.onward(call_id=f"far{n}", forward_ms=20 - 3 * n, headers=far_headers(n))]
    run = analyze(traffic)
    assert run.calls.select("call_id", "legs").rows() == [(f"near{n}", 2) for n in (1, 2, 3)]
    for n in (1, 2, 3):
        assert_has(only(run.legs, call_id=f"far{n}"), parent_call_id=f"near{n}", linked_by=linked_by)


def test_legs_with_nothing_in_common_pair_up_by_timing(analyze):
    traffic = []
    for n in range(3):
        near = Leg(f"near{n}", start=1000 * n).play(ANSWERED)
        traffic += [*near, *near.onward(call_id=f"far{n}", from_user="trunk", to_user="operator")]
    run = analyze(traffic)
    assert run.calls.height == 3
    for n in range(3):
        assert_has(only(run.legs, call_id=f"far{n}"), parent_call_id=f"near{n}", linked_by="timing")


@pytest.mark.parametrize("named", ["first", "second"])
def test_three_legs_through_two_border_controllers(analyze, named):
    first = Leg("first").play(ANSWERED)
    second = first.onward(Endpoint("192.0.2.2", 5060), call_id="second", headers=("X-Call-ID: first",))
    third = second.onward(call_id="third", headers=(f"X-Call-ID: {named}",))
    run = analyze([*first, *second, *third])
    assert_has(only(run.calls), call_id="first", legs=3)
    assert run.legs["parent_call_id"].to_list() == ["first"] * 3
    assert run.legs["linked_by"].to_list() == [None, "x_call_id", "x_call_id"]


def test_ended_by_names_who_refused(analyze):
    def relayed(name, start, script):
        near = Leg(name, start=start, callee=name).play(script)
        return [*near, *near.onward()]

    reworded = Leg("reworded", start=3000).play("INVITE 0, 500 50")
    gave_up = Leg("gave-up", start=4000).play("INVITE 0, 100 1, 408 5000")
    traffic = [
        *relayed("answered", 0, ANSWERED),
        *relayed("busy", 1000, "INVITE 0, 486 50"),
        *relayed("cancelled", 2000, "INVITE 0, 180 50, CANCEL 300, 200 310, 487/INVITE 320"),
        *reworded,
        *(replace(message, status=message.status and 503) for message in reworded.onward()),
        *gave_up,
        gave_up.onward().messages[0],
        *Leg("shed", start=5000).play("INVITE 0, 503 2"),
        noise(60_000),
    ]
    assert dict(analyze(traffic).calls.select("call_id", "ended_by").rows()) == {
        "answered": None,
        "busy": "callee",
        "cancelled": "caller",
        "reworded": "callee",
        "gave-up": "dut",
        "shed": "dut",
    }


def test_the_dut_can_be_given_or_denied(analyze):
    near = Leg().play(ANSWERED)
    assert analyze([*near, *near.onward()], dut=[str(DUT)]).summary["dut"] == [str(DUT)]
    alone = analyze(Leg(dst=CALLEE).play(ANSWERED), dut="none")
    assert alone.summary["dut"] == []
    assert_has(only(alone.calls), outcome="answered", dut_delay_ms=None)
