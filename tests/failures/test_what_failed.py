"""What failed, who said so or stayed silent, and at which node."""

import pytest
from builder import CALLEE, DUT, EPOCH, Endpoint, pcap
from builder.load import NODES, call, flat, leg, paced, through_cluster
from builder.network import in_time_order
from builder.running import assert_has, cli, only
from simulator.verdicts import near

import sipcap

OTHER_CALLEE = Endpoint("192.0.2.21", 5060)
GOOD, BAD = 60, 120  # The calls of the first step and of the second.


def troubled(number, start):
    """In every ten calls: one that each party refuses, one whose BYE the callee ignores, and one lost."""
    match number % 10:
        case 1:
            return [leg(number, start, "INVITE 0, 503 3")]
        case 2:
            first = leg(number, start, "INVITE 0, 500 9")
            return [first, first.onward()]
        case 3:
            first = leg(number, start, "INVITE 0, 180 5, 200 25, BYE 500")
            return [first.onward(), first.play("408 30500")]
        case 4:
            return [leg(number, start, "INVITE 0, again 500, again 1500")]
    return [first := call(number, start), first.onward()]


def two_steps():
    sound = lambda number, start: [first := call(number, start), first.onward()]  # noqa: E731
    plan = paced([10, 20], pause=4)
    return flat(one for number, start, step in plan for one in (troubled if step else sound)(number, start))


def frame_of(traffic, **fields):
    ordered = in_time_order(traffic)
    return 1 + next(
        i for i, sent in enumerate(ordered) if all(getattr(sent, k, None) == v for k, v in fields.items())
    )


def test_each_kind_of_failure_has_its_row_with_the_failure_itself(analyze):
    traffic = two_steps()
    run = analyze(traffic)
    rows = {(row["method"], row["status"]): row for row in run.summary["failures"]}
    # The second step begins at 10 s, with a call every 50 ms.
    expected = {
        ("INVITE", 503): (DUT, 10.053, {"status": 503}),
        ("INVITE", 500): (CALLEE, 10.109, {"status": 500, "src": DUT}),
        ("BYE", 408): (DUT, 40.65, {"status": 408}),
        ("INVITE", None): (DUT, 42.2, {"call_id": "c64"}),
    }
    assert rows.keys() == expected.keys()
    for kind, (sender, time, first) in expected.items():
        frame = frame_of(traffic, **first)
        assert_has(
            rows[kind], step=2, count=12, sender=str(sender), first_time=EPOCH + time, first_frame=frame
        )
    assert (rows["BYE", 408]["unanswered_beyond"], str(CALLEE) in rows["BYE", 408]["what"]) == (12, True)
    assert run.failures.height == 4


@pytest.mark.slow
def test_failed_means_one_thing_everywhere(save):
    path = save(two_steps())
    run = sipcap.analyze(path)
    step = run.step(load=20)
    assert (step["failed"], step["failed_byes"]) == (36, 12)
    assert run.calls["failed"].sum() == run.failures["count"].sum() == 48
    screen = " ".join(cli("analyze", path).stdout.split())
    assert "2 20 120 36 12 " in screen and "36 of 120 set-ups failed" in screen
    assert "12 of 120 hang-ups failed" in screen and "12 BYEs: The DUT answered 408" in screen
    assert "but hanging up failed: the bye got 408" in " ".join(
        cli("show", path, "--call", "c63").stdout.lower().split()
    )


def test_a_408_after_the_callee_had_answered(analyze):
    def late(number, start):
        first = leg(number, start, "INVITE 0")
        onward = first.onward()
        onward.respond(start + 10, 200, onward.latest())
        return [first.play("100 1, 408 20000"), onward]

    run = analyze(flat(one for number, start, _ in paced([10]) for one in late(number, start)))
    assert_has(
        only(run.failures), status=408, sender=str(DUT), count=60, accepted_beyond=60, unanswered_beyond=0
    )


def test_a_steady_share_of_busy_callees_is_no_failure(analyze):
    plan = paced([10, 20])
    run = analyze(
        flat(leg(n, start, "INVITE 0, 486 5") if n % 5 == 0 else call(n, start) for n, start, _ in plan)
    )
    assert (run.summary["failures"], run.calls["failed"].any()) == ([], False)


def test_each_node_has_its_share_its_own_time_and_its_own_limit(analyze):
    def node_ms(number, step):
        return 0 if number % 3 != 1 else 900 if step == 2 else 50

    plan = paced([9, 18, 27])
    run = analyze(flat(one for n, start, step in plan for one in through_cluster(n, start, node_ms(n, step))))
    weak = only(run.nodes, address=str(NODES[1]), step=2)
    assert_has(
        weak, role="dut", attempts=36, share_pct=100 / 3, failed=0, delay_p50_ms=52, judgement="passed"
    )
    limits = {
        node["address"]: (node["status"], node["load"], node["next_load"]) for node in run.summary["nodes"]
    }
    assert limits == {
        str(DUT): ("not_reached", near(27), None),
        str(NODES[0]): ("not_reached", near(9), None),
        str(NODES[1]): ("found", near(6), near(9)),
        str(NODES[2]): ("not_reached", near(9), None),
        str(CALLEE): ("not_reached", near(27), None),
    }
    said = " ".join(run.summary["verdict"]["nodes"])
    assert (
        f"{NODES[1]} gave out first" in said
        and f"{NODES[1]} takes 50 ms longer" in said
        and "uneven" not in said
    )
    hops = run.legs.filter(call_id="c1")
    assert hops["receiver_delay_ms"].to_list() == pytest.approx([2, 52, 4], abs=0.01)
    assert only(run.calls, call_id="c1")["node"] == str(NODES[1])


def test_an_uneven_balance(analyze):
    run = analyze(
        flat(
            one
            for n, start, _ in paced([20, 40])
            for one in through_cluster(n, start, node=NODES[n % 4 == 0])
        )
    )
    assert run.summary["verdict"]["nodes"] == [
        f"The load is uneven: {NODES[0]} gets 3.0 times as much as {NODES[1]}."
    ]


def test_the_callee_that_fails_has_the_failures(analyze):
    def legs(number, start, step):
        fails = step and number % 2
        first = leg(number, start, "INVITE 0, 500 9") if fails else call(number, start)
        return [first, first.onward(OTHER_CALLEE if number % 2 else CALLEE)]

    run = analyze(flat(one for planned in paced([10, 20]) for one in legs(*planned)))
    failed = {node["address"]: (node["failed"], node["status"]) for node in run.summary["nodes"]}
    assert failed == {
        str(DUT): (0, "not_reached"),
        str(CALLEE): (0, "not_reached"),
        str(OTHER_CALLEE): (60, "found"),
    }


def admitted(plan, has_room):
    open_until = []
    for number, start, _ in plan:
        open_until = [end for end in open_until if end > start]
        if has_room(start, len(open_until)):
            open_until.append(start + 2031)
            yield call(number, start, hold=2000)
        else:
            yield leg(number, start, "INVITE 0, 503 3")


def test_refusals_at_a_fixed_number_of_open_calls(analyze):
    run = analyze(flat(admitted(paced([10, 20, 30], 10), lambda _, open_calls: open_calls < 50)))
    assert (run.capacity.load, run.capacity.open_call_limit) == (near(20), 50)
    assert "whenever 50 are open" in run.summary["verdict"]["nodes"][0]


def test_a_rate_limiter_is_no_limit_on_open_calls(analyze):
    booked = [0]

    def has_token(now, _):
        """25 a second, with a burst of a quarter of a second."""
        if accepts := booked[0] - now <= 250:
            booked[0] = max(booked[0], now) + 40
        return accepts

    run = analyze(flat(admitted(paced([10, 20, 30], 10), has_token)))
    assert (run.capacity.status, run.capacity.open_call_limit) == ("found", None)


def test_each_step_has_its_messages_and_bits(analyze):
    legs = [leg(1000 + number, start, "MESSAGE 0, 200 5") for number, start, _ in paced([10, 20])]
    steps = analyze(flat(legs)).summary["steps"]
    assert [step["messages_per_s"] for step in steps] == [20, 40]
    wire_bytes = len(pcap(legs[0])) - 24 - 2 * 16
    assert [step["bits_per_s"] for step in steps] == near([8 * 10 * wire_bytes, 8 * 20 * wire_bytes], 0.02)


def test_a_dut_that_falls_silent_has_crashed(analyze):
    plan = paced([10, 20], 10)
    silent = "INVITE 0, again 500, again 1500"
    run = analyze(
        flat(call(n, start, hold=10) if start < 14_000 else leg(n, start, silent) for n, start, _ in plan)
    )
    assert (run.capacity.status, run.capacity.load) == ("inconclusive", near(10))
    assert_has(run.summary["incidents"][0], start=EPOCH + 14, end=None, attempts_lost=120, node=str(DUT))
    assert "stopped answering at" in run.summary["verdict"]["headline"]
