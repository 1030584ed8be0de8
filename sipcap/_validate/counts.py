"""Successes, failures, timeouts and retransmissions.

A scenario treats all calls that end alike in the same way, so only whole groups of them explain a count.
"""

import re
from dataclasses import dataclass, replace

import polars as pl

from sipcap._present import words
from sipcap._validate.checks import DIFFERS, EXPLAINED, Finding, count_margin, judge, same_count
from sipcap._validate.wire import ABORTED, CLEAN, LATE, OPEN, Wire

# Server errors come with load when their absence from the lighter steps is less likely than this.
_BY_CHANCE = 1e-4
# Of any request that begins an attempt, which a BYE does not.
_SERVER_ERROR = r"^[A-Z]{4,} (408|5\d\d)$"
# The wire cannot tell how the harness judged each of these, so any number of them may count.
_UNDECIDED = {
    OPEN: "not seen to end",
    LATE: "answered just as SIPp gives up (31.5 s with the usual timers)",
    ABORTED: "hung up as soon as answered",
}


@dataclass(frozen=True)
class _Group:
    """Scripts that ended alike. `size` is negative if a harness could leave them out of the count."""

    ending: str
    size: int


def inexcusable_endings(wire: Wire) -> dict[str, str]:
    """The endings that no scenario makes a success, each with the evidence."""
    methods = {"INVITE", *wire.attempts["method"].unique()} - {"REGISTER"}
    endings = {f"{method} timeout": "never answered" for method in methods}
    if not wire.scripts["went_on"].any():
        endings["REGISTER timeout"] = "no client went on after one"
    loads = {step["step"]: step["load"] for step in wire.steps}
    scripts = wire.load_of(wire.scripts).drop_nulls("step")
    scripts = scripts.with_columns(load=pl.col("step").replace_strict(loads, return_dtype=pl.Float64))
    errors = scripts.filter(pl.col("ending").str.contains(_SERVER_ERROR))
    for ending, size, lowest in errors.group_by("ending").agg(pl.len(), pl.col("load").min()).rows():
        lighter = int((scripts["load"] < lowest).sum())
        if (1 - size / scripts.height) ** lighter < _BY_CHANCE:
            endings[ending] = f"this is overload, since there are none below a load of {words.load(lowest)}"
    return endings


def check_outcome(metric: str, claimed: float, scripts: pl.DataFrame, inexcusable: dict[str, str]) -> Finding:
    """`metric` is successful, failed or timeouts."""
    counted = {
        "successful": pl.col("succeeded"),
        "failed": ~pl.col("succeeded") & (pl.col("ending") != OPEN),
        "timeouts": pl.col("timed_out"),
    }[metric]
    finding = judge(metric, claimed, scripts.select(counted.sum()).item(), same_count)
    if finding.verdict != DIFFERS:
        return finding
    measured = finding.measured or 0
    rows = scripts.filter(pl.col("ending") != CLEAN).group_by("ending", counted.alias("counted")).len()
    groups = [_Group(ending, -size if inside else size) for ending, inside, size in sorted(rows.rows())]
    moved = _account_for(claimed, measured, [one for one in groups if _may_move(metric, one, inexcusable)])
    if moved:
        reason, assumption = _explanation(metric, moved), _assumption(metric, moved)
        return replace(finding, verdict=EXPLAINED, reason=reason, assumption=assumption)
    hidden = [
        f"{_ended(group)} ({inexcusable[group.ending]})"
        for group in groups
        if group.ending in inexcusable and group.size * (claimed - measured) > 0
    ]
    return replace(finding, reason=f"{finding.reason}; it has {words.listed(hidden)}") if hidden else finding


def _may_move(metric: str, group: _Group, inexcusable: dict[str, str]) -> bool:
    # A script that does not expect a refusal may wait on until it times out.
    return group.ending not in inexcusable or (metric == "timeouts" and group.size > 0)


def _account_for(claimed: float, measured: float, groups: list[_Group]) -> list[_Group] | None:
    """The groups that take the measured count nearest to the claim, if that is near enough."""
    undecided = [group for group in groups if group.ending in _UNDECIDED]
    sums: dict[float, list[_Group]] = {measured: []}
    for group in groups:
        if group not in undecided:
            sums = {total + group.size: [*used, group] for total, used in sums.items()} | sums
    best, least = None, (count_margin(claimed), float("inf"))
    for total, whole in sums.items():
        rest, used = round(claimed - total), list(whole)
        for group in undecided:
            if rest * group.size > 0:
                used.append(_Group(group.ending, min(rest, group.size, key=abs)))
                rest -= used[-1].size
        if (miss := (abs(rest), sum(abs(group.size) for group in used[len(whole) :]))) < least:
            best, least = used, miss
    return best


def _ended(group: _Group) -> str:
    how = _UNDECIDED.get(group.ending, f"ending in {group.ending}")
    return f"{words.count(abs(group.size), 'attempt')} {how}"


def _explanation(metric: str, groups: list[_Group]) -> str:
    added = [_ended(group) for group in groups if group.size > 0]
    removed = [_ended(group) for group in groups if group.size < 0]
    parts = [f"includes {words.listed(added)}"] * bool(added)
    parts += [f"leaves out {words.listed(removed)}"] * bool(removed)
    endings = " ".join(group.ending for group in groups)
    if metric == "timeouts":
        rule = "the harness counts a timeout whenever its scenario gives up waiting"
    elif re.search("[A-Z]{4}", endings):
        rule = "the harness counts a success when its scenario handles a rejection or a REGISTER timeout"
    elif "BYE" in endings:
        rule = "the harness counts an answered call as a failure if its BYE fails"
    else:
        rule = "the harness counts a call when its scenario ends"
    return f"{rule}; the claim {', and '.join(parts)}"


def _assumption(metric: str, groups: list[_Group]) -> str | None:
    """At a single load, an overloaded DUT's 503s look just like those that a script asked for."""
    if metric == "timeouts" or not any(re.match(_SERVER_ERROR, group.ending) for group in groups):
        return None
    return (
        "The report counts server errors (408 or 5xx) as successes. No lighter step shows them to come with "
        "load, so they were taken as scripted. If the scenario does not ask for them, it hides failures."
    )


def check_retransmissions(claimed: float, scripts: pl.DataFrame, wire: Wire) -> Finding:
    measured = int(scripts["retransmissions"].sum())
    finding = judge("retransmissions", claimed, measured, same_count)
    # Each repeated answer to an INVITE draws one more ACK.
    acks = min(int(scripts["repeated_answers"].sum()), wire.repeated_acks)
    if finding.verdict == DIFFERS and 0 < claimed - measured <= acks + count_margin(measured):
        reason = f"the claim includes {claimed - measured:,.0f} repeated ACKs; the wire has up to {acks:,}"
        return replace(finding, verdict=EXPLAINED, reason=reason)
    return finding
