"""Which part of the capture each of SIPp's files describes, whatever SIPp's clock said."""

from bisect import bisect_right
from dataclasses import dataclass, fields, replace
from itertools import pairwise

import polars as pl

from sipcap._inputs.sipp import Dump, ResponseTimes, Statistics, process_id
from sipcap._validate.delays import SPANS, samples_of
from sipcap._validate.wire import Wire

_MOST_PAUSES, _MOST_DUMPS, _MOST_ANCHORS = 100, 200, 3
_GRID, _BINS = 50, 20
_RUN_WEIGHT, _LATER_SPAN_SHARE = 2, 0.5
# From SIPp's counting a call to its packet's being captured, on a busy host.
EDGE_S = 0.05


@dataclass(frozen=True)
class Trial:
    """One run of SIPp, or several at once that the wire cannot tell apart. Times are on SIPp's clock."""

    runs: list[Statistics]
    dumps: list[Dump]

    @property
    def start(self) -> float:
        return self.runs[0].start

    @property
    def lead(self) -> float:
        """SIPp waits one interval before its first call."""
        first = next((dump for dump in self.dumps if dump.attempts), None)
        return (first.time - self.start) / first.attempts if first else 0


@dataclass(frozen=True)
class Placed:
    """`offset` takes SIPp's clock to the capture's."""

    trial: Trial
    offset: float
    scripts: pl.DataFrame


def place_runs(runs: list[Statistics], wire: Wire) -> list[Placed]:
    known = set(wire.scripts["process"].drop_nulls().unique())
    by_process: dict[str | None, list[Statistics]] = {}
    for run in sorted(runs, key=lambda run: run.start):
        process = process_id(run.path)
        by_process.setdefault(process if process in known else None, []).append(run)
    placed: list[Placed] = []
    for process, own in by_process.items():
        if process is None:
            taken = pl.col("process").is_in([name for name in by_process if name]).fill_null(False)
            pool = wire.load_of(wire.scripts).filter(~taken)
        else:
            pool = wire.scripts.filter(process=process)
        placed += _place(_trials(own), pool)
    return sorted(placed, key=lambda one: one.trial.start + one.offset)


def _trials(runs: list[Statistics]) -> list[Trial]:
    groups: list[list[Statistics]] = []
    for run in runs:
        if groups and run.start < max(_last_start(other) for other in groups[-1]):
            groups[-1].append(run)
        else:
            groups.append([run])
    return [Trial(group, group[0].dumps if len(group) == 1 else _added(group)) for group in groups]


def _last_start(run: Statistics) -> float:
    return next(dump.time for dump in run.dumps if dump.attempts == run.dumps[-1].attempts)


def _added(runs: list[Statistics]) -> list[Dump]:
    """Their rows fall at different times, so only the totals can be added."""
    totals = {one.name: sum(getattr(run.dumps[-1], one.name) for run in runs) for one in fields(Dump)}
    return [replace(Dump(**totals), time=max(run.dumps[-1].time for run in runs))]


def _place(trials: list[Trial], pool: pl.DataFrame) -> list[Placed]:
    offset = _find_offset(trials, pool)
    placed: list[Placed] = []
    for trial, following in zip(trials, [*trials[1:], None], strict=True):
        end = trial.dumps[-1].time + (0 if trial.dumps[-1].open_calls else EDGE_S)
        if following:
            end = min(end, following.start)
        begin = max(
            [trial.start - EDGE_S, *(min(p.trial.dumps[-1].time + EDGE_S, trial.start) for p in placed[-1:])]
        )
        scripts = pool.filter(pl.col("start").is_between(begin + offset, end + offset, closed="left"))
        placed.append(Placed(trial, offset, scripts))
    return placed


def _onsets(pool: pl.DataFrame) -> list[float]:
    """Where a run may have begun: with a step, or after one of the longest pauses."""
    paused = pool.select("start", pause=pl.col("start").diff().fill_null(float("inf")))
    of_steps = pool.group_by("step").agg(pl.col("start").min())
    return sorted({*paused.top_k(_MOST_PAUSES, by="pause")["start"], *of_steps["start"]})


def _find_offset(trials: list[Trial], pool: pl.DataFrame) -> float:
    """The offset at which the calls begun between SIPp's rows are most nearly those on the wire."""
    times: list[float] = []
    counts: list[float | None] = []
    last_rows: list[int] = []
    for trial in trials:
        dumps = [*trial.dumps[: -1 : len(trial.dumps) // _MOST_DUMPS + 1], trial.dumps[-1]]
        times += [trial.start, *(dump.time for dump in dumps)]
        counts += [None, *(b - a for a, b in pairwise([0, *(dump.attempts for dump in dumps)]))]
        last_rows.append(len(times) - 1)
    rows, claimed, starts = pl.Series(times), pl.Series(counts, dtype=pl.Float64), pool["start"]

    def mismatch(offset: float) -> float:
        errors = starts.search_sorted(rows + offset).cast(pl.Int64).diff() - claimed
        # TCP may move calls to later rows, but not out of their run.
        of_runs = errors.cum_sum().gather(last_rows).diff().fill_null(errors.head(last_rows[0] + 1).sum())
        return float(errors.abs().sum()) + _RUN_WEIGHT * float(of_runs.abs().sum())

    as_it_is = mismatch(0)
    if pool.is_empty() or not as_it_is:
        return 0
    anchors = sorted(trials, key=lambda trial: -trial.dumps[-1].attempts)[: _MOST_ANCHORS - 1] + trials[:1]
    guesses = [(onset - one.start - one.lead, one.lead) for one in anchors for onset in _onsets(pool)]
    offset, lead = min(guesses, key=lambda guess: (mismatch(guess[0]), abs(guess[0])))
    grid = [offset + lead * point / _GRID for point in range(-_GRID, _GRID + 1)]
    scores = [mismatch(point) for point in grid]
    best = [point for point, score in zip(grid, scores, strict=True) if score == min(scores)]
    # Clocks are usually right, so they get the benefit of a near tie.
    overlaps = as_it_is < (1 + _RUN_WEIGHT) * float(claimed.sum())
    return 0 if overlaps and as_it_is <= 1.25 * min(scores) else best[len(best) // 2]


def place_response_times(times: ResponseTimes, wire: Wire, taken: set[float]) -> tuple[float, pl.DataFrame]:
    """SIPp's start on the capture's clock, and the scripts. The file has no dates, so its shape must tell.

    `taken` has the onsets of the files placed so far, and gains this one's.
    """
    pool = wire.scripts.filter(pl.col("process") == (process_id(times.path) or ""))
    if pool.is_empty():
        pool = wire.load_of(wire.scripts)
    if pool.is_empty():
        return 0, pool
    # The timer that starts first is the nearest to the start of the script.
    first, samples = min((min(stop - ms / 1e3 for stop, ms in own), own) for own in times.timers.values())
    stops = sorted(stop for stop, _ in samples)
    last = max(stop for own in times.timers.values() for stop, _ in own)
    edges = [first + (stops[-1] + EDGE_S - first) * point / _BINS for point in range(_BINS + 1)]
    claimed = pl.Series([bisect_right(stops, edge) for edge in edges]).diff()
    attempts = wire.attempts.join(pool.select("script"), on="script", how="semi")
    onsets, guesses = _onsets(pool), []
    for span in SPANS:
        for frame, _ in samples_of(span, attempts, None):
            starts = frame["start"].sort()
            wire_stops = (frame["start"] + frame["ms"] / 1e3).sort()
            for onset, place in zip(onsets, starts.search_sorted(pl.Series(onsets)), strict=True):
                if place < len(starts):
                    origin = starts[place] - first
                    seen = wire_stops.search_sorted(pl.Series(edges) + origin).cast(pl.Int64).diff()
                    miss = float((seen - claimed).abs().sum())
                    # A later part of the script repeats the pattern of its start, which is the likelier one.
                    miss += _LATER_SPAN_SHARE * len(stops) * (starts[place] - onset > 1)
                    guesses.append((miss, onset in taken, span.unusual, -onset, origin))
    if not guesses:
        return 0, pool.clear()
    *_, latest, origin = min(guesses)
    taken.add(-latest)
    return origin, pool.filter(pl.col("start").is_between(-latest, origin + last))
