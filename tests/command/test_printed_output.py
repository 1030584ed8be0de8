"""What `sipcap analyze` prints, and its exit status."""

import json
import os
import re
import shlex
import subprocess

import pytest
from builder import ANSWERED, Endpoint, Leg, noise, pcap
from builder.running import COMMAND, cli
from rich.cells import cell_len
from simulator import Scenario, Step, Trouble, simulate

import sipcap

COLOURED = os.environ | {"FORCE_COLOR": "1", "TERM": "xterm"}
STYLE = re.compile(r"\x1b\[[\d;]*m")
PASTEABLE = ("  Get the packets", "  Worst call", "  Report")


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def assert_fits(capture, columns):
    done = cli("analyze", capture, env=os.environ | {"COLUMNS": str(columns)})
    assert done.returncode == 0, done.stderr
    lines = [line for line in done.stdout.splitlines() if not line.startswith(PASTEABLE)]
    assert len(lines) > 3 and "…" not in done.stdout
    assert [line for line in lines if cell_len(line) > columns] == []


def test_the_screen_has_the_verdict_the_steps_and_the_totals(load_test):
    done = cli("analyze", load_test, "--details")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("Capacity: between 20 and 30 calls/s.\n") and "600 answered" in done.stdout
    assert re.findall(r"^ +(\d) +(\d+) .* (pass|FAIL: slow)$", done.stdout, re.MULTILINE) == [
        ("1", "10", "pass"),
        ("2", "20", "pass"),
        ("3", "30", "FAIL: slow"),
    ]
    assert "\x1b" not in done.stdout


def test_json_is_the_summary_and_warnings_go_to_standard_error(save):
    capture = save(pcap(Leg().play(ANSWERED))[:-20])
    done = cli("analyze", capture, "--json", env=COLOURED)
    summary = strict_json(done.stdout)
    assert done.returncode == 0 and summary == sipcap.analyze(capture).summary
    (cut_short,) = [one["message"] for one in summary["warnings"] if one["code"] == "file_cut_short"]
    assert cut_short in done.stderr


def test_json_has_every_promised_field(load_test):
    summary = strict_json(cli("analyze", "-", "--json", stdin=load_test.read_bytes()).stdout)
    promised = [
        (
            summary,
            "schema version settings capture dut sip calls registrations media steps capacity warnings",
        ),
        (summary["capture"], "files packets first_time last_time duplicates truncated skipped"),
        (summary["sip"], "messages requests responses retransmissions timeouts malformed"),
        (summary["calls"], "attempts outcomes retransmissions srd_ms failed_srd_ms answer_delay_ms sdd_ms"),
        (summary["calls"], "sdt_s dut_delay_ms ser_pct seer_pct isa_pct scr_pct"),
        (summary["calls"]["srd_ms"], "count mean sd min p50 p95 p99 p99_99 max"),
        (summary["registrations"], "attempts outcomes retransmissions rrd_ms ira_pct"),
        (summary["media"], "streams packets lost loss_pct mean_jitter_ms max_delta_ms one_way_calls"),
        (summary["steps"][0], "start end steady_start steady_end load attempts cps registrations_per_s"),
        (summary["steps"][0], "concurrent_calls goodput_per_s sustained passed calls registrations media"),
        (summary["capacity"], "axis status load next_load limited_by attributed_to zero_failure_load"),
        (summary["capacity"]["criteria"][0], "name status load next_load reason"),
    ]
    assert [name for part, names in promised for name in names.split() if name not in part] == []
    assert (summary["schema"], summary["version"]) == (1, sipcap.__version__)


@pytest.mark.mostly_slow
@pytest.mark.parametrize(("required", "status"), [(20, 0), (20.3, 0), (20.6, 1), (30, 1)])
def test_require_sets_the_status_and_keeps_json_clean(load_test, required, status):
    done = cli("analyze", load_test, "--require", required, "--json")
    assert done.returncode == status
    assert strict_json(done.stdout)["capacity"]["status"] == "found"
    assert ("is not met" in done.stderr) == bool(status)


def test_require_fails_where_there_is_no_load(save):
    done = cli("analyze", save([noise(0)]), "--require", 1)
    assert done.returncode == 1 and "--require 1" in done.stderr


@pytest.mark.parametrize(
    "option",
    ["--require 0", "--require nan", "--require many", "--format xlsx", "--axis up", "--dut host", "--t1 0",
     "--from noon", "--filter ((", "--limit srd", "--steps absent.csv", "--sar absent.txt", "--colour 1"],
)  # fmt: skip
@pytest.mark.mostly_slow
def test_wrong_usage_is_named_and_prints_no_json(load_test, option):
    flag, value = option.split()
    done = cli("analyze", load_test, "--json", flag, value)
    assert (done.returncode, done.stdout) == (2, "")
    assert flag in done.stderr or value in done.stderr
    assert "Traceback" not in done.stderr and "This is a bug" not in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("columns", [80, 120])
@pytest.mark.parametrize("name", ["proxy_steps", "media_steps", "register_storm"])
def test_the_screen_fits_the_terminal(samples, name, columns):
    assert_fits(samples / f"{name}.pcap.xz", columns)


@pytest.mark.parametrize("columns", [80, 120])
def test_long_names_fit_too(save, columns):
    ends = [Endpoint(f"2001:db8:1111:2222:3333:4444:5555:{n}", 5060) for n in (1, 2)]
    leg = Leg("x" * 150, *ends)
    leg.respond(5, 503, leg.request(0, "INVITE"), headers=(f"Server: {'試験' * 60}",))
    assert_fits(save(leg, "a-long-name-" * 12), columns)


def hostile_calls(call_id):
    """A load test in which every call fails, so that one of them is named as the worst."""
    traffic = []
    for n in range(200):
        leg = Leg(f"{call_id}{n}", start=100 * n)
        leg.respond(5, 503, leg.request(0, "INVITE"), headers=("Server: [bold]\x1b]0;owned\x07:smile:",))
        traffic += leg
    return traffic


@pytest.mark.mostly_slow
@pytest.mark.parametrize("options", [[], ["--json"], ["--dut", "192.0.2.99"]], ids=" ".join)
def test_text_from_a_capture_is_neither_markup_nor_escape_codes(save, options):
    capture = save(pcap(hostile_calls("\x1b[2J\u009b2J[red]"))[:-9], "\x1b[2J[red].pcap")
    done = cli("analyze", capture, *options, env=COLOURED)
    printed = STYLE.sub("", done.stdout + done.stderr)
    assert "[2J[red].pcap" in printed
    assert not set(printed) & set("\x1b\x07\x9b")
    if not options:
        assert r"[bold]\x1b]0;owned\x07:smile:" in printed


@pytest.mark.slow
@pytest.mark.parametrize("call_id", ["a'b\"$c;", "-dash"])
def test_the_command_for_the_worst_call_can_be_pasted(save, call_id):
    screen = cli("analyze", save(hostile_calls(call_id), "my trace.pcap")).stdout
    (command,) = re.findall(r"^  Worst call +sipcap (.*)$", screen, re.MULTILINE)
    done = cli(*shlex.split(command))
    assert done.returncode == 0, done.stderr
    assert call_id in done.stdout and "503" in done.stdout


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["screen", "json"])
def test_a_reader_that_has_gone_causes_no_traceback(load_test, options):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "analyze", load_test, *options], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert not re.search(rb"Traceback|Exception|This is a bug", done.stderr)


@pytest.mark.slow
def test_ten_steps_fit_a_screen_of_80_by_40(tmp_path):
    steps = [Step(5 * n, 10, 4, Trouble(dut_delay=0.4 * (n > 8))) for n in range(1, 11)]
    simulate(Scenario(steps), tmp_path / "trace.pcap")
    done = cli("analyze", "trace.pcap", cwd=tmp_path, env=os.environ | {"COLUMNS": "80"})
    lines = done.stdout.splitlines()
    assert lines[0] == "Capacity: between 40 and 45 calls/s."
    assert len(lines) <= 40 and max(map(cell_len, lines)) <= 80
