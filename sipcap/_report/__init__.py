"""report.html, and a run's display in a notebook."""

from sipcap._report.card import render_card
from sipcap._report.document import render_report

__all__ = ["render_card", "render_report"]
