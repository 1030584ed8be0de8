"""The clock, the hosts, and the tap on the DUT's port that writes the pcap."""

import gc
import itertools
import random
import socket
import struct
from heapq import heappop, heappush, heapreplace

SIP_PORT = 5060

PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
RECORD = struct.Struct("<IIII")
ETHERNET_IP_UDP = struct.Struct("!6s6sHHHHHHH4s4sHHHH")


class Host:
    """Handles each message after `latency`, with noise. With a `service` time, messages also queue."""

    def __init__(self, name, address, latency, service=0, buffer=0, workers=1, stops=()):
        self.name = name
        self.address = address.encode()
        self.ip = socket.inet_aton(address)
        self.mac = b"\x02\x00" + self.ip
        self.ip_sum = sum(struct.unpack("!HH", self.ip))
        self.ip_ids = itertools.count(1)
        self.latency = latency
        self.service = service
        self.buffer = buffer
        self.busy_until = [0] * workers
        self.stops = stops
        self.last_handled = 0

    def handles_at(self, now, rng):
        """None when the queue is full. Messages keep their order."""
        begin = self.busy_until[0] if self.busy_until[0] > now else now
        for start, end in self.stops:
            if start <= begin < end:
                begin = end
        if self.service:
            if begin - now > self.buffer:
                return None
            begin += self.service * len(self.busy_until) * (0.5 + rng.random())
            heapreplace(self.busy_until, begin)
        handled = begin + self.latency * (0.6 + 1.6 * rng.random() ** 3)
        if handled > self.last_handled:
            self.last_handled = handled
        return self.last_handled


class Network:
    def __init__(self, file, rng, scenario, unseen=None):
        self.rng = rng
        self.t1 = scenario.t1
        self.epoch = scenario.epoch
        self._mirror_loss = scenario.mirror_loss
        self._mirror_rng = random.Random(str(rng.getstate()[1][:4]))  # The mirror must not change the test.
        self.now = 0.0
        self.packets = 0
        self.serials = itertools.count(1)
        self._file = file
        self._unseen = unseen
        self._events = []
        file.write(PCAP_HEADER)

    def at(self, time, action, *arguments):
        heappush(self._events, (time, next(self.serials), action, arguments))

    def after(self, delay, action, *arguments):
        heappush(self._events, (self.now + delay, next(self.serials), action, arguments))

    def run(self, until=float("inf")):
        events = self._events
        # The collector would walk every open call again and again.
        gc.disable()
        try:
            while events and events[0][0] <= until:
                self.now, _, action, arguments = heappop(events)
                action(*arguments)
        finally:
            gc.enable()

    def send(self, source, target, message, on_arrival, *arguments, lag=0):
        self.record(source, SIP_PORT, target, SIP_PORT, message)
        time = target.handles_at(self.now, self.rng)
        if time is not None:
            heappush(self._events, (time + lag, next(self.serials), on_arrival, arguments))

    def record(self, source, source_port, target, target_port, payload):
        if source is self._unseen or target is self._unseen:
            return
        if self._mirror_loss and self._mirror_rng.random() < self._mirror_loss:
            return
        size = len(payload) + 28
        ip_id = next(source.ip_ids) & 0xFFFF
        checksum = -(0x4500 + size + ip_id + 0x4011 + source.ip_sum + target.ip_sum) % 0xFFFF
        seconds, microseconds = divmod(int(self.now * 1e6), 1_000_000)
        headers = ETHERNET_IP_UDP.pack(
            target.mac, source.mac, 0x0800,
            0x4500, size, ip_id, 0, 0x4011, checksum, source.ip, target.ip,
            source_port, target_port, size - 20, 0,
        )  # fmt: skip
        self._file.write(
            RECORD.pack(self.epoch + seconds, microseconds, size + 14, size + 14) + headers + payload
        )
        self.packets += 1
