"""A result in a notebook."""

from __future__ import annotations

from sipcap._present import totals
from sipcap._report import reference, verdict
from sipcap._report.markup import Content, Html, tag
from sipcap._report.steps import steps_table
from sipcap._results.result import Result

_MOST_STEPS = 12
# Text keeps the notebook's colour and the tints are translucent, so that any theme will do.
_STYLES = {
    "": "line-height: 1.45; overflow-wrap: anywhere",
    ":is(dl, ul)": "max-width: 70em",
    "p": "margin: 0.2em 0 !important",
    "p.answer": "font-size: 1.3em; margin-top: 0.5em !important",
    ":is(header, .note, small)": "opacity: 0.8; font-size: 0.9em; font-weight: normal",
    "dl": "display: grid; grid-template-columns: max-content 1fr; gap: 0.2em 1em; margin: 0.6em 0",
    "dl :is(dt, dd)": "float: none; width: auto; margin: 0; padding: 0",
    "dt": "font-weight: bold",
    ".scroll": "overflow-x: auto",
    "table": "margin: 0.5em 0; border-collapse: collapse; table-layout: auto; font-size: 0.9em",
    "table tbody tr:nth-child(n)": "background: none",
    "table :is(th, td)": "padding: 0.25em 0.5em; text-align: left; white-space: nowrap",
    "th": "vertical-align: bottom",
    "span.short": "white-space: nowrap",
    "table tr": "border-bottom: 1px solid #8884",
    ":is(table, thead)": "color: inherit",
    "table .number": "text-align: right",
    "th small": "display: block",
    "table tbody tr.held": "background: #22a06033",
    "table tbody tr.broke": "background: #e5484d33",
    "span.broke": "font-weight: bold",
    "ul": "list-style: none; margin: 0.5em 0; padding: 0 !important",
    "li": "margin: 0.25em 0; padding-left: 0.7em; border-left: 3px solid #8886",
    "li.doubt": "border-color: #e0a12e",
}


def render_card(result: Result) -> str:
    """The verdict, the steps and the warnings, as an HTML fragment without scripts."""
    summary = result.summary
    answer, qualifier = totals.answer(summary)
    return card(
        verdict.header(summary),
        tag("p.answer", tag("b", answer), " ", qualifier),
        verdict.reasons(summary),
        steps_table(summary, _MOST_STEPS, brief=True)
        or reference.rfc6076(summary)
        or reference.media(summary),
        verdict.trust(summary),
    )


def card(*content: Content) -> str:
    """The content with its own styles, which reach nothing else in the notebook."""
    styles = "".join(f"div.sipcap-run {selector} {{{rules}}}\n" for selector, rules in _STYLES.items())
    # The two classes keep MathJax from typesetting what lies between two dollar signs of a capture's text.
    return str(tag("div.sipcap-run.tex2jax_ignore.mathjax_ignore", tag("style", Html(styles)), *content))
