"""The plan of the test, as the wire shows it: its axis, its steps, and each attempt's place in them."""

import math
from dataclasses import dataclass, replace

import polars as pl

from sipcap._attempts.attempts import SUCCEEDED, Attempts, after, offered_load
from sipcap._attempts.dut import Dut
from sipcap._facts.codes import SECOND
from sipcap._facts.facts import Facts
from sipcap._load import bursts
from sipcap._load.levels import FEWEST_ATTEMPTS
from sipcap._load.segments import find_spans
from sipcap._options import Judging
from sipcap.errors import SipcapError

# A step with fewer attempts, or shorter, can neither pass nor fail.
JUDGED_ATTEMPTS, JUDGED_SECONDS = 10, 1.9
# A trial this large is judged however short it is: a search with a fixed count gets short as rates rise.
_TELLING_ATTEMPTS = 500
# Calls are the load unless they are a few probes amid registrations.
_CALL_SHARE, _MANY_CALLS = 0.05, 200
_RELAYED_SHARE = 0.25
# Slower than this, traffic is people and probes, not a load test.
_SLOWEST_RATE = 0.05
# Gaps' deviation over their mean, which is 1 for Poisson arrivals.
_POISSON_LIKE = 0.7


@dataclass(frozen=True)
class Step:
    """Times are nanoseconds since 1970. Attempts from `start` up to but not including `end` belong to it."""

    number: int
    start: int
    end: int
    attempts: int
    rate: float
    load: float
    steady_start: int = 0
    steady_end: int = 0
    concurrent_calls: float | None = None
    ramp: bool = False
    held_by: str | None = None
    # Its load had nothing held it back, as far as the wire shows. Steps are ordered by this.
    pressure: float = 0.0
    thin: bool = False
    # How far its measured load may be from the intended one by chance, as a share.
    noise: float = 0.0
    # Where calls outlast their step: when they were all up, which is when their media counts.
    plateau: tuple[int, int] | None = None

    @property
    def seconds(self) -> float:
        return (self.end - self.start) / SECOND


@dataclass(frozen=True)
class Plan:
    """The frames have gained `step` and `steady`."""

    axis: str
    steps: list[Step]
    attempts: Attempts
    load: pl.LazyFrame
    call_length_s: float | None

    @property
    def of_calls(self) -> bool:
        return self.axis in ("cps", "concurrent_calls")


def find_plan(facts: Facts, dut: Dut, attempts: Attempts, streams: pl.DataFrame, judging: Judging) -> Plan:
    axis = _choose_axis(attempts, streams) if judging.axis == "auto" else judging.axis
    of_calls = axis in ("cps", "concurrent_calls")
    load = offered_load(attempts, of_calls).select("offered", "closed").sort("offered").collect()
    if judging.axis != "auto" and load.is_empty() and attempts.calls.height + attempts.registrations.height:
        lacking = "calls" if of_calls else "registrations"
        raise SipcapError(f"--axis {axis}: no {lacking} reach the DUT in {facts.names[0]}. Leave --axis out.")
    clients = (
        bursts.first_attempts(attempts.registrations.drop_nulls("offered")) if axis == "burst_size" else None
    )
    arrivals = load["offered"] if clients is None else clients["offered"]
    if judging.steps is not None:
        steps = _given_steps(judging, arrivals, axis, facts)
    elif clients is not None:
        steps = _storms(clients)
    else:
        steps = _found_steps(load, facts, dut)
    call_length_s = None
    if of_calls and steps:
        steps, call_length_s = _with_calls(steps, attempts.calls, axis, judging, facts.last_time)
    steps = [_finished(step, axis, arrivals, call_length_s) for step in steps]
    if judging.steps is None and all(step.thin for step in steps):
        steps = []
    placed = _placed(attempts, steps, clients)
    load_rows = offered_load(placed, of_calls)
    return Plan(axis, steps, placed, load_rows, call_length_s)


def _seconds(times: pl.Series, origin: int) -> pl.Series:
    return (times - origin) / SECOND


def _choose_axis(attempts: Attempts, streams: pl.DataFrame) -> str:
    calls, registrations = attempts.calls["offered"].count(), attempts.registrations.drop_nulls("offered")
    if calls >= min(_CALL_SHARE * registrations.height, _MANY_CALLS):
        relayed = streams.filter("passes_dut")["key"].drop_nulls().n_unique()
        answered = attempts.calls.select(SUCCEEDED.sum()).item()
        return "concurrent_calls" if relayed > _RELAYED_SHARE * answered else "cps"
    firsts = bursts.first_attempts(registrations)["offered"]
    times = _seconds(firsts, firsts[0]).to_list()
    return (
        "burst_size"
        if bursts.come_in_bursts(times, 1 - len(firsts) / registrations.height)
        else "registrations_per_s"
    )


def _found_steps(load: pl.DataFrame, facts: Facts, dut: Dut) -> list[Step]:
    if load.is_empty():
        return []
    offered, origin = load["offered"], load["offered"][0]
    closed = {second for second, host, _ in facts.totals["closed_windows"] if host in dut.hosts}
    windows = [second - origin / SECOND for second in sorted(closed)]
    steps: list[Step] = []
    for span in find_spans(_seconds(offered, origin), _seconds(load["closed"], origin), windows):
        rate, last = span.rate or 0.0, offered[span.stop - 1]
        # The step lasts until its next attempt would have been due.
        end = max(last + round(SECOND / rate), offered[span.first] + round((len(span) - 1) / rate * SECOND))
        end = min(end, offered[span.stop]) if span.stop < len(offered) else end
        if rate < _SLOWEST_RATE:
            continue
        pace = span.pace or rate
        if span.held_by and steps and steps[-1].rate * steps[-1].pressure >= max(one.rate for one in steps):
            # In a rising test, a step that was held back asked for more than the one before it.
            pace = max(pace, 1.01 * steps[-1].rate * steps[-1].pressure)
        gaps = offered[span.first : span.stop].diff()
        irregular = not span.ramp and (gaps.std() or 0) > _POISSON_LIKE * SECOND / rate  # type: ignore[operator]
        step = Step(len(steps) + 1, offered[span.first], end, len(span), rate, load=rate, ramp=span.ramp)
        noise = 2 / math.sqrt(len(span)) if irregular else 0
        steps.append(replace(step, held_by=span.held_by, pressure=pace / rate, noise=noise))
    return steps


def _storms(clients: pl.DataFrame) -> list[Step]:
    offered = clients["offered"]
    if offered.is_empty():
        return []
    steps = []
    for span, size in bursts.find_storms(_seconds(offered, offered[0]).to_list(), clients["user"]):
        start, last = offered[span.first], offered[span.stop - 1]
        end = last + max((last - start) // (len(span) - 1), 1000)
        steps.append((start, end, len(span), len(span) * SECOND / (end - start), float(size)))
    return [Step(number, *step) for number, step in enumerate(steps, 1)]


def _given_steps(judging: Judging, arrivals: pl.Series, axis: str, facts: Facts) -> list[Step]:
    steps = []
    for number, (start_s, end_s, load) in enumerate(judging.steps or [], 1):
        # Seconds since 1970 as a float are good to a microsecond at best.
        start, end = round(start_s * 1e6) * 1000 - 500, round(end_s * 1e6) * 1000 - 500
        first, stop = int(arrivals.search_sorted(start, "left")), int(arrivals.search_sorted(end, "left"))
        count = stop - first
        spanned = arrivals[stop - 1] - arrivals[first] if count >= FEWEST_ATTEMPTS else 0
        rate = SECOND * ((count - 1) / spanned if spanned else count / (end - start))
        measured = float(count) if axis == "burst_size" else rate
        steps.append(Step(number, start, end, count, rate, measured if load is None else load))
    if len(arrivals) and not any(step.attempts for step in steps):
        seconds = (facts.last_time - facts.first_time) / SECOND
        raise SipcapError(
            f"{judging.steps_file}: no attempt began in any of its steps. The capture lasts {seconds:.0f} s; "
            "give seconds from its first packet, or ISO 8601 times with their zone."
        )
    return steps


def step_of(time: pl.Expr, steps: list[Step]) -> pl.Expr:
    """The number of the step that a time falls in, or null."""
    edges = pl.Series([edge for step in steps for edge in (step.start, step.end)], dtype=pl.Int64)
    place = time.map_batches(
        lambda times: edges.search_sorted(times, "right"), pl.UInt32, is_elementwise=True
    )
    return pl.when((place % 2 == 1) & time.is_not_null()).then((place // 2 + 1).cast(pl.Int32))


def of_step(values: list[int]) -> pl.Expr:
    """Each row's step's value."""
    return pl.col("step").replace_strict(
        range(1, len(values) + 1), values, default=None, return_dtype=pl.Int64
    )


def _with_calls(
    steps: list[Step], calls: pl.DataFrame, axis: str, judging: Judging, end: int
) -> tuple[list[Step], float | None]:
    """Adds concurrent calls by Little's law, and gives the length of a call at the lightest load."""
    placed = calls.lazy().filter(SUCCEEDED & pl.col("offered").is_not_null())
    answered = placed.select(
        step=step_of(pl.col("offered"), steps),
        up=after("start", pl.col("final_ms")),
        down=after("start", pl.col("final_ms") + 1e3 * pl.col("sdt_s")),
        length=pl.when(~pl.col("bye_timed_out")).then("sdt_s"),
    ).collect()
    # Overload stretches some calls, which moves the mean and not the median. But lengths drawn at random
    # are skewed at every load, and there only the mean obeys Little's law.
    lengths = answered.group_by("step").agg(
        mean=pl.mean("length"), median=pl.median("length"), known=pl.count("length") / pl.len()
    )
    by_step = {row["step"]: row for row in lengths.to_dicts() if row["known"] > 0.5}
    lightest = next(
        (by_step[s.number] for s in sorted(steps, key=lambda s: s.rate) if s.number in by_step), None
    )
    skewed = lightest is not None and abs(lightest["mean"] - lightest["median"]) > 0.02 * lightest["mean"]
    given = [load for _, _, load in judging.steps] if judging.steps else [None] * len(steps)
    result = []
    for step, given_load in zip(steps, given, strict=True):
        own, plateau = by_step.get(step.number, lightest), None
        length = None if own is None else answered["length"].mean() if skewed else own["median"]
        if isinstance(length, float) and (step.ramp or length <= 1.02 * step.seconds):
            concurrent = step.rate * length
        else:  # calls outlast the step, so the level that Little's law gives is never reached
            concurrent = float((answered["up"] <= step.end + SECOND).sum())
            concurrent -= float((answered["down"] <= step.end).sum())
            hang_ups = answered["down"].filter(answered["down"] > step.end).sort()
            later = [*hang_ups.head(1), *(other.start for other in steps[step.number :][:1]), end]
            plateau = (step.end, min(later)) if min(later) - step.end > 2 * SECOND else None
        load = concurrent if axis == "concurrent_calls" and given_load is None else step.load
        result.append(replace(step, concurrent_calls=concurrent, load=load, plateau=plateau))
    return result, lightest["median"] if lightest else None


def _finished(step: Step, axis: str, arrivals: pl.Series, call_length_s: float | None) -> Step:
    last = int(arrivals.search_sorted(step.end, "left")) - 1
    steady_end = arrivals[last] if step.attempts and last >= 0 else step.end
    settling = 0 if step.ramp else min(round((call_length_s or 0) * SECOND), (steady_end - step.start) // 3)
    short = axis != "burst_size" and step.seconds < JUDGED_SECONDS and step.attempts < _TELLING_ATTEMPTS
    return replace(
        step,
        steady_start=step.start + settling,
        steady_end=steady_end,
        pressure=step.load * (step.pressure or 1),
        thin=not step.ramp and (step.attempts < JUDGED_ATTEMPTS or short),
    )


def _placed(attempts: Attempts, steps: list[Step], clients: pl.DataFrame | None) -> Attempts:
    step = step_of(pl.col("offered"), steps)
    steady = (pl.col("offered") >= of_step([one.steady_start for one in steps])).fill_null(False)
    registrations = attempts.registrations
    if clients is None:
        registrations = registrations.with_columns(step=step)
    else:
        registrations = registrations.join(clients.select("client", step=step), on="client", how="left")
    return replace(
        attempts,
        calls=attempts.calls.with_columns(step=step).with_columns(steady=steady),
        registrations=registrations.with_columns(steady=steady),
    )
