#!/usr/bin/env python3
"""Record a stepped SIP load test: SIPp against Kamailio, in network namespaces of its own. Needs root."""

import argparse
import dataclasses
import json
import lzma
import os
import re
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from recording import dut, sipp
from recording.network import CALLEE, CALLER, DUT, STOP_SIGNALS, Network, RecordingError, private_network
from recording.plan import DEFAULT_PLANS, Plan

PAUSE_BETWEEN_STEPS_S = 2
# SIPp gives up half a second before RFC 3261's timers would, and the capture has to outlast those.
PAUSE_AFTER_TIMEOUTS_S = 5
DEBIAN_PACKAGES = {
    "sipp": "sip-tester",
    "kamailio": "kamailio",
    "tcpdump": "tcpdump",
    "ip": "iproute2",
    "ss": "iproute2",
}
MEDIA_PACKAGES = {"rtpengine": "rtpengine-daemon", "tc": "iproute2"}


def run_test(network: Network, plan: Plan, pcap: Path, sipp_files: Path) -> dict[str, object]:
    """Run every step under one capture, and return what was configured and counted."""
    servers = [dut.start_relay(network, plan.relay_bits_per_s)] if plan.relay_bits_per_s else []
    servers += [dut.start_proxy(network, plan), sipp.start_callee(network, plan)]
    sipp.ping(network, DUT)
    tcpdump = dut.start_capture(network, pcap)

    steps = []
    earlier_drops = 0
    for number in range(1, len(plan.loads) + 1):
        run = f"run{number:02}"
        step = sipp.run_step(network, plan, number, sipp_files / run)
        for server in servers:
            server.check_running()
        summary = dataclasses.asdict(step) | {"sipp_directory": run}
        if plan.has_media:
            drops = dut.relay_drops(network)
            summary["rtp_packets_dropped"] = drops - earlier_drops
            earlier_drops = drops
        steps.append(summary)
        print(
            f"step {number}/{len(plan.loads)}, load {step.load}: {step.attempts} attempts, "
            f"{step.failures} failed, {step.retransmissions} retransmissions",
            flush=True,
        )
        # No step inherits the queue of the one before.
        sipp.ping(network, DUT)
        if step.timeouts:
            time.sleep(PAUSE_AFTER_TIMEOUTS_S)
        elif number < len(plan.loads):
            time.sleep(PAUSE_BETWEEN_STEPS_S)

    # A pcap file ends with its last packet, so this one shows how long the silence before it lasted.
    sipp.ping(network, CALLER)
    return {
        **dataclasses.asdict(plan),
        "axis": plan.axis,
        "constructed_capacity": plan.capacity(),
        **{host.role: f"{host.address}:{dut.SIP_PORT}" for host in (CALLER, DUT, CALLEE)},
        "packets": dut.stop_capture(tcpdump),
        "steps": steps,
    }


def record(plan: Plan, out: Path, name: str) -> None:
    check_machine(plan)
    capture, sipp_files, summary = (out / f"{name}.{suffix}" for suffix in ("pcap.xz", "sipp", "json"))
    for path in (capture, sipp_files, summary):
        if path.exists():
            raise RecordingError(f"{path} exists. Remove it, or choose another --name or --out.")
    out.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory(prefix="sipcap-record-") as temporary:
        work = Path(temporary)
        with private_network(work) as network:
            result = run_test(network, plan, work / "raw.pcap", work / "sipp")
        with (work / "raw.pcap").open("rb") as raw, lzma.open(work / "packed.xz", "wb") as packed:
            shutil.copyfileobj(raw, packed)
        shutil.move(work / "packed.xz", capture)
        shutil.move(work / "sipp", sipp_files)
        summary.write_text(json.dumps(result, indent=2) + "\n")
    print(f"wrote {capture}, {sipp_files}/ and {summary}")


def check_machine(plan: Plan) -> None:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise RecordingError("network namespaces need Linux and root. Run this with sudo.")
    needed = DEBIAN_PACKAGES | (MEDIA_PACKAGES if plan.has_media else {})
    missing = {program: package for program, package in needed.items() if not shutil.which(program)}
    if missing:
        packages = " ".join(sorted(set(missing.values())))
        raise RecordingError(f"{', '.join(missing)} not on PATH. On Debian: apt-get install {packages}")


def positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def loads(text: str) -> tuple[int, ...]:
    return tuple(positive(load) for load in text.split(","))


def milliseconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,3}(\.\d+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 999")
    return float(text)


def file_name(text: str) -> str:
    if not text or "/" in text:
        raise argparse.ArgumentTypeError(f"{text!r} is not a file name; give the directory with --out")
    return text


def parse_arguments() -> tuple[Plan, Path, str]:
    parser = argparse.ArgumentParser(description=__doc__, epilog="docs/recording.md lists the defaults.")
    add = parser.add_argument
    add("kind", choices=DEFAULT_PLANS, help="the kind of test")
    add("--out", type=Path, required=True, metavar="DIR", help="where to write the recording")
    add("--name", type=file_name, help="the files' name (default: the kind)")
    add("--loads", type=loads, metavar="N,N,...", help="calls/s, clients in a burst, or concurrent calls")
    add("--step-seconds", type=positive, metavar="N", help="how long each step starts calls or clients")
    add("--hold-seconds", type=positive, metavar="N", help="a call's length, or the wait before a refresh")
    add("--sleep-ms", type=milliseconds, metavar="N", help="the DUT's sleep on each REGISTER and INVITE")
    add("--relay-calls", type=positive, metavar="N", help="media only: the calls that fit the DUT's link")
    options = vars(parser.parse_args())
    kind, out, name = options.pop("kind"), options.pop("out"), options.pop("name")
    given = {option: value for option, value in options.items() if value is not None}
    plan = dataclasses.replace(DEFAULT_PLANS[kind], **given)
    if plan.relay_calls and not plan.has_media:
        parser.error("--relay-calls applies only to media")
    return plan, out, name or kind


def main() -> int:
    plan, out, name = parse_arguments()
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        record(plan, out, name)
    except (RecordingError, OSError) as error:
        print(f"record.py: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("record.py: interrupted", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
