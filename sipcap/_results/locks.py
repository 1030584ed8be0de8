"""Advisory locks on folders. The system lets go of one when its process dies, however that happens."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

_RETRY_S = 0.02


@contextlib.contextmanager
def locked(folder: Path, patience_s: float = 0) -> Iterator[bool]:
    """Gives False if another process kept the lock, or if the folder or its file system allows none."""
    with contextlib.ExitStack() as held:
        try:
            descriptor = os.open(folder, os.O_RDONLY | getattr(os, "O_DIRECTORY", 0))
            held.callback(os.close, descriptor)
            is_ours = _acquire(descriptor, time.monotonic() + patience_s)
        except OSError:
            is_ours = False
        yield is_ours


def _acquire(descriptor: int, deadline: float) -> bool:
    if sys.platform == "win32":
        return False
    import fcntl

    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(_RETRY_S)
        else:
            return True
