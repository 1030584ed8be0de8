"""How many calls each step kept up or ringing, by Little's law: the rate times their length."""

from dataclasses import replace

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
    answered = (
        calls.lazy()
        .filter(SUCCEEDED & pl.col("offered").is_not_null())
        .select(
            step=step_of(pl.col("offered"), steps),
            up=after("start", pl.col("final_ms")),
            down=after("start", pl.col("final_ms") + 1e3 * pl.col("sdt_s")),
            length=DURATIONS[Axis.CONCURRENT_CALLS],
            ringing=DURATIONS[Axis.RINGING_CALLS],
        )
        .collect()
    )
    figures = answered.group_by("step").agg(
        pl.mean("ringing"),
        mean=pl.mean("length"),
        median=pl.median("length"),
        known=pl.count("length") / pl.len(),
    )
    ringing = dict(figures.select("step", "ringing").rows())
    lengths = {
        row[0]: row[1:]
        for row in figures.filter(pl.col("known") > 1 / 2).select("step", "mean", "median").rows()
    }
    lightest = next(
        (lengths[s.number] for s in sorted(steps, key=lambda s: s.load) if s.number in lengths), None
    )
    # Overload stretches some calls, which moves the mean and not the median. But lengths drawn at random
    # are skewed at every load, and there only the mean obeys Little's law.
    skewed = lightest is not None and abs(lightest[0] - lightest[1]) > PACING_ERROR * lightest[0]
    overall = answered.select(pl.mean("length")).item()
    ups, downs = answered["up"].sort(), answered["down"].drop_nulls().sort()
    result = []
    for step, next_start in zip(steps, [*(one.start for one in steps[1:]), capture_end], strict=True):
        own, plateau = lengths.get(step.number, lightest), None
        length = None if own is None else own[1] if not skewed else own[0] if lengths_stepped else overall
        if length is not None and (step.ramp or length <= (1 + PACING_ERROR) * step.seconds):
            concurrent = step.rate * length
        else:  # calls outlast the step, so the level that Little's law gives is never reached
            ended = int(downs.search_sorted(step.end, "right"))
            concurrent = float(int(ups.search_sorted(step.end + SECOND, "right")) - ended)
            until = min([*downs[ended : ended + 1], next_start])
            plateau = (step.end, until) if until - step.end > PAUSE_S * SECOND else None
        lasting = (own if lengths_stepped else lightest) or (0, 0)
        call_length_s = lasting[1] + (ringing.get(step.number, 0) if lengths_stepped else 0)
        result.append(
            replace(step, concurrent_calls=concurrent, plateau=plateau, call_length_s=call_length_s)
        )
    # A step in which no call was answered rang as the one before it did.
    rings = (
        pl.Series([ringing.get(step.number) for step in steps], dtype=pl.Float64).forward_fill().fill_null(0)
    )
    return (
        result,
        [step.rate * ring for step, ring in zip(steps, rings, strict=True)],
        lightest[1] if lightest else None,
    )
