"""What routers and hosts do to packets on their way: NAT, and ICMP errors."""

from scapy.layers.inet import ICMP, IP
from scapy.layers.inet6 import ICMPv6DestUnreach, IPv6

from .network import Endpoint, Packet, as_packet, ip


def _parsed(packet):
    return (IPv6 if packet.is_ipv6 else IP)(packet.data)


def routed(packet, *, later_ms=0.03, src=None, dst=None):
    """The packet one router on. `src` and `dst` each turn an endpoint into its translation."""
    layers = _parsed(packet)
    transport = layers.payload
    layers.src, transport.sport = (src or Endpoint._make)(Endpoint(layers.src, transport.sport))
    layers.dst, transport.dport = (dst or Endpoint._make)(Endpoint(layers.dst, transport.dport))
    if packet.is_ipv6:
        layers.hlim -= 1
    else:
        layers.ttl -= 1
    return Packet(packet.ms + later_ms, bytes(layers))


def unreachable(item, *, quoted=548, code=3, later_ms=0.1):
    """The error that the receiver's host sends back, with so many bytes of the packet."""
    packet = as_packet(item)
    layers = _parsed(packet)
    header = ip(Endpoint(layers.dst, 0), Endpoint(layers.src, 0), 58 if packet.is_ipv6 else 1)
    error = ICMPv6DestUnreach(code=4) if packet.is_ipv6 else ICMP(type=3, code=code)
    return Packet(packet.ms + later_ms, bytes(header / error / packet.data[:quoted]))
