"""Tunnels and mirror protocols. Each of TUNNELS wraps an IP packet in another."""

import ipaddress
import struct

from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III
from scapy.contrib.geneve import GENEVE
from scapy.contrib.gtp import GTP_U_Header
from scapy.layers.ipsec import ESP
from scapy.layers.l2 import GRE
from scapy.layers.vxlan import VXLAN

from .links import LINKS, ethernet, ppp
from .network import EPOCH, Datagram, Endpoint, Packet, ip, packets, udp

SWITCH = Endpoint("198.51.100.1", 49152)
COLLECTOR = Endpoint("198.51.100.2", 0)


def _ip(protocol):
    return ip(SWITCH, COLLECTOR, protocol)


def _udp(port):
    return udp(SWITCH, COLLECTOR.at(port))


def _gre(protocol, **fields):
    return _ip(47) / GRE(proto=protocol, **fields)


def _ip_protocol(packet):
    return 41 if packet.is_ipv6 else 4


def _erspan_3(frame):
    return _gre(0x22EB, seqnum_present=1) / ERSPAN_III(ver=2) / bytes(frame)


def _esp_null(data, next_header):
    """RFC 2410: the data in the clear, padding, the next header and a 12-byte check value."""
    padding = bytes(range(1, -(len(data) + 2) % 4 + 1))
    return ESP(spi=0x1234, seq=1, data=data + padding + bytes([len(padding), next_header]) + b"\xa5" * 12)


def _esp_transport(packet):
    size, protocol, start, width = (40, 6, 8, 16) if packet.is_ipv6 else (20, 9, 12, 4)
    src, dst = (ipaddress.ip_address(packet.data[at : at + width]) for at in (start, start + width))
    header = ip(Endpoint(str(src), 0), Endpoint(str(dst), 0), 50)
    return header / _esp_null(packet.data[size:], packet.data[protocol])


# A sequence number, then one extension header: the PDU session container of 5G.
_GTP_EXTENSION = b"\x00\x01\x00\x85\x01\x10\x05\x00"

TUNNELS = {
    "ip-in-ip": lambda p: _ip(_ip_protocol(p)) / p.data,
    "gre": lambda p: _gre(p.ethertype) / p.data,
    "gre-with-options": lambda p: (
        _gre(p.ethertype, chksum_present=1, key_present=1, seqnum_present=1) / p.data
    ),
    "gre-ethernet": lambda p: _gre(0x6558) / ethernet(p),
    "gre-ppp": lambda p: _ip(47) / struct.pack("!4HI", 0x3001, 0x880B, len(ppp(p)), 1, 1) / ppp(p),
    "erspan-1": lambda p: _gre(0x88BE) / ethernet(p),
    "erspan-2": lambda p: _gre(0x88BE, seqnum_present=1) / ERSPAN_II(ver=1) / ethernet(p),
    "erspan-3": lambda p: _erspan_3(ethernet(p)),
    "erspan-3-vn-tag": lambda p: _erspan_3(LINKS["vn-tag"][1](p)),
    "vxlan": lambda p: _udp(4789) / VXLAN(flags=8, vni=7) / ethernet(p),
    "geneve": lambda p: _udp(6081) / GENEVE(proto=0x6558, vni=7) / ethernet(p),
    "gtp-u": lambda p: _udp(2152) / GTP_U_Header(gtp_type=255, teid=7) / p.data,
    "gtp-u-extension": lambda p: (
        _udp(2152) / struct.pack("!BBHI", 0x36, 255, len(p.data) + 8, 7) / _GTP_EXTENSION / p.data
    ),
    "tzsp": lambda p: _udp(37008) / b"\x01\x00\x00\x01\x01" / ethernet(p),
    "esp-null-tunnel": lambda p: _ip(50) / _esp_null(p.data, _ip_protocol(p)),
    "esp-null-transport": _esp_transport,
}


def tunnelled(traffic, tunnel):
    return [Packet(packet.ms, bytes(TUNNELS[tunnel](packet))) for packet in packets(traffic)]


def hep(message):
    """A SIP message as a HEP v3 agent reports it."""
    src, dst = message.src, message.dst
    seconds, microseconds = divmod(round(message.ms * 1000), 10**6)
    chunks = {
        1: bytes([10 if src.is_ipv6 else 2]),
        2: bytes([17]),
        5 if src.is_ipv6 else 3: ipaddress.ip_address(src.address).packed,
        6 if src.is_ipv6 else 4: ipaddress.ip_address(dst.address).packed,
        7: struct.pack("!H", src.port),
        8: struct.pack("!H", dst.port),
        9: struct.pack("!I", EPOCH + seconds),
        10: struct.pack("!I", microseconds),
        11: b"\x01",
        15: message.payload,
    }
    body = b"".join(struct.pack("!HHH", 0, kind, 6 + len(value)) + value for kind, value in chunks.items())
    return Datagram(message.ms, SWITCH, COLLECTOR.at(9060), b"HEP3" + struct.pack("!H", 6 + len(body)) + body)
