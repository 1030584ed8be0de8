"""Where a command's gates go: the --junit and --markdown files, and the terminal."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sipcap._cli.terminal import complain
from sipcap._gates.gate import Gate, unchecked
from sipcap._gates.markdown import Table, markdown
from sipcap.errors import SipcapError

_CAPTURE_SUFFIXES = {".pcap", ".pcapng", ".cap"}


@dataclass(frozen=True)
class GateFiles:
    command: str
    junit: Path | None
    markdown: Path | None

    def begin(self, inputs: Iterable[str | Path | None]) -> None:
        """Writes a failure at once, so that a command that stops early leaves no earlier pass behind."""
        taken = {os.path.realpath(path) for path in inputs if path}
        for path in filter(None, (self.junit, self.markdown)):
            if os.path.realpath(path) in taken or path.suffix.lower() in _CAPTURE_SUFFIXES:
                raise SipcapError(
                    f"{path}: is a capture, or another file of this command. "
                    "Give --junit and --markdown each a file of its own."
                )
            taken.add(os.path.realpath(path))
        unfinished = unchecked(self.command, "sipcap stopped before it had a result; see its error message")
        self.write({"gates": [unfinished], "warnings": []}, [], [])

    def write(self, summary: Mapping[str, Any], answer: Sequence[str | None], table: Table) -> None:
        gates, warnings = summary["gates"], [warning["message"] for warning in summary["warnings"]]
        if self.junit:
            from sipcap._gates.junit import junit_xml

            _write(self.junit, junit_xml(f"sipcap.{self.command}", gates, warnings))
        if self.markdown:
            _write(self.markdown, markdown(gates, list(filter(None, answer)), table, warnings))


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise SipcapError(f"{path}: cannot be written ({error.strerror}). Choose another file.") from None


def announce(gate: Gate, asked: str) -> None:
    """On standard error, so that --json stays one document. `asked` is what the user wrote."""
    sys.stdout.flush()
    complain(f"{asked} is {'met' if gate['passed'] else 'not met'}. {gate['reason']}")
