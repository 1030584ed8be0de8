"""Judges the RTP packets, and the whole streams, that went missing."""

import math
from collections.abc import Iterator

from sipcap._assess.failures import scripted_share
from sipcap._assess.findings import Cause, Finding, Judgement, Share, judge_share
from sipcap._load.plan import Step
from sipcap._measures.capture_loss import CaptureLoss
from sipcap._measures.media import MediaCounts
from sipcap._measures.names import Criterion, Party
from sipcap._tuning import LEAP_FACTOR


def judge_media_loss(
    steps: list[Step], counts: dict[int, MediaCounts], losses: dict[int, CaptureLoss], limit: float
) -> Iterator[tuple[int, Finding]]:
    """`steps` are in order of load."""
    rows = [
        (step.number, one) for step in steps if (one := counts.get(step.number)) and one.expected + one.calls
    ]
    usually_silent = scripted_share([(one.silent_calls, one.calls) for _, one in rows])
    usually_lost = min((one.lost / one.expected for _, one in rows if one.expected), default=0)
    for number, one in rows:
        # What the capture drops is missing from a relay's input as much as from its output.
        capture, unmatched = losses.get(number, CaptureLoss()), one.packets - one.relayed_packets
        dropped = capture.highest_share
        added = one.lost_in_dut - math.ceil(dropped * unmatched)
        lost = Share(max(one.lost - math.ceil(dropped * one.expected), added, 0), one.expected, limit)
        finding = Finding(Criterion.LOSS, judge_share(lost), Cause.OVER_LIMIT, Party.DUT, lost)
        # An echoing callee sends the DUT's losses back to it, so its own part can be as little as a third.
        if added <= limit * one.expected and LEAP_FACTOR * added < lost.count:
            party = Party.GENERATOR if 2 * one.lost_from_caller >= one.lost_from_callee else Party.CALLEE
            risen = judge_share(Share(lost.count, lost.total, max(limit, 2 * usually_lost)))
            finding = Finding(Criterion.LOSS, risen, Cause.LOST_BEFORE_DUT, party, lost)
        proven = Share(one.lost - one.maybe_arrived, one.expected, limit)
        doubted = one.maybe_arrived and judge_share(proven) is not Judgement.FAILED
        # The most that the capture can have lost keeps a step from failing, but does not make it pass.
        likely = one.lost_in_dut - capture.share * unmatched
        spared = likely > max(added, limit * one.expected) and finding.judgement is not Judgement.FAILED
        if spared or (doubted and finding.judgement is not Judgement.PASSED):
            unseen = Share(one.lost, one.expected, limit)
            finding = Finding(Criterion.LOSS, Judgement.UNSURE, Cause.CAPTURE_LOSS, Party.CAPTURE, unseen)
        silent = Share(one.silent_calls, one.calls, usually_silent + limit)
        # No script makes a relay fail that was faultless at the lightest load.
        if judge_share(silent) is not Judgement.FAILED and not rows[0][1].silenced_by_relay:
            silent = Share(one.silenced_by_relay, one.calls, limit)
        if finding.judgement is not Judgement.FAILED and judge_share(silent) is Judgement.FAILED:
            by = {Party.DUT: one.silenced_by_dut, Party.GENERATOR: one.silenced_by_generator}
            by[Party.CALLEE] = one.silent_calls - sum(by.values())
            finding = Finding(
                Criterion.LOSS, Judgement.FAILED, Cause.SILENT_CALLS, max(by, key=lambda p: by[p]), silent
            )
        paused = Share(one.unexplained, one.expected + one.unexplained, limit)
        if finding.judgement is Judgement.PASSED and paused.count > limit * paused.total:
            finding = Finding(
                Criterion.LOSS, Judgement.UNSURE, Cause.UNEXPLAINED_PAUSES, Party.UNKNOWN, paused
            )
        yield number, finding
