"""From findings to a limit for each criterion, and the lowest of them."""

from dataclasses import dataclass, replace
from itertools import pairwise

from sipcap._load.steps import Plan
from sipcap._options import Judging
from sipcap._present import words
from sipcap._verdict.backlog import discount_backlog
from sipcap._verdict.criteria import RISEN_MS, Finding, Findings, clearly_rose, has_leapt, judge
from sipcap._verdict.measures import Measures

# Loads this close are one load, measured twice.
_SAME_LOAD = 1.005
# The generator has lost its footing once it resends this many answered requests for each attempt.
_NEEDLESS_SHARE = 0.01


@dataclass(frozen=True)
class Limit:
    """`held` passed. `broke` is where the unbroken run of failing steps up to the highest load begins."""

    criterion: str
    held: Measures | None
    broke: Measures | None
    finding: Finding | None

    @property
    def is_the_duts(self) -> bool:
        return self.finding is not None and self.finding.party in ("dut", "unknown")


@dataclass(frozen=True)
class Verdict:
    status: str
    held: Measures | None
    # The step at which someone gave out: the DUT, if the status is found or below_first_step.
    broke: Measures | None
    attributed_to: str | None
    limits: list[Limit]
    limited_by: list[Limit]
    zero_failure: Measures | None
    findings: Findings
    passed: dict[int, bool | None]
    climbing: list[int]
    # Steps that failed below good ones, and why.
    anomalies: dict[int, str]
    # Steps in which the generator resent requests that had been answered.
    needless: list[int]
    # Steps that began under an earlier, higher load's backlog.
    inherited: list[int]


def reach_verdict(plan: Plan, measures: list[Measures], judging: Judging) -> Verdict:
    ranked = sorted(_judged(measures), key=lambda one: one.step.pressure)
    findings = judge(ranked, plan.axis, judging)
    after_backlog = discount_backlog(findings, sorted(ranked, key=lambda one: one.step.number))
    inherited = [number for number, explained in after_backlog.items() if explained]
    alone = judging.dut == ["none"]
    findings = _as_far_as_seen(findings, plan, alone)
    passed: dict[int, bool | None] = dict.fromkeys(step.number for step in plan.steps)
    passed |= {one.step.number: _passed(one.step.number, findings) for one in ranked}
    climbing = [one.step.number for one in ranked if _climbs(one, plan)]
    # Whoever sets a delay limit has said how much queueing will do.
    unsteady = [] if judging.given("srd") or judging.given("rrd") else climbing
    limits = [_limit(criterion, found, ranked, passed) for criterion, found in findings.items()]
    broken = [limit for limit in limits if limit.is_the_duts] or [limit for limit in limits if limit.broke]
    broke = min((limit.broke for limit in broken if limit.broke), key=_order_of_failing, default=None)
    limited_by = [limit for limit in broken if limit.broke is broke]
    below = [one for one in ranked if _is_below(one, broke)]
    good = [one for one in below if passed[one.step.number]]
    held = _highest([one for one in good if one.step.number not in unsteady] or good)
    needless = [one.step.number for one in ranked if _resends_needlessly(one) and passed[one.step.number]]

    party = limited_by[0].finding.party if limited_by and limited_by[0].finding else None
    if limited_by and limited_by[0].is_the_duts:
        status, party = "found" if held else "below_first_step", "generator" if alone else party
    else:
        status = "not_reached" if plan.steps else "no_load"
        top = ranked[-1].step if ranked else None
        if party is None and top and (top.held_by == "cap" or top.number in needless):
            party = "generator"
    zero_failure = (
        None if any(step.ramp for step in plan.steps) else _zero_failure(ranked, findings, inherited)
    )
    anomalies = _anomalies(ranked, findings, held)
    inherited += [
        number
        for number in after_backlog
        if broke and number == broke.step.number and number not in inherited
    ]
    return Verdict(
        status,
        held,
        broke,
        party,
        limits,
        limited_by,
        zero_failure,
        findings,
        passed,
        climbing,
        anomalies,
        needless,
        inherited,
    )


def _judged(measures: list[Measures]) -> list[Measures]:
    """A ramp is judged in time order, on its way up; on the way down it is still paying for its peak."""
    slices = [one for one in measures if one.step.ramp]
    peak = max(slices, key=lambda one: one.step.load, default=None)
    judged = [one for one in measures if not one.step.ramp and not one.step.thin]
    if peak is None or slices.index(peak) < len(slices) // 10:
        return judged + slices
    highest = 0.0
    for one in slices[: slices.index(peak) + 1]:
        highest = max(highest * (1 + 1e-9), one.step.load)
        judged.append(replace(one, step=replace(one.step, pressure=highest)))
    return judged


def _as_far_as_seen(findings: Findings, plan: Plan, alone: bool) -> Findings:
    """With one side in view, the DUT cannot be told from what is behind it. With no DUT, all is one."""

    def seen(criterion: str, finding: Finding) -> Finding:
        hidden = plan.attempts.one_sided and plan.of_calls and criterion not in ("rrd", "cpu")
        if finding.passed is False and (alone or (hidden and finding.party == "dut")):
            return replace(finding, party="unknown")
        return finding

    return {name: {n: seen(name, one) for n, one in found.items()} for name, found in findings.items()}


def _passed(number: int, findings: Findings) -> bool | None:
    results = [found[number].passed for found in findings.values() if number in found]
    return False if False in results else None if None in results else True


def _climbs(one: Measures, plan: Plan) -> bool:
    """The delay rose through every part of the step, and by more than noise would."""
    courses = [one.figures[name].course for name in ("srd", "rrd") if name in one.figures]
    return (plan.axis != "burst_size" and not one.step.ramp) and any(
        course
        and all(a < b for a, b in pairwise(course))
        and course[-1] >= max(2 * course[0], course[0] + RISEN_MS)
        for course in courses
    )


def _resends_needlessly(one: Measures) -> bool:
    return bool(one.load.get("needless_retransmissions", 0) > max(_NEEDLESS_SHARE * one.step.attempts, 2))


def _order_of_failing(one: Measures) -> float:
    return one.step.pressure


def _is_below(one: Measures, broke: Measures | None) -> bool:
    return broke is None or one.step.pressure * (1 if one.step.ramp else _SAME_LOAD) < broke.step.pressure


def _same_load(one: Measures) -> float:
    return 1 if one.step.ramp else max(_SAME_LOAD, 1 + one.step.noise)


def _highest(steps: list[Measures]) -> Measures | None:
    return max(steps, key=lambda one: one.step.pressure if one.step.ramp else one.step.load, default=None)


def _limit(
    criterion: str, found: dict[int, Finding], ranked: list[Measures], passed: dict[int, bool | None]
) -> Limit:
    results = [(one, found[one.step.number]) for one in ranked if one.step.number in found]
    results = [(one, finding) for one, finding in results if finding.passed is not None]
    # The end of a ramp relieves its last slices, so one that is bad in another way is no recovery.
    broken = [one.step.pressure for one, finding in results if not finding.passed]
    results = [
        (one, finding)
        for one, finding in results
        if not (
            one.step.ramp
            and finding.passed
            and passed[one.step.number] is False
            and broken
            and one.step.pressure > broken[0]
        )
    ]
    # Of two trials at one load, the one that failed counts.
    results.sort(key=lambda pair: pair[0].step.pressure * (1 if pair[1].passed else _same_load(pair[0])))
    failing = results[max((i + 1 for i, (_, finding) in enumerate(results) if finding.passed), default=0) :]
    own = [pair for pair in failing if pair[1].party in ("dut", "unknown")]
    # Once the callee has given out, a lone step that looks like the DUT's fault proves nothing.
    own = own if (own and own[-1] is failing[-1]) or len(own) > len(failing) / 2 else []
    broke, finding = (own or failing)[0] if failing else (None, None)
    held = [one for one, result in results if _is_below(one, broke) and result.passed]
    return Limit(criterion, _highest(held), broke, finding)


def _zero_failure(ranked: list[Measures], findings: Findings, inherited: list[int]) -> Measures | None:
    """RFC 7502's rate: the highest load below the first with any failed attempt."""
    clean: list[Measures] = []
    refused = total = 0
    for one in (one for one in ranked if one.step.number not in inherited):
        row, finding = one.load, findings.get("failures", {}).get(one.step.number)
        refusals_rose = (
            clearly_rose(row["refused"], one.decided, refused, total) or row["refused"] > 0.9 * one.decided
        )
        if row["failed"] or refusals_rose or (finding and finding.passed is False):
            return _highest([other for other in clean if _is_below(other, one)])
        refused, total = refused + row["refused"], total + one.decided
        clean += [] if row["incomplete"] or row["overdue"] else [one]
    return _highest(clean)


def _anomalies(ranked: list[Measures], findings: Findings, held: Measures | None) -> dict[int, str]:
    below = [one for one in ranked if held and one.step.pressure < held.step.pressure]
    anomalies = {
        one.step.number: finding.reason
        for one in below
        for found in reversed(findings.values())
        if (finding := found.get(one.step.number)) and finding.passed is False
    }
    # A cold first step has no baseline to leap from, so it is set against the steps after it.
    if below and len(ranked) >= 3 and below[0].step.number == 1 and not below[0].step.ramp:
        for name in ("srd", "rrd"):
            first, second = (one.figures.get(name) for one in ranked[:2])
            if first and second and has_leapt(first.total.p50, second.total.p50, name):
                slow = (
                    f"median {words.CRITERIA[name]} was {words.delay(first.total.p50)}, as from a cold start"
                )
                anomalies.setdefault(1, slow)
    return anomalies
