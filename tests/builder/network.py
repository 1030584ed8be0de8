"""Endpoints, the three stages of traffic, and IP."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

from scapy.layers.inet import IP, UDP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrFragment

EPOCH = 1_700_000_000

# Packets sent separately need different ids, or they would be a mirror port's copies.
_ip_ids = itertools.cycle(range(1, 65536))


class Endpoint(NamedTuple):
    address: str
    port: int

    def __str__(self):
        return f"[{self.address}]:{self.port}" if self.is_ipv6 else f"{self.address}:{self.port}"

    @property
    def is_ipv6(self):
        return ":" in self.address

    def at(self, port):
        return Endpoint(self.address, port)


CALLER = Endpoint("192.0.2.10", 5060)
DUT = Endpoint("192.0.2.1", 5060)
CALLEE = Endpoint("192.0.2.20", 5060)


@dataclass(frozen=True)
class Datagram:
    ms: float
    src: Endpoint
    dst: Endpoint
    payload: bytes


@dataclass(frozen=True)
class Packet:
    """An IPv4 or IPv6 packet."""

    ms: float
    data: bytes

    @property
    def is_ipv6(self):
        return self.data[0] >> 4 == 6

    @property
    def ethertype(self):
        return 0x86DD if self.is_ipv6 else 0x0800


@dataclass(frozen=True)
class Frame:
    ms: float
    data: bytes
    link_type: int = 1
    wire_length: int | None = None


def in_time_order(traffic):
    return sorted(traffic, key=lambda item: item.ms)


def ip(src, dst, protocol):
    if src.is_ipv6:
        return IPv6(src=src.address, dst=dst.address, nh=protocol)
    return IP(src=src.address, dst=dst.address, proto=protocol, id=next(_ip_ids))


def udp(src, dst):
    return ip(src, dst, 17) / UDP(sport=src.port, dport=dst.port)


def as_packet(item):
    if isinstance(item, Packet):
        return item
    return Packet(item.ms, bytes(udp(item.src, item.dst) / item.payload))


def packets(traffic):
    return [as_packet(item) for item in in_time_order(traffic)]


def fragments(item, size):
    """Cuts a packet into fragments of `size` bytes of payload, a multiple of 8."""
    packet = as_packet(item)
    if not packet.is_ipv6:
        return [Packet(packet.ms, bytes(piece)) for piece in fragment(IP(packet.data), size)]
    whole, payload, identity = IPv6(packet.data), packet.data[40:], next(_ip_ids)
    pieces = []
    for offset in range(0, len(payload), size):
        more = offset + size < len(payload)
        header = IPv6ExtHdrFragment(nh=whole.nh, offset=offset // 8, m=more, id=identity)
        piece = IPv6(src=whole.src, dst=whole.dst) / header / payload[offset : offset + size]
        pieces.append(Packet(packet.ms, bytes(piece)))
    return pieces


def noise(ms):
    """A packet that is neither SIP nor RTP. It shows that the capture was still running at `ms`."""
    return Datagram(ms, Endpoint("203.0.113.1", 40514), Endpoint("203.0.113.2", 514), b"<14>still here")
