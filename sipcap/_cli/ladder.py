"""Draws messages as arrows between lifelines, within a given width."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from string import ascii_uppercase

from rich.console import Console
from rich.text import Text

# What an arrow needs beside its label: two strokes and a space at each end, and a lifeline.
_AROUND_LABEL = 7
# With lifelines closer than this, labels would wrap too often, so they go to the right of the ladder.
_LEAST_GAP = 26
_LEAST_SIDE_LABEL = 20
_COMPACT_GAPS = (6, 5, 4, 3, 2)


@dataclass(frozen=True)
class Lifeline:
    name: str
    role: str
    remark: str = ""


@dataclass(frozen=True)
class Arrow:
    """All text is already printable. `src` and `dst` are places among the lifelines."""

    ms: float
    frame: int
    src: int
    dst: int
    label: str
    style: str
    resent: bool


def wrapped(screen: Console, text: str, width: int) -> list[str]:
    """By terminal cells; a word that is too long is folded, and never cut."""
    return [line.plain.rstrip() for line in Text(text).wrap(screen, max(width, 8), overflow="fold")] or [""]


def _letter(place: int) -> str:
    rounds, index = divmod(place, len(ascii_uppercase))
    return f"{ascii_uppercase[index]}{rounds or ''}"


class Ladder:
    def __init__(self, screen: Console, lifelines: list[Lifeline], arrows: list[Arrow]) -> None:
        self._screen, self._lifelines, self._arrows = screen, lifelines, arrows
        self._post, self._stroke, self._dash = "|-." if screen.options.ascii_only else "│─╌"
        self._ms_width = max(len(f"{arrow.ms:,.1f}") for arrow in arrows)
        self._frame_width = max(len("frame"), *(len(str(arrow.frame)) for arrow in arrows))
        self._indent = " " * len(self._margin("", ""))
        self._room = screen.width - len(self._indent)

        gaps = len(lifelines) - 1
        widest = (self._room - 1) // max(gaps, 1)
        for_labels = max(Text(arrow.label).cell_len for arrow in arrows) + _AROUND_LABEL
        for_names = max(len(one.name) for one in lifelines) * 3 // 2 + 3
        to_itself = any(arrow.src == arrow.dst for arrow in arrows)
        self._labels_inside = not to_itself and widest >= min(for_labels, _LEAST_GAP)
        if self._labels_inside:
            self._gap = min(widest, max(for_labels, for_names, _LEAST_GAP))
        else:
            # With no room even for close lifelines, the gap is 0 and letters say who sent to whom.
            fitting = (gap for gap in _COMPACT_GAPS if gap * gaps + 3 + _LEAST_SIDE_LABEL <= self._room)
            self._gap = next(fitting, 0) if len(lifelines) <= len(ascii_uppercase) else 0

    def lines(self, notes: Mapping[int, str]) -> Iterator[Text]:
        """Each note goes before the arrow in that place."""
        yield from self._heading()
        for place, arrow in enumerate(self._arrows):
            if place in notes:
                yield from (
                    Text(self._indent + one) for one in wrapped(self._screen, notes[place], self._room)
                )
            first, *more = self._inside(arrow) if self._labels_inside else self._beside(arrow)
            yield Text.assemble((self._margin(f"{arrow.ms:,.1f}", str(arrow.frame)), "dim"), first)
            yield from (Text.assemble(self._indent, line) for line in more)

    def _margin(self, ms: str, frame: str) -> str:
        return f"{ms:>{self._ms_width}}  {frame:>{self._frame_width}}  "

    def _heading(self) -> Iterator[Text]:
        titles = (self._margin("ms", "frame"), "dim")
        roles = self._over_lifelines([one.role for one in self._lifelines])
        names = self._over_lifelines([one.name for one in self._lifelines])
        if names and roles is not None and not any(one.remark for one in self._lifelines):
            if roles.strip():
                yield Text.assemble(self._indent, (roles, "bold"))
            yield Text.assemble(titles, (names, "bold"))
            return
        yield from self._legend()
        yield Text()
        letters = [_letter(place) for place in range(len(self._lifelines))]
        with_roles = [
            f"{letter} {one.role}".strip() for letter, one in zip(letters, self._lifelines, strict=True)
        ]
        shown = self._labels_inside and self._over_lifelines(with_roles)
        yield Text.assemble(titles, (shown or self._over_lifelines(letters) or "", "bold"))

    def _legend(self) -> Iterator[Text]:
        width = max(len(one.name) for one in self._lifelines)
        for place, one in enumerate(self._lifelines):
            about = f"{one.name:<{width}}  {', '.join(filter(None, (one.role, one.remark)))}"
            for index, line in enumerate(wrapped(self._screen, about, self._screen.width - 4)):
                yield Text.assemble((f"{'' if index else _letter(place):<4}", "bold"), line)

    def _over_lifelines(self, words: list[str]) -> str | None:
        """Each centred on its lifeline, the outer ones turned inward. None if they would touch."""
        line, end = "", self._gap * (len(words) - 1) + 1
        for place, word in enumerate(words):
            start = max(0, min(place * self._gap - len(word) // 2, end - len(word)))
            if (place and start <= len(line)) or start + len(word) > self._room:
                return None
            line = line.ljust(start) + word
        return line

    def _row(self, arrow: Arrow | None, fillings: dict[int, Text]) -> Text:
        """The lifelines, with an arrow across them and with these gaps filled."""
        low, high = sorted((arrow.src, arrow.dst)) if arrow else (0, 0)
        row = Text()
        for place in range(len(self._lifelines)):
            if arrow and low < place < high:
                row.append(self._line(arrow), arrow.style)
            else:
                row.append(self._post, "dim")
            if place in fillings:
                row.append(fillings[place])
            elif arrow and low <= place < high:
                row.append(self._shaft(arrow, place, ""))
            elif place < len(self._lifelines) - 1:
                row.append(" " * (self._gap - 1))
        return row

    def _line(self, arrow: Arrow) -> str:
        return self._dash if arrow.resent else self._stroke

    def _shaft(self, arrow: Arrow, gap: int, label: str) -> Text:
        """The part of an arrow that lies in one gap."""
        middle = f"{self._line(arrow) * 2} {label} " if label else ""
        shaft = middle + self._line(arrow) * (self._gap - 1 - Text(middle).cell_len)
        if arrow.dst == gap + 1 and arrow.src < arrow.dst:
            shaft = shaft[:-1] + ">"
        elif arrow.dst == gap and arrow.src > arrow.dst:
            shaft = "<" + shaft[1:]
        return Text(shaft, arrow.style)

    def _inside(self, arrow: Arrow) -> list[Text]:
        gap = arrow.src if arrow.src < arrow.dst else arrow.src - 1
        first, *more = wrapped(self._screen, arrow.label, self._gap - _AROUND_LABEL)
        rows = [self._row(arrow, {gap: self._shaft(arrow, gap, first)})]
        for line in more:
            rest = Text(f"   {line}", arrow.style)
            rest.pad_right(self._gap - 1 - rest.cell_len)
            rows.append(self._row(None, {gap: rest}))
        return rows

    def _beside(self, arrow: Arrow) -> list[Text]:
        if self._gap:
            drawn, under = self._row(arrow, {}), self._row(None, {})
        else:
            drawn = Text(f"{_letter(arrow.src):>3} > {_letter(arrow.dst):<3}")
            under = Text(" " * len(drawn))
        label = arrow.label + (f" [{_letter(arrow.src)} to itself]" if arrow.src == arrow.dst else "")
        lines = wrapped(self._screen, label, self._room - len(drawn) - 2)
        return [
            Text.assemble(under if n else drawn, "  ", (line, arrow.style)) for n, line in enumerate(lines)
        ]
