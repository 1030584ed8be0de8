"""--config: a command's options from a TOML file. The command line overrules them."""

from pathlib import Path
from typing import Any

import typer

from sipcap.errors import SipcapError

_LIMITS = "sipcap.limits"


def apply_config(context: typer.Context, path: Path | None) -> Path | None:
    """Runs before the other options are read, and makes the file's values their defaults."""
    if path is None:
        return None
    given = _read(path)
    options = {
        flag.removeprefix("--"): option
        for option in context.command.params
        for flag in option.opts
        if flag.startswith("--") and flag != "--config"
    }
    limits = given.pop("limits", {})
    if not isinstance(limits, dict):
        raise SipcapError(f"{path}: limits must be a table. Write [limits], and NAME = VALUE lines under it.")
    defaults = {}
    for key, value in given.items():
        if key not in options:
            raise SipcapError(
                f"{path}: {key} is not an option. The keys are {', '.join(options)} and [limits]."
            )
        defaults[str(options[key].name)] = _value(context, options[key], value, f"{path}: {key}")
    context.meta[_LIMITS] = _limits(path, defaults.pop("limits", []), limits)
    context.default_map = defaults
    return path


def configured_limits(context: typer.Context) -> dict[str, float | str]:
    """Kept apart from the defaults, so that one --limit replaces one limit and not all."""
    return dict(context.meta.get(_LIMITS, {}))


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    from sipcap._inputs.refusals import SizeLimit
    from sipcap._inputs.text import read_text

    try:
        return tomllib.loads(read_text(path, SizeLimit(1, "It should hold only options")))
    except tomllib.TOMLDecodeError as error:
        raise SipcapError(f"{path}: is not valid TOML: {error}.") from None


def _value(context: typer.Context, option: Any, value: object, where: str) -> object:
    if option.is_flag:
        if not isinstance(value, bool):
            raise SipcapError(f"{where} must be true or false.")
        return value
    values = value if isinstance(value, list) and option.multiple else [value]
    if any(isinstance(one, bool | list | dict) for one in values):
        raise SipcapError(f"{where} must be a number or a text{', or a list of them' * option.multiple}.")
    texts = [str(one) for one in values] if option.multiple else str(value)
    try:
        option.process_value(context, texts)
    except typer.BadParameter as error:
        raise SipcapError(f"{where}: {error.message}") from None
    return texts


def _limits(path: Path, listed: Any, table: dict[str, Any]) -> dict[str, Any]:
    from sipcap._options import check_limits

    pairs = {name: value for name, _, value in (text.partition("=") for text in listed)}
    try:
        return check_limits(pairs | table)
    except SipcapError as error:
        raise SipcapError(f"{path}: in [limits], {str(error).removeprefix('--limit ')}") from None
