"""Judges the attempts that failed, were refused, timed out or were sent again."""

import math
from collections.abc import Iterator

from sipcap._assess.findings import GRAVITY, Cause, Finding, Judgement, Share, judge_share
from sipcap._load.plan import Axis, Plan, Step
from sipcap._measures.counts import Counts
from sipcap._measures.intervals import lower_bound, upper_bound
from sipcap._measures.names import Criterion, Party
from sipcap._options import Judging
from sipcap._tuning import MINOR_SHARE, NEARLY_ALL, PACING_ERROR


def scripted_share(by_load: list[tuple[int, int]]) -> float:
    """The most that can be bad with no load to blame. From (bad, all), pooled over the lightest loads that
    bound it closest."""
    bad = total = 0
    pools = [(bad := bad + count, total := total + size) for count, size in by_load if size]
    # The normal approximation picks the pool, since the exact bound is slow for a ramp's hundred slices.
    closest = min(pools, key=lambda pool: (pool[0] + 2 * math.sqrt(pool[0] + 1) + 2) / pool[1], default=None)
    return min(upper_bound(*closest), NEARLY_ALL) if closest else 0.0


def judge_failures(
    plan: Plan, steps: list[Step], counts: dict[int, Counts], judging: Judging
) -> Iterator[tuple[int, Finding]]:
    """`steps` are in order of load."""
    rows = [(step, counts[step.number]) for step in steps if step.number in counts]
    # Each party's refusals are set against its own, so that busy callees cannot hide the DUT's.
    scripted = {
        party: scripted_share([(one.refused_by(party), one.decided) for _, one in rows])
        for party in (Party.DUT, Party.CALLEE)
    }
    # And so are the DUT's with each status, so that its script cannot hide those that come with load.
    by_status = {
        status: scripted_share([(one.own_refusals[status], one.decided) for _, one in rows])
        for status in sorted({status for _, one in rows for status in one.own_refusals})
    }
    if _sheds_from_the_start(rows):
        scripted[Party.DUT] = 0.0
    usually_early = scripted_share([(min(one.hung_up_early, one.decided), one.decided) for _, one in rows])
    failure_pct, timeout_pct = judging.limit(Criterion.FAILURES), judging.limit(Criterion.BURST_TIMEOUTS)
    one_load = bool(steps) and steps[0].offered_load >= NEARLY_ALL * steps[-1].offered_load
    first_refusing = next((one for _, one in rows if one.refused_by(Party.DUT)), None)
    for index, (step, one) in enumerate(rows):
        if failure_pct is not None:
            lighter = [counted for _, counted in rows[:index]]
            new = index > 0 and (one is first_refusing or _refuses_more(lighter, one))
            finding = _failures(one, failure_pct / 100, scripted, by_status, usually_early, new)
            shed = Share(one.maybe_shed, one.decided, PACING_ERROR)
            if finding.judgement is Judgement.PASSED and one_load and judge_share(shed) is Judgement.FAILED:
                finding = Finding(Criterion.FAILURES, Judgement.UNSURE, Cause.REFUSALS_AT_ONE_LOAD, Party.DUT)
            yield step.number, finding
        if timeout_pct is not None and plan.axis is Axis.BURST_SIZE:
            party = Party.CALLEE if 2 * one.timed_out_beyond > one.timed_out else Party.DUT
            timeouts = _unless_waiting(Criterion.BURST_TIMEOUTS, one.timed_out, party, one, timeout_pct / 100)
            yield step.number, timeouts
        if (limit := judging.limit(Criterion.RETRANSMISSIONS)) is not None and one.attempts:
            yield step.number, _retransmissions(one, limit)


def _refuses_more(lighter: list[Counts], one: Counts) -> bool:
    """It is no chance that so many of the refusals fell in this step, and not in the last or all before it.
    Or it sheds calls, and nothing at the lightest load shows that its script does."""
    count, sheds = one.refused_by(Party.DUT), one.maybe_shed > PACING_ERROR * one.decided
    pools = [
        (sum(c.refused_by(Party.DUT) for c in p), sum(c.decided for c in p)) for p in (lighter[-1:], lighter)
    ]
    here = (Share(count, count + bad, one.decided / max(one.decided + size, 1)) for bad, size in pools)
    return (sheds and not lighter[0].maybe_shed) or Judgement.FAILED in map(judge_share, here)


def _sheds_from_the_start(rows: list[tuple[Step, Counts]]) -> bool:
    """Successes stay level while load rises, so the lightest step's refusals are overload too."""
    if not (ends := [(step, one) for step, one in (rows[:1] + rows[-1:]) if one.decided]):
        return False
    (light, first), (heavy, last) = ends[0], ends[-1]
    gained = (last.succeeded / last.decided * heavy.load) - (first.succeeded / first.decided * light.load)
    refusing = lower_bound(min(first.refused_by(Party.DUT), first.decided), first.decided) > PACING_ERROR
    return refusing and heavy.load > light.load / NEARLY_ALL and gained < MINOR_SHARE * light.load


def _failures(
    one: Counts,
    limit: float,
    scripted: dict[Party, float],
    by_status: dict[int, float],
    usually_early: float,
    new: bool,
) -> Finding:
    """`new` says that the DUT refuses more at this load than its script is shown to."""
    own = Share(one.failed - one.failed_beyond, one.decided, limit)
    party = (
        Party.DUT if judge_share(own) is Judgement.FAILED or own.count >= one.failed_beyond else Party.CALLEE
    )
    found = [_unless_waiting(Criterion.FAILURES, one.failed, party, one, limit)]
    for party, usual in scripted.items():
        share = Share(one.refused_by(party), one.decided, usual + limit)
        judgement = judge_share(share) if one.decided else Judgement.PASSED
        # A scripted share goes over its mean in every other step, which is no reason for doubt.
        if judgement is Judgement.UNSURE and usual >= PACING_ERROR:
            judgement = Judgement.PASSED
        if judgement is Judgement.PASSED and new and party is Party.DUT and share.count > limit * share.total:
            judgement = Judgement.UNSURE
        if judgement is not Judgement.PASSED:
            found.append(Finding(Criterion.FAILURES, judgement, Cause.REFUSALS, party, share))
    for status, count in sorted(one.own_refusals.items()):
        share = Share(count, one.decided, by_status.get(status, 0) + limit)
        if judge_share(share) is Judgement.FAILED:
            found.append(
                Finding(Criterion.FAILURES, Judgement.FAILED, Cause.REFUSALS, Party.DUT, share, status)
            )
    early = Share(min(one.hung_up_early, one.decided), one.decided, usually_early + limit)
    if early.count and judge_share(early) is Judgement.FAILED:
        found.append(Finding(Criterion.FAILURES, Judgement.FAILED, Cause.EARLY_HANG_UPS, Party.DUT, early))
    return max(found, key=lambda finding: (GRAVITY.index(finding.judgement), finding.party is Party.DUT))


def _unless_waiting(criterion: Criterion, bad: int, party: Party, one: Counts, limit: float) -> Finding:
    """A share that those still waiting when the capture ended could take over the limit has not passed."""
    share = Share(bad, one.decided, limit)
    judgement = judge_share(share) if one.decided else Judgement.NOT_JUDGED
    waiting = (
        one.overdue and judge_share(Share(bad + one.overdue, one.attempts, limit)) is not Judgement.PASSED
    )
    if judgement is Judgement.NOT_JUDGED or (waiting and judgement is not Judgement.FAILED):
        return Finding(
            criterion, Judgement.NOT_JUDGED, Cause.ENDED_EARLY, value=one.overdue or one.incomplete
        )
    # A mirror that lost most answers would not have spared the rest.
    if judgement is Judgement.FAILED and 0 < 2 * one.unrepeated < one.decided:
        proven = Share(max(bad - one.unrepeated, 0), one.decided, limit)
        if judge_share(proven) is not Judgement.FAILED:
            return Finding(criterion, Judgement.UNSURE, Cause.UNREPEATED, value=one.unrepeated)
    at_worst = Share(bad + one.maybe_failed, one.attempts, limit)
    if judgement is Judgement.PASSED and one.maybe_failed and judge_share(at_worst) is not Judgement.PASSED:
        return Finding(criterion, Judgement.UNSURE, Cause.UNREPEATED, value=one.maybe_failed)
    return Finding(criterion, judgement, Cause.OVER_LIMIT, party, share)


def _retransmissions(one: Counts, limit: float) -> Finding:
    """Resends come in runs and can outnumber attempts, so they have no interval: the figure decides."""
    value, needless = (
        100 * count / one.attempts for count in (one.retransmissions, one.needless_retransmissions)
    )
    party = Party.DUT if value - needless > limit else Party.GENERATOR
    judgement = Judgement.FAILED if value > limit else Judgement.PASSED
    return Finding(
        Criterion.RETRANSMISSIONS, judgement, Cause.OVER_LIMIT, party, value=value, reference=limit
    )
