import itertools

import pytest
from builder.cluster import cluster, start  # noqa: F401
from simulator import simulate


@pytest.fixture
def record(tmp_path):
    """Simulates a scenario, each time with another seed, and gives the capture's path."""
    seeds = itertools.count()

    def write(scenario):
        seed = next(seeds)
        return simulate(scenario, tmp_path / f"run{seed}.pcap", seed).path

    yield write
    for capture in tmp_path.glob("*.pcap"):
        capture.unlink()
