"""One call out of a capture: its messages, figures, streams and packets."""

from sipcap._one_call.packets import scapy_packets

__all__ = ["scapy_packets"]
