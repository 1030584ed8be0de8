"""Runs sipcap on built traffic and picks figures out of the result."""

import itertools
import subprocess
import sys
import time

import pytest

import sipcap

from .files import pcap

COMMAND = [sys.executable, "-m", "sipcap"]


@pytest.fixture
def save(tmp_path):
    """Writes bytes, or traffic as a pcap, to a new file and gives its path."""
    numbers = itertools.count(1)

    def write(content, name=None):
        path = tmp_path / (name or f"capture{next(numbers)}")
        path.write_bytes(content if isinstance(content, bytes) else pcap(content))
        return path

    return write


@pytest.fixture
def analyze(save):
    return lambda content, **options: sipcap.analyze(save(content), **options)


def cli(*arguments, stdin=b"", **options):
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=120, **options)
    return subprocess.CompletedProcess(command, done.returncode, done.stdout.decode(), done.stderr.decode())


def warnings(run):
    return {warning["code"]: warning["message"] for warning in run.summary["warnings"]}


def counted(counts):
    """Counts by name, without the zeros, which a summary may list or leave out."""
    return {str(name): count for name, count in counts.items() if count}


def only(table, **where):
    """The one row that has these values."""
    rows = (table.filter(**where) if where else table).to_dicts()
    assert len(rows) == 1, f"expected one row with {where}, found {len(rows)} in {table}"
    return rows[0]


def assert_has(row, tolerance=0.002, **expected):
    __tracebackhide__ = True
    found = {name: row[name] for name in expected}
    assert found == pytest.approx(expected, abs=tolerance), f"expected {expected}, found {found}"


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result
