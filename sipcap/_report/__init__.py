"""report.html, and a run's display in a notebook."""

from typing import TYPE_CHECKING

from sipcap._report.markup import joined, pairs, tag
from sipcap._report.page import render_page

if TYPE_CHECKING:
    from sipcap._run import Run


def render_card(run: "Run") -> str:
    verdict = run.summary["verdict"]
    reasons = pairs([("First to go", verdict["first_to_go"]), ("Whose fault", verdict["fault"])])
    warnings = tag("ul", *(tag("li.doubt", one["message"]) for one in run.summary["warnings"]))
    return joined([tag("h1", verdict["headline"]), reasons, warnings])


def render_report(run: "Run") -> str:
    return render_page(run.summary["verdict"]["headline"], render_card(run), {})
