"""Short ways for a test to read a verdict."""

import pytest


def near(load, share=0.02):
    """Loads are measured, so 50 may read as 49.9."""
    return pytest.approx(load, rel=share)


def bracket(run):
    return run.capacity.status, run.capacity.load, run.capacity.next_load


def criteria(run):
    return {criterion["name"]: criterion for criterion in run.summary["capacity"]["criteria"]}


def of_steps(run, field):
    return [step[field] for step in run.summary["steps"]]


def warning_codes(run):
    return {warning["code"] for warning in run.summary["warnings"]}
