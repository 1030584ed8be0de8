"""The Call-IDs that are most like one that is not there."""

from difflib import SequenceMatcher

import polars as pl

_PIECES = 16
_SHORTLIST = 300
_LEAST_LIKENESS = 0.6
# difflib is quadratic, and a Call-ID can be as long as a packet.
_COMPARED_CHARS = 200


def near_matches(wanted: str, call_ids: pl.LazyFrame, count: int = 5) -> list[str]:
    """Best first. polars shortlists by shared pieces, since difflib would take minutes over millions."""
    wanted = wanted.strip().lower()[:_COMPARED_CHARS]
    if not wanted:
        return []
    folded = pl.col("folded")
    shared = pl.sum_horizontal(folded.str.contains(piece, literal=True) for piece in _pieces(wanted))
    ranks = [
        folded.str.starts_with(wanted),
        shared,
        -(folded.str.len_bytes().cast(pl.Int64) - len(wanted)).abs(),
    ]
    rows = call_ids.select("call_id", folded=pl.col("call_id").str.to_lowercase())
    shortlist = rows.top_k(_SHORTLIST, by=ranks).collect()["call_id"].unique().sort()
    likeness = {one: _likeness(wanted, one.lower()[:_COMPARED_CHARS]) for one in shortlist}
    alike = [one for one in likeness if likeness[one] >= _LEAST_LIKENESS]
    return sorted(alike, key=lambda one: -likeness[one])[:count]


def _pieces(text: str) -> set[str]:
    size = min(len(text), max(3, len(text) // 8))
    starts = (round(index * (len(text) - size) / (_PIECES - 1)) for index in range(_PIECES))
    return {text[start : start + size] for start in starts}


def _likeness(wanted: str, known: str) -> float:
    """From 0 to 1, and 1 more where part of a Call-ID was given."""
    return SequenceMatcher(None, wanted, known, autojunk=False).ratio() + (wanted in known)
