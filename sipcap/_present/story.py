"""The verdict in words: what held, what gave out first, whose fault it was, and what to test next."""

from typing import Any

from sipcap._analysis import Analysis
from sipcap._assess.findings import SLOWNESS, Cause, Judgement, Trial
from sipcap._assess.verdict import Status
from sipcap._diagnosis.advice import Advice, advise
from sipcap._diagnosis.evidence import Sign, find_evidence
from sipcap._load.plan import Axis, Workload
from sipcap._measures.names import MEDIA_CRITERIA, Criterion, Party
from sipcap._measures.samples import SET_UP_DELAYS
from sipcap._present import failures, reasons, words
from sipcap._present.encryption import what_was_not_seen
from sipcap._present.rfc7502 import failure_bound_pct

_SIGNS = {
    Sign.FIRST_RETRANSMISSION: "Retransmissions began {:.1f} s into the step",
    Sign.FIRST_FAILURE: "The first failure came {:.1f} s after the step began",
    Sign.LOST_RINGING: "{:,} of the callee's ringing responses went into the DUT and never came out",
    Sign.LOST_FINALS: "{:,} of the callee's final responses went into the DUT and never came out",
    Sign.LOST_INVITES: "{:,} INVITEs went into the DUT and never came out",
}


def unit_of(analysis: Analysis) -> str:
    return words.unit(analysis.plan.axis, analysis.plan.workload)


def tell(analysis: Analysis, peak_goodput: float | None) -> dict[str, Any]:
    facts, plan, verdict = analysis.facts, analysis.plan, analysis.verdict
    advice, worst = advise(plan, verdict), analysis.worst_call
    evidence = (
        find_evidence(facts, plan, verdict.gave_out.step, analysis.failures) if verdict.gave_out else []
    )
    answer, qualifier = _answer(analysis), what_was_not_seen(analysis)
    if not plan.attempts.load_is_hidden:
        qualifier = " ".join(filter(None, (_qualifier(analysis, peak_goodput), qualifier))) or None
    return {
        "headline": f"{answer} {qualifier}" if qualifier else answer,
        "answer": answer,
        "qualifier": qualifier,
        "first_to_go": _first_to_go(analysis),
        "fault": _fault(analysis),
        "evidence": [{"what": _SIGNS[one.sign].format(one.amount), "frame": one.frame} for one in evidence],
        "incidents": [reasons.of_incident(one, analysis) for one in analysis.assessment.incidents],
        "nodes": failures.of_nodes(analysis, unit_of(analysis)),
        "notes": _notes(analysis),
        "next_loads": advice.loads,
        "next_seconds": advice.seconds if advice.loads else None,
        "next_test": _next_test(advice, unit_of(analysis)),
        "worst_call": worst and worst._asdict(),
    }


def _answer(analysis: Analysis) -> str:
    bracket = analysis.verdict.bracket
    unit = unit_of(analysis) + (" in one burst" if analysis.plan.axis is Axis.BURST_SIZE else "")
    held, broke = (trial and words.load(trial.step.load) for trial in (bracket.held, bracket.broke))
    if bracket.status is Status.NO_LOAD:
        return "This capture holds no load test."
    if bracket.status is Status.FOUND:
        return f"Capacity: between {held} and {broke} {unit}."
    if bracket.status is Status.BELOW_FIRST_STEP:
        return f"Capacity: below {broke} {unit}, the lowest load that could be judged."
    if bracket.status is Status.NOT_REACHED:
        return f"Capacity: at least {held} {unit}." if held else "The capture cannot tell the capacity."
    known = [f"held {held} {unit}"] if held else []
    known += [f"gave out at {broke}{'' if held else ' ' + unit}"] if broke else []
    return f"Capacity: inconclusive. The DUT {words.listed(known)}." if known else "Capacity: inconclusive."


def _qualifier(analysis: Analysis, peak_goodput: float | None) -> str | None:
    verdict, bracket, trials = analysis.verdict, analysis.verdict.bracket, analysis.assessment.trials
    if bracket.status is Status.NO_LOAD:
        return "It has too few attempts at any one rate. The figures for each call still stand."
    if bracket.status is Status.INCONCLUSIVE:
        return _why_inconclusive(analysis)
    if bracket.broke is None:
        at = f" at {words.load(verdict.gave_out.step.load)}" if verdict.gave_out else ""
        unjudged = any(trial.judgement is Judgement.NOT_JUDGED for trial in trials[-1:])
        return {
            Party.CALLEE: f"The callee gave out{at}, before the DUT did.",
            Party.GENERATOR: f"The generator gave out{at}, before the DUT did.",
            Party.CAPTURE: "The capture lost too many packets to judge the rest.",
        }.get(
            verdict.party or Party.DUT,
            f"No limit was reached{' in the steps that could be judged' * unjudged}.",
        )
    if analysis.plan.workload is Workload.CLOSED and peak_goodput:
        return f"Throughput levelled off at {words.load(peak_goodput)} {analysis.plan.kind}/s."
    if bracket.broke.step.ramp:
        return "Ramps overstate capacity, so confirm this with steps."
    return (
        "That is the rate on the wire; more was offered and held back."
        if bracket.broke.step.held_back_by
        else None
    )


def _why_inconclusive(analysis: Analysis) -> str:
    undecided = analysis.verdict.bracket.undecided
    failed, passed = (
        [t for t in undecided if t.judgement is j] for j in (Judgement.FAILED, Judgement.PASSED)
    )
    if failed and passed:
        low, high = (words.load(trial.step.load) for trial in (failed[0], passed[-1]))
        return f"It failed at {low} and then passed at {high}, and neither trial outweighs the other."
    if dead := [one for one in analysis.assessment.incidents if one.end is None]:
        return reasons.of_incident(dead[0], analysis)
    return (
        f"At {words.load(undecided[0].step.load)} {unit_of(analysis)}, "
        f"{reasons.of_trial(undecided[0], analysis)}."
    )


def _first_to_go(analysis: Analysis) -> str | None:
    if (trial := analysis.verdict.gave_out) is None:
        return None
    # Where the DUT is slow, one delay stands for the rest.
    own = [one for one in trial.failures if one.party is trial.party]
    said = [one for one in own if one.criterion not in SLOWNESS] + [
        o for o in own if o.criterion in SLOWNESS
    ][:1]
    first, *others = (reasons.of_finding(one, trial, analysis) for one in said[:2])
    text = f"At {words.load(trial.step.load)} {unit_of(analysis)}, {first}."
    text += "".join(f" Also, {other}." for other in others)
    counts = analysis.assessment.measures.counts
    timing_out = [
        step for step in analysis.plan.steps if step.number in counts and counts[step.number].timed_out
    ]
    lightest = min(timing_out, key=lambda step: step.offered_load, default=None)
    if lightest and lightest.offered_load > trial.step.offered_load:
        text += f" Timeouts began at {words.load(lightest.load)} {unit_of(analysis)}."
    return text


def _fault(analysis: Analysis) -> str | None:
    verdict, trial = analysis.verdict, analysis.verdict.gave_out
    if verdict.party is None:
        return None
    if verdict.party is Party.CAPTURE:
        return "The capture lost so many packets that failures cannot be told from its gaps."
    if trial is None and verdict.needless:
        return (
            f"In {words.steps(list(verdict.needless))} the generator resent requests that had been answered."
        )
    if trial is None:
        return "The generator stopped at a fixed number of open calls, while the DUT stayed quick."
    whose = "The capture shows one side only, so it cannot tell the DUT from what is behind it."
    if verdict.party is not Party.UNKNOWN:
        several = verdict.node is not None and len(analysis.dut.endpoints) > 1
        node = f", at node {analysis.facts.endpoint_name(verdict.node or 0)}" if several else ""
        whose = f"The {words.PARTIES[verdict.party]} is the bottleneck{node}."
    return " ".join([whose, *_shares_of_blame(trial, analysis)])


def _shares_of_blame(trial: Trial, analysis: Analysis) -> list[str]:
    measures, number, sentences = analysis.assessment.measures, trial.step.number, []
    criteria = [one.criterion for one in trial.failures]
    own = SET_UP_DELAYS[analysis.plan.kind]
    slow = next(
        (name for name in (own, Criterion.SDD) if name in criteria),
        own if Criterion.BACKLOG in criteria else None,
    )
    # The queue is where the wait is longest.
    waits = {name: measures.delays.get(name, {}).get(number) for name in (own, Criterion.HANDSHAKE)}
    if (handshake := waits[Criterion.HANDSHAKE]) and {Criterion.HANDSHAKE, Criterion.BACKLOG} & {*criteria}:
        requests = waits[own]
        slow = slow if slow and requests and requests.total.p95 > handshake.total.p95 else Criterion.HANDSHAKE
    if slow and Party.DUT in (parts := measures.delays[slow][number].parts):
        took = [
            f"the {words.PARTIES[party]} {words.delay(part.p95)}"
            for party, part in parts.items()
            if party is not Party.DUT and part.p95 > 0
        ]
        own_part = f"Of the {words.criterion(slow)} (p95), the DUT took {words.delay(parts[Party.DUT].p95)}"
        sentences.append(f"{words.listed([own_part, *took])}.")
    if MEDIA_CRITERIA.intersection(criteria) and (sent := measures.media.get(number)) and sent.lost_in_dut:
        transit = f"; the rest took {words.delay(sent.transit_ms)} to cross it" if sent.transit_ms else ""
        sentences.append(
            f"In the steady part, {sent.lost_in_dut:,} RTP packets went into the DUT "
            f"and never came out{transit}."
        )
    return sentences


def _notes(analysis: Analysis) -> list[str]:
    """What bears on trust and is no warning."""
    plan, verdict, unit, notes = analysis.plan, analysis.verdict, unit_of(analysis), []
    if clean := verdict.zero_failure:
        load, attempts = (
            words.load(clean.step.load),
            analysis.assessment.measures.counts[clean.step.number].attempts,
        )
        if clean.failures:
            reason = reasons.of_finding(clean.failures[0], clean, analysis)
            notes.append(
                f"No attempt failed at {load} {unit}, which makes it RFC 7502's "
                f"zero-failure load, but {reason}."
            )
        else:
            notes.append(
                f"0 of {attempts:,} attempts failed at {load} {unit}, so the true share is probably below "
                f"{words.percent(failure_bound_pct(attempts))}. That is RFC 7502's zero-failure load."
            )
    for limit in verdict.limits:
        if limit.criterion == Criterion.BURST_TIMEOUTS and limit.bracket.held:
            held = f"{'' if limit.bracket.broke else 'at least '}{words.load(limit.bracket.held.step.load)}"
            notes.append(f"Judged only by the share of attempts that timed out, it held {held} clients.")
    scripted = {
        reasons.of_finding(one, trial, analysis)
        for trial in analysis.assessment.trials
        for one in trial.findings
        if one.cause is Cause.SCRIPTED
    }
    notes += [f"{words.capitalised(reason)}, which is no fault." for reason in sorted(scripted)]
    if plan.workload is Workload.CLOSED:
        notes.append(
            "Virtual users wait for each attempt to end, so they meet less delay than a fixed rate would."
        )
    if plan.steps and analysis.dut.endpoints and plan.of_calls and plan.attempts.one_sided:
        notes.append("Only the caller's side of the DUT is in the capture.")
    return notes


def _next_test(advice: Advice, unit: str) -> str | None:
    if not advice.loads:
        return None
    loads = f"{words.listed([words.load(load) for load in advice.loads])} {unit}"
    length = (
        f", for at least {advice.seconds:,} s{' each' * (len(advice.loads) > 1)}" if advice.seconds else ""
    )
    return (
        f"Test {loads}{' again' * advice.repeats}{length}, then analyse all the captures, or "
        "all the result folders, together."
    )
