"""Warnings about the test itself: what makes its verdict less sure than it sounds."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sipcap._facts.facts import Facts
from sipcap._load.steps import JUDGED_ATTEMPTS, Plan
from sipcap._options import Judging
from sipcap._present import words
from sipcap._verdict.capacity import Verdict
from sipcap._verdict.measures import Measures
from sipcap._verdict.story import ADVISED_STEP_S

# Two timeouts. In a shorter step a backlog may never become a failure.
_SHORT_STEP_S = 60
_OUTSIDE_SHARE = 0.1
_MANY_REFUSED = 0.25


def _clock(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"


def doubts(
    facts: Facts, plan: Plan, measures: list[Measures], verdict: Verdict, judging: Judging
) -> Iterator[tuple[str, str]]:
    steps, unit = plan.steps, words.UNITS[plan.axis]
    if unfinished := [one for one in measures if one.load.get("incomplete") or one.load.get("overdue")]:
        count = words.count(
            sum(max(one.load["incomplete"], one.load["overdue"]) for one in unfinished), "attempt"
        )
        where = words.steps([one.step.number for one in unfinished])
        timeout = 64 * facts.reading.t1_ns
        advice = f"Keep capturing for {timeout / 1e9 + 3:.0f} s after the load stops."
        if facts.last_time - unfinished[-1].step.end > timeout:
            advice = "A call that rings, or was challenged, may take up to 3 minutes to show its end."
        yield (
            "ended_early",
            f"The capture ended before {count} in {where} could succeed or time out, so failures may be "
            f"missing. {advice}",
        )
    if capped := [step for step in steps if step.held_by == "cap"]:
        yield (
            "generator_limited",
            (
                f"In {words.steps([step.number for step in capped])} the generator stopped at a fixed "
                f"number of open calls, and offered only {words.load(max(step.load for step in capped))} "
                f"{unit} on average. Raise its cap (SIPp: -l)."
            ),
        )
    elif verdict.needless:
        yield (
            "generator_limited",
            (
                f"In {words.steps(verdict.needless)} the caller resent requests whose responses had already "
                "passed the capture point. Those resends are not the DUT's doing; use a faster generator, "
                "or several."
            ),
        )
    if throttled := [step.number for step in steps if step.held_by == "window"]:
        yield (
            "throttled",
            (
                f"In {words.steps(throttled)} the DUT closed its TCP window and throttled the generator. "
                "The wire shows less load, and less delay, than the generator saw."
            ),
        )
    if any(step.ramp for step in steps):
        yield (
            "ramp",
            (
                "The load was a continuous ramp, judged in slices. A backlog takes time to show, so the "
                "load that can be sustained is likely lower."
            ),
        )
    if verdict.climbing:
        yield (
            "not_steady",
            (
                f"Delay kept climbing through {words.steps(verdict.climbing)}: not steady, and worse in a "
                "longer run."
            ),
        )
    for number, reason in list(verdict.anomalies.items())[:3]:
        load = words.load(steps[number - 1].load)
        yield (
            "anomaly",
            f"Step {number} ({load} {unit}) was bad though higher loads passed, so it is no limit: {reason}.",
        )
    if verdict.inherited:
        yield (
            "backlog",
            f"In {words.steps(verdict.inherited)} the DUT was still working off a higher load, so it may "
            "hold more than is shown. Test rising loads, and pause until it has recovered.",
        )
    if verdict.held and verdict.held.load["refused"] > _MANY_REFUSED * verdict.held.decided:
        share = words.percent(100 * verdict.held.load["refused"] / verdict.held.decided)
        yield (
            "many_refusals",
            f"At the load held, {share} of attempts were refused or cancelled. That share does not rise "
            "with load, so it counts as the test's script; check that it is.",
        )
    if thin := [step.number for step in steps if step.thin]:
        yield (
            "thin_steps",
            f"Not judged: {words.steps(thin)}, with under {JUDGED_ATTEMPTS} attempts or under 2 s.",
        )
    deciding = [one.step for one in (verdict.held, verdict.broke) if one and not one.step.ramp]
    if deciding and plan.axis != "burst_size" and deciding[0].seconds < _SHORT_STEP_S:
        yield (
            "short_steps",
            (
                f"Steps are short ({deciding[0].seconds:.0f} s), and longer trials give lower capacities. "
                f"Run each for at least {ADVISED_STEP_S} s."
            ),
        )
    attempts = plan.attempts.calls if plan.of_calls else plan.attempts.registrations
    if steps and attempts["step"].null_count() > _OUTSIDE_SHARE * attempts.height:
        yield (
            "outside_steps",
            (
                f"{attempts['step'].null_count():,} of {attempts.height:,} attempts are in no step: they "
                "came between steps, never reached the DUT, or are its own legs and could not be joined to "
                "a call."
            ),
        )
    if judging.usage and steps and all(one.cpu_pct is None for one in measures):
        first, last = judging.usage[0][0], judging.usage[-1][1]
        yield (
            "sar_no_overlap",
            (
                f"{judging.sar_file} has no CPU sample that overlaps a step, so CPU was not judged. It "
                f"covers {_clock(first)} to {_clock(last)}; the capture {_clock(facts.first_time / 1e9)} to "
                f"{_clock(facts.last_time / 1e9)} UTC. Check the DUT's clock, or export with `sadf -d`, "
                "which writes UTC."
            ),
        )
