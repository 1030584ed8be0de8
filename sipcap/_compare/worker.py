"""What runs on a dask worker."""

from pathlib import Path
from typing import Any

from sipcap._compare.digest import Options, Outcome, attempt
from sipcap.errors import SipcapError


def work(paths: list[str], options: dict[str, Any]) -> Outcome:
    from distributed import get_worker

    worker = get_worker()
    if missing := [path for path in paths if not Path(path).exists()]:
        return {
            "error": f"{missing[0]}: no such file on the worker {worker.address}. "
            "Check the name, and that the workers see the captures under the same paths."
        }
    task = worker.state.tasks[worker.get_current_task()]

    def stop_if_withdrawn(_bytes_read: int) -> None:
        # dask cannot interrupt a running task; it only marks it.
        if task.state == "cancelled":
            raise SipcapError("interrupted")

    return attempt(paths, Options(**options), stop_if_withdrawn)
