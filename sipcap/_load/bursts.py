"""Registration storms: a step is one number of clients, with all their refreshes and retries."""

from itertools import pairwise
from statistics import median

import polars as pl

from sipcap._load.arrivals import PAUSE_S, Span, Times, is_silence
from sipcap._load.levels import FEWEST_ATTEMPTS
from sipcap._load.segments import split_at

# A burst lasts a second or so; Voznak's storms are five of those in a row.
_SHORT_BURST_S, _LONG_BURST_S = 2.5, 7.0
_SHORTEST_REST_S = 0.5
_SAME_SIZE = 0.01
# Trials of one size whose lengths differ by this much are a search for a rate.
_SEARCH_SPREAD = 1.2
# Voznak's clients refresh after 60 s, so bursts nearer than half that are one storm.
_ONE_STORM_S = 30.0


def first_attempts(registrations: pl.DataFrame) -> pl.DataFrame:
    """Each client's first, in time order. A client keeps its Call-ID (RFC 3261 §10.2.4)."""
    return registrations.sort("offered", "key").unique("client", keep="first", maintain_order=True)


def _bursts(times: Times, rest: float = PAUSE_S) -> list[Span]:
    gaps = ((index, times[index] - times[index - 1]) for index in range(1, len(times)))
    cuts = [index for index, gap in gaps if gap >= PAUSE_S or (gap >= rest and is_silence(times, index))]
    return [burst for burst in split_at(cuts, len(times)) if len(burst) >= FEWEST_ATTEMPTS]


def come_in_bursts(times: Times, repeat_share: float) -> bool:
    """`repeat_share` is the part of all attempts that are a client's second or later."""
    bursts = _bursts(times, _SHORTEST_REST_S)
    if sum(map(len, bursts)) < len(times) / 2 or not bursts:
        return False
    lengths = [times[burst.stop - 1] - times[burst.first] for burst in bursts]
    repeats = sum(map(_alike, pairwise(bursts)))
    if (
        2 <= repeats == len(bursts) - 1
        and len(bursts[0]) >= 50
        and max(lengths) > _SEARCH_SPREAD * min(lengths)
    ):
        return False
    refreshed = repeat_share > 0.25 or (0.4 * len(bursts) <= repeats < len(bursts) - 1)
    return median(lengths) <= (_LONG_BURST_S if refreshed else _SHORT_BURST_S)


def _alike(pair: tuple[Span, Span]) -> bool:
    return abs(len(pair[0]) - len(pair[1])) <= max(_SAME_SIZE * len(pair[0]), 1)


def find_storms(times: Times, users: pl.Series) -> list[tuple[Span, int]]:
    """Each step's span of first attempts, and its number of clients."""
    bursts = _bursts(times)

    def rest(pair: tuple[Span, Span]) -> float:
        return times[pair[1].first] - times[pair[0].stop - 1]

    between_steps = [rest(pair) for pair in pairwise(bursts) if not _alike(pair)]
    within_step = min(min(between_steps, default=2 * _ONE_STORM_S) * 0.75, _ONE_STORM_S)
    storms: list[tuple[Span, int]] = []
    known: set[int] = set()
    for index, burst in enumerate(bursts):
        own = set(users[burst.first : burst.stop])
        pair = (bursts[index - 1], burst)
        # Some generators take a new Call-ID for each refresh; the same users, as many again, give them away.
        refreshes = index > 0 and len(own) > 1 and own <= known and _alike(pair)
        if index > 0 and (refreshes or (_alike(pair) and rest(pair) < within_step)):
            span, clients = storms.pop()
            storms.append((Span(span.first, burst.stop), clients + (0 if refreshes else len(burst))))
            known |= own
        else:
            storms.append((burst, len(burst)))
            known = own
    return storms
