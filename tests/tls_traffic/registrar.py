"""A load test with a TLS connection for each registration, against a registrar that queues its handshakes.

`python -m tls_traffic.registrar STEM` writes the sample, STEM.pcap.xz and STEM.keys.
"""

import lzma
import sys
from pathlib import Path

from .openssl import Library
from .wire import CLIENT, SERVER, Connection, pcap

REGISTRAR = ("192.0.2.1", 5061)
RRD_MS = 4


def registration(library, number, ms, handshake_ms=2, resuming=None):
    """The connection, still open, and the time of the response."""
    client = (f"198.51.100.{1 + number // 50_000}", 10_000 + number % 50_000)
    headers = (
        f"Via: SIP/2.0/TLS {client[0]}:{client[1]};branch=z9hG4bK{number}\r\n"
        f"From: <sip:user{number}@example.com>;tag={number}\r\nTo: <sip:user{number}@example.com>\r\n"
        f"Call-ID: register-{number}\r\nCSeq: 1 REGISTER\r\nContact: <sip:user{number}@{client[0]}>\r\n"
        "Expires: 3600\r\nContent-Length: 0\r\n\r\n"
    )
    connection = Connection(library, client, REGISTRAR, resuming=resuming)
    sent = connection.open(ms, server_ms=handshake_ms) + 0.2
    connection.send(sent, CLIENT, f"REGISTER sip:example.com SIP/2.0\r\n{headers}".encode())
    connection.send(sent + RRD_MS, SERVER, f"SIP/2.0 200 OK\r\n{headers}".encode())
    return connection, sent + RRD_MS


def arrivals(rates, seconds):
    return [1000 * (step * seconds + n / r) for step, r in enumerate(rates) for n in range(r * seconds)]


def staircase(library, rates=(4, 8, 16, 24), seconds=5, cost_ms=50):
    """One worker takes `cost_ms` over each handshake, so by default it can do 20 a second."""
    segments, free = [], 0
    for number, ms in enumerate(arrivals(rates, seconds)):
        free = max(free, ms) + cost_ms
        connection, answered = registration(library, number, ms, free - ms)
        connection.close(answered + 1)
        segments += connection.segments
    return segments


if __name__ == "__main__":
    used = Library(suite="TLS_AES_128_GCM_SHA256")
    Path(f"{sys.argv[1]}.pcap.xz").write_bytes(lzma.compress(pcap(staircase(used))))
    Path(f"{sys.argv[1]}.keys").write_text(used.key_log, encoding="ascii")
