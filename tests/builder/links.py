"""Link layers. LINKS gives each one's link type and how it frames an IP packet."""

import struct
import zlib
from dataclasses import replace

from scapy.contrib.mpls import MPLS
from scapy.layers.l2 import CookedLinux, CookedLinuxV2, Dot1AD, Dot1Q, Ether
from scapy.layers.ppp import PPPoE

from .network import Frame, as_packet, in_time_order


def ether(ethertype):
    # Scapy would ask the network for any address that is left out.
    return Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02", type=ethertype)


def ethernet(packet):
    return bytes(ether(packet.ethertype)) + packet.data


def ppp(packet):
    return (b"\x00\x57" if packet.is_ipv6 else b"\x00\x21") + packet.data


def _tagged(packet):
    return Dot1Q(vlan=20, type=packet.ethertype) / packet.data


def _with_checksum(packet):
    frame = ethernet(packet)
    return frame + struct.pack("<I", zlib.crc32(frame))


def _loopback(byte_order):
    return lambda packet: struct.pack(f"{byte_order}I", 24 if packet.is_ipv6 else 2) + packet.data


LINKS = {
    "ethernet": (1, ethernet),
    "frame-check-sequence": (1, _with_checksum),
    "vlan": (1, lambda p: ether(0x8100) / _tagged(p)),
    "qinq": (1, lambda p: ether(0x88A8) / Dot1AD(vlan=10, type=0x8100) / _tagged(p)),
    "two-vlan-tags": (1, lambda p: ether(0x8100) / Dot1Q(vlan=10, type=0x8100) / _tagged(p)),
    "vn-tag": (1, lambda p: ether(0x8926) / struct.pack("!IH", 1, p.ethertype) / p.data),
    "mpls": (1, lambda p: ether(0x8847) / MPLS(label=100, s=0) / MPLS(label=200, s=1) / p.data),
    "pppoe": (1, lambda p: ether(0x8864) / PPPoE(sessionid=1) / ppp(p)),
    "cooked": (113, lambda p: CookedLinux(lladdrtype=1, lladdrlen=6, proto=p.ethertype) / p.data),
    "cooked-vlan": (113, lambda p: CookedLinux(lladdrtype=1, lladdrlen=6, proto=0x8100) / _tagged(p)),
    "cooked-v2": (276, lambda p: CookedLinuxV2(lladdrtype=1, lladdrlen=6, proto=p.ethertype) / p.data),
    "raw-ip": (101, lambda p: p.data),
    "bsd-loopback": (0, _loopback("<")),
    "bsd-loopback-big-endian": (0, _loopback(">")),
    "openbsd-loopback": (108, _loopback(">")),
}


def as_frame(item, link="ethernet"):
    if isinstance(item, Frame):
        return item
    link_type, wrap = LINKS[link]
    return Frame(item.ms, bytes(wrap(as_packet(item))), link_type)


def frames(traffic, link="ethernet"):
    return [as_frame(item, link) for item in in_time_order(traffic)]


def snapped(item, length):
    """The frame as a capture with this snap length would save it."""
    frame = as_frame(item)
    return replace(frame, data=frame.data[:length], wire_length=len(frame.data))
