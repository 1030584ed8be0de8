"""SIPp's files after a spreadsheet has saved them again."""

import csv
import io

import pytest

from sipcap._inputs.sipp import Dump, read_response_times, read_statistics
from sipcap.errors import SipcapError

# 2026-03-24 14:00:00 UTC.
START = 1_774_360_800
NAMES = ["StartTime", "LastResetTime", "CurrentTime", "TargetRate", "CallRate(C)", "IncomingCall(C)"]
NAMES += ["OutgoingCall(C)", "TotalCallCreated", "CurrentCall", "SuccessfulCall(C)", "FailedCall(C)"]
NAMES += ["FailedMaxUDPRetrans(C)", "Retransmissions(C)", "ResponseTimesrd(C)"]
FIGURES = [(1, 12.5, 11.875, 0, 12, 12, 2, 10, 0, 0, 0), (2, 12.5, 750.25, 0, 1500, 1500, 0, 1497, 3, 2, 7)]
DUMPS = [Dump(START + second + 0.25, *rest[:-2], rest[-1], rest[-2]) for second, *rest in FIGURES]
RTT = [["Date_ms", "response_time_ms", "rtd_no"], ["184.001", "16", "total"], ["1204.5", "1250", "total"]]


def with_tabs(second):
    return f"2026-03-24\t14:00:{second:09.6f}\t{START + second:.6f}"


def statistics(stamp=with_tabs):
    rows = [[stamp(0), stamp(0), stamp(s + 0.25), *map(str, rest), "00:00:01:234000"] for s, *rest in FIGURES]
    return [NAMES, *rows]


def respelled(rows, change):
    return [[change(cell) if cell.replace(".", "").isdigit() else cell for cell in row] for row in rows]


def with_commas(rows):
    return respelled(rows, lambda cell: cell.replace(".", ","))


EDITS = {
    "as written": lambda rows: rows,
    "reversed": lambda rows: [row[::-1] for row in rows],
    "first column last": lambda rows: [[*row[1:], row[0]] for row in rows],
    "an empty column": lambda rows: [[row[0], "", *row[1:]] for row in rows],
    "decimal commas": with_commas,
    "reversed, with decimal commas": lambda rows: [row[::-1] for row in with_commas(rows)],
    "thousands": lambda rows: respelled(rows, lambda cell: f"{float(cell):,}"),
    "a title and totals": lambda rows: [["Run 7"], *rows, ["Total", "1512"]],
}


@pytest.fixture
def saved(tmp_path):
    def write(rows, delimiter=";", quoting=csv.QUOTE_MINIMAL):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(rows)
        (tmp_path / "sipp.csv").write_bytes(text.getvalue().encode("utf-8-sig"))
        return tmp_path / "sipp.csv"

    return write


@pytest.mark.parametrize("dialect", [(";",), (",",), ("\t",), (",", csv.QUOTE_ALL)], ids=str)
@pytest.mark.parametrize("edit", EDITS)
def test_saved_forms_give_the_same_figures(saved, edit, dialect):
    (run,) = read_statistics(saved(EDITS[edit](statistics()), *dialect))
    assert (run.start, run.dumps, run.timers) == (START, DUMPS, {"srd": 1234})
    (times,) = read_response_times(saved(EDITS[edit](RTT), *dialect))
    assert times.timers == {"total": [(pytest.approx(0.184001), 16), (pytest.approx(1.2045), 1250)]}


@pytest.mark.parametrize("large", ["16476", "16 476"])
def test_a_number_without_a_mark_for_thousands_settles_its_column(saved, large):
    (times,) = read_response_times(saved([RTT[0], ["48,125", "16", "1"], [large, "20", "1"]]))
    assert times.timers == {"1": [(0.048125, 16), (16.476, 20)]}


@pytest.mark.parametrize("form", ["24.03.2026 14:00:{:05.2f}", "3/24/26 2:00:{:05.2f} PM"])
def test_local_times_in_the_spreadsheets_spelling(saved, form):
    assert read_statistics(saved(statistics(form.format)))[0].dumps == DUMPS


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (statistics(lambda _: "24.03.2026 14:00"), "line 2: StartTime .* lacks its seconds"),
        (statistics(lambda _: "03/04/2026 14:00:00"), "line 2: StartTime .* day or the month first"),
        ([RTT[0], ["184,001", "16", "1"]], "line 2: Date_ms '184,001' .* decimals or thousands"),
        ([RTT[0], ["184", "-16", "1"]], "line 2: response_time_ms '-16' is negative"),
        ([*RTT, ["184", "16"]], "line 4: a cell is missing"),
    ],
)
def test_what_is_doubtful_is_refused(saved, rows, message):
    with pytest.raises(SipcapError, match=f"sipp.csv, {message}"):
        (read_statistics if rows[0] is NAMES else read_response_times)(saved(rows))
