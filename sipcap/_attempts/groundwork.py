"""Work on a capture's rows that needs no judgement, so that its parts can do it side by side."""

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
    if facts.groundwork is not None:
        return facts.groundwork
    calls = in_one_piece(facts.tables["calls"].select(*OF_ANY_ATTEMPT, *_OF_CALLS))
    return Groundwork(calls.lazy(), tally_hops(facts.tables).collect(engine="streaming").lazy())
