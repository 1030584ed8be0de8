"""The timeline's size follows the traffic, not the time that it spans."""

import pytest
from builder import Leg, pcap
from builder.bulk import bulk_frames


def refreshes(count, every_s):
    legs = [Leg(f"r{n}", start=1000 * n * every_s).play("REGISTER 0, 200 3") for n in range(count)]
    return [message for leg in legs for message in leg]


def test_idle_seconds_have_rows(analyze):
    assert analyze(pcap(bulk_frames(refreshes(10, 1800)))).timeline.height == 9 * 1800 + 1


@pytest.mark.parametrize(("count", "every_s"), [(500, 1800), (2000, 180)])
def test_days_of_them_are_left_out_but_short_pauses_stay(analyze, count, every_s):
    soon_after = Leg("soon", start=5000).play("REGISTER 0, 200 3")
    timeline = analyze(pcap(bulk_frames([*refreshes(count, every_s), *soon_after]))).timeline
    # The rest of the first wait is a little shorter than the others, and the only one of its length.
    assert timeline["registrations"].to_list() == [1, 0, 0, 0, 0, 1, *[0] * (every_s - 6), *[1] * (count - 1)]
