"""Dates and times as they are written. A date such as 03/04 keeps each of its readings."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import lru_cache

from sipcap._inputs.numeric import BadValueError

DAY_S = 86400
FORMS = "Write seconds from the first packet, or ISO 8601 such as 2026-01-31T14:05:00Z"
# dateutil fills what is missing from a default, so two that share no field show what was written.
_DEFAULTS = (datetime(2004, 1, 1), datetime(2008, 3, 3))
# What dateutil refuses, or in the case of GMT+1 reads with the opposite sign.
_RESPELLINGS = {
    "[\u5e74\u6708\ub144\uc6d4] ?|\u2212": "-",
    r"[_\u65e5\uc77c]|(UTC|GMT)(?= *[-+])|(?<=M)(?=Z)|^[^\W\d]+\W+(?=(\w+[^\w:]+){3}\d+:)": " ",
    r"(?<=[A-Z]{3})[A-Z]+|(?<=[AP])\.(?=M)|(?<=\.M)\.": "",
}


@dataclass(frozen=True)
class Stamp:
    """A written date and time: the date under each order of fields that fits, and the zone if it has one."""

    dates: dict[str, date]
    clock_s: float
    offset_s: float | None

    def epoch(self, order: str) -> float:
        """Seconds since 1970, taking a time with no zone as UTC."""
        return (self.dates[order] - date(1970, 1, 1)).days * DAY_S + self.clock_s - (self.offset_s or 0)


def read_stamp(text: str) -> Stamp:
    """Reads a date, a time of day or both."""
    # dateutil is slow, and a file with a row for each second repeats the rest sixty times.
    text = text.upper()
    seconds = re.search(r"(?<![-+\d:])\d\d?:\d\d(:((?:[0-5]\d|60)(?:[.,]\d+)?))", text)
    if not seconds:
        return _parsed(text)
    minute = _parsed(f"{text[: seconds.start(1)]}:00{text[seconds.end() :]}")
    return replace(minute, clock_s=minute.clock_s + float(seconds[2].replace(",", ".")))


@lru_cache(maxsize=64)
def _parsed(text: str) -> Stamp:
    from dateutil.parser import parse, parserinfo

    for pattern, plain in _RESPELLINGS.items():
        text = re.sub(pattern, plain, text)
    dates, moment, cause = {}, None, "a part of the date is missing"
    short = re.match(r"\D*(\d\d?)([-/. ]+)\d\d?[-/. ]+\d", re.sub(r"\d+:[\d:.]+", "", text))
    for order in ["ymd"] if not short else ["dmy"] if "." in short[2] else ["mdy", "dmy", "ymd"]:
        hints = parserinfo(dayfirst=order == "dmy", yearfirst=bool(short) and order == "ymd")
        try:
            one, other = (parse(text, hints, default=day, tzinfos=_offset_s) for day in _DEFAULTS)
        except (ValueError, ArithmeticError) as error:
            cause = str(error).partition(": ")[0].lower()
            continue
        # It takes the order as a hint, and quietly tries another where that gives no date.
        first = {"y": one.year % 100, "m": one.month, "d": one.day}[order[0]]
        if one == other and (not short or first == int(short[1])):
            dates[order], moment = one.date(), one
        elif (one.date(), other.date()) == tuple(day.date() for day in _DEFAULTS):
            moment = one
    if moment is None:
        raise BadValueError(f"is not a time that sipcap reads ({cause}). {FORMS}")
    clock_s = moment.hour * 3600 + moment.minute * 60 + moment.second + moment.microsecond / 1e6
    offset = moment.utcoffset()
    return Stamp(dates, clock_s, None if offset is None else offset.total_seconds())


def _offset_s(name: str | None, offset: int | None) -> int | None:
    """A name such as IST stands for several zones, so only UTC and offsets are read."""
    if (name and offset is None) or abs(offset or 0) >= 15 * 3600:
        raise ValueError("its zone is unknown")
    return offset
