"""For commands that read a capture twice, to pick packets out of it."""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sipcap._signals import let_ctrl_c_end_reads
from sipcap.errors import SipcapError


def refuse_results(captures: list[str], command: str) -> None:
    import sipcap

    for name in captures:
        if name != "-" and Path(name).is_dir():
            paths = sipcap.load(name)._facts.reading.paths
            source = "the one that was on standard input" if "-" in paths else ", ".join(paths)
            raise SipcapError(
                f"{name}: {command} needs the packets, and a saved result has none. "
                f"Give the capture instead: {source}"
            )


@contextlib.contextmanager
def rereadable(captures: list[str]) -> Iterator[list[str]]:
    """The packets are picked out in a second pass, so what comes through a pipe is kept in a file."""
    from sipcap._options import is_pipe

    with contextlib.ExitStack() as held:
        copies = {name: _copy(name, held) for name in dict.fromkeys(captures) if is_pipe(name)}
        files = [copies.get(name, name) for name in captures]
        try:
            yield files
        except SipcapError as error:
            raise SipcapError(as_given(str(error), files, captures)) from None


def _copy(name: str, held: contextlib.ExitStack) -> str:
    """Gives a path that opens the copy. It has no name on the disk, so not even a kill leaves it behind."""
    let_ctrl_c_end_reads()
    with open(0 if name == "-" else name, "rb", buffering=0, closefd=name != "-") as source:
        try:
            copy = held.enter_context(tempfile.TemporaryFile(prefix="sipcap-"))  # noqa: SIM115
            shutil.copyfileobj(source, copy)
            copy.flush()
        except OSError as error:
            raise SipcapError(
                f"{tempfile.gettempdir()}: cannot hold a copy of the piped capture ({error.strerror}). "
                "Free some space, or set TMPDIR to another disk."
            ) from None
    return copy.name if sys.platform == "win32" else f"/dev/fd/{copy.fileno()}"


def as_given(message: str, files: list[str], captures: list[str]) -> str:
    for file, name in zip(files, captures, strict=True):
        if file != name:
            message = message.replace(file, "standard input" if name == "-" else name)
    return message
