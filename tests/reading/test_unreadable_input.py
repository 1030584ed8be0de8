"""Input that cannot be read is refused by name, and a failed run destroys nothing."""

import gzip
import signal
import subprocess

import pytest
from builder import Frame, frames, pcap
from builder.running import COMMAND, cli
from known_traffic import traffic

import sipcap

# The content, and words of which the message must hold one.
UNREADABLE = {
    "missing": (None, ["no such", "not exist", "not found"]),
    "folder": (None, ["folder", "directory"]),
    "empty": (b"", ["empty"]),
    "text": (b"INVITE sip:2001@example.com SIP/2.0\r\n" * 10, ["pcap"]),
    "compressed-text": (gzip.compress(b"some notes on the test\n" * 10), ["pcap"]),
    "half-a-header": (pcap([])[:10], ["short", "header"]),
    "unknown-link": (pcap([Frame(0, bytes(60), link_type=147)]), ["147"]),
}


@pytest.mark.parametrize("kind", UNREADABLE)
@pytest.mark.mostly_slow
def test_unreadable_file(tmp_path, kind):
    content, causes = UNREADABLE[kind]
    path = tmp_path / "trace.dat"
    if content is not None:
        path.write_bytes(content)
    elif kind == "folder":
        path.mkdir()
    with pytest.raises(sipcap.SipcapError, match=r"trace\.dat"):
        sipcap.analyze(path)
    done = cli("analyze", path.name, "--json", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    message = " ".join(done.stderr.lower().split())
    assert "trace.dat" in message
    assert any(cause in message for cause in causes), message
    assert "traceback" not in message


def test_the_bad_file_among_good_ones_is_named(save):
    with pytest.raises(sipcap.SipcapError, match=r"notes\.txt"):
        sipcap.analyze([save(traffic()), save(b"these are not packets, only some notes", "notes.txt")])


def test_empty_standard_input():
    done = cli("analyze", "-")
    assert done.returncode == 2
    assert "empty" in done.stderr


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def workplace(tmp_path, save, monkeypatch):
    """A working folder with a capture, an earlier result in out/, and the temporary folder."""
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    save(traffic(), "trace.pcap")
    save(b"not a capture, whatever its name says", "bad.pcap")
    done = cli("analyze", "trace.pcap", "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    return tmp_path


@pytest.mark.slow
def test_bad_input_leaves_the_earlier_result(workplace):
    before = contents(workplace)
    assert cli("analyze", "trace.pcap", "bad.pcap", "--out", "out", cwd=workplace).returncode == 2
    assert contents(workplace) == before


@pytest.mark.slow
def test_a_failed_write_leaves_the_earlier_result(workplace):
    resource = pytest.importorskip("resource")

    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    before = contents(workplace)
    done = cli("analyze", "trace.pcap", "--out", "out", cwd=workplace, preexec_fn=small_files_only)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    assert contents(workplace) == before


@pytest.mark.slow
def test_ctrl_c_while_waiting_for_input_leaves_the_earlier_result(workplace):
    before = contents(workplace)
    command = [*COMMAND, "analyze", "-", "--out", "out"]
    with subprocess.Popen(command, cwd=workplace, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            # More than a pipe holds, so the write returns only once sipcap is reading.
            process.stdin.write(pcap(frames(traffic()) + [Frame(2000, bytes(1400))] * 2000))
            process.stdin.flush()
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=60) != 0
            assert b"Traceback" not in process.stderr.read()
        finally:
            process.kill()
    assert contents(workplace) == before
