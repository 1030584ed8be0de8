"""A TLS connection as Ethernet frames. It does without scapy, so that it can make millions."""

import itertools
import socket
import struct
from typing import NamedTuple

CLIENT, SERVER = 0, 1
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
EPOCH = 1_700_000_000
PCAP_HEADER = struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 262_144, 1)
_ETHERNET = bytes.fromhex("020000000001 020000000002 0800")
_ip_ids = itertools.cycle(range(1, 65536))


class Segment(NamedTuple):
    ms: float
    data: bytes

    @property
    def record(self):
        seconds, micros = divmod(round(self.ms * 1000), 10**6)
        return struct.pack("<4I", EPOCH + seconds, micros, len(self.data), len(self.data)) + self.data


class Connection:
    """Its ends are (address, port). What it sends gathers in `segments`."""

    def __init__(self, library, client, server, *, size=1460, resuming=None):
        self.ends = library.ends(resuming and resuming.ends[CLIENT])
        self.places = [(socket.inet_aton(address), port) for address, port in (client, server)]
        self.size, self.segments = size, []
        self._next = [1000 * next(_ip_ids), 500_000]

    def segment(self, ms, side, flags, data=b""):
        (src, src_port), (dst, dst_port) = self.places[side], self.places[1 - side]
        ip = struct.pack("!BxHH2xBB2x4s4s", 0x45, 40 + len(data), next(_ip_ids), 64, 6, src, dst)
        numbers = self._next[side] % 2**32, self._next[1 - side] % 2**32 * bool(flags & ACK)
        tcp = struct.pack("!HHIIBBH4x", src_port, dst_port, *numbers, 0x50, flags, 65535)
        self._next[side] += len(data) + bool(flags & (SYN | FIN))
        self.segments.append(Segment(ms, _ETHERNET + ip + tcp + data))

    def carry(self, ms, side, data):
        for at in range(0, len(data), self.size):
            self.segment(ms, side, PSH | ACK, data[at : at + self.size])

    def connect(self, ms, tcp_ms=0.5):
        self.segment(ms, CLIENT, SYN)
        self.segment(ms + tcp_ms, SERVER, SYN | ACK)
        self.segment(ms + tcp_ms, CLIENT, ACK)
        return ms + tcp_ms

    def open(self, ms, server_ms=2, client_ms=1):
        """Each side takes its time over each of its flights. Gives the time of the last."""
        return self.exchange(self.connect(ms), CLIENT, self.ends[CLIENT].receive(b""), server_ms, client_ms)

    def exchange(self, ms, side, data, server_ms=0, client_ms=0):
        """Sends `data`, and whatever the two libraries then have to say to each other."""
        while True:
            self.carry(ms, side, data)
            side = 1 - side
            if not (data := self.ends[side].receive(data)):
                return ms
            # Tickets follow the handshake at once.
            ms += client_ms if side == CLIENT else server_ms * (data[0] != 23)

    def send(self, ms, side, *records):
        self.exchange(ms, side, b"".join(map(self.ends[side].write, records)))

    def close(self, ms):
        self.carry(ms, CLIENT, self.ends[CLIENT].shut_down())
        self.segment(ms, CLIENT, FIN | ACK)
        self.segment(ms + 0.5, SERVER, FIN | ACK)


def pcap(segments):
    return PCAP_HEADER + b"".join(one.record for one in sorted(segments, key=lambda one: one.ms))
