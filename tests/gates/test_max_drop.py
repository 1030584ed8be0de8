"""compare --max-drop, and baselines that are only a summary.json."""

import json
from pathlib import Path

import pytest
from builder import Leg, pcap
from builder.bulk import bulk_frames
from simulator import Device, Scenario, Step, Trouble

import sipcap

LOADS = (10, 20, 30, 40)
RELEASED = Path(__file__).parent.parent / "results/released/schema1-csv/summary.json"


def staircase(holds, loads=LOADS, seconds=5):
    steps = [Step(load, seconds, 4, Trouble(dut_refuses=0.2 * (load > holds))) for load in loads]
    return Scenario(steps, Device("registrar"))


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("old", "new", "max_drop", "passes", "words"),
    [
        ([30], [staircase(30)], 0, True, "no drop"),
        ([20], [staircase(99)], 0, True, "no drop"),
        ([30], [staircase(20)], 10, False, "% less"),
        ([30], [staircase(20)], 34, True, "% less"),
        ([30], [staircase(0)], 50, False, "100% less"),
        ([30], [staircase(99, (10, 20))], 10, False, "cannot be checked"),
        ([30], [staircase(30, (20, 40))], 10, False, "cannot be checked"),
        ([99], [staircase(99)], 10, False, "never gave out"),
        ([99], [staircase(20)], 10, False, "% less"),
        ([30], [staircase(30, seconds=3)], 10, False, "at least 5 s"),
        ([20, 30, 30], [staircase(20), staircase(20), staircase(30)], 5, True, "own runs differ"),
        ([30, 30], [staircase(10), staircase(30)], 5, False, "% less"),
    ],
    ids=[
        "same", "better", "worse", "within the allowance", "holds nothing", "stopped early", "other steps",
        "no baseline capacity", "below a lower bound", "too short", "noise", "erratic",
    ],
)  # fmt: skip
def test_the_gate(record, old, new, max_drop, passes, words):
    groups = {"old": [record(staircase(holds)) for holds in old], "new": list(map(record, new))}
    (gate,) = sipcap.compare(groups, max_drop=max_drop).summary["gates"]
    assert (gate["name"], gate["passed"]) == ("max-drop new", passes)
    assert words in gate["reason"]


def test_a_summary_gives_what_its_capture_gives_unless_it_was_judged_otherwise(record, tmp_path):
    old, new, saved = record(staircase(30)), record(staircase(30)), tmp_path / "baseline.json"
    saved.write_text(json.dumps(sipcap.analyze(old).summary), encoding="utf-16")  # as PowerShell's > does
    from_summary, from_capture = (
        sipcap.compare({"old": one, "new": new}, max_drop=5) for one in (saved, old)
    )
    assert from_summary.steps.equals(from_capture.steps)
    assert from_summary.summary["gates"][0]["passed"]
    (gate,) = sipcap.compare({"old": saved, "new": new}, max_drop=5, limits={"failure_pct": 50}).summary[
        "gates"
    ]
    assert not gate["passed"] and "other limits" in gate["reason"]


def test_the_first_releases_summary_is_read():
    (group,) = sipcap.compare({"old": RELEASED}).summary["groups"]
    assert group["capacity"]["load"] == json.loads(RELEASED.read_text())["capacity"]["load"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", "not the summary"),
        ('{"schema": 1, "groups": []}', "not the summary"),
        ('{"schema": 99, "capacity": {}}', "later sipcap"),
        ('{"schema": 1, "capacity": {}}', "missing or wrong"),
    ],
)
def test_a_bad_baseline_is_named_and_passes_nothing(record, tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    with pytest.warns(RuntimeWarning, match=f"bad.json.*{cause}"):
        comparison = sipcap.compare({"old": tmp_path / "bad.json", "new": record(staircase(30))}, max_drop=5)
    assert [gate["passed"] for gate in comparison.summary["gates"]] == [False]


def test_an_outage_is_inconclusive_and_passes_nothing(record):
    interrupted = Scenario([Step(30, 30, 4)], Device("registrar", outages=((12, 16),)))
    summary = sipcap.compare({"old": record(staircase(20)), "new": record(interrupted)}, max_drop=5).summary
    capacity, (gate,) = summary["groups"][1]["capacity"], summary["gates"]
    assert (capacity["status"], capacity["pct_of_baseline"], gate["passed"]) == ("inconclusive", None, False)


def users(latency):
    return Scenario([Step(4, 8), Step(8, 8)], Device(latency=latency), users=True, hold=0.2)


@pytest.mark.parametrize(("latency", "passes"), [(0.001, True), (0.025, False)])
def test_virtual_users_are_held_to_their_throughput(record, latency, passes):
    """A call passes the device four times, so 25 ms stretches it from 0.2 s to 0.3 s."""
    comparison = sipcap.compare({"old": record(users(0.001)), "new": record(users(latency))}, max_drop=10)
    (gate,) = comparison.summary["gates"]
    assert (gate["name"], gate["passed"]) == ("max-drop new throughput", passes)
    assert "virtual users" in repr(comparison)


def test_virtual_users_are_not_compared_with_a_set_load(record):
    paced = sipcap.analyze(record(Scenario([Step(4, 8), Step(8, 8)])), axis="concurrent_calls")
    with pytest.raises(sipcap.SipcapError, match="Virtual users"):
        sipcap.compare({"users": record(users(0.001)), "paced": paced})


def test_other_requests_are_compared_by_their_response_time(save):
    def messages(delay_ms):
        starts = [*range(0, 6000, 100), *range(6000, 12000, 50)]
        legs = [Leg(f"m{start}", start=start).play(f"MESSAGE 0, 200 {delay_ms}") for start in starts]
        return save(pcap(bulk_frames(message for leg in legs for message in leg)))

    steps = sipcap.compare({"old": messages(10), "new": messages(20)}).steps
    shares = steps.filter(group="new", metric="request_mean_ms")["pct_of_baseline"]
    assert shares.to_list() == pytest.approx([200, 200])


@pytest.mark.parametrize(("names", "max_drop"), [("ab", -1), ("ab", 100), ("ab", float("nan")), ("a", 5)])
def test_wrong_usage(names, max_drop):
    with pytest.raises(sipcap.SipcapError, match="--max-drop"):
        sipcap.compare(dict.fromkeys(names, "x.pcap"), max_drop=max_drop)
