"""A result folder: the summary, the public tables, and the facts from which it can be judged anew.

A folder saved by any release must open in every later one. To change what is stored, raise FOLDER_SCHEMA
and convert the older form in `_facts/migration.py`.
"""

import contextlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from sipcap._facts.facts import Facts
from sipcap._facts.migration import migrated
from sipcap._options import Judging, Reading
from sipcap._results.checksums import fingerprint, is_unchanged, json_checksum, json_text
from sipcap._results.result import Result
from sipcap._results.staging import staged
from sipcap._results.target import FACTS, MANIFEST, check_format, check_target, own_files
from sipcap._signals import uninterrupted
from sipcap._version import FOLDER_SCHEMA, SUMMARY_SCHEMA
from sipcap.errors import SipcapError

_CHANGED = "its checksum is not the one that it was saved with"
_SUMMARY_PARTS = ["settings", "capture", "dut", "sip", "calls", "registrations", "media", "steps", "capacity"]
_TYPES: dict[str, pl.DataType] = {
    "integer": pl.Int64(),
    "float": pl.Float64(),
    "text": pl.String(),
    "boolean": pl.Boolean(),
    "time": pl.Datetime("ns", "UTC"),
}
# A spreadsheet runs such text as a formula. Text with apostrophes before it gains one too, to be reversible.
_FORMULA = r"('*[=+\-@\t\r])"


def holds_whole_result(folder: Path) -> bool:
    """As opposed to none, or one whose reading was interrupted."""
    try:
        return not _read_json(folder / "summary.json")["capture"].get("partial")
    except (SipcapError, KeyError, TypeError):
        return False


def save_folder(folder: Path, table_format: str, result: Result, report: Callable[[], str]) -> None:
    check_format(table_format)
    check_target(folder, table_format)
    with staged(folder, own_files) as stage:
        (stage / FACTS).mkdir()
        names = {dtype: name for name, dtype in _TYPES.items()}
        columns, tables = {}, {}
        for name, scan in result.tables.items():
            table = tables[stage / f"{name}.{table_format}"] = scan()
            columns[name] = {column: names[dtype] for column, dtype in table.collect_schema().items()}
        tables |= {stage / FACTS / f"{name}.facts": table for name, table in result.facts.tables.items()}
        with _written_meanwhile(tables):
            (stage / "summary.json").write_text(json_text(result.summary), encoding="utf-8")
            (stage / "report.html").write_text(report(), encoding="utf-8", errors="replace")
        files = sorted(path for path in stage.rglob("*") if path.is_file())
        manifest = {
            "schema": FOLDER_SCHEMA,
            "format": table_format,
            "files": {path.relative_to(stage).as_posix(): fingerprint(path) for path in files},
            "columns": columns,
            "names": result.facts.names,
            "reading": asdict(result.facts.reading),
            "judging": asdict(result.judging),
            "totals": result.facts.totals,
        }
        manifest["crc32"] = json_checksum(manifest)
        (stage / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")


def open_folder(folder: Path) -> Result:
    if not folder.is_dir():
        raise SipcapError(f"{folder}: no such folder. Give one that `--out` or `Run.save` wrote.")
    if not (folder / MANIFEST).exists():
        raise SipcapError(
            f"{folder}: is a folder, and not a result: it has no {MANIFEST}. "
            f"To analyse the captures in it, name them, as in {folder / '*.pcap'}."
        )
    manifest, summary = _read_json(folder / MANIFEST), _read_json(folder / "summary.json")
    try:
        if manifest["schema"] > FOLDER_SCHEMA or summary["schema"] > SUMMARY_SCHEMA:
            raise SipcapError(
                f"{folder}: was saved by a later sipcap ({summary['version']}). Upgrade to open it."
            )
        _check_files(folder, manifest)
        tables = {
            name: _scan_table(folder / f"{name}.{manifest['format']}", columns).clone
            for name, columns in manifest["columns"].items()
        }
        if missing := [part for part in _SUMMARY_PARTS if part not in summary]:
            raise _damaged(folder / "summary.json", f"it has no {missing[0]}")
        stored = [Path(name) for name in manifest["files"] if name.endswith(".facts")]
        facts = {path.stem: _scan_table(folder / FACTS / path.name, {}) for path in stored}
        facts = migrated(facts, manifest["schema"])
        options = {
            name: tuple(v) if name in ("start", "end") and v else v for name, v in manifest["reading"].items()
        }
        return Result(
            summary,
            tables,
            Facts(manifest["names"], Reading(**options), facts, manifest["totals"]),  # type: ignore[arg-type]
            Judging(**manifest["judging"]),
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise _damaged(folder, f"its description lacks {error}") from None


def _damaged(path: Path, cause: object) -> SipcapError:
    return SipcapError(
        f"{path}: this part of a saved result is damaged ({cause}). Analyse the capture again."
    )


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise _damaged(path, error) from None


def _check_files(folder: Path, manifest: dict[str, Any]) -> None:
    described = {name: part for name, part in manifest.items() if name != "crc32"}
    # The first release gave the manifest no checksum of its own.
    if "crc32" in manifest and manifest["crc32"] != json_checksum(described):
        raise _damaged(folder / MANIFEST, _CHANGED)
    for name, saved in manifest["files"].items():
        try:
            if name != "report.html" and not is_unchanged(folder / name, saved):
                raise _damaged(folder / name, _CHANGED)
        except (OSError, ValueError) as error:
            raise _damaged(folder / name, getattr(error, "strerror", error)) from None


@contextlib.contextmanager
def _written_meanwhile(tables: dict[Path, pl.LazyFrame]) -> Iterator[None]:
    """The report keeps Python busy and the tables polars. One table at a time bounds the memory."""
    writer = ThreadPoolExecutor(1)
    try:
        writes = [writer.submit(_write_table, table, path) for path, table in tables.items()]
        yield
        for write in writes:
            write.result()
    finally:
        # Nothing may still be writing when the stage is cleared away.
        with uninterrupted():
            writer.shutdown(cancel_futures=True)


def _write_table(table: pl.LazyFrame, path: Path) -> None:
    # polars takes only UTF-8 paths, and reads brackets in them as patterns.
    with path.open("wb") as file:
        if path.suffix == ".csv":
            guarded = table.with_columns(pl.col(pl.String).str.replace(f"^{_FORMULA}", "'$1"))
            guarded.sink_csv(file, datetime_format="%Y-%m-%dT%H:%M:%S%.9fZ")
        else:
            table.sink_parquet(file)


def _scan_table(path: Path, columns: dict[str, str]) -> pl.LazyFrame:
    """From the open file, so that the table stays the same when the folder is written again."""
    try:
        with path.open("rb") as file:
            if path.suffix == ".csv":
                table = pl.scan_csv(file, schema={name: _TYPES[kind] for name, kind in columns.items()})
                table = table.with_columns(pl.col(pl.String).str.replace(f"^'{_FORMULA}", "$1"))
            else:
                table = pl.scan_parquet(file)
            table.head(1).collect()
    except (OSError, pl.exceptions.PolarsError) as error:
        raise _damaged(path, str(error).splitlines()[0]) from None
    return table
