"""Each server of the DUT and each callee: its share of the load, its own delay and failures, and its
limit."""

from collections import defaultdict
from enum import StrEnum, auto
from typing import Any, NamedTuple

import polars as pl

from sipcap._assess.assessment import Assessment
from sipcap._assess.delays import leap_from
from sipcap._assess.findings import THE_DUTS, Finding, Judgement, Share, Trial, judge_share, worst
from sipcap._assess.verdict import Bracket, find_bracket
from sipcap._attempts.attempts import FAILED, RETRIED, SUCCEEDED
from sipcap._attempts.dut import Dut
from sipcap._attempts.statistics import Percentiles, by_groups
from sipcap._facts.codes import endpoint
from sipcap._facts.facts import Facts
from sipcap._facts.keys import with_row_of_key
from sipcap._load.plan import Plan, Step
from sipcap._measures.names import Criterion, Party
from sipcap._measures.samples import SET_UP_DELAYS
from sipcap._options import Judging
from sipcap._tuning import FEWEST_ATTEMPTS, JUDGED_ATTEMPTS, NOTICEABLE_MS, VARIED


class Role(StrEnum):
    DUT = auto()
    CALLEE = auto()


class NodeStep(NamedTuple):
    """Delays are the node's own, without its wait for the next hop."""

    step: int
    attempts: int
    failed: int
    delay_p50_ms: float | None
    delay_p95_ms: float | None
    timed: int
    over_limit: int
    leapt: int


class Node(NamedTuple):
    """The loads of its `trials` and `bracket` are its own part of the test's. `depth` counts the hops before
    it."""

    address: int
    role: Role
    depth: int
    steps: list[NodeStep]
    trials: list[Trial]
    bracket: Bracket

    @property
    def attempts(self) -> int:
        return sum(one.attempts for one in self.steps)


class Contrast(NamedTuple):
    """Two nodes that do the same job: one is slower at every load by `amount` ms, or gets `amount` times the
    load."""

    node: int
    other: int
    slower: bool
    amount: float


class Hops(NamedTuple):
    """One row for each hop that was taken, and their figures by node and step."""

    rows: pl.DataFrame
    figures: dict[tuple[int, ...], dict[str, Any]]


def measure_hops(facts: Facts, dut: Dut, plan: Plan) -> Hops | None:
    if not plan.steps:
        return None
    hops, attempts = _hops(facts, plan), plan.attempts.of(plan.kind)
    rows = with_row_of_key(
        hops.select("key", "depth", "own_ms", node="hop").collect(),
        attempts.select("key", "step", timed=SUCCEEDED & pl.col("steady")),
    ).select("step", "depth", "node", delay=pl.when("timed").then("own_ms"))
    counted = [pl.min("depth"), pl.len().alias("attempts"), pl.count("delay").alias("timed")]
    delays = Percentiles("delay", {"p50": 0.5, "p95": 0.95})
    failures = _failures(hops, attempts, dut)
    figures = by_groups(rows, ["node", "step"], [*counted, delays])
    return Hops(rows, {group: row | {"failed": failures.get(group, 0)} for group, row in figures.items()})


def find_nodes(
    facts: Facts, dut: Dut, plan: Plan, measured: Hops | None, assessment: Assessment, judging: Judging
) -> list[Node]:
    if measured is None:
        return []
    (hops, figures), criterion, delay = measured, SET_UP_DELAYS[plan.kind], pl.col("delay")
    limit, by_user = judging.limit(criterion), judging.given(criterion) is not None
    unloaded: dict[int, float] = {}
    for (node, _), row in figures.items():
        if row["timed"] >= FEWEST_ATTEMPTS:
            unloaded[node] = min(row["p50"], unloaded.get(node, row["p50"]))
    leaps = pl.LazyFrame(
        [(node, leap_from(p50, criterion)) for node, p50 in unloaded.items()],
        {"node": pl.Int64, "leap": pl.Float64},
        orient="row",
    )
    # A callee's steady delay is its script, so only a leap counts against it.
    over = (delay > limit) & pl.col("node").is_in(dut.endpoints) if limit is not None else pl.lit(False)
    counts = (
        hops.lazy()
        .filter(
            pl.col("step").is_in(
                [t.step.number for t in assessment.trials if t.judgement is not Judgement.PASSED]
            )
        )
        .join(leaps, on="node", how="left")
        .group_by("node", "step")
        .agg(over=over.sum(), leapt=((delay > pl.col("leap")) & (not by_user)).sum())
    )
    excesses = {(node, step): excess for node, step, *excess in counts.collect().rows()}
    by_node: defaultdict[int, list[NodeStep]] = defaultdict(list)
    depths: dict[int, int] = {}
    for (node, step), row in sorted(figures.items()):
        own = (row[name] for name in ("attempts", "failed", "p50", "p95", "timed"))
        by_node[node].append(NodeStep(step, *own, *excesses.get((node, step), (0, 0))))
        depths[node] = min(row["depth"], depths.get(node, row["depth"]))
    members, nodes = set(dut.endpoints), []
    for address, steps in by_node.items():
        trials = [_trial(one, assessment, criterion, judging) for one in steps]
        role = Role.DUT if address in members else Role.CALLEE
        nodes.append(Node(address, role, depths[address], steps, trials, find_bracket(trials, plan.axis)))
    return sorted(
        nodes, key=lambda one: (one.role is Role.CALLEE, one.depth, facts.endpoint_name(one.address))
    )


def _hops(facts: Facts, plan: Plan) -> pl.LazyFrame:
    own = {"hop": endpoint("dst"), "own_ms": pl.col("inside_ms"), "passed_on": pl.col("failed_beyond")}
    hops = facts.tables["legs" if plan.of_calls else "request_legs"].select(
        "key", "depth", "retried_elsewhere", **own
    )
    if plan.of_calls:
        return hops
    # Those that took one hop have no legs.
    direct = plan.attempts.of(plan.kind).lazy().join(hops, on="key", how="anti")
    direct = direct.select("key", depth=pl.lit(0, pl.UInt8), hop="server", own_ms="inside_ms")
    return pl.concat([hops, direct], how="diagonal_relaxed").collect().lazy()


def _failures(hops: pl.LazyFrame, attempts: pl.DataFrame, dut: Dut) -> dict[tuple[int, ...], int]:
    """By node and step."""
    troubled = attempts.lazy().filter(FAILED | RETRIED)
    rows = troubled.select("key", "step", "node", "failed_beyond", fails=FAILED, retried=RETRIED).collect()
    if rows.is_empty():
        return {}
    # The failure is this node's if it did not come from beyond it, and the attempt got no further.
    blamed = (
        pl.when("failed_beyond")
        .then(~pl.col("hop").is_in(dut.endpoints) & ~pl.col("passed_on").fill_null(False))
        .otherwise(pl.col("hop") == pl.col("node"))
    )
    failed = (pl.col("fails") & blamed) | (pl.col("retried") & pl.col("retried_elsewhere"))
    counts = hops.join(rows.lazy(), on="key").filter(failed).group_by("hop", "step").len().collect()
    return {(node, step): count for node, step, count in counts.rows()}


def _trial(one: NodeStep, assessment: Assessment, criterion: Criterion, judging: Judging) -> Trial:
    whole = assessment.trials[one.step - 1]
    part = one.attempts / max(assessment.measures.counts[one.step].attempts, 1)
    step: Step = whole.step._replace(load=whole.step.load * part, offered_load=whole.step.offered_load * part)
    shares = [
        (criterion, Share(one.over_limit, one.timed, 0.05)),
        (criterion, Share(one.leapt, one.timed, 0.5)),
    ]
    if (limit := judging.limit(Criterion.FAILURES)) is not None:
        shares.append((Criterion.FAILURES, Share(one.failed, one.attempts, limit / 100)))
    findings = tuple(
        Finding(name, judge_share(share), party=Party.DUT, share=share) for name, share in shares
    )
    judgement = worst([finding.judgement for finding in findings])
    if whole.judgement is Judgement.PASSED:
        return Trial(step, Judgement.PASSED)
    if one.attempts < FEWEST_ATTEMPTS or (whole.doubt and judgement is not Judgement.PASSED):
        return Trial(step, whole.judgement if whole.doubt else Judgement.NOT_JUDGED, doubt=whole.doubt)
    return Trial(step, judgement, findings)


def with_the_duts_limit(
    nodes: list[Node], blamed: int | None, assessment: Assessment, plan: Plan
) -> list[Node]:
    """The node that the verdict names also failed the steps that fail by what is not measured for each node,
    such as media and hang-ups."""
    results = []
    for node in nodes:
        if node.address == blamed:
            wholes = [assessment.trials[trial.step.number - 1] for trial in node.trials]
            trials = [
                whole._replace(step=own.step) if whole.party in THE_DUTS else own
                for whole, own in zip(wholes, node.trials, strict=True)
            ]
            node = node._replace(trials=trials, bracket=find_bracket(trials, plan.axis))
        results.append(node)
    return results


def find_contrasts(nodes: list[Node], assessment: Assessment) -> list[Contrast]:
    """Among the nodes of one role and depth, in the steps that passed."""
    passed = {trial.step.number for trial in assessment.trials if trial.judgement is Judgement.PASSED}
    groups: defaultdict[tuple[Role, int], dict[int, dict[int, NodeStep]]] = defaultdict(dict)
    for node in nodes:
        if sum(one.attempts for one in node.steps if one.step in passed) >= 2 * JUDGED_ATTEMPTS:
            groups[node.role, node.depth][node.address] = {
                one.step: one for one in node.steps if one.step in passed
            }
    contrasts = []
    for peers in (peers for peers in groups.values() if len(peers) > 1):
        medians = {
            node: {n: one.delay_p50_ms for n, one in steps.items() if one.delay_p50_ms is not None}
            for node, steps in peers.items()
        }
        quickest, *_, slowest = sorted(peers, key=lambda node: min(medians[node].values(), default=0))
        lags = [
            delay - medians[quickest][n] for n, delay in medians[slowest].items() if n in medians[quickest]
        ]
        if lags and min(lags) > NOTICEABLE_MS:
            contrasts.append(Contrast(slowest, quickest, True, sorted(lags)[len(lags) // 2]))
        counts = {node: sum(one.attempts for one in steps.values()) for node, steps in peers.items()}
        idlest, *_, busiest = sorted(counts, key=lambda node: counts[node])
        if (
            judge_share(Share(counts[busiest], counts[busiest] + counts[idlest], VARIED / (1 + VARIED)))
            is Judgement.FAILED
        ):
            contrasts.append(Contrast(busiest, idlest, False, counts[busiest] / counts[idlest]))
    return contrasts
