"""What `sipcap analyze` leaves on disk."""

import json
import os
import shutil

import pytest
from builder import ANSWERED, Leg
from builder.running import cli

import sipcap

pytestmark = pytest.mark.slow

TABLES = ["calls", "legs", "registrations", "transactions", "streams", "timeline", "steps"]
TABLES += ["requests", "incidents", "failures", "nodes", "connections"]


def files(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def top_files(folder):
    return {path.name for path in folder.iterdir() if path.is_file()}


def result_files(table_format):
    return {"summary.json", "report.html", *(f"{table}.{table_format}" for table in TABLES)}


def succeed(*arguments, **options):
    done = cli("analyze", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def capture(save):
    return save(Leg().play(ANSWERED))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize("options", [[], ["--json", "--messages"], ["--out", "kept"]], ids=" ".join)
def test_nothing_else_is_left_behind(load_test, tmp_path, options):
    places = {name: tmp_path / name for name in ("work", "TMPDIR", "HOME")}
    for place in places.values():
        place.mkdir()
    beside = files(load_test.parent)
    env = os.environ | {name: str(places[name]) for name in ("TMPDIR", "HOME")}
    succeed(load_test, *options, cwd=places["work"], env=env)
    left = [path.name for place in places.values() for path in place.iterdir()]
    assert left == (["kept"] if "--out" in options else [])
    assert not list(tmp_path.rglob(".*"))
    assert files(load_test.parent) == beside


@pytest.mark.parametrize(("earlier", "later"), [("parquet", "csv"), ("csv", "parquet")])
def test_a_result_replaces_all_of_an_earlier_one(capture, save, out, earlier, later):
    sipcap.analyze(capture, messages=True).save(out, earlier)
    succeed(save(Leg("later").play(ANSWERED)), "--out", out, "--format", later)
    assert top_files(out) == result_files(later)
    with pytest.raises(sipcap.SipcapError, match="not kept"):
        sipcap.load(out).scan("messages")
    assert sipcap.load(out).calls["call_id"].to_list() == ["later"]


@pytest.mark.parametrize(("earlier", "later"), [("parquet", "parquet"), ("csv", "csv"), ("parquet", "csv")])
def test_a_folder_is_judged_anew_into_itself(load_test, tmp_path, out, earlier, later):
    capture = shutil.copy(load_test, tmp_path / "gone.pcap")
    first = sipcap.analyze(capture, messages=True)
    first.save(out, earlier)
    capture.unlink()
    succeed(out, "--limit", "srd_p95_ms=900", "--out", out, "--format", later)
    run = sipcap.load(out)
    assert (first.capacity.status, run.capacity.status) == ("found", "not_reached")
    assert run.calls.equals(first.calls) and run.messages.equals(first.messages)


def test_other_files_in_the_folder_are_left_alone(capture, out):
    foreign = [
        "notes.txt",
        "calls.csv",
        "messages.parquet",
        "old/summary.json",
        "sipcap-facts/mine",
        ".hidden",
    ]
    for name in foreign:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(name)
    for _ in range(2):
        succeed(capture, "--out", out)
    assert [(out / name).read_text() for name in foreign] == foreign
    assert sipcap.load(out).calls.height == 1


@pytest.mark.parametrize("name", ["summary.json", "report.html", "calls.parquet", "timeline.parquet"])
def test_a_foreign_file_of_the_same_name_stops_the_write(capture, out, name):
    out.mkdir()
    (out / name).write_text("mine")
    before = files(out)
    done = cli("analyze", capture, "--out", out)
    assert done.returncode == 2 and f"{name}: exists" in done.stderr
    assert files(out) == before


def test_a_clash_in_the_other_format_leaves_the_earlier_result(capture, out):
    sipcap.analyze(capture).save(out)
    (out / "steps.csv").write_text("start,end\n0,5\n")
    before = files(out)
    done = cli("analyze", capture, "--out", out, "--format", "csv")
    assert done.returncode == 2 and "steps.csv" in done.stderr
    assert files(out) == before


def test_a_users_file_that_took_the_place_of_a_table_is_not_removed(capture, out):
    sipcap.analyze(capture).save(out, "csv")
    (out / "steps.csv").write_text("start,end\n0,5\n")
    cli("analyze", capture, "--steps", out / "steps.csv", "--out", out)
    assert "steps.csv" in top_files(out)
    assert (out / "steps.csv").read_text() == "start,end\n0,5\n"


def test_out_names_a_file(capture):
    before = capture.read_bytes()
    done = cli("analyze", capture, "--out", capture)
    assert done.returncode == 2 and "is a file" in done.stderr
    assert capture.read_bytes() == before


def test_a_failed_run_makes_no_folder(save, out):
    assert cli("analyze", save(b"not a capture"), "--out", out / "deeper").returncode == 2
    assert not out.exists()


def test_the_result_is_written_though_the_requirement_fails(load_test, out):
    done = cli("analyze", load_test, "--out", out, "--require", 30, "--json")
    assert done.returncode == 1
    assert json.loads(done.stdout) == json.loads((out / "summary.json").read_text())


@pytest.mark.parametrize("option", [["--filter", "udp"], ["--t1", "100"]], ids=" ".join)
def test_an_option_that_needs_packets_names_the_capture(capture, out, option):
    sipcap.analyze(capture).save(out)
    done = cli("analyze", out, *option)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"{option[0]} needs the packets" in done.stderr and str(capture) in done.stderr
