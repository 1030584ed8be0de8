"""Spares a command the import of pydantic, about 0.1 s, unless one of its values needs converting.

Typer builds a pydantic validator for every parameter, even for text and for options that were not given.
It has no setting for that. The hook used here is not documented, so pyproject.toml holds Typer's version.
"""

import os
from pathlib import Path
from typing import Any

from typer.core import TyperCommand, TyperGroup


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_plain_values(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_plain_values(super().get_params(ctx))


def _with_plain_values(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        parameter.get_runtime_param = _PlainValues
    return parameters


class _PlainValues:
    """Ignores constraints such as `exists=True`. A test checks every parameter against Typer's own way."""

    def coerce(self, value: Any, param: Any, ctx: Any) -> Any:
        wanted = param.type_descriptor.annotation
        if value is None:
            return () if param.multiple or param.nargs == -1 else None
        if wanted is str and isinstance(value, str):
            return value
        if wanted == list[str] and isinstance(value, list | tuple):
            return [str(one) for one in value]
        if wanted is Path and (os.access(value, os.R_OK) or not os.access(value, os.F_OK)):
            return Path(value)
        return type(param).get_runtime_param(param).coerce(value, param=param, ctx=ctx)
