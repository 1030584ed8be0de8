"""The --steps file: a CSV with start, end and, if wanted, load."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from sipcap._inputs.delimited import located
from sipcap._inputs.moments import read_moment
from sipcap._inputs.numeric import LOAD, SECONDS
from sipcap._inputs.table import Column, Row, Table, read_table
from sipcap.errors import SipcapError

# Words that may follow "start" or "end" in a heading, as in "Start time (UTC)".
_TIME_UNITS = {**SECONDS, "time": 1, "utc": 1}
_COLUMNS = (
    Column("start", _TIME_UNITS, required=True, stems=("start_time",)),
    Column("end", _TIME_UNITS, required=True, stems=("end_time",)),
    Column("load", LOAD),
)


@dataclass(frozen=True)
class GivenStep:
    """A step that the user declared. Times are seconds since 1970."""

    start: float
    end: float
    load: float | None


def read_steps(path: Path, first_packet: float) -> list[GivenStep]:
    """The file's steps in time order."""
    table = read_table(path, _COLUMNS)
    steps = sorted(((_step(table, row, first_packet), row) for row in table.rows), key=lambda s: s[0].start)
    for (earlier, earlier_row), (later, later_row) in pairwise(steps):
        if later.start < earlier.end:
            raise SipcapError(
                f"{path}, line {later_row.line}: the step starts at {later_row.cells['start']!r}, before the "
                f"step on line {earlier_row.line} ends at {earlier_row.cells['end']!r}. "
                "Move one of them so that they do not overlap."
            )
    return [step for step, _ in steps]


def _step(table: Table, row: Row, first_packet: float) -> GivenStep:
    def moment(name: str) -> float:
        with located(table.path, row.line, name, row.cells[name]):
            return read_moment(row.cells[name], first_packet, table.decimal_mark, table.factors[name])

    start, end = moment("start"), moment("end")
    if end <= start:
        raise SipcapError(
            f"{table.path}, line {row.line}: end {row.cells['end']!r} is not after start "
            f"{row.cells['start']!r}. Give the moment at which the step ends, to the second, not its length."
        )
    return GivenStep(start, end, table.number(row, "load") if "load" in row.cells else None)
