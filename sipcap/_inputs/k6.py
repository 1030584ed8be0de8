"""k6's summary: the file of --summary-export, or the data that handleSummary() is given, as JSON."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sipcap._inputs.claim_columns import DELAYS, FIGURES, UNCHECKED
from sipcap._inputs.numeric import COUNT, name_key
from sipcap.errors import SipcapError

Values = dict[str, Any]

_COUNTS = {column.name: column for column in FIGURES if column.units is COUNT}
_SHARES = {column.name: column for column in FIGURES if column.name.endswith("_pct")}
_TRENDS = {f"{span}_ms": {*map(name_key, names), name_key(f"{span}_ms")} for span, names in DELAYS.items()}
_STATISTICS = {"avg": "mean", "p(95)": "p95"}
_NAMES = [*_COUNTS, *_SHARES, *_TRENDS, UNCHECKED]
_ADVICE = "Give the file that `k6 run --summary-export FILE` wrote."


@dataclass(frozen=True)
class Totals:
    """The claims about a whole run, the metric that each came from, and the metrics that were not read."""

    claims: dict[str, float]
    sources: dict[str, str]
    unread_columns: list[str]


def read_k6(path: Path, text: str, names: Mapping[str, str]) -> Totals:
    metrics = _metrics(path, text)
    for theirs, ours in names.items():
        if ours not in _NAMES:
            raise SipcapError(f"--column {theirs}={ours}: for k6, the names are {', '.join(_NAMES)}.")
        if theirs not in metrics:
            raise SipcapError(f"{path}: --column names {theirs!r}, and the metrics are {', '.join(metrics)}.")
    meanings = dict(names) | {
        n: known for n in metrics if n not in names and (known := _meaning(n, metrics[n]))
    }
    iterations, checks = (metrics.get(name, {}) for name in ("iterations", "checks"))
    if iterations:
        meanings.setdefault("iterations", "attempts")
    # With more checks than one an iteration, their share is not the calls'.
    if checks and checks.get("passes", 0) + checks.get("fails", 0) == iterations.get("count"):
        meanings.setdefault("checks", "success_pct")
    claims: dict[str, float] = {}
    sources: dict[str, str] = {}
    unread = []
    for name, ours in meanings.items():
        own = dict(_claims(ours, metrics[name]))
        if name in names and ours != UNCHECKED and not own:
            raise SipcapError(f"{path}: the metric {name!r} is not of the kind that {ours} needs.")
        if own and not own.keys() & claims.keys():
            claims, sources = claims | own, sources | dict.fromkeys(own, name)
            unread += [f"{name} {one}" for one in metrics[name] if ours in _TRENDS and one not in _STATISTICS]
    unread += [name for name in metrics if name not in sources.values()]
    if not claims:
        raise SipcapError(
            f"{path}: no metric says what became of the calls. Name one with --column THEIRS=OURS."
        )
    return Totals(claims, sources, unread)


def _metrics(path: Path, text: str) -> dict[str, Values]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SipcapError(f"{path}: is not one JSON document ({error}). {_ADVICE}") from None
    metrics = document.get("metrics")
    if not isinstance(metrics, dict) or not all(isinstance(one, dict) for one in metrics.values()):
        raise SipcapError(f"{path}: is JSON, but has no table of metrics as k6's summary does. {_ADVICE}")
    found = {}
    for name, metric in metrics.items():
        values = metric["values"] if isinstance(metric.get("values"), dict) else metric
        found[name] = {key: value for key, value in values.items() if key != "thresholds"}
        for key, value in found[name].items():
            if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < math.inf:
                raise SipcapError(f"{path}: {key} of the metric {name!r} is not a number. {_ADVICE}")
    return found


def _meaning(name: str, values: Values) -> str | None:
    """Of a script's own metric, such as sip_calls_failed. One with tags covers only part of the run."""
    bare = name.lower().removeprefix("sip_")
    if "{" in name:
        return None
    if "avg" in values:
        return next((ours for ours, keys in _TRENDS.items() if name_key(bare) in keys), None)
    if "passes" in values:
        bare = bare.removeprefix("calls_").removeprefix("call_")
        return next((n for n, c in _SHARES.items() if c.factor_for(bare) or c.factor_for(f"{bare}%")), None)
    return next((ours for ours, column in _COUNTS.items() if column.factor_for(bare)), None)


def _claims(ours: str, values: Values) -> Iterator[tuple[str, float]]:
    """A rate's `passes` are its true samples, even where true means that a call failed."""
    if ours in _COUNTS and "count" in values and "avg" not in values:
        yield ours, values["count"]
    elif ours in _SHARES and (samples := values.get("passes", 0) + values.get("fails", 0)):
        yield ours, 100 * values.get("passes", 0) / samples
    elif ours in _TRENDS:
        stem = ours.removesuffix("_ms")
        yield from ((f"{stem}_{name}_ms", values[key]) for key, name in _STATISTICS.items() if key in values)
