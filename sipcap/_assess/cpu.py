"""The DUT's host's CPU, which is a limit only if it follows the load up to its ceiling."""

from collections.abc import Iterator
from itertools import pairwise, takewhile

from sipcap._assess.findings import Cause, Finding, Judgement
from sipcap._load.plan import Step
from sipcap._measures.names import Criterion, Party
from sipcap._measures.usage import Usage
from sipcap._tuning import CLEARLY_MORE, MINOR_SHARE, NEARLY_ALL, PACING_ERROR


def judge_cpu(
    steps: list[Step], usage: dict[int, Usage], limit: float | None
) -> Iterator[tuple[int, Finding]]:
    """`steps` are in order of load. The first at the ceiling still holds; those above it do not."""
    known = [(step, cpu) for step in steps if (cpu := usage.get(step.number, Usage()).cpu_pct) is not None]
    if not known:
        return
    # Only an unbroken run of busy steps up to the highest load counts: not a spike, or a cold start.
    floor = NEARLY_ALL * (known[-1][1] if limit is None else limit)
    busy = list(takewhile(lambda pair: pair[1] >= floor, reversed(known)))[::-1] or known[-1:]
    ceiling = max(cpu for _, cpu in busy) * (1 - CLEARLY_MORE * PACING_ERROR) if limit is None else limit
    first, cpu = next((pair for pair in busy if pair[1] >= ceiling), known[-1])
    rising = [(step.offered_load, use) for step, use in known[: known.index((first, cpu)) + 1]]
    is_limit = limit is not None or _follows_load(rising, known[-1][0].offered_load)
    for step, _ in known:
        over = is_limit and step.offered_load > (1 + PACING_ERROR) * first.offered_load
        judgement = Judgement.FAILED if over else Judgement.PASSED
        yield step.number, Finding(Criterion.CPU, judgement, Cause.CEILING, Party.DUT, None, cpu, first.load)


def _follows_load(rising: list[tuple[float, float]], highest_load: float) -> bool:
    """From (load, use) up to the ceiling: use rose with load and no faster, and would have gone on rising."""
    (lightest, idle), (load, ceiling) = rising[0], rising[-1]
    if load <= lightest or ceiling * NEARLY_ALL < idle:
        return False
    jumped = any(
        use > before * b / a + MINOR_SHARE * ceiling for (a, before), (b, use) in pairwise(rising) if a
    )
    # One busy thread on several cores has a ceiling far below 100%.
    missing_rise = (ceiling - idle) / (load - lightest) * (highest_load - load)
    levelled = (
        ceiling >= CLEARLY_MORE * idle + 100 * MINOR_SHARE / 2 and missing_rise >= MINOR_SHARE * ceiling
    )
    return not jumped and (levelled or ceiling >= 100 * NEARLY_ALL)
