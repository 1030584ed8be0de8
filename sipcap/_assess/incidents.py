"""Trouble in time, which is no trouble with load: incidents, and backlogs left by a higher load."""

from bisect import bisect_right
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import pairwise

import polars as pl

from sipcap._attempts.attempts import after
from sipcap._facts.codes import SECOND
from sipcap._load.plan import Step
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


@dataclass(frozen=True)
class Episode:
    """A run of failed or slow requests, with no calm between them."""

    start: int
    end: int
    count: int
    attempts_lost: int
    # The one that made nearly all of the trouble, if one did.
    node: int | None


@dataclass(frozen=True)
class Incident:
    """`end` is None if the DUT never recovered."""

    start: int
    end: int | None
    kind: IncidentKind
    node: int | None
    attempts_lost: int
    steps: range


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
    dense = rows.filter(pl.col("count") >= FEWEST_ATTEMPTS).sort("start").drop("run")
    return [Episode(*row) for row in dense.collect().rows()]


def calm_needed(steps: list[Step]) -> int:
    """A limit on open calls refuses in waves, one for each call length."""
    return round(max(CALM_S, *(step.call_length_s or 0 for step in steps)) * SECOND)


def find_incidents(
    episodes: list[Episode], steps: list[Step], set_ups: pl.DataFrame, calm: int, several_nodes: bool
) -> list[Incident]:
    """An episode that ends while the load goes on, or in which a sound DUT all at once serves nothing.

    An overloaded DUT does neither. `set_ups` are in time order.
    """
    starts = [step.start for step in steps]
    incidents: list[Incident] = []
    troubled, episodes_in = [-calm] * len(steps), [0] * len(steps)
    for one in episodes:
        for index in _indexes(starts, one.start, one.end):
            troubled[index] += min(one.end, steps[index].end) - max(one.start, steps[index].start) + calm
            episodes_in[index] += 1
    for episode, following in zip(episodes, [*episodes[1:], None], strict=True):
        touched = _indexes(starts, episode.start, episode.end)
        first, later = steps[touched[0]], set_ups[int(set_ups["time"].search_sorted(episode.start)) :]
        abrupt = (
            (first.ramp and first.number > 1) or episode.start > first.start + SECOND
        ) and episode.start < first.end
        never_started = not set_ups["first_response_ms"].count()
        if (abrupt or never_started) and _never_answers_again(later, episode):
            lost, numbers = episode.attempts_lost, range(first.number, len(steps) + 1)
            return [
                *incidents,
                Incident(episode.start, None, IncidentKind.OUTAGE, episode.node, lost, numbers),
            ]
        # Trouble that fills half a step is how the DUT behaves at that load.
        brief = [steps[i].ramp or 2 * troubled[i] < steps[i].end - steps[i].start for i in touched]
        until = min(_loaded_until(steps, touched), following.start if following else steps[-1].end)
        expected = episode.count * (until - episode.end) / (episode.end - episode.start + 1)
        paused = abrupt and _falls_silent(set_ups, episode.start)
        recovered = until - episode.end >= calm and expected >= RARE_GAP
        # However long it lasts, overload does not go from serving nothing to serving all at one load.
        total = episodes_in[touched[-1]] == 1 and steps[touched[-1]].end - episode.end >= calm
        if not paused and not (recovered and (all(brief) or (total and _serves_none(later, episode)))):
            # A table that fills also refuses everything, but again and again in a step this long.
            alone = (
                abrupt and brief[0] and episodes_in[touched[0]] == 1 and first.end - first.start >= 2 * calm
            )
            if not alone or not (blackout := _blackout(later, episode, first)):
                continue
            episode, touched = blackout, _indexes(starts, blackout.start, blackout.end)
        kind = IncidentKind.PAUSE if paused else IncidentKind.SLOWDOWN
        if episode.attempts_lost > MINOR_SHARE * episode.count:
            served = not _serves_none(later, episode)
            kind = (
                IncidentKind.FAILOVER
                if several_nodes and episode.node is not None and served
                else IncidentKind.OUTAGE
            )
        numbers = range(touched.start + 1, touched.stop + 1)
        incidents.append(
            Incident(episode.start, episode.end, kind, episode.node, episode.attempts_lost, numbers)
        )
    return incidents


def _serves_none(later: pl.DataFrame, episode: Episode) -> bool:
    return not later[: int(later["time"].search_sorted(episode.end))]["succeeded"].any()


def _blackout(later: pl.DataFrame, episode: Episode, step: Step) -> Episode | None:
    """The episode's start, if not one attempt succeeds from there to the end of the episode or the step."""
    count = later["succeeded"].arg_max() if later["succeeded"].any() else later.height
    if count is None or count < FEWEST_ATTEMPTS:
        return None
    resumed = later["time"][count] if count < later.height else step.end
    last = later["time"][count - 1]
    return (
        Episode(episode.start, last, count, count, episode.node)
        if resumed >= min(episode.end, step.end)
        else None
    )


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
    own = later.filter(
        pl.col("node").eq_missing(episode.node) & (pl.col("time") > episode.start + SECOND // 2)
    )
    to_the_end = later.height and later["time"][-1] - episode.end < CALM_S * SECOND
    # An unread TLS connection succeeds without a status.
    silent = (own["status"].fill_null(408) == 408) & ~own["succeeded"]
    return bool(to_the_end and own.height >= FEWEST_ATTEMPTS and silent.all())


def inherited_backlogs(
    episodes: list[Episode], steps: list[Step], queued: set[int], settled: dict[int, int]
) -> dict[int, tuple[int, int]]:
    """The steps that began behind a higher load's queue, and until when they were in trouble.

    `queued` are the steps that failed by delay or timeouts. A pause clears a queue only if it outlasts it.
    """
    starts, inherited = [episode.start for episode in episodes], {}
    origin, waiting_until, last_end = 0.0, 0, 0
    for step in steps:
        index = bisect_right(starts, step.start + SECOND // 2) - 1
        began_badly = index >= 0 and episodes[index].end > step.start
        behind = step.start - last_end < WINDOW_S * SECOND or (began_badly and waiting_until > step.start)
        if behind and step.number in queued and step.offered_load < (1 - SAME_LOAD) * origin:
            inherited[step.number] = (
                step.start,
                min(episodes[index].end + 1, step.end) if began_badly else step.end,
            )
        else:
            origin, waiting_until = step.offered_load if step.number in queued else 0.0, 0
        waiting_until, last_end = max(waiting_until, settled.get(step.number, 0)), step.end
    return inherited
