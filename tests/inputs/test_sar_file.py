"""sysstat's reports, in the forms that its versions, locales and spreadsheets give them."""

import os
import re
import subprocess
import time
from datetime import UTC, datetime

import pytest

from sipcap._inputs.sar import HostUsage, UsageSample, read_sar
from sipcap.errors import SipcapError

MIDNIGHT = datetime(2026, 3, 5, tzinfo=UTC).timestamp()
SAMPLES = [
    UsageSample(MIDNIGHT - 15, MIDNIGHT - 5, 25.5, 40),
    UsageSample(MIDNIGHT - 5, MIDNIGHT + 5, 90, 41.25),
]
SAR = """Linux 6.1.0 (dut) \t03/04/26 \t_x86_64_\t(2 CPU)

23:59:45  CPU  %user  %idle
23:59:55  all  25.50  74.50
23:59:55    0  51.00  49.00
23:59:55    1   0.00 100.00

23:59:55  CPU  %user  %idle
00:00:05  all  90.00  10.00
00:00:05    0  90.00  10.00
00:00:05    1  90.00  10.00

Average:  CPU  %user  %idle
Average:  all  57.75  42.25

23:59:45  IFACE  rxpck/s
23:59:55   eth0     9.00
00:00:05   eth0     9.00

23:59:45  kbmemfree  %memused
23:59:55     600000     40.00
00:00:05     587500     41.25
Average:     593750     40.63
"""
SADF = """# hostname;interval;timestamp;CPU;%user;%idle
dut;-1;2026-03-04 23:59:40 UTC;LINUX-RESTART\t(2 CPU)
dut;10;2026-03-04 23:59:55 UTC;-1;25.50;74.50
dut;-1;2026-03-04 23:59:58 UTC;COM second step
dut;10;2026-03-05 00:00:05 UTC;-1;90.00;10.00
# hostname;interval;timestamp;kbmemfree;%memused
dut;10;2026-03-04 23:59:55 UTC;600000;40.00
dut;10;2026-03-05 00:00:05 UTC;587500;41.25
"""


def restamped(first, second):
    return SADF.replace("2026-03-04 23:59:55 UTC", first).replace("2026-03-05 00:00:05 UTC", second)


FORMS = {
    "sar": SAR,
    "sar, 12 hours": re.sub(r"00(:00:05)", r"12\1 AM", re.sub(r"23(:59:\d\d)", r"11\1 PM", SAR)),
    "sar, zone after the time": re.sub(r"(:\d\d) ", r"\1 IST ", SAR),
    "sar, day first": SAR.replace("03/04/26", "04/03/2026"),
    "sar, ISO date": SAR.replace("03/04/26", "2026-03-04"),
    "sar, German": SAR.replace(".", ",").replace("03/04/26", "04.03.2026").replace("Average", "Durchschn."),
    "sar, Japanese": re.sub(r"(\d\d):(\d\d):(\d\d)", "\\1\u6642\\2\u5206\\3\u79d2", SAR).replace(
        "03/04/26", "2026\u5e7403\u670804\u65e5"
    ),
    "sar, semicolons": re.sub(r"[ \t]+", ";", SAR).replace(".", ","),
    "sar, commas": re.sub(r"[ \t]+", ",", SAR),
    "sar, no banner": SAR.split("\n", 1)[1],
    "sar, cut short": SAR + "00:00:15     5",
    "sadf": SADF,
    "sadf, decimal commas": SADF.replace(".", ","),
    "sadf, commas": "Host usage\n\n" + SADF.replace(";", ",").upper(),
    "sadf, epoch": restamped(f"{MIDNIGHT - 5:.0f}", f"{MIDNIGHT + 5:.0f}"),
    "sadf, day first": restamped("04/03/2026 23:59:55", "05/03/2026 00:00:05"),
    "sadf, month first": restamped("3/4/26 11:59:55 PM", "3/5/26 12:00:05 AM"),
    "sadf, serial dates": restamped("46085.99994213", "46086.00005787"),
}


@pytest.fixture
def usage(tmp_path):
    def read(text, start=MIDNIGHT - 12):
        path = tmp_path / "usage.txt"
        path.write_text(text, encoding="utf-8")
        return read_sar(path, start, start + 15)

    return read


@pytest.fixture
def two_hours_east():
    if not hasattr(time, "tzset"):
        pytest.skip("the zone cannot be changed on this platform")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EET-2")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("form", FORMS)
def test_forms_give_the_same_samples(usage, form):
    assert usage(FORMS[form]) == HostUsage(SAMPLES, 2)


def test_live_output_alternates_its_sections(usage):
    text = "".join(
        f"\n{start} CPU %idle\n{end} all {idle}\n\n{start} kbmemfree %memused\n{end} 1 {used}\n"
        for start, end, idle, used in [
            ("23:59:45", "23:59:55", 74.5, 40),
            ("23:59:55", "00:00:05", 10, 41.25),
        ]
    )
    assert usage(text) == HostUsage(SAMPLES, None)


def test_no_sample_spans_a_restart(usage):
    text = "00:00:00 CPU %idle\n00:00:10 all 50\n00:04:00 LINUX RESTART (4 CPU)\n"
    read = usage(text + "00:05:00 CPU %idle\n00:05:10 all 80\n")
    first, second = (MIDNIGHT, MIDNIGHT + 10, 50, None), (MIDNIGHT + 300, MIDNIGHT + 310, 20, None)
    assert read == HostUsage([UsageSample(*first), UsageSample(*second)], 4)


def test_chosen_cpus_are_averaged(usage):
    read = usage("Linux 6 (dut) 03/04/26 (8 CPU)\n23:59:45 CPU %idle\n23:59:55 2 10\n23:59:55 3 30\n")
    assert read == HostUsage([UsageSample(MIDNIGHT - 15, MIDNIGHT - 5, 80, None)], 2)


def test_local_time_is_used_only_if_it_alone_overlaps(usage, two_hours_east):
    earlier = MIDNIGHT - 7200
    assert usage(SAR).samples == SAMPLES
    assert [sample.end for sample in usage(SAR, earlier - 12).samples] == [earlier - 5, earlier + 5]
    assert usage(SADF, earlier - 12).samples == SAMPLES
    assert usage(SAR, MIDNIGHT + 86400).samples == SAMPLES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("load,attempts\n5,10\n", "no %idle or %memused column"),
        (SADF.split("\n")[0], "no samples"),
        (SADF.replace("74.50", "lots"), "line 3: %idle 'lots' is not a number"),
        (SADF.replace("74.50", "7450"), "line 3: %idle '7450' is not between 0 and 100"),
        (SADF.replace(";", ",").replace(".", ","), "line 3: 8 values under 6 column names"),
        (SADF.replace("dut;10;2026-03-04 23:59:55 UTC;6", "other;10;2026-03-04 23:59:55 UTC;6"), "two hosts"),
        (restamped("3/4/26 23:59", "3/5/26 0:00"), "lost their seconds"),
        (restamped("noon", "night"), "line 3: timestamp 'noon'"),
        (SAR.replace("all  25.50", "all"), "line 4: 2 values under 3 column names"),
    ],
)
def test_bad_reports_get_the_cause(usage, text, message):
    with pytest.raises(SipcapError, match=message) as error:
        usage(text)
    assert "usage.txt" in str(error.value)


@pytest.fixture(scope="module")
def recording(program, tmp_path_factory):
    """Two seconds of this machine, and what sadf's tab-separated report says of them."""
    path = tmp_path_factory.mktemp("sysstat") / "sa01"
    subprocess.run([program("sar"), "-o", path, "1", "2"], check=True, capture_output=True)
    report = sysstat([program("sadf"), "-pU", path, "--", "-u", "-r"])
    rows = [line.split("\t") for line in report.splitlines()]
    return path, {(int(end), figure): float(value) for _, _, end, _, figure, value in rows}


def sysstat(command):
    return subprocess.check_output(command, text=True, env={**os.environ, "TZ": "UTC", "LC_ALL": "C"})


@pytest.mark.parametrize(
    "command",
    [
        "sar -u -r -f FILE",
        "sar -u ALL -P ALL -r ALL -f FILE",
        "sar -A -f FILE",
        "sadf -d FILE -- -u -r",
        "sadf -d FILE -- -A",
        "sadf -dU FILE -- -u -r",
        "sadf -dT FILE -- -u -r",
        "sadf -dh FILE -- -u -P ALL -r",
    ],
)
def test_sysstat_own_reports(usage, program, recording, command):
    path, figures = recording
    name, *arguments = (str(path) if word == "FILE" else word for word in command.split())
    ends = sorted({end for end, _ in figures})
    samples = usage(sysstat([program(name), *arguments]), ends[0] - 1).samples
    assert [sample.end for sample in samples] == ends
    assert [sample.cpu_pct for sample in samples] == pytest.approx([100 - figures[e, "%idle"] for e in ends])
    assert [sample.memory_pct for sample in samples] == [figures[end, "%memused"] for end in ends]


def test_a_binary_file_gets_the_command_that_converts_it(recording):
    with pytest.raises(SipcapError, match="sadf -d sa01 -- -u -r"):
        read_sar(recording[0], 0, 1)


def test_both_reports_of_a_load_test_agree(reference_captures):
    start = datetime(2026, 12, 25, 8, 56, 23, tzinfo=UTC).timestamp()
    sadf = reference_captures / "lab/proxy_steps.sadf.csv"
    from_sadf = read_sar(sadf, start, start + 200).samples
    from_sar = read_sar(reference_captures / "lab/proxy_steps.sar.txt", start, start + 200).samples
    assert len(from_sadf) == len(sadf.read_text().splitlines()) - 1
    assert [(s.end, s.cpu_pct) for s in from_sar] == [(s.end, s.cpu_pct) for s in from_sadf]


def in_zone(tmp_path, clock, zone):
    """One sample of 15 June 2025, read against a capture at 12:00 UTC."""
    path, noon = tmp_path / "zoned.csv", datetime(2025, 6, 15, 12, tzinfo=UTC).timestamp()
    path.write_text(f"# hostname;interval;timestamp;CPU;%idle\ndut;1;2025-06-15 {clock}:05 {zone};-1;60.00\n")
    return read_sar(path, noon, noon + 60).samples[0].end - noon


@pytest.mark.parametrize(
    ("clock", "zone"),
    [
        ("14:00", "CEST"),
        ("14:00", "CET"),
        ("17:30", "IST"),
        ("20:00", "CST"),
        ("07:00", "CST"),
        ("16:00", "+04"),
    ],
)
def test_a_zone_name_after_the_time(tmp_path, clock, zone):
    assert in_zone(tmp_path, clock, zone) == 5


def test_an_unknown_zone_name_is_refused(tmp_path):
    with pytest.raises(SipcapError, match="the time zone XYZT is unknown"):
        in_zone(tmp_path, "12:00", "XYZT")
