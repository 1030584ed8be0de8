"""Times on the command line and in a steps file."""

from datetime import UTC, datetime

import pytest

from sipcap._inputs.steps_file import GivenStep, read_steps
from sipcap._inputs.times import parse_time
from sipcap.errors import SipcapError

FIRST = datetime(2026, 3, 4, 14, 0, tzinfo=UTC).timestamp()
# Days since 1899-12-30 at 14:01:30 on that date.
SERIAL = "46085.584375"


@pytest.mark.parametrize(
    "text",
    [
        *(
            "90",
            " 90.0 ",
            "90,0",
            "90 s",
            "1.5 min",
            "9e1",
            "0:01:30",
            "14:01:30",
            "2:01:30 PM",
            "15:01:30+01",
        ),
        *(
            f"{FIRST + 90:.0f}",
            f"{FIRST + 90:.0f}000",
            f"{FIRST + 90:,.1f}",
            SERIAL,
            SERIAL.replace(".", ","),
        ),
        *("2026-03-04T14:01:30Z", "2026-03-04 14:01:30", "2026-03-04 14:01:30 UTC", "20260304T140130Z"),
        *("2026-03-04T19:31:30+05:30", "2026-03-04T09:01:30.000-0500", "2026-03-04 15:01:30 GMT+1"),
        *("04/03/2026 14:01:30", "3/4/2026 2:01:30 PM", "3/4/26 14:01:30", "04.03.2026 14:01:30"),
        *("2026/03/04 14:01:30", "4 Mar 2026 14:01:30", "March 4, 2026, 2:01:30 p.m.", "04-Mar-26 14:01:30"),
    ],
)
def test_forms_of_one_moment(text):
    assert parse_time(text, FIRST) == FIRST + 90


def test_numbers_that_only_resemble_other_forms_are_seconds():
    assert parse_time("1.500", FIRST) == FIRST + 1.5
    assert parse_time("46085", FIRST) == FIRST + 46085
    assert parse_time("46085.5 s", FIRST) == FIRST + 46085.5
    assert parse_time("-2", FIRST) == FIRST - 2


def test_a_time_of_day_may_fall_after_midnight():
    assert parse_time("12:10:00 AM", FIRST + 9 * 3600) == FIRST + 10 * 3600 + 600
    with pytest.raises(SipcapError, match="has no date"):
        parse_time("00:10:00", FIRST + 9 * 3600)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("soon", "not a time"),
        ("", "not a time"),
        ("nan", "not a time"),
        ("1,500", "decimals or thousands"),
        ("1:30", "hours and minutes, or minutes and seconds"),
        ("07/08/2026 14:01:30", "day or the month first"),
        ("2026-02-30 14:01:30", "no valid date"),
        ("2026-03-04 25:01:30", "not a valid time"),
        ("2026-03-04 14:01:30 CET", "not a time"),
        ("1.77263E+09", "lost its last digits"),
        ("46085.625", "seconds or a spreadsheet's date"),
    ],
)
def test_doubtful_times_are_refused(text, message):
    with pytest.raises(SipcapError, match=message) as error:
        parse_time(text, FIRST)
    assert repr(text) in str(error.value)


@pytest.fixture
def steps(tmp_path):
    def read(text):
        path = tmp_path / "steps.csv"
        path.write_text(text, encoding="utf-8")
        return read_steps(path, FIRST)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "start,end,load\n0,30,12.5\n30,1200,\n",
        "load,end,start\n,1200,30\n12.5,30,0\n",
        "\ufeffSteps\r\nStart (s);End (s);Load (cps)\r\n0;30;12,5\r\n30;1.200;\r\nTotal;1.230;12,5\r\n",
        "Start (min),End (min),load\n0,0.5,12.5\n0.5,20,\n",
        "Start time (UTC)\tEnd time\tLOAD\n3/4/26 14:00:00\t3/4/26 14:00:30\t12.5\n"
        "3/4/26 14:00:30\t3/4/26 14:20\n",
    ],
)
def test_steps_come_in_time_order(steps, text):
    assert steps(text) == [GivenStep(FIRST, FIRST + 30, 12.5), GivenStep(FIRST + 30, FIRST + 1200, None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "start,end\n20,40\n0,30\n",
            "line 2: the step starts at '20', before the step on line 3 ends at '30'",
        ),
        ("start,end\n30,30\n", "line 2: end '30' is not after start '30'"),
        ("start,end\n0,later\n", "line 2: end 'later' is not a time"),
        ("start,end\n0,\n", "line 2: end has no value"),
        ("start,duration\n0,30\n", "no end column"),
        ("start,end,loads\n0,30,5\n", "Rename it load"),
        ("start,end,load\n", "no rows"),
    ],
)
def test_bad_steps_get_the_cause(steps, text, message):
    with pytest.raises(SipcapError, match=message) as error:
        steps(text)
    assert "steps.csv" in str(error.value)
