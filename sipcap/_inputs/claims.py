"""The --claims file: what another harness reported, as a table of steps, a log of calls or k6's summary."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sipcap._inputs import call_log
from sipcap._inputs.call_log import CallLog
from sipcap._inputs.claim_columns import FIGURES, LOAD_COLUMN, UNCHECKED, with_user_names
from sipcap._inputs.k6 import Totals, read_k6
from sipcap._inputs.refusals import TABLE_LIMIT, SizeLimit, refuse_unfit
from sipcap._inputs.table import Row, Table, find_header, parse_table
from sipcap._inputs.text import read_text
from sipcap.errors import SipcapError

_LIMIT = SizeLimit(64, "Give the figures of each step, or the log of a shorter run")
_COLUMNS = (LOAD_COLUMN, *FIGURES)


@dataclass(frozen=True)
class StepClaims:
    """Each row's `load` and its filled claims, in the file's order; and what else the file holds."""

    rows: list[dict[str, float]]
    unread_columns: list[str]
    unread_lines: list[int]


Claims = StepClaims | CallLog | Totals


def read_claims(path: Path, names: Mapping[str, str] | None = None) -> Claims:
    """`names` gives sipcap's name for each of the file's own."""
    text, names = read_text(path, _LIMIT), names or {}
    if text.lstrip().startswith("{"):
        return read_k6(path, text, names)
    if text.lstrip().startswith(("<?xml", "<testResults")):
        return call_log.read_jtl_xml(path, text, names)
    if _is_log(path, text, names):
        return call_log.read_call_log(path, text, names)
    refuse_unfit(path, text.encode(), TABLE_LIMIT)
    table = parse_table(path, text, with_user_names(_COLUMNS, names), hint="--column THEIRS=OURS")
    if all(len(row.cells) == 1 for row in table.rows):
        raise SipcapError(
            f"{path}: nothing is claimed beside load. Add any of these columns, or name one with "
            f"--column THEIRS=OURS: {', '.join(column.name for column in FIGURES)}."
        )
    rows = [_claims(table, row) for row in table.rows]
    _refuse_fractions(table)
    return StepClaims(rows, table.unread_columns, table.unread_lines)


def _is_log(path: Path, text: str, names: Mapping[str, str]) -> bool:
    """A log says when each call began, or which it was. So may a table of steps, but that has a load."""
    known = {column.name: column for column in (*_COLUMNS, *call_log.COLUMNS)}
    columns = with_user_names(list(known.values()), names)
    _, header = find_header(path, text, columns, expected=_COLUMNS)
    found = {one.name for one in columns if any(one.factor_for(cell) for cell in header.cells)} - {UNCHECKED}
    return "call_id" in found or ("start" in found and not found & {"load", "attempts", "success_pct"})


def _claims(table: Table, row: Row) -> dict[str, float]:
    claims = {name: table.number(row, name) for name in table.columns if name in row.cells}
    for name, value in claims.items():
        if name.endswith("_pct") and value > 100:
            raise SipcapError(
                f"{table.path}, line {row.line}: {name} {row.cells[name]!r} is over 100. Correct it."
            )
    return claims


def _refuse_fractions(table: Table) -> None:
    """Under "Success rate", 0.98 may be 98% or 0.98%."""
    for name in table.unitless & {"success_pct", "failure_pct"}:
        bare = [row for row in table.rows if name in row.cells and row.cells[name][-1].isdigit()]
        row = max(bare, key=lambda row: table.number(row, name), default=None)
        if row and 0 < table.number(row, name) <= 1:
            raise SipcapError(
                f"{table.path}, line {row.line}: {name} {row.cells[name]!r} may be a fraction or a "
                "percentage. Write percentages, and put % in the cells or the heading."
            )
