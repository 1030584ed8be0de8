"""The test of evidence, against scipy."""

import pytest
from scipy import stats

from sipcap._assess.findings import Share, judge_share
from sipcap._diagnosis.advice import samples_to_decide
from sipcap._measures.intervals import chance_of_at_least, lower_bound, upper_bound

COUNTS = [(0, 60), (1, 720), (3, 300), (57, 336), (299, 300), (300, 300), (2100, 2_000_000)]


@pytest.mark.parametrize(("count", "total"), COUNTS)
def test_bounds_are_clopper_and_pearsons_at_99_percent(count, total):
    expected = stats.binomtest(count, total).proportion_ci(0.98, "exact")
    assert (lower_bound(count, total), upper_bound(count, total)) == pytest.approx(tuple(expected), rel=1e-5)


@pytest.mark.parametrize(("count", "total"), COUNTS)
@pytest.mark.parametrize("share", [0, 0.001, 0.05, 0.5, 1])
def test_the_binomial_tail(count, total, share):
    assert chance_of_at_least(count, total, share) == pytest.approx(
        stats.binom.sf(count - 1, total, share), abs=1e-7
    )


@pytest.mark.parametrize(
    ("count", "total", "allowed", "judgement"),
    [
        (1, 1000, 0.001, "passed"),
        (1, 700, 0.001, "unsure"),
        (3, 700, 0.001, "unsure"),
        (4, 700, 0.001, "failed"),
        (1, 10**6, 0, "failed"),
        (3, 60, 0.05, "passed"),
        (9, 60, 0.05, "failed"),
    ],
)
def test_a_share_fails_only_if_its_whole_interval_does(count, total, allowed, judgement):
    assert judge_share(Share(count, total, allowed)) == judgement
    assert (stats.binomtest(count, total).proportion_ci(0.98).low > allowed) == (judgement == "failed")


def test_the_advised_trial_would_show_twice_the_allowed_share():
    total = samples_to_decide(Share(1, 720, 0.001))
    assert stats.binom.sf(int(0.002 * total) - 1, total, 0.001) < 0.01
    assert stats.binom.sf(int(0.002 * total / 2) - 1, total // 2, 0.001) > 0.01
