"""Frames for thousands of datagrams, where scapy would take seconds. Checksums are left zero."""

import socket
import struct

from .network import Frame, in_time_order


def bulk_frames(datagrams):
    return [_frame(datagram, n % 65535 + 1) for n, datagram in enumerate(in_time_order(datagrams))]


def _frame(datagram, ip_id):
    src, dst, payload = datagram.src, datagram.dst, datagram.payload
    udp = struct.pack("!4H", src.port, dst.port, len(payload) + 8, 0) + payload
    if src.is_ipv6:
        family, header = socket.AF_INET6, struct.pack("!HIHBB", 0x86DD, 6 << 28, len(udp), 17, 64)
    else:
        family, header = (
            socket.AF_INET,
            struct.pack("!5HBBH", 0x800, 0x4500, len(udp) + 20, ip_id, 0, 64, 17, 0),
        )
    addresses = socket.inet_pton(family, src.address) + socket.inet_pton(family, dst.address)
    return Frame(datagram.ms, bytes(12) + header + addresses + udp)
