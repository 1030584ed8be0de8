"""A table that may outgrow memory."""

import errno
import math
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from sipcap import _engine
from sipcap.errors import SipcapError

_HELD_BYTES = 8 << 20
# A capture can have hundreds of parts.
_HELD_BYTES_OF_A_PART = 1 << 20
# Once parts are joined, judging seldom reads these large tables. Parts compress them side by side, which
# leaves less to free at the end. One pass would lose more time than that saves.
_COMPRESSED_BY_PARTS = ("calls", "transactions", "messages")
# The notes on a part's cuts are freed before judging begins, which takes more memory than they do.
_HELD_WHOLE = ("states", "uses")


class Spool:
    """Takes batches, and writes them to a temporary file once they are many."""

    def __init__(self, table: str, of_a_part: bool) -> None:
        self._compressed = of_a_part and table in _COMPRESSED_BY_PARTS
        room = _HELD_BYTES_OF_A_PART if of_a_part else _HELD_BYTES
        self._room = math.inf if table in _HELD_WHOLE else room
        self._held: list[_engine.Rows] = []
        self._file: _engine.TableFile | None = None
        self.is_empty = True

    def add(self, batch: _engine.Rows) -> None:
        self._held.append(batch)
        self._room -= batch.size
        self.is_empty &= not len(batch)
        if self._room < 0:
            with _worded_errors():
                self._file = self._file or _engine.TableFile(tempfile.gettempdir(), batch, self._compressed)
                for rows in self._held:
                    self._file.write(rows)
            self._held.clear()

    def scan(self) -> pl.LazyFrame:
        """What it gives outlives the spool, since polars holds the file itself."""
        if self._file is None:
            return pl.concat(map(pl.DataFrame, self._held), rechunk=False).lazy()
        with _worded_errors(), open(_descriptor(self._file.finish()), "rb") as file:
            return pl.scan_ipc(file)

    @staticmethod
    def keep(table: bytes) -> pl.LazyFrame:
        """A part's whole table, which came in Arrow's file format."""
        if len(table) < _HELD_BYTES_OF_A_PART:
            return pl.read_ipc(table).lazy()
        with _worded_errors(), tempfile.TemporaryFile(prefix="sipcap-") as file:
            file.write(table)
            file.seek(0)
            return pl.scan_ipc(file)


def _descriptor(handle: int) -> int:
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.open_osfhandle(handle, os.O_RDONLY)
    return handle


@contextmanager
def _worded_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Free some space, or set TMPDIR to another disk."
        if os.strerror(errno.EMFILE) in str(error):  # the engine and polars leave `errno` unset
            advice = "Allow more open files with `ulimit -n`, or give fewer --jobs."
        raise SipcapError(
            f"{tempfile.gettempdir()}: cannot hold this capture's tables ({error}). {advice}"
        ) from None
