"""`sipcap.compare`: named groups of runs, lined up by load."""

from sipcap._compare.api import compare
from sipcap._compare.comparison import Comparison

__all__ = ["Comparison", "compare"]
