"""Whether parts fit together exactly. sipcap/engine/src/seam.rs describes their notes."""

from itertools import pairwise

from sipcap import _engine
from sipcap._facts.codes import TOPICS
from sipcap._facts.facts import Facts


def own_misfit(part: Facts) -> str | None:
    """What one part alone shows."""
    totals = part.totals
    found = {
        "damaged": totals["damaged"],
        "clocks": totals["clock_offsets"] or totals["copy_lag"],
        "limit": totals["over_limit"],
    }
    return next((reason for reason, is_found in found.items() if is_found), totals["misfit"])


def joint_misfits(parts: list[Facts]) -> set[str]:
    """What only the parts together show."""
    states, uses = (
        [part.tables[n].collect(engine="in-memory") for part in parts] for n in ("states", "uses")
    )
    topics = _engine.misfit_topics(list(zip(states, uses, strict=True)))
    return (
        {TOPICS[topic] for topic in topics}
        | _ending_misfits(parts)
        | _jump_misfits(parts)
        | _gap_misfits(parts)
    )


def _gap_misfits(parts: list[Facts]) -> set[str]:
    """A lead-in that leaves out an overlapping file sees a gap in the recording that is not there."""
    known: set[int] = set()
    for earlier, later in pairwise(parts):
        known.update(earlier.totals["recording_ends"])
        if any(time < earlier.last_time and time not in known for time in later.totals["recording_ends"]):
            return {"files"}
    return set()


def _jump_misfits(parts: list[Facts]) -> set[str]:
    """A jump in time just before a cut is judged by the next part, which sees what follows it."""
    return {
        "jump"
        for earlier, later in pairwise(parts)
        if set(earlier.totals["handed_on_jumps"]) - set(later.totals["settled_jumps"])
    }


def _ending_misfits(parts: list[Facts]) -> set[str]:
    """A part closes what is silent at its exit as if time went on, which it must then do."""
    end = parts[-1].last_time
    if any(part.last_time > end for part in parts):
        return {"clock_step"}
    ends = [*(time for part in parts for time in part.totals["recording_ends"]), end]
    for part in parts[:-1]:
        if part.totals["watch_until"] > min(time for time in ends if time >= part.last_time):
            return {"calls"}
    return set()
