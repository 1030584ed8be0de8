"""One boundary over all trials, on tables small enough to work out by hand."""

import pytest

from sipcap._assess.findings import Finding, Judgement, Trial
from sipcap._assess.verdict import find_bracket
from sipcap._load.plan import Axis, Step
from sipcap._measures.names import Criterion, Party

JUDGEMENTS = {"+": Judgement.PASSED, "-": Judgement.FAILED, "c": Judgement.FAILED, "?": Judgement.UNSURE}


def bracket(table):
    """From trials such as "20+30", a load of 20 that passed for 30 s. With "c", the callee failed it."""
    trials = []
    for number, text in enumerate(table.split(), 2):
        sign = next(char for char in text if char in JUDGEMENTS)
        load, seconds = (float(part or 10) for part in text.split(sign))
        finding = Finding(
            Criterion.FAILURES, JUDGEMENTS[sign], party=Party.CALLEE if sign == "c" else Party.DUT
        )
        step = Step(number, 0, round(seconds * 1e9), round(load * seconds), load, load, load)
        trials.append(Trial(step, JUDGEMENTS[sign], (finding,)))
    found = find_bracket(sorted(trials, key=lambda trial: trial.step.load), Axis.CPS)
    return found.status, *(trial and trial.step.load for trial in (found.held, found.broke))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("10+ 20+ 30- 40-", ("found", 20, 30)),
        ("10+ 20+", ("not_reached", 20, None)),
        ("10- 20-", ("below_first_step", None, 10)),
        ("10+ 20? 30-", ("found", 10, 30)),
        ("10+ 20?", ("inconclusive", 10, None)),
        ("10? 20+", ("not_reached", 20, None)),
        ("10? 20-", ("inconclusive", None, 20)),
        ("10+ 20- 30+ 40-", ("inconclusive", 10, 40)),
        ("10+ 20- 30+", ("inconclusive", 10, None)),
        ("10+ 20- 30+ 40+ 50-", ("found", 40, 50)),
        ("10+ 20-20 30-20 40+2.5", ("found", 10, 20)),
        ("10+ 20-3 30+60 40-", ("found", 30, 40)),
        ("10+ 20+ 20-", ("found", 10, 20)),
        ("10+ 20+60 20-5 30-", ("found", 20, 30)),
        ("10+ 20c 30c", ("not_reached", 10, None)),
        ("10+ 20c 30-", ("found", 10, 30)),
    ],
)
def test_the_boundary_contradicts_the_least_evidence(table, expected):
    assert bracket(table) == expected
    assert bracket(f"{table} {table}") == expected
