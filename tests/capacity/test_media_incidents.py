"""Media that is disturbed for a moment, beside a relay that is overloaded. Packets are placed one by one."""

from dataclasses import replace
from functools import cache

import pytest
from builder import CALLEE, CALLER, DUT, EPOCH, audio, noise, sdp
from builder.bulk import bulk_frames
from builder.load import leg, paced
from builder.rtp import Rtp
from simulator.verdicts import bracket, near, of_steps

# Steps of 12 s begin at 0, 16 and 32 s. Calls last 3 s, so 6, 12 and 18 are up.
MIDDLE_MS, TOP_MS = 23_300, 39_300


@cache
def healthy(rates=(2, 4, 6), seconds=12, ring_ms=30, packets=150):
    sent = []
    for n, start, _ in paced(rates, seconds, pause=4):
        port = 10_000 + 4 * n
        caller, entry, exit_, callee = CALLER.at(port), DUT.at(port), DUT.at(port + 2), CALLEE.at(port)
        bye = ring_ms + 20 * (packets + 1)
        script = f"INVITE 0, 180 10, 200 {ring_ms}, BYE {bye}, 200 {bye + 6}"
        first = leg(n, start, script, offer=sdp(caller), answer=sdp(entry))
        sent += [*first, *first.onward(call_id=f"b{n}", offer=sdp(exit_), answer=sdp(callee))]
        for src, into, out, dst in [(caller, entry, exit_, callee), (callee, exit_, entry, caller)]:
            spoken = audio(start + ring_ms + 10, src, into, packets, ssrc=port + (src is callee), body=b"")
            sent += spoken + [replace(one, ms=one.ms + 1, src=out, dst=dst) for one in spoken]
    return sent


def relayed(one):
    return isinstance(one, Rtp) and one.src.address == DUT.address


def hole(sent, since, ms):
    return [one for one in sent if not since <= one.ms < since + ms]


def freeze(sent, since, ms):
    """The relay holds its packets back, and then sends them all."""
    return [
        replace(one, ms=since + ms + (one.ms - since) / 1000)
        if since <= one.ms < since + ms and relayed(one)
        else one
        for one in sent
    ]


def drop(sent, since, ms):
    return [one for one in sent if not (since <= one.ms < since + ms and relayed(one))]


def drop_and_renumber(sent, since, ms):
    kept, numbers = [], {}
    for one in drop(sent, since, ms):
        if relayed(one):
            numbers[one.ssrc] = numbers.get(one.ssrc, 0) + 1
            one = replace(one, seq=numbers[one.ssrc])
        kept.append(one)
    return kept


def captured(sent, one_sided=False):
    seen = [one for one in sent if not one_sided or CALLER.address in (one.src.address, one.dst.address)]
    return bulk_frames([*seen, noise(90_000)])


def kinds(run):
    return [one["kind"] for one in run.summary["incidents"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mishap", "since", "ms", "one_sided"),
    [
        (hole, TOP_MS, 100, False),
        (hole, TOP_MS, 1000, False),
        (hole, TOP_MS, 400, True),
        (hole, 39_890, 100, True),
        (freeze, TOP_MS, 300, False),
        (freeze, TOP_MS, 1000, True),
        (drop, TOP_MS, 1000, False),
        (drop, 38_300, 2500, False),
    ],
)
def test_one_bad_moment_in_the_top_step_is_no_limit(analyze, mishap, since, ms, one_sided):
    run = analyze(captured(mishap(healthy(), since, ms), one_sided))
    assert (bracket(run), run.capacity.attributed_to) == (("inconclusive", near(12), None), None)
    assert (run.step(3)["judgement"], run.step(3)["doubt"], kinds(run)) == ("unsure", "incident", ["media"])
    assert "gaps or loss for a moment" in run.summary["verdict"]["headline"]
    (incident,) = run.summary["incidents"]
    assert (incident["start"] - EPOCH, incident["end"] - EPOCH) == pytest.approx(
        (since / 1000, (since + ms) / 1000), abs=2
    )


@pytest.mark.slow
@pytest.mark.parametrize("one_sided", [True, False])
def test_a_hole_in_a_middle_step_does_not_lower_the_load_held(analyze, one_sided):
    run = analyze(captured(hole(healthy(), MIDDLE_MS, 1000), one_sided))
    assert of_steps(run, "judgement") == ["passed", "unsure", "passed"]
    assert bracket(run) == ("inconclusive", near(18), None)


@pytest.mark.slow
def test_a_relay_that_drops_once_and_numbers_anew_has_no_limit(analyze):
    run = analyze(captured(drop_and_renumber(healthy((5, 8)), MIDDLE_MS, 900)))
    assert (bracket(run), kinds(run)) == (("inconclusive", near(15), None), ["media"])


@pytest.mark.slow
def test_limits_on_other_figures_are_not_broken_by_a_hole(analyze):
    limits = {"mos": 4.3, "max_delta_max_ms": 100}
    run = analyze(captured(hole(healthy(), TOP_MS, 900)), limits=limits)
    assert bracket(run) == ("inconclusive", near(12), None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("freezes", "expected", "incidents"),
    [
        (range(32_300, 44_000, 1000), ("found", near(12), near(18)), 0),
        (range(39_300, 44_000, 1000), ("found", near(12), near(18)), 0),
        ([36_300, 39_300, 42_300], ("found", near(12), near(18)), 0),
        ([36_300, 41_300], ("inconclusive", near(12), None), 2),
    ],
    ids=["throughout", "second half", "three", "two"],
)
def test_a_relay_that_freezes_again_and_again_has_a_limit(analyze, freezes, expected, incidents):
    sent = healthy()
    for since in freezes:
        sent = freeze(sent, since, 200)
    run = analyze(captured(sent))
    assert (bracket(run), kinds(run)) == (expected, ["media"] * incidents)


@pytest.mark.slow
def test_a_hole_neither_excuses_an_overloaded_relay_nor_shifts_the_blame(analyze):
    """The relay loses one packet in 20 of the top step."""
    sent = [one for one in healthy() if not (relayed(one) and one.ms > 32_000 and one.seq % 20 == 7)]
    run = analyze(captured(hole(sent, TOP_MS, 1000)))
    assert (bracket(run), run.capacity.attributed_to) == (("found", near(12), near(18)), "dut")
    assert (list(run.capacity.limited_by), kinds(run)) == (["loss"], [])
