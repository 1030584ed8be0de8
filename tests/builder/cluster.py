"""A real dask scheduler and two workers, all on loopback."""

import contextlib
import json
import subprocess
import sys
from dataclasses import dataclass

import pytest

from .running import wait_for

# Even without a dashboard dask serves HTTP, by default on every interface.
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@dataclass
class Cluster:
    address: str
    client: object
    scheduler: subprocess.Popen
    workers: dict[int, subprocess.Popen]


@pytest.fixture
def start():
    """Starts a process that ends with the test."""
    with contextlib.ExitStack() as stack:

        def started(command, **options):
            process = stack.enter_context(subprocess.Popen(list(map(str, command)), text=True, **options))
            stack.callback(process.kill)
            return process

        yield started


@pytest.fixture
def cluster(start, tmp_path_factory):
    from distributed import Client

    home = tmp_path_factory.mktemp("dask")
    dask, contact = [sys.executable, "-m", "dask"], home / "scheduler.json"
    scheduler = start([*dask, "scheduler", *ON_LOOPBACK, "--port", 0, "--scheduler-file", contact], cwd=home)
    wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
    address = json.loads(contact.read_text())["address"]
    # With no nanny, a worker that is ended stays so.
    worker = [
        *dask,
        "worker",
        address,
        *ON_LOOPBACK,
        "--no-nanny",
        "--nthreads",
        1,
        "--local-directory",
        home,
    ]
    workers = [start(worker, cwd=home) for _ in range(2)]
    with Client(address, set_as_default=False, timeout=60) as client:
        client.wait_for_workers(2, timeout=60)
        yield Cluster(address, client, scheduler, {process.pid: process for process in workers})
