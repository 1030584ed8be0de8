"""The quick part of the score: each shape of load test once."""

import pytest
from simulator import SHAPES, score, simulate_shape
from simulator.grading import capacity_faults, describe_answer, describe_truth, explanation_faults

import sipcap


@pytest.mark.parametrize("name", SHAPES)
def test_steps_capacity_and_blame(name, tmp_path):
    truth = simulate_shape(name, 0, tmp_path / "test.pcap")
    summary = sipcap.analyze(truth.path).summary
    truth.path.unlink()
    faults = capacity_faults(truth, summary) + explanation_faults(truth, summary)
    assert not faults, f"truth: {describe_truth(truth)}\nsipcap: {describe_answer(summary)}"


def test_the_score_command_passes_right_answers(capsys):
    assert score.main(["--shape", "no_knee", "--count", "2"]) == 0
    assert "2 of 2" in capsys.readouterr().out


def test_the_score_command_fails_a_false_knee_and_names_its_seed(capsys, monkeypatch):
    analyze = sipcap.analyze
    monkeypatch.setattr(sipcap, "analyze", lambda path: analyze(path, limits={"srd_p95_ms": 0.01}))
    assert score.main(["--shape", "no_knee", "--count", "1", "--seed", "7"]) == 1
    output = capsys.readouterr().out
    assert "MISS --shape no_knee --seed 7" in output
    assert "False knees: 1" in output
