"""SIP over TCP, WebSocket and SCTP."""

import itertools
import struct
from collections import defaultdict

from scapy.layers.inet import TCP
from scapy.layers.sctp import SCTP, SCTPChunkData

from .network import CALLER, DUT, Packet, in_time_order, ip


class Tcp:
    """One connection. Its methods return packets, which a test may keep, drop or repeat."""

    def __init__(self, client=CALLER, server=DUT, first_seq=1000):
        self.client, self.server = client, server
        self.next_seq = {client: first_seq, server: 500_000}

    def handshake(self, ms):
        return [
            self.segment(ms, self.client, self.next_seq[self.client] - 1, flags="S"),
            self.segment(ms, self.server, self.next_seq[self.server] - 1, flags="SA"),
            self.segment(ms, self.client, self.next_seq[self.client], flags="A"),
        ]

    def send(self, ms, src, data):
        packet = self.segment(ms, src, self.next_seq[src], data)
        self.next_seq[src] += len(data)
        return packet

    def segment(self, ms, src, seq, data=b"", flags="PA", window=8192):
        dst = self.server if src == self.client else self.client
        ack = self.next_seq[dst] if "A" in flags else 0
        header = TCP(
            sport=src.port, dport=dst.port, seq=seq % 2**32, ack=ack % 2**32, flags=flags, window=window
        )
        return Packet(ms, bytes(ip(src, dst, 6) / header / data))


def _pieces(data, size):
    return [data[offset : offset + size] for offset in range(0, len(data), size)]


def over_tcp(messages, *, size=1460, handshake=True, first_seq=1000):
    """Messages between two endpoints, on one connection, in segments of at most `size` bytes."""
    messages = in_time_order(messages)
    tcp = Tcp(messages[0].src, messages[0].dst, first_seq)
    sent = tcp.handshake(messages[0].ms) if handshake else []
    return sent + [tcp.send(m.ms, m.src, piece) for m in messages for piece in _pieces(m.payload, size)]


def _websocket_frame(data, first_byte, masked):
    flag, key = (0x80, b"\x37\xfa\x21\x3d") if masked else (0, b"")
    length = bytes([flag | len(data)]) if len(data) < 126 else struct.pack("!BH", flag | 126, len(data))
    if masked:
        data = bytes(byte ^ mask for byte, mask in zip(data, itertools.cycle(key)))
    return bytes([first_byte]) + length + key + data


def over_websocket(messages, *, size=60_000, opcode=1):
    """As over_tcp, after an HTTP upgrade. A message over `size` takes several frames (RFC 6455 5.4)."""
    messages = in_time_order(messages)
    ms, client, server = messages[0].ms, messages[0].src, messages[0].dst
    tcp = Tcp(client, server)
    upgrade = b"Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Protocol: sip\r\n\r\n"
    sent = [
        *tcp.handshake(ms),
        tcp.send(ms, client, b"GET / HTTP/1.1\r\nHost: example.com\r\n" + upgrade),
        tcp.send(ms, server, b"HTTP/1.1 101 Switching Protocols\r\n" + upgrade),
    ]
    for message in messages:
        pieces = _pieces(message.payload, size)
        for n, piece in enumerate(pieces):
            first_byte = (n == len(pieces) - 1) << 7 | (opcode if n == 0 else 0)
            frame = _websocket_frame(piece, first_byte, masked=message.src == client)
            sent.append(tcp.send(message.ms, message.src, frame))
    return sent


def over_sctp(messages, *, size=1400):
    sent, tsns, stream_seqs = [], defaultdict(itertools.count), defaultdict(itertools.count)
    for message in in_time_order(messages):
        src, dst, pieces = message.src, message.dst, _pieces(message.payload, size)
        stream_seq = next(stream_seqs[src])
        for n, piece in enumerate(pieces):
            place = {"beginning": n == 0, "ending": n == len(pieces) - 1, "stream_seq": stream_seq}
            chunk = SCTPChunkData(tsn=1 + next(tsns[src]), stream_id=0, proto_id=0, data=piece, **place)
            header = ip(src, dst, 132) / SCTP(sport=src.port, dport=dst.port, tag=1 + (src < dst))
            sent.append(Packet(message.ms, bytes(header / chunk)))
    return sent
