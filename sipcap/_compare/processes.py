"""Analyses each run in a new Python process.

Not multiprocessing: its fork can deadlock on polars' threads, its spawn runs the caller's script again, and
one killed worker breaks its whole pool. A process for each run also gives its memory back.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import asdict

from sipcap._compare.digest import Options, Outcome, attempt

Paths = tuple[str, ...]

_WORKER = "from sipcap._compare.processes import serve; serve()"


def in_processes(runs: list[Paths], options: Options, jobs: int) -> Generator[tuple[Paths, Outcome]]:
    """Gives outcomes as they come. Closing the generator ends the workers."""
    workers = _Workers(options, jobs)
    with ThreadPoolExecutor(jobs) as threads:
        try:
            futures = {threads.submit(workers.run, paths): paths for paths in runs}
            while futures:
                # polars' signal handler resumes a wait that has no timeout, so Ctrl-C would go unheard.
                for future in wait(futures, timeout=0.2, return_when=FIRST_COMPLETED).done:
                    yield futures.pop(future), future.result()
        finally:
            workers.stop()


class _Workers:
    def __init__(self, options: Options, jobs: int) -> None:
        self._options = options
        self._lock = threading.Lock()
        self._started: list[subprocess.Popen[bytes]] = []
        self._stopped = False
        self._environment = {
            "POLARS_MAX_THREADS": str(max(2, (os.cpu_count() or 1) // jobs)),
            **os.environ,
            "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        }

    def run(self, paths: Paths) -> Outcome:
        with tempfile.TemporaryFile() as complaints:
            with self._lock:
                if self._stopped:
                    return {"error": "interrupted"}
                worker = subprocess.Popen(
                    [sys.executable, "-P", "-c", _WORKER],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=complaints,
                    env=self._environment,
                    # Ctrl-C is for the parent alone, or a worker's end would read as a bad capture.
                    start_new_session=True,
                )
                self._started.append(worker)
            assert worker.stdin and worker.stdout
            with contextlib.suppress(BrokenPipeError), worker:
                worker.stdin.write(json.dumps([paths, asdict(self._options)]).encode() + b"\n")
                worker.stdin.flush()
                answer = worker.stdout.readline()
                if answer.endswith(b"\n"):
                    return dict(json.loads(answer))
            complaints.seek(0)
            return {"error": _ending(worker.wait(), complaints.read().decode(errors="replace"))}

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for worker in self._started:
                worker.kill()


def _ending(status: int, complaints: str) -> str:
    if status < 0:
        return f"its process was ended by signal {-status}. If memory ran out, try fewer --jobs."
    cause = (complaints.strip().splitlines() or [f"exit status {status}"])[-1]
    return f"its process failed ({cause}). Try `sipcap analyze` on it alone."


def serve() -> None:
    """The worker: one line of JSON in, one out."""
    paths, options = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    print(json.dumps(attempt(paths, Options(**options))), flush=True)


def _end_with_parent() -> None:
    """The pipe closes however the parent ends. Temporary files have no names, so nothing needs clearing."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
