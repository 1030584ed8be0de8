"""Whether a result may be written to a folder. Asked before the engine starts, so it imports no polars."""

import json
from pathlib import Path

from sipcap._results.checksums import fingerprint
from sipcap._results.staging import check_replaceable
from sipcap.errors import SipcapError

FORMATS = ("parquet", "csv")
FACTS = "sipcap-facts"
MANIFEST = f"{FACTS}/manifest.json"


def check_format(table_format: str) -> None:
    if table_format not in FORMATS:
        raise SipcapError(f"--format {table_format} is not one of {', '.join(FORMATS)}.")


def check_target(folder: Path, table_format: str) -> None:
    """Finds what would stop `save_folder`, before a long analysis does."""
    if folder.exists() and not folder.is_dir():
        raise SipcapError(f"{folder}: is a file. Give a folder to write the result in.")
    check_replaceable(folder, ["summary.json", "report.html", f"calls.{table_format}"], own_files)


def own_files(folder: Path) -> list[str]:
    """What an earlier result put there and nobody has changed. Names that lead elsewhere are not believed."""
    try:
        saved = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))["files"].items()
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
        path for path in (folder / FACTS).glob("*") if path.suffix == ".facts" or path.name == "manifest.json"
    ]
    return unchanged + [f"{FACTS}/{path.name}" for path in private]
