"""Closed streams, signals and rival runs: the exit status stays true, and nothing is left behind."""

import contextlib
import gzip
import json
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace

import polars as pl
import pytest
from builder import ANSWERED, Leg, pcap
from builder.bulk import bulk_frames
from builder.running import COMMAND, cli, warnings

import sipcap
from sipcap._results.folder import save_folder

PATIENCE_S = 60
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
# More than a pipe holds, so that writing it returns only once sipcap is reading.
CALLS = 300
# Saves a result, and is killed before the given move of a file.
KILLED_SAVE = """
import itertools, os, pathlib, sys, sipcap
moves, replace = itertools.count(), pathlib.Path.replace
pathlib.Path.replace = lambda *paths: os._exit(9) if next(moves) == int(sys.argv[3]) else replace(*paths)
run = sipcap.analyze(sys.argv[1])
sipcap._results.folder.save_folder(pathlib.Path(sys.argv[2]), "parquet", run._result, lambda: "report")
"""


@pytest.fixture(scope="module")
def stream():
    legs = [Leg(f"c{n}", start=n * 50).play(ANSWERED) for n in range(CALLS)]
    return pcap(bulk_frames([message for leg in legs for message in leg]))


@contextlib.contextmanager
def started(*arguments, ignored=(), **environment):
    def set_signals():
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)

    command, env = [*COMMAND, *map(str, arguments)], os.environ | environment
    with subprocess.Popen(command, env=env, preexec_fn=set_signals, **PIPES) as process:
        try:
            yield process
        finally:
            process.kill()


def feed(process, data):
    process.stdin.write(data)
    process.stdin.flush()


def wait_for_stage(process, folder):
    while not list(folder.glob(".sipcap-*/new/*")):
        assert process.poll() is None
        time.sleep(0.002)


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["screen", "json"])
@pytest.mark.parametrize(("load", "status"), [(10, 0), (30, 1)])
@pytest.mark.mostly_slow
def test_the_gate_decides_the_status_when_nobody_reads(load_test, options, load, status):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, "analyze", load_test, "--require", str(load), *options]
    done = subprocess.run(command, stdout=writing, stderr=writing)
    os.close(writing)
    assert done.returncode == status


@pytest.mark.slow
def test_json_with_standard_error_closed(save):
    cut = save(pcap(Leg().play(ANSWERED))[:-10])
    done = cli("analyze", cut, "--json", preexec_fn=lambda: os.close(2))
    assert done.returncode == 0
    assert json.loads(done.stdout)["warnings"][0]["code"] == "file_cut_short"
    failed = cli("analyze", cut.with_name("absent"), "--json", preexec_fn=lambda: os.close(2))
    assert (failed.returncode, failed.stdout) == (2, "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_that_cannot_be_written_is_an_error(load_test):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = subprocess.run([*COMMAND, "analyze", load_test], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2 and b"No space left" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("writer_ends", [False, True], ids=["writer stays", "writer ends too"])
@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 0)[:-8]], ids=["plain", "gzip"])
def test_ctrl_c_on_a_pipe_gives_the_result_so_far(stream, pack, writer_ends):
    with started("analyze", "-", "--json", "--require", 1000) as process:
        feed(process, pack(stream + stream[24:50]))
        process.send_signal(signal.SIGINT)
        if writer_ends:
            process.stdin.close()
        summary = json.loads(process.stdout.read())
        assert process.wait(PATIENCE_S) == 130
    assert summary["calls"]["outcomes"]["answered"] == CALLS
    assert summary["capture"]["partial"] is True
    codes = [warning["code"] for warning in summary["warnings"]]
    assert codes[0] == "interrupted" and "file_cut_short" not in codes


@pytest.mark.slow
def test_a_partial_result_stays_marked_and_gives_way_to_the_next(stream, tmp_path):
    for data in (stream[: len(stream) // 2], stream):
        with started("analyze", "-", "--out", tmp_path) as process:
            feed(process, data)
            process.send_signal(signal.SIGINT)
            assert b"partial" in process.stdout.read().splitlines()[1]
            assert process.wait(PATIENCE_S) == 130
    assert sipcap.load(tmp_path).calls.height == CALLS
    assert "partial" in warnings(sipcap.analyze(tmp_path))["interrupted"]
    assert "This result is partial" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL], ids=lambda one: one.name)
@pytest.mark.parametrize("writes", [False, True], ids=["ladder", "write"])
@pytest.mark.mostly_slow
def test_show_ends_while_it_waits_on_a_pipe(stream, tmp_path, number, writes):
    options = ["--write", tmp_path / "call.pcap"] if writes else []
    with started("show", "-", "--call", "c1", *options, TMPDIR=str(tmp_path)) as process:
        feed(process, stream)
        time.sleep(0.2)
        process.send_signal(number)
        assert process.wait(PATIENCE_S) == (-number if number == signal.SIGKILL else 130)
    assert not list(tmp_path.iterdir())


def test_ctrl_c_while_a_text_file_is_awaited(load_test, tmp_path):
    os.mkfifo(tmp_path / "steps")
    with (
        started("analyze", load_test, "--steps", tmp_path / "steps") as process,
        (tmp_path / "steps").open("w"),
    ):
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE_S) == 130


@pytest.mark.slow
def test_a_hang_up_while_writing_leaves_nothing(load_test, tmp_path):
    with started("analyze", load_test, "--out", tmp_path / "out") as process:
        wait_for_stage(process, tmp_path / "out")
        process.send_signal(signal.SIGHUP)
        assert process.wait(PATIENCE_S) == 130
    assert not list(tmp_path.iterdir())


def test_under_nohup_a_hang_up_changes_nothing(stream):
    with started("analyze", "-", "--json", ignored=[signal.SIGHUP]) as process:
        feed(process, stream)
        process.send_signal(signal.SIGHUP)
        output, _ = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == 0 and json.loads(output)["capture"]["partial"] is False


@pytest.mark.slow
def test_a_later_run_clears_what_a_kill_left(load_test, tmp_path):
    with started("analyze", load_test, "--out", tmp_path) as process:
        wait_for_stage(process, tmp_path)
        process.kill()
    (tmp_path / ".sipcap-settings").mkdir()
    (tmp_path / ".sipcap-settings" / "mine").touch()
    assert len(list(tmp_path.glob(".*"))) == 2
    assert cli("analyze", load_test, "--out", tmp_path).returncode == 0
    assert [path.name for path in tmp_path.glob(".*/*")] == ["mine"]


@pytest.mark.slow
@pytest.mark.parametrize("part", ["earlier", "killed"])
def test_a_kill_among_the_moves_leaves_one_whole_result_to_the_next_run(save, tmp_path, part):
    out, earlier = tmp_path / "out", sipcap.analyze(save(Leg("earlier").play(ANSWERED)))
    save_folder(out, "parquet", earlier._result, lambda: "report")
    files = sum(path.is_file() for path in out.rglob("*"))
    move = files // 2 if part == "earlier" else files + files // 2
    arguments = [save(Leg("killed").play(ANSWERED)), out, str(move)]
    assert subprocess.run([sys.executable, "-c", KILLED_SAVE, *arguments]).returncode == 9
    assert "not a pcap" in cli("analyze", save(b"no capture"), "--out", out).stderr
    assert sipcap.load(out).calls["call_id"].to_list() == [part]
    assert not list(out.glob(".*"))


def test_of_two_runs_into_one_new_folder_the_later_stays(save, tmp_path):
    quick, slow = (sipcap.analyze(save(Leg(name).play(ANSWERED)))._result for name in ("quick", "slow"))

    def overtaken():
        save_folder(tmp_path / "out", "csv", quick, lambda: "quick")
        return "slow"

    save_folder(tmp_path / "out", "parquet", slow, overtaken)
    assert sipcap.load(tmp_path / "out").calls["call_id"].to_list() == ["slow"]
    assert not [*tmp_path.glob("out/.*"), *tmp_path.glob("out/*.csv")]


@pytest.mark.parametrize("part", ["table", "report"])
def test_a_failure_of_the_tables_or_of_the_report_beside_them_saves_nothing(save, tmp_path, part):
    def fail(*_):
        raise KeyboardInterrupt

    result, report = sipcap.analyze(save(Leg().play(ANSWERED)))._result, fail
    if part == "table":
        broken = {"broken": lambda: pl.LazyFrame({"a": ["text"]}).cast(pl.Int64)}
        result, report = replace(result, tables=result.tables | broken), lambda: "report"
    threads = set(threading.enumerate())
    with pytest.raises(sipcap.SipcapError if part == "table" else KeyboardInterrupt):
        save_folder(tmp_path / "out", "parquet", result, report)
    assert not (tmp_path / "out").exists()
    assert set(threading.enumerate()) <= threads
