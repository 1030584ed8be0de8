"""Random traffic in which attempts reach across time and into one another, as only rare captures do."""

import itertools
import random
from dataclasses import replace

from builder import CALLEE, CALLER, DUT, Endpoint, Leg, audio, noise, pcap, pcapng, receiver_report, sdp
from builder.bulk import bulk_frames

SECONDS = 240
# Each is open for longer than a plain call, or is decided only by a timer.
ODD_SCRIPTS = [
    "INVITE 0, again 500, again 1500, again 3500, again 7500, again 15500, again 31500",
    "INVITE 0, 100 5",
    "INVITE 0, 180 5",
    "INVITE 0, 180 5, 200 30",
    "INVITE 0, 180 5, 200 30, BYE 900",
    "INVITE 0, 180 5, 200 30, BYE 70000, 200 70006",
    "INVITE 0, 180 5, 200 30, INVITE 20000, 200 20010, BYE 21000, 200 21006",
    "INVITE 0, 180 5, 200 30, BYE 900, 503 906, BYE 50000, 200 50006",
    "INVITE 0, 407 5",
    "INVITE 0, 407 5, INVITE 12000, 486 12020",
    "INVITE 0, 180 5, CANCEL 9000, 200 9005, 487/INVITE 9010",
    "INVITE 0, again 500, 200 40000",
    "REGISTER 0, 401 5, REGISTER 10, 200 15, REGISTER 25000, 200 25005",
    "SUBSCRIBE 0, 200 5, NOTIFY 30000, 200 30005",
    "OPTIONS 0, again 500, again 1500",
]


class Traffic:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.device = rng.choice(["proxy", "proxy", "b2bua", "b2bua", "b2bua elsewhere", "server"])
        self.odd_scripts, self.odd_share = rng.sample(ODD_SCRIPTS, 2), rng.choice([0, 0.003, 0.02])
        self.callers = [Endpoint(f"192.0.2.{30 + n}", 5060) for n in range(rng.choice([1, 1, 2, 40]))]
        self.same_numbers, self.registers = rng.random() < 0.4, rng.random() < 0.3
        self.ports, self.one_ssrc = rng.choice([0, 0, 0, 1, 30, 300, 5000, 5000]), rng.random() < 0.3
        self.longest_hold = rng.choice([300, 3000, 15_000])
        self.loss, self.copies = rng.choice([0, 0, 0.002]), rng.choice([0, 0, 0.01])
        self.gap_ms = rng.choice([120, 400])

    def capture(self):
        rng, sent, start, numbers = self.rng, [], 0, itertools.count()
        while (start := start + rng.expovariate(1 / self.gap_ms)) < 1000 * SECONDS:
            sent += self.attempt(next(numbers), start)
        end = 1000 * (SECONDS + rng.choice([0, 20, 300]))
        frames = [one for one in bulk_frames(sent) if one.ms < end and rng.random() >= self.loss]
        frames += [replace(one, ms=one.ms + 0.05) for one in frames if rng.random() < self.copies]
        return rng.choice([pcap, pcapng])([*frames, noise(end)])

    def attempt(self, number, start):
        rng = self.rng
        caller, hold = rng.choice(self.callers), rng.uniform(200, self.longest_hold)
        plain = f"INVITE 0, 180 8, 200 {30}, BYE {30 + hold}, 200 {40 + hold}"
        script = rng.choice(self.odd_scripts) if rng.random() < self.odd_share else plain
        user = 0 if self.same_numbers else number
        names = {"src": caller, "caller": f"1{user:06}", "callee": f"2{user:06}"}
        port = 2 * (number % (self.ports or 1))
        near, far = caller.at(10_000 + port), CALLEE.at(30_000 + port)
        first = Leg(f"c{number}", start=start, offer=sdp(near), answer=sdp(far), **names).play(script)
        sent = [*first, *self.next_hop(first, number)]
        if self.registers:
            before = start - rng.uniform(20, 3000)
            sent += Leg(f"r{number}", start=before, **names).play("REGISTER 0, 200 5")
        if self.ports and script is plain and rng.random() < 0.3:
            ssrc, count = 7 if self.one_ssrc else number, int(min(hold, 2500) // 20)
            sent += audio(start + 35, near, far, count, ssrc=ssrc) + audio(
                start + 36, far, near, count, ssrc=~ssrc & 0xFFFF
            )
            sent.append(
                receiver_report(
                    start + hold + 50, far.at(far.port + 1), near.at(near.port + 1), ssrc=1, about=ssrc
                )
            )
        return [one for one in sent if one.ms >= 0]

    def next_hop(self, first, number):
        if self.device == "server":
            return []
        hop = first.onward(call_id=None if self.device == "proxy" else f"b{number}")
        moved = {DUT: CALLER.at(5070)} if self.device == "b2bua elsewhere" else {}
        return [replace(one, src=moved.get(one.src, one.src), dst=moved.get(one.dst, one.dst)) for one in hop]
