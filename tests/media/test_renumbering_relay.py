"""A relay that drops packets and numbers the rest anew, beside senders whose pauses are silence."""

import random
from dataclasses import replace

import pytest
from builder import CALLEE, CALLER, DUT, audio, noise, sdp
from builder.bulk import bulk_frames
from builder.load import leg, paced

pytestmark = pytest.mark.slow
CALL = "INVITE 0, 180 10, 200 30, {}BYE 4050, 200 4056"


def whole(packets, _):
    return packets


def one_gap(packets, _):
    return packets[:80] + packets[120:]


def marked_gap(packets, _):
    return [*packets[:80], replace(packets[120], marker=True), *packets[121:]]


def scattered(packets, chance):
    return [one for one in packets if chance.random() > 0.05]


def every_third(packets, _):
    return [one for n, one in enumerate(packets) if n % 3]


def scattered_and_late(packets, chance):
    """Its longest gap is a delay, and no pause."""
    kept = [one for n, one in enumerate(packets) if n % 20 != 10]
    return [replace(one, ms=max(one.ms, kept[60].ms + 40)) if n >= 60 else one for n, one in enumerate(kept)]


def talkspurts(packets, chance):
    start, length = chance.randrange(20, 60), chance.randrange(10, 50)
    return packets[:start] + packets[start + length :]


def doubled_interval(packets, _):
    return packets[::2]


def renumbered(packets):
    return [replace(one, seq=6000 + n) for n, one in enumerate(packets)]


def staircase(top, usual=whole, source=whole, *, codec=0, rates=(2, 4, 6), one_sided=False, hold=False):
    """The relay treats each stream as `usual`, and in the last step as `top` too."""
    sent, chance = [], random.Random(1)
    for n, start, step in paced(rates, 8, pause=6):
        port = 10_000 + 4 * n
        near, entry, exit_, far = CALLER.at(port), DUT.at(port), DUT.at(port + 2), CALLEE.at(port)
        script = CALL.format("INVITE 1600, 200 1610, INVITE 2400, 200 2410, " * hold)
        first = leg(n, start, script, offer=sdp(near, "0"), answer=sdp(entry, "0"))
        sent += first
        if not one_sided:
            sent += first.onward(call_id=f"b{n}", offer=sdp(exit_, str(codec)), answer=sdp(far, str(codec)))
        for ends, types in [((near, entry, exit_, far), (0, codec)), ((far, exit_, entry, near), (codec, 0))]:
            spoken = audio(start + 40, *ends[:2], 200, ssrc=ends[0].port, payload_type=types[0], body=b"")
            coming = renumbered(source(spoken, chance))
            going = usual(coming, chance)
            going = renumbered(top(going, chance) if step == len(rates) - 1 else going)
            going = [
                replace(one, ms=one.ms + 7, src=ends[2], dst=ends[3], payload_type=types[1]) for one in going
            ]
            sent += [one for one in coming + going if not one_sided or near in (one.src, one.dst)]
    return bulk_frames([*sent, noise(90_000)])


def judgements(run):
    return [step["judgement"] for step in run.summary["steps"]]


@pytest.mark.parametrize(
    ("top", "options"),
    [
        (one_gap, {}),
        (marked_gap, {}),
        (scattered, {}),
        (every_third, {}),
        (scattered_and_late, {}),
        (one_gap, {"source": talkspurts}),
        (one_gap, {"codec": 8}),
        (scattered, {"usual": doubled_interval}),
        (one_gap, {"rates": [6]}),
    ],
)
def test_what_the_source_sent_and_the_relay_did_not_is_loss(analyze, top, options):
    run = analyze(staircase(top, **options))
    *lighter, last = judgements(run)
    assert (set(lighter) - {"passed"}, last) == (set(), "failed")
    assert "loss" in run.summary["steps"][-1]["failed_criteria"]
    assert run.capacity.attributed_to == "dut"


def test_the_gap_is_the_relays_delay(analyze):
    """Forty packets of 20 ms are missing, of each 200."""
    top = analyze(staircase(one_gap)).summary["steps"][-1]["media"]
    assert top["sent_max_delta_p95_ms"] == pytest.approx(820, abs=0.01)
    assert top["dut_loss_pct"] == pytest.approx(20, abs=3)


@pytest.mark.parametrize(
    "options",
    [
        {"source": talkspurts},
        {"source": talkspurts, "usual": doubled_interval},
        {"usual": talkspurts, "codec": 18},
        {"usual": one_gap, "hold": True},
        {"source": talkspurts, "one_sided": True},
    ],
    ids=["source's silence", "longer packets", "transcoder's own silence", "hold", "source not seen"],
)
def test_silence_at_every_load_is_no_loss(analyze, options):
    run = analyze(staircase(whole, **options))
    assert judgements(run) == ["passed"] * 3
    assert [step["media"]["dut_loss_pct"] for step in run.summary["steps"]] == [0] * 3


def test_without_the_source_pauses_that_come_with_load_leave_the_step_open(analyze):
    run = analyze(staircase(one_gap, one_sided=True))
    assert (judgements(run), run.capacity.status) == (["passed", "passed", "unsure"], "inconclusive")
    assert "Capture both sides" in run.summary["verdict"]["headline"]
