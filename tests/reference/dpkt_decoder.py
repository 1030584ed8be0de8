"""A second reader of SIP and G.711 RTP over UDP and IPv4, sharing no code with the engine."""

import lzma
import re
import socket
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

import dpkt

LINK_LAYERS = {1: dpkt.ethernet.Ethernet, 113: dpkt.sll.SLL, 276: dpkt.sll2.SLL2}
G711_TICKS_PER_MS = 8


def signed(difference, bits):
    half = 1 << bits - 1
    return (difference + half) % (2 * half) - half


def stream_figures(arrivals):
    """RFC 3550 A.3 and A.8, over (ms, RTP header) in order of arrival."""
    numbers, jitters, deltas = [0], [0], []
    for (earlier_ms, earlier), (ms, packet) in pairwise(arrivals):
        numbers.append(numbers[-1] + signed(packet.seq - earlier.seq, 16))
        difference = ms - earlier_ms - signed(packet.ts - earlier.ts, 32) / G711_TICKS_PER_MS
        jitters.append(jitters[-1] + (abs(difference) - jitters[-1]) / 16)
        deltas.append(ms - earlier_ms)
    return {
        "packets": len(arrivals),
        "lost": max(numbers) - min(numbers) + 1 - len(set(numbers)),
        "mean_jitter_ms": sum(jitters) / len(deltas),
        "max_jitter_ms": max(jitters),
        "max_gap_ms": max(deltas),
    }


@dataclass
class Decoded:
    dut_address: str
    packets: int = 0
    requests: Counter = field(default_factory=Counter)
    responses: Counter = field(default_factory=Counter)
    # How often each request was sent, by (method, source, destination, Call-ID, top Via).
    copies: Counter = field(default_factory=Counter)
    # (ms, RTP header) by (Call-ID, source, destination, SSRC).
    arrivals: defaultdict = field(default_factory=lambda: defaultdict(list))
    # The call that last announced each media port of the DUT. The other hosts share ports among calls.
    owners: dict = field(default_factory=dict)

    def add_sip(self, src, dst, data):
        message = dpkt.sip.Response(data) if data.startswith(b"SIP/") else dpkt.sip.Request(data)
        call_id, via = message.headers["call-id"], message.headers["via"]
        if isinstance(message, dpkt.sip.Response):
            self.responses[message.status] += 1
        else:
            self.requests[message.method] += 1
            self.copies[message.method, src, dst, call_id, via if isinstance(via, str) else via[0]] += 1
        if src[0] == self.dut_address and (media := re.search(rb"m=audio (\d+)", message.body)):
            self.owners[self.dut_address, int(media[1])] = call_id

    def add_rtp(self, ms, src, dst, data):
        packet = dpkt.rtp.RTP(data[:12])
        if packet.version == 2 and packet.pt in (0, 8):
            call_id = self.owners.get(src) or self.owners[dst]
            self.arrivals[call_id, src, dst, packet.ssrc].append((ms, packet))


def decode(path, dut_address):
    decoded, first_time = Decoded(dut_address), None
    with lzma.open(path) as file:
        reader = dpkt.pcap.Reader(file)
        for time, frame in reader:
            decoded.packets += 1
            first_time = first_time or time
            ip = LINK_LAYERS[reader.datalink()](frame).data
            if not isinstance(ip, dpkt.ip.IP) or not isinstance(udp := ip.data, dpkt.udp.UDP):
                continue
            src, dst = (socket.inet_ntoa(ip.src), udp.sport), (socket.inet_ntoa(ip.dst), udp.dport)
            if b"SIP/2.0" in udp.data[:200]:
                decoded.add_sip(src, dst, udp.data)
            elif len(udp.data) >= 12:
                decoded.add_rtp(float(time - first_time) * 1000, src, dst, udp.data)
    return decoded
