"""Writes a set of files into a folder all at once, or not at all.

The files are written in a hidden stage inside the folder, which its writer keeps locked. One that nobody has
locked was left by a run that was killed, and its parts tell the next run how far that one had got.
"""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from sipcap._results.locks import locked
from sipcap._signals import uninterrupted
from sipcap.errors import SipcapError

OwnFiles = Callable[[Path], Collection[str]]
"""Gives the files in a folder that an earlier result put there, and that a new one replaces."""

_PREFIX = ".sipcap-"
# Being written; moved out of the folder; whole, and on their way into it.
_NEW, _OLD, _READY = "new", "old", "ready"
# Another run holds a folder only while it moves files. `flock DIR sipcap ...` holds it throughout.
_PATIENCE_S = 10


@contextlib.contextmanager
def drafts(folder: Path) -> Iterator[Path]:
    """An empty place inside the folder, which is gone afterwards."""
    _clear_abandoned(folder)
    with contextlib.ExitStack() as held:
        try:
            with uninterrupted():
                stage = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=folder))
                held.enter_context(locked(stage, _PATIENCE_S))
                held.callback(shutil.rmtree, stage, ignore_errors=True)
                (stage / _NEW).mkdir()
            yield stage / _NEW
        finally:
            with uninterrupted():
                held.close()


@contextlib.contextmanager
def staged(folder: Path, own: OwnFiles) -> Iterator[Path]:
    """Gives a place to write in. What is written there replaces the `own` files, and no others."""
    # Not at the top, since a folder is checked before the engine starts.
    from polars.exceptions import PolarsError

    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with drafts(folder) as new:
            yield new
            # Another run may have finished meanwhile, and its result is replaced like any earlier one.
            with locked(folder, _PATIENCE_S):
                earlier = own(folder)
                _refuse_to_overwrite(folder, _files(new), earlier)
                with uninterrupted():
                    _swap(folder, new.parent, earlier)
        missing = []
    except (OSError, PolarsError) as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise SipcapError(
            f"{folder}: the result could not be written ({cause}). Any earlier result there is unchanged. "
            "Free some space, or choose another folder."
        ) from None
    finally:
        with uninterrupted():
            for path in missing:
                with contextlib.suppress(OSError):
                    path.rmdir()


def check_replaceable(folder: Path, names: Collection[str], own: OwnFiles) -> None:
    """Refuses a folder in which files of these names are somebody else's."""
    with locked(folder, _PATIENCE_S):
        _clear_abandoned(folder)
        _refuse_to_overwrite(folder, names, own(folder))


def _refuse_to_overwrite(folder: Path, names: Collection[str], own: Collection[str]) -> None:
    for name in sorted(names):
        if name not in own and os.path.lexists(folder / name):
            raise SipcapError(
                f"{folder / name}: exists, and sipcap did not write it, or it has been changed since. Move "
                "it, or choose another folder."
            )


def _files(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def _move(names: Collection[str], source: Path, target: Path) -> None:
    for name in names:
        if (source / name).is_file() and not os.path.lexists(target / name):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).replace(target / name)


def _swap(folder: Path, stage: Path, own: Collection[str]) -> None:
    names = _files(stage / _NEW)
    try:
        _move(own, folder, stage / _OLD)
        (stage / _NEW).rename(stage / _READY)
        _move(names, stage / _READY, folder)
    except OSError:
        if (stage / _READY).exists():
            _move(names, folder, stage / _READY)
        _move(own, stage / _OLD, folder)
        raise


def _clear_abandoned(folder: Path) -> None:
    """A swap that was cut short is finished or undone, so that the folder holds one whole result."""
    for stage in folder.glob(_PREFIX + "?" * 8):
        with contextlib.suppress(OSError), locked(stage) as is_abandoned:
            # An empty one may be about to be locked.
            parts = [path.name for path in stage.iterdir()] if is_abandoned and not stage.is_symlink() else []
            if parts and all(re.fullmatch(rf"{_NEW}|{_OLD}\d*|{_READY}", part) for part in parts):
                kept = stage / (_READY if _READY in parts else _OLD)
                if _READY in parts or _NEW in parts:
                    _move(_files(kept), kept, folder)
                shutil.rmtree(stage)
