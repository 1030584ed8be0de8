"""Several results as one, to be judged anew."""

from dataclasses import replace

from sipcap._facts.facts import Facts
from sipcap._facts.joining import join_facts
from sipcap._options import Judging
from sipcap._results.result import Result
from sipcap.errors import SipcapError


def join_results(results: list[Result], given: Judging, axis_given: bool) -> tuple[Facts, Judging]:
    """Their options must agree, but for those that are `given` again."""
    if len(results) == 1:
        return results[0].facts, results[0].judging
    results = sorted(results, key=lambda result: result.facts.first_time)
    first, judgings = results[0].judging, [result.judging for result in results]
    for result in results[1:]:
        other = result.judging
        limits = (first.limits | other.limits).keys() - given.limits.keys()
        differences = {
            "--dut": other.dut != first.dut and not given.dut,
            "--axis": other.axis != first.axis and not axis_given,
            **{
                f"--limit {name}": other.limits.get(name) != first.limits.get(name) for name in sorted(limits)
            },
        }
        if option := next((option for option, differs in differences.items() if differs), None):
            raise SipcapError(
                f"The results of {results[0].facts.names[0]} and "
                f"{result.facts.names[0]} were made with different "
                f"{option}. Give it again, to judge them both by it."
            )
    if len({one.steps is None for one in judgings}) > 1:
        raise SipcapError(
            "Only some of these results were made with --steps. Analyse them all in the same way."
        )
    judging = replace(
        first,
        steps=[step for one in judgings for step in one.steps or []] or None,
        steps_file=", ".join(one.steps_file for one in judgings if one.steps_file) or None,
        usage=[sample for one in judgings for sample in one.usage or []] or None,
        sar_file=", ".join(one.sar_file for one in judgings if one.sar_file) or None,
        cpus=next((one.cpus for one in judgings if one.cpus), None),
    )
    return join_facts([result.facts for result in results]), judging
