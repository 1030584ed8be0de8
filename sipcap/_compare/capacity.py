"""One capacity from a group's repeats. It never claims more than they show."""

from collections.abc import Callable
from typing import Any

from sipcap._compare.spread import deviation, mean

Capacity = dict[str, Any]
# From a step's measured load to the load of the row that it is in.
Matched = Callable[[float], float]


def group_capacity(repeats: list[Capacity], axis: str, matched: Matched) -> Capacity:
    tested = [one for one in repeats if one["status"] != "no_load"]
    status, deciding = _deciding(tested, matched)
    parties = {one["attributed_to"] for one in deciding} - {None}
    zero_failure = [one["zero_failure_load"] for one in tested]
    names = dict.fromkeys(criterion["name"] for one in tested for criterion in one["criteria"])
    return {
        "axis": axis,
        **_bracket(status, deciding),
        "limited_by": list(dict.fromkeys(name for one in deciding for name in one["limited_by"])),
        "attributed_to": "unknown" if len(parties) > 1 else next(iter(parties), None),
        "zero_failure_load": None if None in zero_failure else mean(zero_failure),
        "criteria": [
            _criterion(name, [c for one in tested for c in one["criteria"] if c["name"] == name], matched)
            for name in names
        ],
        "load_sd": deviation(_known(deciding, "load")),
        "n": len(deciding),
        "repeats_agree": not _contradict(tested, tested, matched) if len(tested) > 1 else None,
    }


def _known(repeats: list[Capacity], name: str) -> list[float]:
    return [one[name] for one in repeats if one[name] is not None]


def _contradict(holding: list[Capacity], failing: list[Capacity], matched: Matched) -> bool:
    """Whether one repeat held a load at which another had given out."""
    return any(
        matched(one["load"]) >= matched(other["next_load"])
        for one in holding
        for other in failing
        if one is not other and one["load"] is not None and other["next_load"] is not None
    )


def _deciding(repeats: list[Capacity], matched: Matched) -> tuple[str, list[Capacity]]:
    """A bound is no measurement, so repeats of different statuses are never averaged together."""
    found, at_least, below, unsure = (
        [one for one in repeats if one["status"] == status]
        for status in ("found", "not_reached", "below_first_step", "inconclusive")
    )
    if below and (not found or _contradict(found, below, matched)):
        return "below_first_step", below
    if found:
        return "found", found
    if at_least:
        return "not_reached", at_least
    return ("inconclusive" if unsure else "no_load"), unsure


def _bracket(status: str, deciding: list[Capacity]) -> Capacity:
    return {"status": status, **{name: mean(_known(deciding, name)) for name in ("load", "next_load")}}


def _criterion(name: str, repeats: list[Capacity], matched: Matched) -> Capacity:
    status, deciding = _deciding(repeats, matched)
    reasons = list(dict.fromkeys(one["reason"] for one in deciding))
    reason = reasons[0] if len(reasons) == 1 else f"{reasons[0]}, in the first of {len(deciding)} runs"
    return {"name": name, **_bracket(status, deciding), "reason": reason}
