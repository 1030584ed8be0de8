"""Records SIPp and Kamailio in network namespaces of their own, and validates what SIPp reported."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import sipp_edits as edits

import sipcap

pytestmark = pytest.mark.slow

RECORD = Path(__file__).parents[2] / "scripts" / "record.py"


def test_a_fresh_recording_validates(program, tmp_path):
    for name in ("sipp", "kamailio", "tcpdump", "ip"):
        program(name)
    if os.geteuid() != 0:
        pytest.skip("recording needs root")
    options = ["--out", tmp_path, "--name", "live", "--loads", "5,10,20", "--step-seconds", "3"]
    done = subprocess.run(
        [sys.executable, RECORD, "proxy", *options], capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr

    run, folder = sipcap.analyze(next(tmp_path.glob("live.pcap*"))), tmp_path / "live.sipp"
    checks = sipcap.validate(run, sipp_stat=folder / "*/*.csv", sipp_rtt=folder / "*/*.csv").checks

    # A busy machine moves delays, rates and the edges of steps, but not how many calls each run made.
    totals = checks.filter(metric="attempts").group_by("file").agg(pl.all().sort_by("claimed").last())
    assert sorted(totals.select("claimed", "measured").rows()) == [(15, 15), (30, 30), (60, 60)]
    assert checks.filter(pl.col("metric").is_in(["successful", "failed"]), verdict="differs").rows() == []
    assert {"rrd_mean_ms", "srd_mean_ms"} <= set(checks.filter(source="sipp_rtt")["metric"])

    def invent_calls(rows):
        return [row | {"OutgoingCall(C)": "99", "TotalCallCreated": "99"} for row in rows[-1:]]

    invented = edits.copy_runs(folder, tmp_path / "false", invent_calls)["sipp_stat"]
    assert not sipcap.validate(run, sipp_stat=invented).agrees
