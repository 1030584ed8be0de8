"""`sipcap.compare`."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

from sipcap._compare.campaign import Progress, run_campaign
from sipcap._compare.comparison import Comparison
from sipcap._compare.digest import Options
from sipcap._compare.folder import check_target
from sipcap._compare.sources import File, Groups, gather_sources
from sipcap._compare.summary import summarize
from sipcap._options import KeyLogs, check_axis, check_dut, check_keylogs, check_limits, check_reading
from sipcap.errors import SipcapError


def compare(
    groups: Groups,
    *,
    baseline: str | None = None,
    max_drop: float | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    out: File | None = None,
    dut: str | Iterable[str] | None = None,
    axis: str | None = None,
    limits: Mapping[str, float | str | None] | None = None,
    t1: float | None = None,
    keylog: KeyLogs | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Lines up groups of runs by load, and sets each against the baseline.

    A run that cannot be read is left out with a RuntimeWarning, and listed in `summary["failures"]`.

    Args:
        groups: By name, a run or a list of its repeats. A run is a Run, a result folder, a summary.json,
            a capture, or a pattern of files that form one capture; among repeats, also a list of such files.
        baseline: A group's name; the first by default.
        max_drop: The percentage of the baseline's capacity that a group may lose. See `summary["gates"]`.
        jobs: How many captures to analyse at once, each in its own process.
        scheduler: The address of a dask scheduler whose workers can read the same paths.
        out: A folder to save the comparison in. Finished runs are kept there and not analysed again.
        dut: As for `analyze`, for every run. Results keep their figures unless one of these four is given.
        axis: Likewise.
        limits: Likewise.
        t1: Likewise.
        keylog: The TLS key logs of all the captures.
        progress: Called with the number of runs that are done, and the number of all.

    Raises:
        SipcapError: For a wrong option, runs on different axes, or when no run can be read.
    """
    check_reading([], t1, None, None, None, False)
    options = Options(
        dut=None if dut is None else check_dut(dut),
        axis=None if axis is None else check_axis(axis),
        limits=check_limits(limits or {}),
        t1=None if t1 is None else float(t1),
        keylog=check_keylogs(keylog),
    )
    sources = gather_sources(groups)
    baseline = sources[0].group if baseline is None else baseline
    if baseline not in groups:
        raise SipcapError(f"--baseline {baseline}: no such group. The groups are {', '.join(groups)}.")
    if max_drop is not None and not (isinstance(max_drop, int | float) and 0 <= max_drop < 100):
        raise SipcapError(f"--max-drop {max_drop}: give a percentage from 0 to under 100, such as 10.")
    if max_drop is not None and len(groups) < 2:
        raise SipcapError(
            "--max-drop needs a baseline and another group, as in old=summary.json new=test.pcap."
        )
    _check_workers(jobs, scheduler)
    folder = None if out is None else Path(out)
    if folder is not None:
        check_target(folder)
    outcomes = run_campaign(sources, options, jobs, scheduler, folder, progress)
    comparison = Comparison(summarize(sources, outcomes, baseline, max_drop))
    if folder is not None:
        comparison.save(folder)
    for failure in comparison.summary["failures"]:
        warnings.warn(f"Left out of {failure['group']}: {failure['message']}", RuntimeWarning, stacklevel=2)
    return comparison


def _check_workers(jobs: int, scheduler: str | None) -> None:
    if not isinstance(jobs, int) or jobs < 1:
        raise SipcapError(f"--jobs {jobs}: give a whole number of processes, 1 or more.")
    if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
        raise SipcapError("--scheduler needs an address, such as tcp://192.0.2.1:8786.")
    if scheduler is not None and jobs > 1:
        raise SipcapError("--jobs is for this machine and --scheduler for a cluster. Give one of them.")
