"""Wireshark's counts against sipcap's. Wireshark's are the `claimed` ones."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from sipcap import _engine
from sipcap._present import words
from sipcap._run import Run
from sipcap._validate.checks import (
    DIFFERS,
    EXPLAINED,
    NOT_CHECKABLE,
    Alternative,
    Check,
    Closeness,
    Finding,
    figure,
    judge,
    same_count,
    same_delay,
    same_jitter,
)
from sipcap._validate.tshark import Messages, dissect
from sipcap.errors import SipcapError

_KEY = ["src", "src_port", "dst", "dst_port", "ssrc"]
_UNLIKE = {
    "that Wireshark merges because calls reuse a port and SSRC": pl.col("calls") > 1,
    "with telephone events, which give Wireshark false jitter": pl.col("dtmf_events") > 0,
    "with reordering, duplicates or restarts, which Wireshark counts otherwise": pl.col("irregular") > 0,
    "with pauses that the sender chose, which Wireshark can take for delay": pl.col("paused"),
    "of an unknown clock rate": pl.col("own_mean_jitter_ms").is_null(),
}


def check_wireshark(run: Run) -> list[Check]:
    reading = run._facts.reading
    if reading.filter or reading.start or reading.end:
        raise SipcapError(
            "--wireshark reads whole files, and this result is of a part. Give the capture itself."
        )
    for path in reading.paths:
        if path == "-" or not Path(path).is_file():
            lacking = "standard input cannot be read twice" if path == "-" else f"{path} is not there"
            raise SipcapError(f"--wireshark needs the packets, and {lacking}. Give the capture as a file.")
    sessions = run._facts.tables["connections"].filter("decrypted").collect()["session"].to_list()
    messages, streams = dissect(reading.paths, _engine.key_log_of(reading, sessions) if sessions else "")
    findings = list(_messages(messages, run.summary))
    reported = run._facts.totals.get("reported", 0)
    if 0 < run.summary["sip"]["messages"] - messages.seen.total() <= reported:
        findings = [_without_reports(finding, reported) for finding in findings]
    findings += _streams(streams, run)
    return [Check("wireshark", None, None, finding) for finding in findings]


def _without_reports(finding: Finding, reported: int) -> Finding:
    if finding.verdict != DIFFERS or not 0 < (finding.measured or 0) - (finding.claimed or 0) <= reported:
        return finding
    reason = f"{reported:,} messages came in HEP, which Wireshark reads only with a plugin"
    return replace(finding, verdict=NOT_CHECKABLE, reason=reason)


def _exact(metric: str, claimed: float, measured: float, alternatives: list[Alternative]) -> Finding:
    """Both read the same packets, so even a small difference gets its reason where there is one."""
    finding = judge(metric, claimed, measured, lambda a, b: a == b, alternatives)
    return (
        judge(metric, claimed, measured, same_count, alternatives) if finding.verdict == DIFFERS else finding
    )


def _with_copies(finding: Finding, summary: dict[str, Any], other_extra: float = 0) -> Finding:
    copies, extra = (
        summary["capture"]["duplicates"],
        (finding.claimed or 0) - (finding.measured or 0) - other_extra,
    )
    if finding.verdict == DIFFERS and 0 < extra <= copies:
        reason = f"Wireshark counts the second copies of mirrored packets: {extra:,.0f} of {copies:,}"
        return replace(finding, verdict=EXPLAINED, reason=reason)
    return finding


def _messages(messages: Messages, summary: dict[str, Any]) -> Iterator[Finding]:
    sip = summary["sip"]
    own = sip["requests"] | sip["responses"]
    counts = {"messages": (messages.seen.total(), sip["messages"], messages.quoted.total())}
    for name in sorted({*own, *messages.seen}, key=lambda name: (name.isdecimal(), name)):
        metric = f"{'responses' if name.isdecimal() else 'requests'}_{name}"
        counts[metric] = (messages.seen[name], own.get(name, 0), messages.quoted[name])
    for metric, (seen, measured, quoted) in counts.items():
        icmp = (measured + quoted, f"with the {quoted:,} quoted in ICMP errors, which Wireshark counts")
        finding = _with_copies(_exact(metric, seen, measured, [icmp]), summary, quoted)
        broken = messages.broken_segments
        if finding.verdict == DIFFERS and broken and (seen < measured or (not measured and seen <= broken)):
            reason = f"Wireshark lost its place in a TCP stream at {broken:,} segments, and skipped messages"
            finding = replace(finding, verdict=NOT_CHECKABLE, reason=reason)
        yield finding
    finding = _exact("retransmissions", messages.flagged_resends, sip["retransmissions"], [])
    if finding.claimed != finding.measured and same_count(messages.repeated_requests, sip["retransmissions"]):
        reason = (
            "Wireshark flags only repeats of a call's latest CSeq, over UDP, and no CANCEL; "
            f"by the branches that it read there are {messages.repeated_requests:,}"
        )
        finding = replace(finding, verdict=EXPLAINED, reason=reason)
    yield _with_copies(finding, summary)


def _streams(theirs: pl.DataFrame, run: Run) -> Iterator[Finding]:
    streams = run.streams
    if streams.is_empty() and theirs.is_empty():
        return
    own = streams.group_by(_KEY).agg(
        pl.col("dtmf_events").sum(),
        calls=pl.len(),
        irregular=pl.sum_horizontal("duplicates", "reordered", "restarts").sum(),
        paused=(pl.col("max_gap_ms") > pl.col("max_delta_ms")).any(),
        own_packets=pl.col("packets").sum(),
        own_lost=pl.col("lost").sum(),
        own_max_delta_ms=pl.col("max_delta_ms").max(),
        own_mean_jitter_ms=pl.col("mean_jitter_ms").mean(),
    )
    merged = (
        own.height,
        "if streams with the same ports and source identifier (SSRC) are merged, as in Wireshark",
    )
    yield _exact("rtp_streams", theirs.height, streams.height, [merged])
    seen, counted = int(theirs["packets"].sum()), int(streams["packets"].sum())
    yield _with_copies(_exact("rtp_packets", seen, counted, []), run.summary)
    both = own.join(theirs, on=_KEY)
    unlike = {cause: both.filter(test).height for cause, test in _UNLIKE.items()}
    alike = both.filter(~pl.any_horizontal(_UNLIKE.values()))
    causes = words.listed([f"{count:,} {cause}" for cause, count in unlike.items() if count] or [""])
    figures: list[tuple[str, str, Closeness]] = [
        ("lost", "sum", same_count),
        ("max_delta_ms", "max", same_delay),
        ("mean_jitter_ms", "mean", same_jitter),
    ]
    for column, statistic, close in figures:
        claimed, measured, their_rest, own_rest = (
            getattr(series, statistic)() or 0
            for series in (theirs[column], streams[column], alike[column], alike[f"own_{column}"])
        )
        finding = judge(f"rtp_{column}", claimed, measured, close)
        if finding.verdict == DIFFERS and causes and close(their_rest, own_rest):
            rest = f"the other {alike.height:,} give {figure(their_rest)} and {figure(own_rest)}"
            reason = f"of the streams, {causes}; {rest if alike.height else 'there are no others'}"
            finding = replace(finding, verdict=EXPLAINED, reason=reason)
        elif finding.verdict == DIFFERS and 0 < seen - counted <= run.summary["capture"]["duplicates"]:
            reason = f"Wireshark takes {seen - counted:,} second copies of mirrored packets into its streams"
            finding = replace(finding, verdict=EXPLAINED, reason=reason)
        yield finding
