"""HTML in which text stays text: whatever is not `Html` is escaped."""

import html
from collections.abc import Iterable, Sequence


class Html(str):
    """Markup that is already safe."""

    __slots__ = ()


Content = str | None

# A header can fill a whole packet, and the report must stay small.
LONGEST_TEXT = 2000


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def escaped(content: Content) -> Html:
    """Control characters are spelled out, so that none can hide or reorder the text around it."""
    if isinstance(content, Html):
        return content
    content = clipped(content or "", LONGEST_TEXT)
    spelled = (char if char.isprintable() else char.encode("unicode_escape").decode() for char in content)
    return Html(html.escape("".join(spelled)))


def joined(parts: Iterable[Content]) -> Html:
    return Html("".join(map(escaped, parts)))


def tag(name: str, *content: Content, **attributes: str | None) -> Html:
    """`name` may carry classes, as in "td.number"."""
    element, *classes = name.split(".")
    given = {"class": " ".join(classes), **attributes}
    written = "".join(f' {key}="{html.escape(value)}"' for key, value in given.items() if value)
    return Html(f"<{element}{written}>{joined(content)}</{element}>")


def pairs(rows: Sequence[tuple[str, Content]]) -> Html:
    """Labels with their values. Rows without a value are left out."""
    items = [joined([tag("dt", label), tag("dd", value)]) for label, value in rows if value is not None]
    return tag("dl", *items) if items else Html()


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], marks: Sequence[str] = ()) -> Html:
    """A heading is "name" or "name|unit", after ">" for numbers. `marks` are the rows' classes."""
    kinds = [".number" if heading.startswith(">") else "" for heading in headings]
    names = [heading.lstrip(">").partition("|") for heading in headings]
    head = (
        tag(f"th{kind}", name, unit and tag("small", unit))
        for kind, (name, _, unit) in zip(kinds, names, strict=True)
    )
    body = (
        tag(
            f"tr.{marks[index]}" if marks else "tr",
            *(tag(f"td{kind}", cell) for kind, cell in zip(kinds, row, strict=True)),
        )
        for index, row in enumerate(rows)
    )
    return tag("div.scroll", tag("table", tag("thead", tag("tr", *head)), tag("tbody", *body)))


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
