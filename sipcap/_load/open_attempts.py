"""Generators that wait for attempts to end: virtual users, a cap on open calls, and TCP's flow control."""

import math
from bisect import bisect_left
from dataclasses import replace
from itertools import pairwise

import polars as pl

from sipcap._load.pieces import Span, find_spans
from sipcap._load.plan import Restraint
from sipcap._load.windows import Noise, Run, Times, rate_windows
from sipcap._tuning import (
    FEWEST_ATTEMPTS,
    JUDGED_ATTEMPTS,
    MINOR_SHARE,
    NEARLY_ALL,
    PACING_ERROR,
    RARE_GAP,
    SHORTEST_RAMP_S,
)

_TIME, _INDEX, _OPEN = pl.col("time"), pl.col("index"), pl.col("open")
# How far, in seconds, arrivals stray from an even pace.
_UNEVENNESS = (_TIME.std() * (1 - pl.corr(_TIME, _INDEX) ** 2).clip(0).sqrt()).fill_nan(0)
# Most captures keep times to a microsecond.
_CLOCK_TICK_S = 1e-6


def count_open(times: pl.Series, ends: pl.Series) -> pl.DataFrame:
    """Each attempt's time, and how many were open with it as it began. `ends` are sorted."""
    index = pl.int_range(len(times), dtype=pl.Int32, eager=True)
    still_open = (index + 1 - ends.search_sorted(times, "right").cast(pl.Int32)).clip(1)
    return pl.DataFrame({"index": index, "time": times, "open": still_open})


def has_virtual_users(counted: pl.DataFrame, ends: pl.Series, runs: list[Run]) -> bool:
    """With N users, each attempt begins as the Nth before it ends: far closer than any pace would put it.

    A cap does the same at one number only, so it must also hold below the highest.
    """
    if ends.is_empty():
        return False
    # Each block is about two turns of all the users. A few dozen of its attempts tell as much as all.
    numbered = counted.lazy().with_columns(block=(0.5 / _OPEN.clip(JUDGED_ATTEMPTS)).cum_sum())
    blocks = numbered.filter(_INDEX % (_OPEN // (2 * JUDGED_ATTEMPTS)).clip(1) == 0).collect()
    firsts, times = pl.Series([first for first, _ in runs]), counted["time"]
    run = firsts.search_sorted(blocks["index"], "right")
    sample = blocks.lazy().with_columns(
        pl.col("block").floor(),
        run=run,
        latest=pl.lit(ends).gather((_INDEX - _OPEN).clip(0, len(ends) - 1)),
        previous=pl.lit(times).gather(pl.when(_INDEX > 0).then(_INDEX - 1)),
    )
    # Until one has ended, the users are being started.
    sample = sample.filter(pl.col("latest") > times.gather(firsts).gather(run - 1))
    nth = pl.lit(ends).gather((_INDEX - _OPEN.max().over("run", "block")).clip(0, len(ends) - 1))
    # A capture that lost attempts miscounts them. There the latest end tells, if it freed no other start.
    own = pl.when(pl.col("latest") > pl.col("previous")).then(_TIME - pl.col("latest")).otherwise(math.inf)
    mean_gap = (_TIME.max() - _TIME.min()) / (_INDEX.max() - _INDEX.min())
    follows = _follows("nth", pl.max_horizontal(mean_gap, _UNEVENNESS)) | _follows("own", mean_gap)
    by_block = sample.with_columns(nth=_TIME - nth, own=own).group_by("run", "block")
    waits = (
        by_block.agg(_OPEN.max(), pl.len(), follows=follows)
        .collect(engine="in-memory")
        .filter(pl.col("len") >= JUDGED_ATTEMPTS)
    )
    lower = waits.filter(NEARLY_ALL * _OPEN.filter("follows").max() > _OPEN)
    return all(2 * rows["follows"].sum() > max(rows.height, 2) for rows in (waits, lower))


def _follows(column: str, by_chance: pl.Expr) -> pl.Expr:
    """Whether the waits from an end to a start are short. A pace can coincide with the ends, but then it
    tells the starts as well as they do."""
    wait = pl.col(column)
    scatter = (wait - wait.median()).abs().median() + _CLOCK_TICK_S
    return (wait.abs().median() < MINOR_SHARE * by_chance) & (2 * scatter < _UNEVENNESS)


def capped_spans(counted: pl.DataFrame, refused: pl.Series) -> list[Span]:
    """Where open calls stay at their highest although arrivals are uneven, the generator is waiting for
    room."""
    cap = int(counted["open"].quantile(1 - 1 / 1000) or 0)
    # A DUT with a limit of its own refuses whatever reaches it.
    if cap < JUDGED_ATTEMPTS or (refused.filter(counted["open"] >= cap).mean() or 0) > NEARLY_ALL:  # type: ignore[operator]
        return []
    slack = 2 + PACING_ERROR * cap / 2
    stretch = (_INDEX.diff() > max(MINOR_SHARE * cap, slack)).fill_null(False).cum_sum()
    at_cap = counted.filter(cap - slack <= _OPEN).with_columns(stretch=stretch.set_sorted())
    # Turn by turn, since two paced steps that are close together are uneven too, taken as a whole.
    turn = pl.int_range(pl.len()) * (pl.len() // (2 * cap)).clip(1) // pl.len()
    # Groups that are known to be in order need no hashing.
    at_cap = at_cap.with_columns(turn=(turn.over("stretch").rle_id() + pl.col("stretch")).set_sorted())
    turns = at_cap.group_by("turn").agg(
        pl.first("stretch"), first=_INDEX.min(), last=_INDEX.max(), count=pl.len(), unevenness=_UNEVENNESS
    )
    usual = pl.col("unevenness").quantile(1 / 2, "lower")
    stretches = turns.group_by("stretch").agg(pl.min("first"), pl.max("last"), pl.sum("count"), usual)
    times, spans = counted["time"], []
    for _, first, last, count, unevenness in stretches.rows():
        if count < max(cap, FEWEST_ATTEMPTS * slack, NEARLY_ALL * (last - first)) or last - first < cap:
            continue
        # The pace that ran into the cap comes back in waves, so only whole waves give the mean rate.
        waves = (last - first) // cap * cap
        seconds = times[last] - times[last - waves]
        if seconds and unevenness * waves / seconds > slack / 4:
            core = (first, last + 1)
            spans.append(Span(*core, waves / seconds, seconds, core, held_back_by=Restraint.GENERATOR_CAP))
    return spans


def throttled_spans(times: Times, closed_seconds: list[float]) -> list[Span]:
    """Over TCP an overloaded DUT closes its window, and attempts wait in the sender. One second is a blip."""
    stretches = [closed_seconds[:1]]
    for before, second in pairwise(closed_seconds):
        # Where the generator sent nothing although the window was open, it had paused.
        between = [before + 1, *times[bisect_left(times, before + 1) : bisect_left(times, second)], second]
        if second - before > RARE_GAP or max(b - a for a, b in pairwise(between)) >= SHORTEST_RAMP_S / 2:
            stretches.append([])
        stretches[-1].append(second)
    cores = [
        (bisect_left(times, one[0]), bisect_left(times, one[-1] + 1)) for one in stretches if len(one) > 1
    ]
    return [
        Span(first, stop, (stop - first - 1) / took, took, (first, stop), held_back_by=Restraint.TCP_WINDOW)
        for first, stop in cores
        if stop - first >= FEWEST_ATTEMPTS and (took := times[stop - 1] - times[first])
    ]


def spans_around(times: Times, run: Run, held: list[Span], noise: Noise) -> list[Span]:
    """A held stretch is one step, together with the faster start that ran into the restraint."""
    spans: list[Span] = []
    done, stop = run
    for stretch in held:
        if stretch.first < done:
            continue
        windows = rate_windows(times, done, stretch.first) if stretch.first > done else []
        head, first, pace = find_spans(times, windows, noise), done, stretch.value
        if head:
            rush = [one.value for one in windows if one.first >= head[-1].core[1]]
            first, pace = head[-1].core[1], max([pace, *rush])
            outran = head[-1].value > (1 - PACING_ERROR) * pace or head[-1].seconds < SHORTEST_RAMP_S / 2
            if outran and not head[-1].ramp:
                first, pace = head[-1].first, max(pace, head.pop().value)
            else:
                head[-1] = replace(head[-1], stop=first)
        done = stop if times[stop - 1] - times[stretch.stop - 1] < SHORTEST_RAMP_S else stretch.stop
        step = replace(stretch, first=first, stop=done, core=(first, done), pace=pace)
        if step.held_back_by is Restraint.TCP_WINDOW:  # it has no waves, so its rate is the whole step's
            step = replace(step, value=(len(step) - 1) / (times[done - 1] - times[first]))
        spans += [*head, step]
    return spans + (find_spans(times, rate_windows(times, done, stop), noise) if done < stop else [])
