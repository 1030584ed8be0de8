"""What Wireshark reads in a capture."""

import asyncio
import bz2
import io
import lzma
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from sipcap._extras import missing_extra
from sipcap.errors import SipcapError

_FIELDS = {
    "methods": "sip.Method",
    "statuses": "sip.Status-Code",
    "resend": "sip.resend",
    "protocols": "frame.protocols",
    "branch": "sip.Via.branch",
    "cseq": "sip.CSeq.seq",
    "callid": "sip.Call-ID",
    "problems": "_ws.expert.message",
}
_PREFERENCES = ["-n", "-o", "tcp.reassemble_out_of_order:TRUE"]
_UNPACKERS: dict[bytes, Callable[[Path], io.BufferedIOBase]] = {b"\xfd7zXZ\x00": lzma.open, b"BZh": bz2.open}
_STREAM = re.compile(
    r"(\S+) +(\d+) +(\S+) +(\d+) +0x([0-9A-Fa-f]+) .*? (\d+) +(-?\d+) \(\S+\)((?: +-?[\d.,]+){6})"
)
_STREAM_COLUMNS = {
    "src": pl.String, "src_port": pl.Int64, "dst": pl.String, "dst_port": pl.Int64, "ssrc": pl.Int64,
    "packets": pl.Int64, "lost": pl.Int64, "max_delta_ms": pl.Float64, "mean_jitter_ms": pl.Float64,
}  # fmt: skip


@dataclass
class Messages:
    """Counts by method or status. `quoted` are the copies inside ICMP errors, which `seen` includes."""

    seen: Counter[str] = field(default_factory=Counter)
    quoted: Counter[str] = field(default_factory=Counter)
    # Requests other than ACK: as Wireshark flags them, and by RFC 3261 §17.2.3 from the fields that it read.
    flagged_resends: int = 0
    repeated_requests: int = 0
    # TCP segments at which it lost the framing. It then skips messages, or reads "E" for "BYE".
    broken_segments: int = 0


def find_tshark() -> str:
    try:
        from pyshark.tshark.tshark import TSharkNotFoundException, get_process_path
    except ImportError:
        raise missing_extra("--wireshark", "pyshark", "wireshark") from None
    try:
        return str(get_process_path())
    except TSharkNotFoundException:
        raise SipcapError(
            "--wireshark needs tshark, which is not on the PATH. Install it: apt install tshark, "
            "dnf install wireshark-cli or brew install wireshark."
        ) from None


def dissect(paths: list[str], keys: str = "") -> tuple[Messages, pl.DataFrame]:
    tshark = find_tshark()
    with tempfile.TemporaryDirectory(prefix="sipcap-") as folder:
        files = [_unpacked(Path(path), Path(folder) / str(place)) for place, path in enumerate(paths)]
        capture = files[0]
        if len(files) > 1:
            capture = str(Path(folder) / "merged")
            mergecap = shutil.which("mergecap", path=Path(tshark).parent) or shutil.which("mergecap")
            if not mergecap:
                raise SipcapError(
                    "--wireshark needs mergecap for several files. Install all of Wireshark's tools."
                )
            _run([mergecap, "-w", capture, *files], paths[0])
        preferences = list(_PREFERENCES)
        if keys:
            # Only its owner can enter the folder.
            (Path(folder) / "keys").write_text(keys, encoding="ascii")
            preferences += ["-o", f"tls.keylog_file:{Path(folder) / 'keys'}"]
        streams = _streams(_run([tshark, "-r", capture, *preferences, "-q", "-z", "rtp,streams"], paths[0]))
        # pyshark runs an event loop of its own, which Jupyter's thread would not allow.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(_messages, capture, tshark, preferences).result(), streams


def _unpacked(path: Path, copy: Path) -> str:
    """tshark reads neither xz nor bzip2."""
    with path.open("rb") as file:
        head = file.read(6)
    for magic, unpack in _UNPACKERS.items():
        if head.startswith(magic):
            try:
                with unpack(path) as packed, copy.open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
            except (EOFError, lzma.LZMAError) as error:
                raise SipcapError(
                    f"{path}: cannot be unpacked for Wireshark ({error}). Copy it again."
                ) from None
            return str(copy)
    return str(path)


def _run(command: list[str], name: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    if done.returncode and "cut short" not in done.stderr:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise SipcapError(f"{name}: Wireshark cannot read it ({cause}). Leave --wireshark out.")
    return done.stdout


def _streams(report: str) -> pl.DataFrame:
    """pyshark gives packets only, so Wireshark's figures for streams come from tshark's report."""
    rows = []
    for src, src_port, dst, dst_port, ssrc, packets, lost, times in _STREAM.findall(report):
        _, _, max_delta, _, mean_jitter, _ = (float(time.replace(",", ".")) for time in times.split())
        rows.append(
            (
                src,
                int(src_port),
                dst,
                int(dst_port),
                int(ssrc, 16),
                int(packets),
                int(lost),
                max_delta,
                mean_jitter,
            )
        )
    if len(rows) != len(re.findall(r" 0x[0-9A-Fa-f]{8} ", report)):
        raise SipcapError(
            "--wireshark: this tshark reports RTP streams in an unknown form. Install 4.0 or later."
        )
    return pl.DataFrame(rows, _STREAM_COLUMNS, orient="row")


def _messages(capture: str, tshark: str, preferences: list[str]) -> Messages:
    from sipcap._validate.summary_capture import SummaryCapture

    # Summary lines of chosen columns are many times quicker than whole dissections.
    columns = ['"src","%us"', '"sport","%uS"', '"dst","%ud"', '"dport","%uD"']
    columns += [f'"{name}","%Cus:{one}:0:U"' for name, one in _FIELDS.items()]
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    packets = SummaryCapture(
        capture,
        keep_packets=False,
        only_summaries=True,
        display_filter="sip",
        tshark_path=tshark,
        eventloop=loop,
        custom_parameters=[*preferences, "-o", f"gui.column.format:{','.join(columns)}"],
    )
    messages, requests = Messages(), set[int]()
    try:
        # The report on streams has already refused a file that tshark cannot read.
        packets.apply_on_packets(lambda packet: _count(packet._fields, messages, requests))
    finally:
        packets.close()
        loop.close()
    return messages


def _count(fields: dict[str, str | None], messages: Messages, requests: set[int]) -> None:
    methods, statuses, resend, branches = (
        (fields[name] or "").split(",") for name in ("methods", "statuses", "resend", "branch")
    )
    names = [name for name in (*methods, *statuses) if name]
    messages.seen.update(names)
    messages.broken_segments += ":tcp:" in (fields["protocols"] or "") and "Malformed" in (
        fields["problems"] or ""
    )
    if re.search(r":icmp(v6)?:", fields["protocols"] or ""):
        messages.quoted.update(names)
    elif len(names) == 1 and methods[0] not in ("", "ACK"):
        messages.flagged_resends += resend[0] in ("1", "True")
        hop = [fields[name] for name in ("src", "sport", "dst", "dport", "callid", "cseq")]
        key = hash((*hop, methods[0], branches[0]))
        messages.repeated_requests += key in requests
        requests.add(key)
