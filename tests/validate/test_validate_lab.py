"""The reference lab's captures, with SIPp's files and the per-step figures of the lab's own bookkeeping."""

import json
from types import SimpleNamespace

import polars as pl
import pytest
import sipp_edits as edits
from sipp_edits import copy_runs, differences

import sipcap

pytestmark = pytest.mark.slow

LAB = [
    "b2bua", "generator_limited", "media_steps", "outcomes", "proxy_healthy", "proxy_staircase",
    "proxy_steps", "ramp", "rate_search", "register_burst", "tcp_steps", "udp_fragments",
]  # fmt: skip
WITH_FAILURES = {"outcomes", "proxy_staircase", "proxy_steps", "ramp", "rate_search"}
# Their delays are about one tick of SIPp's clock, so half of one is within the tolerance.
TOO_QUICK = {"generator_limited", "media_steps"}
REASONS = {
    "generator_limited": "capped by -l",
    "outcomes": "35 attempts ending in INVITE 486",
    "proxy_steps": "repeated ACKs",
    "rate_search": "145 attempts ending in BYE 408",
    "register_burst": "436 attempts ending in REGISTER timeout",
    "tcp_steps": "waiting in the sender",
}


@pytest.fixture(scope="module", params=LAB)
def lab(request, reference_captures):
    name, folder = request.param, reference_captures / "lab"
    return SimpleNamespace(
        name=name,
        run=sipcap.analyze(next(folder.glob(f"{name}.pcap*"))),
        sipp=folder / f"{name}.sipp",
        steps=json.loads((folder / f"{name}.truth.json").read_text())["steps"],
    )


def test_untouched_files_agree_or_are_explained(lab):
    validation = sipcap.validate(lab.run, sipp_stat=lab.sipp / "run*/*", sipp_rtt=lab.sipp / "run*/*")
    assert differences(validation) == []
    assert "not_checkable" not in validation.checks["verdict"]
    if lab.name in REASONS:
        assert validation.checks.filter(verdict="explained")["reason"].str.contains(REASONS[lab.name]).any()


def test_unnamed_files_with_few_rows_and_another_clock_agree(lab, tmp_path):
    changes = edits.keep_first_and_last_rows, edits.restamp(7201.7, edits.local_time)
    validation = sipcap.validate(lab.run, **copy_runs(lab.sipp, tmp_path, *changes, anonymous=True))
    assert differences(validation) == []
    assert "not_checkable" not in validation.checks["verdict"]


def test_falsified_files_differ(lab, tmp_path):
    def caught(edit, keyword):
        return not sipcap.validate(lab.run, **{keyword: copy_runs(lab.sipp, tmp_path, edit)[keyword]}).agrees

    assert caught(edits.inflate_attempts, "sipp_stat")
    assert caught(edits.hide_failures, "sipp_stat") == (lab.name in WITH_FAILURES)
    assert caught(edits.halve_delays, "sipp_stat") == (lab.name not in TOO_QUICK)
    assert caught(edits.halve_delays, "sipp_rtt") == (lab.name not in TOO_QUICK)


def test_the_labs_own_counts_as_claims(lab, tmp_path):
    names = ("load", "attempts", "successful", "failed", "retransmissions", "timeouts")
    pl.DataFrame([{name: step.get(name) for name in names} for step in lab.steps]).write_csv(
        tmp_path / "c.csv"
    )
    checks = sipcap.validate(lab.run, claims=tmp_path / "c.csv").checks
    # The lab slices a ramp at other moments than sipcap does, so only the loads can be the same.
    compared = checks.filter(metric="load") if lab.name == "ramp" else checks
    assert compared.filter(verdict="differs").rows() == []
    assert sorted(checks.filter(metric="load")["claimed"]) == sorted(step["load"] for step in lab.steps)
    # Under 20 calls a second, a slice of the ramp spans several of the lab's one-second steps.
    judged = checks.filter(metric="load").filter((pl.col("claimed") >= 20) | (lab.name != "ramp"))
    assert judged["step"].drop_nulls().n_unique() == judged.height
