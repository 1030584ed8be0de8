"""The standard streams. A reader that goes away changes neither the work nor the exit status."""

from __future__ import annotations

import io
import os
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Output(io.FileIO):
    """Drops what cannot be written, where the cause is of the `harmless` kind."""

    def __init__(self, descriptor: int, harmless: type[OSError]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._harmless = harmless

    def write(self, data: ReadableBuffer, /) -> int:
        try:
            return super().write(data)
        except self._harmless:
            return memoryview(data).nbytes


def guard_streams() -> None:
    # A closed one would otherwise lend its number to the next file opened, such as a result's.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    # `| head` has seen what it wanted, but a result that did not fit on the disk is an error.
    sys.stdout = _guarded(sys.stdout, 1, BrokenPipeError)
    sys.stderr = _guarded(sys.stderr, 2, OSError)


def _guarded(stream: TextIO | None, descriptor: int, harmless: type[OSError]) -> TextIO:
    if stream and stream.isatty():
        return stream
    return io.TextIOWrapper(
        io.BufferedWriter(_Output(descriptor, harmless)),
        stream.encoding if stream else None,
        stream.errors if stream else "backslashreplace",
        line_buffering=descriptor == 2,
    )
