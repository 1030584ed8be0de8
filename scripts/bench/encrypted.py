"""The benchmark's TLS rows. OpenSSL makes their captures, through the tests' `tls_traffic`."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from timing import Timing, measure
from workloads import WORKLOADS, prepare, progress

NAMES = ("tls", "tls-connections", "tls-open-connections")
MOST_COST_RATIO, MOST_MEMORY_MB = 1.5, 500
_CONNECTIONS = 100_000
_ANALYZE = [sys.executable, "-m", "sipcap", "analyze", "--json"]


@dataclass
class Encrypted:
    name: str
    sipcap: Timing
    wrong: list[str]
    over_tcp: Timing | None = None
    peers: dict[str, Timing] = field(default_factory=dict)


def run_encrypted(name: str, folder: Path, scale: float, runs: int, with_peers: bool) -> Encrypted:
    if name != "tls":
        count, kind = max(round(_CONNECTIONS * scale), 1), "brief" if name == "tls-connections" else "lasting"
        capture, keys = _made(folder / f"tls-{kind}-{count}", kind, str(count))
        timing = measure([*_ANALYZE, capture, "--keylog", keys], runs, cached=Path(capture))
        return Encrypted(name, timing, _wrong(timing, 2 * count, count))
    plain = prepare(next(one for one in WORKLOADS if one.name == "tcp"), folder, scale)
    capture, keys = _made(folder / f"{plain.path.stem}-tls", "encrypt", str(plain.path), plain.path)
    over_tcp = measure([*_ANALYZE, str(plain.path)], runs, cached=plain.path)
    timing = measure([*_ANALYZE, capture, "--keylog", keys], runs, cached=Path(capture))
    result = Encrypted(name, timing, _wrong(timing, plain.counts["sip.messages"], 2), over_tcp)
    if with_peers and shutil.which("tshark"):
        options = ["-o", f"tls.keylog_file:{keys}", "-d", "tcp.port==5060,tls", "-d", "tls.port==5060,sip"]
        tshark = result.peers["tshark"] = measure(
            ["tshark", "-n", "-q", "-z", "sip,stat", *options, "-r", capture], 1, cached=Path(capture)
        )
        if f"SIP messages: {plain.counts['sip.messages']}" not in tshark.output:
            result.wrong.append("tshark did not count the generator's messages, so its time says nothing")
    return result


def _made(stem: Path, kind: str, source: str, newer_than: Path | None = None) -> tuple[str, str]:
    capture, keys = Path(f"{stem}.pcap"), Path(f"{stem}.keys")
    if not (capture.exists() and keys.exists()) or (
        newer_than and newer_than.stat().st_mtime > keys.stat().st_mtime
    ):
        progress(f"generating {capture}")
        keys.unlink(missing_ok=True)
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).resolve().parents[2] / "tests")}
        subprocess.run(
            [sys.executable, "-m", "tls_traffic.bulk", stem, kind, source], check=True, env=environment
        )
    return str(capture), str(keys)


def _wrong(timing: Timing, messages: int, connections: int) -> list[str]:
    summary = json.loads(timing.output)
    found = summary["sip"]["messages"], summary["connections"]["decrypted"]
    wrong = (
        f"the messages and decrypted connections are {found}, but the generator wrote {messages, connections}"
    )
    return [wrong] * (found != (messages, connections))
