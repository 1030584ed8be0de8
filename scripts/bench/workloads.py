"""The benchmark's captures: what each holds, what it should cost, and how it is made and kept."""

import hashlib
import json
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

GENERATOR = Path(__file__).resolve().parent / "generator"
SUFFIXES = {"zstd": ".zst", "gzip": ".gz"}


@dataclass(frozen=True)
class Workload:
    name: str
    calls: int
    rate: int
    hold_s: int
    flag: str | None = None
    compressor: str | None = None
    # The workload that this one's cost is set beside.
    baseline: str | None = None
    least_tshark_ratio: float | None = None
    most_cost_ratio: float | None = None
    most_memory_mb: float | None = None


_SIGNALLING = Workload("signalling", 200_000, 1600, 5)
_MEDIA = Workload("media", 3000, 100, 30, "--media")
WORKLOADS = (
    Workload("small", 100, 10, 2, "--media"),
    replace(_SIGNALLING, least_tshark_ratio=30, most_memory_mb=500),
    replace(_MEDIA, least_tshark_ratio=80, most_memory_mb=500),
    # Ten times the packets in eleven times the time is 1.1 times the cost of a packet.
    Workload(
        "signalling-long", 2_000_000, 1600, 5, baseline="signalling", most_cost_ratio=1.1, most_memory_mb=1200
    ),
    Workload(
        "media-long", 3000, 100, 90, "--media", baseline="media", most_cost_ratio=1.2, most_memory_mb=500
    ),
    # 3,500 INVITEs a second go unanswered for 32 s, so 112,000 are open. The answered calls last
    # longer than that, which lets the capture show every timeout.
    Workload("overload", 250_000, 5000, 35, "--overload", baseline="signalling", most_cost_ratio=3),
    # All 25,000 calls start before the first ends.
    Workload("streams", 25_000, 12_500, 4, "--media", baseline="media", most_cost_ratio=3),
    replace(_SIGNALLING, name="tcp", flag="--tcp", baseline="signalling", most_cost_ratio=3),
    replace(_SIGNALLING, name="signalling-zstd", compressor="zstd"),
    replace(_SIGNALLING, name="signalling-gzip", compressor="gzip"),
    replace(_MEDIA, name="media-zstd", compressor="zstd"),
    replace(_MEDIA, name="media-gzip", compressor="gzip"),
)


@dataclass(frozen=True)
class Capture:
    """`counts` are the generator's, by their dotted place in sipcap's summary."""

    path: Path
    counts: dict[str, int]


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def prepare(workload: Workload, folder: Path, scale: float) -> Capture:
    """The workload's capture in `folder`, made unless the same generator has already made it."""
    # Whole tens keep the overloaded test's last call an answered one.
    calls = max(round(workload.calls * scale / 10), 1) * 10
    options = ["--calls", str(calls), "--rate", str(workload.rate), "--hold", str(workload.hold_s)]
    options += [workload.flag] if workload.flag else []
    plain = folder / ("-".join(option.lstrip("-") for option in options) + ".pcap")
    record = plain.with_suffix(".json")
    known = json.loads(record.read_text()) if plain.exists() and record.exists() else {}
    if known.get("generator") != _generator_digest() or known["bytes"] != plain.stat().st_size:
        progress(f"generating {plain}")
        # The record is written last, so an interrupted capture is never reused.
        for stale in (record, *(_packed(plain, compressor) for compressor in SUFFIXES)):
            stale.unlink(missing_ok=True)
        counts = _generate(plain, options)
        known = {"generator": _generator_digest(), "bytes": plain.stat().st_size, "counts": counts}
        record.write_text(json.dumps(known))
    return Capture(_compress(plain, workload.compressor) if workload.compressor else plain, known["counts"])


def _generator_digest() -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(GENERATOR.glob("src/*.rs"))))).hexdigest()


def _generate(path: Path, options: list[str]) -> dict[str, int]:
    cargo = ["cargo", "run", "--quiet", "--release", "--locked", "--manifest-path", GENERATOR / "Cargo.toml"]
    command = [*map(str, cargo), "--target-dir", str(path.parent / "target"), "--", str(path), *options]
    counts: dict[str, int] = json.loads(subprocess.check_output(command))
    return counts


def _packed(plain: Path, compressor: str) -> Path:
    return plain.with_name(plain.name + SUFFIXES[compressor])


def _compress(plain: Path, compressor: str) -> Path:
    packed = _packed(plain, compressor)
    if not packed.exists():
        progress(f"compressing {packed}")
        partial = plain.with_suffix(".partial")
        with partial.open("wb") as out:
            subprocess.run([compressor, "-c", plain], stdout=out, check=True)
        partial.replace(packed)
    return packed
