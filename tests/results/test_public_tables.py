"""The tables of a run: their columns, types and order."""

import gc
import json
import tempfile

import polars as pl
import pytest
from builder import CALLER, Frame, Leg, frames, noise
from polars.testing import assert_frame_equal
from saved import TABLES, mixed_traffic

import sipcap
from sipcap._facts import spool

TIME = pl.Datetime("ns", "UTC")
PROMISED = {
    "calls": {
        pl.String: "call_id caller callee outcome ended_by",
        TIME: "start",
        pl.Int64: "frame step final_status srd_status retransmissions timeouts legs",
        pl.Float64: "rrd_ms srd_ms answer_delay_ms sdt_s sdd_ms dut_delay_ms "
        "mean_jitter_ms max_delta_ms loss_pct",
    },
    "legs": {pl.String: "call_id parent_call_id src dst linked_by", pl.Int64: "src_port dst_port step"},
    "registrations": {
        pl.String: "call_id aor kind outcome",
        TIME: "start",
        pl.Boolean: "challenged",
        pl.Int64: "step final_status retransmissions",
        pl.Float64: "rrd_ms",
    },
    "transactions": {
        pl.String: "call_id method src dst transport",
        TIME: "start",
        pl.Boolean: "timed_out",
        pl.Int64: "cseq frame step final_status retransmissions response_retransmissions",
        pl.Float64: "first_response_ms final_response_ms",
    },
    "streams": {
        pl.String: "call_id src dst codec",
        pl.Int64: "step src_port dst_port ssrc packets lost duplicates reordered",
        pl.Float64: "mean_jitter_ms max_jitter_ms max_delta_ms max_gap_ms mos",
    },
    "timeline": {TIME: "time", pl.Int64: "attempts failures retransmissions"},
    "steps": {
        TIME: "start end steady_start steady_end",
        pl.Boolean: "sustained passed",
        pl.Int64: "attempts calls_attempts registrations_attempts media_streams calls_srd_ms_count",
        pl.Float64: "load cps registrations_per_s concurrent_calls goodput_per_s calls_srd_ms_p95",
    },
    "messages": {
        pl.String: "src dst call_id method",
        TIME: "time",
        pl.Boolean: "retransmission",
        pl.Int64: "frame status cseq",
    },
}


@pytest.fixture
def runs(analyze, load_test):
    return {
        "mixed": analyze(mixed_traffic(), messages=True),
        "load test": sipcap.analyze(load_test, messages=True),
        "no SIP": analyze([noise(0)], messages=True),
        "no packets": analyze([], messages=True),
    }


@pytest.mark.parametrize("table", TABLES)
def test_columns_and_types_are_as_promised_whatever_the_capture(runs, table):
    promised = {name: dtype for dtype, names in PROMISED[table].items() for name in names.split()}
    schema = getattr(runs["mixed"], table).schema
    assert {name: schema.get(name) for name in promised} == promised
    for name, run in runs.items():
        assert getattr(run, table).schema == schema, name
    assert getattr(runs["no packets"], table).is_empty()


@pytest.mark.parametrize("table", TABLES)
def test_rows_come_in_time_order(runs, table):
    tables = [getattr(run, table) for run in runs.values()]
    assert max(frame.height for frame in tables) > 1
    assert all(frame["time" if "time" in frame.columns else "start"].is_sorted() for frame in tables)


def test_what_was_not_measured_is_null_and_a_count_of_none_is_zero(runs):
    busy = runs["mixed"].calls.row(1, named=True)
    assert [busy[name] for name in ("answer_delay_ms", "sdt_s", "sdd_ms", "loss_pct", "step")] == [None] * 5
    assert (busy["retransmissions"], busy["timeouts"]) == (0, 0)
    for run in runs.values():
        json.dumps(run.summary, allow_nan=False)
        for table in TABLES:
            floats = getattr(run, table).select(pl.selectors.float())
            assert [column.name for column in floats if not column.is_finite().all()] == []


def test_every_row_of_a_call_carries_its_step(runs):
    run = runs["load test"]
    assert run.calls["step"].value_counts().sort("step")["count"].to_list() == pytest.approx(
        [100, 200, 300], abs=1
    )
    steps = set(run.calls.select("call_id", "step").rows())
    for table in (run.legs, run.transactions, run.messages):
        assert set(table.filter(pl.col("step").is_not_null()).select("call_id", "step").rows()) == steps


def test_capacity_has_the_fields_of_the_summary(runs):
    run = runs["load test"]
    assert {name: getattr(run.capacity, name) for name in run.summary["capacity"]} == run.summary["capacity"]
    assert (run.capacity.status, run.capacity.load) == ("found", pytest.approx(20, rel=0.02))


@pytest.mark.slow
@pytest.mark.parametrize("on_disk", [False, True], ids=["in-memory", "spilled"])
def test_a_scan_outlives_its_run_and_its_capture(save, monkeypatch, on_disk):
    # More messages than the engine's first batch holds.
    request = Leg().play("OPTIONS 0").messages[0]
    data = frames([request])[0].data
    capture = save([Frame(400 * n, data) for n in range(40_000)])
    if on_disk:
        monkeypatch.setattr(spool, "_HELD_BYTES", 0)
    run = sipcap.analyze(capture, messages=True)
    scan = run.scan("messages")
    del run
    capture.unlink()
    gc.collect()
    assert isinstance(scan, pl.LazyFrame)
    assert scan.collect()["frame"].to_list() == list(range(1, 40_001))
    assert scan.select("src").unique().collect().item() == CALLER.address


@pytest.mark.mostly_slow
@pytest.mark.parametrize("table", TABLES)
def test_a_scan_gives_the_table(analyze, table):
    run = analyze(mixed_traffic(), messages=True)
    assert_frame_equal(run.scan(table).collect(), getattr(run, table))


def test_a_table_that_is_not_there(analyze):
    run = analyze(mixed_traffic())
    with pytest.raises(sipcap.SipcapError, match="messages=True"):
        run.scan("messages")
    with pytest.raises(sipcap.SipcapError, match=r"'cals'.*calls"):
        run.scan("cals")


def test_a_path_may_be_text_or_a_path_or_several(save):
    traffic = sorted(mixed_traffic(), key=lambda one: one.ms)
    whole, early, late = save(traffic), save(traffic[:30]), save(traffic[30:])
    expected = sipcap.analyze(whole).calls
    assert expected["call_id"].to_list() == ["long", "busy"]
    for given in (str(whole), [late, str(early)], iter([early, late]), [whole, whole]):
        assert_frame_equal(sipcap.analyze(given).calls, expected)


def test_a_temporary_folder_that_takes_no_file_is_named(save, monkeypatch, tmp_path):
    capture = save(mixed_traffic())
    monkeypatch.setattr(spool, "_HELD_BYTES", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(sipcap.SipcapError, match=r"gone: cannot hold this capture's tables .*set TMPDIR"):
        sipcap.analyze(capture)
