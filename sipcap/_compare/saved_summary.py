"""A run's summary.json on its own, as a repository keeps it for a baseline."""

import json
from pathlib import Path
from typing import Any

from sipcap._inputs.refusals import SizeLimit
from sipcap._inputs.text import read_text
from sipcap._version import SUMMARY_SCHEMA
from sipcap.errors import SipcapError

_LIMIT = SizeLimit(64, "Give the summary.json of one run")
ADVICE = "Give the summary.json from `sipcap analyze --out`, or what `sipcap analyze --json` printed."


def is_summary(path: str) -> bool:
    return path.lower().endswith(".json") and not Path(path).is_dir()


def read_summary(path: Path) -> dict[str, Any]:
    try:
        summary = json.loads(read_text(path, _LIMIT))
    except (ValueError, RecursionError) as error:
        raise SipcapError(f"{path}: is not valid JSON ({error}). {ADVICE}") from None
    if (
        not isinstance(summary, dict)
        or "capacity" not in summary
        or not isinstance(summary.get("schema"), int)
    ):
        raise SipcapError(f"{path}: is not the summary of one run. {ADVICE}")
    if summary["schema"] > SUMMARY_SCHEMA:
        raise SipcapError(f"{path}: was saved by a later sipcap. Upgrade to read it.")
    return summary
