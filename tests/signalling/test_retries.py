"""What counts as one attempt: a request with its retries, and a call with the legs that a device adds."""

from dataclasses import replace

import pytest
from builder import CALLEE, CALLER, DUT, Endpoint, Leg, noise
from builder.running import assert_has, counted, only

SECOND_SERVER = Endpoint("192.0.2.2", 5060)
CALL = "INVITE 0, 180 20, 200 30, BYE 3000, 200 3002"


def next_try(first, src=CALLER, dst=DUT, **fields):
    leg = Leg(first.call_id, src, dst, **{"first_cseq": 2} | fields)
    leg.caller_tag = first.caller_tag
    return leg


@pytest.mark.mostly_slow
@pytest.mark.parametrize("status", [302, 401, 407, 415, 420, 421, 422, 488, 494])
@pytest.mark.parametrize("wait_ms", [10, 40_000])
def test_a_request_sent_again_as_asked_is_one_attempt(analyze, status, wait_ms):
    script = f"INVITE 0, 100 1, {status} {wait_ms}, INVITE {wait_ms + 5}, 200 {wait_ms + 50}"
    assert_has(only(analyze(Leg().play(script)).calls), outcome="answered", srd_ms=wait_ms + 50)


def test_a_refusal_that_nobody_follows_up_stays_one(analyze):
    assert_has(only(analyze(Leg().play("INVITE 0, 422 10")).calls), outcome="rejected", srd_ms=10)


@pytest.mark.parametrize("status", [401, 423])
def test_a_registration_retried_between_other_ports(analyze, status):
    first = Leg().play(f"REGISTER 0, {status} 10")
    second = next_try(first, CALLER.at(6100), DUT.at(6200)).play("REGISTER 50, 200 80")
    assert_has(only(analyze([*first, *second]).registrations), outcome="registered", rrd_ms=80)


def test_a_redirect_followed_with_the_same_cseq(analyze):
    first = Leg().play("INVITE 0, 302 10")
    second = next_try(first, CALLER.at(40000), SECOND_SERVER, first_cseq=1, start=15).play(CALL)
    assert_has(only(analyze([*first, *second]).calls), outcome="answered", srd_ms=35, sdd_ms=2)


@pytest.mark.parametrize("nonces", [("x", "y"), ("x", "x")])
def test_challenges_answered_under_new_call_ids(analyze, nonces):
    sent = []
    for n, nonce in enumerate(nonces):
        first = Leg(f"first{n}", start=n).play("INVITE 0")
        first.ack(11, first.respond(10, 407, headers=(f'Proxy-Authenticate: Digest nonce="{nonce}"',)))
        credentials = f'Proxy-Authorization: Digest cnonce="c", nonce="{nonce}"'
        sent += [*first, *Leg(f"second{n}", start=15 + n, headers=[credentials]).play(CALL)]
    assert analyze(sent).calls.select("call_id", "srd_ms", "sdd_ms").rows() == [
        ("first0", 35, 2),
        ("first1", 35, 2),
    ]


def test_credentials_with_another_nonce_are_another_attempt(analyze):
    first = Leg("first").play("REGISTER 0")
    first.respond(10, 401, headers=('WWW-Authenticate: Digest nonce="x"',))
    second = Leg("second", headers=['Authorization: Digest nonce="y"']).play("REGISTER 20, 200 30")
    assert analyze([*first, *second]).registrations.height == 2


def test_credentials_that_are_challenged_again_have_failed_within_seconds(analyze):
    leg = Leg().play("REGISTER 0, 401 10, REGISTER 12, 401 30")
    assert only(analyze([*leg, noise(3000)]).registrations)["outcome"] == "auth_failed"


@pytest.mark.parametrize("first_try", ["INVITE 0, 503 10", "INVITE 0, again 500"])
@pytest.mark.parametrize("cseq", [1, 2])
def test_a_failover_is_one_attempt_that_the_first_server_failed(analyze, first_try, cseq):
    first = Leg().play(first_try)
    run = analyze([*first, *next_try(first, dst=SECOND_SERVER, first_cseq=cseq, start=1000).play(CALL)])
    assert_has(only(run.calls), outcome="answered", srd_ms=1020)
    assert run.legs.select("dst", "retried_elsewhere").rows() == [
        (DUT.address, True),
        (SECOND_SERVER.address, False),
    ]


def test_a_request_sent_again_to_the_server_that_failed_it_is_a_new_attempt(analyze):
    calls = analyze(Leg().play("INVITE 0, 503 10, INVITE 1000, 200 1010")).summary["calls"]
    assert counted(calls["outcomes"]) == {"server_error": 1, "answered": 1}


def bridged():
    leg = Leg(caller="5551001", callee="5552001").play(CALL)
    return leg, leg.onward(call_id="out")


@pytest.mark.parametrize("sender", [DUT, DUT.at(5080)])
def test_a_recording_session_of_the_dut_is_no_call(analyze, sender):
    leg, onward = bridged()
    recording = Leg(
        "rec", sender, SECOND_SERVER, start=1, caller="src", callee="srs", headers=["Require: timer, siprec"]
    )
    assert_has(only(analyze([*leg, *onward, *recording.play(CALL)]).calls), call_id="call", legs=2)


def test_recording_sessions_are_the_calls_where_a_recorder_is_tested(analyze):
    sent = [m for n in range(3) for m in Leg(f"r{n}", start=100 * n, headers=["Require: siprec"]).play(CALL)]
    assert analyze(sent).calls.height == 3


@pytest.mark.parametrize(("by", "calls"), [(DUT, 1), (CALLER, 2)])
def test_a_transfer_is_a_new_call_only_if_the_caller_makes_it(analyze, by, calls):
    leg, onward = bridged()
    asked = Leg("out" if by == DUT else "call", by, CALLEE if by == DUT else DUT).play("INVITE 0, 200 1")
    dialog = (onward if by == DUT else leg).messages[2]
    tags = {"from_tag": dialog.to_tag, "to_tag": dialog.from_tag}
    refer = asked.request(
        1000, "REFER", by_callee=True, headers=("Refer-To: <sip:5553001@example.com>",), **tags
    )
    third = Leg(
        "third", by, SECOND_SERVER if by == DUT else DUT, start=1005, caller="5551001", callee="5553001"
    )
    run = analyze([*leg, *onward, refer, *third.play("INVITE 0, 200 10")])
    assert run.calls.height == calls
    assert ("refer" in run.legs["linked_by"]) == (calls == 1)


@pytest.mark.parametrize("sender", [DUT, DUT.at(5080)])
@pytest.mark.parametrize("keeps_caller", [True, False])
def test_a_leg_to_a_translated_number_is_no_call(analyze, sender, keeps_caller):
    sent = []
    for n in range(4):
        leg = Leg(f"in{n}", start=200 * n, caller=f"555100{n}", callee=f"800100{n}").play(CALL)
        caller = leg.caller if keeps_caller else "anonymous"
        onward = Leg(f"out{n}", sender, CALLEE, start=200 * n, caller=caller, callee=f"agent{n}")
        sent += [*leg, *onward.play("INVITE 2, 180 19, 200 29")]
    assert analyze(sent).calls.select("legs", "dut_delay_ms").rows() == [(2, 3)] * 4


def test_a_fork_to_another_number_is_no_call(analyze):
    leg, onward = bridged()
    mobile = Leg("mobile", DUT, SECOND_SERVER, caller="5551001", callee="7779999")
    run = analyze([*leg, *onward, *mobile.play("INVITE 3, 100 4, CANCEL 31, 200 32, 487/INVITE 33")])
    assert_has(only(run.calls), legs=3)
    assert not run.legs["retried_elsewhere"].any()


def test_two_parties_that_call_each_other_make_two_calls(analyze):
    there = Leg("there", caller="5551001", callee="5552001").play(CALL)
    back = Leg("back", DUT, CALLER, start=5, caller="5552002", callee="5551002").play(CALL)
    assert analyze([*there, *back]).calls.height == 2


def test_a_response_is_matched_however_it_spells_the_vias_host(analyze):
    leg = Leg().play(CALL)
    sent = [replace(m, vias=(m.vias[0].replace(":5060", ""),)) if m.status else m for m in leg]
    assert_has(only(analyze(sent).calls), outcome="answered", srd_ms=20, sdd_ms=2)
