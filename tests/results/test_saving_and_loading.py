"""A result folder gives back what was saved, and stands in for its capture."""

import csv
import gc
import json
import os
import shutil
from datetime import datetime

import polars as pl
import pytest
from builder import CALLEE, EPOCH, Leg, noise
from saved import FORMATS, TABLES, assert_same, contents, mixed_traffic

import sipcap
from sipcap import SipcapError

FORMULAS = ["=1+1", "+4930123", "-2", "@SUM(A1)", '=HYPERLINK("x","y")']
AWKWARD = ["'=1+1", "''-1", "'plain", "'", 'a,"b"', "007", "1e5", "null", "NaN", "true", "#x", "naïve", "$1"]

either_format = pytest.mark.parametrize("table_format", FORMATS)


def refused_calls(call_ids):
    legs = [Leg(name, start=1000 * n, caller="+4930", callee="-1") for n, name in enumerate(call_ids)]
    return [message for leg in legs for message in leg.play("INVITE 0, 503 5")]


def reworded(traffic, old, new):
    return [one.respelled(lambda data: data.replace(old, new)) for one in traffic]


def round_trip(run, folder, table_format):
    run.save(folder, table_format)
    loaded = sipcap.load(folder)
    assert_same(loaded, run)
    return loaded


@either_format
@pytest.mark.parametrize(
    "traffic", [mixed_traffic, lambda: [noise(0)], list], ids=["mixed", "no-sip", "empty"]
)
@pytest.mark.mostly_slow
def test_a_run_opens_whole(analyze, tmp_path, table_format, traffic):
    run, folder = analyze(traffic(), messages=True), tmp_path / "new" / "result"
    round_trip(run, folder, table_format)
    tables = [*TABLES, "requests", "incidents", "failures", "nodes", "connections"]
    names = {"summary.json", "report.html", *(f"{table}.{table_format}" for table in tables)}
    assert {path.name for path in folder.iterdir() if path.is_file()} == names
    assert json.loads((folder / "summary.json").read_text()) == run.summary
    read = pl.read_csv if table_format == "csv" else pl.read_parquet
    for table in tables:
        assert read(folder / f"{table}.{table_format}").columns == getattr(run, table).columns


@pytest.mark.slow
@either_format
def test_a_load_test_opens_whole_and_is_judged_the_same_again(load_test, tmp_path, table_format):
    run = sipcap.analyze(load_test, limits={"srd_p95_ms": 250}, from_time=0.1, t1=400)
    assert round_trip(run, tmp_path, table_format).steps.height == 3
    assert_same(sipcap.analyze(tmp_path), run)


@either_format
@pytest.mark.mostly_slow
def test_awkward_text_comes_back_exactly(analyze, tmp_path, table_format):
    run = analyze(reworded(refused_calls(FORMULAS + AWKWARD), b"Some Reason", b""), messages=True)
    loaded = round_trip(run, tmp_path / "result", table_format)
    assert loaded.calls["call_id"].to_list() == FORMULAS + AWKWARD
    assert set(loaded.messages["reason"]) == {None, ""}


@either_format
@pytest.mark.mostly_slow
def test_names_that_are_not_utf8(save, tmp_path, table_format):
    capture = save(reworded(refused_calls(["NAME"]), b"NAME", b"caf\xe9"), os.fsdecode(b"caf\xe9.pcap"))
    loaded = round_trip(sipcap.analyze(capture), tmp_path / "result", table_format)
    assert loaded.calls["call_id"].to_list() == ["café"]
    assert loaded.summary["capture"]["files"] == [str(capture)]


@either_format
@pytest.mark.parametrize(
    "name", [os.fsdecode(b"caf\xe9"), "run [1] *", "step=3"], ids=["latin-1", "glob", "hive"]
)
@pytest.mark.mostly_slow
def test_a_folder_of_any_name(analyze, tmp_path, table_format, name):
    round_trip(analyze(mixed_traffic()), tmp_path / name, table_format)


def test_csv_has_no_formulas_and_parquet_keeps_the_value(analyze, tmp_path):
    run = analyze(reworded(refused_calls(FORMULAS), b"Some Reason", b"=2+2"), messages=True)
    for table_format in FORMATS:
        run.save(tmp_path / table_format, table_format)
    assert pl.read_parquet(tmp_path / "parquet" / "calls.parquet")["call_id"].to_list() == FORMULAS
    written = {}
    for path in (tmp_path / "csv").glob("*.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            written[path.stem] = list(csv.DictReader(file))
    assert [row["call_id"] for row in written["calls"]] == [f"'{text}" for text in FORMULAS]
    cells = [cell for rows in written.values() for row in rows for cell in row.values()]
    assert [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))] == []
    assert datetime.fromisoformat(written["calls"][1]["start"]).timestamp() == EPOCH + 1


@either_format
def test_digest_credentials_are_saved_nowhere(analyze, tmp_path, table_format):
    digest = 'Digest username="SECRETuser", realm="r", nonce="SECRETnonce", response="SECRETanswer"'
    traffic = []
    for method, status, challenge, answer in [
        ("REGISTER", 401, "WWW-Authenticate", "Authorization"),
        ("INVITE", 407, "Proxy-Authenticate", "Proxy-Authorization"),
    ]:
        leg = Leg(method, caller="1001:SECRETpassword")
        leg.respond(5, status, leg.request(0, method), headers=(f"{challenge}: {digest}",))
        leg.respond(20, 200, leg.request(10, method, headers=(f"{answer}: {digest}",)))
        traffic += leg
    run, folder = analyze(traffic, messages=True), tmp_path / "result"
    assert run.calls["challenged"].item() and run.registrations["challenged"].item()
    run.save(folder, table_format)
    texts = {
        name: pl.read_parquet(data).write_csv() if data.startswith(b"PAR1") else data.decode()
        for name, data in contents(folder).items()
    }
    assert [name for name, text in texts.items() if "SECRET" in text] == []


@pytest.fixture(params=FORMATS)
def orphan(request, load_test, tmp_path):
    """A result whose capture is gone, moved from where it was written."""
    capture = shutil.copy(load_test, tmp_path / "gone.pcap")
    sipcap.analyze(capture).save(tmp_path / "written", request.param)
    capture.unlink()
    return (tmp_path / "written").rename(tmp_path / "moved")


@pytest.mark.slow
def test_a_folder_takes_new_limits_steps_and_dut(orphan, load_test, tmp_path):
    steps = tmp_path / "steps.csv"
    steps.write_text("start,end,load\n0,10,11\n14,24,22\n")
    dut = sipcap.load(orphan).legs["dst"].unique(maintain_order=True)[1]
    judged = []
    for options in (
        {"limits": {"srd_p95_ms": 900}},
        {"steps": steps},
        {"dut": dut},
        {"axis": "concurrent_calls"},
    ):
        run, direct = sipcap.analyze(orphan, **options), sipcap.analyze(load_test, **options)
        direct.summary["capture"]["files"] = [str(tmp_path / "gone.pcap")]
        assert_same(run, direct)
        judged.append(run)
    assert (judged[0].capacity.status, judged[0].capacity.load) == (
        "not_reached",
        pytest.approx(30, rel=0.02),
    )
    assert judged[1].steps["load"].to_list() == [11, 22]
    assert judged[2].summary["dut"][0].startswith(f"{dut}:")
    assert judged[3].capacity.axis == "concurrent_calls"


@pytest.mark.slow
def test_a_result_keeps_its_options_until_they_are_given_again(load_test, tmp_path):
    steps = tmp_path / "steps.csv"
    steps.write_text("start,end,load\n0,10,11\n14,24,22\n28,38,33\n")
    first = sipcap.analyze(load_test, steps=steps, limits={"srd_p95_ms": 900})
    first.save(tmp_path / "result")
    steps.unlink()
    assert sipcap.analyze(tmp_path / "result", limits={"loss_pct": 2}).capacity.load == 33
    assert sipcap.analyze(first, limits={"srd_p95_ms": 300}).capacity.load == 22
    assert first.capacity.load == 33


@pytest.mark.mostly_slow
def test_what_needs_packets_says_so(orphan):
    for flag, options in {
        "--filter": {"filter": f"host {CALLEE.address}"},
        "--from": {"from_time": 0},
        "--to": {"to_time": 5},
        "--t1": {"t1": 500},
        "--messages": {"messages": True},
    }.items():
        with pytest.raises(SipcapError, match=rf"{flag} needs the packets.*gone\.pcap"):
            sipcap.analyze(orphan, **options)


@pytest.mark.slow
@either_format
def test_an_open_result_is_not_changed_by_a_later_one_in_its_folder(analyze, tmp_path, table_format):
    folder = tmp_path / "result"
    analyze(mixed_traffic()).save(folder, table_format)
    scan = sipcap.load(folder).scan("calls")
    gc.collect()
    analyze(refused_calls(["other"])).save(folder, table_format)
    assert scan.collect()["call_id"].to_list() == ["long", "busy"]


def test_an_unknown_format_writes_nothing(analyze, tmp_path):
    with pytest.raises(SipcapError, match=r"xlsx.*parquet, csv"):
        analyze(mixed_traffic()).save(tmp_path / "result", "xlsx")
    assert not (tmp_path / "result").exists()
