"""Why a comparison may mislead."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from sipcap._compare import wording
from sipcap._compare.digest import Digest
from sipcap._compare.matching import Row
from sipcap._compare.sources import Source
from sipcap._present import words

Caution = tuple[str, str]
Runs = list[tuple[Source, Digest]]

_UNEQUAL_LENGTHS = 1.25
# A run's own warnings that put its figures in doubt, and not merely describe its overload.
_RUN_WARNINGS = {
    "interrupted": "reading was interrupted",
    "file_cut_short": "the file is cut short",
    "capture_drops": "the capture dropped packets",
    "damaged_file": "the file is damaged, and was not read to its end",
    "limit_not_checked": "a limit that was given had nothing to be checked against",
    "snaplen": "packets were cut by the snap length",
    "missing_fragments": "IP fragments are missing",
    "encrypted": "some traffic is encrypted",
    "one_direction": "only one direction was captured",
    "ended_early": "the capture ended before the test did",
    "unexplained_pauses": "the device's audio has pauses that may be loss",
    "mirror_suspected": "the capture may itself have lost the missing RTP packets",
    "generator_limited": "the load generator could not keep up",
    "throttled": "the device held the load back over TCP, so the capture shows less than was offered",
    "short_steps": "the steps are short, and longer ones often show a lower capacity",
    "ramp": "the load is a ramp, whose slices are matched to the nearest load",
}


def cautions(groups: list[dict[str, Any]], baseline: str, runs: Runs, rows: list[Row]) -> Iterator[Caution]:
    shared = {step["load"] for group in groups if group["name"] == baseline for step in group["steps"]}
    for group in groups:
        name, loads = group["name"], {step["load"] for step in group["steps"]}
        if group["capacity"]["repeats_agree"] is False:
            results = Counter(wording.bracket(one["capacity"]) for one in group["repeats"])
            told = "; ".join(f"{count} {result}" for result, count in results.items())
            yield "repeats_disagree", f"The runs of {name} disagree: {told}."
        if name == baseline and not loads and len(groups) > 1:
            yield "no_baseline", f"The baseline, {name}, has no steps, so nothing is given as a percentage."
        elif shared and loads and not shared & loads:
            yield (
                "no_common_load",
                f"{name} and {baseline} share no load, so no step is given as a percentage.",
            )
    yield from _about_sources([source for source, _ in runs])
    yield from _about_conditions(runs, rows)
    if idle := [source for source, run in runs if not run["steps"]]:
        yield "no_load", f"{_which(idle, runs)}: there are no load steps, so there is nothing to compare."
    if unsure := [source for source, run in runs if run["capacity"]["status"] == "inconclusive"]:
        yield (
            "inconclusive",
            f"{_which(unsure, runs)}: the result is inconclusive. `sipcap analyze` says why.",
        )
    for code, text in _RUN_WARNINGS.items():
        if warned := [source for source, run in runs if any(one["code"] == code for one in run["warnings"])]:
            yield code, f"{_which(warned, runs)}: {text}."


def _which(sources: list[Source], runs: Runs) -> str:
    if len(sources) == len(runs) > 1:
        return "Every run"
    labels = [source.label for source in sources]
    return words.listed(labels if len(labels) <= 3 else [*labels[:2], f"{len(labels) - 2} more runs"])


def _about_sources(sources: list[Source]) -> Iterator[Caution]:
    for source, count in Counter(sources).items():
        if count > 1:
            yield (
                "same_run",
                f"{source.label} is in {source.group} {count} times, which understates the spread.",
            )
    merged = [one for one in sources if isinstance(one.content, tuple) and len(one.content) > 1]
    if merged:
        others = f", as were the files of {words.count(len(merged) - 1, 'other run')}" if merged[1:] else ""
        yield (
            "files_merged",
            f"The files {merged[0].label} were read as one capture{others}. "
            "If they are repeats, name each by itself.",
        )


def _about_conditions(runs: Runs, rows: list[Row]) -> Iterator[Caution]:
    first_source, first = runs[0]
    if unlike := [source for source, run in runs if run["judged_by"] != first["judged_by"]]:
        yield (
            "different_settings",
            f"{_which(unlike, runs)}: the limits or the timer T1 differ from those of {first_source.label}. "
            "--limit sets a limit for every run but a summary.json.",
        )
    if any(run["steps"] and run["capacity"]["axis"] == "burst_size" for _, run in runs):
        return
    for row in rows:
        lengths = [max(step["seconds"] for step in level.steps) for level in row.levels.values()]
        # The slack is for a ramp's slices, which are a few whole seconds each.
        if max(lengths) > _UNEQUAL_LENGTHS * min(lengths) + 1:
            yield (
                "different_lengths",
                f"At a load of {words.load(row.load)}, the steps last from {min(lengths):.0f} to "
                f"{max(lengths):.0f} s. Counts are for a whole step, and longer steps often "
                "show a lower capacity.",
            )
            return
