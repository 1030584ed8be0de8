"""report.html and the notebook display, as a browser shows them."""

from copy import deepcopy
from dataclasses import replace

import polars as pl
import pytest
from builder import ANSWERED, Leg, pcap

import sipcap
from sipcap._report import render_report

pytestmark = pytest.mark.slow

EVERY_CHART = {
    "timeline",
    "delay",
    "success",
    "retransmissions",
    "media",
    "cpu",
    "time_spent",
    "spread",
    "responses",
}
MOST_BYTES = 5_000_000


def drawn(seen):
    """The charts on the page, each of which must have marks."""
    assert seen.complaints == [] and seen.requests == []
    figures = seen.page.locator("figure > div").all()
    for figure in figures:
        assert figure.locator("svg .role-mark path").count(), figure.get_attribute("id")
    return {figure.get_attribute("id").removeprefix("chart-") for figure in figures}


def test_every_chart_is_drawn_offline_without_complaint(full_run, visit, tmp_path):
    full_run.save(tmp_path / "out")
    assert drawn(visit((tmp_path / "out/report.html").read_text(encoding="utf-8"))) == EVERY_CHART


def test_the_answer_comes_first(full_run, visit):
    page = visit(render_report(full_run._result)).page
    assert page.inner_text("h1") == "Capacity: between 20 and 30 calls/s."
    held, broke, first, trust = page.locator(".tile strong").all_inner_texts()
    assert (held, broke) == ("20", "30") and "call set-up time" in first.lower() and "warning" in trust
    assert page.locator("h2").all_inner_texts()[:4] == [
        "What failed",
        "Limits",
        "How far to trust it",
        "Timeline",
    ]
    assert "The steps lasted only" in page.inner_text("#how-far-to-trust-it")


def test_a_point_has_a_tooltip(full_run, visit):
    page = visit(render_report(full_run._result)).page
    page.locator("#chart-success .mark-symbol.role-mark path").nth(2).hover()
    assert "90%" in page.inner_text("#vg-tooltip-element")


@pytest.mark.parametrize(
    ("sample", "absent", "first"),
    [
        ("proxy_steps", {"media", "cpu"}, "delay"),
        ("media_steps", {"cpu"}, "media"),
        ("register_storm", {"media", "cpu", "time_spent"}, "delay"),
    ],
)
def test_a_sample_leads_with_what_gave_out(samples, visit, sample, absent, first):
    seen = visit(render_report(sipcap.analyze(samples / f"{sample}.pcap.xz")._result))
    assert not drawn(seen) & absent
    assert seen.page.locator("#against-load figure > div").first.get_attribute("id") == f"chart-{first}"


def test_one_call_has_no_sections_about_load(analyze, visit):
    seen = visit(render_report(analyze(Leg().play(ANSWERED))._result))
    assert drawn(seen) == {"timeline", "responses"}
    assert seen.page.locator("h2").all_inner_texts() == [
        "Timeline",
        "Responses",
        "RFC 6076 metrics",
        "The call",
        "Settings",
    ]


def test_an_empty_capture_has_a_report_and_a_card(analyze, visit):
    run = analyze(pcap([]))
    seen = visit(render_report(run._result))
    assert drawn(seen) == set()
    assert "0 packets" in seen.page.inner_text("header") and "0 packets" in run._repr_html_()


@pytest.mark.parametrize("table_format", ["parquet", "csv"])
def test_a_loaded_folder_gives_the_same_text(full_run, tmp_path, table_format):
    full_run.save(tmp_path, table_format)
    before, after = (
        render_report(run._result).partition("<script")[0] for run in (full_run, sipcap.load(tmp_path))
    )
    assert "sipcap show" in before and after == before


def test_the_report_stays_small_with_many_calls_steps_and_days(full_run, visit):
    row = pl.int_range(pl.len())
    calls = full_run.calls.sample(200_000, with_replacement=True, seed=1)
    calls = calls.with_columns(step=row // 100 + 1, srd_ms=1.01 ** (row * 37 % 1100))
    seconds = full_run.timeline.sample(7 * 86_400, with_replacement=True, seed=1)
    seconds = seconds.with_columns(
        time=full_run.timeline["time"][0] + pl.duration(seconds=row, time_unit="ns")
    )
    tables = {**full_run._result.tables, "calls": calls.lazy, "timeline": seconds.lazy}
    run = sipcap.Run(replace(full_run._result, summary=deepcopy(full_run.summary), tables=tables))
    last = run.summary["steps"][-1]
    run.summary["steps"] += [last | {"step": n, "load": 30 + n / 10} for n in range(4, 2001)]
    html = render_report(run._result)
    assert len(html.encode()) < MOST_BYTES
    seen = visit(html)
    assert drawn(seen) == EVERY_CHART
    assert "of 2,000 steps" in seen.page.inner_text("#steps")
    assert seen.page.locator("#steps tr.held, #steps tr.broke").count() == 2


def test_huge_headers_do_not_swell_the_report(analyze):
    calls = [Leg(f"{n}" + "&" * 20_000, start=n * 1000, caller="&" * 20_000) for n in range(12)]
    html = render_report(analyze([m for call in calls for m in call.play("INVITE 0, 503 10")])._result)
    assert len(html.partition("<script")[0]) < 50_000


def test_the_card_takes_the_notebooks_colours_and_leaves_its_page_alone(full_run, visit):
    outside = '<p class="note" id="outside">text</p><dl id="list"></dl>'
    page = visit(
        f'<body style="background: #111; color: rgb(230, 230, 230)">{outside}{full_run._repr_html_()}'
    ).page
    assert page.locator("script").count() == 0
    assert "between 20 and 30 calls/s" in page.inner_text(".sipcap-run")
    colours = page.locator(".sipcap-run *").evaluate_all("all => all.map(one => getComputedStyle(one).color)")
    assert set(colours) == {"rgb(230, 230, 230)"}
    assert page.locator("#outside").evaluate("one => getComputedStyle(one).opacity") == "1"
    assert page.locator("#list").evaluate("one => getComputedStyle(one).display") == "block"
