"""Finds a SIP device's capacity from a packet capture of its load test.

>>> run = sipcap.analyze("trace.pcap")
>>> run.capacity.load
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sipcap._version import __version__ as __version__
from sipcap.errors import SipcapError

if TYPE_CHECKING:
    from sipcap._api import analyze, load
    from sipcap._compare import Comparison, compare
    from sipcap._run import Capacity, Run
    from sipcap._validate import Validation, validate

__all__ = [
    "Capacity",
    "Comparison",
    "Run",
    "SipcapError",
    "Validation",
    "analyze",
    "compare",
    "load",
    "validate",
]

# Imported on first use, so that `sipcap --help` does not wait for polars.
_HOMES = {
    "analyze": "_api",
    "load": "_api",
    "Capacity": "_run",
    "Run": "_run",
    "compare": "_compare",
    "Comparison": "_compare",
    "validate": "_validate",
    "Validation": "_validate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sipcap' has no attribute {name!r}")
    return getattr(import_module(f"sipcap.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
