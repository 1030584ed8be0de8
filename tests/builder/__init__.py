"""Builds captures whose every figure is known.

Traffic moves down three stages, each timed in milliseconds from EPOCH:

    datagrams (Message, Rtp, Datagram) -> IP packets (Packet) -> frames (Frame) -> pcap() or pcapng()

Each stage takes the earlier ones too and fills in UDP and Ethernet, so `pcap(Leg().play(ANSWERED))`
is a whole file.
"""

from .files import COMPRESSORS, Interface, pcap, pcapng
from .links import LINKS, frames, snapped
from .network import CALLEE, CALLER, DUT, EPOCH, Datagram, Endpoint, Frame, Packet, fragments, noise, packets
from .rtp import Rtp, audio, receiver_report, sender_report
from .sip import ANSWERED, Leg, Message, sdp
from .transports import Tcp, over_sctp, over_tcp, over_websocket
from .tunnels import TUNNELS, hep, tunnelled

__all__ = [
    "ANSWERED", "CALLEE", "CALLER", "COMPRESSORS", "DUT", "EPOCH", "LINKS", "TUNNELS", "Datagram", "Endpoint",
    "Frame", "Interface", "Leg", "Message", "Packet", "Rtp", "Tcp", "audio", "fragments", "frames", "hep",
    "noise", "over_sctp", "over_tcp", "over_websocket", "packets", "pcap", "pcapng", "receiver_report", "sdp",
    "sender_report", "snapped", "tunnelled",
]  # fmt: skip
