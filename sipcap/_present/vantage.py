"""What sipcap worked out about where and by whose clock the packets were captured."""

from collections.abc import Iterator
from typing import Any

from sipcap._facts.codes import SECOND
from sipcap._facts.facts import Facts
from sipcap._present import words

_SHOWN = 4


def describe_vantage(facts: Facts) -> dict[str, Any]:
    """For the summary's `capture`."""
    hosts, reading = facts.totals["hosts"], facts.reading
    files = zip(facts.names, reading.clock_offsets_ns, strict=False)
    agents = [(hosts[host], ahead) for host, ahead in facts.totals.get("agent_clocks", [])]
    return {
        "aliases": [
            {"address": address, "read_as": host, "given": (address, host) in map(tuple, reading.aliases)}
            for address, host in facts.aliases
        ],
        "clock_offsets": [
            {"source": source, "ahead_s": ahead / SECOND} for source, ahead in (*files, *agents) if ahead
        ],
    }


def of_vantage(facts: Facts) -> Iterator[tuple[str, str]]:
    found = describe_vantage(facts)
    if aliases := [
        f"{one['address']} stands for {one['read_as']}" for one in found["aliases"] if not one["given"]
    ]:
        yield (
            "address_translation",
            "Packets were captured before and after address translation (NAT): "
            f"{_few(aliases)}. Each counts once, "
            "between its real sender and receiver. If that is wrong, give --alias.",
        )
    if offsets := [_offset(one["source"], one["ahead_s"]) for one in found["clock_offsets"]]:
        yield (
            "clock_offset",
            f"The same messages were captured by clocks that differ: {_few(offsets)}. Those times were "
            "corrected, and each packet counts once. A clock that drifts is not followed.",
        )
    if apart := [_offset(name, ahead / SECOND) for name, ahead in facts.totals.get("clock_offsets", [])]:
        yield (
            "clock_offset",
            f"The same messages were captured by clocks that differ: {_few(apart)}. A pipe cannot be read "
            "again to correct that, so packets may count twice. Save it to a file first.",
        )
    elif lag := facts.reading.copy_lag_ns or facts.totals.get("copy_lag"):
        effect = (
            "The later ones were left out, but packets that only one host saw may be that far off."
            if facts.reading.copy_lag_ns
            else "A pipe cannot be read again to leave them out, so they count twice."
        )
        yield (
            "clock_offset",
            f"Packets come twice, {words.delay(lag / 1e6)} apart, as in a file merged from two hosts whose "
            f"clocks differ. {effect} Give each host's capture as a file of its own.",
        )
    if untimed := facts.totals.get("untimed"):
        effect = (
            "no delay can be measured" if untimed == facts.totals["packets"] else "their delays are wrong"
        )
        yield (
            "no_times",
            f"{words.count(untimed, 'packet')} were saved without a time, so {effect}. Capture with tcpdump "
            "or dumpcap.",
        )


def _offset(source: str, ahead_s: float) -> str:
    return f"{source} is {words.delay(1000 * abs(ahead_s))} {'ahead' if ahead_s > 0 else 'behind'}"


def _few(items: list[str]) -> str:
    return words.listed(items[:_SHOWN] + [f"{len(items) - _SHOWN:,} more"] * (len(items) > _SHOWN))
