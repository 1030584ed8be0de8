"""Times sipcap and other tools on generated captures, and prints the results as Markdown.

Exit status: 0 if sipcap's counts are right, whatever the times; 1 if one is wrong; 2 if a run failed.
"""

import argparse
import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from encrypted import NAMES, Encrypted, run_encrypted
from growth import CASES, Growth, run_case
from parts import Split, run_split
from tables import Result, render
from timing import Timing, hardware, measure, measure_in_turn, typical
from workloads import WORKLOADS, Capture, Workload, prepare, progress

SIPCAP = [sys.executable, "-m", "sipcap"]
TSHARK = ["tshark", "-n", "-q", "-z", "sip,stat", "-z", "rtp,streams"]
DPKT_PACKETS = 300_000


def parse_options() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sipcap-bench"
    names = [workload.name for workload in WORKLOADS] + [case.name for case in CASES] + [*NAMES, "parts"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--dir", type=Path, default=cache, help="keeps the captures, 33 GB in all (%(default)s)"
    )
    parser.add_argument(
        "--only",
        nargs="+",
        action="extend",
        choices=names,
        metavar="NAME",
        help=f"any of: {', '.join(names)}",
    )
    parser.add_argument("--no-peers", action="store_true", help="skip the slow tools, tshark and dpkt")
    parser.add_argument("--runs", type=int, default=3, help="runs of each tool, for a median (3)")
    parser.add_argument("--scale", type=float, default=1, help="share of the calls, for a quick trial (1)")
    parser.add_argument("--generate-only", action="store_true", help="make the captures and list them")
    options = parser.parse_args()
    if options.runs < 1 or not options.scale > 0:
        parser.error("--runs and --scale must be above zero")
    return options


def wrong_counts(summary: str, expected: dict[str, int]) -> list[str]:
    document = json.loads(summary)
    wrong = []
    for name, count in expected.items():
        *parents, leaf = name.split(".")
        section = document
        for parent in parents:
            section = section.get(parent) or {}
        # An outcome that never happened may be left out.
        found = section.get(leaf, 0 if parents[-1] == "outcomes" else None)
        if found != count:
            wrong.append(f"{name} is {found}, but the generator wrote {count}")
    return wrong


def wrong_steps(summary: str, workload: Workload) -> list[str]:
    rates = [step["cps"] for step in json.loads(summary)["steps"]]
    right = len(rates) == 1 and abs(rates[0] / workload.rate - 1) < 0.01
    return [] if right else [f"the steps are {rates}, but the generator kept to {workload.rate} calls/s"]


def peer_commands(workload: Workload, path: str, with_slow: bool) -> dict[str, list[str]]:
    """By their names in the table."""
    peers = []
    if workload.compressor:
        # -t unpacks and checks the whole file, and writes nothing.
        peers.append(([workload.compressor, "-t"], [path]))
    if workload.least_tshark_ratio:
        peers.append((["tcpdump", "--count"], ["-r", path]))
        if with_slow:
            peers.append((TSHARK, ["-r", path]))
    commands = {}
    for tool, arguments in peers:
        if shutil.which(tool[0]):
            commands[shlex.join(tool)] = [*tool, *arguments]
        else:
            progress(f"{tool[0]} is not installed, so it is left out")
    return commands


def time_dpkt(capture: Capture) -> dict[str, Timing]:
    if importlib.util.find_spec("dpkt") is None:
        progress("dpkt is not installed, so it is left out")
        return {}
    loop = Path(__file__).with_name("dpkt_loop.py")
    timing = measure([sys.executable, str(loop), str(capture.path), str(DPKT_PACKETS)], 1)
    done = json.loads(timing.output)
    share = done["packets"] / capture.counts["capture.packets"]
    if share == 1:
        return {"dpkt loop": timing}
    # Only the loop grows with the file; start-up does not.
    seconds = timing.seconds + done["seconds"] * (1 / share - 1)
    return {
        f"dpkt loop, run on the first {done['packets']:,} packets; time scaled up": replace(
            timing, seconds=seconds
        )
    }


def run_workload(workload: Workload, capture: Capture, options: argparse.Namespace) -> Result:
    progress(f"timing {workload.name}")
    path = str(capture.path)
    others = peer_commands(workload, path, not options.no_peers)
    commands = [[*SIPCAP, "analyze", path, "--json"], *others.values()]
    timing, *timings = map(typical, measure_in_turn(commands, options.runs, capture.path))
    peers = dict(zip(others, timings, strict=True))
    if workload.least_tshark_ratio and not options.no_peers:
        peers |= time_dpkt(capture)
    # Only a call whose legs were joined has a delay inside the DUT.
    joined = {"calls.dut_delay_ms.count": capture.counts["calls.outcomes.answered"]}
    wrong = wrong_counts(timing.output, capture.counts | joined) + wrong_steps(timing.output, workload)
    progress(f"  sipcap: {timing.seconds:.2f} s, {timing.peak_mb:.0f} MB")
    size, packets = capture.path.stat().st_size, capture.counts["capture.packets"]
    return Result(workload, size, packets, timing, wrong, peers)


def main() -> int:
    options = parse_options()
    options.dir.mkdir(parents=True, exist_ok=True)
    chosen = [workload for workload in WORKLOADS if not options.only or workload.name in options.only]
    captures = {workload: prepare(workload, options.dir, options.scale) for workload in chosen}
    if options.generate_only:
        for workload, capture in captures.items():
            print(workload.name, capture.path, sep="\t")
        return 0

    help_timing = measure([*SIPCAP, "--help"], options.runs)
    results: dict[str, Result] = {}
    failures: list[str] = []
    for workload, capture in captures.items():
        try:
            results[workload.name] = run_workload(workload, capture, options)
        except subprocess.CalledProcessError as error:
            failures.append(f"{workload.name}: {describe(error)}")
    growths: list[Growth] = []
    for case in CASES:
        if case.name in options.only if options.only else options.scale == 1:
            try:
                growths.append(run_case(case, options.dir, options.runs))
            except subprocess.CalledProcessError as error:
                failures.append(f"{case.name}: {describe(error)}")
    encrypted: list[Encrypted] = []
    for name in (name for name in NAMES if not options.only or name in options.only):
        try:
            encrypted.append(
                run_encrypted(name, options.dir, options.scale, options.runs, not options.no_peers)
            )
        except subprocess.CalledProcessError as error:
            failures.append(f"{name}: {describe(error)}")
    split: Split | None = None
    if "parts" in options.only if options.only else options.scale == 1:
        longest = next(one for one in WORKLOADS if one.name == "signalling-long")
        split = run_split(prepare(longest, options.dir, options.scale).path, options.runs)

    print(f"{hardware()}.")
    print(f"Whole processes on files in the page cache, taking turns. Median of {options.runs}.")
    print("dpkt ran once, as did tshark on TLS.")
    if options.scale != 1:
        print(f"Scaled to {options.scale:g} of the calls: the goals are meant for the full size.")
    print(f"\n{render(results, growths, encrypted, split, help_timing)}")
    wrong = [f"{name}: {count}" for name, result in results.items() for count in result.wrong_counts]
    wrong += [f"{one.case.name}: {fault}" for one in growths for fault in one.wrong]
    wrong += [f"{one.name}: {fault}" for one in encrypted for fault in one.wrong]
    wrong += [f"parts: {fault}" for fault in (split.wrong if split else [])]
    for problem in wrong + failures:
        progress(problem)
    return 2 if failures else 1 if wrong else 0


def describe(error: subprocess.CalledProcessError) -> str:
    errors = (error.stderr or b"").decode(errors="replace")
    return f"{shlex.join(map(str, error.cmd))} ended with status {error.returncode}\n{errors}".strip()


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as failure:
        progress(describe(failure))
    except OSError as failure:
        progress(f"{failure}. The benchmark needs cargo, zstd, gzip and room in --dir.")
    sys.exit(2)
