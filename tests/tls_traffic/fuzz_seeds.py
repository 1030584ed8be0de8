"""Real sessions as inputs of the `tls` fuzz target, since no fuzzer can forge a record that opens.

`python -m tls_traffic.fuzz_seeds FOLDER` writes them.
"""

import sys
from pathlib import Path

from .openssl import NO_ENCRYPT_THEN_MAC, Library
from .registrar import REGISTRAR, registration
from .wire import CLIENT

KINDS = [
    {},
    {"suite": "TLS_CHACHA20_POLY1305_SHA256", "retry": True},
    {"suite": "TLS_AES_128_GCM_SHA256", "mutual": True, "padding": 64},
    {"version": "TLS 1.2", "suite": "ECDHE-ECDSA-AES128-GCM-SHA256"},
    {"version": "TLS 1.2", "suite": "ECDHE-ECDSA-CHACHA20-POLY1305"},
    {"version": "TLS 1.2", "suite": "ECDHE-ECDSA-AES128-SHA"},
    {"version": "TLS 1.2", "suite": "ECDHE-ECDSA-AES256-SHA384", "options": NO_ENCRYPT_THEN_MAC},
]
_FIRST, _NEXT = 0, 4
_DESTINATION_PORT, _PAYLOAD = slice(36, 38), slice(54, None)


def seed(library):
    """Pieces as the target reads them, then the key log."""
    connection, ms = registration(library, 0, 0)
    client = connection.ends[CLIENT]
    is_tls13 = "TRAFFIC" in library.key_log
    connection.exchange(ms, CLIENT, client.update_keys() if is_tls13 else client.renegotiate())
    connection.close(ms)
    pieces = []
    for segment in connection.segments:
        side, data = (
            int.from_bytes(segment.data[_DESTINATION_PORT], "big") != REGISTRAR[1],
            segment.data[_PAYLOAD],
        )
        for part in (data[at : at + 255] for at in range(0, len(data), 255)):
            pieces.append(bytes([(_NEXT if pieces else _FIRST) | side, len(part)]) + part)
    return b"".join(pieces) + f"\n{library.key_log}".encode()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, kind in enumerate(KINDS):
        (folder / f"session{number}").write_bytes(seed(Library(**kind)))
