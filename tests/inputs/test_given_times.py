"""Times in a steps file."""

from datetime import UTC, datetime

import pytest

from sipcap._inputs.steps_file import GivenStep, read_steps
from sipcap.errors import SipcapError

FIRST = datetime(2026, 3, 4, 14, 0, tzinfo=UTC).timestamp()
# Days since 1899-12-30 at 14:01:30 on that date.
SERIAL = "46085.584375"


@pytest.fixture
def start_of(tmp_path):
    """Reads a step that starts at this text, and ends years later."""

    def read(text, first_packet=FIRST):
        path = tmp_path / "steps.csv"
        path.write_text(f'start,end\n"{text}",2090-01-01T00:00:00Z\n', encoding="utf-8")
        return read_steps(path, first_packet)[0].start

    return read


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
        *("Wed Mar  4 14:01:30 UTC 2026", "Mi, 04.03.2026 14:01:30", "4. 3. 2026 14:01:30,0"),
        *("26/03/04 14:01:30", "2026-03-04_14:01:30", "2026\u5e7403\u670804\u65e5 14:01:30"),
        "2026-03-04 09:01:30 UTC\u221205:00",
    ],
)
def test_forms_of_one_moment(start_of, text):
    assert start_of(text) == FIRST + 90


def test_numbers_that_only_resemble_other_forms_are_seconds(start_of):
    assert start_of("1.500") == FIRST + 1.5
    assert start_of("46085") == FIRST + 46085
    assert start_of("46085.5 s") == FIRST + 46085.5
    assert start_of("-2") == FIRST - 2


def test_a_time_of_day_may_fall_after_midnight(start_of):
    assert start_of("12:10:00 AM", FIRST + 9 * 3600) == FIRST + 10 * 3600 + 600
    with pytest.raises(SipcapError, match="has no date"):
        start_of("00:10:00", FIRST + 9 * 3600)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("soon", "not a time"),
        ("March 2026 14:01:30", "a part of the date is missing"),
        ("3/4 14:01:30", "a part of the date is missing"),
        ("2026-03-04 14:01:30+25", "not a time"),
        ("2026-13-04 14:01:30", "not a time"),
        ("1,500", "decimals or thousands"),
        ("1:30", "hours and minutes, or minutes and seconds"),
        ("07/08/2026 14:01:30", "day or the month first"),
        ("2026-02-30 14:01:30", "not a time.*day.* range"),
        ("2026-03-04 25:01:30", "not a time.*hour must be"),
        ("2026-03-04 14:01:30 CET", "not a time.*zone is unknown"),
        ("1.77263E+09", "lost its last digits"),
        ("46085.625", "seconds or a spreadsheet's date"),
    ],
)
def test_doubtful_times_are_refused(start_of, text, message):
    with pytest.raises(SipcapError, match=message) as error:
        start_of(text)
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
