"""The compiled engine, built from sipcap/engine."""

from collections.abc import Sequence
from typing import Any

from sipcap._options import Reading
from sipcap._parts.plan import Part

class Rows:
    def __len__(self) -> int: ...
    @property
    def size(self) -> int:
        """In bytes."""
    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...

class TableFile:
    """A table in Arrow's file format, in a file without a name. Its methods raise OSError."""

    def __init__(self, folder: str, like: Rows, compressed: bool) -> None: ...
    def write(self, rows: Rows) -> None: ...
    def finish(self) -> int:
        """Gives a descriptor of the file (on Windows, a handle), which the caller must close."""

class Pass:
    """One pass over a capture or a part of one, on threads of its own. It starts at once."""

    def __init__(self, request: Reading, part: Part | None = None) -> None: ...
    @property
    def bytes_read(self) -> int: ...
    @property
    def totals(self) -> dict[str, Any] | None:
        """Set once the last rows have been taken."""
    def poll(self) -> tuple[str, Rows] | None:
        """A table's name and some of its rows, if any come within 0.1 s."""
    def cancel(self) -> None: ...
    def stop_pipes(self) -> None:
        """Ends each pipe shortly, as if its writer had closed it."""

def extract_packets(
    request: Reading, wanted: Sequence[tuple[int, int, int, int, int, int, int | None]]
) -> list[tuple[int, int, int, int, bytes]]:
    """From (first frame, last frame, src, port, dst, port, SSRC) to (frame, ns, link, length, bytes)."""

def key_log_of(request: Reading, sessions: Sequence[int]) -> str:
    """The lines of these TLS sessions, from the key logs and from the capture itself."""

def partition(
    points: Sequence[tuple[float, float, float]], ends: Sequence[int], level: float, line: float | None
) -> list[tuple[int, bool]]:
    """From (time, value, weight), possible ends and penalties, to each piece's (end, is a line)."""

def misfit_topics(parts: Sequence[tuple[object, object]]) -> set[int]:
    """From each part's data frames `states` and `uses`, in order, to the topics in which they do not fit."""

def float_bytes(table: object) -> bytes:
    """The values of a data frame's only column, which is of Float64 and has no nulls."""

def return_freed_memory() -> None:
    """Gives the system back what finished passes had used."""

def first_packet(path: str) -> tuple[int, bool] | None:
    """Its time, and whether the file can be entered midway. None without a sound first packet."""

def boundary_after(path: str, offset: int) -> tuple[int, int] | None:
    """Where a packet's record ends soon after this offset, and the time of the next packet."""

def empty_tables() -> list[tuple[str, Rows]]:
    """Every table of facts, without rows."""

def code_names() -> dict[str, list[str]]:
    """For each column that holds an enum, the names of its numbers."""
