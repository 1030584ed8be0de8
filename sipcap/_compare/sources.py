"""What the user named, as runs in groups."""

import glob
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard

from sipcap._compare.saved_summary import is_summary
from sipcap._run import Run
from sipcap.errors import SipcapError

File = str | os.PathLike[str]
Repeat = Run | File | Iterable[File]
Groups = Mapping[str, Run | File | Iterable[Repeat]]

_SUFFIXES = {".pcap", ".pcapng", ".cap", ".gz", ".xz", ".zst", ".bz2", ".lz4", ".json"}


@dataclass(frozen=True)
class Source:
    group: str
    # As the user wrote it.
    label: str
    # Absolute paths, since a worker has its own current folder. Equal contents are analysed once.
    content: tuple[str, ...] | Run


def gather_sources(groups: Groups) -> list[Source]:
    if not isinstance(groups, Mapping) or not groups:
        raise SipcapError('Give the runs by name, as in {"old": "old.pcap", "new": ["a.pcap", "b.pcap"]}.')
    sources = []
    for name, given in groups.items():
        if not isinstance(name, str) or not name:
            raise SipcapError(f"{name!r} cannot name a group. Give some text.")
        repeats = list(given) if _is_several(given) else [given]
        if not repeats:
            raise SipcapError(
                f"{name}: the group has no runs. Check the pattern that should have named them."
            )
        sources += [source for repeat in repeats for source in _sources(name, repeat)]
    return sources


def _is_several(given: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes)


def _sources(group: str, repeat: object) -> list[Source]:
    if isinstance(repeat, Run):
        return [Source(group, ", ".join(repeat.summary["capture"]["files"]), repeat)]
    files: list[Any] = list(repeat) if _is_several(repeat) else [repeat]
    if not files or not all(isinstance(file, str | os.PathLike) for file in files):
        raise SipcapError(f"{group}: {repeat!r} is not a run. Give a Run, a capture or a result folder.")
    names = [os.fspath(file) for file in files]
    if "-" in names or "" in names:
        cause = "standard input cannot be compared" if "-" in names else "no file is named"
        raise SipcapError(f"{group}: {cause}. Give a capture file or a result folder.")
    paths = [path for name in names for path in _expanded(name)]
    # Saved results cannot be parts of one capture, so several are repeats.
    if len(paths) > 1 and all(Path(path).is_dir() or is_summary(path) for path in paths):
        return [Source(group, path, (_absolute(path),)) for path in paths]
    return [Source(group, ", ".join(names), tuple(map(_absolute, paths)))]


def _expanded(name: str) -> list[str]:
    # A shell leaves the tilde and the pattern in NAME=~/run*.pcap alone.
    name = name if os.path.lexists(name) else os.path.expanduser(name)  # noqa: PTH111
    return [name] if os.path.lexists(name) else sorted(glob.glob(name)) or [name]  # noqa: PTH207


def _absolute(path: str) -> str:
    return str(Path(path).absolute())


def parse_arguments(arguments: list[str]) -> dict[str, list[str]]:
    """From [NAME=]RUN. A run without a name is a group of its own, called after its file."""
    pairs = [_split(argument) for argument in arguments]
    taken = [name or _stem(run) for name, run in dict.fromkeys(pairs)]
    groups: dict[str, list[str]] = {}
    for name, run in pairs:
        groups.setdefault(name or (_stem(run) if taken.count(_stem(run)) == 1 else run), []).append(run)
    return groups


def _split(argument: str) -> tuple[str, str]:
    name, equals, run = argument.partition("=")
    if not equals or os.path.lexists(_expanded(argument)[0]):
        return "", argument
    if not name or not run:
        raise SipcapError(f"{argument}: write NAME=RUN, such as old=before.pcap.")
    return name, run


def _stem(run: str) -> str:
    path = Path(run)
    while path.suffix.lower() in _SUFFIXES:
        path = path.with_suffix("")
    return path.name or run
