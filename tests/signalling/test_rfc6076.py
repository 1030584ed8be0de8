"""The RFC 6076 figures of single attempts, including the cases that the RFC leaves open."""

import pytest
from builder import ANSWERED, Leg, noise
from builder.running import assert_has, counted, only

SEVEN_INVITES = "INVITE 0, " + ", ".join(f"again {ms}" for ms in (500, 1500, 3500, 7500, 15500, 31500))


def case(name, script, row, ratios, end=60_000):
    return pytest.param(script, end, row, ratios, id=name)


def ended(outcome, final_status, srd_ms, **more):
    return {"outcome": outcome, "final_status": final_status, "srd_ms": srd_ms, **more}


# The four numbers are SER, SEER, ISA and SCR. SCR is undefined while the only call is still up.
CALLS = [
    case("challenged", "INVITE 0, 407 10, INVITE 15, 180 120, 200 2000, BYE 12000, 200 12030",
         ended("answered", 200, 120, answer_delay_ms=2000, sdt_s=10, sdd_ms=30, retransmissions=0),
         (100, 100, 0, 100)),
    case("only-100", "INVITE 0, 100 5", ended("stalled", None, None), (0, 0, 100, 0)),
    case("only-100-and-capture-ends", "INVITE 0, 100 5", ended("incomplete", None, None), [None] * 4, 31_000),
    case("redirect-followed", "INVITE 0, 302 20, INVITE 25, 180 200, 200 900",
         ended("answered", 200, 200, srd_status=180, sdt_s=None), (100, 100, 0, None)),
    case("redirect-not-followed", "INVITE 0, 302 20", ended("redirected", 302, None), (None, None, 0, 0)),
    case("resent-once", "INVITE 0, again 500, 200 540",
         ended("answered", 200, 540, srd_status=200, retransmissions=1), (100, 100, 0, None)),
    case("busy", "INVITE 0, 100 5, 486 80", ended("rejected", 486, 80, srd_status=486), (0, 100, 0, 0)),
    case("cancelled", "INVITE 0, 180 100, CANCEL 3000, 200 3010, 487/INVITE 3012",
         ended("cancelled", 487, 100), (0, 0, 0, 0)),
    case("unanswered-and-capture-ends", "INVITE 0, again 500, again 1500",
         ended("incomplete", None, None, retransmissions=2, timeouts=0), [None] * 4, 3000),
    case("timer-b", SEVEN_INVITES, ended("timeout", None, None, retransmissions=6, timeouts=1),
         (0, 0, 100, 0), 40_000),
    case("answer-after-timer-b", SEVEN_INVITES + ", 180 32500, 200 33000",
         {"outcome": "timeout", "srd_ms": None}, (0, 0, 100, 0)),
    case("answer-just-before-timer-b", SEVEN_INVITES + ", 200 31900", ended("answered", 200, 31900),
         (100, 100, 0, None)),
    case("bye-unanswered", "INVITE 0, 200 1000, BYE 11000",
         ended("answered", 200, 1000, sdt_s=42, sdd_ms=None, bye_timed_out=True, bye_status=None),
         (100, 100, 0, 0)),
    case("bye-refused", "INVITE 0, 200 1000, BYE 11000, 481 11010",
         ended("answered", 200, 1000, sdd_ms=None, bye_timed_out=False, bye_status=481), (100, 100, 0, 0)),
    case("bye-resent", "INVITE 0, 200 1000, BYE 11000, again 11500, 200 11520",
         ended("answered", 200, 1000, sdt_s=10, sdd_ms=520, retransmissions=1), (100, 100, 0, 100)),
    case("bye-challenged", "INVITE 0, 200 1000, BYE 11000, 407 11010, BYE 11020, 200 11050",
         ended("answered", 200, 1000, sdt_s=10, sdd_ms=50, bye_status=200), (100, 100, 0, 100)),
    case("ends-on-a-challenge", "INVITE 0, 407 10, INVITE 15, 407 30", ended("auth_failed", 407, None),
         (0, 0, 0, 0)),
    case("challenge-and-capture-ends", "INVITE 0, 407 10", {"outcome": "incomplete"}, [None] * 4, 5000),
    case("any-2xx", "INVITE 0, 100 5, 202 300", ended("answered", 202, 300), (100, 100, 0, None)),
    case("rings-for-ever", "INVITE 0, 180 100", {"outcome": "stalled"}, (0, 0, 100, 0), 200_000),
    case("still-ringing", "INVITE 0, 180 100", {"outcome": "incomplete"}, [None] * 4, 170_000),
    case("long-ringing", "INVITE 0, 180 100, 200 90000", ended("answered", 200, 100, answer_delay_ms=90_000),
         (100, 100, 0, None), 100_000),
    case("answer-after-408", "INVITE 0, 100 5, 408 4000, 200 6000",
         ended("server_error", 408, 4000, late_answer=True), (0, 0, 100, 0)),
]  # fmt: skip


@pytest.mark.parametrize(("script", "end", "row", "ratios"), CALLS)
def test_call(analyze, script, end, row, ratios):
    run = analyze([*Leg().play(script), noise(end)])
    calls = run.summary["calls"]
    assert_has(only(run.calls), **row)
    assert (calls["attempts"], counted(calls["outcomes"])) == (1, {row["outcome"]: 1})
    assert [calls[f"{name}_pct"] for name in ("ser", "seer", "isa", "scr")] == list(ratios)


@pytest.mark.parametrize(
    ("statuses", "outcome", "seer", "isa"),
    [
        ((480, 486, 600, 603), "rejected", 100, 0),
        ((403, 404, 488, 604), "rejected", 0, 0),
        ((408, 500, 503, 504), "server_error", 0, 100),
        ((501, 502), "server_error", 0, 0),
        ((401, 402, 407), "auth_failed", 0, 0),
    ],
)
def test_each_refusal_counts_in_its_own_ratios(analyze, statuses, outcome, seer, isa):
    legs = [Leg(f"c{status}", start=status).play(f"INVITE 0, {status} 50") for status in statuses]
    calls = analyze([*(message for leg in legs for message in leg), noise(60_000)]).summary["calls"]
    assert counted(calls["outcomes"]) == {outcome: len(statuses)}
    assert_has(calls, ser_pct=0, seer_pct=seer, isa_pct=isa)


def test_denominators_and_delay_classes_of_a_mixed_run(analyze):
    run = analyze(
        [
            *Leg("answered").play(ANSWERED),
            *Leg("bye-lost", start=1000).play("INVITE 0, 180 100, 200 1000, BYE 11000"),
            *Leg("busy", start=2000).play("INVITE 0, 180 700, 486 900"),
            *Leg("moved", start=3000).play("INVITE 0, 302 20"),
            *Leg("refused", start=4000).play("INVITE 0, 503 300"),
            *Leg("too-late-to-tell", start=59_000).play("INVITE 0, 100 5"),
        ]
    )
    calls = run.summary["calls"]
    assert_has(calls, 0.01, attempts=6, ser_pct=50, seer_pct=75, isa_pct=20, scr_pct=20)
    assert_has(calls["srd_ms"], count=2, max=100)
    assert_has(calls["failed_srd_ms"], count=2, min=300, max=700)
    assert_has(calls["sdt_s"], count=1, max=5)
    assert_has(calls["failed_sdt_s"], count=1, max=42)
    assert_has(calls["sdd_ms"], count=1, max=10)


def test_sdd_spans_a_503_that_asks_for_a_retry(analyze):
    leg = Leg().play("INVITE 0, 200 1000, BYE 11000")
    leg.respond(11_010, 503, headers=("Retry-After: 1",))
    assert_has(only(analyze(leg.play("BYE 12010, 200 12020")).calls), sdt_s=10, sdd_ms=1020, bye_status=200)


def test_percentiles_are_by_nearest_rank(analyze):
    legs = [Leg(f"c{n}", start=n * 500).play(f"INVITE 0, 200 {n * 10}") for n in range(1, 21)]
    srd = analyze([message for leg in legs for message in leg]).summary["calls"]["srd_ms"]
    assert_has(srd, count=20, mean=105, min=10, p50=100, p95=190, p99=200, p99_99=None, max=200)


@pytest.mark.parametrize(
    ("script", "end", "outcome", "rrd_ms", "ira_pct"),
    [
        ("REGISTER 0, 401 10, REGISTER 12, 200 45", 60_000, "registered", 45, 0),
        ("REGISTER 0, again 500, 200 510", 60_000, "registered", 510, 0),
        ("REGISTER 0, 401 10, REGISTER 12, 401 30", 60_000, "auth_failed", None, 0),
        ("REGISTER 0, 401 10", 5000, "incomplete", None, None),
        ("REGISTER 0, 401 10, REGISTER 12, 403 30", 60_000, "rejected", None, 100),
        ("REGISTER 0, 503 10", 60_000, "server_error", None, 100),
        ("REGISTER 0, again 500", 60_000, "timeout", None, 100),
        ("REGISTER 0, again 500", 3000, "incomplete", None, None),
    ],
)
def test_registration(analyze, script, end, outcome, rrd_ms, ira_pct):
    run = analyze([*Leg().play(script), noise(end)])
    row = only(run.registrations)
    assert_has(row, outcome=outcome, rrd_ms=rrd_ms, challenged="401" in script)
    assert row["retransmissions"] == script.count("again")
    assert_has(run.summary["registrations"], attempts=1, ira_pct=ira_pct)
    assert run.calls.is_empty()


def test_each_refresh_query_and_removal_is_an_attempt(analyze):
    leg = Leg().play("REGISTER 0, 401 10, REGISTER 12, 200 45, REGISTER 20000, 200 20020")
    leg.respond(40_010, 200, leg.request(40_000, "REGISTER", headers=()))
    leg.respond(50_010, 200, leg.request(50_000, "REGISTER", headers=("Contact: *", "Expires: 0")))
    registrations = analyze(leg).registrations
    assert registrations["kind"].to_list() == ["new", "refresh", "query", "remove"]
    assert registrations["rrd_ms"].to_list() == pytest.approx([45, 20, 10, 10])


def test_a_retry_more_than_32_s_after_the_challenged_request_is_a_new_attempt(analyze):
    calls = analyze(Leg().play("INVITE 0, 407 10, INVITE 40000, 180 40100, 200 40200")).calls
    assert calls["outcome"].to_list() == ["auth_failed", "answered"]
    assert calls["srd_ms"].to_list() == pytest.approx([None, 100])


def test_a_redirect_that_changes_call_id_is_two_attempts(analyze):
    first, second = Leg("first").play("INVITE 0, 302 20"), Leg("second", start=25).play(ANSWERED)
    run = analyze([*first, *second, noise(60_000)])
    assert run.calls["outcome"].to_list() == ["redirected", "answered"]
    assert_has(run.summary["calls"], ser_pct=100, scr_pct=50)


def test_t1_moves_the_timeout(analyze):
    traffic = [*Leg().play("INVITE 0"), noise(10_000)]
    assert only(analyze(traffic).calls)["outcome"] == "incomplete"
    assert only(analyze(traffic, t1=100).calls)["outcome"] == "timeout"
