"""Short ways to build a comparison's input and to read its result."""

import os

from builder.running import wait_for
from simulator import Device, Scenario, Step, Trouble


def staircase(*loads, holds=float("inf"), seconds=5, latency=0.001, kind="proxy", **options):
    """The DUT refuses a fifth of the attempts above the load that it `holds`."""
    steps = [Step(load, seconds, 4, Trouble(dut_refuses=0.2 * (load > holds))) for load in loads]
    return Scenario(steps, Device(kind, latency=latency), **options)


def group(comparison, name):
    return next(one for one in comparison.summary["groups"] if one["name"] == name)


def figures(comparison, name, metric, field="mean"):
    return [step["metrics"][metric][field] for step in group(comparison, name)["steps"]]


def of_steps(comparison, name, field):
    return [step[field] for step in group(comparison, name)["steps"]]


def bracket(comparison, name):
    capacity = group(comparison, name)["capacity"]
    return capacity["status"], capacity["load"], capacity["next_load"]


def codes(comparison):
    return {warning["code"] for warning in comparison.summary["warnings"]}


def once_read(pipe):
    """Opens a named pipe for writing. That succeeds only once it has a reader, whom it then holds up."""

    def opened():
        try:
            return os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return None

    descriptor = wait_for(opened)
    os.set_blocking(descriptor, True)
    return os.fdopen(descriptor, "wb", buffering=0)
