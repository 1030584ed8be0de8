"""Tells a DUT that holds a fixed number of calls from one that serves a fixed rate."""

import polars as pl

from sipcap._assess.findings import Criterion, Trial
from sipcap._attempts.attempts import FAILED, REFUSED
from sipcap._load.plan import Plan
from sipcap._tuning import JUDGED_ATTEMPTS, NEARLY_ALL, PACING_ERROR


def find_open_call_limit(plan: Plan, broke: Trial | None) -> int | None:
    """The number of open calls at which the DUT refuses, if it always refuses there and never accepts
    above."""
    if (
        not plan.of_calls
        or not broke
        or not any(one.criterion is Criterion.FAILURES for one in broke.failures)
    ):
        return None
    turned_away = (FAILED | REFUSED) & pl.col("final_status").is_not_null() & ~pl.col("failed_beyond")
    load = plan.load.select("start", "closed", refused=turned_away).sort("start").collect()
    refused, accepted = load["refused"], load.filter(~pl.col("refused"))
    begun = accepted["start"].search_sorted(load["start"], "left").cast(pl.Int64)
    still_open = begun - accepted["closed"].drop_nulls().sort().search_sorted(load["start"], "right")
    at_refusal = still_open.filter(refused)
    limit = int(at_refusal.quantile(1 / 2) or 0)
    if min(len(at_refusal), limit) < JUDGED_ATTEMPTS:
        return None
    slack = 1 + PACING_ERROR * limit / 2
    steady = at_refusal.is_between(limit - slack, limit + slack).sum() >= NEARLY_ALL * len(at_refusal)
    # A rate limiter also refuses at a steady count where calls are of one length, but it lets calls through
    # evenly. A full table refuses all until a wave of calls ends, and then accepts several.
    changes = refused.rle()[1:-1].struct.unnest()
    in_waves = all((changes.filter(value=side)["len"].median() or 0) > 1 for side in (True, False))  # type: ignore[operator]
    return limit if steady and in_waves and not (still_open.filter(~refused) > limit + slack).any() else None
