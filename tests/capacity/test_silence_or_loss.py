"""Streams that are shorter than their sources, in a relay that loses nothing."""

import pytest
from media.test_renumbering_relay import doubled_interval, judgements, staircase, whole

pytestmark = pytest.mark.slow


def test_silence_that_is_too_rare_to_show_at_the_lightest_load_is_no_loss(analyze):
    """At every load the DUT mutes one call in 20 for a while. The first step has only 16 calls."""

    def muted(packets, _):
        number = (packets[0].ssrc - 10_000) // 4
        return packets[:60] + packets[140:] if number % 20 == 19 else packets

    run = analyze(staircase(whole, muted))
    assert (run.capacity.status, run.step(3)["doubt"]) == ("inconclusive", "unexplained_pauses")


def test_longer_packets_in_the_top_step_are_no_loss(analyze):
    assert judgements(analyze(staircase(doubled_interval))) == ["passed", "passed", "unsure"]
