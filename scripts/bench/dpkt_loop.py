"""The loop that one would write in Python: match SIP transactions and track RTP jitter with dpkt.

usage: dpkt_loop.py FILE PACKETS. Prints what it found and its own time as JSON.
"""

import json
import sys
import time
from itertools import islice
from pathlib import Path

import dpkt

SIP_PORT = 5060
RTP_CLOCK_HZ = 8000


def main(path: Path, limit: int) -> None:
    start = time.perf_counter()
    pending: dict[tuple[str, str], float] = {}
    delays: list[float] = []
    streams: dict[int, tuple[float, float]] = {}
    packets = 0
    with path.open("rb") as file:
        for when, frame in islice(dpkt.pcap.Reader(file), limit):
            packets += 1
            udp = dpkt.ethernet.Ethernet(frame).data.data
            if udp.dport != SIP_PORT:
                rtp = dpkt.rtp.RTP(udp.data)
                transit = when - rtp.ts / RTP_CLOCK_HZ
                last_transit, jitter = streams.get(rtp.ssrc, (transit, 0.0))
                streams[rtp.ssrc] = transit, jitter + (abs(transit - last_transit) - jitter) / 16
                continue
            is_response = udp.data.startswith(b"SIP/")
            message = (dpkt.sip.Response if is_response else dpkt.sip.Request)(udp.data)
            via = message.headers["via"]
            key = (via[0] if isinstance(via, list) else via, message.headers["cseq"])
            if not is_response and message.method != "ACK":
                pending.setdefault(key, when)
            elif is_response and int(message.status) >= 200 and key in pending:
                delays.append(when - pending.pop(key))
    seconds = time.perf_counter() - start
    print(
        json.dumps(
            {"packets": packets, "transactions": len(delays), "streams": len(streams), "seconds": seconds}
        )
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
