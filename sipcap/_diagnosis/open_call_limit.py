"""Tells a DUT that holds a fixed number of calls from one that serves a fixed rate."""

import polars as pl

from sipcap._assess.findings import Trial
from sipcap._attempts.attempts import FAILED, REFUSED
from sipcap._load.plan import Plan
from sipcap._measures.names import Criterion
from sipcap._tuning import JUDGED_ATTEMPTS, PACING_ERROR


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
    # A rate limiter also settles at one count where calls are of one length, but overshoots it at first.
    strays = at_refusal.is_between(limit - slack, limit + slack).not_().mean()
    accepted_above = (still_open.filter(~refused) >= limit + slack).any()
    return limit if isinstance(strays, float) and strays <= PACING_ERROR and not accepted_above else None
