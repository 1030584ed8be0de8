"""The verdict in words: what held, what gave out first, whose fault it was, and what to test next."""

import math
from typing import Any

import polars as pl

from sipcap._attempts.attempts import FAILED
from sipcap._attempts.dut import Dut
from sipcap._attempts.media import loss_pct
from sipcap._facts.codes import SECOND
from sipcap._facts.facts import Facts
from sipcap._load.steps import Plan
from sipcap._present import words
from sipcap._verdict.capacity import Verdict
from sipcap._verdict.measures import Measures
from sipcap._verdict.rfc7502 import failure_bound_pct

# Three timeouts' worth, so that a backlog has time to turn into failures.
ADVISED_STEP_S = 90
# A bracket this narrow is as good as a generator's pacing.
_CLOSE_BRACKET = 1.03
_MEDIA = {"loss", "max_delta", "jitter"}


def tell(
    facts: Facts, dut: Dut, plan: Plan, streams: pl.DataFrame, measures: list[Measures], verdict: Verdict
) -> dict[str, Any]:
    loads = _next_loads(verdict)
    seconds = max(ADVISED_STEP_S, 10 * math.ceil(0.3 * (plan.call_length_s or 0)))
    length = "" if plan.axis == "burst_size" else f", at least {seconds} s each"
    evidence = _evidence(facts, plan, verdict.broke) if verdict.broke else []
    return {
        "headline": _headline(plan, measures, verdict),
        "first_to_go": _first_to_go(measures, verdict),
        "fault": _fault(plan, verdict, evidence),
        "evidence": evidence,
        "notes": _notes(facts, dut, plan, verdict),
        "next_loads": loads,
        "next_test": f"{words.listed([words.load(x) for x in loads])} {words.UNITS[plan.axis]}{length}."
        if loads
        else None,
        "worst_call": _worst_call(facts, plan, streams, verdict),
    }


def _headline(plan: Plan, measures: list[Measures], verdict: Verdict) -> str:
    unit = words.UNITS[plan.axis] + (" in one burst" if plan.axis == "burst_size" else "")
    held, broke = (one and words.load(one.step.load) for one in (verdict.held, verdict.broke))
    if verdict.status == "no_load":
        return "No load test here: too few attempts at any one rate. The figures for each call still stand."
    if verdict.status == "below_first_step":
        return f"Gave out at {broke} {unit}, the lowest load judged. Its capacity is below that."
    if verdict.status == "found" and verdict.held and verdict.broke:
        low, high = verdict.held.step, verdict.broke.step
        between = any(low.pressure * 1.01 < one.step.pressure < high.pressure / 1.01 for one in measures)
        if high.ramp:
            ending = " The load was a ramp, which flatters: confirm it with steps."
        elif high.held_by:
            ending = " That is the rate on the wire; more was offered and held back."
        else:
            ending = "" if between else " Nothing between them was tested."
        return f"Held {held} {unit}. Gave out at {broke}.{ending}"
    at = f" at {broke}" if broke else ""
    ending = {
        "callee": f"The callee gave out{at}, not the DUT.",
        "generator": f"The generator gave out{at}; the DUT's limit was not reached.",
    }.get(verdict.attributed_to or "", "No limit was reached.")
    if verdict.attributed_to is None and any(
        verdict.passed[one.step.number] is None for one in measures[-1:]
    ):
        ending = "No limit was reached in the steps that could be judged."
    return (
        f"Held at least {held} {unit}. {ending}"
        if held
        else f"The capture cannot tell the capacity. {ending}"
    )


def _first_to_go(measures: list[Measures], verdict: Verdict) -> str | None:
    if verdict.broke is None:
        return None
    reasons = [limit.finding.reason for limit in verdict.limited_by if limit.finding]
    text = f"At {words.load(verdict.broke.step.load)}, {'; '.join(reasons[:3])}."
    timing_out = [one.step for one in measures if one.load.get("timed_out")]
    first = min(timing_out, key=lambda step: step.pressure, default=None)
    if first and first.pressure > verdict.broke.step.pressure:
        text += f" Timeouts began at {words.load(first.load)}."
    return text


def _fault(plan: Plan, verdict: Verdict, evidence: list[dict[str, Any]]) -> str | None:
    party, broke = verdict.attributed_to, verdict.broke
    if party is None:
        return None
    if broke is None:
        if verdict.needless:
            where = words.steps(verdict.needless)
            return f"The generator's. In {where} it resent requests that had been answered."
        return "The generator's. It stopped at a fixed number of open calls, while the DUT stayed quick."
    sentences = [f"The {words.PARTIES[party]}'s."] if party in words.PARTIES else []
    if party == "unknown":
        sentences = ["The capture shows one side only, so it cannot tell the DUT from what is behind it."]
    criteria = [limit.criterion for limit in verdict.limited_by]
    figure = broke.figures.get("srd" if plan.of_calls else "rrd")
    if figure and "dut" in figure.parts and {"srd", "rrd"} & set(criteria):
        shares = [
            f"{words.delay(spread.p95)} {'inside' if name == 'dut' else 'at'} the {words.PARTIES[name]}"
            for name, spread in figure.parts.items()
            if spread.p95 > 0
        ]
        sentences.append(f"Time spent (p95): {', '.join(shares)}.")
    failed = next((one.finding.shares for one in verdict.limited_by if one.finding), None)
    if failed and party in ("dut", "callee") and plan.of_calls:
        sentences.append(f"{failed['dut']:,} failed in the DUT and {failed['callee']:,} at the callee.")
    sent = broke.sent
    if sent and _MEDIA & set(criteria):
        transit = (
            f"; the rest took {words.delay(sent['transit_ms'])} to cross it" if sent["transit_ms"] else ""
        )
        sentences.append(
            f"In the steady part, {max(sent['added_lost'], 0):,} RTP packets went into the DUT and never "
            f"came out{transit}."
        )
    return " ".join(sentences + [f"{item['what']} (frame {item['frame']})." for item in evidence])


def _evidence(facts: Facts, plan: Plan, broke: Measures) -> list[dict[str, Any]]:
    """Frames in the first failing step that a vendor can open."""
    step, items = broke.step, []

    def in_step(table: str, attempts: pl.DataFrame, wanted: pl.Expr, *columns: str) -> pl.LazyFrame:
        keys = attempts.lazy().filter((pl.col("step") == step.number) & wanted).select("key")
        return facts.tables[table].select("key", *columns).join(keys, on="key", how="semi")

    tables = [("calls", plan.attempts.calls), ("registrations", plan.attempts.registrations)]
    resent = ("first_retransmission", "first_retransmission_frame")
    first = pl.concat(in_step(*table, pl.col("retransmissions") > 0, *resent) for table in tables)
    for _, time, frame in first.drop_nulls().bottom_k(1, by=resent[1]).collect().rows():
        items.append(
            {"what": f"Resends began {(time - step.start) / SECOND:.1f} s into the step", "frame": frame}
        )
    failed = pl.concat(in_step(*table, FAILED, "start", "frame") for table in tables)
    if broke.load.get("failed"):
        for _, time, frame in failed.bottom_k(1, by="frame").collect().rows():
            items.append(
                {"what": f"Failures began {(time - step.start) / SECOND:.1f} s into the step", "frame": frame}
            )
    lost = {
        "lost_ringing": ("of the callee's ringing responses", pl.col("swallowed").is_between(100, 199)),
        "lost_finals": ("of the callee's final responses", pl.col("swallowed") >= 200),
        "lost_requests": ("INVITEs", pl.col("swallowed") == 0),
    }
    for name, (what, wanted) in lost.items():
        if broke.calls.get(name) and not plan.attempts.one_sided:
            frames = in_step("legs", plan.attempts.calls, wanted, "swallowed_frame")
            frame = frames.select(pl.min("swallowed_frame")).collect().item()
            items.append(
                {"what": f"{broke.calls[name]:,} {what} went into the DUT and never came out", "frame": frame}
            )
    return items


def _notes(facts: Facts, dut: Dut, plan: Plan, verdict: Verdict) -> list[str]:
    """What bears on trust and is no warning."""
    notes = []
    clean, unit = verdict.zero_failure, words.UNITS[plan.axis]
    if clean:
        load, attempts = words.load(clean.step.load), clean.load["attempts"]
        if verdict.passed[clean.step.number] is False:
            reason = next(
                f.reason
                for found in verdict.findings.values()
                if (f := found.get(clean.step.number)) and f.passed is False
            )
            rate = clean.goodput
            behind = (
                plan.axis != "burst_size"
                and rate < 0.9 * clean.step.rate
                and clean.step.number in verdict.climbing
            )
            goodput = f", and only {words.load(rate)} a second succeeded while the load ran" if behind else ""
            notes.append(
                f"RFC 7502's zero-failure load is {load} {unit}, but it is no capacity: {reason}{goodput}."
            )
        else:
            notes.append(
                f"Zero failures up to {load} {unit} (RFC 7502). None in {attempts:,} attempts shows that "
                f"under {words.percent(failure_bound_pct(attempts))} fail, with 95% confidence."
            )
    storm = next(
        (limit for limit in verdict.limits if limit.criterion == "burst_timeouts" and limit.held), None
    )
    if storm and storm.held:
        least = "" if storm.broke else "at least "
        notes.append(
            f"By the 2/15 timeout rule for storms alone, it held {least}{words.load(storm.held.step.load)} "
            "clients."
        )
    steady = {f.reason for found in verdict.findings.values() for f in found.values() if f.passed and f.party}
    notes += [f"{reason[0].upper()}{reason[1:]}, which is no fault." for reason in sorted(steady)]
    if plan.steps and dut.endpoints and plan.of_calls:
        notes.append(
            "Only the caller's side of the DUT was seen."
            if plan.attempts.one_sided
            else "Both sides of the DUT were seen."
        )
    if plan.steps and not facts.totals["drops"]:
        drops = "The file does not record" if facts.totals["drops"] is None else "The file records no"
        notes.append(f"{drops} capture drops.")
    return notes


def _next_loads(verdict: Verdict) -> list[float]:
    held, broke = (one and one.step.load for one in (verdict.held, verdict.broke))
    if verdict.status == "below_first_step" and broke:
        return sorted({_round(broke * share) for share in (0.125, 0.25, 0.5, 0.75)})
    if not held:
        return []
    if verdict.status == "not_reached":
        return [] if verdict.attributed_to else [_round(held * factor) for factor in (1.25, 1.5, 2, 3)]
    if verdict.broke and verdict.broke.step.ramp:
        return sorted({_round(held * share) for share in (0.7, 0.8, 0.9, 1.0)})
    if not broke or broke < held * _CLOSE_BRACKET:
        return []
    exponent = 10 ** math.floor(math.log10((broke - held) / 6))
    stride = next(size * exponent for size in (1, 2, 5, 10) if size * exponent >= (broke - held) / 6.5)
    multiples = range(math.ceil(held * 1.01 / stride), math.floor(broke * 0.99 / stride) + 1)
    return [round(float(multiple * stride), 3) for multiple in multiples]


def _round(load: float) -> float:
    return float(f"{load:.2g}")


def _worst_call(facts: Facts, plan: Plan, streams: pl.DataFrame, verdict: Verdict) -> dict[str, Any] | None:
    """The slowest; or where media gave out, the one with the worst stream."""
    calls = plan.attempts.calls.select("key", "step", "srd_ms")
    worst = calls.drop_nulls("srd_ms").top_k(1, by=["srd_ms", "key"])
    if any(limit.criterion in _MEDIA for limit in verdict.limited_by):
        by = [loss_pct(), pl.col("max_delta_ms"), pl.col("key")]
        worst = calls.join(streams.drop_nulls("key").top_k(1, by=by), on="key", how="semi")
    for key, step, srd_ms in worst.rows():
        call_id = facts.tables["calls"].filter(pl.col("key") == key).select("call_id").collect().item()
        return {"call_id": call_id, "step": step, "srd_ms": srd_ms}
    return None
