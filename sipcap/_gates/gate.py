"""One gate's result."""

from typing import TypedDict


class Gate(TypedDict):
    """An entry of `gates` in the JSON. `reason` is one or more whole sentences."""

    name: str
    passed: bool
    reason: str


def passed(name: str, reason: str) -> Gate:
    return Gate(name=name, passed=True, reason=reason)


def failed(name: str, reason: str) -> Gate:
    return Gate(name=name, passed=False, reason=reason)


def unchecked(name: str, cause: str) -> Gate:
    return failed(name, f"It cannot be checked: {cause}.")
