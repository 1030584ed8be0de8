"""A result folder: the summary, the public tables, and the facts from which it can be judged anew.

A folder saved by any release must open in every later one. To change what is stored, raise FOLDER_SCHEMA
and convert the older form in `_facts/migration.py`.
"""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from sipcap._facts.facts import Facts
from sipcap._facts.migration import migrated
from sipcap._options import Judging, Reading
from sipcap._results.checksums import fingerprint, is_unchanged, json_checksum, json_text
from sipcap._results.result import Result
from sipcap._results.staging import check_replaceable, staged
from sipcap._version import FOLDER_SCHEMA, SUMMARY_SCHEMA
from sipcap.errors import SipcapError

FORMATS = ("parquet", "csv")
_FACTS = "sipcap-facts"
_MANIFEST = f"{_FACTS}/manifest.json"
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


def check_format(table_format: str) -> None:
    if table_format not in FORMATS:
        raise SipcapError(f"--format {table_format} is not one of {', '.join(FORMATS)}.")


def check_target(folder: Path, table_format: str) -> None:
    """Finds what would stop `save_folder`, before a long analysis does."""
    if folder.exists() and not folder.is_dir():
        raise SipcapError(f"{folder}: is a file. Give a folder to write the result in.")
    check_replaceable(folder, ["summary.json", "report.html", f"calls.{table_format}"], _own_files)


def holds_whole_result(folder: Path) -> bool:
    """As opposed to none, or one whose reading was interrupted."""
    try:
        return not _read_json(folder / "summary.json")["capture"].get("partial")
    except (SipcapError, KeyError, TypeError):
        return False


def save_folder(folder: Path, table_format: str, result: Result, report: Callable[[], str]) -> None:
    check_format(table_format)
    check_target(folder, table_format)
    with staged(folder, _own_files) as stage:
        (stage / _FACTS).mkdir()
        names = {dtype: name for name, dtype in _TYPES.items()}
        columns = {}
        for name, scan in result.tables.items():
            table = scan()
            columns[name] = {column: names[dtype] for column, dtype in table.collect_schema().items()}
            _write_table(table, stage / f"{name}.{table_format}")
        for name, table in result.facts.tables.items():
            _write_table(table, stage / _FACTS / f"{name}.facts")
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
        (stage / _MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")


def open_folder(folder: Path) -> Result:
    if not folder.is_dir():
        raise SipcapError(f"{folder}: no such folder. Give one that `--out` or `Run.save` wrote.")
    if not (folder / _MANIFEST).exists():
        raise SipcapError(
            f"{folder}: is a folder, and not a result: it has no {_MANIFEST}. "
            f"To analyse the captures in it, name them, as in {folder / '*.pcap'}."
        )
    manifest, summary = _read_json(folder / _MANIFEST), _read_json(folder / "summary.json")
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
        facts = {path.stem: _scan_table(folder / _FACTS / path.name, {}) for path in stored}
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
        raise _damaged(folder / _MANIFEST, _CHANGED)
    for name, saved in manifest["files"].items():
        try:
            if name != "report.html" and not is_unchanged(folder / name, saved):
                raise _damaged(folder / name, _CHANGED)
        except (OSError, ValueError) as error:
            raise _damaged(folder / name, getattr(error, "strerror", error)) from None


def _own_files(folder: Path) -> list[str]:
    """What an earlier result put there and nobody has changed. Names that lead elsewhere are not believed."""
    try:
        saved = json.loads((folder / _MANIFEST).read_text(encoding="utf-8"))["files"].items()
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        saved = []
    unchanged = [
        name
        for name, as_saved in saved
        if Path(name).parent.as_posix() == "."
        and (folder / name).is_file()
        and fingerprint(folder / name) == as_saved
    ]
    private = [
        path
        for path in (folder / _FACTS).glob("*")
        if path.suffix == ".facts" or path.name == "manifest.json"
    ]
    return unchanged + [f"{_FACTS}/{path.name}" for path in private]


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
