"""A table that may outgrow memory."""

import tempfile
from typing import IO

import polars as pl

from sipcap.errors import SipcapError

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

    def scan(self) -> pl.LazyFrame:
        rest = pl.concat(self._batches, rechunk=False).lazy()
        return pl.concat([pl.scan_ipc(self._parts), rest]) if self._parts else rest

    def close(self) -> None:
        """What `scan` gave stays readable, since polars holds the files itself."""
        for part in self._parts:
            part.close()

    def _spill(self) -> None:
        try:
            self._parts.append(tempfile.TemporaryFile(prefix="sipcap-"))  # noqa: SIM115
            pl.concat(self._batches, rechunk=False).write_ipc(self._parts[-1])
            self._parts[-1].flush()
            self._parts[-1].seek(0)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise SipcapError(
                f"{tempfile.gettempdir()}: cannot hold this capture's tables ({error}). "
                "Free some space, or set TMPDIR to another disk."
            ) from None
        self._batches, self._bytes = [], 0
