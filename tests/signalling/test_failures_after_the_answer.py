"""Staircases in which every call is answered or retried, and the top step fails all the same."""

from dataclasses import replace

import pytest
from builder import CALLEE, CALLER, DUT, Endpoint, Leg, Tcp, audio, noise, over_tcp, sdp
from builder.bulk import bulk_frames

RATES, STEP_MS = (4, 8, 12), 6000
CALL = "INVITE 0, 180 10, 200 20, BYE 3020, 200 3024"
RESENDS_MS = [500, 1500, *range(3500, 32_000, 4000)]
RELAYED = [(CALLER, 10000), (DUT, 20000), (DUT, 30000), (CALLEE, 40000)]


def staircase(call, rates=RATES):
    """`call` gives the traffic of one leg, and is told whether it is one of the top step's bad half."""
    starts = [
        (step, 10_000 * step + 1000 * n / rate)
        for step, rate in enumerate(rates)
        for n in range(rate * STEP_MS // 1000)
    ]
    return [
        item
        for n, (step, start) in enumerate(starts)
        for item in call(Leg(f"c{n}", start=start, callee=f"555{n:04}"), n, step == 2 and n % 2 == 0)
    ]


def verdict(run):
    capacity = run.summary["capacity"]
    return [step["passed"] for step in run.summary["steps"]], capacity["attributed_to"]


def out_leg(leg):
    return Leg(f"out-{leg.call_id}", DUT, CALLEE, start=leg.start, callee=leg.callee).play(
        "INVITE 2, 180 9, 200 19"
    )


def hang_up(leg, ms, by_callee):
    leg.respond(ms + 1, 200, leg.request(ms, "BYE", by_callee=by_callee))
    return leg.messages


def bridged(leg, ms, by):
    onward = out_leg(leg)
    leg.play("INVITE 0, 180 10, 200 20")
    return hang_up(leg, ms + (by == "callee"), by != "caller") + hang_up(onward, ms + 0.5, by == "callee")


def dropped(leg, _, bad):
    return bridged(leg, 500, "dut") if bad else bridged(leg, 3020, "caller")


def dropped_for_the_caller(leg, _, bad):
    if not bad:
        return bridged(leg, 3020, "caller")
    return [*hang_up(leg.play("INVITE 0, 180 10, 200 20"), 500, True), *out_leg(leg)]


def dropped_for_the_callee(leg, _, bad):
    onward = hang_up(out_leg(leg), 500 if bad else 3020.5, False)
    return [*hang_up(leg.play("INVITE 0, 180 10, 200 20"), 3020, False), *onward]


def ack_not_passed_on(leg, _, bad):
    onward = out_leg(leg)
    if bad:
        answer, _ = onward.messages[2], onward.messages.pop()
        for ms in RESENDS_MS[:3]:
            onward.resend(ms + 19, answer)
    return [*hang_up(leg.play("INVITE 0, 180 10, 200 20"), 4000, False), *hang_up(onward, 4000.5, False)]


def dropped_seen_from_one_side(leg, _, bad):
    return hang_up(leg.play("INVITE 0, 200 20"), 500 if bad else 3020, bad)


def ack_ignored(leg, _, bad):
    if not bad:
        return bridged(leg, 3020, "caller")
    answer = leg.play("INVITE 0, 180 10, 200 20").messages[2]
    for ms in RESENDS_MS:
        leg.ack(ms + 21, leg.resend(ms + 20, answer))
    return [*hang_up(leg, 32_020, True), *out_leg(leg)]


def hold(ending, by_callee=False):
    def call(leg, _, bad):
        onward = out_leg(leg)
        leg.play(f"INVITE 0, 180 10, 200 20, INVITE 500{ending if bad else ', 200 510'}")
        if by_callee:
            onward.play(f"INVITE 502{ending.replace('510', '509') if bad else ', 200 509'}")
        return [*leg, *onward]

    return call


def failed_over(leg, _, bad):
    if not bad:
        return leg.play(CALL)
    again = Leg(leg.call_id, CALLER, Endpoint("192.0.2.2", 5060), start=leg.start + 5, callee=leg.callee)
    again.caller_tag = leg.caller_tag
    return [*leg.play("INVITE 0, 503 2"), *again.play(CALL)]


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("call", "party", "reason"),
    [
        (dropped, "dut", "36 of 72 calls were hung up by the DUT"),
        (dropped_for_the_caller, "dut", "36 of 72 calls were hung up by the DUT"),
        (dropped_for_the_callee, "dut", "36 of 72 calls were hung up by the DUT"),
        (ack_not_passed_on, "dut", "36 of 72 calls never had their ACK accepted"),
        (dropped_seen_from_one_side, "unknown", "hung up 3"),
        (ack_ignored, "dut", "36 of 72 calls never had their ACK accepted"),
        (hold(", 500 510"), "dut", "36 of 72 calls had a re-INVITE"),
        (hold(""), "dut", "36 of 72 calls had a re-INVITE"),
        (hold(", 100 510"), "dut", "36 of 72 calls had a re-INVITE"),
        (hold(", 500 510", by_callee=True), "callee", "36 of 72 calls had a re-INVITE"),
        (failed_over, "unknown", "36 of 72 attempts failed at one node"),
    ],
)
def test_the_top_step_fails(analyze, call, party, reason):
    run = analyze(bulk_frames([*staircase(call), noise(70_000)]))
    assert run.summary["calls"]["ser_pct"] == 100
    assert verdict(run) == ([True, True, False], party)
    assert reason in run.summary["steps"][2]["reason"]


@pytest.mark.parametrize(
    "call",
    [
        pytest.param(lambda leg, n, bad: bridged(leg, 3020, "dut"), id="the-dut-ends-every-call"),
        pytest.param(
            lambda leg, n, bad: bridged(leg, 500 if bad else 3020, "callee"), id="the-callee-hangs-up"
        ),
        pytest.param(
            lambda leg, n, bad: dropped_seen_from_one_side(leg, n, n % 2 == 0), id="either-end-by-script"
        ),
        pytest.param(
            lambda leg, n, bad: hang_up(leg.play("INVITE 0, 200 20"), 300 + n % 7 * 400, True), id="an-ivr"
        ),
        pytest.param(hold(", 488 510"), id="a-declined-hold"),
    ],
)
def test_every_step_passes(analyze, call):
    assert verdict(analyze(bulk_frames([*staircase(call), noise(70_000)]))) == ([True] * 3, None)


def test_a_failover_counts_only_against_the_server_that_failed(analyze):
    def call(leg, n, bad):
        if bad:
            return failed_over(leg, n, bad)
        leg.dst = Endpoint("192.0.2.2", 5060)
        return leg.play(CALL)

    assert verdict(analyze(bulk_frames(staircase(call)), dut="192.0.2.2"))[0] == [True] * 3


def connection(refusal):
    def call(leg, n, bad):
        client = CALLER.at(30000 + n)
        if not bad:
            return over_tcp(
                replace(m, **{"dst" if m.status else "src": client}) for m in leg.play("INVITE 0, 486 5")
            )
        tcp = Tcp(client, DUT)
        opened, reset = tcp.handshake(leg.start), tcp.segment(leg.start + 1, DUT, 0, flags="RA")
        again = replace(opened[0], ms=leg.start + 1000)
        return {"reset": [opened[0], reset], "silence": [opened[0], again], "closed": [*opened, reset]}[
            refusal
        ]

    return call


@pytest.mark.slow
@pytest.mark.parametrize("refusal", ["reset", "silence", "closed"])
def test_a_connection_that_fails_is_offered_load(analyze, refusal):
    run = analyze([*staircase(connection(refusal)), noise(70_000)], limits={"failure_pct": 20})
    top = run.summary["steps"][2]
    assert (top["load"], top["attempts"], top["failed"], top["passed"]) == (
        pytest.approx(12, rel=0.01),
        72,
        36,
        False,
    )


def test_a_dut_that_takes_no_connection_at_all(analyze):
    summary = analyze(staircase(lambda leg, n, _: connection("reset")(leg, n, True), rates=[8])).summary
    assert ([step["failed"] for step in summary["steps"]], summary["dut"]) == ([48], [str(DUT)])


def test_a_caller_that_falls_back_to_udp_has_lost_nothing(analyze):
    def call(leg, n, _):
        return [*connection("reset")(leg, n, True), *leg.play("INVITE 2, 200 20")]

    assert [step["failed"] for step in analyze(staircase(call, rates=[8])).summary["steps"]] == [0]


@pytest.mark.slow
@pytest.mark.parametrize(("always", "passed"), [(False, [True, True, False]), (True, [True] * 3)])
def test_audio_that_stops_in_mid_call_unless_it_always_does(analyze, always, passed):
    def call(leg, n, bad):
        near, far = CALLER.at(10000 + 2 * n), DUT.at(20000 + 2 * n)
        leg.offer, leg.answer = sdp(near), sdp(far)
        leg.play("INVITE 0, 200 20, BYE 2020, 200 2021")
        back = audio(leg.start + 30, far, near, 25 if bad or always else 100, body=b"")
        return [*leg, *audio(leg.start + 30, near, far, 100, body=b""), *back]

    assert verdict(analyze(bulk_frames(staircase(call))))[0] == passed


@pytest.mark.slow
def test_a_relay_that_stops_a_second_and_a_half_before_its_source(analyze):
    def call(leg, n, bad):
        near, entry, exit_, far = (end.at(port + 2 * n) for end, port in RELAYED)
        leg.offer, leg.answer = sdp(near), sdp(entry)
        onward = Leg(f"out-{leg.call_id}", DUT, CALLEE, start=leg.start, callee=leg.callee)
        onward.offer, onward.answer = sdp(exit_), sdp(far)
        leg.play("INVITE 0, 200 20, BYE 2540, 200 2544")
        onward.play("INVITE 2, 200 19, BYE 2541, 200 2543")
        paths = [(near, entry), (exit_, far), (far, exit_), (entry, near)]
        streams = [
            audio(leg.start + 30 + i % 2, *path, 50 if bad and i % 2 else 125, body=b"")
            for i, path in enumerate(paths)
        ]
        return [*leg, *onward, *(packet for stream in streams for packet in stream)]

    assert verdict(analyze(bulk_frames(staircase(call)))) == ([True, True, False], "dut")
