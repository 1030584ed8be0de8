"""Work on a capture's rows that needs no judgement, so that its parts can do it side by side."""

import polars as pl

from sipcap._attempts.hops import tally_hops
from sipcap._facts.facts import Facts, Groundwork
from sipcap._facts.keys import in_one_piece

OF_ANY_ATTEMPT = [
    "key", "start", "src", "outcome", "final_status", "first_response_ms", "final_ms", "caller_ms",
    "retransmissions", "needless_retransmissions", "unreachable_ms",
]  # fmt: skip
_OF_CALLS = [
    "srd_ms", "srd_status", "sdt_s", "sdd_ms", "bye_status", "bye_timed_out", "late_answer", "invites",
    "final_response_missed", "expects_audio", "audio_hops", "forward_hops", "backward_hops", "register_start",
    "register_pause_ms", "register_shares_call_id", "register_retransmissions", "bye_abandoned",
    "far_silence_s",
]  # fmt: skip


def groundwork_of(facts: Facts) -> Groundwork:
    return Groundwork(judged_calls_of(facts), hop_tally_of(facts))


def judged_calls_of(facts: Facts) -> pl.LazyFrame:
    if facts.groundwork is not None:
        return facts.groundwork.judged_calls
    return in_one_piece(facts.tables["calls"].select(*OF_ANY_ATTEMPT, *_OF_CALLS)).lazy()


def hop_tally_of(facts: Facts) -> pl.LazyFrame:
    if facts.groundwork is not None:
        return facts.groundwork.hop_tally
    return tally_hops(facts.tables).collect(engine="streaming").lazy()
