"""Trouble in time, which is no trouble with load: incidents, backlogs left by a higher load, and drift."""

from bisect import bisect_right
from dataclasses import dataclass
from enum import StrEnum, auto

import polars as pl

from sipcap._assess.delays import QUARTERS, Delay, rises_throughout
from sipcap._assess.findings import Judgement, Share
from sipcap._assess.intervals import judge_share, upper_bound
from sipcap._facts.codes import SECOND
from sipcap._load.plan import Step, of_step
from sipcap._tuning import (
    CALM_S,
    FEWEST_ATTEMPTS,
    FULL_STEP_S,
    MINOR_SHARE,
    NEARLY_ALL,
    PACING_ERROR,
    PAUSE_S,
    RARE_GAP,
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
    steps: tuple[int, ...]


@dataclass(frozen=True)
class Drift:
    """From the first quarter of a soak to the last, for each hour."""

    delay_ms_per_h: float | None
    failure_pct_per_h: float
    delay_rising: bool
    failures_rising: bool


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
    """An episode that ends while the load goes on, or that begins with the DUT falling silent in mid-step.

    `set_ups` are in time order.
    """
    starts, incidents = [step.start for step in steps], []
    troubled = dict.fromkeys(range(len(steps)), -calm)
    for episode in episodes:
        for index in _indexes(starts, episode.start, episode.end):
            troubled[index] += (
                min(episode.end, steps[index].end) - max(episode.start, steps[index].start) + calm
            )
    for episode, following in zip(episodes, [*episodes[1:], None], strict=True):
        touched = _indexes(starts, episode.start, episode.end)
        first = steps[touched[0]]
        onset = int(set_ups["time"].search_sorted(episode.start))
        abrupt = (
            onset > 0 and (first.ramp or episode.start > first.start + SECOND) and episode.start < first.end
        )
        dead = abrupt and _never_answers_again(set_ups[onset:], episode)
        paused = abrupt and _falls_silent(set_ups[onset:], episode.start)
        # Trouble that fills half a step is how the DUT behaves at that load.
        brief = all(steps[i].ramp or 2 * troubled[i] < steps[i].end - steps[i].start for i in touched)
        until = min(_loaded_until(steps, touched), following.start if following else steps[-1].end)
        expected = episode.count * (until - episode.end) / (episode.end - episode.start + 1)
        if dead or paused or (brief and until - episode.end >= calm and expected >= RARE_GAP):
            kind = IncidentKind.PAUSE if paused else IncidentKind.SLOWDOWN
            if dead or episode.attempts_lost > MINOR_SHARE * episode.count:
                failed_over = (
                    several_nodes
                    and episode.node is not None
                    and not dead
                    and _others_served(set_ups[onset:], episode)
                )
                kind = IncidentKind.FAILOVER if failed_over else IncidentKind.OUTAGE
            numbers = tuple(index + 1 for index in (range(touched[0], len(steps)) if dead else touched))
            end = None if dead else episode.end
            incidents.append(Incident(episode.start, end, kind, episode.node, episode.attempts_lost, numbers))
            if dead:
                break
    return incidents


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


def _falls_silent(later: pl.DataFrame, start: int) -> bool:
    """Nothing sent in the episode's first second had a response within it. A queue builds up gradually."""
    opening = later[: max(int(later["time"].search_sorted(start + SECOND)), FEWEST_ATTEMPTS)]
    earliest = opening.select((pl.col("time") - start + pl.col("first_response_ms") * 1e6).min()).item()
    return opening.height >= FEWEST_ATTEMPTS and (earliest is None or earliest >= NEARLY_ALL * SECOND)


def _never_answers_again(later: pl.DataFrame, episode: Episode) -> bool:
    """The node stays silent, though one in front of it may answer 408 for it."""
    own = later.filter((pl.col("node") == episode.node) & (pl.col("time") > episode.start + SECOND // 2))
    to_the_end = later.height and later["time"][-1] - episode.end < CALM_S * SECOND
    return bool(to_the_end and own.height >= FEWEST_ATTEMPTS and (own["status"].fill_null(408) == 408).all())


def _others_served(later: pl.DataFrame, episode: Episode) -> bool:
    return bool(later[: int(later["time"].search_sorted(episode.end))]["succeeded"].any())


def inherited_backlogs(
    episodes: list[Episode], steps: list[Step], failed: set[int], settled: dict[int, int], t1: int
) -> dict[int, tuple[int, int]]:
    """The steps that began in trouble while a higher load's requests were still waiting, and that stretch."""
    starts, inherited = [episode.start for episode in episodes], {}
    origin, waiting_until = 0.0, 0
    for step in steps:
        index = bisect_right(starts, step.start + SECOND // 2) - 1
        began_badly = index >= 0 and episodes[index].end > step.start
        if (
            began_badly
            and waiting_until > step.start + t1
            and step.offered_load < (1 - PACING_ERROR) * origin
        ):
            inherited[step.number] = (step.start, min(episodes[index].end + 1, step.end))
        else:
            origin, waiting_until = step.offered_load if step.number in failed else 0.0, 0
        waiting_until = max(waiting_until, settled.get(step.number, 0))
    return inherited


def measure_drift(outcomes: pl.LazyFrame, steps: list[Step], delays: dict[int, Delay]) -> dict[int, Drift]:
    """Of the steps that are long enough to be a soak."""
    soaks = [step for step in steps if step.seconds >= FULL_STEP_S and not step.ramp]
    if not soaks:
        return {}
    quarter = (pl.col("time") - of_step([s.start for s in steps])) // of_step(
        [(s.end - s.start) // QUARTERS + 1 for s in steps]
    )
    rows = outcomes.group_by("step", quarter=quarter).agg(
        pl.sum("failed"), attempts=(~pl.col("hang_up")).sum()
    )
    counts = {
        (step, part): (min(bad, total), total) for step, part, bad, total in rows.collect().rows() if total
    }
    drifts = {}
    for step in soaks:
        early, late = (counts.get((step.number, part)) for part in (0, QUARTERS - 1))
        if early and late:
            hours, delay = step.seconds / 3600 * (QUARTERS - 1) / QUARTERS, delays.get(step.number)
            first, *_, last = delay.quarters if delay and delay.quarters else (0.0, 0.0)
            drifts[step.number] = Drift(
                delay_ms_per_h=(last - first) / hours if delay and delay.quarters else None,
                failure_pct_per_h=100 * (late[0] / late[1] - early[0] / early[1]) / hours,
                delay_rising=delay is not None and rises_throughout(delay) and last * NEARLY_ALL > first + 1,
                failures_rising=judge_share(Share(*late, upper_bound(*early))) is Judgement.FAILED,
            )
    return drifts
