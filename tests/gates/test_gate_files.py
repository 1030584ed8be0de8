"""--config, --junit and --markdown, suggested commands, and the example in docs/ci.md."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from builder.running import cli
from markdown_it import MarkdownIt
from simulator import Scenario, Step, Trouble
from typer.testing import CliRunner

import sipcap
from sipcap._cli import build_app
from sipcap._gates.gate import failed
from sipcap._gates.junit import junit_xml
from sipcap._gates.markdown import markdown

TEST = Scenario([Step(10, 8, 4), Step(20, 8, 4), Step(30, 8, 4, Trouble(dut_delay=0.4))])
HOSTILE = "<img src=x> ]]> a|b *c* _d_ [e](f) `g` ~~h~~ &amp; @all http://example.test/`x \x1b[2J\n# i \ufffe"


def command(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)


def results(path):
    return {
        case.get("name"): case.find("failure") is None for case in ElementTree.parse(path).iter("testcase")
    }


def test_every_form_has_each_gate(record, tmp_path):
    xml, page = tmp_path / "new/gates.xml", tmp_path / "gates.md"
    files = ["--junit", xml, "--markdown", page, "--json"]
    done = command("analyze", record(TEST), "--require", 20, "--limit", "loss_pct=0.1", *files)
    expected = {"require": True, "loss_pct": False}
    assert done.exit_code == 1
    assert {gate["name"]: gate["passed"] for gate in json.loads(done.stdout)["gates"]} == expected
    assert results(xml) == expected
    assert "1 of 2 gates failed" in page.read_text() and "| 20 | 160 | 0 |" in page.read_text()


def test_with_no_gate_a_limit_only_warns_and_nothing_is_called_passed(record, tmp_path):
    done = command("analyze", record(TEST), "--limit", "loss_pct=0.1", "--junit", tmp_path / "gates.xml")
    assert done.exit_code == 0 and "loss_pct was not checked" in done.stdout
    assert ElementTree.parse(tmp_path / "gates.xml").find(".//testcase/skipped") is not None


def test_an_error_leaves_no_earlier_pass_and_no_input_is_overwritten(record, tmp_path):
    capture, xml = record(TEST), tmp_path / "gates.xml"
    command("analyze", capture, "--require", 20, "--junit", xml)
    with pytest.raises(sipcap.SipcapError):
        command("analyze", tmp_path / "absent.pcap", "--require", 20, "--junit", xml)
    assert results(xml) == {"analyze": False}
    with pytest.raises(sipcap.SipcapError, match="a file of its own"):
        command("analyze", capture, "--junit", capture)
    assert sipcap.analyze(capture).summary["steps"]


def test_hostile_text_stays_text():
    shown = HOSTILE.replace("\x1b", r"\x1b").replace("\n", r"\n").replace("\ufffe", r"\ufffe")
    gates = [failed(HOSTILE, HOSTILE)]
    assert ElementTree.fromstring(junit_xml("suite", gates, [HOSTILE])).find(".//failure").text == shown
    page = MarkdownIt().enable(["table", "strikethrough"]).render(markdown(gates, [HOSTILE], [], [HOSTILE]))
    tree = ElementTree.fromstring(f"<div>{page}</div>")
    layout = {"div", "h3", "p", "table", "thead", "tbody", "tr", "th", "td", "ul", "li", "code"}
    assert {element.tag for element in tree.iter()} == layout
    assert ["".join(cell.itertext()) for cell in tree.iter("td")] == [shown, "FAILED", shown]


def test_the_command_line_overrules_the_config_one_limit_at_a_time(record, tmp_path):
    config = tmp_path / "sipcap.toml"
    config.write_text(
        'require = 30\njson = true\nto = 100\ndut = "none"\n[limits]\nsrd_p95_ms = 100\nfailure_pct = 2\n'
    )
    capture = record(TEST)
    assert command("analyze", capture, "--config", config).exit_code == 1
    assert command("analyze", capture, "--require", 20, "--config", config).exit_code == 0
    settings = json.loads(
        command("analyze", capture, "--config", config, "--limit", "srd_p95_ms=900").stdout
    )["settings"]
    assert (settings["to"], settings["dut"]) == (100, ["none"])
    assert (settings["limits"]["srd_p95_ms"], settings["limits"]["failure_pct"]) == (900, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("requier = 5", "requier is not an option"),
        ("require = true", "must be a number"),
        ("require = [1, 2]", "must be a number"),
        ('require = "many"', "require: .*(many|number|float)"),
        ('json = "no"', "true or false"),
        ("require 5", "not valid TOML.*line 1"),
        ("limits = 5", "must be a table"),
        ("[limits]\nrequire = 5", "require"),
        ("[limits]\nloss_pct = true", "loss_pct"),
    ],
)
def test_a_bad_config_is_named_with_the_cause(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(sipcap.SipcapError, match=f"bad.toml.*{cause}"):
        command("analyze", "x.pcap", "--config", tmp_path / "bad.toml")


@pytest.mark.slow
@pytest.mark.parametrize("saved", [False, True])
def test_suggested_commands_keep_the_options_in_force(record, tmp_path, saved):
    (tmp_path / "my steps.csv").write_text("start,end\n0,8\n12,20\n24,32\n")
    reading = ["--to", "33.000001", "--from", "0", "--filter", "udp and not port 9", "--t1", "250"]
    reading += ["--alias", "198.51.100.1=192.0.2.50"]
    judging = [
        "--limit",
        "srd_p95_ms=300",
        "--limit",
        "loss_pct=off",
        "--steps",
        "my steps.csv",
        "--axis",
        "cps",
    ]
    arguments = [record(TEST), *reading, *judging, "--dut", "none", "--header", "Via"]
    first = json.loads(cli("analyze", *arguments, "--json", "--out", "saved", cwd=tmp_path).stdout)
    screen = cli("analyze", *(["saved"] if saved else arguments), cwd=tmp_path).stdout
    again, show = (shlex.split(re.search(f"sipcap ({name} .*)", screen)[1]) for name in ("analyze", "show"))
    assert json.loads(cli(*again, "--json", cwd=tmp_path).stdout) == first
    assert set(reading) <= set(show) and cli(*show, cwd=tmp_path).returncode == 0
    assert "--to 33.000001" in (tmp_path / "saved/report.html").read_text()


@pytest.mark.slow
def test_the_example_in_the_docs(samples, tmp_path):
    page = (samples.parent / "docs/ci.md").read_text()
    (tmp_path / "sample_pcaps").symlink_to(samples)
    (tmp_path / "sipcap.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    statuses = []
    for line, printed in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:sipcap: .*\n)*)", page, re.MULTILINE):
        done = subprocess.run(
            line, shell=True, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert done.stderr.endswith(printed)
        statuses.append(done.returncode)
    # The samples' proxies were built to carry 62.5 and 31.25 calls/s.
    assert statuses == [0, 0, 1]
    assert all(results(tmp_path / "gates.xml").values())
    assert results(tmp_path / "drop.xml") == {"max-drop new": False}
