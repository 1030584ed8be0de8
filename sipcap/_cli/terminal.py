"""What every command needs of a terminal. Text from a capture must stay text here."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sipcap._printable import printable as printable

if TYPE_CHECKING:
    from rich.console import Console


def console(stderr: bool = False) -> Console:
    """It reads no markup; styles go on `rich.text.Text`."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def complain(message: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone
        print("sipcap: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False), flush=True)


@contextlib.contextmanager
def progress_bar(captures: list[str]) -> Iterator[Callable[[int], None] | None]:
    """Gives what to call with the bytes read; None unless standard error is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    files = [Path(name) for name in captures]
    total = sum(file.stat().st_size for file in files) if all(file.is_file() for file in files) else None
    columns = ("Reading", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.update(task, completed=done)
