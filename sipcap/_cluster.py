"""Runs work on a dask.distributed cluster whose workers see the same files."""

import contextlib
import queue
import time
import uuid
from collections.abc import Callable, Generator, Hashable, Iterable, Mapping
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any, TypeVar

from sipcap._extras import missing_extra
from sipcap._version import __version__
from sipcap.errors import SipcapError

_CONNECT_S = 10
# An adaptive cluster starts its workers only once it has tasks.
_WAIT_FOR_WORKERS_S = 120

Key = TypeVar("Key", bound=Hashable)
# A name for dask's dashboard, and arguments of plain types, which the scheduler can hold without sipcap.
Task = tuple[str, tuple[Any, ...]]


class Cluster(contextlib.AbstractContextManager["Cluster"]):
    """Leaving it withdraws its tasks. `if_lost` ends the sentence that tells the user to start again."""

    def __init__(self, address: str, if_lost: str = "") -> None:
        self._address, self._if_lost, self._client = address, if_lost, _connect(address)

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def threads(self) -> int:
        try:
            return sum(self._client.nthreads().values()) if self._client.status == "running" else 0
        except OSError:
            raise self._lost() from None

    def run(self, module: str, tasks: Mapping[Key, Task]) -> Generator[tuple[Key, dict[str, Any]]]:
        """Gives what the module's `work` returns for each task, or its `error`, as they finish."""
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        entry, futures = _entry_point(), {}
        for key, (name, arguments) in tasks.items():
            label = f"sipcap-{name}-{uuid.uuid4().hex}"
            future = self._client.submit(entry, module, arguments, __version__, key=label)
            future.add_done_callback(finished.put)
            futures[future] = key
        try:
            while futures:
                future = self._next(finished)
                yield futures.pop(future), self._outcome(future)
                future.release()
        finally:
            for future in futures:
                future.release()

    def _next(self, finished: queue.SimpleQueue[Any]) -> Any:
        last_staffed = time.monotonic()
        while True:
            with contextlib.suppress(queue.Empty):
                return finished.get(timeout=1)
            if self.threads():
                last_staffed = time.monotonic()
            elif time.monotonic() - last_staffed > _WAIT_FOR_WORKERS_S:
                raise SipcapError(
                    f"--scheduler {self._address}: it has had no workers for {_WAIT_FOR_WORKERS_S} s. "
                    f"Start some with `dask worker {self._address}`."
                )

    def _lost(self) -> SipcapError:
        return SipcapError(
            f"--scheduler {self._address}: the connection was lost. "
            f"Start the scheduler and run this again{self._if_lost}."
        )

    def _outcome(self, future: Any) -> dict[str, Any]:
        from distributed import KilledWorker

        try:
            return dict(future.result())
        except KilledWorker:
            return {"error": "every worker that took it died. If memory ran out, give the workers more."}
        except (CancelledError, OSError):
            raise self._lost() from None
        except Exception as error:
            return {"error": f"its worker failed ({type(error).__name__}: {error}). See the worker's log."}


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


def _entry_point() -> Callable[[str, tuple[Any, ...], str], dict[str, Any]]:
    # A nested function is pickled whole: the scheduler needs no sipcap, and a worker can say it has none.
    def enter(module: str, arguments: tuple[Any, ...], version: str) -> dict[str, Any]:
        try:
            from sipcap._version import __version__ as installed

            found = f"sipcap {installed}"
        except ImportError:
            found = "no sipcap"
        if found != f"sipcap {version}":
            return {"error": f"its worker has {found}. Install sipcap {version} on every worker."}
        from importlib import import_module

        from sipcap.errors import SipcapError

        try:
            return dict(import_module(module).work(*arguments))
        except SipcapError as error:
            return {"error": str(error)}

    return enter


def begin_task(paths: Iterable[str]) -> Callable[[int], None]:
    """On a worker: checks that it has the files, and gives a `progress` that stops a withdrawn task."""
    from distributed import get_worker

    worker = get_worker()
    if missing := [path for path in paths if not Path(path).exists()]:
        raise SipcapError(
            f"{missing[0]}: no such file on the worker {worker.address}. "
            "Check the name, and that the workers see the captures under the same paths."
        )
    task = worker.state.tasks[worker.get_current_task()]

    def stop_if_withdrawn(_bytes_read: int) -> None:
        # dask cannot interrupt a running task; it only marks it.
        if task.state == "cancelled":
            raise SipcapError("interrupted")

    return stop_if_withdrawn
