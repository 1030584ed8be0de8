"""Files that are turned away before their text is read: those of another kind, and those too large."""

from pathlib import Path
from typing import NamedTuple

from sipcap.errors import SipcapError

_WORKBOOK = "is a spreadsheet workbook (.xlsx, .ods, .xls) or a zip archive. Save the sheet as CSV"
_CAPTURE = "is a packet capture, but a text file belongs here. Check the order of the arguments"
_SYSSTAT = "is sysstat's binary file. Convert it where it was recorded: sadf -d {name} -- -u -r > usage.csv"
_NOT_TEXT = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): _WORKBOOK,
    (b"\x96\xd5", b"\xd5\x96"): _SYSSTAT,
    (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\x0a\x0d\x0d\x0a"): _CAPTURE,
    (b"\x28\xb5\x2f\xfd",): "is compressed with zstd. Unpack it first: zstd -d {name}",
}


class SizeLimit(NamedTuple):
    """For one kind of file, unpacked. docs/captures.md lists them."""

    mebibytes: int
    advice: str

    @property
    def bytes(self) -> int:
        return self.mebibytes << 20


TABLE_LIMIT = SizeLimit(1, "It should have one row for each step")
SAR_LIMIT = SizeLimit(64, "Export only the test's time and figures: sadf -d -s START -e END FILE -- -u -r")
SIPP_LIMIT = SizeLimit(128, "Leave it out, or have SIPp write fewer rows or a shorter run")


def refuse_unfit(path: Path, data: bytes, limit: SizeLimit) -> None:
    for magics, cause in _NOT_TEXT.items():
        if data.startswith(magics):
            raise SipcapError(f"{path} {cause.format(name=path.name)}")
    if len(data) > limit.bytes:
        raise SipcapError(
            f"{path}: holds over {limit.mebibytes} MiB of text, which is the limit for this kind of file. "
            f"{limit.advice}."
        )
