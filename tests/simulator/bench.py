"""The three hosts of a test, and the record of what became of each attempt."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from .network import Host, Network
from .scenario import Trouble
from .sip import TIMED_OUT

SHEDDING_ALLOWANCE = 0.25  # Seconds of work that a shedding DUT accepts at once.


@dataclass(slots=True)
class Attempt:
    start: float
    trouble: Trouble
    fate: str | None  # The name of the share in `trouble` that fell to this attempt.
    outcome: str = "incomplete"
    status: int | None = None
    delay: float | None = None  # SRD, or RRD where there are no calls.
    then: Callable | None = None  # What its user does once it is over.
    background: bool = False

    def fail(self, status):
        self.status = status
        if status == TIMED_OUT:
            self.outcome = "timeout"
        else:
            self.outcome = "server_error" if status == 408 or 500 <= status < 600 else "rejected"


class Bench:
    def __init__(self, scenario, file, rng):
        self.scenario = scenario
        self.device = device = scenario.device
        self.rng = rng
        queues = device.capacity and not device.sheds
        service = 1 / (device.capacity * _messages_received_per_attempt(scenario)) if queues else 0
        subnet = scenario.subnet
        self.caller = Host(b"caller", f"{subnet}.10", 0.0003)
        self.bystander = Host(b"bystander", f"{subnet}.11", 0.0003)
        self.dut = Host(
            b"dut", f"{subnet}.1", device.latency, service, device.buffer, device.workers, device.stops
        )
        self.callee = Host(b"callee", f"{subnet}.20", 0.0008)
        self.network = Network(file, rng, scenario, self.callee if scenario.caller_side_only else None)
        self.open_calls = 0
        self.calls_in_table = 0
        self._booked_until = 0
        self._relayed = Counter()

    def refusal(self, attempt):
        """The status with which the DUT refuses an attempt that reaches it now, if it does."""
        if attempt.fate == "dut_refuses":
            return attempt.trouble.status
        device, now = self.device, self.network.now
        if self.calls_in_table == device.table or any(start <= now < end for start, end in device.outages):
            return 503
        if device.stray_failures and self.rng.random() < device.stray_failures:
            return 500
        if device.sheds:
            if self._booked_until - now > SHEDDING_ALLOWANCE:
                return self.device.sheds
            self._booked_until = max(now, self._booked_until) + 1 / self.device.capacity
        return None

    def sender(self, attempt):
        return self.bystander if attempt.background else self.caller

    def relays(self, time):
        """Whether the relay's budget for this tenth of a second has room for one more packet."""
        self._relayed[tenth := int(10 * time)] += 1
        return self._relayed[tenth] <= self.device.packet_budget / 10

    def after_about(self, delay, action, *arguments):
        if delay:
            self.network.after(delay * self.rng.uniform(0.75, 1.25), action, *arguments)
        else:
            action(*arguments)


def _messages_received_per_attempt(scenario):
    challenges = scenario.device.challenges
    registration = 2 if challenges else 1
    if scenario.device.kind == "registrar":
        return registration
    call = 8 if challenges else 6  # INVITE, 180, 200, ACK, BYE and 200; a challenge adds INVITE and ACK.
    return call + (registration if scenario.register_first else 0)
