"""Calls that end in other ways than with a final response and a BYE that is accepted."""

from dataclasses import replace

import pytest
from builder import CALLER, DUT, Endpoint, Leg, Tcp, noise
from builder.routers import unreachable
from builder.running import assert_has, only, warnings

IPV6 = (Endpoint("2001:db8::10", 5060), Endpoint("2001:db8::1", 5060))


@pytest.mark.parametrize(
    ("script", "end_ms", "outcome"),
    [
        ("INVITE 0, 180 10, CANCEL 1000, 200 1001", 33_000, "cancelled"),
        ("INVITE 0, 180 10, CANCEL 1000, 200 1001", 32_900, "incomplete"),
        ("INVITE 0, 180 10, CANCEL 1000", 33_000, "stalled"),
        ("INVITE 0, 182 10, 182 60000, 182 120000", 299_000, "incomplete"),
        ("INVITE 0, 182 10, 183 60000", 240_000, "stalled"),
    ],
)
def test_a_ringing_call_without_a_final_response(analyze, script, end_ms, outcome):
    assert only(analyze([*Leg().play(script), noise(end_ms)]).calls)["outcome"] == outcome


@pytest.mark.parametrize(("end_ms", "scr_pct"), [(5000, None), (40_000, 0)])
def test_a_bye_whose_challenge_is_not_answered(analyze, end_ms, scr_pct):
    leg = Leg().play("INVITE 0, 200 10, BYE 1000, 407 1002")
    assert analyze([*leg, noise(end_ms)]).summary["calls"]["scr_pct"] == scr_pct


def test_a_bye_that_is_put_off_completes_and_still_shows_as_a_failure(analyze):
    leg = Leg().play("INVITE 0, 200 10, BYE 1000, 503 1002, BYE 121002, 200 121004")
    run = analyze([*leg, *(noise(ms) for ms in range(0, 120_000, 10_000))])
    assert_has(only(run.calls), sdd_ms=120_004, bye_status=200, failed_after_answer="request_failed")


def test_the_bye_of_another_early_dialog_does_not_end_the_call(analyze):
    leg = Leg().play("INVITE 0")
    leg.respond(5, 183, to_tag="other")
    leg.play("200 10")
    leg.respond(14, 200, leg.request(12, "BYE", to_tag="other"))
    assert_has(only(analyze(leg.play("BYE 5010, 200 5013")).calls), sdt_s=5, sdd_ms=3)


@pytest.mark.parametrize(
    ("ends", "quoted"), [((CALLER, DUT), 548), ((CALLER, DUT), 28), ((CALLER, DUT), 100), (IPV6, 1200)]
)
@pytest.mark.parametrize("end_ms", [1000, 60_000])
def test_an_icmp_error_fails_the_request_that_it_quotes(analyze, ends, quoted, end_ms):
    leg = Leg("call", *ends).play("INVITE 0, again 500")
    run = analyze([*leg, unreachable(leg.messages[0], quoted=quoted), noise(end_ms)])
    assert_has(only(run.calls), outcome="unreachable", srd_ms=None)
    assert (run.summary["calls"]["isa_pct"], run.summary["sip"]["messages"]) == (100, 2)
    assert not {"one_direction", "ended_early"} & set(warnings(run))


def test_an_icmp_error_fails_no_other_request(analyze):
    quoted, other = Leg("quoted").play("INVITE 0"), Leg("other").play("INVITE 0.01")
    run = analyze([*quoted, *other, unreachable(quoted.messages[0])])
    assert run.calls["outcome"].to_list() == ["unreachable", "incomplete"]


@pytest.mark.parametrize(
    ("script", "code", "outcome"),
    [("INVITE 0, again 500, 200 510", 3, "answered"), ("INVITE 0", 4, "incomplete")],
)
def test_an_icmp_error_that_ends_nothing(analyze, script, code, outcome):
    leg = Leg().play(script)
    assert only(analyze([*leg, unreachable(leg.messages[0], code=code)]).calls)["outcome"] == outcome


@pytest.mark.parametrize(
    ("script", "by", "flags", "outcome"),
    [
        ("INVITE 0", DUT, "RA", "unreachable"),
        ("INVITE 0", DUT, "FA", "unreachable"),
        ("INVITE 0, 180 5", DUT, "R", "unreachable"),
        ("INVITE 0, 180 5", DUT, "FA", "incomplete"),
        ("INVITE 0", CALLER, "R", "incomplete"),
        ("INVITE 0, 486 5", DUT, "R", "rejected"),
    ],
)
def test_a_connection_that_ends_under_a_request(analyze, script, by, flags, outcome):
    tcp = Tcp()
    sent = [*tcp.handshake(0), *(tcp.send(m.ms, m.src, m.payload) for m in Leg(transport="TCP").play(script))]
    assert (
        only(analyze([*sent, tcp.segment(20, by, tcp.next_seq[by], flags=flags)]).calls)["outcome"] == outcome
    )


def test_a_response_on_a_new_connection_makes_up_for_a_reset(analyze):
    invite, answer, _ = Leg(transport="TCP").play("INVITE 0, 200 50")
    first, second = Tcp(), Tcp(DUT.at(40000), CALLER)
    sent = [first.send(0, CALLER, invite.payload), first.segment(1, DUT, 0, flags="R")]
    sent += [
        *second.handshake(49),
        second.send(50, second.client, replace(answer, src=second.client).payload),
    ]
    assert only(analyze(sent).calls)["outcome"] == "answered"
