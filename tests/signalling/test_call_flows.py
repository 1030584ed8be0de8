"""Messages on one hop become the right transactions and calls."""

import re
from datetime import UTC, datetime

import pytest
from builder import ANSWERED, CALLER, DUT, EPOCH, Leg, noise
from builder.running import assert_has, counted, only


def test_a_plain_call_fills_every_table(analyze):
    run = analyze(Leg().play("INVITE 0, 100 4, 180 100, 200 200, BYE 5200, 200 5210"), messages=True)
    call = only(run.calls)
    assert_has(call, call_id="call", frame=1, legs=1, timeouts=0, rrd_ms=None, dut_delay_ms=None)
    assert call["start"] == datetime.fromtimestamp(EPOCH, UTC)
    assert "1001" in call["caller"]
    assert "2001" in call["callee"]
    assert run.transactions["method"].to_list() == ["INVITE", "BYE"]
    invite = only(run.transactions, method="INVITE")
    assert_has(invite, src=CALLER.address, dst=DUT.address, dst_port=5060, cseq=1, timed_out=False)
    assert_has(invite, first_response_ms=4, final_response_ms=200, final_status=200)
    assert run.messages["frame"].to_list() == [1, 2, 3, 4, 5, 6, 7]
    assert run.messages["status"].to_list() == [None, 100, 180, 200, None, None, 200]
    assert counted(run.summary["sip"]["requests"]) == {"INVITE": 1, "ACK": 1, "BYE": 1}
    assert counted(run.summary["sip"]["responses"]) == {"100": 1, "180": 1, "200": 2}
    assert run.summary["dut"] == [str(DUT)]
    assert run.capacity.status == "no_load"


@pytest.mark.parametrize("cookie", [True, False], ids=["rfc3261", "rfc2543"])
@pytest.mark.parametrize(
    ("script", "outcome", "srd_ms", "finals"),
    [
        ("INVITE 0, 407 10, INVITE 20, 180 90, 200 300", "answered", 90, [407, 200]),
        ("INVITE 0, 407 10, INVITE 20, 302 30, INVITE 40, 200 70", "answered", 70, [407, 302, 200]),
        ("INVITE 0, again 500, 183 550, 480 900", "rejected", 550, [480]),
        ("INVITE 0, 180 50, PRACK 60, 200 70, CANCEL 900, 200 910, 487/INVITE 920",
         "cancelled", 50, [487, 200, 200]),
        ("INVITE 0, 180 50, CANCEL 900, 200/INVITE 901, 200/CANCEL 910, BYE 920, 200 930",
         "answered", 50, [200, 200, 200]),
        ("INVITE 0, 200 50, INVITE 2000, 488 2010, BYE 3000, 200 3010", "answered", 50, [200, 488, 200]),
    ],
    ids=["challenge", "challenge-then-redirect", "early-media-then-refusal", "cancel-after-prack",
         "answer-crosses-cancel", "refused-reinvite"],
)  # fmt: skip
def test_flow_is_one_call(analyze, script, outcome, srd_ms, finals, cookie):
    run = analyze(Leg(cookie=cookie, first_cseq=4711).play(script))
    assert_has(only(run.calls), outcome=outcome, srd_ms=srd_ms, retransmissions=script.count("again"))
    assert run.transactions["final_status"].to_list() == finals


def test_calls_without_branches_do_not_share_transactions(analyze):
    slow = Leg("slow", cookie=False).play("INVITE 0, 200 400")
    busy = Leg("busy", cookie=False).play("INVITE 10, 486 30")
    calls = analyze([*slow, *busy]).calls
    assert calls.select("final_status", "retransmissions").rows() == [(200, 0), (486, 0)]


def test_reinvites_and_a_repeated_answer_are_not_attempts(analyze):
    leg = Leg().play("INVITE 0, 200 100, 200 600, INVITE 2000, 200 2010, INVITE 3000, 200 3010")
    leg.ack(4020, leg.respond(4010, 200, leg.request(4000, "INVITE", by_callee=True)))
    run = analyze([*leg.play("BYE 9100, 200 9110"), *Leg("busy").play("INVITE 500, 486 550")])
    assert_has(run.summary["calls"], attempts=2, ser_pct=50, retransmissions=0)
    assert_has(only(run.calls, call_id="call"), answer_delay_ms=100, sdt_s=9, legs=1)


def test_the_callee_hangs_up(analyze):
    leg = Leg().play("INVITE 0, 200 100")
    leg.respond(7125, 200, leg.request(7100, "BYE", by_callee=True))
    run = analyze(leg)
    assert_has(only(run.calls), sdt_s=7, sdd_ms=25, bye_status=200)
    assert run.summary["calls"]["scr_pct"] == 100


def test_a_fork_takes_the_earliest_ringing_and_follows_the_first_answer(analyze):
    leg = Leg()
    invite = leg.request(0, "INVITE")
    leg.respond(80, 180, to_tag="desk")
    leg.respond(150, 180, to_tag="mobile")
    leg.ack(1001, leg.respond(1000, 200, invite, to_tag="mobile"))
    leg.ack(1051, leg.respond(1050, 200, invite, to_tag="desk"))
    leg.respond(1065, 200, leg.request(1060, "BYE", to_tag="desk"))
    leg.respond(9020, 200, leg.request(9000, "BYE", to_tag="mobile"))
    run = analyze(leg)
    assert_has(only(run.calls), outcome="answered", srd_ms=80, answer_delay_ms=1000, sdt_s=8, sdd_ms=20)
    assert run.summary["sip"]["response_retransmissions"] == 0


def test_repeated_requests_responses_and_acks_are_counted_apart(analyze):
    leg = Leg().play("INVITE 0, again 500, again 1500, 200 1600")
    answer, ack = leg.messages[-2:]
    leg.resend(2100, answer)
    leg.resend(2101, ack)
    run = analyze(leg, messages=True)
    sip = run.summary["sip"]
    assert_has(sip, messages=7, retransmissions=2, response_retransmissions=1, ack_retransmissions=1)
    assert_has(only(run.transactions), retransmissions=2, response_retransmissions=1)
    assert run.messages["retransmission"].to_list() == [False, True, True, False, False, True, True]


def test_provisionals_with_new_rseq_are_not_repeats(analyze):
    leg = Leg().play("INVITE 0")
    for ms, rseq in [(100, 1), (600, 1), (900, 2)]:
        leg.respond(ms, 183, headers=(f"RSeq: {rseq}",))
    assert only(analyze(leg).transactions)["response_retransmissions"] == 1


@pytest.mark.parametrize("method", ["OPTIONS", "MESSAGE", "SUBSCRIBE", "COMET"])
def test_other_methods_are_transactions_and_not_calls(analyze, method):
    run = analyze([*Leg().play(f"{method} 0, 200 30, {method} 1000, again 1500"), noise(40_000)])
    rows = run.transactions.select("method", "final_status", "retransmissions", "timed_out").rows()
    assert rows == [(method, 200, 0, False), (method, None, 1, True)]
    assert run.summary["sip"]["timeouts"] == 1
    assert run.calls.is_empty()


def test_a_call_that_opens_with_a_register(analyze):
    script = "REGISTER 0, again 500, 401 510, REGISTER 512, 200 545, INVITE 600, 180 640, 200 700"
    run = analyze(Leg().play(script))
    assert_has(only(run.calls), rrd_ms=545, srd_ms=40, retransmissions=0)
    assert only(run.registrations)["retransmissions"] == 1


def test_call_ids_that_differ_in_case_are_two_calls(analyze):
    run = analyze([*Leg("abc").play(ANSWERED), *Leg("ABC", start=50).play(ANSWERED)])
    assert run.calls["call_id"].to_list() == ["abc", "ABC"]


def test_a_long_silent_call_keeps_its_length_and_an_open_one_has_none(analyze):
    long = Leg("long").play("INVITE 0, 200 100, BYE 700100, 200 700110")
    run = analyze([*long, *Leg("open").play("INVITE 1000, 200 1100")])
    assert run.calls.select("outcome", "sdt_s").rows() == [("answered", 700), ("answered", None)]
    assert_has(run.summary["calls"]["sdt_s"], count=1, mean=700)
    assert_has(run.summary["calls"], ser_pct=100, scr_pct=100)


def test_timeline_tells_calls_from_invites_and_ringing_from_answer(analyze):
    script = "INVITE 0, 407 10, INVITE 20, 180 100, 200 2000, BYE 3000, 200 3010"
    run = analyze([m for n in range(60) for m in Leg(f"c{n}", start=n * 100).play(script)])
    seconds = run.timeline.to_dicts()
    assert [row["time"].timestamp() - EPOCH for row in seconds[:6]] == [0, 1, 2, 3, 4, 5]
    for row in seconds[2:6]:
        assert_has(row, attempts=10, invites=20, srd_p50_ms=100, answer_delay_p50_ms=2000, failures=0)
    assert run.timeline["attempts"].sum() == 60


def test_a_bye_with_a_stale_tag_still_ends_its_call(analyze):
    *setup, bye, done = Leg().play("INVITE 0, 200 1000, BYE 11000, 200 11030")
    stale = [m.respelled(lambda data: re.sub(rb"(\nTo:[^\r]*tag=)", rb"\1stale", data)) for m in (bye, done)]
    assert stale[0].payload != bye.payload
    assert_has(only(analyze(setup + stale).calls), sdt_s=10, sdd_ms=30)
