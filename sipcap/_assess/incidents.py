"""Trouble in time, which is no trouble with load: incidents, and backlogs left by a higher load."""

from bisect import bisect_right
from collections.abc import Iterator
from enum import StrEnum, auto
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from sipcap._assess.findings import Judgement, Share, Trial, judge_share
from sipcap._attempts.attempts import after
from sipcap._facts.codes import SECOND
from sipcap._load.plan import Step
from sipcap._measures.counts import Counts
from sipcap._tuning import (
    CALM_S,
    FEWEST_ATTEMPTS,
    MINOR_SHARE,
    NEARLY_ALL,
    PACING_ERROR,
    PAUSE_S,
    RARE_GAP,
    SAME_LOAD,
    WINDOW_S,
)


class IncidentKind(StrEnum):
    # Attempts failed.
    OUTAGE = auto()
    # One node failed them, until the others took over.
    FAILOVER = auto()
    # The DUT was silent, and then answered late.
    PAUSE = auto()
    SLOWDOWN = auto()
    # RTP had gaps or loss for a moment.
    MEDIA = auto()


class Episode(NamedTuple):
    """A run of failed or slow requests, with no calm between them."""

    start: int
    end: int
    requests: int
    attempts_lost: int
    # The one that made nearly all of the trouble, if one did.
    node: int | None

    @property
    def dense(self) -> bool:
        return self.requests >= FEWEST_ATTEMPTS


class Incident(NamedTuple):
    """`end` is None if the DUT never recovered."""

    start: int
    end: int | None
    kind: IncidentKind
    node: int | None
    attempts_lost: int
    steps: range
    # An outage without an end in which the DUT still sent errors.
    still_answers: bool = False


def commonest_node() -> pl.Expr:
    node = pl.col("node")
    commonest = node.drop_nulls().mode().min()
    return pl.when((node == commonest).mean() >= NEARLY_ALL**3).then(commonest)


def find_episodes(trouble: pl.LazyFrame, calm: int) -> list[Episode]:
    """`trouble` has the `time` and `node` of each bad request, and whether it `lost` an attempt."""
    time = pl.col("time")
    runs = trouble.sort("time").group_by((time.diff() > calm).fill_null(False).cum_sum().alias("run"))
    rows = runs.agg(
        start=time.min(), end=time.max(), count=pl.len(), lost=pl.sum("lost"), node=commonest_node()
    )
    return [
        Episode(*row) for row in rows.filter(pl.col("count") > 1).sort("start").drop("run").collect().rows()
    ]


def calm_needed(steps: list[Step]) -> int:
    """A limit on open calls refuses in waves, one for each call length."""
    return round(max(CALM_S, *(step.call_length_s or 0 for step in steps)) * SECOND)


def find_incidents(
    episodes: list[Episode], steps: list[Step], set_ups: pl.DataFrame, calm: int, several_nodes: bool
) -> Iterator[Incident]:
    """An episode that ends while the load goes on, or in which a sound DUT all at once serves nothing.

    An overloaded DUT does neither, except in waves. `set_ups` are in time order.
    """
    starts, dense = [step.start for step in steps], [one for one in episodes if one.dense]
    # The part of each episode that lies in each step.
    waves: list[list[tuple[int, int]]] = [[] for _ in steps]
    for one in dense:
        for index in _indexes(starts, one.start, one.end):
            waves[index].append((max(one.start, steps[index].start), min(one.end, steps[index].end)))
    troubled = [sum(end - start + calm for start, end in own) - calm for own in waves]
    recurring = _recurring(steps, waves)
    following = {one: after.start for one, after in pairwise(dense)}
    for episode in episodes:
        touched = _indexes(starts, episode.start, episode.end)
        first, later = steps[touched[0]], set_ups[int(set_ups["time"].search_sorted(episode.start)) :]
        sound_until = first.start + (0 if first.ramp and first.number > 1 else SECOND)
        abrupt = episode.dense and sound_until <= episode.start < first.end
        never_started = episode.dense and not set_ups["first_response_ms"].count()
        if (abrupt or never_started) and _never_answers_again(later, episode):
            numbers = range(first.number, len(steps) + 1)
            yield Incident(
                episode.start, None, IncidentKind.OUTAGE, episode.node, episode.attempts_lost, numbers
            )
            return
        if first.number in recurring:
            continue
        # Trouble that fills half a step is how the DUT behaves at that load.
        brief = all(steps[i].ramp or 2 * troubled[i] < steps[i].end - steps[i].start for i in touched)
        after = min(_loaded_until(steps, touched), following.get(episode, steps[-1].end)) - episode.end
        expected = episode.requests * after / (episode.end - episode.start + 1)
        paused = abrupt and _falls_silent(set_ups, episode.start)
        if not paused and not (episode.dense and brief and after >= calm and expected >= RARE_GAP):
            if not (blackout := _blackout(later, episode, steps[touched.start : touched.stop])):
                continue
            episode, touched = blackout, _indexes(starts, blackout.start, blackout.end)
        kind = IncidentKind.PAUSE if paused else IncidentKind.SLOWDOWN
        if episode.attempts_lost > MINOR_SHARE * episode.requests:
            served = later[: int(later["time"].search_sorted(episode.end))]["served"].any()
            one_node = several_nodes and episode.node is not None
            kind = IncidentKind.FAILOVER if one_node and served else IncidentKind.OUTAGE
        numbers = range(touched.start + 1, touched.stop + 1)
        # Only an attempt that is served shows that an outage is over.
        end = episode.end if kind is not IncidentKind.OUTAGE or later["served"].any() else None
        answers = end is None and later["status"].count() > 0
        yield Incident(episode.start, end, kind, episode.node, episode.attempts_lost, numbers, answers)
        if end is None:
            return


def _recurring(steps: list[Step], waves: list[list[tuple[int, int]]]) -> set[int]:
    """The steps whose episodes are the load's doing: one in which they come clearly more often than at the
    lighter loads, and the heavier ones, up to the first that has none."""
    count, seconds, recurs, numbers = 0, 0.0, False, set()
    for step in sorted(steps, key=lambda step: step.offered_load):
        own = waves[step.number - 1]
        count, seconds = count + len(own), seconds + step.seconds
        # Bursts that are close together are one outage that flaps.
        spread = len(own) > 2 and 2 * (own[-1][1] - own[0][0]) >= step.end - step.start
        rose = spread and judge_share(Share(len(own), count, step.seconds / seconds)) is Judgement.FAILED
        if recurs := rose or (recurs and bool(own)):
            numbers.add(step.number)
    return numbers


def _blackout(later: pl.DataFrame, episode: Episode, steps: list[Step]) -> Episode | None:
    """The attempts that open an episode, if none was served though others at that load were.

    A full table also serves none, but it does so once in every call length.
    """
    # A few that still wait at the capture's end may yet be served.
    served = later["served"] | later["overdue"] & (not episode.dense)
    count = (served.arg_max() or 0) if served.any() else later.height
    end = later["time"][count - 1] if count else episode.start
    first, last = steps[0], next((step for step in steps if step.end > end), steps[-1])
    sound = max(first.call_length_s or 0, 1) * SECOND
    before = first.start + sound < episode.start < first.steady_end or (first.ramp and first.number > 1)
    after = last.steady_end - end > sound and last.offered_load >= (1 - PACING_ERROR) * first.offered_load
    # A rate limiter refuses a few in a row, but for no length of time.
    lasted = end - episode.start >= WINDOW_S * SECOND or (
        count >= FEWEST_ATTEMPTS and end >= first.steady_end
    )
    return Episode(episode.start, end, count, count, episode.node) if lasted and (before or after) else None


def _indexes(starts: list[int], begin: int, end: int) -> range:
    return range(max(bisect_right(starts, begin) - 1, 0), max(bisect_right(starts, end), 1))


def _loaded_until(steps: list[Step], touched: range) -> int:
    """When the load first pauses, or falls below the highest that the episode met."""
    needed = (1 - PACING_ERROR) * max(steps[index].offered_load for index in touched)
    until = steps[touched[-1]].start
    for index in range(touched[-1], len(steps)):
        if steps[index].offered_load < needed or steps[index].start - until >= PAUSE_S * SECOND:
            break
        until = steps[index].end
    return until


def _falls_silent(set_ups: pl.DataFrame, start: int) -> bool:
    """Responses stop for as long as T1 while requests wait. Behind a growing queue they only slow."""
    silence = SECOND // 2
    # A long queue is still answering requests from before `start`, up to a timeout before it.
    oldest, first, last = (int(set_ups["time"].search_sorted(start + n * silence)) for n in (-64, 0, 2))
    opening, times = set_ups[oldest : max(last, first + FEWEST_ATTEMPTS)], set_ups["time"][first:]
    responses = opening.select(after("time", pl.col("first_response_ms"))).to_series().drop_nulls().sort()
    gaps = pairwise([start, *responses.filter(responses > start), *opening["time"][-1:]])
    return any(
        end - begin >= silence and times.is_between(begin, end - silence // 2).sum() >= FEWEST_ATTEMPTS
        for begin, end in gaps
        if begin < start + silence
    )


def _never_answers_again(later: pl.DataFrame, episode: Episode) -> bool:
    """The node stays silent, though one in front of it may answer 408 for it."""
    if later.is_empty() or later["time"][-1] - episode.end >= CALM_S * SECOND:
        return False
    own = later.filter(pl.col("node").eq_missing(episode.node), pl.col("time") > episode.start + SECOND // 2)
    # An unread TLS connection succeeds without a status.
    return own.height >= FEWEST_ATTEMPTS and ((own["status"].fill_null(408) == 408) & ~own["served"]).all()


def inherited_backlogs(
    episodes: list[Episode], trials: list[Trial], counts: dict[int, Counts]
) -> dict[int, tuple[int, int]]:
    """The steps that began behind a higher load's queue, and until when they were in trouble.

    A step that failed by delay or timeouts left a queue. A pause clears a queue only if it outlasts it.
    """
    episodes = [one for one in episodes if one.dense]
    starts, inherited = [episode.start for episode in episodes], {}
    origin, waiting_until, last_end = 0.0, 0, 0
    for trial in trials:
        step, own = trial.step, counts.get(trial.step.number, Counts())
        index = bisect_right(starts, step.start + SECOND // 2) - 1
        began_badly = index >= 0 and episodes[index].end > step.start
        behind = step.start - last_end < WINDOW_S * SECOND or (began_badly and waiting_until > step.start)
        if (
            behind
            and trial.judgement is not Judgement.PASSED
            and step.offered_load < (1 - SAME_LOAD) * origin
        ):
            until = min(episodes[index].end + 1, step.end) if began_badly else step.end
            inherited[step.number] = (step.start, until)
        else:
            queued = trial.slow or (trial.failures and own.timed_out)
            origin, waiting_until = step.offered_load if queued else 0.0, 0
        waiting_until, last_end = max(waiting_until, own.settled or 0), step.end
    return inherited
