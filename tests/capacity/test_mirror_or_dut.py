"""A mirror port that loses packets, beside a DUT that does. Messages and packets are placed one by one."""

import itertools
import random
from dataclasses import replace

import pytest
from builder import CALLEE, CALLER, DUT, audio, noise, sdp
from builder.bulk import bulk_frames
from builder.load import call, flat, leg, paced
from builder.rtp import Rtp, receiver_report
from builder.running import warnings
from builder.sip import Leg
from simulator.verdicts import bracket, near, of_steps

TOP_STEP_MS = 8000


def relayed_calls(relay_loss=0, caller_loss=0, witness=None, freeze_ms=0):
    """Calls of 2 s at 3 and then 8 a second. The losses and the freeze are real, and in the second step."""
    sent, chance = [], random.Random(1)

    def kept(packets, loss):
        return [one for one in packets if one.ms < TOP_STEP_MS or chance.random() >= loss]

    def relayed(packets, src, dst):
        going = [replace(one, ms=one.ms + 1, src=src, dst=dst) for one in kept(packets, relay_loss)]
        thawed = [max(one.ms, one.ms // 1000 * 1000 + freeze_ms * (one.ms > TOP_STEP_MS)) for one in going]
        return [replace(one, ms=ms) for one, ms in zip(going, thawed, strict=True)]

    for n, start, _ in paced([3, 8], 5, pause=3):
        port = 10_000 + 4 * n
        caller, entry, exit_, callee = CALLER.at(port), DUT.at(port), DUT.at(port + 2), CALLEE.at(port)
        first = leg(
            n, start, "INVITE 0, 180 10, 200 30, BYE 2050, 200 2056", offer=sdp(caller), answer=sdp(entry)
        )
        sent += [*first, *first.onward(call_id=f"b{n}", offer=sdp(exit_), answer=sdp(callee))]
        spoken = kept(audio(start + 40, caller, entry, 100, ssrc=port, body=b""), caller_loss)
        heard = relayed(spoken, exit_, callee)
        reply = audio(start + 42, callee, exit_, 100, ssrc=port + 1, body=b"")
        if witness == "echo":
            reply = [replace(one, ms=one.ms + 1, src=callee, dst=exit_) for one in heard]
        back = relayed(reply, entry, caller)
        sent += spoken + heard + reply + back
        for packets in (heard, back) if witness == "rtcp" else ():
            last, lost = packets[-1], packets[-1].seq - packets[0].seq + 1 - len(packets)
            ends = (end.at(end.port + 1) for end in (last.dst, last.src))
            sent.append(receiver_report(last.ms - 1, *ends, ssrc=7, about=last.ssrc, lost=lost))
    return sent


def mirrored(sent, loss=0.06, both_ways=False, sip=False, burst=1):
    """In the second step the mirror loses packets that leave the DUT, `burst` of a stream at a time."""
    chance, seen, left, messages = random.Random(2), [], 0, itertools.count(1)
    for one in sent:
        if one.ms < TOP_STEP_MS or not (both_ways or one.src.address == DUT.address):
            lost = False
        elif isinstance(one, Rtp):
            left = left or burst * (chance.random() < loss / burst)
            lost, left = left > 0, max(left - 1, 0)
        else:  # evenly, since there are too few for chance to give the share
            lost = sip and next(messages) % round(1 / loss) == 0
        seen += [one] * (not lost)
    return bulk_frames([*seen, noise(90_000)])


@pytest.mark.parametrize(
    ("witness", "mirror"),
    [
        ("rtcp", {}),
        ("echo", {}),
        (None, {"sip": True}),
        (None, {"both_ways": True}),
        ("rtcp", {"burst": 6}),
        ("rtcp", {"both_ways": True}),
        ("echo", {"both_ways": True}),
    ],
    ids=str,
)
@pytest.mark.mostly_slow
def test_packets_that_the_capture_is_shown_to_lose_are_nobodys_limit(analyze, witness, mirror):
    run = analyze(mirrored(relayed_calls(witness=witness), **mirror))
    assert (bracket(run), run.capacity.attributed_to) == (("inconclusive", near(6, 0.05), None), None)
    assert run.step(2)["doubt"] == "capture_loss"
    assert "mirror" in warnings(run)["mirror_suspected"]


@pytest.mark.slow
@pytest.mark.parametrize(("real", "mirror_loss"), [(0, 0.06), (0.06, 0)], ids=["mirror", "relay"])
def test_where_nothing_can_tell_the_mirror_is_named_as_a_suspect(analyze, real, mirror_loss):
    run = analyze(mirrored(relayed_calls(relay_loss=real), mirror_loss))
    assert (run.capacity.status, run.capacity.attributed_to) == ("found", "dut")
    assert "mirror" in warnings(run)["mirror_suspected"]


@pytest.mark.parametrize(
    ("real", "party"),
    [
        ({"relay_loss": 0.06, "witness": "rtcp"}, "dut"),
        ({"relay_loss": 0.06, "witness": "echo"}, "dut"),
        ({"caller_loss": 0.06, "witness": "rtcp"}, "generator"),
    ],
    ids=str,
)
@pytest.mark.mostly_slow
def test_loss_that_the_far_end_confirms_stands(analyze, real, party):
    run = analyze(mirrored(relayed_calls(**real), 0))
    assert (of_steps(run, "passed"), run.capacity.attributed_to) == ([True, False], party)
    assert "mirror_suspected" not in warnings(run)


@pytest.mark.parametrize(
    ("real", "criterion"), [({"relay_loss": 0.2}, "loss"), ({"freeze_ms": 300}, "max_delta")], ids=str
)
@pytest.mark.mostly_slow
def test_a_lossy_mirror_excuses_no_more_than_it_can_explain(analyze, real, criterion):
    run = analyze(mirrored(relayed_calls(witness="rtcp", **real), 0.03, both_ways=True, sip=True))
    assert (run.capacity.status, run.capacity.attributed_to) == ("found", "dut")
    assert criterion in run.capacity.limited_by


def bridged(number, start, ms, by):
    """A call through a B2BUA, which the `caller`, the `callee` or the `dut` ends after `ms`."""
    first = leg(number, start, "INVITE 0, 180 10, 200 20")
    onward = Leg(f"b{number}", DUT, CALLEE, start=start, caller=first.caller, callee=first.callee)
    onward.play("INVITE 2, 180 9, 200 19")
    for one, at, by_callee in (
        (first, ms, by != "caller"),
        (onward, ms + (-1 if by == "callee" else 1), by == "callee"),
    ):
        one.respond(at + 3, 200, one.request(at, "BYE", by_callee=by_callee))
    return [*first, *onward]


def lossy(sent, share):
    chance = random.Random(3)
    return bulk_frames([*(one for one in sent if chance.random() >= share), noise(90_000)])


def test_a_mirror_that_loses_a_little_does_not_excuse_calls_that_the_dut_drops(analyze):
    """All other calls last 2 s, so no lost BYE can explain one that ends after half a second."""
    calls = [
        bridged(n, start, *((500, "dut") if step and n % 25 == 0 else (2000, "caller")))
        for n, start, step in paced([15, 30], 10, pause=3)
    ]
    run = analyze(lossy([one for call in calls for one in call], 0.01))
    assert "capture_drops" in warnings(run)
    assert bracket(run) == ("found", near(15, 0.04), near(30, 0.04))


def test_an_answer_to_a_bye_that_the_mirror_may_have_lost_is_no_failure(analyze):
    """Over UDP the caller would have sent its BYE again."""
    scripts = {True: "INVITE 0, 200 20, BYE 500", False: "INVITE 0, 200 20, BYE 500, 200 505"}
    run = analyze(flat(leg(n, start, scripts[step and n % 30 == 0]) for n, start, step in paced([10, 20])))
    assert bracket(run) == ("inconclusive", near(10), None)


def test_a_callees_bye_that_the_mirror_lost_is_no_dropped_call(analyze):
    calls = [
        bridged(n, start, 300 + n % 7 * 400, "callee" if n % 2 else "caller")
        for n, start, _ in paced([15, 30], 10, pause=3)
    ]
    run = analyze(lossy([one for call in calls for one in call], 0.03))
    assert bracket(run) == ("not_reached", near(30, 0.05), None)


@pytest.mark.parametrize(
    "script", ["INVITE 0", "INVITE 0, 100 1", "INVITE 0, 180 5, 200 25, BYE 525"], ids=["all", "200", "BYE"]
)
def test_a_little_mirror_loss_does_not_make_a_dut_pass_that_leaves_calls_unanswered(analyze, script):
    """The DUT ignores one call in 20 of the second step, and the mirror loses one packet in 100."""
    calls = flat(
        leg(n, start, script) if step and n % 20 == 0 else call(n, start)
        for n, start, step in paced([15, 30], 10)
    )
    run = analyze(lossy(calls, 0.01))
    assert (run.capacity.load, run.step(2)["judgement"] in ("unsure", "failed")) == (near(15, 0.04), True)


@pytest.mark.parametrize("witness", [None, "rtcp"])
@pytest.mark.mostly_slow
def test_nor_one_whose_relay_loses_twice_as_much_where_one_side_is_captured(analyze, witness):
    sent = relayed_calls(relay_loss=0.06, witness=witness)
    near_side = [one for one in sent if CALLER.address in (one.src.address, one.dst.address)]
    run = analyze(mirrored(near_side, 0.03, both_ways=True, sip=True))
    assert (bracket(run), run.step(2)["doubt"]) == (("inconclusive", near(6, 0.05), None), "capture_loss")


def test_calls_whose_answer_and_ack_fell_in_one_hole_of_the_capture_are_no_failures(analyze):
    calls = flat(call(n, start, answer=200, hold=2000) for n, start, _ in paced([15, 30], 10))
    run = analyze([one for one in calls if not 15_000 < one.ms < 15_300])
    assert bracket(run) == ("not_reached", near(30), None)
