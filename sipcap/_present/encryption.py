"""What TLS hid, why, and what to do about it."""

from collections.abc import Iterator

import polars as pl

from sipcap._analysis import Analysis
from sipcap._attempts.connections import HALF_READ
from sipcap._diagnosis.failed_requests import FailureGroup
from sipcap._facts.codes import UNREAD_REASONS, named
from sipcap._facts.facts import Facts
from sipcap._present import words

# For each cause: what such connections had, and what to do.
_CAUSES = {
    "no_key": ("had no key", "give the key log that the generator or the device wrote, with --keylog"),
    "half_key": (
        "had a key for one direction only",
        "give the whole key log, with its CLIENT and SERVER lines",
    ),
    "wrong_key": ("had a key that does not fit", "copy the key log again, unedited"),
    "no_handshake": ("had no handshake in the capture", "start capturing before the connections open"),
    "cut": (
        "had records cut short by the snap length",
        "capture whole packets (tcpdump -s 0), since a cut record cannot be decrypted",
    ),
    "lost_hello": ("lost a part of the handshake", "capture with a larger buffer (tcpdump -B)"),
    "lost_segment": (
        "lost a segment, and only the records around it were read",
        "capture with a larger buffer (tcpdump -B)",
    ),
    "unsupported": (
        "used a version, a cipher suite or early data that sipcap cannot decrypt",
        "test with TLS 1.2 or 1.3, and AES-GCM, ChaCha20-Poly1305 or AES-CBC",
    ),
}


def unread_by_reason(facts: Facts) -> dict[str, int]:
    counts = dict(facts.tables["connections"].drop_nulls("unread").group_by("unread").len().collect().rows())
    return {name: counts.get(code, 0) for code, name in enumerate(UNREAD_REASONS)}


def unread_by_cause(facts: Facts, connections: pl.LazyFrame) -> dict[str, int]:
    """The engine's reasons, told apart by what would mend them. The commonest comes first."""
    reason = named("unread", UNREAD_REASONS)
    lost_hello = (reason == "no_handshake") & pl.col("opened")
    cause = (
        pl.when(HALF_READ & (reason == "no_key"))
        .then(pl.lit("half_key"))
        .when((lost_hello | (reason == "lost_segment")) & bool(facts.totals["truncated"]))
        .then(pl.lit("cut"))
        .when(lost_hello)
        .then(pl.lit("lost_hello"))
        .otherwise(reason)
    )
    counted = connections.drop_nulls("unread").group_by(cause=cause).len()
    return dict(counted.sort("len", "cause", descending=[True, False]).collect().rows())


def of_encryption(facts: Facts) -> Iterator[tuple[str, str]]:
    causes, sentences = unread_by_cause(facts, facts.tables["connections"]), []
    if unread := sum(causes.values()):
        every = facts.tables["connections"].select(pl.sum("tls")).collect().item()
        sentences.append(
            f"{unread:,} of {words.count(every, 'connection')} encrypted with Transport Layer Security (TLS) "
            "could not be read in full. Any SIP in the unread parts is not counted, nor taken for a timeout."
        )
        sentences += [f"{count:,} {': '.join(_CAUSES[name])}." for name, count in causes.items()]
    # A result from before TLS was read has its packets here too.
    if others := facts.totals["skipped"].get("encrypted", 0) - facts.totals.get("unread_tls", 0):
        kind = "IPsec" if "unread_tls" in facts.totals else "TLS or IPsec"
        sentences.append(
            f"{others:,} packets are encrypted ({kind}), and any SIP in them is not counted. "
            "Capture where it is in the clear, or have the DUT send a HEP copy."
        )
    if sentences:
        yield "encrypted", " ".join(sentences)


def what_was_not_seen(analysis: Analysis) -> str | None:
    """For the verdict's headline."""
    secured = analysis.plan.attempts.secured
    if secured and secured.load_is_hidden:
        to_dut = analysis.facts.tables["connections"].filter(analysis.dut.receives())
        name, count = next(iter(unread_by_cause(analysis.facts, to_dut).items()))
        return (
            f"The SIP sent to {words.listed(analysis.dut.names[:3])} is encrypted, and too much of it could "
            f"not be read to tell the load or the delays. {words.count(count, 'connection')} "
            f"{': '.join(_CAUSES[name])}."
        )
    if secured and secured.unread_stand_ins and analysis.plan.steps:
        return (
            f"The SIP in {words.count(secured.unread_stand_ins, 'connection')} could not be decrypted, so "
            "each counts as one attempt and is judged by its handshake alone. SIP failures and delays in "
            "them were not seen, and the capacity may be lower."
        )
    return None


def alerts_among(group: FailureGroup, analysis: Analysis) -> int:
    """How many of these attempts, whose connections were closed, met a TLS alert."""
    if not (secured := analysis.plan.attempts.secured):
        return 0
    step = next(step for step in analysis.plan.steps if step.number == group.step)
    own = secured.alerts.filter(
        pl.col("start").is_between(step.start, step.end),
        pl.col("node").eq_missing(group.sender),
        stand_in=group.method is None,
    )
    return min(own.height, group.count)


def or_unread(facts: Facts) -> str:
    """The other reason why an attempt may have no known end."""
    return " that could be decrypted" * any(unread_by_reason(facts).values())


def cipher_suites(analysis: Analysis) -> str | None:
    """The commonest first."""
    rows = analysis.facts.tables["connections"].filter(analysis.dut.receives()).drop_nulls("suite")
    counted = rows.group_by("suite").len().sort("len", "suite", descending=[True, False]).collect()
    return ", ".join(counted["suite"]) or None
