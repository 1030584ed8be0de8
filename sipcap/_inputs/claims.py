"""The --claims file: what another harness reported, one row a step."""

from pathlib import Path

from sipcap._inputs.numeric import COUNT, LOAD, MILLISECONDS, PERCENT
from sipcap._inputs.table import Column, Row, Table, read_table
from sipcap.errors import SipcapError

_DELAYS = ("srd_mean", "srd_p95", "rrd_mean", "rrd_p95", "mean_jitter", "max_delta")
_CLAIMS = (
    *(Column(name, COUNT) for name in ("attempts", "successful", "failed")),
    Column("success_pct", PERCENT, stems=("success", "success_rate")),
    *(Column(name, COUNT) for name in ("retransmissions", "timeouts")),
    *(Column(f"{stem}_ms", MILLISECONDS, stems=(stem,)) for stem in _DELAYS),
)


def read_claims(path: Path) -> list[dict[str, float]]:
    """Each row's `load` and its filled claims, in the file's order."""
    table = read_table(path, (Column("load", LOAD, required=True), *_CLAIMS))
    if all(len(row.cells) == 1 for row in table.rows):
        names = ", ".join(column.name for column in _CLAIMS)
        raise SipcapError(
            f"{path}: nothing is claimed beside load. Add and fill any of these columns: {names}."
        )
    return [_claims(table, row) for row in table.rows]


def _claims(table: Table, row: Row) -> dict[str, float]:
    claims = {name: table.number(row, name) for name in table.columns if name in row.cells}
    if claims.get("success_pct", 0) > 100:
        raise SipcapError(
            f"{table.path}, line {row.line}: success_pct {row.cells['success_pct']!r} is over 100. "
            "Correct it."
        )
    return claims
