"""Chooses whole calls, registrations and other attempts for `sipcap extract`."""

from dataclasses import dataclass, field

import polars as pl

from sipcap._attempts.attempts import Kind
from sipcap._facts.codes import SECOND
from sipcap._options import parse_endpoint
from sipcap._present.failures import counted
from sipcap._results.result import Result
from sipcap.errors import SipcapError


@dataclass(frozen=True)
class Wanted:
    """An attempt must meet all that is given; of `calls` and `frames`, any one. Times are nanoseconds."""

    step: int | None = None
    start: int | None = None
    end: int | None = None
    failed: bool = False
    node: str | None = None
    calls: list[str] = field(default_factory=list)
    frames: list[int] = field(default_factory=list)


def cited_frames(result: Result) -> dict[int, str]:
    """What the verdict says about each frame that it names."""
    summary, comments = result.summary, dict[int, list[str]]()
    for one in summary["verdict"]["evidence"]:
        comments.setdefault(one["frame"], []).append(f"{one['what']}.")
    for one in (one for one in summary["failures"] if one["first_frame"]):
        comments.setdefault(one["first_frame"], []).append(
            f"First of {counted(one)} that failed in step {one['step']}. {one['what']}"
        )
    return {
        frame: f"sipcap, frame {frame} of the capture: {' '.join(said)}" for frame, said in comments.items()
    }


def choose(result: Result, wanted: Wanted) -> pl.DataFrame:
    """The `key` of each attempt, with its `opener`. Those that the verdict cites come first, then the
    earliest."""
    facts, kinds = result.facts, []
    # An earlier REGISTER by the same user is the call's only where the analysis took it to be.
    opens = result.scan("calls").select(pl.col("rrd_ms").count() * 2 > pl.len()).collect().item()
    for kind in Kind:
        public = result.scan(kind).select("call_id", "step", "failed", pl.col("frame").cast(pl.UInt64))
        opener = (
            pl.when(pl.col("register_shares_call_id") | opens).then("register_key")
            if kind is Kind.CALLS
            else pl.lit(None, pl.UInt32)
        )
        own = facts.tables[kind].select("key", "call_id", "frame", "start", opener=opener)
        kinds.append(own.join(public, on=["call_id", "frame"]))
    attempts, messages, key = pl.concat(kinds), facts.tables["messages"], pl.col("key")
    conditions = [pl.lit(True)]
    if wanted.step is not None:
        if not 1 <= wanted.step <= len(result.summary["steps"]):
            raise SipcapError(
                f"--step {wanted.step}: {facts.names[0]} has {len(result.summary['steps'])} steps."
            )
        in_step = pl.col("step") == wanted.step
        # A BYE fails in the step in which it is sent, which may be after its call's.
        conditions.append(in_step | (key.is_in(_hung_up_in(result, wanted.step)) & wanted.failed))
    conditions += [pl.col("start") >= wanted.start] if wanted.start is not None else []
    conditions += [pl.col("start") < wanted.end] if wanted.end is not None else []
    conditions += [pl.col("failed")] if wanted.failed else []
    if wanted.node is not None:
        conditions.append(key.is_in(_keys(messages, _involves(wanted.node, result))))
    if wanted.calls or wanted.frames:
        named = [(f"--call {one}", _keys(messages, pl.col("call_id") == one)) for one in wanted.calls]
        named += [(f"--frame {frame}", _owners(result, [frame])) for frame in wanted.frames]
        if missing := [option for option, keys in named if not keys.list.len().item()]:
            raise SipcapError(
                f"{missing[0]}: is part of no call, registration or other request in {facts.names[0]}."
            )
        conditions.append(pl.any_horizontal(key.is_in(keys) for _, keys in named))
    cited = key.is_in(_owners(result, list(cited_frames(result))))
    chosen = (
        attempts.filter(pl.all_horizontal(conditions))
        .sort(~cited, "start", "key")
        .select("key", "opener")
        .collect()
    )
    return chosen.filter(~key.is_in(chosen["opener"].drop_nulls().implode())).unique(
        "key", maintain_order=True
    )


def _keys(rows: pl.LazyFrame, condition: pl.Expr) -> pl.Series:
    return rows.filter(condition).select(pl.col("key").drop_nulls().unique()).collect().to_series().implode()


def _owners(result: Result, frames: list[int]) -> pl.Series:
    """Of SIP messages. An RTP packet is known only as the first or last of its stream."""
    tables = result.facts.tables
    ends = [
        tables["messages"].select("key", "frame", other="first_frame"),
        tables["streams"].select("key", "frame", other="last_frame"),
    ]
    return _keys(pl.concat(ends), pl.any_horizontal(pl.col("frame", "other").is_in(frames)))


def _hung_up_in(result: Result, number: int) -> pl.Series:
    step = result.summary["steps"][number - 1]
    during = pl.col("start").is_between(round(step["start"] * SECOND), round(step["end"] * SECOND))
    is_bye = pl.col("method") == result.facts.totals["methods"].index("BYE")
    return _keys(result.facts.tables["transactions"], is_bye & during)


def _involves(node: str, result: Result) -> pl.Expr:
    address, port = parse_endpoint(node, "--node")
    hosts = result.facts.totals["hosts"]
    if address not in hosts:
        raise SipcapError(f"--node {node}: this address is not in {result.facts.names[0]}.")
    return pl.any_horizontal(
        (pl.col(side) == hosts.index(address))
        & (pl.lit(True) if port is None else pl.col(f"{side}_port") == port)
        for side in ("src", "dst")
    )
