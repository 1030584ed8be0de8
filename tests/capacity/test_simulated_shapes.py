"""Each shape of load test with scripted trouble, once."""

import pytest
from simulator import SHAPES, simulate_shape
from simulator.grading import capacity_faults, describe_answer, describe_truth, explanation_faults

import sipcap


@pytest.mark.slow
@pytest.mark.parametrize("name", SHAPES)
def test_steps_capacity_and_blame(name, tmp_path):
    truth = simulate_shape(name, 0, tmp_path / "test.pcap")
    summary = sipcap.analyze(truth.path).summary
    truth.path.unlink()
    faults = capacity_faults(truth, summary) + explanation_faults(truth, summary)
    assert not faults, f"truth: {describe_truth(truth)}\nsipcap: {describe_answer(summary)}"
