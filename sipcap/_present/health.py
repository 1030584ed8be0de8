"""The capture's own health. Each warning says what it does to the figures, and how to capture better."""

from collections.abc import Iterator
from typing import Any

from sipcap._attempts.connections import HALF_READ
from sipcap._facts.facts import Facts
from sipcap._present.encryption import of_encryption, unread_by_cause
from sipcap._present.limits import describe_limits
from sipcap._present.vantage import of_vantage
from sipcap.errors import SipcapError

_LINK_NAMES = {
    10: "FDDI", 105: "802.11", 119: "802.11 Prism", 127: "802.11 radiotap", 140: "MTP2", 147: "user-defined",
    187: "Bluetooth", 189: "USB", 192: "PPI", 197: "ERF", 201: "Bluetooth", 220: "USB", 227: "CAN",
    249: "USB", 253: "Netlink", 258: "PKTAP",
}  # fmt: skip
# With fewer of its requests and responses matched than this, a capture has one direction only.
_MATCHED_SHARE = 0.1


def _files(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"


def _links(totals: dict[str, Any]) -> str:
    return ", ".join(f"{link} ({_LINK_NAMES.get(link, 'unknown')})" for link, _ in totals["unknown_links"])


def refuse_unreadable(facts: Facts) -> None:
    totals = facts.totals
    if totals["packets"] and totals["skipped"].get("unknown_link") == totals["packets"]:
        raise SipcapError(
            f"{_files(facts.names)}: link type {_links(totals)} is not one that sipcap reads. "
            "Capture on an Ethernet interface, or with `tcpdump -i any`."
        )


def health(facts: Facts, media: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield from _of_files(facts.totals)
    yield from _of_packets(facts.totals)
    yield from of_encryption(facts)
    yield from of_vantage(facts)
    yield from _of_traffic(facts, media)


def _of_files(totals: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if totals.get("interrupted"):
        yield (
            "interrupted",
            (
                f"Reading was interrupted after {totals['packets']:,} packets, so this result is partial. "
                "The last step and its attempts may be incomplete."
            ),
        )
    elif totals["cut_short"]:
        yield (
            "file_cut_short",
            (
                f"{_files(totals['cut_short'])} is cut short. Everything up to the cut was read; the last "
                "attempts may be incomplete. Stop the capture before copying it."
            ),
        )
    for name, cause in totals["damaged"][:3]:
        yield (
            "damaged_file",
            f"{name} is damaged: {cause}. The rest of it was not read. Copy it again, or try pcapfix.",
        )
    if totals["empty"]:
        yield (
            "empty_file",
            f"{_files(totals['empty'])} is empty. If it should hold packets, the figures have a hole.",
        )
    if totals["drops"]:
        yield (
            "capture_drops",
            (
                f"The capturing host dropped {totals['drops']:,} packets, which look like loss and timeouts. "
                "Give it a larger buffer (tcpdump -B), a faster disk or a narrower filter."
            ),
        )
    if totals["unknown_links"]:
        yield (
            "unknown_link",
            (
                f"{totals['skipped']['unknown_link']:,} packets of link type {_links(totals)} were not "
                "read; any calls in them are missing. Capture on an Ethernet interface, or with `tcpdump "
                "-i any`."
            ),
        )


def _of_packets(totals: dict[str, Any]) -> Iterator[tuple[str, str]]:
    skipped = totals["skipped"]
    if totals["truncated"]:
        yield (
            "snaplen",
            (
                f"{totals['truncated']:,} packets were cut by the snap length. RTP needs only its header, "
                "but cut SIP can lose its SDP or be missed, and cut TLS cannot be decrypted. Capture with "
                "`tcpdump -s 0`."
            ),
        )
    if totals["duplicates"]:
        why = ", such as those from the other side of address translation" if totals.get("aliases") else ""
        yield (
            "duplicate_packets",
            (
                f"{totals['duplicates']:,} packets were second copies{why}, and were left out; the figures "
                "are unharmed."
            ),
        )
    if totals["incomplete_datagrams"]:
        yield (
            "missing_fragments",
            (
                f"{totals['incomplete_datagrams']:,} datagrams lack IP fragments, so large messages are "
                "missing. A port filter keeps only first fragments: filter by host instead."
            ),
        )
    if totals["skipped_stream_bytes"]:
        yield (
            "stream_gaps",
            (
                f"{totals['skipped_stream_bytes']:,} bytes of SIP over TCP were missing or could not be "
                "framed, so messages may be missing. Start capturing before the connections open, and "
                "check for drops."
            ),
        )
    if skipped.get("stray_time"):
        yield (
            "stray_time",
            (
                f"{skipped['stray_time']:,} packets are dated far from their neighbours, and were left out. "
                "Check the capturing host's clock."
            ),
        )
    if steps := totals.get("clock_steps"):
        yield "clock_step", _clock_steps(steps, totals["first_time"])
    if totals["backwards"] or totals["early_responses"]:
        yield (
            "time_backwards",
            (
                f"Time goes backwards {totals['backwards']:,} times, by up to "
                f"{totals['largest_step_back'] / 1e6:,.0f} ms, and {totals['early_responses']:,} responses "
                "come before their requests. Delays there are wrong. Capture with one clock, or sort the "
                "file with reordercap."
            ),
        )
    if totals["over_limit"]:
        yield "limit_reached", describe_limits(totals.get("limits_reached", {}), totals["over_limit"])


def _clock_steps(steps: list[tuple[int, int, int]], first_time: int) -> str:
    frame, time, size = steps[0]
    more = f", the first of {len(steps):,} steps" if len(steps) > 1 else ""
    return (
        f"The capturing host's clock stepped {abs(size) / 1e9:,.1f} s {'forward' if size > 0 else 'back'} "
        f"at {(time - first_time) / 1e9:,.0f} s (frame {frame}){more}. sipcap corrected the later times, so "
        "they differ from the file's. Let NTP settle before the test, or have it slew the clock."
    )


def _of_traffic(facts: Facts, media: dict[str, Any]) -> Iterator[tuple[str, str]]:
    totals = facts.totals
    requests, responses = sum(totals["requests"].values()), sum(totals["responses"].values())
    if not requests + responses:
        narrowed = totals["skipped"].get("filtered", 0) + totals["skipped"].get("outside_time_range", 0)
        advice = "Check the interface and the filter."
        left_out = f"--filter, --from and --to left out {narrowed:,}."
        if totals["skipped"].get("encrypted"):
            advice = "It may be in the encrypted packets." + f" {left_out}" * bool(narrowed)
        elif narrowed:
            advice = left_out
        elif totals["truncated"]:
            advice = "The snap length may have cut it too short to read."
        yield "no_sip", f"No SIP in {totals['packets']:,} packets, so there are no calls. {advice}"
    # Hosts limit how many ICMP errors they send, and one is enough to show the way back.
    elif (
        not totals.get("transport_errors")
        and totals["answered_transactions"]
        <= _MATCHED_SHARE * (totals["transactions"] + totals["orphan_responses"])
        and not unread_by_cause(facts, facts.tables["connections"].filter(HALF_READ))
    ):
        yield (
            "one_direction",
            (
                f"Requests and responses do not match up ({requests:,} and {responses:,}): the capture may "
                "hold one direction only, which looks like timeouts. Mirror both directions of the DUT's "
                "port."
            ),
        )
    if totals["malformed"]:
        yield (
            "malformed_sip",
            (
                f"{totals['malformed']:,} SIP messages are malformed. Those without a Call-ID or CSeq were "
                "left out; those with a short body were read."
            ),
        )
    if media["one_way_calls"]:
        began = media["first_one_way_time"] - facts.first_time / 1e9
        yield (
            "one_way_audio",
            (
                f"{media['one_way_calls']:,} answered calls had audio one way only, the first at "
                f"{began:.0f} s. If that is not the test's doing, check that the mirror carries both "
                "directions of RTP."
            ),
        )
