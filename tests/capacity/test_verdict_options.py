"""The options with which a user overrules the steps, the axis and the limits."""

import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from simulator import Device, Scenario, Step, Trouble, simulate, write_sadf
from simulator.verdicts import bracket, criteria, near, of_steps, warning_codes

import sipcap


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    """Good at 20 calls a second; at 30, SRD leaps to about 150 ms; at 40, 5% of calls are also refused."""
    slow, refusing = Trouble(dut_delay=0.15), Trouble(dut_delay=0.15, dut_refuses=0.05)
    steps = [Step(10, 10, 4), Step(20, 10, 4), Step(30, 10, 4, slow), Step(40, 10, 4, refusing)]
    return simulate(Scenario(steps, hold=2), tmp_path_factory.mktemp("options") / "test.pcap")


def command(*arguments):
    line = [sys.executable, "-m", "sipcap", "analyze", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def summary_from(*arguments):
    result = command(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_each_criterion_has_its_own_limit_and_the_lowest_is_the_capacity(truth):
    run = sipcap.analyze(truth.path)
    assert (criteria(run)["srd"]["load"], criteria(run)["failures"]["load"]) == near((20, 30))
    assert bracket(run) == ("found", near(20), near(30))
    assert list(run.capacity.limited_by) == ["srd"]
    assert run.capacity.zero_failure_load == near(30)


@pytest.mark.parametrize(
    ("limits", "status", "load"),
    [
        ({"srd_p95_ms": 500}, "found", 30),  # A given limit replaces the leap rule.
        ({"srd_p95_ms": 100}, "found", 20),
        ({"srd_p95_ms": "off"}, "found", 30),
        ({"srd_p95_ms": "off", "failure_pct": 2}, "found", 30),
        # 20 of 400 is 5%, and a true 4% gives as many one time in five.
        ({"srd_p95_ms": "off", "failure_pct": 4}, "inconclusive", 30),
        ({"srd_p95_ms": "off", "failure_pct": 6}, "not_reached", 40),
        ({"srd_p95_ms": "off", "failure_pct": "off"}, "not_reached", 40),
    ],
)
def test_limits(truth, limits, status, load):
    run = sipcap.analyze(truth.path, limits=limits)
    assert (run.capacity.status, run.capacity.load) == (status, near(load))


def test_limits_on_the_command_line(truth):
    capacity = summary_from(truth.path, "--limit", "srd_p95_ms=off", "--limit", "failure_pct=6")["capacity"]
    assert (capacity["status"], capacity["load"]) == ("not_reached", near(40))


@pytest.mark.parametrize(("limit", "named"), [("speed=3", "speed"), ("srd_p95_ms=soon", "soon")])
def test_a_wrong_limit_is_named(truth, limit, named):
    result = command(truth.path, "--limit", limit)
    assert result.returncode == 2
    assert named in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("limit", "criterion"),
    [({"retransmission_pct": 1}, "retransmissions"), ({"first_response_p95_ms": 100}, "first_response")],
)
def test_some_criteria_count_only_when_given_a_limit(record, limit, criterion):
    steps = [Step(20, 10, 4), Step(40, 10, 4), Step(80, 10, trouble=Trouble(dut_delay=0.8))]
    path = record(Scenario(steps, Device("registrar"))).path
    assert sipcap.analyze(path, limits={"rrd_p95_ms": "off"}).capacity.status == "not_reached"
    run = sipcap.analyze(path, limits={"rrd_p95_ms": "off"} | limit)
    assert bracket(run) == ("found", near(40), near(80))
    assert list(run.capacity.limited_by) == [criterion]


@pytest.mark.mostly_slow
@pytest.mark.parametrize(("required", "exit_status"), [(20, 0), (20.3, 0), (20.6, 1), (30, 1)])
def test_require_passes_from_98_percent_of_the_load(truth, required, exit_status):
    result = command(truth.path, "--require", required, "--json")
    assert result.returncode == exit_status
    assert json.loads(result.stdout)["capacity"]["load"] == near(20, 0.004)


def test_require_fails_without_a_load(record):
    result = command(
        record(Scenario([Step(20, trouble=Trouble(dut_refuses=0.5))])).path, "--require", 1, "--json"
    )
    assert result.returncode == 1
    assert json.loads(result.stdout)["capacity"]["load"] is None


@pytest.mark.slow
@pytest.mark.parametrize("clock", ["relative", "epoch", "iso"])
def test_a_steps_file_replaces_the_inferred_steps(truth, tmp_path, clock):
    def written(time):
        if clock == "iso":
            return datetime.fromtimestamp(time, UTC).isoformat()
        return f"{time - (truth.steps[0].start if clock == 'relative' else 0):.4f}"

    first, second, _, last = truth.steps
    middle = first.start + 4.95
    spans = [
        (first.start, middle),
        (middle, first.end),
        (second.start - 0.01, second.end),
        (last.start - 0.01, last.end),
    ]
    steps = tmp_path / "steps.csv"
    steps.write_text("start,end\n" + "".join(f"{written(start)},{written(end)}\n" for start, end in spans))
    summary = summary_from(truth.path, "--steps", steps)
    assert [step["attempts"] for step in summary["steps"]] == [50, 50, 200, 400]
    assert (summary["capacity"]["load"], summary["capacity"]["next_load"]) == near((20, 40))


@pytest.mark.parametrize(
    "text",
    [
        "start,end,load\n0,10.5,100\n13.5,24.5,200\n27.5,38.5,300\n",
        "\ufeffMy test;;\r\n\r\nStart;END;Load\r\n0;10,5;100\r\n;;\r\n13,5;24,5;200\r\n27,5;38,5;300\r\n",
    ],
    ids=["plain", "from a spreadsheet"],
)
def test_a_steps_file_can_name_the_loads(truth, tmp_path, text):
    steps = tmp_path / "steps.csv"
    steps.write_bytes(text.encode())
    run = sipcap.analyze(truth.path, steps=steps)
    assert of_steps(run, "attempts") == [100, 200, 300]
    assert bracket(run) == ("found", 200, 300)


def test_axis_turns_a_rate_into_concurrent_calls(truth):
    capacity = summary_from(truth.path, "--axis", "concurrent_calls")["capacity"]
    assert (capacity["axis"], capacity["load"]) == ("concurrent_calls", near(20 * 2, 0.03))


def test_axis_turns_concurrent_calls_into_a_rate(record):
    path = record(Scenario([Step(6, 8, 4), Step(12, 8)], Device(relays_media=True), hold=2)).path
    assert of_steps(sipcap.analyze(path), "load") == near([6, 12], 0.04)
    assert of_steps(sipcap.analyze(path, axis="cps"), "load") == near([3, 6])


@pytest.mark.slow
def test_t1_sets_how_long_a_timeout_takes_to_show(record):
    steps = [Step(10, 10, 4), Step(20, 10, trouble=Trouble(dut_ignores=0.1))]
    path = record(Scenario(steps, t1=0.1)).path  # It ends about 7 s after the last attempt.
    default, told = sipcap.analyze(path).summary, summary_from(path, "--t1", 100)
    assert default["calls"]["outcomes"]["incomplete"] == told["calls"]["outcomes"]["timeout"] == 20
    assert (default["capacity"]["status"], told["capacity"]["status"]) == ("not_reached", "found")


def test_dut_none_measures_the_generator_alone(record):
    steps = [Step(20, 10, 4), Step(40, 10, 4), Step(80, 10, trouble=Trouble(callee_delay=0.4))]
    summary = summary_from(record(Scenario(steps, Device("none"))).path, "--dut", "none")
    assert summary["dut"] == []
    assert summary["calls"]["outcomes"]["answered"] == 1400
    assert (summary["capacity"]["load"], summary["capacity"]["attributed_to"]) == (near(40), "generator")


def test_a_named_dut_gives_the_same_verdict_as_the_inferred_one(truth):
    named, inferred = sipcap.analyze(truth.path, dut=["192.0.2.1:5060"]), sipcap.analyze(truth.path)
    assert named.summary["dut"] == inferred.summary["dut"] == ["192.0.2.1:5060"]
    assert named.summary["capacity"] == inferred.summary["capacity"]


def test_a_cpu_limit(truth, tmp_path):
    sar = write_sadf(tmp_path / "cpu.csv", truth, [20, 40, 60, 80])
    assert criteria(sipcap.analyze(truth.path, sar=sar))["cpu"]["status"] == "not_reached"
    limited = criteria(sipcap.analyze(truth.path, sar=sar, limits={"cpu_pct": 50}))["cpu"]
    # The limit is the first step at the ceiling, not the one before it.
    assert (limited["status"], limited["load"]) == ("found", near(30))


def test_cpu_figures_from_another_time_are_not_used(truth, tmp_path):
    sar = write_sadf(tmp_path / "cpu.csv", truth, [99] * 4, clock_offset=5 * 86400 + 4000)
    run = sipcap.analyze(truth.path, sar=sar)
    assert "sar_no_overlap" in warning_codes(run)
    assert bracket(run) == ("found", near(20), near(30))
