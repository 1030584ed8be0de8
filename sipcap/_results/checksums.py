"""Tells whether a saved file is still what was saved. Line ends and layout may have changed on its way."""

import codecs
import json
import zlib
from pathlib import Path
from typing import Any

Fingerprint = dict[str, int]


def fingerprint(path: Path) -> Fingerprint:
    checksum = lines = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            checksum, lines = zlib.crc32(chunk, checksum), lines + chunk.count(b"\n")
    return {"crc32": checksum, "lines": lines}


def json_text(document: Any) -> str:
    return json.dumps(document, indent=2) + "\n"


def json_checksum(document: Any) -> int:
    return zlib.crc32(json_text(document).encode())


def is_unchanged(path: Path, saved: Fingerprint) -> bool:
    if fingerprint(path) == saved:
        return True
    if path.suffix == ".json":
        return json_checksum(json.loads(path.read_bytes())) == saved["crc32"]
    return path.suffix == ".csv" and _checksum_with_unix_line_ends(path) == saved["crc32"]


def _checksum_with_unix_line_ends(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        for line in file:
            checksum = zlib.crc32(line.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"), checksum)
    return checksum
