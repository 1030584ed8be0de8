"""What failed and which node made it: the summary's lists, and the same in words."""

from sipcap._analysis import Analysis
from sipcap._assess.findings import Trial
from sipcap._attempts.statistics import rounded, share_pct
from sipcap._diagnosis.failed_requests import FailureGroup, Stage
from sipcap._diagnosis.nodes import Node
from sipcap._facts.codes import SECOND, Fault
from sipcap._present import words
from sipcap._present.encryption import alerts_among
from sipcap._present.step_table import Row

_FAULTS = {
    Fault.HUNG_UP: "{} hung these calls up by itself.",
    Fault.ACK_LOST: "{} got the ACK, and yet the 200 went on being repeated.",
    Fault.REQUEST_FAILED: "{} failed a re-INVITE, UPDATE or BYE in mid-call.",
}


def describe_failure(group: FailureGroup, analysis: Analysis) -> Row:
    name = analysis.facts.endpoint_name
    return {
        "step": group.step,
        "stage": group.stage.value,
        "method": group.method,
        "status": group.status,
        "sender": None if group.sender is None else name(group.sender),
        "count": group.count,
        "first_time": group.first_time / SECOND,
        "first_frame": group.first_frame,
        "unanswered_beyond": group.unanswered_beyond,
        "accepted_beyond": group.accepted_beyond,
        "what": _what(group, analysis),
    }


def _what(group: FailureGroup, analysis: Analysis) -> str:
    facts, members = analysis.facts, analysis.dut.endpoints

    def party(address: int | None) -> str:
        if address is None or members == [address]:
            return "the DUT"
        return f"{'node' if address in members else 'callee'} {facts.endpoint_name(address)}"

    def some(count: int) -> str:
        return ("it" if count == 1 else "them") if count == group.count else f"{count:,} of them"

    sender = party(group.sender)
    if group.fault:
        return words.capitalised(_FAULTS[group.fault].format(sender))
    if group.unreachable and (alerts := alerts_among(group, analysis)):
        rest = ", and refused, closed or reset the rest" * (alerts < group.count)
        return f"{words.capitalised(sender)} ended {some(alerts)} with a TLS alert{rest}."
    if group.unreachable:
        return f"{words.capitalised(sender)} had its port closed, or reset the connection."
    silent = [facts.endpoint_name(one) for one in group.silent]
    if group.status is None and group.sender in group.silent:
        return f"The DUT forwarded {some(group.count)}, and {sender} did not reply."
    text = f"{words.capitalised(sender)} {f'answered {group.status}' if group.status else 'did not reply'}"
    if group.accepted_beyond:
        text += f", although the next hop had accepted {some(group.accepted_beyond)}"
    if silent:
        named = words.listed([*silent[:3], *([f"{len(silent) - 3:,} others"] if len(silent) > 3 else [])])
        text += f". It forwarded {some(group.unanswered_beyond)}, and {named} did not reply"
    return text + "."


def counted(failure: Row) -> str:
    """Such as "79 INVITEs"."""
    noun = "call" if failure["stage"] == Stage.IN_CALL else failure["method"] or "connection"
    return words.count(failure["count"], noun) if not noun.endswith("S") else f"{failure['count']:,} {noun}"


def _load(trial: Trial | None) -> float | None:
    return rounded(trial.step.load) if trial else None


def describe_node(node: Node, analysis: Analysis) -> Row:
    total = sum(counts.attempts for counts in analysis.assessment.measures.counts.values())
    return {
        "address": analysis.facts.endpoint_name(node.address),
        "role": node.role.value,
        "attempts": node.attempts,
        "share_pct": share_pct(node.attempts, total),
        "failed": sum(one.failed for one in node.steps),
        "status": node.bracket.status.value,
        "load": _load(node.bracket.held),
        "next_load": _load(node.bracket.broke),
    }


def describe_node_steps(node: Node, analysis: Analysis) -> list[Row]:
    whole, counts = describe_node(node, analysis), analysis.assessment.measures.counts
    return [
        whole
        | {
            "step": one.step,
            "step_load": rounded(trial.step.load),
            "attempts": one.attempts,
            "share_pct": share_pct(one.attempts, counts[one.step].attempts),
            "failed": one.failed,
            "delay_p50_ms": rounded(one.delay_p50_ms),
            "delay_p95_ms": rounded(one.delay_p95_ms),
            "judgement": trial.judgement.value,
        }
        for one, trial in zip(node.steps, node.trials, strict=True)
    ]


def of_nodes(analysis: Analysis, unit: str) -> list[str]:
    """What stands out among them."""
    name, sentences = analysis.facts.endpoint_name, []
    if (limit := analysis.open_call_limit) is not None:
        sentences.append(
            f"The DUT refuses calls whenever {limit:,} are open, so its limit is that number and no rate."
        )
    for node in (node for node in analysis.nodes if node.address == analysis.verdict.node):
        held, broke = node.bracket.held, node.bracket.broke
        if len(analysis.dut.endpoints) > 1 and broke:
            before = f"held {words.load(held.step.load)} and " if held else ""
            sentences.append(
                f"Node {name(node.address)} gave out first. Of its own share, it {before}gave out at "
                f"{words.load(broke.step.load)} {unit}."
            )
    for one in analysis.contrasts:
        if one.slower:
            sentences.append(
                f"{name(one.node)} takes {words.delay(one.amount)} longer than "
                f"{name(one.other)} at every load that passed."
            )
        else:
            sentences.append(
                f"The load is uneven: {name(one.node)} gets {one.amount:.1f} times as "
                f"much as {name(one.other)}."
            )
    return sentences
