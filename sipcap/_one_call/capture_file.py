"""Writes packets as pcap or pcapng."""

import os
import struct
from pathlib import Path
from typing import NamedTuple

from sipcap._facts.codes import SECOND
from sipcap._results.staging import drafts
from sipcap.errors import SipcapError

_SNAP_LENGTH = 262_144
_MICROSECOND_MAGIC, _NANOSECOND_MAGIC = 0xA1B2C3D4, 0xA1B23C4D
_SECTION_BLOCK, _INTERFACE_BLOCK, _PACKET_BLOCK = 0x0A0D0D0A, 1, 6
_SECRETS_BLOCK, _KEY_LOG = 10, 0x544C534B
_COMMENT_OPTION, _LONGEST_OPTION = 1, 65_535
# if_tsresol of 9, then the end of the options.
_IN_NANOSECONDS = struct.pack("<HHB3x4x", 9, 1, 9)


class Packet(NamedTuple):
    frame: int
    time: int
    link_type: int
    wire_length: int
    data: bytes


def check_destination(path: Path, captures: list[str]) -> None:
    """Finds what would stop `write_capture`, before a long read does."""
    if str(path) == "-" or (path.exists() and not path.is_file()):
        raise SipcapError(f"--write {path}: is not a file. Give a name such as call.pcap.")
    if not path.resolve().parent.is_dir():
        raise SipcapError(f"--write {path}: the folder {path.parent} does not exist. Make it first.")
    if path.exists() and any(_is_same_file(path, capture) for capture in captures):
        raise SipcapError(f"--write {path}: is the capture being read. Choose another name.")


def _is_same_file(path: Path, capture: str) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(0) if capture == "-" else Path(capture).stat())
    except OSError:
        return False


def write_capture(
    path: Path, packets: list[Packet], comments: dict[int, str] | None = None, keys: str = ""
) -> str:
    """All at once or not at all. Gives the format: pcapng if the name says so, pcap cannot hold them, or
    there are `comments` for frames, or TLS `keys`."""
    fits_pcap = len({one.link_type for one in packets}) == 1 and all(
        one.time < 2**32 * SECOND for one in packets
    )
    is_pcap = fits_pcap and comments is None and not keys and path.suffix.lower() != ".pcapng"
    target = path.resolve()
    try:
        with drafts(target.parent) as place:
            (place / "draft").write_bytes(
                _as_pcap(packets) if is_pcap else as_pcapng(packets, comments, keys)
            )
            if keys:
                (place / "draft").chmod(0o600)
            (place / "draft").replace(target)
    except OSError as error:
        raise SipcapError(
            f"--write {path}: could not be written ({error.strerror}). "
            "Free some space, or choose another folder."
        ) from None
    return "pcap" if is_pcap else "pcapng"


def _as_pcap(packets: list[Packet]) -> bytes:
    # Older tools read only microseconds.
    finer = any(one.time % 1000 for one in packets)
    magic, tick = (_NANOSECOND_MAGIC, 1) if finer else (_MICROSECOND_MAGIC, 1000)
    parts = [struct.pack("<IHH4I", magic, 2, 4, 0, 0, _SNAP_LENGTH, packets[0].link_type)]
    for one in packets:
        seconds, nanos = divmod(one.time, SECOND)
        parts += [struct.pack("<4I", seconds, nanos // tick, len(one.data), one.wire_length), one.data]
    return b"".join(parts)


def as_pcapng(packets: list[Packet], comments: dict[int, str] | None = None, keys: str = "") -> bytes:
    """With an interface for each link type."""
    links = list(dict.fromkeys(one.link_type for one in packets))
    parts = [_block(_SECTION_BLOCK, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))]
    if keys:
        parts.append(_block(_SECRETS_BLOCK, struct.pack("<II", _KEY_LOG, len(keys)) + keys.encode()))
    for link in links:
        parts.append(_block(_INTERFACE_BLOCK, struct.pack("<HHI", link, 0, _SNAP_LENGTH) + _IN_NANOSECONDS))
    for one in packets:
        fields = (links.index(one.link_type), *divmod(one.time, 2**32), len(one.data), one.wire_length)
        body = _padded(struct.pack("<5I", *fields) + one.data)
        if comment := (comments or {}).get(one.frame, "").encode(errors="replace")[:_LONGEST_OPTION]:
            body += _padded(struct.pack("<HH", _COMMENT_OPTION, len(comment)) + comment) + bytes(4)
        parts.append(_block(_PACKET_BLOCK, body))
    return b"".join(parts)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _block(kind: int, body: bytes) -> bytes:
    body = _padded(body)
    length = struct.pack("<I", len(body) + 12)
    return struct.pack("<I", kind) + length + body + length
