import itertools

import pytest
from builder.running import save  # noqa: F401
from simulator import simulate


@pytest.fixture
def record(tmp_path):
    """Simulates a scenario, each time with another seed, and gives the capture's path."""
    seeds = itertools.count()
    yield lambda scenario: simulate(scenario, tmp_path / f"run{(seed := next(seeds))}.pcap", seed).path
    for capture in tmp_path.glob("*.pcap"):
        capture.unlink()
