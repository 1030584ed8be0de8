"""The engine's limits in words. sipcap/engine/src/limits.rs sets them, and docs/captures.md lists them."""

from collections.abc import Mapping

_NARROW = "Analyse part of the capture with --filter, --from and --to."
_REACHED = {
    "tunnel_depth": "Packets with more than 8 nested IP headers were skipped ({:,}). Look for a tunnel loop.",
    "hosts": "The capture has over 4 million IP addresses, and packets of later ones were skipped ({:,}). "
    + _NARROW,
    "message_bytes": "SIP messages of over 1 MiB were skipped ({:,}). Check the sender's Content-Length.",
    "fragment_bytes": "Over 64 MiB of IP fragments were waiting at once, and some were skipped ({:,}). "
    + _NARROW,
    "flows": "Over 1 million TCP or SCTP flows were open, or they held over 256 MiB, and some were closed "
    "early ({:,}). " + _NARROW,
    "open_calls": "Over 2 million calls or 4 million transactions were open at once, and all were closed "
    "early ({:,}). " + _NARROW,
    "legs": "A call had over 200 legs, and the later ones were left out ({:,}). Look for a routing loop.",
    "open_streams": "Over 1 million RTP streams were open at once, and further ones were skipped ({:,}). "
    + _NARROW,
}


def describe_limits(reached: Mapping[str, int], total: int) -> str:
    """Which limits were passed, and how often. The first release saved only the total."""
    named = " ".join(_REACHED[name].format(count) for name, count in reached.items() if count)
    return named or (
        f"{total:,} packets, messages or calls were over one of sipcap's limits, and were skipped or closed "
        "early. Analyse the capture again to learn which limit."
    )
