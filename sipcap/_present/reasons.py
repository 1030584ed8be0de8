"""Why a step failed or could not be judged, and what an incident was, in words."""

from sipcap._analysis import Analysis
from sipcap._assess.findings import Cause, Finding, Judgement, Share, Trial
from sipcap._assess.incidents import Incident, IncidentKind, calm_needed, find_episodes
from sipcap._facts.codes import SECOND
from sipcap._measures.counts import Counts
from sipcap._measures.intervals import lower_bound, upper_bound
from sipcap._measures.names import Criterion, Party
from sipcap._present import words
from sipcap._present.encryption import or_unread
from sipcap._tuning import CALM_S, CLEARLY_MORE, JUDGED_ATTEMPTS

_DOUBTS = {
    Cause.TOO_SMALL: f"the trial is too small to judge, with under {JUDGED_ATTEMPTS} attempts or under 2 s",
    Cause.CAPTURE_LOSS: "the capture lost too many packets to tell",
    Cause.ENCRYPTED: "too much of its SIP could not be decrypted",
    Cause.INCIDENT: "an incident interrupted the trial",
    Cause.INHERITED_BACKLOG: "the DUT was still working off a higher load",
    Cause.RAMP_LAG: "the ramp did not go far enough beyond it to show that it holds",
    Cause.SATURATED: "the users were already queueing, and no step shows that the DUT can serve them faster",
}


def of_trial(trial: Trial, analysis: Analysis) -> str | None:
    """None for a step that simply passed."""
    own = [one for one in analysis.assessment.incidents if trial.step.number in one.steps]
    if trial.doubt is Cause.INCIDENT and {one.kind for one in own} == {IncidentKind.MEDIA}:
        moments = "a moment" if len(own) == 1 else words.count(len(own), "moment")
        return (
            f"the RTP streams had gaps or loss for {moments}, without which the step does not fail. A hole "
            "in the capture or a hiccup does that, and neither is a limit of load"
        )
    if trial.doubt:
        recovered = trial.judgement is Judgement.PASSED
        return "it passed once the DUT had worked off a higher load" if recovered else _DOUBTS[trial.doubt]
    deciding = [one for one in trial.findings if one.judgement is trial.judgement is not Judgement.PASSED]
    return "; ".join(of_finding(one, trial, analysis) for one in deciding) or None


def of_finding(finding: Finding, trial: Trial, analysis: Analysis) -> str:
    share, name = finding.share or Share(0, 1, 0), words.criterion(finding.name)
    value, reference = finding.value, finding.reference
    counts = analysis.assessment.measures.counts.get(trial.step.number, Counts())
    part = words.percent(100 * share.count / max(share.total, 1))
    limit = f"the limit is {words.percent(100 * share.allowed)}"
    match finding.cause, finding.criterion:
        case Cause.ENDED_EARLY, _:
            waiting = words.count(round(value), "request")
            return f"the capture ended while {waiting} still had no answer{or_unread(analysis.facts)}"
        case Cause.UNREPEATED, _:
            return (
                f"{words.count(round(value), 'request')} went without an answer or a repeat in the capture, "
                "so either the DUT did not answer or the capture missed it"
            )
        case Cause.UNEXPLAINED_PAUSES, _ if analysis.assessment.measures.media[trial.step.number].withheld:
            return (
                f"the DUT's streams left out {part} more of their sources' packets than at the lightest "
                "load. That is its own silence or loss. Test with steady audio, and without hold or DTMF"
            )
        case Cause.UNEXPLAINED_PAUSES, _:
            return (
                f"the DUT's streams paused for {part} more of the time than at the lightest load. That is "
                "silence or loss, and only their sources would tell. Capture both sides of the DUT"
            )
        case Cause.CAPTURE_LOSS, _:
            return (
                f"{part} of the DUT's RTP packets are not in the capture, but other traffic suggests that "
                "the capture may have lost them itself"
            )
        case Cause.REFUSALS_AT_ONE_LOAD, _:
            return (
                f"the DUT refused {counts.maybe_shed:,} of {counts.decided:,} attempts with a status that "
                "rate limiters use (403, 429, 480 or 603), and only a lighter load can show whether that is "
                "overload"
            )
        case Cause.REFUSALS, _ if status := round(value):
            text = f"the DUT refused {counts.own_refusals[status]:,} of {counts.decided:,} attempts "
            text += f"with {status}, more than at lighter loads"
        case Cause.REFUSALS, _:
            party = finding.party or Party.DUT
            refused = counts.refused_by(party) or counts.refused
            text = f"the {words.PARTIES[party]} refused {refused:,} of {counts.decided:,} attempts, "
            own, beyond = counts.commonest_refusal, counts.commonest_refusal_beyond
            text += f"most often with {beyond if party is Party.CALLEE else own or beyond}, "
            risen = _refusals_rose(trial, party, analysis)
            text += "more than at lighter loads" if risen else "too many to be the test's script"
        case Cause.EARLY_HANG_UPS, _:
            text = f"the far end hung up {share.count:,} of {share.total:,} calls early, "
            text += "more than at lighter loads"
        case _, Criterion.FAILURES:
            text = f"{_failures(counts, analysis)} ({limit})"
        case _, Criterion.FIGURE:
            text = f"{name} was {value:.4g}, and the limit is {reference:g}"
        case _, Criterion.BURST_TIMEOUTS:
            text = f"{part} of attempts timed out ({limit})"
        case _, Criterion.RETRANSMISSIONS:
            text = f"{value:.3g} requests were sent again for every 100 attempts (the limit is {reference:g})"
        case Cause.GROWTH, _:
            text = f"a queue kept growing, and took the median delay from {words.delay(reference)} "
            text += f"to {words.delay(value)}"
        case Cause.CEILING, _:
            text = f"the CPU had reached its ceiling, {value:.0f}%, at {words.load(reference)}"
        case Cause.SILENT_CALLS, _:
            text = f"{share.count:,} of {share.total:,} calls lost their audio one way or both"
        case Cause.LOST_BEFORE_DUT, _:
            text = f"{part} of RTP packets were lost before they reached the DUT ({limit})"
        case _, Criterion.LOSS:
            text = f"the DUT's streams lost {part} of their packets ({limit})"
        case Cause.SCRIPTED, _:
            scripted = words.PARTIES[finding.party or Party.CALLEE]
            return f"{name} is over its limit only because the {scripted} takes that long at every load"
        case Cause.LEAP, _:
            text = f"the median of {name} leapt from {words.delay(reference)} to {words.delay(value)}"
        case _:
            text = f"{name} was {words.delay(value)} (p95), and the limit is {words.delay(reference)}"
    return text + (_interval(finding, share) if finding.judgement is Judgement.UNSURE else "")


def _refusals_rose(trial: Trial, party: Party, analysis: Analysis) -> bool:
    counts, load = analysis.assessment.measures.counts, trial.step.offered_load

    def share(number: int) -> float:
        one = counts.get(number, Counts())
        return (one.refused if party is Party.UNKNOWN else one.refused_by(party)) / max(one.decided, 1)

    lighter = (step for step in analysis.plan.steps if step.offered_load < load and not step.too_small)
    return any(share(step.number) < share(trial.step.number) for step in lighter)


def _failures(counts: Counts, analysis: Analysis) -> str:
    """Of the whole step, so that it agrees with the step's row."""
    later = {
        "calls were hung up by the DUT": counts.dropped,
        "calls never had their ACK accepted": counts.acks_lost,
        "calls had a re-INVITE, UPDATE or BYE fail": counts.failed_in_call,
        "attempts failed at one node and were tried at another": counts.retried,
        "hang-ups failed": counts.failed_hang_ups,
    }
    set_ups, noun = counts.failed - sum(later.values()), "set-ups" if analysis.plan.of_calls else "attempts"
    errors = set_ups - counts.timed_out - counts.unreachable
    ways = [
        (counts.timed_out, "by timeout"),
        (counts.unreachable, "because the port or connection was closed"),
        (errors, f"{'mostly ' * (errors > 1)}with {counts.commonest_error}"),
    ]
    *first, (_, last) = [way for way in ways if way[0]] or ways
    how = f"{', '.join(f'{count:,} {way}' for count, way in first)} and the rest {last}" if first else last
    parts = [f"{set_ups:,} of {counts.decided:,} {noun} failed, {how}"] * bool(set_ups)
    if (
        parts
        and (secured := analysis.plan.attempts.secured)
        and secured.stand_ins.height > secured.unread_stand_ins
    ):
        parts[0] += ", counting TLS handshakes that failed"
    parts += [f"{count:,} of {counts.decided:,} {what}" for what, count in later.items() if count]
    return ", and ".join(parts)


def _interval(finding: Finding, share: Share) -> str:
    if finding.criterion not in (Criterion.FAILURES, Criterion.BURST_TIMEOUTS, Criterion.LOSS):
        return ", which could be chance in so few samples"
    low, high = (words.percent(100 * bound(share.count, share.total)) for bound in (lower_bound, upper_bound))
    return f", so the true share may be anywhere from {low} to {high}"


def of_incident(incident: Incident, analysis: Analysis) -> str:
    who = "The DUT"
    if incident.node is not None and len(analysis.dut.endpoints) > 1:
        who = f"Node {analysis.facts.endpoint_name(incident.node)}"
    elif incident.node is None and incident.kind is not IncidentKind.PAUSE:
        who = "The DUT or its callee"
    began = f"{words.clock(incident.start / SECOND)} UTC"
    if incident.kind is IncidentKind.MEDIA:
        within = words.delay(((incident.end or incident.start) - incident.start) / 1e6)
        return (
            f"The RTP streams had gaps or loss in the {within} from {began}. Either the capture lost "
            "packets then, or the DUT or the test bench hiccuped."
        )
    lost = f", and {words.count(incident.attempts_lost, 'attempt')} failed" if incident.attempts_lost else ""
    if incident.end is None and not analysis.facts.totals["answered_transactions"]:
        closed = (
            "its port was closed"
            if analysis.facts.totals.get("transport_errors")
            else "no response is in the capture"
        )
        return f"The DUT never answered: {closed} from the first attempt, at {began}{lost}."
    if incident.end is None:
        stopped = "began to fail every attempt" if incident.still_answers else "stopped answering"
        return f"{who} {stopped} at {began}{lost}. {_what_came_after(incident, analysis)}"
    when = f"for {words.delay((incident.end - incident.start) / 1e6)} from {began}"
    return {
        IncidentKind.OUTAGE: f"{who} was out of service {when}{lost}.",
        IncidentKind.FAILOVER: f"{who} failed {when}, until the other nodes took over{lost}.",
        IncidentKind.PAUSE: f"{who} fell silent, and was behind {when}{lost}.",
        IncidentKind.SLOWDOWN: f"{who} was slow {when}{lost}.",
    }[incident.kind]


def _what_came_after(outage: Incident, analysis: Analysis) -> str:
    """An outage without an end is lasting only if it clearly outlasted those that did end."""
    steps = analysis.plan.steps
    episodes = find_episodes(analysis.assessment.trouble, calm_needed(steps))
    longest = max(
        (one.end - one.start for one in episodes if one.dense and one.end < outage.start), default=0
    )
    watched = max(steps[-1].end - outage.start, 0)
    left = words.delay(watched / 1e6)
    if watched > CLEARLY_MORE * max(longest, CALM_S * SECOND):
        return f"It never came back in the {left} until the load ended."
    text = f"The load ended {left} later, too soon to tell whether it would have come back."
    if CLEARLY_MORE * longest >= watched > 0:
        text += " It did after earlier trouble, as a rate limiter does in each of its windows."
    return text
