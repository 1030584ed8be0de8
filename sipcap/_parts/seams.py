"""Whether parts fit together exactly. sipcap/engine/src/seam.rs describes their notes."""

from itertools import pairwise

import polars as pl

from sipcap._facts.codes import TOPICS
from sipcap._facts.facts import Facts


def own_misfit(part: Facts) -> str | None:
    """What one part alone shows."""
    totals = part.totals
    found = {
        "damaged": totals["damaged"],
        "clocks": totals["clock_offsets"] or totals["copy_lag"],
        "limit": totals["over_limit"],
    }
    return next((reason for reason, is_found in found.items() if is_found), totals["misfit"])


def joint_misfits(parts: list[Facts]) -> set[str]:
    """What only the parts together show."""
    states, uses = (_of_shared_topics(parts, *names) for names in (("states", "uses"), ("uses", "states")))
    # A state is in doubt from the first part that lacks it, until one makes it anew or its time is up.
    doubts = pl.concat(
        _doubts(earlier, later).with_columns(since=number)
        for number, (earlier, later) in enumerate(pairwise(states), 1)
    )
    used = pl.concat(rows.with_columns(part=number) for number, rows in enumerate(uses[1:], 1))
    first_uses = (
        used.join(doubts, on="name")
        .filter(pl.col("part") >= pl.col("since"))
        .filter(pl.col("part") == pl.col("part").min().over("name", "since"))
    )
    topics = first_uses.filter(~pl.col("renewed"), pl.col("time") <= pl.col("until")).select("topic").unique()
    return {TOPICS[topic] for topic in topics.collect()["topic"]} | _ending_misfits(parts)


def _of_shared_topics(parts: list[Facts], table: str, other: str) -> list[pl.LazyFrame]:
    """Each part's rows whose topic the other table has too. Often that is only half of them."""
    topics = pl.concat(part.tables[other].select("topic") for part in parts).unique().collect().to_series()
    return [part.tables[table].filter(pl.col("topic").is_in(topics.implode())) for part in parts]


def _doubts(earlier: pl.LazyFrame, later: pl.LazyFrame) -> pl.LazyFrame:
    true, taken = earlier.filter("at_exit"), later.filter(~pl.col("at_exit"))
    value, later_value = pl.col("value").fill_null(0), pl.col("value_right").fill_null(0)
    is_exact = pl.coalesce("exact", "exact_right")
    return (
        true.join(taken, on="name", how="full", coalesce=True)
        .filter((value > later_value) | (is_exact & (value != later_value)))
        .select("name", until=pl.max_horizontal("until", "until_right"))
    )


def _ending_misfits(parts: list[Facts]) -> set[str]:
    """A part closes what is silent at its exit as if time went on, which it must then do."""
    end = parts[-1].last_time
    if any(part.last_time > end for part in parts):
        return {"clock_step"}
    ends = [*(time for part in parts for time in part.totals["recording_ends"]), end]
    for part in parts[:-1]:
        if part.totals["watch_until"] > min(time for time in ends if time >= part.last_time):
            return {"calls"}
    return set()
