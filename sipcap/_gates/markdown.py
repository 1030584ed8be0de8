"""Gates and the figures behind them as Markdown, for a pull request."""

import re
from collections.abc import Sequence

from sipcap._gates.gate import Gate
from sipcap._printable import printable

# The first row is the headings.
Table = Sequence[Sequence[str]]

# GitHub links addresses, @names and #numbers even when they are escaped, but not inside a code span.
_LINKABLE = re.compile(r"(\S*(?:@|://|www\.|#\d)\S*)")
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)[.)](?= )|:(?=\w+:)")


def markdown(gates: list[Gate], answer: list[str], table: Table, warnings: list[str]) -> str:
    failures = sum(not gate["passed"] for gate in gates)
    title = f"{failures} of {len(gates)} gates failed" if failures else "every gate passed"
    results = [(gate["name"], "passed" if gate["passed"] else "FAILED", gate["reason"]) for gate in gates]
    blocks = [
        f"### sipcap: {title if gates else 'no gate was set'}",
        *map(_text, answer),
        _table([("Gate", "Result", "Reason"), *results]),
        _table(table),
        "\n".join(f"- Warning: {_text(warning)}" for warning in warnings),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(rows: Table) -> str:
    if len(rows) < 2:
        return ""
    lines = [f"| {' | '.join(map(_text, row))} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def _text(text: str) -> str:
    parts = _LINKABLE.split(printable(text))
    return "".join(
        _code(part) if odd % 2 else _MARKUP.sub(r"\\\g<0>", part) for odd, part in enumerate(parts)
    )


def _code(word: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    cell = word.replace("|", r"\|")
    return f"{fence} {cell} {fence}"
