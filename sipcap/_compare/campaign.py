"""Gets every run's digest: from the folder if it is kept there, or else from whoever does the work."""

from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path

from sipcap._compare.cluster import on_cluster
from sipcap._compare.digest import Options, Outcome, attempt
from sipcap._compare.folder import KeptRun
from sipcap._compare.processes import Paths, in_processes
from sipcap._compare.sources import Source
from sipcap._present import words
from sipcap._run import Run
from sipcap.errors import SipcapError

# Called with the runs that are done, and the number of all.
Progress = Callable[[int, int], None]

_SHARED_AXES = {
    frozenset({"cps", "concurrent_calls"}): "cps",
    frozenset({"cps", "ringing_calls"}): "cps",
    frozenset({"concurrent_calls", "ringing_calls"}): "cps",
    frozenset({"registrations_per_s", "burst_size"}): "registrations_per_s",
}


def run_campaign(
    sources: list[Source],
    options: Options,
    jobs: int,
    scheduler: str | None,
    out: Path | None,
    progress: Progress | None,
) -> list[Outcome]:
    """One outcome for each source, in their order."""
    by_content = {source.content: source for source in sources}
    outcomes: dict[Paths | Run, Outcome] = {}
    axes: dict[tuple[str, str], Source] = {}

    def finish(content: Paths | Run, outcome: Outcome) -> None:
        outcomes[content] = outcome
        if "digest" in outcome and outcome["digest"]["steps"]:
            capacity = outcome["digest"]["capacity"]
            unit = words.unit(capacity["axis"], capacity["workload"])
            axes.setdefault((capacity["axis"], unit), by_content[content])
        # At once, and not after hours more of a campaign that cannot be compared.
        if len(axes) > 1:
            raise _different_axes(dict(sorted(axes.items(), key=lambda pair: sources.index(pair[1]))))
        if progress:
            progress(len(outcomes), len(by_content))

    if progress:
        progress(0, len(by_content))
    kept: dict[Paths, KeptRun] = {}
    waiting = []
    for content in by_content:
        if isinstance(content, Run):
            finish(content, attempt(content, options))
            continue
        if out is not None:
            kept[content] = KeptRun(out, content, options)
        if content in kept and (digest := kept[content].read()):
            finish(content, {"digest": digest})
        else:
            waiting.append(content)
    with closing(_analysed(waiting, options, jobs, scheduler)) as analysed:
        for paths, outcome in analysed:
            if paths in kept and "digest" in outcome:
                kept[paths].write(outcome["digest"])
            finish(paths, outcome)
    return [outcomes[source.content] for source in sources]


def _analysed(
    runs: list[Paths], options: Options, jobs: int, scheduler: str | None
) -> Generator[tuple[Paths, Outcome]]:
    if runs and scheduler is not None:
        return on_cluster(runs, options, scheduler)
    if jobs > 1:
        return in_processes(runs, options, jobs)
    return ((paths, attempt(list(paths), options)) for paths in runs)


def _different_axes(axes: dict[tuple[str, str], Source]) -> SipcapError:
    first, second = (f"{source.label} is in {unit} ({axis})" for (axis, unit), source in axes.items())
    if any(unit != words.UNITS[axis] for axis, unit in axes):
        advice = "Virtual users slow down when the device does, and a set load does not; compare them apart."
    elif shared := _SHARED_AXES.get(frozenset(axis for axis, _ in axes)):
        advice = f"Put them on one axis with --axis {shared}, or compare them apart."
    else:
        advice = "They test different kinds of request; compare them apart."
    return SipcapError(
        f"Runs on different axes cannot be compared: the load of {first}, and that of {second}. {advice}"
    )
