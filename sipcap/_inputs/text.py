"""Turns a user's file into plain text, whatever its compression, encoding and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import unicodedata
import zlib
from pathlib import Path

from sipcap.errors import SipcapError

_HEAD_BYTES = 4096
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_WORKBOOK = "is a spreadsheet workbook (.xlsx, .ods, .xls) or a zip archive. Save the sheet as CSV"
_CAPTURE = "is a packet capture, but a text file belongs here. Check the order of the arguments"
_SYSSTAT = "is sysstat's binary file. Convert it where it was recorded: sadf -d {name} -- -u -r > usage.csv"
_NOT_TEXT = {
    b"PK\x03\x04": _WORKBOOK,
    b"\xd0\xcf\x11\xe0": _WORKBOOK,
    b"\x96\xd5": _SYSSTAT,
    b"\xd5\x96": _SYSSTAT,
    b"\xd4\xc3\xb2\xa1": _CAPTURE,
    b"\xa1\xb2\xc3\xd4": _CAPTURE,
    b"\x4d\x3c\xb2\xa1": _CAPTURE,
    b"\x0a\x0d\x0d\x0a": _CAPTURE,
    b"\x28\xb5\x2f\xfd": "is compressed with zstd. Unpack it first: zstd -d {name}",
}
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00\x1a\u200b\u200e\u200f\ufeff]")


def read_text(path: Path) -> str:
    """The file's text with \\n line ends, without colour codes, and with plain digits and spaces."""
    try:
        with path.open("rb") as file, _unpacked(file) as stream:
            head = stream.read(_HEAD_BYTES)
            encoding = _wide_encoding(head)
            if encoding is None:
                _refuse_binary(path, head)
            data = head + stream.read()
    except FileNotFoundError:
        raise SipcapError(f"{path}: no such file. Check the path.") from None
    except (gzip.BadGzipFile, EOFError, lzma.LZMAError, zlib.error) as error:
        raise SipcapError(f"{path}: cannot be unpacked ({error}). Copy or compress it again.") from None
    except OSError as error:
        raise SipcapError(f"{path}: cannot be read ({error.strerror or error}). Check the file.") from None
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", _decode(data, encoding)))
    if not text.strip():
        raise SipcapError(f"{path}: the file is empty. Save or export it again.")
    return re.sub(r"\r*\n|\r", "\n", text)


def _unpacked(file: io.BufferedReader) -> io.BufferedIOBase:
    magic = file.peek(6)
    if magic.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if magic.startswith(b"\xfd7zXZ\x00"):
        return lzma.LZMAFile(file)
    if re.match(rb"BZh\d1AY", magic):
        return bz2.BZ2File(file)
    return file


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as a zero in every other byte of ASCII text.
    even, odd = head[0:32:2], head[1:32:2]
    if odd and not any(odd) and all(even):
        return "utf-16-le"
    if odd and not any(even) and all(odd):
        return "utf-16-be"
    return None


def _refuse_binary(path: Path, head: bytes) -> None:
    for magic, cause in _NOT_TEXT.items():
        if head.startswith(magic):
            raise SipcapError(f"{path} {cause.format(name=path.name)}")
    if re.search(rb"[\x01-\x08]", head):
        raise SipcapError(f"{path} is not a text file. Save it as CSV or plain text.")


def _decode(data: bytes, encoding: str | None) -> str:
    if encoding:
        return data.decode(encoding, errors="replace")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        # Names and numbers are ASCII in every legacy code page, so a wrong one spoils only free text.
        return data.decode("cp1252", errors="replace")
