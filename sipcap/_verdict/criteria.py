"""Whether each step passes each criterion, and whose fault it is if not. docs/capacity.md has the reasons.

Every judge takes the steps in order of load, since the lower passing steps are its baseline.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from statistics import median

from sipcap._options import Judging
from sipcap._present import words
from sipcap._verdict.measures import Figure, Measures, Spread

_LEAP_FACTOR = 3.5
_LEAP_MS = {"srd": 35, "rrd": 35, "max_delta": 35, "jitter": 5}
# A smaller change in a delay may be noise.
RISEN_MS = 35
# A share has clearly risen at this many standard deviations: once in 2,000 by chance.
_CLEAR_RISE = 3.3
# With this share refused, nothing was carried, whether or not it depends on load.
_NEARLY_ALL = 0.9
# No script fails this many BYEs, so they need no lower step to be compared with.
_MANY_FAILED_BYES = 0.1
_CPU_BUSY_PCT, _CPU_CEILING_BAND = 90, 0.03


@dataclass(frozen=True)
class Finding:
    """`passed` is None where the step has samples and they cannot tell."""

    passed: bool | None
    reason: str = ""
    party: str | None = None
    # The step's end was already well again.
    recovered: bool = False
    # It is still improving as the step ends.
    draining: bool = False
    # Failed attempts by party.
    shares: dict[str, int] | None = None


# By criterion and step.
Findings = dict[str, dict[int, Finding]]
_StepFindings = Iterator[tuple[Measures, Finding]]
_PASSED = Finding(True)


def has_leapt(value: float, baseline: float, criterion: str) -> bool:
    return value >= _LEAP_FACTOR * baseline and value - baseline >= _LEAP_MS.get(criterion, math.inf)


def clearly_rose(count: int, total: int, base_count: int, base_total: int) -> bool:
    """A likelihood-ratio test of two shares, which holds for small counts too."""
    if not total or not base_total or count / total <= base_count / base_total:
        return False
    pooled = (count + base_count) / (total + base_total)
    cells = [(count, total * pooled), (total - count, total * (1 - pooled))]
    cells += [(base_count, base_total * pooled), (base_total - base_count, base_total * (1 - pooled))]
    return 2 * sum(seen * math.log(seen / expected) for seen, expected in cells if seen) > _CLEAR_RISE**2


def _failures(steps: list[Measures], judging: Judging) -> _StepFindings:
    limit = (judging.limit("failures") or 0) / 100
    steps = [one for one in steps if one.load]
    base_total = steps[0].decided if _sheds_from_the_start(steps) else 0
    base_refused = {"dut": 0, "callee": 0}
    for one in steps:
        row, total = one.load, one.decided
        failed = {"dut": row["failed"] - row["failed_beyond"], "callee": row["failed_beyond"]}
        refused = {"dut": row["refused"] - row["refused_beyond"], "callee": row["refused_beyond"]}
        # Each party's refusals are set against its own, so that busy callees cannot hide the DUT's.
        risen = [
            party
            for party, count in refused.items()
            if clearly_rose(count, total, base_refused[party], base_total) or count > _NEARLY_ALL * total
        ]
        if not base_total and row["bye_failed"] > _MANY_FAILED_BYES * total:
            risen.append("dut")
        usual = {party: count / max(base_total, 1) for party, count in base_refused.items()}
        bad = {p: failed[p] + (refused[p] - usual[p] * total if p in risen else 0) for p in failed}
        if sum(bad.values()) > limit * total:
            party = "dut" if bad["dut"] > limit * total or bad["dut"] > bad["callee"] else "callee"
            recovered = row["late"] >= 10 and row["bad_late"] <= (sum(usual.values()) + limit) * row["late"]
            reason = _failure_reason(one, bool(risen), sum(usual.values()))
            shares = {p: failed[p] + (refused[p] if risen else 0) for p in failed}
            yield one, Finding(False, reason, party, recovered, shares=shares)
        elif row["failed"] + row["overdue"] > limit * row["attempts"] or not total:
            waiting = words.count(row["overdue"] or row["incomplete"], "attempt")
            yield one, Finding(None, f"the capture ended while {waiting} still had no answer")
        else:
            base_refused = {party: count + refused[party] for party, count in base_refused.items()}
            base_total += total
            yield one, _PASSED


def _sheds_from_the_start(steps: list[Measures]) -> bool:
    """Successes stay level while load rises, so the lowest step's refusals are overload too."""
    if len(steps) < 2 or not steps[0].decided:
        return False
    low, high = steps[0], steps[-1]
    own = low.load["refused"] - low.load["refused_beyond"]
    carried = [one.load["succeeded"] / max(one.decided, 1) * one.step.load for one in (low, high)]
    return bool(
        own > 0.02 * low.decided and high.step.load > 1.2 * low.step.load and carried[1] < 1.1 * carried[0]
    )


def _failure_reason(one: Measures, refusals_rose: bool, usual: float) -> str:
    row = one.load
    kinds = {
        "timed out": row["timed_out"],
        f"got errors (most often {row['error_status']})": row["failed"] - row["timed_out"],
    }
    if refusals_rose:
        kinds[f"were refused (most often {row['refusal_status']})"] = row["refused"] - row["bye_failed"]
        kinds["could not be hung up"] = row["bye_failed"]
    bad = sum(kinds.values())
    before = f", against {words.percent(100 * usual)} at lower loads" if refusals_rose and usual else ""
    how = words.listed([f"{count:,} {kind}" for kind, count in kinds.items() if count])
    share = words.percent(100 * bad / one.decided)
    return f"{bad:,} of {one.decided:,} attempts failed ({share}{before}): {how}"


def _baseline(spreads: list[Spread]) -> Spread | None:
    return Spread(median(s.p50 for s in spreads), median(s.p95 for s in spreads)) if spreads else None


def _delay(criterion: str, steps: list[Measures], judging: Judging) -> _StepFindings:
    limit, by_user = judging.limit(criterion), judging.given(criterion) is not None
    name = words.CRITERIA[criterion]
    good: list[Figure] = []

    def breaks(spread: Spread, base: Spread | None) -> bool:
        leapt = not by_user and base is not None and has_leapt(spread.p50, base.p50, criterion)
        return leapt or (limit is not None and spread.p95 > limit)

    for one in (one for one in steps if criterion in one.figures):
        figure = one.figures[criterion]
        if len(good) == 1 and has_leapt(good[0].total.p50, figure.total.p50, criterion):
            good.clear()  # a cold first step is no baseline
        total, base = figure.total, _baseline([earlier.total for earlier in good])
        if not breaks(total, base):
            good.append(figure)
            yield one, _PASSED
            continue
        bases = {p: _baseline([f.parts[p] for f in good if p in f.parts]) for p in figure.parts}
        risen = base is not None and (
            total.p95 > 1.5 * base.p95 + RISEN_MS or has_leapt(total.p50, base.p50, criterion)
        )
        dut_breaks = "dut" in figure.parts and breaks(figure.parts["dut"], bases["dut"])
        dut_base = bases.get("dut")
        dut_rose = dut_base is not None and figure.parts["dut"].p50 > dut_base.p50 + RISEN_MS
        # Without a rise there is only noise to compare, so the largest part counts.
        party = _blame(figure, bases if risen or dut_rose else dict.fromkeys(bases), dut_breaks)
        if party in ("callee", "generator") and not risen and not by_user:
            # A callee that takes its time at every load is following its script.
            good.append(figure)
            yield (
                one,
                Finding(True, f"{name} is over its limit only by the {party}'s own steady delay", party),
            )
            continue
        if limit is not None and total.p95 > limit:
            before = f"went from {words.delay(good[-1].total.p95)} to" if good else "was"
            reason = f"p95 {name} {before} {words.delay(total.p95)} (limit {words.delay(limit)})"
        else:
            reason = (
                f"median {name} leapt from {words.delay(base.p50 if base else 0)} to {words.delay(total.p50)}"
            )
        course = figure.course
        recovered = (
            bool(course) and course[0] > course[-1] and not breaks(Spread(course[-1], course[-1]), base)
        )
        yield (
            one,
            Finding(False, reason, party, recovered, draining=bool(course) and course[-1] < 0.7 * course[0]),
        )


def _blame(figure: Figure, bases: dict[str, Spread | None], dut_breaks_alone: bool) -> str:
    if dut_breaks_alone or not figure.parts:
        return "dut"

    def rise(party: str) -> float:
        spread, base = figure.parts[party], bases[party] or Spread(0, 0)
        return max(spread.p50 - base.p50, spread.p95 - base.p95)

    worst = max(figure.parts, key=rise)
    if "dut" not in figure.parts:
        return worst if figure.parts[worst].p95 > figure.total.p95 / 2 else "unknown"
    # An echoing callee hands the DUT's damage back, so a near tie goes against the DUT.
    return "dut" if rise("dut") >= rise(worst) / 2 else worst


def _loss(steps: list[Measures], judging: Judging) -> _StepFindings:
    limit = (judging.limit("loss") or 0) / 100
    base_silent = base_calls = 0
    base_share: float | None = None
    for one in (one for one in steps if one.sent or one.calls.get("with_audio")):
        sent, calls = one.sent, one.calls
        expected = sent.get("packets", 0) + sent.get("lost", 0)
        share = sent["lost"] / expected if expected else 0
        silent, total = calls.get("lost_audio", 0), calls.get("with_audio", 0)
        added = sent["added_lost"] / expected if expected else 0
        if share > limit and (added > limit or added >= share / 4):
            yield (
                one,
                Finding(
                    False, f"the DUT's streams lost {words.percent(100 * share)} of their packets", "dut"
                ),
            )
        elif share > limit and base_share is not None and share > 2 * base_share:
            party = "generator" if sent["lost_from_caller"] >= sent["lost_from_callee"] / 2 else "callee"
            yield (
                one,
                Finding(
                    False, f"{words.percent(100 * share)} of RTP was lost before it reached the DUT", party
                ),
            )
        elif silent > limit * total and clearly_rose(silent, total, base_silent, base_calls):
            by = {"dut": calls["lost_audio_dut"], "generator": calls["lost_audio_generator"]}
            by["callee"] = silent - sum(by.values())
            reason = f"{silent:,} of {total:,} calls lost their audio one way or both"
            yield one, Finding(False, reason, max(by, key=lambda party: by[party]))
        else:
            base_silent, base_calls = base_silent + silent, base_calls + total
            base_share = share if base_share is None else base_share
            yield one, _PASSED


def _cpu(steps: list[Measures], judging: Judging) -> _StepFindings:
    known = [(one, one.cpu_pct) for one in steps if one.cpu_pct is not None]
    if not known:
        return
    given, (lowest, lowest_cpu) = judging.limit("cpu"), known[0]
    # Only an unbroken run of busy steps up to the highest load counts: not a spike, or a cold start.
    floor = 0.9 * (known[-1][1] if given is None else given)
    run = list(takewhile(lambda pair: pair[1] >= floor, reversed(known)))[::-1] or known[-1:]
    highest = max(cpu for _, cpu in run)
    ceiling = highest * (1 - _CPU_CEILING_BAND) if given is None else given
    first, cpu = next(((one, cpu) for one, cpu in run if cpu >= ceiling), known[-1])
    above = [(one, cpu) for one, cpu in run if one.step.pressure > 1.02 * first.step.pressure]
    if given is None and above:
        # One busy thread on several cores has a lower ceiling: use rose with load, and then stopped rising.
        slope = (cpu - lowest_cpu) / ((first.step.pressure - lowest.step.pressure) or math.inf)
        missing_rise = slope * (above[-1][0].step.pressure - first.step.pressure)
        levelled = cpu >= 1.5 * lowest_cpu + 5 and missing_rise >= 0.1 * highest
        above = above if levelled or (highest >= _CPU_BUSY_PCT and cpu > 1.05 * lowest_cpu) else []
    reason = f"the CPU had reached its ceiling, {cpu:.0f}%, at {words.load(first.step.load)}"
    over = {one.step.number for one, _ in above}
    for one, _ in known:
        yield one, Finding(False, reason, "dut") if one.step.number in over else _PASSED


def _burst_timeouts(steps: list[Measures], judging: Judging) -> _StepFindings:
    limit = (judging.limit("burst_timeouts") or 0) / 100
    for one in (one for one in steps if one.load):
        row = one.load
        if row["timed_out"] > limit * row["attempts"]:
            share = words.percent(100 * row["timed_out"] / row["attempts"])
            party = "callee" if row["timed_out_beyond"] > row["timed_out"] / 2 else "dut"
            yield (
                one,
                Finding(False, f"{share} of attempts timed out (limit {words.percent(100 * limit)})", party),
            )
        elif row["timed_out"] + row["overdue"] > limit * row["attempts"]:
            yield one, Finding(None, "the capture ended before its timeouts could show")
        else:
            yield one, _PASSED


def _retransmissions(steps: list[Measures], judging: Judging) -> _StepFindings:
    limit = judging.limit("retransmissions") or 0
    for one in (one for one in steps if one.load):
        row = one.load
        share, needless = (
            100 * row[name] / row["attempts"] for name in ("retransmissions", "needless_retransmissions")
        )
        reason = f"{share:.3g} requests were sent again for every 100 attempts (limit {limit:g})"
        yield (
            one,
            Finding(False, reason, "dut" if share - needless > limit else "generator")
            if share > limit
            else _PASSED,
        )


_JUDGES: dict[str, Callable[[list[Measures], Judging], _StepFindings]] = {
    "failures": _failures,
    "srd": partial(_delay, "srd"),
    "rrd": partial(_delay, "rrd"),
    "max_delta": partial(_delay, "max_delta"),
    "jitter": partial(_delay, "jitter"),
    "loss": _loss,
    "cpu": _cpu,
    "burst_timeouts": _burst_timeouts,
    "retransmissions": _retransmissions,
    "first_response": partial(_delay, "first_response"),
}


def judge(steps: list[Measures], axis: str, judging: Judging) -> Findings:
    """Findings by criterion and step, for the criteria that apply and have samples."""
    findings = {}
    for criterion, judge_steps in _JUDGES.items():
        on_request = criterion in ("retransmissions", "first_response") and judging.given(criterion) is None
        if (
            judging.given(criterion) == "off"
            or on_request
            or (criterion == "burst_timeouts" and axis != "burst_size")
        ):
            continue
        if found := {one.step.number: finding for one, finding in judge_steps(steps, judging)}:
            findings[criterion] = found
    return findings
