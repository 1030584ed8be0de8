"""Several recordings of one DUT, as captures or as results, give one verdict."""

import pytest
from builder import CALLEE, Endpoint
from builder.load import call, flat, leg, paced
from builder.running import counted, warnings
from polars.testing import assert_frame_equal
from simulator.verdicts import bracket, near

import sipcap


def recording(rates, start_s, src, cut_off=False):
    """The DUT refuses a tenth of the calls above 25 a second."""
    legs = []
    for number, start, step in paced(rates, pause=3, start_s=start_s):
        refused = rates[step] > 25 and number % 10 == 0
        first = leg(number, start, "INVITE 0, 503 3", src=src) if refused else call(number, start, src=src)
        legs += [first] if refused else [first, first.onward(CALLEE)]
    if cut_off:
        legs.append(leg(number + 1, start + 700, "INVITE 0", src=src))
    return flat([leg(start_s + 999_999, 1000 * start_s, f"X{start_s} 0, 200 1", src=src), *legs], end_ms=None)


@pytest.fixture
def captures(save):
    coarse = recording([40, 10], 0, Endpoint("192.0.2.10", 5060), cut_off=True)
    return [save(coarse), save(recording([20, 30], 500, Endpoint("192.0.2.77", 5060)))]


def test_the_gap_between_two_recordings_makes_no_timeout(captures):
    run = sipcap.analyze(captures)
    assert counted(run.summary["calls"]["outcomes"]) == {"answered": 558, "server_error": 42, "incomplete": 1}
    assert (run.summary["sip"]["timeouts"], bracket(run)) == (0, ("found", near(20), near(30)))
    assert run.step(load=10)["judgement"] == "passed" and "clock_step" not in warnings(run)


@pytest.mark.slow
@pytest.mark.parametrize("table_format", ["parquet", "csv"])
def test_folders_join_as_their_captures_do(captures, tmp_path, table_format):
    folders = [tmp_path / name for name in ("r1", "r2")]
    for capture, folder in zip(captures, folders, strict=True):
        sipcap.analyze(capture).save(folder, table_format)
    joined, together = sipcap.analyze(folders[::-1]), sipcap.analyze(captures)
    assert joined.summary == together.summary
    for table in ("calls", "legs", "requests", "transactions", "failures", "nodes"):
        assert_frame_equal(joined.scan(table).collect(), together.scan(table).collect())


@pytest.mark.slow
def test_runs_join_and_the_joined_result_can_be_saved(captures, tmp_path):
    sipcap.analyze([sipcap.analyze(capture) for capture in captures]).save(tmp_path / "both")
    assert bracket(sipcap.analyze(tmp_path / "both")) == ("found", near(20), near(30))


def test_options_that_differ_must_be_given_again(captures):
    runs = [sipcap.analyze(captures[0], limits={"failure_pct": 50}), sipcap.analyze(captures[1])]
    with pytest.raises(sipcap.SipcapError, match="different --limit failure_pct"):
        sipcap.analyze(runs)
    assert bracket(sipcap.analyze(runs, limits={"failure_pct": 50})) == ("not_reached", near(40), None)


def test_results_that_overlap_in_time_or_a_result_beside_a_capture_are_refused(captures):
    runs = [sipcap.analyze(captures[0]) for _ in range(2)]
    with pytest.raises(sipcap.SipcapError, match="overlap in time"):
        sipcap.analyze(runs)
    with pytest.raises(sipcap.SipcapError, match="either results, or capture files"):
        sipcap.analyze([runs[0], captures[1]])
