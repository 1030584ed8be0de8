"""Writes a set of files into a folder all at once, or not at all."""

import contextlib
import os
import shutil
import signal
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from sipcap.errors import SipcapError


@contextlib.contextmanager
def staged(folder: Path, own: Collection[str]) -> Iterator[Path]:
    """Gives a place to write in. What is written there replaces the `own` files, and no others."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    stage = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=".sipcap-", dir=folder))
        (stage / "new").mkdir()
        yield stage / "new"
        names = [
            path.relative_to(stage / "new").as_posix()
            for path in (stage / "new").rglob("*")
            if path.is_file()
        ]
        refuse_to_overwrite(folder, names, own)
        with _uninterrupted():
            _swap(folder, stage, names, own)
        missing = []
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise SipcapError(
            f"{folder}: the result could not be written ({cause}). Any earlier result there is unchanged. "
            "Free some space, or choose another folder."
        ) from None
    finally:
        with _uninterrupted():
            if stage:
                shutil.rmtree(stage, ignore_errors=True)
            for path in missing:
                with contextlib.suppress(OSError):
                    path.rmdir()


def refuse_to_overwrite(folder: Path, names: Collection[str], own: Collection[str]) -> None:
    for name in sorted(names):
        if name not in own and os.path.lexists(folder / name):
            raise SipcapError(
                f"{folder / name}: exists, and sipcap did not write it, or it has been changed since. Move "
                "it, or choose another folder."
            )


def _swap(folder: Path, stage: Path, names: list[str], own: Collection[str]) -> None:
    moves = [
        (folder / name, stage / f"old{index}") for index, name in enumerate(own) if (folder / name).is_file()
    ]
    moves += [(stage / "new" / name, folder / name) for name in names]
    done: list[tuple[Path, Path]] = []
    try:
        for source, target in moves:
            target.parent.mkdir(exist_ok=True)
            source.replace(target)
            done.append((source, target))
    except OSError:
        for source, target in reversed(done):
            target.replace(source)
        raise


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C waits until the block is over."""
    heard: list[int] = []
    try:
        earlier = {
            one: signal.signal(one, lambda number, _: heard.append(number))
            for one in (signal.SIGINT, signal.SIGTERM)
        }
    except ValueError:  # only the main thread hears signals
        earlier = {}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        if heard:
            signal.raise_signal(heard[0])
