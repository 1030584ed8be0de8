"""Registration storms: a step is one number of clients, with all their refreshes and retries."""

from itertools import pairwise

import polars as pl

from sipcap._load.windows import Times
from sipcap._tuning import (
    FEWEST_ATTEMPTS,
    LARGE_TRIAL,
    LONGEST_BURST_S,
    LONGEST_STORM_S,
    MINOR_SHARE,
    PACING_ERROR,
    PAUSE_S,
    VARIED,
    WINDOW_S,
)

# Voznak's clients refresh after 60 s, so bursts nearer than half that are one storm.
_REFRESH_S = 60


def first_attempts(registrations: pl.DataFrame) -> pl.DataFrame:
    """Each client's first, in time order. A client keeps its Call-ID (RFC 3261 §10.2.4)."""
    reached = registrations.drop_nulls("offered").sort("offered", "key")
    return reached.unique("client", keep="first", maintain_order=True)


def _bursts(times: pl.Series, rest: float) -> list[range]:
    cuts = (times.diff() >= rest).arg_true()
    return [range(a, b) for a, b in pairwise([0, *cuts, len(times)]) if b - a >= FEWEST_ATTEMPTS]


def _length(times: pl.Series | Times, burst: range) -> float:
    return float(times[burst[-1]] - times[burst[0]])


def _usual_length(times: pl.Series, bursts: list[range]) -> float:
    """That of the burst in which the median attempt came. Attempts in no burst count as in an endless one."""
    left = len(times) / 2
    for burst in sorted(bursts, key=lambda burst: _length(times, burst)):
        if (left := left - len(burst)) <= 0:
            return _length(times, burst)
    return float("inf")


def come_in_bursts(times: pl.Series, repeat_share: float) -> bool:
    """`repeat_share` is the part of all attempts that are a client's second or later."""
    bursts = _bursts(times, WINDOW_S)
    lengths, repeats = [_length(times, burst) for burst in bursts], sum(map(_alike, pairwise(bursts)))
    # Trials of one size and different lengths are RFC 7502's search for a rate.
    one_size = 2 <= repeats == len(bursts) - 1
    if one_size and len(bursts[0]) >= MINOR_SHARE * LARGE_TRIAL and max(lengths) > VARIED * min(lengths):
        return False
    refreshed = repeat_share > MINOR_SHARE or (not one_size and 3 * repeats > len(bursts))
    longest = LONGEST_STORM_S if refreshed else LONGEST_BURST_S
    # A generator that sends a batch every second never rests.
    rests = _usual_length(times, _bursts(times, PAUSE_S)) <= 2 * LONGEST_STORM_S
    return rests and _usual_length(times, bursts) <= longest


def _alike(pair: tuple[range, range]) -> bool:
    return abs(len(pair[0]) - len(pair[1])) <= max(PACING_ERROR / 2 * len(pair[0]), 1)


def find_storms(times: pl.Series, users: pl.Series) -> list[tuple[range, int]]:
    """Each step's first attempts, and its number of clients."""
    bursts = _bursts(times, PAUSE_S)

    def rest(pair: tuple[range, range]) -> float:
        return float(times[pair[1][0]] - times[pair[0][-1]])

    between_steps = min((rest(pair) for pair in pairwise(bursts) if not _alike(pair)), default=_REFRESH_S)
    within_step = min(between_steps / VARIED, _REFRESH_S / 2)
    storms: list[tuple[range, int]] = []
    known: set[int] = set()
    for index, burst in enumerate(bursts):
        own = set(users[burst.start : burst.stop])
        pair = (bursts[index - 1], burst)
        # Some generators take a new Call-ID for each refresh; the same users, as many again, give them away.
        refreshes = len(own) > 1 and own <= known
        if index > 0 and _alike(pair) and (refreshes or rest(pair) < within_step):
            storm, clients = storms.pop()
            storms.append((range(storm.start, burst.stop), clients + (0 if refreshes else len(burst))))
            known |= own
        else:
            storms.append((burst, len(burst)))
            known = own
    return storms
