"""How many calls each step kept up or ringing, by Little's law: the rate times their length."""

from functools import cache

import polars as pl

from sipcap._attempts.attempts import SUCCEEDED, after
from sipcap._facts.codes import SECOND
from sipcap._load.detection import DURATIONS
from sipcap._load.plan import Axis, Step, step_of
from sipcap._tuning import PACING_ERROR, PAUSE_S


def with_concurrency(
    steps: list[Step], calls: pl.DataFrame, lengths_stepped: bool, capture_end: int
) -> tuple[list[Step], list[float], float | None]:
    """Also gives each step's ringing calls, and the length of a call at the lightest load."""
    answered = calls.lazy().filter(SUCCEEDED & pl.col("offered").is_not_null())
    length, ring = DURATIONS[Axis.CONCURRENT_CALLS], DURATIONS[Axis.RINGING_CALLS]
    timed = answered.select(step=step_of(pl.col("offered"), steps), length=length, ring=ring).collect()
    known = 2 * pl.count("length") > pl.len()
    rows = timed.group_by("step").agg(
        pl.mean("ring"), known, mean=pl.mean("length"), median=pl.median("length")
    )
    rings: dict[int, float] = dict(rows.select("step", pl.col("ring").fill_null(0)).rows())
    lengths = {number: (mean, median) for number, _, enough, mean, median in rows.rows() if enough}
    lightest = next(
        (lengths[s.number] for s in sorted(steps, key=lambda s: s.load) if s.number in lengths), None
    )
    # Overload stretches some calls, which moves the mean and not the median. But lengths drawn at random
    # are skewed at every load, and there only the mean obeys Little's law.
    skewed = lightest is not None and abs(lightest[0] - lightest[1]) > PACING_ERROR * lightest[0]
    overall = timed.select(pl.mean("length")).item()
    up, down = after("start", pl.col("final_ms")), after("start", pl.col("final_ms") + 1e3 * pl.col("sdt_s"))
    ups_and_downs = cache(
        lambda: [one.drop_nulls().sort() for one in answered.select(up, down=down).collect()]
    )
    result, ringing, rang = [], [], 0.0
    for step, next_start in zip(steps, [*(one.start for one in steps[1:]), capture_end], strict=True):
        own, plateau = lengths.get(step.number, lightest), None
        seconds = None if own is None else own[1] if not skewed else own[0] if lengths_stepped else overall
        if seconds is not None and (step.ramp or seconds <= (1 + PACING_ERROR) * step.seconds):
            concurrent = step.rate * seconds
        else:  # calls outlast the step, so the level that Little's law gives is never reached
            ups, downs = ups_and_downs()
            ended = int(downs.search_sorted(step.end, "right"))
            concurrent = float(int(ups.search_sorted(step.end + SECOND, "right")) - ended)
            until = min([*downs[ended : ended + 1], next_start])
            plateau = (step.end, until) if until - step.end > PAUSE_S * SECOND else None
        lasting = ((own if lengths_stepped else lightest) or (0, 0))[1] + lengths_stepped * rings.get(
            step.number, 0
        )
        result.append(step._replace(concurrent_calls=concurrent, plateau=plateau, call_length_s=lasting))
        # A step in which no call was answered rang as the one before it did.
        ringing.append(step.rate * (rang := rings.get(step.number, rang)))
    return result, ringing, lightest[1] if lightest else None
