"""Numbers as people write them: either decimal mark, grouped thousands, a unit after them."""

import math
import re
from collections.abc import Iterable, Mapping

Units = Mapping[str, float]
"""The units that may follow a number, by their `name_key`, each with its factor."""

PERCENT: Units = {"pct": 1, "percent": 1}
SECONDS: Units = {"s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e-3, "min": 60, "minutes": 60, "h": 3600}
MILLISECONDS: Units = {"ms": 1, "msec": 1, "milliseconds": 1, "s": 1e3, "sec": 1e3, "us": 1e-3}
COUNT: Units = dict.fromkeys(("calls", "registrations", "attempts", "count", "n"), 1)
LOAD: Units = {
    **COUNT,
    **dict.fromkeys(("cps", "caps", "rps", "pers", "callspers", "callspersec", "callspersecond"), 1),
    **dict.fromkeys(("regpers", "registrationspers", "concurrentcalls"), 1),
}

_NUMBER = re.compile(
    r"(?P<sign>[-+\u2212\u2013]?)(?P<digits>[.,]?\d(?:[\d.,'\u2019 ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?"
    r"\s*(?P<unit>(?:[^\W\d]|[%/])\D*)?"
)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'\u2019 ])\d{3}(\1\d{3})*")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_OTHER_MARK = {".": ",", ",": "."}


class BadValueError(ValueError):
    """What is wrong with a value and how to mend it. The reader adds the file, line and value."""


def name_key(name: str) -> str:
    """A column's or unit's name without what people vary: case, spaces and punctuation."""
    spelt = name.casefold().replace("%", "pct").replace("/", "per").replace("\u03bc", "u")
    return "".join(filter(str.isalnum, spelt))


def is_number(text: str, units: Units) -> bool:
    match = _NUMBER.fullmatch(text)
    return match is not None and (not match["unit"] or name_key(match["unit"]) in units)


def decimal_mark(texts: Iterable[str], counts: Iterable[str] = ()) -> str | None:
    """The decimal mark that a file's numbers prove, if they prove just one. `counts` are whole numbers."""
    marks = {_proven_mark(match) for match in map(_NUMBER.fullmatch, texts) if match} - {None}
    if not marks:
        # A count has no fraction, so the mark in 1.500 groups thousands. 2.000 may still be two.
        grouped = (text for text in counts if _EITHER_WAY.fullmatch(text) and not text.endswith("000"))
        marks = {_OTHER_MARK[text[-4]] for text in grouped}
    return marks.pop() if len(marks) == 1 else None


def parse_number(text: str, units: Units, mark: str | None, bare_factor: float = 1) -> float:
    """`mark` is the file's decimal mark, which settles 1,234. `bare_factor` scales a number with no unit."""
    match = _NUMBER.fullmatch(text)
    if not match:
        raise BadValueError("is not a number. Write one such as 12.5")
    factor = units.get(name_key(match["unit"])) if match["unit"] else bare_factor
    if factor is None:
        raise BadValueError(f"has the unit {match['unit']!r}, which does not fit here. Write a bare number")
    digits = match["digits"]
    mark = _proven_mark(match) or mark
    if mark is None and _EITHER_WAY.fullmatch(digits):
        whole, rest = digits[:-4], digits[-3:]
        raise BadValueError(
            f"has a mark for either decimals or thousands. Write {whole}.{rest}0 or {whole}{rest}"
        )
    whole, _, fraction = digits.partition(mark or ".")
    if _GROUPED.fullmatch(whole):
        whole = re.sub(r"\D", "", whole)
    if not (whole + fraction).isdecimal():
        raise BadValueError("is not a number. Write one such as 1234.5")
    value = float(f"{whole}.{fraction}{match['exponent'] or ''}") * factor
    if not math.isfinite(value):
        raise BadValueError("is too large. Correct it")
    return value if match["sign"] in ("", "+") else -value


def _proven_mark(number: re.Match[str]) -> str | None:
    digits = number["digits"]
    marks: list[str] = re.findall(r"[.,]", digits)
    if not marks or (_EITHER_WAY.fullmatch(digits) and not number["exponent"]):
        return None
    if len(marks) > 1 and _GROUPED.fullmatch(digits):
        return _OTHER_MARK[marks[-1]]
    return marks[-1]
