"""Calls the templates. In them text stays text: Jinja escapes whatever is not `Html`."""

from collections.abc import Iterable, Sequence

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from sipcap._printable import printable

Html = Markup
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
