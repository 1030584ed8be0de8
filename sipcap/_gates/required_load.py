"""`--require`: whether the capture shows that the device held a load, within every limit that was given."""

import math
from collections.abc import Mapping
from typing import Any

from sipcap._gates.gate import Gate, failed, passed, unchecked
from sipcap._present import words
from sipcap._present.unchecked_limits import criteria_of_limits, why_unchecked

Part = Mapping[str, Any]

# Loads are measured, so a step of 50 reads as 49.9.
_REQUIRED_SHARE = 0.98
# A device's queues hide an overload for a few seconds.
_SHORTEST_PROOF_S = 5
_STEP_EDGE_S = 0.25
_NOT_ALL_READ = {
    "interrupted": "reading was interrupted",
    "file_cut_short": "a capture file is cut short",
    "damaged_file": "a capture file is damaged",
}
_NAME = "require"


def require_gates(summary: Part, required: float) -> list[Gate]:
    """The load's own gate, and one for each limit that was given."""
    capacity = summary["capacity"]
    limits = criteria_of_limits(summary["settings"], capacity)
    gates = [_load_gate(summary, required)]
    gates += [_limit_gate(name, criterion, capacity, required) for name, criterion in limits.items()]
    cpu_off = summary["settings"]["limits"].get("cpu_pct") == "off"
    if "sar_no_overlap" in _warnings(summary) and "cpu_pct" not in limits and not cpu_off:
        gates.append(unchecked("cpu_pct", "the --sar file has no CPU sample from the time of the test"))
    return gates


def _warnings(summary: Part) -> set[str]:
    return {warning["code"] for warning in summary["warnings"]}


def _load(value: float, capacity: Part) -> str:
    return f"{words.load(value)} {words.unit(capacity['axis'], capacity.get('workload'))}"


def _reaches(load: float | None, required: float) -> bool:
    return load is not None and load >= _REQUIRED_SHARE * required


def _load_gate(summary: Part, required: float) -> Gate:
    capacity = summary["capacity"]
    if not summary["steps"]:
        return unchecked(_NAME, "the capture has no load steps")
    if not _reaches(capacity["load"], required):
        return _short_of(capacity, required)
    # The verdict may set a bad step aside as an anomaly or an incident. A gate may not.
    for step in summary["steps"]:
        troubled = step["passed"] is False or (step["passed"] is None and step.get("doubt") == "incident")
        if troubled and step["load"] <= min(required, capacity["load"]) / _REQUIRED_SHARE:
            hint = " If that was a warm-up, leave it out with --from." * (step["step"] == 1)
            where = f"Step {step['step']} did not pass, at only {_load(step['load'], capacity)}"
            return failed(_NAME, f"{where}: {step['reason']}.{hint}")
    proof = _longest_stretch(summary, required)
    if doubt := _doubt(summary, proof, required):
        return unchecked(_NAME, doubt)
    attempts = words.count(sum(step["attempts"] for step in proof), "attempt")
    return passed(
        _NAME,
        f"The device held {_load(capacity['load'], capacity)}, and {words.load(required)} is required. "
        f"The evidence is {attempts} in {_seconds(proof):.0f} s.",
    )


def _short_of(capacity: Part, required: float) -> Gate:
    held, broke = capacity["load"], capacity["next_load"]
    shown = "no load passed" if held is None else f"the highest load that passed is {_load(held, capacity)}"
    if broke is not None and broke <= required / _REQUIRED_SHARE:
        return failed(_NAME, f"The device failed at {_load(broke, capacity)}, and {shown}.")
    if capacity["status"] == "inconclusive":
        cause = "the result is inconclusive"
    elif (party := capacity["attributed_to"]) in ("callee", "generator", "capture"):
        cause = f"the {party} gave out first"
    elif broke is not None:
        cause = f"the device failed at {_load(broke, capacity)}, the next load tested"
    else:
        cause = f"no step of {_load(required, capacity)} or more could be judged"
    return unchecked(_NAME, f"{cause}, and {shown}")


def _seconds(steps: list[Part]) -> float:
    return float(sum(step["end"] - step["start"] for step in steps))


def _longest_stretch(summary: Part, required: float) -> list[Part]:
    """Good steps at the required load or above, with no pause between them. A ramp's slices add up."""
    broke = summary["capacity"]["next_load"] or math.inf
    stretches: list[list[Part]] = []
    for step in summary["steps"]:
        good = step["passed"] or step.get("doubt") == "ramp_lag"
        if good and _reaches(step["load"], required) and step["load"] < broke:
            if not stretches or step["start"] - stretches[-1][-1]["end"] > _STEP_EDGE_S:
                stretches.append([])
            stretches[-1].append(step)
    return max(stretches, key=_seconds, default=[])


def _doubt(summary: Part, proof: list[Part], required: float) -> str | None:
    """Why steps that passed are still no proof."""
    capacity, warnings = summary["capacity"], _warnings(summary)
    for code, cause in _NOT_ALL_READ.items():
        if code in warnings:
            return f"{cause}, so part of the test was not read"
    if capacity["axis"] != "burst_size" and _seconds(proof) < _SHORTEST_PROOF_S - _STEP_EDGE_S:
        return (
            f"the load stayed at {_load(required, capacity)} or more for only {_seconds(proof):.1f} s, "
            f"and a gate needs at least {_SHORTEST_PROOF_S} s"
        )
    attempts, successful = (sum(step[name] for step in proof) for name in ("attempts", "successful"))
    secured = [step["connections"] for step in proof if "connections" in step]
    unread = sum(one["tls"] - one["decrypted"] for one in secured)
    if "encrypted" in warnings and unread > (1 - _REQUIRED_SHARE) * attempts:
        return f"the SIP in {words.count(unread, 'TLS connection')} at that load could not be decrypted"
    if "many_refusals" in warnings and 2 * successful < attempts:
        return f"only {successful:,} of the {attempts:,} attempts at that load succeeded; most were refused"
    sent = _measured_load(capacity, proof) if summary["settings"]["steps"] else None
    if sent is not None and not _reaches(sent, required):
        return f"the --steps file declares that load, but the capture shows only {_load(sent, capacity)}"
    if "different_devices" in warnings:
        return "the recordings are of devices at different addresses"
    return None


def _measured_load(capacity: Part, steps: list[Part]) -> float | None:
    field = "attempts" if capacity["axis"] == "burst_size" else capacity["axis"]
    return max((step[field] for step in steps if step.get(field) is not None), default=None)


def _limit_gate(name: str, criterion: Part | None, capacity: Part, required: float) -> Gate:
    if criterion is None:
        return unchecked(name, why_unchecked(name, capacity))
    held, broke = criterion["load"], criterion["next_load"]
    if _reaches(held, required):
        return passed(name, f"The limit was kept at {_load(held, capacity)}.")
    if broke is not None and broke <= required / _REQUIRED_SHARE:
        return failed(name, f"The limit was broken at {_load(broke, capacity)}: {criterion['reason']}.")
    shown = "at any load" if held is None else f"above {_load(held, capacity)}"
    return unchecked(name, f"no step shows that the limit was kept {shown}")
