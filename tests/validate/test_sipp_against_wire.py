"""SIPp's files of the samples: untouched, rewritten, and falsified."""

import json

import pytest
import sipp_edits as edits
from builder import Leg
from sipp_edits import copy_runs, differences

import sipcap

pytestmark = pytest.mark.slow

SAMPLES = ["proxy_steps", "proxy_steps_tuned", "register_storm", "media_steps"]


def figures(validation, **wanted):
    return (
        validation.checks.filter(**wanted).select("step", "metric", "claimed", "measured", "verdict").rows()
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_untouched_files_agree_step_by_step(sample, samples, name):
    run, folder = sample(name)
    validation = sipcap.validate(run, sipp_stat=folder / "*/*.csv", sipp_rtt=folder / "*/*.csv")
    assert differences(validation) == []
    assert "not_checkable" not in validation.checks["verdict"]
    recorded = json.loads((samples / f"{name}.json").read_text())["steps"]
    assert figures(validation, metric="attempts") == [
        (number, "attempts", step["attempts"], step["attempts"], "agrees")
        for number, step in enumerate(recorded, 1)
    ]


@pytest.mark.parametrize(
    ("name", "edit", "keyword", "metric"),
    [
        ("proxy_steps", edits.hide_failures, "sipp_stat", "failed"),
        ("register_storm", edits.hide_failures, "sipp_stat", "failed"),
        *((name, edits.inflate_attempts, "sipp_stat", "attempts") for name in SAMPLES),
        ("proxy_steps", edits.halve_delays, "sipp_stat", "srd_mean_ms"),
        ("proxy_steps_tuned", edits.halve_delays, "sipp_rtt", "srd_mean_ms"),
        ("register_storm", edits.halve_delays, "sipp_rtt", "rrd_refresh_mean_ms"),
    ],
)
def test_falsified_files_differ(sample, tmp_path, name, edit, keyword, metric):
    run, folder = sample(name)
    validation = sipcap.validate(run, **{keyword: copy_runs(folder, tmp_path, edit)[keyword]})
    assert not validation.agrees
    assert metric in {check["metric"] for check in differences(validation)}


@pytest.mark.parametrize(
    ("delimiter", "seconds", "form"),
    [
        (",", 2.4, edits.with_tabs),
        ("\t", -3 * 3600, edits.with_tabs),
        (" ", 0, edits.local_time),
        (":", -41.5, edits.rfc3339),
        ("||", 0, edits.rfc3339),
    ],
)
def test_delimiters_time_formats_and_clocks_change_nothing(sample, tmp_path, delimiter, seconds, form):
    run, folder = sample("proxy_steps_tuned")
    files = copy_runs(folder, tmp_path, edits.restamp(seconds, form), delimiter=delimiter, anonymous=True)
    moved = sipcap.validate(run, sipp_stat=files["sipp_stat"])
    assert figures(moved) == figures(sipcap.validate(run, sipp_stat=folder / "*/*.csv"))
    assert bool(moved.summary["notes"]) == (seconds != 0 or form is edits.local_time)


@pytest.mark.parametrize("name", ["proxy_steps", "register_storm"])
def test_response_times_find_their_steps_without_names_or_dates(sample, tmp_path, name):
    run, folder = sample(name)
    files = copy_runs(folder, tmp_path, anonymous=True)["sipp_rtt"]
    validation = sipcap.validate(run, sipp_rtt=files[::-1])
    assert differences(validation) == []
    placed = validation.checks.select("step", "file").unique().sort("step").rows()
    assert placed == [(number, str(file)) for number, file in enumerate(files, 1)]


def test_numbered_timers_are_recognised_by_what_they_measured(sample, tmp_path):
    def number_timers(rows):
        return [row | {"rtd_no": {"rrd": "2", "srd": "1"}[row["rtd_no"]]} for row in rows if "rtd_no" in row]

    run, folder = sample("proxy_steps")
    validation = sipcap.validate(run, sipp_rtt=copy_runs(folder, tmp_path, number_timers)["sipp_rtt"])
    assert differences(validation) == []
    named = {reason.split(";")[0] for reason in validation.checks["reason"]}
    assert named == {"SIPp's timer 1 measures INVITE to 18x", "SIPp's timer 2 measures REGISTER to 200"}


def test_a_timer_too_coarse_to_tell_ringing_from_answer_is_taken_as_the_answer(save, tmp_path):
    """As SIPp's built-in caller reads on loopback: it times the 200, as 0 ms or one tick."""
    calls = [Leg(f"{number}-7@192.0.2.10") for number in range(40)]
    for number, call in enumerate(calls):
        call.request(100 * number, "INVITE")
        call.respond(100 * number + 0.15, 180)
        call.respond(100 * number + 1.3, 200)
    rows = "".join(f"{100 * (number + 1)};{0 if number % 10 else 4};1\n" for number in range(40))
    (tmp_path / "uac_7_rtt.csv").write_text("Date_ms;response_time_ms;rtd_no\n" + rows)

    capture = save([message for call in calls for message in call])
    validation = sipcap.validate(capture, sipp_rtt=tmp_path / "uac_7_rtt.csv")

    assert validation.checks.select("metric", "verdict").rows() == [("answer_delay_mean_ms", "agrees")]


def test_one_file_of_many_names_the_steps_left_out(sample):
    run, folder = sample("proxy_steps")
    validation = sipcap.validate(run, sipp_stat=folder / "run03/*.csv")
    assert validation.checks["step"].unique().to_list() == [3]
    assert validation.summary["notes"] == ["No file of SIPp's describes steps 1-2 and 4-7."]


def test_a_file_that_sipp_was_still_writing_agrees_as_far_as_it_goes(sample, tmp_path):
    run, folder = sample("proxy_steps")
    (path,) = folder.glob("run02/*_.csv")
    lines = path.read_text().splitlines(keepends=True)
    (tmp_path / path.name).write_text("".join(lines[:8]) + lines[8][:200])
    validation = sipcap.validate(run, sipp_stat=tmp_path / path.name)
    assert differences(validation) == []
    claimed = int(edits.read_rows(path)[6]["OutgoingCall(C)"])
    assert [row[2] for row in figures(validation, metric="attempts")] == [claimed]


def test_runs_beyond_the_capture_are_not_checkable(samples):
    run = sipcap.analyze(samples / "proxy_steps.pcap.xz", to_time=35)
    validation = sipcap.validate(run, sipp_stat=samples / "proxy_steps.sipp/*/*.csv")
    assert differences(validation) == []
    last = validation.checks.filter(validation.checks["file"].str.contains("run07"))
    assert set(last["verdict"]) == {"not_checkable"}


def test_the_files_of_another_test_differ(sample):
    run, _ = sample("proxy_steps")
    assert not sipcap.validate(run, sipp_stat=sample("media_steps")[1] / "*/*.csv").agrees


def test_runs_at_the_same_time_are_added_up(sample, tmp_path):
    def halve_counts(rows):
        counters = ("OutgoingCall(C)", "TotalCallCreated", "SuccessfulCall(C)", "CurrentCall")
        return [row | {name: str(int(row[name]) // 2) for name in counters if name in row} for row in rows]

    run, folder = sample("proxy_steps")
    halves = [
        copy_runs(folder, tmp_path / str(late), halve_counts, edits.restamp(late), anonymous=True)[
            "sipp_stat"
        ][1]
        for late in (0, 0.01)
    ]
    assert figures(sipcap.validate(run, sipp_stat=halves), metric="attempts") == [
        (2, "attempts", 120, 120, "agrees")
    ]
