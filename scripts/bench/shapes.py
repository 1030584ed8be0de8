"""Writes inputs that are long, wide or oversized: python shapes.py NAME SIZE FOLDER"""

import gzip
import struct
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from ipaddress import IPv4Address
from pathlib import Path

EPOCH = 1_780_000_000
CALLER, DUT = IPv4Address("198.51.100.1"), IPv4Address("198.51.100.2")
# Seconds after EPOCH, and a raw IP packet.
Packet = tuple[float, bytes]


def _packet(src: IPv4Address, dst: IPv4Address, lines: list[str]) -> bytes:
    text = "\r\n".join([*lines, "Content-Length: 0", "", ""]).encode()
    ip = struct.pack("!HHIBBH", 0x4500, len(text) + 28, 0, 64, 17, 0) + src.packed + dst.packed
    return ip + struct.pack("!4H", 5060, 5060, len(text) + 8, 0) + text


def _transaction(
    user: str, method: str, cseq: int, at: float, delay: float | None, server: IPv4Address = DUT
) -> Iterator[Packet]:
    """A request and, after `delay`, its 200."""
    to = f"To: <sip:{user if method == 'REGISTER' else 'service'}@bench>"
    headers = [
        f"Via: SIP/2.0/UDP {CALLER};branch=z9hG4bK{user}.{method}.{cseq}",
        f"From: <sip:{user}@bench>;tag=1",
        f"Call-ID: {user}",
        f"CSeq: {cseq} {method}",
        f"Contact: <sip:{user}@{CALLER}>",
    ]
    tag = ";tag=2" if method in ("ACK", "BYE") else ""
    yield at, _packet(CALLER, server, [f"{method} sip:bench SIP/2.0", to + tag, *headers])
    if delay is not None:
        yield at + delay, _packet(server, CALLER, ["SIP/2.0 200 OK", f"{to};tag=2", *headers])


def _call(
    number: int, at: float, delay: float = 0.004, hold: float = 2, server: IPv4Address = DUT
) -> Iterator[Packet]:
    yield from _transaction(f"c{number}", "INVITE", 1, at, delay, server)
    yield from _transaction(f"c{number}", "ACK", 1, at + delay + 0.001, None, server)
    yield from _transaction(f"c{number}", "BYE", 2, at + delay + hold, 0.002, server)


def _save(path: Path, exchanges: Iterable[Iterable[Packet]]) -> None:
    with path.open("wb") as file:
        file.write(struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101))
        for at, data in sorted(packet for exchange in exchanges for packet in exchange):
            time = divmod(EPOCH * 10**6 + round(at * 1e6), 10**6)
            file.write(struct.pack("<4I", *time, len(data), len(data)) + data)


def repeated_steps(steps: int, folder: Path) -> None:
    """4, 8 and 16 calls/s for 10 s each, over and over. At 16 the answer takes 0.9 s."""
    rates = [4 << step % 3 for step in range(steps)]
    starts = [(10 * step + n / rate, rate) for step, rate in enumerate(rates) for n in range(10 * rate)]
    calls = (_call(n, at, 0.9 if rate == 16 else 0.004) for n, (at, rate) in enumerate(starts))
    _save(folder / "test.pcap", calls)


def many_servers(servers: int, folder: Path) -> None:
    """400 calls/s, two to each server."""
    first = IPv4Address("10.1.0.1")
    _save(folder / "test.pcap", (_call(n, n / 400, server=first + n % servers) for n in range(2 * servers)))


def bursts_and_sar(minutes: int, folder: Path) -> None:
    """A burst of 25 or 50 new clients each minute, and the host's CPU use each second."""
    clients = ((minute, n) for minute in range(minutes) for n in range(25 << minute % 2))
    bursts = (_transaction(f"r{m}.{n}", "REGISTER", 1, 60 * m + n / 500, 0.003) for m, n in clients)
    _save(folder / "test.pcap", bursts)
    ends = (datetime.fromtimestamp(EPOCH + second, UTC) for second in range(60 * minutes))
    rows = "".join(f"dut;1;{end:%F %T} UTC;-1;7.50;0.00;2.50;0.00;0.00;90.00\n" for end in ends)
    names = "# hostname;interval;timestamp;CPU;%user;%nice;%system;%iowait;%steal;%idle\n"
    (folder / "sar.csv").write_text(names + rows)


def idle_days(days: int, folder: Path) -> None:
    """25 calls/s for 20 s, and then only a phone that registers three times an hour."""
    refreshes = (_transaction("phone", "REGISTER", n, 1200 * n, 0.003) for n in range(1, 72 * days + 1))
    _save(folder / "test.pcap", [*(_call(n, n / 25) for n in range(500)), *refreshes])


def clock_steps(steps: int, folder: Path) -> None:
    """25 calls/s, under a clock that steps a minute forward every 10 s."""
    calls = (_call(n, n / 25, 0.09) for n in range(250 * (steps + 1)))
    stepped = (
        [(at + 60 * min((at - 0.02) // 10, steps) * (at > 1), data) for at, data in one] for one in calls
    )
    _save(folder / "test.pcap", stepped)


def overlapping_files(files: int, folder: Path) -> None:
    """400 calls/s, each in a file of its own, and all up at once."""
    for n in range(files):
        _save(folder / f"{n}.pcap", [_call(n, n / 400, hold=60)])


def oversized_claims(mebibytes: int, folder: Path) -> None:
    _save(folder / "test.pcap", [_call(0, 0)])
    (folder / "claims.gz").write_bytes(
        gzip.compress(b"load,failed\n") + gzip.compress(b"5,0\n" * 2**18) * mebibytes
    )


SHAPES = (
    repeated_steps,
    many_servers,
    bursts_and_sar,
    idle_days,
    clock_steps,
    overlapping_files,
    oversized_claims,
)

if __name__ == "__main__":
    name, size, place = sys.argv[1:]
    {shape.__name__: shape for shape in SHAPES}[name](int(size), Path(place))
