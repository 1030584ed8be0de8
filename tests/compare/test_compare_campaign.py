"""Local processes, kept runs, and what goes wrong in a long campaign."""

import json
import os
import signal
import subprocess
import sys

import nbformat
import psutil
import pytest
from builder.running import COMMAND, cli, wait_for
from comparing import bracket, once_read, staircase
from nbclient import NotebookClient
from simulator.verdicts import near

import sipcap
from sipcap._compare import campaign, folder


@pytest.fixture
def groups(record):
    return {"old": record(staircase(10, 20, 30, holds=10)), "new": record(staircase(10, 20, 30, holds=20))}


@pytest.fixture
def analysed(monkeypatch):
    """The names of the captures that are analysed in this process."""
    names, attempt = [], campaign.attempt

    def noted(paths, options):
        names.extend(map(os.path.basename, paths))
        return attempt(paths, options)

    monkeypatch.setattr(campaign, "attempt", noted)
    return names


@pytest.fixture
def held_up(groups, tmp_path):
    """A command with one run kept, and a worker in the middle of another."""
    pipe = tmp_path / "endless"
    os.mkfifo(pipe)
    arguments = ["compare", groups["old"], pipe, "--jobs", "2", "--json", "--out", tmp_path / "out"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with psutil.Popen([*COMMAND, *arguments], text=True, **pipes) as command:
        try:
            with once_read(pipe):
                wait_for(lambda: list(tmp_path.glob("out/*/run-*.json")))
                (worker,) = command.children()
                yield command, worker
        finally:
            if command.poll() is None:
                command.kill()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_jobs_work_from_a_script_without_a_main_guard(groups, tmp_path):
    names = {name: path.name for name, path in groups.items()}
    script = tmp_path / "script.py"
    script.write_text(f"import json, sipcap\nprint(json.dumps(sipcap.compare({names}, jobs=2).summary))\n")

    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, capture_output=True, check=True, timeout=120
    )

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        assert json.loads(done.stdout) == sipcap.compare(names).summary


@pytest.mark.slow
def test_jobs_work_in_jupyter_and_the_result_displays_itself(groups):
    names = {name: str(path) for name, path in groups.items()}
    cell = nbformat.v4.new_code_cell(f"import sipcap\nsipcap.compare({names}, jobs=2)")

    notebook = NotebookClient(nbformat.v4.new_notebook(cells=[cell]), timeout=120).execute()

    assert "200% of old" in notebook.cells[0].outputs[-1].data["text/html"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda one: one.name)
@pytest.mark.slow
def test_an_interruption_stops_the_workers_and_keeps_what_was_finished(
    held_up, groups, analysed, tmp_path, ending
):
    command, worker = held_up

    command.send_signal(ending)

    _, complaints = command.communicate(timeout=60)
    wait_for(lambda: has_ended(worker))
    assert command.returncode == (-ending if ending == signal.SIGKILL else 130)
    assert "Traceback" not in complaints
    resumed = sipcap.compare(groups, out=tmp_path / "out")
    assert analysed == [groups["new"].name]
    assert resumed.summary == sipcap.compare(groups).summary


@pytest.mark.slow
def test_a_killed_worker_costs_only_its_own_run(held_up):
    command, worker = held_up

    worker.kill()

    printed, complaints = command.communicate(timeout=60)
    assert command.returncode == 2
    assert "endless: its process was ended by signal 9" in complaints
    assert [group["runs"] for group in json.loads(printed)["groups"]] == [1, 0]


@pytest.mark.slow
def test_a_kept_run_is_redone_only_when_something_changed(groups, record, analysed, tmp_path, monkeypatch):
    def redone(**options):
        analysed.clear()
        comparison = sipcap.compare(groups, out=tmp_path / "out", **options)
        return len(analysed), bracket(comparison, "new")[1]

    assert redone() == (2, near(20))
    assert redone(baseline="new") == (0, near(20))
    assert redone(limits={"failure_pct": 50}) == (2, near(30))
    record(staircase(10, 25, 30, holds=25)).replace(groups["new"])
    assert redone() == (1, near(25))
    for kept in tmp_path.glob("out/*/run-*.json"):
        kept.write_text(kept.read_text()[:100])
    assert redone() == (2, near(25))
    monkeypatch.setattr(folder, "__version__", "99")
    assert redone() == (2, near(25))


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.slow
def test_an_unreadable_capture_is_named_and_the_others_are_compared(groups, tmp_path, jobs):
    (tmp_path / "notes.pcap").write_text("This is no capture, whatever its name says.")
    runs = [f"old={groups['old']}", "new=notes.pcap", f"new={groups['new']}", "other=missing.pcap"]

    done = cli("compare", *runs, "--out", "out", "--jobs", jobs, cwd=tmp_path)

    assert done.returncode == 2
    assert "left out of new: notes.pcap: " in done.stderr
    assert "left out of other: missing.pcap: " in done.stderr
    assert "200% of old" in done.stdout
    saved = json.loads((tmp_path / "out/summary.json").read_text())
    assert [failure["run"] for failure in saved["failures"]] == ["notes.pcap", "missing.pcap"]
    assert [group["runs"] for group in saved["groups"]] == [1, 1, 0]
    assert "notes.pcap" in (tmp_path / "out/report.html").read_text()


@pytest.mark.slow
def test_python_warns_of_an_unreadable_baseline_and_raises_when_nothing_is_left(groups, tmp_path):
    with pytest.warns(RuntimeWarning, match="missing.pcap"):
        comparison = sipcap.compare({"gone": tmp_path / "missing.pcap", **groups})
    assert comparison.steps["pct_of_baseline"].count() == 0 < comparison.steps.height
    with pytest.raises(sipcap.SipcapError, match=r"missing\.pcap"):
        sipcap.compare({"gone": tmp_path / "missing.pcap"})


@pytest.mark.parametrize("name", ["report.html", "summary.json", "steps.csv"])
def test_a_file_in_the_way_is_refused_before_any_work(groups, analysed, tmp_path, name):
    (tmp_path / name).write_text("mine")

    with pytest.raises(sipcap.SipcapError, match=f"{name}: exists"):
        sipcap.compare(groups, out=tmp_path)

    assert (tmp_path / name).read_text() == "mine"
    assert analysed == []


@pytest.mark.slow
def test_saving_again_leaves_other_files_alone(groups, tmp_path):
    comparison = sipcap.compare(groups, out=tmp_path)
    mine = [tmp_path / "notes.txt", tmp_path / "sipcap-comparison/notes.txt"]
    for file in mine:
        file.write_text("mine")

    comparison.save(tmp_path)

    assert [file.read_text() for file in mine] == ["mine", "mine"]
    assert json.loads((tmp_path / "summary.json").read_text()) == comparison.summary
