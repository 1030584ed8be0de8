import itertools

import pytest
from builder.running import analyze, save  # noqa: F401
from simulator import simulate


@pytest.fixture
def record(tmp_path):
    """Simulates a scenario and gives its Truth. The captures are large, so none outlives its test."""
    numbers = itertools.count()
    yield lambda scenario, **options: simulate(scenario, tmp_path / f"test-{next(numbers)}.pcap", **options)
    for capture in tmp_path.glob("*.pcap"):
        capture.unlink()
