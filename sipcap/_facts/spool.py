"""A table that may outgrow memory."""

import tempfile
from collections.abc import Callable
from typing import IO

import polars as pl

from sipcap.errors import SipcapError

_SMALL_BYTES = 1 << 20
_FIRST_PART_BYTES = 8 << 20
_LARGEST_PART_BYTES = 64 << 20


class Spool:
    """Takes batches, and writes them to files that have no name, so that no crash can leave them behind."""

    def __init__(self) -> None:
        self._batches: list[pl.DataFrame] = []
        self._bytes = 0
        self._parts: list[IO[bytes]] = []

    def add(self, batch: pl.DataFrame) -> None:
        # Each part is an open file, so later ones are larger.
        if self._bytes > min(_FIRST_PART_BYTES * (1 + len(self._parts) // 8), _LARGEST_PART_BYTES):
            self._spill()
        self._batches.append(batch)
        self._bytes += int(batch.estimated_size())

    def scan(self, one_file: bool = False) -> pl.LazyFrame:
        rest = pl.concat(self._batches, rechunk=False).lazy()
        rows = pl.concat([pl.scan_ipc(self._parts), rest]) if self._parts else rest
        if not (one_file and (self._parts or self._bytes > _SMALL_BYTES)):
            return rows
        with _temporary_file(lambda file: rows.sink_ipc(file, compression="uncompressed")) as file:
            return pl.scan_ipc(file)

    def close(self) -> None:
        """What `scan` gave stays readable, since polars holds the files itself."""
        for part in self._parts:
            part.close()

    @staticmethod
    def keep(table: bytes) -> pl.LazyFrame:
        """A whole table that came in Arrow's file format."""
        if len(table) < _SMALL_BYTES:
            return pl.read_ipc(table).lazy()
        with _temporary_file(lambda file: file.write(table)) as file:
            return pl.scan_ipc(file)

    def _spill(self) -> None:
        self._parts.append(_temporary_file(pl.concat(self._batches, rechunk=False).write_ipc))
        self._batches, self._bytes = [], 0


def _temporary_file(write: Callable[[IO[bytes]], object]) -> IO[bytes]:
    try:
        file = tempfile.TemporaryFile(prefix="sipcap-")  # noqa: SIM115
        write(file)
        file.flush()
        file.seek(0)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise SipcapError(
            f"{tempfile.gettempdir()}: cannot hold this capture's tables ({error}). "
            "Free some space, or set TMPDIR to another disk."
        ) from None
    return file
