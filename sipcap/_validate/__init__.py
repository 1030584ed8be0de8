"""`sipcap.validate`: another tool's report of a load test, checked against the wire."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from sipcap._api import File, analyze
from sipcap._inputs import sipp as sipp_files
from sipcap._inputs.call_log import CallLog
from sipcap._inputs.claims import StepClaims, read_claims
from sipcap._inputs.k6 import Totals
from sipcap._inputs.sipp_rows import RTT, STAT
from sipcap._run import Run
from sipcap._validate.call_log import check_call_log
from sipcap._validate.checks import NOT_CHECKABLE, Report
from sipcap._validate.claims import check_claims, check_totals
from sipcap._validate.result import Validation
from sipcap._validate.sipp import check_sipp
from sipcap._validate.tshark import find_tshark
from sipcap._validate.wire import read_wire
from sipcap._validate.wireshark import check_wireshark
from sipcap.errors import SipcapError

__all__ = ["Validation", "validate"]

Files = File | Iterable[File] | None


def validate(
    run: Run | File | Iterable[File],
    *,
    sipp_stat: Files = None,
    sipp_rtt: Files = None,
    claims: File | None = None,
    columns: Mapping[str, str] | None = None,
    wireshark: bool = False,
    keylog: Files = None,
) -> Validation:
    """Puts what a harness reported beside what the wire shows.

    Args:
        run: A Run, a result folder, or the files of a capture.
        sipp_stat: SIPp's -trace_stat files, or patterns of them. They may be compressed.
        sipp_rtt: SIPp's -trace_rtt files, likewise.
        claims: A table with a row for each step, a log with a row for each call (JMeter's too), or
            k6's summary.
        columns: sipcap's name for each heading of `claims` that it does not know.
        wireshark: Whether Wireshark recounts the capture. Needs tshark and the `wireshark` extra.
        keylog: The TLS key logs of a capture.

    Raises:
        SipcapError: For unreadable input, or if nothing could be checked.
    """
    return check_reports(
        lambda: run if isinstance(run, Run) and not keylog else analyze(run, keylog=keylog),
        sipp_stat,
        sipp_rtt,
        claims,
        columns or {},
        wireshark,
    )


def check_reports(
    analysed: Callable[[], Run],
    sipp_stat: Files,
    sipp_rtt: Files,
    claims: File | None,
    columns: Mapping[str, str],
    wireshark: bool,
) -> Validation:
    """The reports are read first, so that a slip in one does not cost a pass over the capture."""
    stats = [one for path in _files(sipp_stat, STAT) for one in sipp_files.read_statistics(path)]
    rtts = [one for path in _files(sipp_rtt, RTT) for one in sipp_files.read_response_times(path)]
    if columns and claims is None:
        raise SipcapError("--column names the columns of the --claims file, and none was given.")
    claimed = None if claims is None else read_claims(Path(claims), columns)
    if not (stats or rtts or claimed or wireshark):
        raise SipcapError("Nothing to check. Give --sipp-stat, --sipp-rtt, --claims or --wireshark.")
    if wireshark:
        find_tshark()
    run = analysed()
    results: list[Report] = []
    if stats or rtts or claimed:
        wire = read_wire(run)
        if wire.attempts.is_empty() or (
            isinstance(claimed, CallLog) and wire.load_of(wire.scripts).is_empty()
        ):
            raise SipcapError(
                f"{run.summary['capture']['files'][0]}: has no load to check a report against. "
                "`sipcap analyze` says what the capture holds."
            )
        if stats or rtts:
            results.append(check_sipp(stats, rtts, wire))
        file = os.fspath(claims or "")
        match claimed:
            case StepClaims():
                results.append(check_claims(claimed, file, wire, run.scan("streams")))
            case CallLog():
                results.append(check_call_log(claimed, file, wire))
            case Totals():
                results.append(check_totals(claimed, file, wire))
    if wireshark:
        results.append(Report(check_wireshark(run)))
    checks = [check for report in results for check in report.checks]
    # Passing on no evidence would let a wrong file through a pipeline.
    if all(check.finding.verdict == NOT_CHECKABLE for check in checks):
        cause = f"{checks[0].file}: {checks[0].finding.reason}. " if checks else ""
        raise SipcapError(f"{cause}Nothing could be checked. Give the caller's files of the captured test.")
    return Validation(results)


def _files(given: Files, option: str) -> list[Path]:
    return sipp_files.find_files([given] if isinstance(given, str | os.PathLike) else given or [], option)
