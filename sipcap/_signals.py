"""How the process hears Ctrl-C, a kill and the loss of its terminal."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from types import FrameType

_INTERRUPTIONS = [signal.Signals[name] for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Interrupted(KeyboardInterrupt):
    """Once a plain one has passed through `exec`, as in defining a dataclass, CPython ends by SIGINT."""


def end_as_after_ctrl_c() -> None:
    """Makes a kill and a hang-up unwind the stack too, so that temporary files are cleared away."""

    def interrupt(number: int, _: FrameType | None) -> None:
        # A closing terminal and its shell each send SIGHUP, and the second must not cut the clearing short.
        if number != signal.SIGINT:
            signal.signal(number, signal.SIG_IGN)
        raise _Interrupted(number)

    def repeat_if_swallowed(unraisable: "sys.UnraisableHookArgs") -> None:
        """Python discards what is raised in a finaliser, and every import runs some."""
        if isinstance(unraisable.exc_value, _Interrupted):
            (number,) = unraisable.exc_value.args
            signal.signal(number, interrupt)
            threading.Timer(0.01, os.kill, (os.getpid(), number)).start()
        else:
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = repeat_if_swallowed
    for number in _INTERRUPTIONS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)


def let_ctrl_c_end_reads() -> None:
    """Importing polars makes a read that waits on a pipe carry on through Ctrl-C. This undoes that."""
    if hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)


@contextlib.contextmanager
def first_ctrl_c_noted(heard: threading.Event) -> Iterator[None]:
    """In this block the first Ctrl-C only sets `heard`. A second one interrupts as usual."""
    earlier = signal.getsignal(signal.SIGINT)

    def note(*_: object) -> None:
        signal.signal(signal.SIGINT, earlier)
        heard.set()

    if earlier != signal.SIG_IGN:
        signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """An interruption waits until the block is over."""
    heard: list[int] = []
    try:
        earlier = {one: signal.signal(one, lambda number, _: heard.append(number)) for one in _INTERRUPTIONS}
    except ValueError:  # only the main thread hears signals
        earlier = {}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        for one in dict.fromkeys(heard):
            signal.raise_signal(one)
