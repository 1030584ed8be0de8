"""How many of a step's set-ups and hang-ups ended in each way."""

from collections import Counter
from typing import NamedTuple

import polars as pl

from sipcap._facts.codes import Fault, fault_is
from sipcap._measures.names import Party

# Rate limiters answer with these. Other refusals speak of the user, who is busy or unknown.
SHEDDING_STATUSES = (403, 429, 480, 603)
_NO_REFUSALS: Counter[int] = Counter()


class Counts(NamedTuple):
    """Of a step's set-ups and hang-ups. `beyond` is the callee's part."""

    attempts: int = 0
    succeeded: int = 0
    incomplete: int = 0
    overdue: int = 0
    failed: int = 0
    failed_beyond: int = 0
    failed_hang_ups: int = 0
    # Parts of `failed`: by a transport error, by a node that the attempt then left, and after the answer.
    unreachable: int = 0
    retried: int = 0
    dropped: int = 0
    acks_lost: int = 0
    failed_in_call: int = 0
    # By the far end, which may be its script.
    hung_up_early: int = 0
    timed_out: int = 0
    timed_out_beyond: int = 0
    # Timeouts whose answer the capture may have lost.
    unrepeated: int = 0
    # No part of `failed`: timeouts that the capture's loss could explain, but hardly does.
    maybe_failed: int = 0
    refused: int = 0
    refused_beyond: int = 0
    refused_hang_ups: int = 0
    # The DUT's refusals, by status.
    own_refusals: Counter[int] = _NO_REFUSALS
    finals_missed: int = 0
    retransmissions: int = 0
    needless_retransmissions: int = 0
    commonest_error: int | None = None
    commonest_refusal: int | None = None
    commonest_refusal_beyond: int | None = None
    # When the last of them was answered or given up.
    settled: int | None = None

    @property
    def decided(self) -> int:
        return self.attempts - self.incomplete - self.finals_missed

    @property
    def failed_after_answer(self) -> int:
        return self.dropped + self.acks_lost + self.failed_in_call

    @property
    def failed_set_ups(self) -> int:
        return self.failed - self.failed_hang_ups - self.failed_after_answer

    @property
    def maybe_shed(self) -> int:
        return sum(self.own_refusals[status] for status in SHEDDING_STATUSES)

    def less(self, part: "Counts") -> "Counts":
        sums = (name for name in self._fields if self._field_defaults[name] in (0, _NO_REFUSALS))
        return self._replace(**{name: getattr(self, name) - getattr(part, name) for name in sums})

    def refused_by(self, party: Party) -> int:
        return self.refused_beyond if party is Party.CALLEE else self.refused - self.refused_beyond


def _commonest_status(among: pl.Expr) -> pl.Expr:
    return pl.col("status").filter(among).drop_nulls().mode().min()


def count_outcomes(outcomes: pl.LazyFrame) -> dict[int, Counts]:
    set_up, beyond, failed = ~pl.col("hang_up"), pl.col("failed_beyond"), pl.col("failed")
    timed_out, refused = pl.col("timed_out") & set_up, pl.col("refused")
    flags = [
        "incomplete",
        "overdue",
        "failed",
        "refused",
        "unreachable",
        "retried",
        "unrepeated",
        "maybe_failed",
    ]
    of_all = outcomes.group_by("step").agg(
        (pl.col("retransmissions", "needless_retransmissions").cast(pl.Int64) * set_up).sum(),
        pl.max("settled"),
        attempts=set_up.sum(),
        succeeded=(pl.col("succeeded") & set_up).sum(),
    )
    # Most rows add to none of these.
    troubled = outcomes.filter(
        pl.any_horizontal(*flags, "timed_out", "final_missed", pl.col("fault").is_not_null())
    )
    of_trouble = troubled.group_by("step").agg(
        pl.col(flags).sum(),
        failed_beyond=(failed & beyond).sum(),
        failed_hang_ups=(failed & ~set_up & pl.col("fault").is_null()).sum(),
        dropped=(failed & fault_is(Fault.HUNG_UP)).sum(),
        acks_lost=fault_is(Fault.ACK_LOST).sum(),
        failed_in_call=fault_is(Fault.REQUEST_FAILED).sum(),
        hung_up_early=(~failed & fault_is(Fault.HUNG_UP)).sum(),
        timed_out=timed_out.sum(),
        timed_out_beyond=(timed_out & beyond).sum(),
        refused_beyond=(refused & beyond).sum(),
        refused_hang_ups=(refused & ~set_up).sum(),
        statuses=pl.col("status").filter(refused & ~beyond).drop_nulls(),
        finals_missed=pl.sum("final_missed"),
        commonest_error=_commonest_status(failed & set_up),
        commonest_refusal=_commonest_status(refused & ~beyond),
        commonest_refusal_beyond=_commonest_status(refused & beyond),
    )
    totals, trouble = (
        {row.pop("step"): row for row in rows.to_dicts()} for rows in pl.collect_all([of_all, of_trouble])
    )
    for row in trouble.values():
        row["own_refusals"] = Counter(row.pop("statuses"))
    return {step: Counts(**row, **trouble.get(step, {})) for step, row in totals.items()}
