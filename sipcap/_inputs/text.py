"""Turns a user's file into plain text, whatever its compression, encoding and line ends."""

import bz2
import gzip
import lzma
import re
import unicodedata
import zlib
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

from sipcap._inputs.refusals import SizeLimit, refuse_unfit
from sipcap._signals import let_ctrl_c_end_reads
from sipcap.errors import SipcapError

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7z": lzma.open,
    b"BZh": bz2.open,
}
# Names and numbers are ASCII in every legacy code page, so taking the Western one spoils only free text.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00\x1a\u200b\u200e\u200f\ufeff]")


def read_text(path: Path, limit: SizeLimit) -> str:
    """The file's text with \\n line ends, without colour codes, and with plain digits and spaces."""
    data = _read_bytes(path, limit.bytes + 1)
    refuse_unfit(path, data, limit)
    return _plain_text(path, data)


def read_head(path: Path) -> str:
    """Enough of it to tell its kind."""
    return _plain_text(path, _read_bytes(path, 1 << 15))


def _plain_text(path: Path, data: bytes) -> str:
    import chardet

    # It names no encoding for text that is full of colour codes.
    text = data.decode(chardet.detect(data, include_encodings=_ENCODINGS)["encoding"] or "utf-8", "replace")
    if re.search(r"[\x01-\x08]", text[:4096]):
        raise SipcapError(f"{path} is not a text file. Save it as CSV or plain text.")
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    # Other readers quote the lines that they cannot use.
    if re.search(r"(CLIENT_RANDOM|_SECRET(_0)?) +[0-9a-fA-F]{64} ", text[:4096]):
        raise SipcapError(f"{path}: is a TLS key log. Give it with --keylog.")
    if not text.strip():
        raise SipcapError(f"{path}: the file is empty. Save or export it again.")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _read_bytes(path: Path, count: int) -> bytes:
    let_ctrl_c_end_reads()
    try:
        with path.open("rb") as file, _UNPACKERS.get(file.peek(3)[:3], nullcontext)(file) as stream:
            return bytes(stream.read(count))
    except FileNotFoundError:
        raise SipcapError(f"{path}: no such file. Check the path.") from None
    except (gzip.BadGzipFile, EOFError, lzma.LZMAError, zlib.error) as error:
        raise SipcapError(f"{path}: cannot be unpacked ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise SipcapError(f"{path}: cannot be read ({error.strerror or error}). Check the file.") from None
