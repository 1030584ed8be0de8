"""The device under test (Kamailio, with rtpengine for media) and the capture on its port."""

import json
import re
import time
from pathlib import Path

from recording.network import CALLEE, DUT, PORT, Network, Process
from recording.plan import Plan

CONFIG = Path(__file__).resolve().parent / "config"
DOMAIN = "sipcap.test"
PASSWORD = "load-test"
SIP_PORT = 5060
RELAY_CONTROL_PORT = 2223
# An aligned block, so that one mask picks out the relay's packets.
FIRST_RTP_PORT = 0x4000
RTP_PORTS = 0x1000
# tcpdump is handed packets in blocks, at least once a second.
CAPTURE_FLUSH_S = 1.2


def start_proxy(network: Network, plan: Plan) -> Process:
    defines = [
        f'DOMAIN="{DOMAIN}"',
        f'PASSWORD="{PASSWORD}"',
        f'CALLEE_URI="sip:{CALLEE.address}:{SIP_PORT}"',
        f'SLEEP_US="{round(plan.sleep_ms * 1000)}"',
        *(["WITH_RELAY"] if plan.has_media else []),
    ]
    command = ["kamailio", "-DD", "-E", "-m", "256", "-f", str(CONFIG / "kamailio.cfg")]
    command += ["-Y", str(network.directory), "-l", f"udp:{DUT.address}:{SIP_PORT}"]
    for define in defines:
        command += ["-A", define]
    proxy = network.start(DUT, "kamailio", command)
    proxy.wait_until(lambda: network.is_listening(DUT, SIP_PORT))
    return proxy


def start_relay(network: Network, bits_per_s: int) -> Process:
    """Start rtpengine behind a token bucket that holds back its RTP and lets SIP pass."""
    rtp_ports = f"{FIRST_RTP_PORT} {0x10000 - RTP_PORTS:#x}"
    for command in (
        # htb only sorts the packets: it sends those that match no filter straight on.
        f"qdisc add dev {PORT} root handle 1: htb",
        f"class add dev {PORT} parent 1: classid 1:2 htb rate 10gbit burst 1mb cburst 1mb quantum 1514",
        f"qdisc add dev {PORT} parent 1:2 tbf rate {bits_per_s}bit burst 8kb latency 40ms",
        f"filter add dev {PORT} parent 1: protocol ip u32 match ip sport {rtp_ports} flowid 1:2",
    ):
        network.run(DUT, f"tc {command}")
    options = [
        f"--config-file={CONFIG / 'rtpengine.conf'}",
        f"--interface={DUT.address}",
        f"--port-min={FIRST_RTP_PORT}",
        f"--port-max={FIRST_RTP_PORT + RTP_PORTS - 1}",
    ]
    relay = network.start(DUT, "rtpengine", ["rtpengine", *options])
    relay.wait_until(lambda: network.is_listening(DUT, RELAY_CONTROL_PORT))
    return relay


def relay_drops(network: Network) -> int:
    """The packets that the token bucket has dropped so far, by the kernel's count."""
    queues = json.loads(network.run(DUT, f"tc -statistics -json qdisc show dev {PORT}"))
    return sum(queue["drops"] for queue in queues if queue["kind"] == "tbf")


def start_capture(network: Network, pcap: Path) -> Process:
    # Through standard output, because tcpdump gives up the right to write here when it drops root.
    command = ["tcpdump", "-n", "-i", PORT, "-B", "32768", "-w", "-", f"ip host {DUT.address}"]
    tcpdump = network.start(DUT, "tcpdump", command, stdout=pcap)
    tcpdump.wait_until(lambda: "listening on" in tcpdump.output())
    return tcpdump


def stop_capture(tcpdump: Process) -> int:
    """Return the number of packets. A capture with holes would blame the DUT for them, so it is refused."""
    time.sleep(CAPTURE_FLUSH_S)
    tcpdump.check_running()
    tcpdump.stop()
    counts = {what: int(count) for count, what in re.findall(r"(\d+) packets? (\w+)", tcpdump.output())}
    if counts.get("dropped") != 0:
        raise tcpdump.error("lost packets; lower the loads or use a quieter machine")
    return counts["captured"]
