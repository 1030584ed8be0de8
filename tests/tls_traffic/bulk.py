"""The benchmark's TLS captures. Each is written as STEM.pcap, with its key log as STEM.keys.

python -m tls_traffic.bulk STEM encrypt TCP_CAPTURE
python -m tls_traffic.bulk STEM brief|lasting CONNECTIONS
"""

import socket
import struct
import sys
from pathlib import Path

from .openssl import Library
from .registrar import registration
from .wire import CLIENT, EPOCH, PCAP_HEADER, SERVER, Connection

_CONNECTIONS_PER_S = 100


def encrypted(library, path):
    """Each segment of a capture of plain TCP, as one record in one segment."""
    connections = {}
    with Path(path).open("rb") as file:
        file.read(len(PCAP_HEADER))
        while header := file.read(16):
            seconds, micros, length, _ = struct.unpack("<4I", header)
            frame, ms = file.read(length), (seconds - EPOCH) * 1000 + micros / 1000
            ends = frame[26:38]
            if ends not in connections:
                src, dst, src_port, dst_port = struct.unpack("!4s4sHH", ends)
                places = (socket.inet_ntoa(src), src_port), (socket.inet_ntoa(dst), dst_port)
                connection = Connection(library, *places, size=9000)
                connection.exchange(connection.connect(ms, 0), CLIENT, connection.ends[CLIENT].receive(b""))
                connections[ends] = connection, CLIENT
                connections[struct.pack("!4s4sHH", dst, src, dst_port, src_port)] = connection, SERVER
            connection, side = connections[ends]
            if frame[54:]:
                connection.carry(ms, side, connection.ends[side].write(frame[54:]))
            yield from connection.segments
            connection.segments.clear()


def registrations(library, count, close):
    """Each resumes the session before it, which is quicker to make and has as many keys."""
    earlier = None
    for number in range(count):
        connection, answered = registration(
            library, number, 1000 * number / _CONNECTIONS_PER_S, resuming=earlier
        )
        if close:
            connection.close(answered + 1)
        yield from connection.segments
        for end in earlier.ends if earlier else ():
            end.free()
        earlier = connection


def main(stem, kind, source):
    library = Library(suite="TLS_AES_256_GCM_SHA384")
    segments = (
        encrypted(library, source)
        if kind == "encrypt"
        else registrations(library, int(source), kind == "brief")
    )
    with Path(f"{stem}.pcap").open("wb") as file:
        file.write(PCAP_HEADER)
        file.writelines(one.record for one in segments)
    # Written last, so that an interrupted capture is never reused.
    Path(f"{stem}.keys").write_text(library.key_log, encoding="ascii")


if __name__ == "__main__":
    main(*sys.argv[1:])
