"""The benchmark's results as Markdown, each figure beside its goal."""

from dataclasses import dataclass, field

from encrypted import MOST_COST_RATIO, MOST_MEMORY_MB, Encrypted
from growth import MOST_TIME_RATIO, Growth
from parts import LEAST_SPEED_UP, MOST_CPU_RATIO, PARTS, Split
from timing import Timing
from workloads import Workload

HELP_GOAL_S = 0.3
SMALL_CAPTURE_GOAL_S = 1


@dataclass
class Result:
    workload: Workload
    size_bytes: int
    packets: int
    sipcap: Timing
    wrong_counts: list[str]
    peers: dict[str, Timing] = field(default_factory=dict)

    @property
    def ns_per_packet(self) -> float:
        return self.sipcap.seconds / self.packets * 1e9


def render(
    results: dict[str, Result],
    growths: list[Growth],
    encrypted: list[Encrypted],
    split: Split | None,
    help_timing: Timing,
) -> str:
    tables = (
        _workloads(results),
        _peers(results),
        _costs(results),
        _parts(split) if split else "",
        _encrypted(encrypted),
        _growths(growths),
        _start_up(results, help_timing),
    )
    return "\n\n".join(filter(None, tables))


def _table(title: str, heads: list[str], rows: list[list[str]]) -> str:
    lines = ("| " + " | ".join(cells) + " |" for cells in (heads, ["---"] * len(heads), *rows))
    return f"## {title}\n\n" + "\n".join(lines) if rows else ""


def _at_most(value: float, goal: float | None, unit: str = "") -> str:
    return "" if goal is None else f"at most {goal:g}{unit}: {'met' if value <= goal else 'MISSED'}"


def _at_least(value: float, goal: float | None) -> str:
    return "" if goal is None else f"at least {goal:g}: {'met' if value >= goal else 'MISSED'}"


def _workloads(results: dict[str, Result]) -> str:
    rows = [
        [
            name,
            f"{result.packets:,}",
            f"{result.size_bytes / 1e6:,.0f} MB",
            f"{result.sipcap.seconds:.2f} s",
            f"{result.ns_per_packet:,.0f} ns",
            f"{result.sipcap.peak_mb:,.0f} MB",
            _at_most(result.sipcap.peak_mb, result.workload.most_memory_mb, " MB"),
            "WRONG" if result.wrong_counts else "right",
        ]
        for name, result in results.items()
    ]
    heads = ["Workload", "Packets", "File", "Time", "Per packet", "Peak memory", "Memory goal", "Counts"]
    return _table("sipcap analyze FILE --json", heads, rows)


def _peers(results: dict[str, Result]) -> str:
    rows = []
    for name, result in results.items():
        for tool, timing in result.peers.items():
            ratio = timing.seconds / result.sipcap.seconds
            goal = _at_least(ratio, result.workload.least_tshark_ratio if tool.startswith("tshark") else None)
            rows.append(
                [name, tool, f"{timing.seconds:.2f} s", f"{timing.peak_mb:,.0f} MB", f"{ratio:.2f}", goal]
            )
    heads = ["Workload", "Tool", "Time", "Peak memory", "Its time over sipcap's", "Goal"]
    return _table("Other tools on the same files", heads, rows)


def _costs(results: dict[str, Result]) -> str:
    rows = []
    for name, result in results.items():
        if baseline := results.get(result.workload.baseline or ""):
            cost = result.ns_per_packet / baseline.ns_per_packet
            rows.append(
                [
                    name,
                    baseline.workload.name,
                    f"{result.packets / baseline.packets:.2f}",
                    f"{result.sipcap.seconds / baseline.sipcap.seconds:.2f}",
                    f"{result.sipcap.peak_mb / baseline.sipcap.peak_mb:.2f}",
                    f"{cost:.2f}",
                    _at_most(cost, result.workload.most_cost_ratio),
                ]
            )
    heads = ["Workload", "Over", "Packets", "Time", "Peak memory", "Cost of a packet", "Cost goal"]
    return _table("Longer and harder tests, as multiples of the clean one", heads, rows)


def _parts(split: Split) -> str:
    whole, parts, projected = split.one_pass, split.in_parts, split.projected_seconds
    cost, speed_up = parts.cpu_seconds / whole.cpu_seconds, whole.cpu_seconds / projected
    rows = [
        *(
            [name, f"{one.seconds:.1f} s, {one.cpu_seconds:.1f} s of CPU, {one.peak_mb:,.0f} MB", ""]
            for name, one in (("One pass", whole), (f"{PARTS} parts", parts))
        ),
        ["CPU time over one pass's", f"{cost:.2f}", _at_most(cost, MOST_CPU_RATIO)],
        ["The longest part alone", f"{max(split.part_seconds):.2f} s", ""],
        ["Imports, beside the parts", f"{split.import_seconds:.2f} s", ""],
        ["The remainder, on this machine's cores", f"{split.remainder_seconds:.2f} s", ""],
        [
            f"Projected speed-up of {PARTS} cores over one",
            f"{speed_up:.1f}",
            _at_least(speed_up, LEAST_SPEED_UP),
        ],
        ["The same over one pass on this machine", f"{whole.seconds / projected:.1f}", ""],
    ]
    return _table("The long signalling test in parts", ["", "Measured", "Goal"], rows)


def _encrypted(results: list[Encrypted]) -> str:
    rows = []
    for one in results:
        goal, others = _at_most(one.sipcap.peak_mb, MOST_MEMORY_MB, " MB"), dict(one.peers)
        if one.over_tcp:
            ratio = one.sipcap.cpu_seconds / one.over_tcp.cpu_seconds
            goal = f"{ratio:.2f} times the CPU time of TCP, {_at_most(ratio, MOST_COST_RATIO)}"
            others = {"sipcap, the same over TCP": one.over_tcp} | others
        for tool, timing in ({"sipcap": one.sipcap} | others).items():
            figures = [f"{timing.seconds:.2f} s", f"{timing.cpu_seconds:.2f} s", f"{timing.peak_mb:,.0f} MB"]
            checks = [goal, "WRONG" if one.wrong else "right"] if tool == "sipcap" else ["", ""]
            rows.append([one.name, tool, *figures, *checks])
    return _table(
        "TLS with a key log", ["Workload", "Tool", "Time", "CPU time", "Peak memory", "Goal", "Counts"], rows
    )


def _growths(growths: list[Growth]) -> str:
    rows = [
        [
            one.case.name,
            f"{one.case.size:,} {one.case.unit}",
            *(f"{timing.seconds:.2f} s, {timing.peak_mb:,.0f} MB" for timing in (one.small, one.large)),
            _at_most(one.large.seconds / one.small.seconds, MOST_TIME_RATIO, " times"),
            _at_most(one.large.peak_mb, one.case.most_memory_mb, " MB"),
            "" if one.case.capacity is None else "WRONG" if one.wrong else "right",
        ]
        for one in growths
    ]
    heads = ["Input", "Size", "At that size", "At ten times", "Time goal", "Memory goal", "Capacity"]
    return _table("Long, wide and oversized inputs", heads, rows)


def _start_up(results: dict[str, Result], help_timing: Timing) -> str:
    timed = [("`sipcap --help`", help_timing.seconds, HELP_GOAL_S)]
    if small := results.get("small"):
        timed.append((f"A capture of {small.packets:,} packets", small.sipcap.seconds, SMALL_CAPTURE_GOAL_S))
    rows = [[what, f"{seconds:.2f} s", _at_most(seconds, goal, " s")] for what, seconds, goal in timed]
    return _table("Start-up", ["Run", "Time", "Goal"], rows)
