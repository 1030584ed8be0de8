"""The notebooks run, and their cells show what their text says.

The figures are those that sample_pcaps/README.md gives from the lab's settings and counters.
"""

import json
import os
import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parent.parent / "notebooks"

# For each notebook: how many charts it draws, and patterns of what it prints.
SHOWN = {
    "1_proxy_capacity": (3, ["between 24 and 36 calls/s", "between 36 and 48 calls/s"]),
    "2_media_quality": (
        1,
        ["between 12 and 18 concurrent calls", r"18\.0\W+1369\b", r"21\.0\W+2986\b", "sipcap show "],
    ),
    "3_registration_storm": (
        2,
        [
            "between 35 and 100 clients in one burst",
            r"failures\W+found\W+300\.0",
            r"burst_timeouts\W+not_reached",
        ],
    ),
    "4_validate_and_compare": (
        1,
        ["checked agree with the wire", r"failed\W+7\W+0\.0\W+22\.0\W+differs", "before: 24, after: 48"],
    ),
    "5_failure_to_packets": (
        0,
        [
            "Step 7 offered 72 calls/s",
            r"192\.0\.2\.50:5060\W+dut\W+720\W+22\b",
            r"192\.0\.2\.10 +INVITE sip:",
            "--step 7 --failed",
        ],
    ),
}


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.fixture
def own_kernel(tmp_path, monkeypatch):
    """The name of a kernel that runs this interpreter, whatever `python3` means on this machine."""
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    folder = tmp_path / "kernels" / "sipcap-test"
    folder.mkdir(parents=True)
    (folder / "kernel.json").write_text(
        json.dumps({"argv": command, "display_name": "", "language": "python"})
    )
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    return folder.name


def test_every_notebook_is_tested():
    assert {path.stem for path in FOLDER.glob("*.ipynb")} == set(SHOWN)


@pytest.mark.parametrize("name", SHOWN)
def test_it_is_saved_without_outputs_and_names_its_files_first(name):
    first, *others = cells = code_cells(read(name))
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    assert 'CAPTURE = "../sample_pcaps/' in first.source
    assert not any("sample_pcaps" in cell.source for cell in others)


@pytest.mark.slow
@pytest.mark.parametrize("name", SHOWN)
def test_it_runs_and_shows_its_story(name, own_kernel):
    notebook = read(name)
    NotebookClient(notebook, kernel_name=own_kernel, timeout=600).execute(cwd=FOLDER)

    outputs = [output for cell in code_cells(notebook) for output in cell.outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    text = "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)
    charts, patterns = SHOWN[name]
    assert sum("vegaEmbed" in output.get("data", {}).get("text/html", "") for output in outputs) == charts
    assert [pattern for pattern in patterns if not re.search(pattern, text)] == []
