"""Sets each group against the baseline for `--max-drop`, if their runs can be compared at all."""

from collections.abc import Iterator
from dataclasses import dataclass

from sipcap._compare.capacity import Matched
from sipcap._compare.digest import Digest
from sipcap._compare.spread import differs
from sipcap._gates.capacity_drop import Bounds, Side, drop_gate
from sipcap._gates.gate import Gate, failed, unchecked
from sipcap._present import words


@dataclass(frozen=True)
class Group:
    name: str
    # Each with the name that the user gave it.
    runs: list[tuple[str, Digest]]
    unreadable: list[str]
    matched: Matched

    @property
    def highest_load(self) -> float:
        return min(max(self.matched(step["load"]) for step in run["steps"]) for _, run in self.runs)


def drop_gates(new: Group, old: Group, max_drop: float) -> Iterator[Gate]:
    name = f"max-drop {new.name}"
    if cause := next(_incomparable(new, old), None):
        yield unchecked(name, cause)
        return
    capacity = old.runs[0][1]["capacity"]
    closed = capacity["workload"] == "closed"
    gates = []
    # Virtual users wait for a slower device, which can then serve as many of them and do half the work.
    if closed:
        short = new.highest_load < old.highest_load
        sides = _throughput(new, known=not short), _throughput(old, known=True)
        gates.append(_gate(f"{name} throughput", *sides, max_drop, "successes/s", "peaked at"))
    if not closed or any(run["capacity"]["next_load"] for _, run in (*new.runs, *old.runs)):
        unit = words.unit(capacity["axis"], capacity["workload"])
        gates.append(_gate(name, _held(new), _held(old), max_drop, unit, "held"))
    weak = [(label, run["failed_gate"]) for label, run in new.runs if run["failed_gate"]]
    for gate in gates:
        if gate["passed"] and weak:
            label, own = weak[0]
            about = "its own capacity" if own["name"] == "require" else f"the limit {own['name']}"
            gate = failed(gate["name"], f"{label} does not prove {about}. {own['reason']}")
        yield gate


def _gate(name: str, new: Side, old: Side, max_drop: float, unit: str, verb: str) -> Gate:
    significant = differs([run.held for run in new.runs], [run.held for run in old.runs])
    return drop_gate(name, new, old, max_drop, unit, bool(significant), verb)


def _incomparable(new: Group, old: Group) -> Iterator[str]:
    for label in (*old.unreadable, *new.unreadable):
        yield f"{label} could not be read"
    for label, run in (*old.runs, *new.runs):
        first_label, first = old.runs[0]
        if not run["steps"]:
            yield f"{label} has no load steps"
        elif run["capacity"]["status"] == "inconclusive":
            yield f"the result of {label} is inconclusive; `sipcap analyze` says why"
        elif run["judged_by"] != first["judged_by"]:
            yield f"{label} was judged with other limits, or another --t1, than {first_label}"


def _held(group: Group) -> Side:
    def matched(load: float | None) -> float | None:
        return None if load is None else group.matched(load)

    capacities = [run["capacity"] for _, run in group.runs]
    return Side(group.name, [Bounds(matched(c["load"]) or 0, matched(c["next_load"])) for c in capacities])


def _throughput(group: Group, known: bool) -> Side:
    """With fewer users than the baseline had, a peak is only a lower bound."""
    peaks = [run["capacity"]["peak_goodput_per_s"] or 0 for _, run in group.runs]
    return Side(group.name, [Bounds(peak, peak if known else None) for peak in peaks])
