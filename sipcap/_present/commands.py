"""Commands that sipcap suggests. Each keeps the options in force, so that it sees the same test."""

import shlex
from collections.abc import Collection, Mapping
from typing import Any

from sipcap._options import DEFAULT_LIMITS

Settings = Mapping[str, Any]

# A result folder has no packets, and refuses these.
NEED_PACKETS = ("--alias", "--header", "--keylog", "--filter", "--from", "--to", "--t1", "--messages")
# These change the verdict or the tables, and nothing in a call's ladder.
VERDICT_ONLY = ("--limit", "--header", "--sar", "--messages")
_DEFAULT_T1_MS = 500
_MOST_FILES = 3


def given_limits(settings: Settings) -> dict[str, float | str]:
    """The user's own. One that equals its default counts too, since it replaces the test for a leap."""
    limits = settings["limits"]
    changed = [name for name, value in limits.items() if value != DEFAULT_LIMITS.get(name)]
    # The first release did not save which were given.
    return {name: limits[name] for name in settings.get("limits_given", changed)}


def options_in_force(settings: Settings, without: Collection[str] = ()) -> list[str]:
    """The arguments that give `summary["settings"]` again, less the flags that a command does not take."""
    given = [
        *(("--dut", one) for one in ([] if settings["dut"] == "auto" else settings["dut"])),
        *(("--alias", one) for one in settings.get("alias", [])),
        *(("--keylog", one) for one in settings.get("keylog", [])),
        *(("--header", one) for one in settings.get("headers", [])),
        *((f"--{name}", settings[name]) for name in ("filter", "from", "to", "steps", "sar")),
        ("--axis", None if settings["axis"] == "auto" else settings["axis"]),
        *(("--limit", f"{name}={_text(value)}") for name, value in given_limits(settings).items()),
        ("--t1", None if settings["t1_ms"] == _DEFAULT_T1_MS else settings["t1_ms"]),
    ]
    arguments = [
        word
        for flag, value in given
        if value is not None and flag not in without
        for word in option(flag, value)
    ]
    return arguments + ["--messages"] * (settings["messages"] and "--messages" not in without)


def option(flag: str, value: float | str) -> list[str]:
    text = _text(value)
    return [f"{flag}={text}"] if text.startswith("-") else [flag, text]


def command_line(name: str, files: list[str], arguments: list[str]) -> str:
    """A line to paste into a POSIX shell."""
    names = [f"./{file}" if file.startswith("-") else file for file in files]
    captures = names if len(files) <= _MOST_FILES and "-" not in files else ["CAPTURE..."]
    return " ".join(map(_quoted, ["sipcap", name, *captures, *arguments]))


def show_command(summary: Mapping[str, Any], call_id: str) -> str:
    kept = options_in_force(summary["settings"], without=VERDICT_ONLY)
    return command_line("show", summary["capture"]["files"], [*option("--call", call_id), *kept])


def step_in_trouble(summary: Mapping[str, Any]) -> int | None:
    """The step at which the DUT gave out, or else the lightest in which anything failed."""
    steps = sorted(summary["steps"], key=lambda step: step["load"])
    failing = {one["step"] for one in summary.get("failures", [])}
    chosen = [
        step for step in steps if step["passed"] is False and step["load"] == summary["capacity"]["next_load"]
    ]
    return next((step["step"] for step in chosen or steps if chosen or step["step"] in failing), None)


def extract_command(summary: Mapping[str, Any]) -> str | None:
    if "failures" not in summary or (step := step_in_trouble(summary)) is None:
        return None
    if summary["capacity"]["axis"] == "connections_per_s":  # no call was read
        return None
    failed = any(one["step"] == step for one in summary["failures"])
    chosen = [
        "--step",
        str(step),
        *["--failed"] * failed,
        "--write",
        "failed.pcapng" if failed else f"step{step}.pcapng",
    ]
    kept = options_in_force(summary["settings"], without=("--sar", "--messages", "--header"))
    return command_line("extract", summary["capture"]["files"], [*chosen, *kept])


def _text(value: float | str) -> str:
    """A time may have no exponent, and must keep its microseconds."""
    if isinstance(value, str):
        return value
    return (f"{value:.6f}" if round(value, 6) == value else f"{value:.20f}").rstrip("0").rstrip(".")


def _quoted(word: str) -> str:
    """What cannot be printed goes as $'...' escapes, so that it survives being copied."""
    if word.isprintable():
        return shlex.quote(word)
    plain = set(range(0x20, 0x7F)) - set(b"'\\!")
    octets = word.encode(errors="surrogateescape")
    return "$'" + "".join(chr(octet) if octet in plain else f"\\{octet:03o}" for octet in octets) + "'"
