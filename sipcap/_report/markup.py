"""HTML in which text stays text: whatever is not `Html` is escaped."""

import html
from collections.abc import Iterable, Sequence


class Html(str):
    """Markup that is already safe."""

    __slots__ = ()


Content = str | None


def escaped(content: Content) -> Html:
    """Control characters are spelled out, so that none can hide or reorder the text around it."""
    if isinstance(content, Html):
        return content
    spelled = (
        char if char.isprintable() else char.encode("unicode_escape").decode() for char in content or ""
    )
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
    items = [tag("dt", label) + tag("dd", value) for label, value in rows if value is not None]
    return tag("dl", *map(Html, items)) if items else Html()
