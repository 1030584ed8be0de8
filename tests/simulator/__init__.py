"""Writes the capture of a made-up load test, and says what is true of it."""

from .run import simulate
from .scenario import Device, Scenario, Step, Trouble, success_shares
from .shapes import SHAPES, rfc_7502_search, simulate_shape
from .sysstat import write_sadf
from .truth import TrueStep, Truth

__all__ = [
    "SHAPES",
    "Device",
    "Scenario",
    "Step",
    "Trouble",
    "TrueStep",
    "Truth",
    "rfc_7502_search",
    "simulate",
    "simulate_shape",
    "success_shares",
    "write_sadf",
]
