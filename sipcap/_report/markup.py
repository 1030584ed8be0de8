"""Calls the templates. In them text stays text: Jinja escapes whatever is not `Html`."""

from collections.abc import Iterable, Sequence

from jinja2 import Environment, PackageLoader
from markupsafe import Markup as Html

from sipcap._printable import printable

__all__ = ["Content", "Html", "joined", "pairs", "table", "tag"]
Content = str | None
# A header can fill a whole packet, and the report must stay small.
LONGEST_TEXT = 2000


def _shown(content: Content) -> str:
    return content if isinstance(content, Html) else printable(clipped(content or "", LONGEST_TEXT))


TEMPLATES = Environment(loader=PackageLoader(__package__), autoescape=True, finalize=_shown)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_MACROS = vars(TEMPLATES.get_template("elements.html").module)


def joined(parts: Iterable[Content]) -> Html:
    return Html(_MACROS["joined"](parts))


def tag(name: str, *content: Content, **attributes: str | None) -> Html:
    """`name` may carry classes, as in "td.number"."""
    element, *classes = name.split(".")
    return Html(_MACROS["tag"](element, {"class": " ".join(classes), **attributes}, content))


def pairs(rows: Sequence[tuple[str, Content]]) -> Html:
    """Labels with their values. Rows without a value are left out."""
    filled = [row for row in rows if row[1] is not None]
    return Html(_MACROS["pairs"](filled) if filled else "")


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], marks: Sequence[str] = ()) -> Html:
    """A heading is "name" or "name|unit", after ">" for numbers. `marks` are the rows' classes."""
    return Html(_MACROS["table"](headings, rows, marks))


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def number(value: float | None) -> str:
    """Counts whole, and measurements to three figures or more."""
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, int) or value >= 99.95 or value == 0:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 9.995 else f"{value:.2f}" if value >= 0.01 else f"{value:.2g}"


def share(percent: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if percent is None:
        return number(None)
    digits = next((n for n in range(2, 7) if round(percent, n) not in (0, 100)), 0)
    return f"{percent:.{digits}f}%"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
