"""Moments as users give them: seconds from the first packet, epoch seconds, or a date and time."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from sipcap._inputs.numeric import SECONDS, BadValueError, is_number, parse_number
from sipcap.errors import SipcapError

DAY_S = 86400
# No capture lasts three years, and none was made before 1973.
_LEAST_EPOCH_S = 1e8
_GREATEST_EPOCH_S = 1e11
_SERIAL_OF_1970 = 25569
# The two readings of 05/12 are at least 27 days apart, so at most one is this near the capture.
_NEAR_DATE_S = 13 * DAY_S
# Where a bare 00:10:00 can fall, measured from the first packet, for its reading to be believed.
_NEAR_CLOCK_S = (-600, 6 * 3600)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FORMS = "Write seconds from the first packet, or ISO 8601 such as 2026-01-31T14:05:00Z"
_STAMP = re.compile(
    r"(?:(?P<date>.*?\d\.?)(?:T|,? +|_))??"
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r" *(?:(?P<half>[AP])\.?M\.?)? *(?P<utc>Z|UTC|GMT)? *(?P<offset>[-+\u2212]\d\d?(?::?[0-5]\d)?)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Stamp:
    """A written date and time: the date under each order of fields that fits, and the zone if it has one."""

    dates: dict[str, date]
    clock_s: float
    offset_s: float | None

    def epoch(self, order: str) -> float:
        """Seconds since 1970, taking a time with no zone as UTC."""
        return (self.dates[order] - date(1970, 1, 1)).days * DAY_S + self.clock_s - (self.offset_s or 0)


def parse_time(text: str, first_packet: float) -> float:
    """Seconds since 1970 for a time that a user gave. A date and time with no zone is UTC."""
    try:
        # A lone value has no neighbours to show what the comma in 1,500 means.
        return read_moment(text.strip(), first_packet, None if "," in text else ".")
    except BadValueError as error:
        raise SipcapError(f"The time {text!r} {error}.") from None


def read_moment(text: str, first_packet: float, mark: str | None, bare_factor: float = 1) -> float:
    """`parse_time` for a file's cell; `mark` and `bare_factor` are as for `parse_number`."""
    if is_number(text, SECONDS):
        number = parse_number(text, SECONDS, mark, bare_factor)
        return _from_number(text, number, first_packet)
    stamp = read_stamp(text)
    if not stamp.dates:
        return _from_clock(text, stamp, first_packet)
    readings = {stamp.epoch(order) for order in stamp.dates}
    if len(readings) > 1:
        readings = {moment for moment in readings if abs(moment - first_packet) < _NEAR_DATE_S}
    if len(readings) != 1:
        day = datetime.fromtimestamp(first_packet, UTC).date()
        raise BadValueError(
            f"may have the day or the month first, and the capture's date, {day}, does not settle it. "
            + _FORMS
        )
    return readings.pop()


def read_stamp(text: str) -> Stamp:
    """Reads a time of day and the date before it, if any."""
    if match := _STAMP.fullmatch(text):
        dates = date_readings(match["date"]) if match["date"] else {}
        if match["date"] and not dates:
            raise BadValueError(f"has no valid date. {_FORMS}")
        second = float((match["second"] or "0").replace(",", "."))
        clock = clock_seconds(int(match["hour"]), int(match["minute"]), second, match["half"])
        return Stamp(dates, clock, _offset_s(match["offset"]) if match["utc"] or match["offset"] else None)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise BadValueError(f"is not a time that sipcap reads. {_FORMS}") from None
    offset = moment.utcoffset()
    clock = clock_seconds(moment.hour, moment.minute, moment.second + moment.microsecond / 1e6, None)
    return Stamp({"ymd": moment.date()}, clock, None if offset is None else offset.total_seconds())


def clock_seconds(hour: int, minute: int, second: float, half: str | None) -> float:
    """Seconds since midnight. `half` is A or P on a 12-hour clock."""
    if hour > (12 if half else 23) or minute > 59 or second >= 61:
        raise BadValueError("is not a valid time of day. Correct it")
    if half:
        hour = hour % 12 + (12 if half.upper() == "P" else 0)
    return hour * 3600 + minute * 60 + second


def date_readings(text: str) -> dict[str, date]:
    """Every valid date that the text can mean, by the order of its fields."""
    fields = re.findall(r"\d+", text)
    months = [word[:3] for word in re.findall(r"[a-z]{3,}", text.lower()) if word[:3] in _MONTHS]
    if months and len(fields) == 2:
        fields.insert(1, str(_MONTHS.index(months[0]) + 1))
        orders = ["ymd"] if len(fields[0]) == 4 else ["dmy"]
    elif len(fields) != 3:
        return {}
    elif len(fields[0]) == 4:
        orders = ["ymd"]
    else:
        orders = ["dmy"] if "." in text else ["mdy", "dmy"]
        orders += ["ymd"] if len(fields[2]) <= 2 else []
    readings = {}
    for order in orders:
        year, month, day = (fields[order.index(letter)] for letter in "ymd")
        if len(year) in (2, 4):
            with suppress(ValueError, OverflowError):
                readings[order] = date(int(year) + (2000 if len(year) == 2 else 0), int(month), int(day))
    return readings


def serial_stamp(days: float) -> Stamp:
    """A spreadsheet's serial date, which counts days from 1899-12-30 and keeps milliseconds."""
    day, clock = divmod(round((days - _SERIAL_OF_1970) * DAY_S, 3), DAY_S)
    return Stamp({"ymd": date(1970, 1, 1) + timedelta(days=day)}, clock, None)


def epoch_seconds(text: str, number: float) -> float | None:
    """The number as seconds since 1970, also from milli-, micro- or nanoseconds; None if it is too small."""
    if number < _LEAST_EPOCH_S:
        return None
    if re.fullmatch(r"\d[.,]?\d{0,5}E\+?\d+", text, re.IGNORECASE):
        raise BadValueError("has lost its last digits. Format the cells as plain numbers and save again")
    for per_second in (1, 1e3, 1e6, 1e9):
        if number / per_second < _GREATEST_EPOCH_S:
            return number / per_second
    raise BadValueError(f"is too large for a time. {_FORMS}")


def _offset_s(offset: str | None) -> float:
    if not offset:
        return 0
    digits = offset[1:].replace(":", "")
    hours, minutes = (digits, "0") if len(digits) <= 2 else (digits[:-2], digits[-2:])
    if int(hours) > 14:
        raise BadValueError(f"has no valid zone. {_FORMS}")
    return (int(hours) * 3600 + int(minutes) * 60) * (1 if offset[0] == "+" else -1)


def _from_number(text: str, number: float, first_packet: float) -> float:
    if (epoch := epoch_seconds(text, number)) is not None:
        return epoch
    as_serial = (number - _SERIAL_OF_1970) * DAY_S
    near_capture = as_serial > _LEAST_EPOCH_S and abs(as_serial - first_packet) < _NEAR_DATE_S
    if near_capture and number % 1 and text[-1].isdigit():
        if re.search(r"[.,]\d{4,}$", text):
            return serial_stamp(number).epoch("ymd")
        raise BadValueError("may be seconds or a spreadsheet's date. Put s after seconds, or write ISO 8601")
    return first_packet + number


def _from_clock(text: str, stamp: Stamp, first_packet: float) -> float:
    """A time with no date is a time of day or, as spreadsheets show durations, the time since the start."""
    early, late = _NEAR_CLOCK_S
    after_first = (stamp.clock_s - (stamp.offset_s or 0) - first_packet - early) % DAY_S + early
    if stamp.offset_s is not None or re.search("[AP]", text, re.IGNORECASE):
        readings = {after_first} if after_first < late else set()
    elif text.count(":") == 2:
        readings = {offset for offset in (after_first, stamp.clock_s) if offset < late}
    else:
        raise BadValueError(f"may be hours and minutes, or minutes and seconds. {_FORMS}")
    if len(readings) != 1:
        start = datetime.fromtimestamp(first_packet, UTC)
        raise BadValueError(
            f"has no date, and the capture's start at {start:%H:%M:%S} UTC does not settle "
            f"what it means. {_FORMS}"
        )
    return round(first_packet + readings.pop(), 6)
