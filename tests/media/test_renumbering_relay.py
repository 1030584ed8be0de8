"""A relay that drops packets and numbers the rest anew, beside senders whose pauses are silence."""

import random
from dataclasses import replace

import pytest
from builder import CALLEE, CALLER, DUT, audio, noise, sdp
from builder.bulk import bulk_frames
from builder.load import leg, paced
from builder.running import warnings

pytestmark = pytest.mark.slow
CALL = "INVITE 0, 180 10, 200 30, {}BYE 4050, 200 4056"
EVENTS = "a=rtpmap:101 telephone-event/8000"
FORMATS = ("0 101", EVENTS)


def whole(packets, _):
    return packets


def one_gap(packets, _):
    return packets[:80] + packets[120:]


def marked_gap(packets, _):
    return [*packets[:80], replace(packets[120], marker=True), *packets[121:]]


def scattered(packets, chance):
    return [one for one in packets if chance.random() > 0.05]


def few(packets, _):
    """Four in a stream, which is less than can be in transit around a pause."""
    return [one for n, one in enumerate(packets) if n not in (70, 80, 90, 100)]


def heavy(packets, chance):
    return [one for one in packets if chance.random() > 0.3]


def longer_from_halfway(packets, _):
    return packets[:100] + packets[100::2]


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
    sent, chance, onward = [], random.Random(1), (f"{codec} 101", EVENTS)
    for n, start, step in paced(rates, 8, pause=6):
        port = 10_000 + 4 * n
        near, entry, exit_, far = CALLER.at(port), DUT.at(port), DUT.at(port + 2), CALLEE.at(port)
        script = CALL.format("INVITE 1600, 200 1610, INVITE 2400, 200 2410, " * hold)
        first = leg(n, start, script, offer=sdp(near, *FORMATS), answer=sdp(entry, *FORMATS))
        sent += first
        if not one_sided:
            sent += first.onward(call_id=f"b{n}", offer=sdp(exit_, *onward), answer=sdp(far, *onward))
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
        (few, {"source": talkspurts}),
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


@pytest.mark.parametrize("usual", [talkspurts, one_gap, longer_from_halfway, scattered, heavy, every_third])
@pytest.mark.parametrize("rates", [[6], [2, 4, 6]])
def test_a_shortfall_at_the_lightest_load_is_no_failure_but_is_told(analyze, usual, rates):
    run = analyze(staircase(whole, usual, rates=rates))
    assert judgements(run) == ["passed"] * len(rates)
    assert "unexplained_pauses" in warnings(run)


@pytest.mark.parametrize("options", [{"source": talkspurts}, {"usual": doubled_interval}])
def test_the_sources_silence_and_longer_packets_need_no_warning(analyze, options):
    assert "unexplained_pauses" not in warnings(analyze(staircase(whole, **options)))


@pytest.mark.parametrize("options", [{"hold": True}, {"usual": talkspurts}], ids=["hold", "own silence"])
def test_a_rise_that_may_be_silence_leaves_the_step_open(analyze, options):
    run = analyze(staircase(one_gap, **options))
    assert judgements(run) == ["passed", "passed", "unsure"]
    assert run.summary["steps"][-1]["doubt"] == "unexplained_pauses"
    assert "its own silence or loss" in run.summary["verdict"]["headline"]


def tones(packets):
    """One digit, in ten packets."""
    event = {"payload_type": 101, "timestamp": packets[80].timestamp, "body": bytes([1, 10, 0, 160])}
    return [replace(one, **event) if 80 <= n < 90 else one for n, one in enumerate(packets)]


def comfort_noise(packets):
    quiet = [replace(one, payload_type=13, body=b"@") for one in packets[60:140:5]]
    return [*packets[:60], *quiet, replace(packets[140], marker=True), *packets[141:]]


@pytest.mark.parametrize("change", [tones, comfort_noise])
def test_what_only_the_top_steps_sources_send_may_be_taken_out(analyze, change):
    def source(packets, _):
        # The third step begins after two of 8 s, and their pauses of 6 s.
        return change(packets) if packets[0].ms >= 28_000 else packets

    def speech_only(packets, _):
        return [one for one in packets if one.payload_type == 0]

    assert judgements(analyze(staircase(whole, speech_only, source))) == ["passed", "passed", "unsure"]
