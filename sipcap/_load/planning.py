"""Chooses the kind of attempt and the axis, and gives each attempt its step."""

from dataclasses import replace
from itertools import pairwise

import polars as pl

from sipcap._attempts.attempts import SUCCEEDED, Attempts, Kind, offered_load
from sipcap._attempts.dut import Dut
from sipcap._facts.codes import SECOND
from sipcap._facts.facts import Facts
from sipcap._load import background, bursts
from sipcap._load.concurrency import with_concurrency
from sipcap._load.detection import Detected, detect_steps
from sipcap._load.plan import Axis, Plan, Step, Workload, of_step, step_of
from sipcap._options import Judging
from sipcap._tuning import (
    FEWEST_ATTEMPTS,
    JUDGED_ATTEMPTS,
    LARGE_TRIAL,
    PACING_ERROR,
    RELAYED_SHARE,
    SHORTEST_STEP_S,
)
from sipcap.errors import SipcapError

RATE_AXES = {
    Kind.CALLS: Axis.CPS,
    Kind.REGISTRATIONS: Axis.REGISTRATIONS_PER_S,
    Kind.REQUESTS: Axis.REQUESTS_PER_S,
}
_KINDS = {axis: kind for kind, axis in RATE_AXES.items()} | {Axis.BURST_SIZE: Kind.REGISTRATIONS}


def find_plan(facts: Facts, dut: Dut, attempts: Attempts, streams: pl.DataFrame, judging: Judging) -> Plan:
    given = None if judging.axis == "auto" else Axis(judging.axis)
    kind, load, found = _tested_load(facts, dut, attempts, given)
    axis = given or found.axis or _usual_axis(kind, attempts, streams)
    clients = bursts.first_attempts(attempts.registrations) if axis is Axis.BURST_SIZE else None
    steps = found.steps
    if judging.steps is not None:
        steps = _given_steps(judging, (load if clients is None else clients)["offered"].sort(), axis, facts)
    counts_users = found.closed_loop and judging.steps is None and axis is Axis.CONCURRENT_CALLS
    loads = [step.load if counts_users or clients is not None else step.rate for step in steps]
    call_length_s = None
    if kind is Kind.CALLS and steps:
        stepped = found.axis is not None and not found.closed_loop
        steps, ringing, call_length_s = with_concurrency(steps, attempts.calls, stepped, facts.last_time)
        if axis is not Axis.CPS and not counts_users:
            loads = ringing if axis is Axis.RINGING_CALLS else [step.concurrent_calls or 0 for step in steps]
    if judging.steps is not None:
        loads = [load if row[2] is None else row[2] for load, row in zip(loads, judging.steps, strict=True)]
    steps = [_finished(step, load, axis) for step, load in zip(steps, loads, strict=True)]
    steps[1:] = [_after_a_higher_load(*pair) for pair in pairwise(steps)]
    if judging.steps is None and all(step.too_small for step in steps):
        steps = []
    placed = _placed(attempts, kind, load, steps, clients)
    workload = Workload.CLOSED if found.closed_loop else Workload.OPEN
    return Plan(kind, axis, workload, steps, placed, offered_load(placed, kind), call_length_s, counts_users)


def _tested_load(
    facts: Facts, dut: Dut, attempts: Attempts, axis: Axis | None
) -> tuple[Kind, pl.DataFrame, Detected]:
    """The first kind whose load varied, or else the first that has any."""
    asked = _KINDS.get(axis or Axis.CPS, Kind.CALLS)
    loads = background.candidates(attempts, asked if axis else None, facts.totals["methods"])
    if axis and not loads and any(attempts.of(kind).height for kind in Kind):
        raise SipcapError(f"--axis {axis}: no {asked} reach the DUT in {facts.names[0]}. Leave --axis out.")
    if not loads:
        return asked, offered_load(attempts, asked).collect(), Detected([])
    hosts = set(dut.hosts)
    closed = sorted({second for second, host, _ in facts.totals["closed_windows"] if host in hosts})
    tried = []
    for kind, load in loads.items():
        found = _storms(attempts.registrations, load, axis) if kind is Kind.REGISTRATIONS else None
        calls = attempts.calls if kind is Kind.CALLS else None
        if (found := found or detect_steps(load, calls, closed, facts.timeout_ns)).varied:
            return kind, load, found
        tried.append((kind, load, found))
    return max(tried, key=lambda one: any(not _too_small(step) for step in one[2].steps))


def _usual_axis(kind: Kind, attempts: Attempts, streams: pl.DataFrame) -> Axis:
    relayed = streams.filter("passes_dut")["key"].drop_nulls().n_unique()
    if kind is Kind.CALLS and relayed > RELAYED_SHARE * attempts.calls.select(SUCCEEDED.sum()).item():
        return Axis.CONCURRENT_CALLS
    return Axis.CONNECTIONS_PER_S if kind is Kind.REQUESTS and attempts.only_connections else RATE_AXES[kind]


def _storms(registrations: pl.DataFrame, load: pl.DataFrame, axis: Axis | None) -> Detected | None:
    clients = bursts.first_attempts(registrations.join(load, on="key", how="semi"))
    offered = clients["offered"]
    times = (offered - offered[0]) / SECOND
    if not (axis is Axis.BURST_SIZE if axis else bursts.come_in_bursts(times, 1 - len(times) / load.height)):
        return None
    steps = []
    for number, (storm, size) in enumerate(bursts.find_storms(times, clients["user"]), 1):
        start, last = offered[storm[0]], offered[storm[-1]]
        end = last + max((last - start) // (len(storm) - 1), 1000)
        rate = len(storm) * SECOND / (end - start)
        steps.append(Step(number, start, end, len(storm), rate, size, size, start, start, last))
    return Detected(steps, varied=len({step.load for step in steps}) > 1, axis=Axis.BURST_SIZE)


def _given_steps(judging: Judging, arrivals: pl.Series, axis: Axis, facts: Facts) -> list[Step]:
    steps = []
    for number, (start_s, end_s, _) in enumerate(judging.steps or [], 1):
        # Seconds since 1970 as a float are good to a microsecond at best.
        start, end = round(start_s * 1e6) * 1000 - 500, round(end_s * 1e6) * 1000 - 500
        first, stop = int(arrivals.search_sorted(start, "left")), int(arrivals.search_sorted(end, "left"))
        count, last = stop - first, arrivals[stop - 1] if stop > first else end
        spanned = last - arrivals[first] if count >= FEWEST_ATTEMPTS else 0
        rate = SECOND * ((count - 1) / spanned if spanned else count / (end - start))
        load = float(count) if axis is Axis.BURST_SIZE else rate
        steps.append(Step(number, start, end, count, rate, load, load, start, start, last))
    if len(arrivals) and not any(step.attempts for step in steps):
        seconds = (facts.last_time - facts.first_time) / SECOND
        raise SipcapError(
            f"{judging.steps_file}: no attempt began in any of its steps. The capture lasts {seconds:.0f} s; "
            "give seconds from its first packet, or ISO 8601 times with their zone."
        )
    return steps


def _too_small(step: Step) -> bool:
    return step.attempts < JUDGED_ATTEMPTS or (step.seconds < SHORTEST_STEP_S and step.attempts < LARGE_TRIAL)


def _finished(step: Step, load: float, axis: Axis) -> Step:
    """Open calls build up for one call length, so delays count from then on: from a third in at the
    latest."""
    settling = min(round((step.call_length_s or 0) * SECOND), (step.steady_end - step.start) // 3)
    small = step.attempts < JUDGED_ATTEMPTS if axis is Axis.BURST_SIZE else _too_small(step)
    return step._replace(
        load=float(load),
        offered_load=load * (step.offered_load / step.load if step.load else 1),
        steady_start=max(step.start + settling * (not step.ramp), step.sure_start),
        too_small=small and not step.ramp,
    )


def _after_a_higher_load(before: Step, step: Step) -> Step:
    """Its calls fill the DUT's tables for one call length more. Half of the step counts in any case."""
    if step.ramp or before.offered_load <= (1 + PACING_ERROR) * step.offered_load:
        return step
    ended = min(before.end + round((before.call_length_s or 0) * SECOND), (step.start + step.steady_end) // 2)
    return step._replace(sure_start=max(step.sure_start, ended))


def _placed(
    attempts: Attempts, kind: Kind, load: pl.DataFrame, steps: list[Step], clients: pl.DataFrame | None
) -> Attempts:
    """Background attempts of the tested kind are in no step. A storm's clients keep theirs when they
    refresh."""
    offered, step = pl.col("offered"), step_of(pl.col("offered"), steps)
    steady = offered >= of_step(one.steady_start for one in steps)
    if clients is None:
        steady &= offered <= of_step(one.steady_end for one in steps)
    frames = []
    for own in Kind:
        rows, place = attempts.of(own), step
        if own is kind and load["key"].count() < rows["offered"].count():
            place = pl.when(pl.col("key").is_in(load["key"].implode())).then(step)
        if own is kind and clients is not None:
            rows = rows.join(clients.select("client", step=place), on="client", how="left")
        else:
            rows = rows.with_columns(step=place)
        frames.append(rows.with_columns(steady=steady.fill_null(False)))
    connections = attempts.failed_connections.with_columns(step=step).with_columns(steady=steady)
    calls, registrations, requests = frames
    return replace(
        attempts, calls=calls, registrations=registrations, requests=requests, failed_connections=connections
    )
