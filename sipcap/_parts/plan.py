"""Where a capture is cut, and where each part's lead-in starts. Places are bytes of all its files in a
row."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from sipcap import _engine

_SECOND = 1_000_000_000
# Fragments and early responses span less than this.
_SHORTEST_LEAD_IN = 6 * _SECOND
# The first third of a lead-in is for meeting what is already under way, and nothing of it is kept.
_WARM_UP = 1 / 3
# Packets may be this far out of order, so a part is also given the files that begin just after its end.
_DISORDER = 60 * _SECOND


class OnePassNeeded(Exception):
    """The capture cannot be split exactly. `sipcap._present.parts` words the reason."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


@dataclass(frozen=True)
class Boundary:
    """sipcap/engine/src/part.rs describes this and `Part`."""

    path: str
    offset: int
    take_over_from: int


@dataclass(frozen=True)
class Part:
    paths: list[str]
    start: tuple[str, int] | None
    entry: Boundary | None
    exit: Boundary | None


class _File(NamedTuple):
    first_time: int
    path: str
    can_be_entered: bool


class _Place(NamedTuple):
    file: int
    offset: int
    time: int


class Layout:
    """A capture's files, in the order of their first packets."""

    def __init__(self, paths: Sequence[str]) -> None:
        found = [(path, _engine.first_packet(path)) for path in paths]
        self._files = sorted(_File(first[0], path, first[1]) for path, first in found if first)
        if len(self._files) < len(paths):
            raise OnePassNeeded("empty_file")
        *self._starts, self.size = accumulate(
            (Path(one.path).stat().st_size for one in self._files), initial=0
        )

    @property
    def can_be_cut(self) -> bool:
        return len(self._files) > 1 or self._files[0].can_be_entered

    def parts(self, cuts: Sequence[int], lead_in: int) -> list[Part]:
        """Each cut moves to the nearest place that reading can start at, so there may be fewer parts."""
        places = sorted({self._place(cut) for cut in cuts} - {self._place(0)})
        if not places:
            raise OnePassNeeded("small" if self.can_be_cut else "compressed")
        starts = [self._lead_in(cut, lead_in) for cut in places]
        boundaries = [self._boundary(cut, start) for cut, start in zip(places, starts, strict=True)]
        spans = zip([self._place(0), *starts], [*places, None], strict=True)
        return [
            Part(self._paths(start, end), self._start(start), entry, exit)
            for (start, end), entry, exit in zip(spans, [None, *boundaries], [*boundaries, None], strict=True)
        ]

    def true_lead_in(self, cut: int, lead_in: int) -> int:
        """It is longer than was asked where that is too short a time, or begins inside a compressed file."""
        place = self._place(cut)
        return max(lead_in, self._byte(place) - self._byte(self._lead_in(place, lead_in)))

    def _byte(self, place: _Place) -> int:
        return self._starts[place.file] + place.offset

    def _place(self, byte: int) -> _Place:
        index = bisect_right(self._starts, max(byte, 0)) - 1
        file, offset = self._files[index], byte - self._starts[index]
        found = _engine.boundary_after(file.path, offset) if file.can_be_entered and offset > 0 else None
        return _Place(index, *(found or (0, file.first_time)))

    def _lead_in(self, cut: _Place, size: int) -> _Place:
        byte, size = self._byte(cut), max(size, 1)
        while cut.time - (start := self._place(byte - size)).time < _SHORTEST_LEAD_IN and size < byte:
            size += size // 4 + 1
        return start

    def _boundary(self, cut: _Place, start: _Place) -> Boundary:
        warm = start.time + int(_WARM_UP * (cut.time - start.time))
        # A lead-in from the very beginning has missed nothing.
        take_over_from = warm - warm % _SECOND if start.file or start.offset else 0
        return Boundary(self._files[cut.file].path, cut.offset, take_over_from)

    def _start(self, start: _Place) -> tuple[str, int] | None:
        return (self._files[start.file].path, start.offset) if start.offset else None

    def _paths(self, start: _Place, end: _Place | None) -> list[str]:
        later = enumerate(self._files[start.file :], start.file)
        return [
            file.path
            for index, file in later
            if end is None or index <= end.file or file.first_time <= end.time + _DISORDER
        ]
