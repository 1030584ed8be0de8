"""The progress bar and Ctrl-C."""

import contextlib
import json
import os
import pty
import select
import signal
import subprocess
import time

import pytest
from builder.running import COMMAND, cli

import sipcap

PATIENCE_S = 60
HIDE_CURSOR, SHOW_CURSOR = b"\x1b[?25l", b"\x1b[?25h"


@contextlib.contextmanager
def started(*arguments, **environment):
    """With a terminal as standard error. Gives the process and the terminal's other end."""
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm"} | environment
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": terminal}

    def hear_ctrl_c():  # A background job's children inherit it ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen([*COMMAND, *arguments], env=env, preexec_fn=hear_ctrl_c, **pipes) as process:
        os.close(terminal)
        try:
            yield process, screen
        finally:
            process.kill()
            os.close(screen)


def read(screen, until=None):
    seen = b""
    with contextlib.suppress(OSError):  # How Linux says that the other end has closed.
        while not (until and until in seen):
            assert select.select([screen], [], [], PATIENCE_S)[0], seen
            if not (more := os.read(screen, 4096)):
                break
            seen += more
    return seen


def files(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_progress_shows_on_a_terminal_and_stays_out_of_the_json(load_test):
    with started("analyze", load_test, "--json") as (process, screen):
        seen = read(screen, until=b"Reading")
        output, _ = process.communicate(timeout=PATIENCE_S)
        seen += read(screen)
    assert b"Reading" in seen and seen.rfind(SHOW_CURSOR) > seen.rfind(HIDE_CURSOR)
    assert json.loads(output)["capacity"]["status"] == "found"


def test_no_progress_without_a_terminal_even_when_colour_is_forced(load_test):
    done = cli("analyze", load_test, env=os.environ | {"FORCE_COLOR": "1", "TERM": "xterm"})
    assert (done.returncode, done.stderr) == (0, "")
    assert "Reading" not in done.stdout


@pytest.mark.parametrize("interruption", [signal.SIGHUP, signal.SIGTERM], ids=["hang-up", "kill"])
def test_an_interruption_while_reading_restores_the_terminal(load_test, tmp_path, interruption):
    with started("analyze", "-", "--out", tmp_path / "out", TMPDIR=str(tmp_path)) as (process, screen):
        process.stdin.write(load_test.read_bytes()[:500_000])
        process.stdin.flush()
        process.send_signal(interruption)
        seen = read(screen)
        assert process.wait(PATIENCE_S) == 130
        assert process.stdout.read() == b""
    assert b"Traceback" not in seen and seen.rfind(SHOW_CURSOR) > seen.rfind(HIDE_CURSOR)
    assert not files(tmp_path)


@pytest.mark.slow
def test_ctrl_c_on_a_pipe_restores_the_terminal(load_test):
    with started("analyze", "-") as (process, screen):
        process.stdin.write(load_test.read_bytes()[:500_000])
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        seen = read(screen)
        assert process.wait(PATIENCE_S) == 130
    assert b"partial" in seen and seen.rfind(SHOW_CURSOR) > seen.rfind(HIDE_CURSOR)


@pytest.mark.slow
def test_ctrl_c_while_writing_leaves_the_earlier_result(load_test, tmp_path):
    sipcap.analyze(load_test, to_time=12).save(tmp_path)
    before, entries = files(tmp_path), set(tmp_path.iterdir())
    with started("analyze", load_test, "--out", tmp_path, "--format", "csv") as (process, screen):
        while set(tmp_path.iterdir()) == entries:
            assert process.poll() is None
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        seen = read(screen)
        assert process.wait(PATIENCE_S) == 130, seen
    assert b"Traceback" not in seen
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    "moment",
    ["exec('signal.raise_signal(15)')", "type('T', (), {'__del__': lambda _: signal.raise_signal(15)})()"],
    ids=["in exec", "in a finaliser"],
)
def test_a_kill_gives_130_wherever_it_lands(tmp_path, moment):
    (tmp_path / "killed.py").write_text(
        "import signal, time, sipcap._cli as cli\n"
        f"cli.build_app = lambda _: lambda **_: (bool({moment}), time.sleep(20))\n"
        "cli.main()\n"
    )
    done = subprocess.run([COMMAND[0], "-m", "killed"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")
