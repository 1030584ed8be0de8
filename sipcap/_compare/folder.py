"""A comparison's folder: its three files, and the finished runs that are kept for the next time."""

import contextlib
import hashlib
import json
import os
import stat
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from sipcap._compare.digest import DIGEST_SCHEMA, Digest, Options
from sipcap._results.staging import check_replaceable, staged
from sipcap._version import __version__
from sipcap.errors import SipcapError

_STORE = "sipcap-comparison"
_MANIFEST = f"{_STORE}/manifest.json"
_FILES = ["summary.json", "report.html", "steps.csv", _MANIFEST]


def check_target(folder: Path) -> None:
    """Finds what would stop `save_folder`, before a long campaign does."""
    for path in (folder, folder / _STORE):
        if path.exists() and not path.is_dir():
            raise SipcapError(
                f"{path}: is a file, where a folder is needed. Move it, or choose another folder."
            )
    if (folder / "sipcap-facts").is_dir():
        raise SipcapError(f"{folder}: holds the result of one run. Choose another folder for the comparison.")
    check_replaceable(folder, _FILES, _own_files)


def save_folder(folder: Path, summary: dict[str, Any], steps: pl.DataFrame, report: str) -> None:
    check_target(folder)
    with staged(folder, _own_files) as stage:
        (stage / _STORE).mkdir()
        (stage / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
        (stage / "report.html").write_text(report, encoding="utf-8", errors="replace")
        # A spreadsheet would run such a name as a formula.
        guarded = steps.with_columns(pl.col("group").str.replace(r"^('*[=+\-@\t\r])", "'$1"))
        guarded.write_csv(stage / "steps.csv")
        (stage / _MANIFEST).write_text(json.dumps({"comparison_files": _FILES}), encoding="utf-8")


def _own_files(folder: Path) -> list[str]:
    try:
        listed = json.loads((folder / _MANIFEST).read_text(encoding="utf-8"))["comparison_files"]
        return [name for name in _FILES if name in listed]
    except (OSError, ValueError, KeyError, TypeError):
        return []


class KeptRun:
    """One run's place in the folder. Made before the analysis, so a file that grows meanwhile is redone."""

    def __init__(self, folder: Path, paths: tuple[str, ...], options: Options) -> None:
        identity = json.dumps([paths, asdict(options)], sort_keys=True)
        self._folder = folder
        self._file = folder / _STORE / f"run-{hashlib.sha256(identity.encode()).hexdigest()[:24]}.json"
        self._stamp = _stamp((*paths, *options.keylog))

    def read(self) -> Digest | None:
        try:
            kept = json.loads(self._file.read_text(encoding="utf-8"))
            return dict(kept["digest"]) if self._stamp and kept["stamp"] == self._stamp else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def write(self, digest: Digest) -> None:
        if self._stamp is None:
            return
        partial = self._file.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            partial.parent.mkdir(parents=True, exist_ok=True)
            partial.write_text(json.dumps({"stamp": self._stamp, "digest": digest}), encoding="utf-8")
            partial.replace(self._file)
        except OSError as error:
            raise SipcapError(
                f"{self._folder}: a finished run could not be kept ({error.strerror or error}). "
                "Free some space, or choose another folder."
            ) from None
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()


def _stamp(paths: tuple[str, ...]) -> dict[str, Any] | None:
    """None where a change could not be seen: a pipe, or a file that only the workers have."""
    files = [Path(path) / "summary.json" if os.path.isdir(path) else Path(path) for path in paths]  # noqa: PTH112
    try:
        states = [file.stat() for file in files]
    except OSError:
        return None
    if not all(stat.S_ISREG(state.st_mode) for state in states):
        return None
    described = [
        [str(file.resolve()), state.st_size, state.st_mtime_ns]
        for file, state in zip(files, states, strict=True)
    ]
    return {"version": __version__, "digest": DIGEST_SCHEMA, "files": described}
