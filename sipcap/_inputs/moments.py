"""Places a given time on the capture's clock: seconds from its start, epoch seconds, or a date and time."""

import re
from datetime import UTC, date, datetime, timedelta

from sipcap._inputs.numeric import SECONDS, BadValueError, is_number, parse_number
from sipcap._inputs.times import DAY_S, FORMS, Stamp, read_stamp

# No capture lasts three years, and none was made before 1973.
_LEAST_EPOCH_S = 1e8
_GREATEST_EPOCH_S = 1e11
_SERIAL_OF_1970 = 25569
# The two readings of 05/12 are at least 27 days apart, so at most one is this near the capture.
_NEAR_DATE_S = 13 * DAY_S
# Where a bare 00:10:00 can fall, measured from the first packet, for its reading to be believed.
_NEAR_CLOCK_S = (-600, 6 * 3600)


def read_moment(text: str, first_packet: float, mark: str | None, bare_factor: float = 1) -> float:
    """Seconds since 1970, with UTC for a missing zone. `mark` and `bare_factor` are as for `parse_number`."""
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
            + FORMS
        )
    return readings.pop()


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
    raise BadValueError(f"is too large for a time. {FORMS}")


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
        raise BadValueError(f"may be hours and minutes, or minutes and seconds. {FORMS}")
    if len(readings) != 1:
        start = datetime.fromtimestamp(first_packet, UTC)
        raise BadValueError(
            f"has no date, and the capture's start at {start:%H:%M:%S} UTC does not settle "
            f"what it means. {FORMS}"
        )
    return round(first_packet + readings.pop(), 6)
