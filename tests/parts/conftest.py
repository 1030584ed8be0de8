import pytest
from builder.cluster import cluster, start  # noqa: F401
from builder.running import save  # noqa: F401
from simulator import Device, Scenario, Step, Trouble, simulate

pytest.register_assert_rewrite("splitting")


@pytest.fixture(scope="session")
def staircase(tmp_path_factory):
    """Three minutes of short calls through a proxy, which refuses some in the last step."""
    steps = [Step(10, 60), Step(15, 60), Step(20, 60, trouble=Trouble(dut_refuses=0.1))]
    return simulate(Scenario(steps, Device()), tmp_path_factory.mktemp("parts") / "staircase.pcap").path
