"""When attempts began, and the silences between them. Times are seconds; spans are of indexes."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import polars as pl

PAUSE_S = 2.0
# A silence is this many median gaps. Poisson arrivals leave 25 once in 33 million.
_PACED_GAPS, _IRREGULAR_GAPS = 3, 25
_NEIGHBOURS = 25
# Paced gaps' interquartile range over their median; Poisson's is 1.58.
_PACED_SPREAD = 0.6
_SHORTEST_SILENCE_S = 0.1
# A generator that sends each period's attempts at once does so at least this often.
_LONGEST_BATCH_PERIOD_S = 5.0
_FEWEST_BATCHES = 8

Times = Sequence[float]


@dataclass(frozen=True)
class Span:
    """The attempts from `first` up to but not including `stop`."""

    first: int
    stop: int
    # Where it is not simply the attempts over the time.
    rate: float | None = None
    ramp: bool = False
    # What held the generator back, "cap" or "window", and its pace until then.
    held_by: str | None = None
    pace: float | None = None

    def __len__(self) -> int:
        return self.stop - self.first


def rate(times: Times, span: Span) -> float:
    """Intervals over the time that they span."""
    seconds = times[span.stop - 1] - times[span.first]
    return span.rate or ((len(span) - 1) / seconds if seconds > 0 else 0.0)


def duration(times: Times, span: Span) -> float:
    """Including the last attempt's own interval."""
    return (times[span.stop - 1] - times[span.first]) * len(span) / max(len(span) - 1, 1)


def count_by(times: Times, span: Span, time: float) -> float:
    """Attempts up to `time`, interpolated so that low rates are not quantised."""
    index = bisect_left(times, time, span.first + 1, span.stop - 1)
    before, after = times[index - 1], times[index]
    return index - 1 + (min(max((time - before) / (after - before), 0), 1) if after > before else 1)


def silences(series: pl.Series, times: Times) -> list[int]:
    """The attempts that come after a gap far longer than those around it."""
    gaps = series.diff()
    recent = (series.shift(1) - series.shift(4)) / 3
    suspects = (gaps >= PAUSE_S) | ((gaps >= _SHORTEST_SILENCE_S) & (gaps > 2.5 * recent))
    return [index for index in suspects.arg_true() if is_silence(times, index)]


def is_silence(times: Times, index: int) -> bool:
    gap = times[index] - times[index - 1]
    for side in (times[max(index - _NEIGHBOURS - 1, 0) : index], times[index : index + _NEIGHBOURS + 1]):
        gaps = sorted(later - earlier for earlier, later in pairwise(side))
        if len(gaps) >= 3:
            middle, spread = gaps[len(gaps) // 2], gaps[3 * len(gaps) // 4] - gaps[len(gaps) // 4]
            if gap <= middle * (_PACED_GAPS if spread <= _PACED_SPREAD * middle else _IRREGULAR_GAPS):
                return False
    return True


def spread_batches(series: pl.Series) -> pl.Series:
    """Where each period's attempts are sent at once, the times that an even pace would give."""
    begins_batch = (series.diff() >= _SHORTEST_SILENCE_S / 2).fill_null(True)
    if not _FEWEST_BATCHES <= begins_batch.sum() <= len(series) / 2:
        return series
    time = pl.col("time")
    rows = pl.DataFrame({"time": series, "batch": begins_batch.cum_sum()})
    batches = rows.group_by("batch", maintain_order=True).agg(
        time.first(), pl.len(), took=time.last() - time.first()
    )
    periods = batches["time"].diff().drop_nulls()
    period = median(periods)
    regular = ((periods - period).abs() < 0.1 * period).sum() > 0.7 * len(periods)
    at_once = batches.filter(pl.col("took") < period / 4)["len"].sum() > 0.95 * len(series)
    if not (regular and at_once and period <= _LONGEST_BATCH_PERIOD_S):
        return series
    even = (time.first() + period * pl.int_range(pl.len()) / pl.len()).over("batch")
    return rows.select(pl.max_horizontal(even, time)).to_series().sort()
