"""RTP and RTCP packets (RFC 3550 5.1 and 6.4)."""

import struct
from dataclasses import dataclass

from .network import Datagram, Endpoint


@dataclass(frozen=True)
class Rtp:
    ms: float
    src: Endpoint
    dst: Endpoint
    seq: int
    timestamp: int
    ssrc: int = 0x1111
    payload_type: int = 0
    marker: bool = False
    body: bytes = b"\xff" * 160
    first_byte: int = 0x80

    @property
    def payload(self):
        second_byte = self.marker << 7 | self.payload_type
        numbers = (self.seq % 2**16, self.timestamp % 2**32, self.ssrc)
        return struct.pack("!BBHII", self.first_byte, second_byte, *numbers) + self.body


def audio(ms, src, dst, count=50, *, seq=1000, timestamp=16000, ticks=160, **fields):
    """A flawless stream: a packet each 20 ms, whose timestamp advances by `ticks`."""
    return [Rtp(ms + 20 * n, src, dst, seq + n, timestamp + ticks * n, **fields) for n in range(count)]


def sender_report(ms, src, dst, *, ssrc, ntp):
    return Datagram(ms, src, dst, struct.pack("!BBHIQIII", 0x80, 200, 6, ssrc, ntp, 0, 0, 0))


def receiver_report(ms, src, dst, *, ssrc, about, lost=0, jitter=0, last_ntp=0, held_ms=0):
    """A report on the source `about`, sent `held_ms` after the sender report stamped `last_ntp` came."""
    echo = (last_ntp >> 16 & 0xFFFFFFFF, round(held_ms * 65.536))
    block = struct.pack("!6I", about, lost & 0xFFFFFF, 0, jitter, *echo)
    return Datagram(ms, src, dst, struct.pack("!BBHI", 0x81, 201, 7, ssrc) + block)
