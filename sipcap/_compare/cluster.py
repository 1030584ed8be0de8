"""Analyses runs on a dask.distributed cluster. Paths go out, and digests come back."""

import contextlib
import queue
import time
import uuid
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sipcap._compare.digest import Options, Outcome
from sipcap._compare.processes import Paths
from sipcap._extras import missing_extra
from sipcap._version import __version__
from sipcap.errors import SipcapError

_CONNECT_S = 10
# An adaptive cluster starts its workers only once it has tasks.
_WAIT_FOR_WORKERS_S = 120


def on_cluster(runs: list[Paths], options: Options, address: str) -> Generator[tuple[Paths, Outcome]]:
    """Gives outcomes as they come. Closing the generator withdraws the tasks."""
    with _connect(address) as client:
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        task, futures = _task(), {}
        for paths in runs:
            key = f"sipcap-{Path(paths[0]).name}-{uuid.uuid4().hex}"
            future = client.submit(task, list(paths), asdict(options), __version__, key=key)
            future.add_done_callback(finished.put)
            futures[future] = paths
        while futures:
            future = _next(finished, client, address)
            yield futures.pop(future), _outcome(future, address)


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise missing_extra("--scheduler", "dask.distributed", "cluster") from None
    # One that chokes on its address would hang, and print a traceback, when it is collected.
    client = type("Client", (distributed.Client,), {"__del__": lambda _: None})
    try:
        return client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise SipcapError(
            f"--scheduler {address}: no dask scheduler answers there ({error}). "
            "Give the address that `dask scheduler` printed, such as tcp://192.0.2.1:8786."
        ) from None


def _next(finished: queue.SimpleQueue[Any], client: Any, address: str) -> Any:
    last_staffed = time.monotonic()
    while True:
        with contextlib.suppress(queue.Empty):
            return finished.get(timeout=1)
        try:
            staffed = client.status == "running" and client.nthreads()
        except OSError:
            raise _lost(address) from None
        if staffed:
            last_staffed = time.monotonic()
        elif time.monotonic() - last_staffed > _WAIT_FOR_WORKERS_S:
            raise SipcapError(
                f"--scheduler {address}: it has had no workers for {_WAIT_FOR_WORKERS_S} s. "
                f"Start some with `dask worker {address}`."
            )


def _lost(address: str) -> SipcapError:
    return SipcapError(
        f"--scheduler {address}: the connection was lost. Start the scheduler and run this again; "
        "with --out, finished runs are not redone."
    )


def _outcome(future: Any, address: str) -> Outcome:
    from distributed import KilledWorker

    try:
        return dict(future.result())
    except KilledWorker:
        return {"error": "every worker that took it died. If memory ran out, give the workers more."}
    except (CancelledError, OSError):
        raise _lost(address) from None
    except Exception as error:
        return {"error": f"its worker failed ({type(error).__name__}: {error}). See the worker's log."}


def _task() -> Callable[[list[str], dict[str, Any], str], Outcome]:
    # A nested function is pickled whole: the scheduler needs no sipcap, and a worker can say it has none.
    def analyse(paths: list[str], options: dict[str, Any], version: str) -> dict[str, Any]:
        try:
            from sipcap._version import __version__ as installed

            found = f"sipcap {installed}"
        except ImportError:
            found = "no sipcap"
        if found != f"sipcap {version}":
            return {"error": f"its worker has {found}. Install sipcap {version} on every worker."}
        from sipcap._compare.worker import work

        return work(paths, options)

    return analyse
