"""Campaigns on a real dask cluster."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest
from builder.running import COMMAND, cli, wait_for
from comparing import once_read, staircase

import sipcap
from sipcap import _cluster as cluster_module

pytestmark = pytest.mark.slow


@pytest.fixture
def runs(record):
    """Relative names, which mean nothing in the workers' own folder."""
    groups = [("old", 10), ("old", 10), ("new", 20), ("new", 20), ("new", 30)]
    return [f"{name}={record(staircase(10, 20, 30, 40, holds=holds)).name}" for name, holds in groups]


@pytest.fixture
def compare_on_cluster(cluster, start, tmp_path):
    def begin(*runs):
        command = [*COMMAND, "compare", *runs, "--json", "--scheduler", cluster.address]
        return start(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    return begin


def test_the_cluster_gives_the_local_result_and_names_what_it_cannot_read(runs, compare_on_cluster, tmp_path):
    command = compare_on_cluster(*runs, "new=missing.pcap")

    printed, complaints = command.communicate(timeout=120)

    local = json.loads(cli("compare", *runs, "--json", cwd=tmp_path).stdout)
    assert json.loads(printed)["groups"] == local["groups"]
    assert command.returncode == 2
    assert "missing.pcap: no such file on the worker" in complaints


def test_a_worker_that_is_ended_in_the_middle_of_a_capture(cluster, runs, compare_on_cluster, tmp_path):
    local = json.loads(cli("compare", *runs, "--json", cwd=tmp_path).stdout)
    capture, aside = tmp_path / "run2.pcap", tmp_path / "aside"
    # As a pipe that gives only half of it, the capture keeps its worker at work until it is ended.
    capture.rename(aside)
    os.mkfifo(capture)
    command = compare_on_cluster(*runs)

    with once_read(capture) as pipe:
        pipe.write(aside.read_bytes()[: aside.stat().st_size // 2])
        (reader,) = [w for w, keys in cluster.client.processing().items() if capture.name in str(keys)]
        victim = cluster.workers[cluster.client.run(os.getpid, workers=[reader])[reader]]
        aside.replace(capture)
        assert command.poll() is None
        victim.kill()
        victim.wait()

    printed, complaints = command.communicate(timeout=120)
    assert command.returncode == 0, complaints
    assert json.loads(printed) == local
    assert len(cluster.client.nthreads()) == 1


def test_ctrl_c_frees_the_workers(cluster, compare_on_cluster, tmp_path):
    def busy():
        return sum(cluster.client.run(lambda dask_worker: dask_worker.state.executing_count).values())

    os.mkfifo(tmp_path / "endless")
    command = compare_on_cluster("endless")

    with once_read(tmp_path / "endless"):
        assert busy() == 1
        command.send_signal(signal.SIGINT)

        _, complaints = command.communicate(timeout=60)
        assert (command.returncode, "Traceback" in complaints) == (130, False)
        wait_for(lambda: not busy())


def test_a_scheduler_that_dies_gets_a_message(cluster, compare_on_cluster, tmp_path):
    os.mkfifo(tmp_path / "endless")
    command = compare_on_cluster("endless")

    with once_read(tmp_path / "endless"):
        cluster.client.close()
        cluster.scheduler.kill()
        _, complaints = command.communicate(timeout=120)

    assert command.returncode == 2
    assert "the connection was lost" in complaints
    assert "Traceback" not in complaints


def test_workers_with_another_version_are_not_believed(cluster, record, monkeypatch):
    monkeypatch.setattr(cluster_module, "__version__", "99")

    with pytest.raises(sipcap.SipcapError, match="Install sipcap 99 on every worker"):
        sipcap.compare({"a": record(staircase(10))}, scheduler=cluster.address)


def test_an_unreachable_scheduler_gets_a_message(record, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_S", 1)
    # Bound and not listening, so the port is ours and refuses.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"

        with pytest.raises(sipcap.SipcapError, match=f"{address}: no dask scheduler answers"):
            sipcap.compare({"a": record(staircase(10))}, scheduler=address)


def test_without_dask_it_says_what_to_install(record, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)

    with pytest.raises(sipcap.SipcapError, match=r"pip install 'distributed>="):
        sipcap.compare({"a": record(staircase(10))}, scheduler="unused")
