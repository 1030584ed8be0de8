"""The command's arguments, its screen and its report."""

import json
import os

import pytest
from builder.running import cli
from comparing import codes, group, staircase
from playwright.sync_api import sync_playwright
from simulator.verdicts import near

import sipcap
from sipcap._compare.sources import parse_arguments


@pytest.mark.slow
def test_the_tuned_sample_proxy_holds_twice_the_load(samples):
    done = cli("compare", samples / "proxy_steps.pcap.xz", samples / "proxy_steps_tuned.pcap.xz", "--json")

    summary = json.loads(done.stdout)
    assert (done.returncode, summary["baseline"]) == (0, "proxy_steps")
    # The highest steps under the 31.25 and 62.5 calls/s that they were built to carry.
    assert [one["capacity"]["load"] for one in summary["groups"]] == near([24, 48])


@pytest.mark.parametrize("columns", [50, 80, 120])
@pytest.mark.slow
def test_the_screen_fits_and_loses_no_figure(record, columns):
    runs = [f"{name}={record(staircase(10, 20, holds=10, register_first='call_id'))}" for name in "aabb"]

    done = cli("compare", *runs, env=os.environ | {"COLUMNS": str(columns)})

    assert max(map(len, done.stdout.splitlines())) <= columns
    assert all(text in done.stdout for text in ("Success %", "SRD p95", "RRD p95", "80.00", "±"))


@pytest.mark.slow
def test_of_very_many_loads_the_screen_shows_a_sample_and_the_knee(record):
    done = cli("compare", record(staircase(*range(10, 70, 2), holds=36, kind="registrar")))

    results = {row[0]: row[2] for row in map(str.split, done.stdout.splitlines()) if row[1:2] == ["run0"]}
    assert len(results) < 20
    assert (results["36"], results["38"]) == ("ok", "FAIL")
    assert "of 30 loads" in done.stdout


def test_names_come_from_files_and_never_collide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rate=5.pcap").touch()

    groups = parse_arguments(
        ["a=1.pcap", "a=x=2.pcap", "v1.2.pcap.xz", "p/t.pcap", "q/t.pcap", "rate=5.pcap", "a.cap"]
    )

    assert groups == {
        "a": ["1.pcap", "x=2.pcap"],
        "v1.2": ["v1.2.pcap.xz"],
        "p/t.pcap": ["p/t.pcap"],
        "q/t.pcap": ["q/t.pcap"],
        "rate=5": ["rate=5.pcap"],
        "a.cap": ["a.cap"],
    }


@pytest.mark.slow
def test_a_pattern_of_files_is_one_capture_and_a_pattern_of_folders_is_repeats(record, tmp_path):
    capture = record(staircase(10, 20))
    content = capture.read_bytes()
    file_header, split = 24, 24
    while split < len(content) / 2:
        split += 16 + int.from_bytes(content[split + 8 : split + 12], "little")
    (tmp_path / "part1").write_bytes(content[:split])
    (tmp_path / "part2").write_bytes(content[:file_header] + content[split:])
    for name in ("saved1", "saved2"):
        sipcap.analyze(capture).save(tmp_path / name)

    comparison = sipcap.compare({"parts": tmp_path / "part*", "folders": tmp_path / "saved*"})

    assert (group(comparison, "parts")["runs"], group(comparison, "folders")["runs"]) == (1, 2)
    assert comparison.steps.filter(metric="attempts")["mean"].to_list() == [50, 100, 50, 100]
    assert "files_merged" in codes(comparison)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a=x.pcap", "--baseline", "b"], "The groups are a."),
        (["a="], "write NAME=RUN"),
        (["a=-"], "standard input cannot be compared"),
        (["x.pcap", "--jobs", "0"], "1 or more"),
        (["x.pcap", "--limit", "speed=1"], "no such limit"),
        (["x.pcap", "--scheduler", "pigeon://loft"], "no dask scheduler answers"),
        (["x.pcap", "--t1", "0"], "--t1 0"),
    ],
)
@pytest.mark.slow
def test_wrong_usage(arguments, message):
    done = cli("compare", *arguments)

    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_chart_of_what_was_not_measured_says_what_was(record):
    comparison = sipcap.compare({"a": record(staircase(10, 20))})

    with pytest.raises(sipcap.SipcapError, match=r"No run measured cpu_pct.*srd_p95_ms"):
        comparison.chart("cpu_pct")


@pytest.mark.slow
def test_the_report_draws_a_line_for_each_group_with_its_spread_and_names_stay_text(
    record, program, tmp_path
):
    name = "=</script><i id=x>new"
    groups = {one: [record(staircase(10, 20, 30, holds=20)) for _ in range(2)] for one in ("old", name)}
    sipcap.compare(groups, out=tmp_path / "out")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(offline=True)
        page.goto((tmp_path / "out/report.html").as_uri())
        page.wait_for_selector("body[data-drawn]")
        charts = page.locator("figure").all()
        drawn = [
            [chart.locator(f".role-mark.mark-{m} > *").count() for m in ("line", "rule")] for chart in charts
        ]
        text, injected = page.inner_text("main"), page.locator("#x").count()

    assert len(drawn) >= 4
    assert drawn == [[2, 6]] * len(drawn)
    assert (name in text, injected) == (True, 0)
    assert f"\n'{name}," in (tmp_path / "out/steps.csv").read_text()


@pytest.mark.slow
def test_resends_get_a_column_only_where_there_were_some(record, samples):
    assert "Resent" in cli("compare", samples / "proxy_steps.pcap.xz").stdout
    assert "Resent" not in cli("compare", record(staircase(10, 20))).stdout


@pytest.mark.slow
def test_the_key_explains_only_what_the_table_has(record):
    first, alike, unlike = (record(staircase(*loads)) for loads in ((10, 20), (10, 20), (15, 30)))

    assert "Beside a figure" in cli("compare", first, alike).stdout
    assert "Beside a figure" not in cli("compare", first, unlike).stdout


def test_an_unreadable_group_is_in_no_legend(record, tmp_path):
    with pytest.warns(RuntimeWarning, match="Left out of gone"):
        comparison = sipcap.compare({"read": record(staircase(10, 20)), "gone": tmp_path / "gone.pcap"})

    assert "gone" not in comparison.chart().to_json()


@pytest.mark.slow
def test_in_a_notebook_a_share_stands_beside_its_own_figure(record, program):
    comparison = sipcap.compare({name: record(staircase(10, 20)) for name in ("old", "new")})

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page(offline=True)
        page.set_content(comparison._repr_html_())
        alignments = page.locator("td.number").evaluate_all(
            "all => all.map(td => getComputedStyle(td).textAlign)"
        )

    assert set(alignments) == {"right"}
