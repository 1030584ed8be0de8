import pytest
from builder.running import analyze, save  # noqa: F401
from simulator import Scenario, Step, Trouble, simulate

pytest.register_assert_rewrite("saved")


@pytest.fixture(scope="session")
def load_test(tmp_path_factory):
    """Good at 10 and 20 calls a second. At 30 the DUT takes 400 ms."""
    steps = [Step(10, 10, 4), Step(20, 10, 4), Step(30, 10, 4, Trouble(dut_delay=0.4))]
    return simulate(Scenario(steps), tmp_path_factory.mktemp("results") / "test.pcap").path
