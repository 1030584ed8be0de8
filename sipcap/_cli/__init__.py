"""The command line. Commands import what they need when they run, so that --help is quick."""

import atexit
import gc
import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from sipcap._cli import plain_values
from sipcap._cli.streams import guard_streams
from sipcap._cli.terminal import complain
from sipcap._signals import end_as_after_ctrl_c
from sipcap._version import __version__
from sipcap.errors import SipcapError

# Each is a function, in a module of the same name.
_COMMANDS = ("analyze", "show", "extract", "validate", "compare")


def build_app(commands: Iterable[str] = _COMMANDS) -> typer.Typer:
    app = typer.Typer(
        callback=_sipcap,
        cls=plain_values.Group,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in commands:
        app.command(cls=plain_values.Command)(getattr(import_module(f"{__name__}.{name}"), name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sipcap {__version__}")
        raise typer.Exit


def _sipcap(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Finds a SIP device's capacity from a packet capture of its load test.

    Exit status: 0 analysed; 1 a check that was asked for failed; 2 wrong usage or unreadable input;
    130 interrupted.
    """


def main() -> None:
    # Imports make many objects and no garbage. Looking through them, then and at exit, costs 0.1 s.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    guard_streams()
    end_as_after_ctrl_c()
    try:
        try:
            # Typer reads the signature of every command that it is given, even if another one is to run.
            named = [name for name in sys.argv[1:2] if name in _COMMANDS]
            build_app(named or _COMMANDS)(prog_name="sipcap")
        finally:
            sys.stdout.flush()
    except SipcapError as error:
        complain(str(error))
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        complain(f"{error.filename or 'output'}: {error.strerror or error}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries it again on exit
        sys.exit(2)
    except Exception as error:
        if os.environ.get("SIPCAP_TRACEBACK"):
            raise
        complain(
            f"{type(error).__name__}: {error}\nThis is a bug. Please report it; SIPCAP_TRACEBACK=1 shows "
            "where."
        )
        sys.exit(2)
