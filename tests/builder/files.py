"""Capture files, as bytes. Traffic is written in time order unless `sort=False`."""

import bz2
import gzip
import lzma
import struct
from dataclasses import dataclass
from fractions import Fraction

from .bulk import bulk_frames
from .links import as_frame
from .network import EPOCH, in_time_order

SNAP_LENGTH = 262_144
MOST_BUILT_BY_SCAPY = 300


def _frames(traffic, sort):
    traffic = list(traffic)
    if sort and len(traffic) > MOST_BUILT_BY_SCAPY and all(hasattr(item, "payload") for item in traffic):
        return bulk_frames(traffic)
    return [as_frame(item) for item in (in_time_order(traffic) if sort else traffic)]


def _ticks(frame, per_second, offset_s=0):
    return round((EPOCH - offset_s + Fraction(frame.ms) / 1000) * per_second)


def _lengths(frame):
    return len(frame.data), frame.wire_length or len(frame.data)


def pcap(traffic, *, byte_order="<", nanoseconds=False, sort=True):
    frames = _frames(traffic, sort)
    magic, per_second = (0xA1B23C4D, 10**9) if nanoseconds else (0xA1B2C3D4, 10**6)
    link_type = frames[0].link_type if frames else 1
    parts = [struct.pack(f"{byte_order}IHH4I", magic, 2, 4, 0, 0, SNAP_LENGTH, link_type)]
    for frame in frames:
        time = divmod(_ticks(frame, per_second), per_second)
        parts += [struct.pack(f"{byte_order}4I", *time, *_lengths(frame)), frame.data]
    return b"".join(parts)


@dataclass(frozen=True)
class Interface:
    """`resolution` is if_tsresol: a power of ten, or of two when its top bit is set."""

    link_type: int = 1
    resolution: int = 6
    offset_s: int = 0
    drops: int = 0

    @property
    def per_second(self):
        return 2 ** (self.resolution & 0x7F) if self.resolution & 0x80 else 10**self.resolution


def pcapng(traffic, *interfaces, byte_order="<", sort=True):
    """One section; add two for a file of two. A frame goes to the interface of its link type."""
    interfaces = interfaces or (Interface(),)

    def pack(layout, *values):
        return struct.pack(byte_order + layout, *values)

    def block(kind, body):
        body += bytes(-len(body) % 4)
        return pack("II", kind, len(body) + 12) + body + pack("I", len(body) + 12)

    parts = [block(0x0A0D0D0A, pack("IHHq", 0x1A2B3C4D, 1, 0, -1))]
    for interface in interfaces:
        options = pack("HHB3x", 9, 1, interface.resolution) + pack("HHq4x", 14, 8, interface.offset_s)
        parts.append(block(1, pack("HHI", interface.link_type, 0, SNAP_LENGTH) + options))
    time = (0, 0)
    for frame in _frames(traffic, sort):
        index = [interface.link_type for interface in interfaces].index(frame.link_type)
        time = divmod(_ticks(frame, interfaces[index].per_second, interfaces[index].offset_s), 2**32)
        parts.append(block(6, pack("5I", index, *time, *_lengths(frame)) + frame.data))
    for index, interface in enumerate(interfaces):
        if interface.drops:
            parts.append(block(5, pack("3IHHQ4x", index, *time, 5, 8, interface.drops)))
    return b"".join(parts)


def _blocks(data, size=1024):
    return [data[offset : offset + size] for offset in range(0, len(data), size)]


# Python has no encoder for these two, so they are valid frames of stored blocks.
def _zstd(data):
    blocks = b"".join((len(block) << 3).to_bytes(3, "little") + block for block in _blocks(data))
    return b"\x28\xb5\x2f\xfd\x00\x00" + blocks + b"\x01\x00\x00"


def _lz4(data):
    blocks = b"".join(struct.pack("<I", len(block) | 1 << 31) + block for block in _blocks(data))
    return b"\x04\x22\x4d\x18\x60\x40\x82" + blocks + bytes(4)


COMPRESSORS = {"gzip": gzip.compress, "xz": lzma.compress, "bzip2": bz2.compress, "zstd": _zstd, "lz4": _lz4}
