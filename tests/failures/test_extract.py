"""`sipcap extract` writes whole calls, as Wireshark reads them."""

import re
import shlex
import subprocess
from collections import Counter

import pytest
from builder import pcap
from builder.load import NODES, flat, leg, paced, through_cluster
from builder.running import cli

pytestmark = pytest.mark.slow

MESSAGES_OF_A_CALL = 3 * 6
REFUSED = {f"c{number}" for number in range(60, 180, 10)}


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    """60 calls through a cluster, and from 10 s on 120 more, of which every tenth gets 503 at once."""
    legs = [
        one
        for number, start, _ in paced([10, 20], pause=4)
        for one in (
            [leg(number, start, "INVITE 0, 503 3")]
            if f"c{number}" in REFUSED
            else through_cluster(number, start)
        )
    ]
    path = tmp_path_factory.mktemp("extract") / "a test.pcap"
    path.write_bytes(pcap(flat(legs)))
    return path


@pytest.fixture
def dissect(program):
    def fields(path, field):
        command = [program("tshark"), "-r", path, "-T", "fields", "-e", field]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    return fields


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ("--step 1", range(60)),
        ("--step 2 --failed", range(60, 180, 10)),
        ("--from 0.95 --to 1.25", [10, 11, 12]),
        ("--step 1 --from 9 --to 14.98 --failed", range(60, 160, 10)),
        (f"--step 1 --node {NODES[2]}", range(2, 60, 3)),
        (f"--to 0.55 --node {NODES[2].address}", [2, 5]),
        ("--call c7 --call c70 --frame 2", [0, 7, 70]),
        ("--step 1 --max-calls 3", [0, 1, 2]),
    ],
)
def test_the_chosen_calls_are_whole(capture, dissect, tmp_path, options, numbers):
    done = cli("extract", capture, *options.split(), "--write", tmp_path / "out.pcapng")
    assert done.returncode == 0, done.stderr
    expected = {f"c{n}": 3 if f"c{n}" in REFUSED else MESSAGES_OF_A_CALL for n in numbers}
    assert Counter(dissect(tmp_path / "out.pcapng", "sip.Call-ID")) == expected
    assert ("60 met the conditions" in done.stderr) == ("--max-calls" in options)


def test_the_suggested_command_keeps_the_options_and_comments_the_first_failure(capture, dissect, tmp_path):
    screen = cli("analyze", capture, "--from", "9", "--limit", "failure_pct=1").stdout
    (command,) = re.findall(r"^  Get the packets +sipcap (.*)$", screen, re.MULTILINE)
    assert "--step 1" in command and "failure_pct=1" in command
    assert cli(*shlex.split(command), cwd=tmp_path).returncode == 0
    written = tmp_path / "failed.pcapng"
    assert set(dissect(written, "sip.Call-ID")) == REFUSED
    comments = dissect(written, "frame.comment")
    assert [index for index, comment in enumerate(comments) if comment] == [1]
    assert "12 INVITEs" in comments[1] and "503" in comments[1]


@pytest.mark.parametrize(
    "options",
    [
        "--step 3",
        "--call nobody",
        "--frame 999999",
        "--node 203.0.113.9",
        "--node nowhere",
        "--max-calls 0",
        "--to x",
    ],
)
def test_a_wrong_choice_is_named_and_writes_nothing(capture, tmp_path, options):
    done = cli("extract", capture, *options.split(), "--write", tmp_path / "out.pcapng")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert options.split()[0] in done.stderr and "This is a bug" not in done.stderr


def test_nothing_chosen_is_said_and_writes_nothing(capture, tmp_path):
    done = cli("extract", capture, "--step", 1, "--failed", "--write", tmp_path / "out.pcapng")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "No call" in done.stderr
