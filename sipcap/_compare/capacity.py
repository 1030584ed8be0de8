"""One capacity from a group's repeats. It never claims more than they show."""

import math
from collections.abc import Callable
from typing import Any

from sipcap._compare.spread import deviation, mean

Capacity = dict[str, Any]
# From a step's measured load to the load of the row that it is in.
Matched = Callable[[float], float]


def group_capacity(repeats: list[Capacity], axis: str, matched: Matched) -> Capacity:
    tested = [one for one in repeats if one["status"] != "no_load"]
    bracket, deciding = _bracket(tested, matched)
    parties, nodes = ({one[name] for one in deciding} - {None} for name in ("attributed_to", "node"))
    zero_failure = [one["zero_failure_load"] for one in tested]
    names = dict.fromkeys(criterion["name"] for one in tested for criterion in one["criteria"])
    conclusive = [one for one in tested if one["status"] != "inconclusive"]
    return {
        "axis": axis,
        "workload": tested[0]["workload"] if tested else None,
        **bracket,
        "limited_by": list(dict.fromkeys(name for one in deciding for name in one["limited_by"])),
        "attributed_to": "unknown" if len(parties) > 1 else next(iter(parties), None),
        "node": nodes.pop() if len(nodes) == 1 else None,
        "zero_failure_load": None if None in zero_failure else min(zero_failure, default=None),
        "peak_goodput_per_s": mean(_known(tested, "peak_goodput_per_s")),
        "criteria": [
            _criterion(name, [c for one in tested for c in one["criteria"] if c["name"] == name], matched)
            for name in names
        ],
        "load_sd": deviation(_known([one for one in tested if one["status"] == "found"], "load")),
        "n": len(conclusive or tested),
        "repeats_agree": not _contradict(tested, matched) if len(tested) > 1 else None,
    }


def _known(repeats: list[Capacity], name: str) -> list[float]:
    return [one[name] for one in repeats if one[name] is not None]


def _contradict(repeats: list[Capacity], matched: Matched) -> bool:
    """Whether one repeat held a load at which another had given out."""
    return any(
        matched(one["load"]) >= matched(other["next_load"])
        for one in repeats
        for other in repeats
        if one is not other and one["load"] is not None and other["next_load"] is not None
    )


def _bracket(repeats: list[Capacity], matched: Matched) -> tuple[Capacity, list[Capacity]]:
    """The lowest load at which any run gave out, and the highest held below it; and the runs that gave out.

    Both ends are loads that were tested. A mean of different steps would be a load that nobody tried.
    """
    contradict = _contradict(repeats, matched)
    conclusive = [one for one in repeats if one["status"] != "inconclusive"]
    counted = conclusive if conclusive and not contradict else repeats
    lowest = min(map(matched, _known(counted, "next_load")), default=math.inf)
    gave_out = [
        one for one in counted if one["next_load"] is not None and matched(one["next_load"]) == lowest
    ]
    below = [load for load in _known(counted, "load") if not contradict or matched(load) < lowest]
    held = [load for load in below if matched(load) == max(map(matched, below))]
    if not repeats:
        status = "no_load"
    elif contradict or not conclusive:
        status = "inconclusive"
    elif gave_out:
        status = "found" if held else "below_first_step"
    else:
        status = "not_reached"
    bracket = {"status": status, "load": mean(held), "next_load": mean(_known(gave_out, "next_load"))}
    return bracket, gave_out or counted


def _criterion(name: str, repeats: list[Capacity], matched: Matched) -> Capacity:
    bracket, deciding = _bracket(repeats, matched)
    reasons = list(dict.fromkeys(one["reason"] for one in deciding))
    reason = reasons[0] if len(reasons) == 1 else f"{reasons[0]}, in the first of {len(deciding)} runs"
    return {"name": name, **bracket, "reason": reason}
