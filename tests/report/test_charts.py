"""`run.charts`: what the charts hold, and that they save."""

import struct
import xml.etree.ElementTree as ElementTree

import altair as alt
import pytest
from builder import ANSWERED, Leg, pcap
from simulator import Scenario, Step, Trouble, simulate

import sipcap

NAMES = [
    "timeline",
    "delay",
    "success",
    "retransmissions",
    "media",
    "cpu",
    "spread",
    "responses",
    "time_spent",
]


def rows(chart, having):
    return [row for data in chart.to_dict()["datasets"].values() for row in data if having in row]


def line(chart, series):
    return {round(row["load"]): row["value"] for row in rows(chart, "series") if row["series"] == series}


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_chart_is_plain_altair_and_saves(full_run, tmp_path, name):
    chart = getattr(full_run.charts, name)()
    assert type(chart).__module__.startswith("altair.") and isinstance(chart, alt.TopLevelMixin)
    chart.save(tmp_path / "chart.png")
    chart.save(tmp_path / "chart.svg")
    png = (tmp_path / "chart.png").read_bytes()
    width, height = struct.unpack(">II", png[16:24])
    assert png.startswith(b"\x89PNG") and width > 600 and height > 80
    groups = ElementTree.parse(tmp_path / "chart.svg").iter("{http://www.w3.org/2000/svg}g")
    assert any("role-mark" in group.get("class", "") and len(group) for group in groups)


def test_delay_marks_the_knee_and_the_limit(full_run):
    chart = full_run.charts.delay()
    assert {row["label"] for row in rows(chart, "label")} == {"held 20", "gave out 30", "p95 limit 300 ms"}
    medians = line(chart, "median")
    assert medians[10] < 100 and medians[20] < 100 and medians[30] == pytest.approx(1000, abs=50)


def test_the_limit_line_follows_the_options(full_run):
    def limits(value):
        chart = sipcap.analyze(full_run, limits={"srd_p95_ms": value}).charts.delay()
        return [row["value"] for row in rows(chart, "label") if "value" in row]

    assert (limits(750), limits("off")) == ([750], [])


@pytest.mark.slow
def test_shares_and_cpu_are_those_that_were_simulated(full_run):
    charts = full_run.charts
    assert line(charts.success(), "succeeded") == pytest.approx({10: 100, 20: 100, 30: 90}, abs=0.5)
    assert line(charts.retransmissions(), "set-up failed") == pytest.approx({10: 0, 20: 0, 30: 10}, abs=0.5)
    assert line(charts.cpu(), "CPU") == pytest.approx({10: 20, 20: 40, 30: 60}, abs=5)
    assert line(charts.time_spent(), "inside the DUT")[30] > 750
    assert line(charts.time_spent(), "at the callee")[30] < 50


def test_the_spread_counts_every_success_once(full_run):
    cells = rows(full_run.charts.spread(), "from_ms")
    assert [sum(cell["attempts"] for cell in cells if cell["step"] == step) for step in (1, 2, 3)] == [
        100,
        200,
        270,
    ]


def test_without_steps_the_spread_is_a_histogram(analyze):
    run = analyze(Leg().play("INVITE 0, 180 120, 200 200"))
    (cell,) = rows(run.charts.spread(), "from_ms")
    assert cell["from_ms"] <= 120 < cell["to_ms"] and cell["attempts"] == 1


def test_responses_are_counted_by_code(analyze):
    found = rows(analyze(Leg().play(ANSWERED)).charts.responses(), "response")
    assert {row["response"]: row["messages"] for row in found} == {"180 Ringing": 1, "200 OK": 2}


def test_days_are_binned_and_the_worst_second_survives(analyze):
    calls = [Leg(f"c{n}", start=n * 1_800_000) for n in range(144)]
    for n, call in enumerate(calls):
        call.play(f"INVITE 0, 200 {9000 if n == 77 else 50}, BYE 10000, 200 10010")
    bins = rows(analyze([message for call in calls for message in call]).charts.timeline(), "time")
    assert 100 < len(bins) <= 600
    worst = max(bins, key=lambda row: row["srd_p95_ms"] or 0)
    assert (worst["srd_p95_ms"], worst["at"]) == pytest.approx((9000, 38.5), abs=0.2)


def test_a_clock_that_jumps_a_year_leaves_both_ends_readable(analyze):
    run = analyze([*Leg("a").play(ANSWERED), *Leg("b", start=365 * 86_400_000).play(ANSWERED)])
    chart = run.charts.timeline()
    assert max(row["at"] for row in rows(chart, "time")) < 60
    assert "long idle stretches left out" in chart.to_json()


@pytest.mark.parametrize("name", NAMES)
def test_an_empty_capture_has_no_chart(analyze, name):
    charts = analyze(pcap([])).charts
    with pytest.raises(sipcap.SipcapError, match=r"the capture has no|no call or registration"):
        getattr(charts, name)()


def test_a_missing_chart_says_what_it_needs(samples):
    charts = sipcap.analyze(samples / "register_storm.pcap.xz").charts
    for chart, why in [(charts.cpu, "sar=FILE"), (charts.media, "RTP"), (charts.time_spent, "both sides")]:
        with pytest.raises(sipcap.SipcapError, match=why):
            chart()


@pytest.mark.slow
def test_a_knee_at_the_highest_load_is_labelled_inside_the_plot(tmp_path, visit):
    steps = [Step(load, 5, 4, Trouble(dut_refuses=0.3 * (load > 30))) for load in (10, 30, 33)]
    run = sipcap.analyze(simulate(Scenario(steps), tmp_path / "knee.pcap").path)
    run.charts.delay().save(tmp_path / "chart.svg")
    page = visit((tmp_path / "chart.svg").read_text()).page
    held, broke = (page.locator("text", has_text=text).bounding_box() for text in ("held 30", "gave out 33"))
    plot = page.locator(".role-axis-domain line").bounding_box()
    assert held["x"] + held["width"] < broke["x"]
    assert broke["x"] + broke["width"] <= plot["x"] + plot["width"] + 1


def test_charts_combine_once_their_styling_is_dropped(full_run):
    charts = [full_run.charts.delay(), full_run.charts.timeline()]
    for chart in charts:
        chart.config = alt.Undefined
    assert len(alt.vconcat(*charts).to_dict()["vconcat"]) == 2
