"""Limits that the user gave and that nothing in the capture could be held to."""

from collections.abc import Iterator, Mapping
from typing import Any

from sipcap._options import LIMIT_OF_CRITERION
from sipcap._present.commands import given_limits

Part = Mapping[str, Any]

_NO_RTP = "no step has RTP that the device sent"
_LACKING = {
    "loss_pct": _NO_RTP,
    "jitter_p95_ms": _NO_RTP,
    "max_delta_p95_ms": _NO_RTP,
    "cpu_pct": "no step has CPU samples, which come from --sar",
    "srd_p95_ms": "no step has answered calls as its load",
    "sdd_p95_ms": "no step has a BYE that was answered",
    "rrd_p95_ms": "no step has successful registrations as its load",
    "request_p95_ms": "the load is not requests such as MESSAGE or OPTIONS, or none succeeded",
    "handshake_p95_ms": "no step has enough attempts that open a TLS connection",
    "burst_timeout_pct": "the load does not come in bursts",
}


def criteria_of_limits(settings: Part, capacity: Part) -> dict[str, Part | None]:
    """For each limit that was given, its entry in `capacity.criteria`, or None if it was never checked."""
    judged = {LIMIT_OF_CRITERION.get(one["name"], one["name"]): one for one in capacity["criteria"]}
    return {name: judged.get(name) for name, value in given_limits(settings).items() if value != "off"}


def why_unchecked(name: str, capacity: Part) -> str:
    if capacity["status"] == "no_load":
        return "the capture has no load steps"
    return _LACKING.get(name, "no step has that figure")


def unchecked_limits(settings: Part, capacity: Part) -> Iterator[tuple[str, str]]:
    for name, criterion in criteria_of_limits(settings, capacity).items():
        if criterion is None:
            yield "limit_not_checked", f"The limit {name} was not checked: {why_unchecked(name, capacity)}."
