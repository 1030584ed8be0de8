"""Folders saved by released versions must open in every later one. Never regenerate them.

Each is of a simulated test through a media relay: 2, 4 and 6 calls at once, in 24, 32 and 36 calls that open
with a REGISTER. In the last step the DUT takes 400 ms. Only report.html was removed, for its size.
"""

import json
from pathlib import Path

import pytest

import sipcap

FOLDERS = sorted((Path(__file__).parent / "released").iterdir())
CALLS = 24 + 32 + 36
pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def assert_whole(run):
    assert run.steps["attempts"].to_list() == [24, 32, 36]
    heights = [table.height for table in (run.calls, run.registrations, run.legs, run.streams)]
    assert heights == [CALLS, CALLS, 2 * CALLS, 4 * CALLS]
    assert run.transactions.filter(method="INVITE")["call_id"].n_unique() == CALLS
    assert run.timeline["attempts"].sum() == CALLS


def test_it_opens_whole(folder):
    run = sipcap.load(folder)
    assert_whole(run)
    assert run.summary == json.loads((folder / "summary.json").read_text())
    assert (run.capacity.load, run.capacity.next_load) == pytest.approx((4, 6), rel=0.01)


def test_it_can_be_judged_anew(folder):
    run = sipcap.analyze(folder, limits={"srd_p95_ms": 2000, "rrd_p95_ms": 2000})
    assert_whole(run)
    assert (run.capacity.status, run.capacity.load) == ("not_reached", pytest.approx(6, rel=0.01))


@pytest.mark.mostly_slow
def test_it_can_be_saved_again_with_its_report(folder, tmp_path):
    sipcap.load(folder).save(tmp_path)
    assert_whole(sipcap.load(tmp_path))
    assert "concurrent calls" in (tmp_path / "report.html").read_text(encoding="utf-8")
