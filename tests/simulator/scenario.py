"""What a simulated load test is made of. Times are in seconds and shares run from 0 to 1."""

from collections.abc import Callable
from dataclasses import dataclass, field

TOLERATED_FAILURE_SHARE = 0.001


@dataclass(frozen=True)
class Trouble:
    """What goes wrong for the attempts of one step. Shares of attempts are met exactly, at random places."""

    dut_delay: float = 0
    dut_refuses: float = 0
    dut_ignores: float = 0  # No copy of the request is ever answered.
    dut_stalls: float = 0  # 100 Trying, then nothing.
    dut_ignores_byes: float = 0
    callee_delay: float = 0
    callee_refuses: float = 0
    status: int = 503  # Of either party's refusals.
    caller_lag: float = 0  # The caller reads its responses this late.
    media_loss: float = 0
    media_jitter: float = 0  # The relay holds each packet for up to this long.
    media_freeze: float = 0  # The relay stops for this long in every second.
    caller_media_loss: float = 0  # Lost before the relay.
    onset: float = 0  # The step's first seconds are spared.

    @property
    def culprit(self):
        """Who makes the step fail end to end, if anyone. A lagging caller fails nothing."""
        failing = self.dut_refuses + self.dut_ignores + self.dut_stalls + self.dut_ignores_byes
        if failing > TOLERATED_FAILURE_SHARE or self.dut_delay or self.harms_media:
            return "dut"
        return "callee" if self.callee_delay or self.callee_refuses else None

    @property
    def harms_media(self):
        return bool(self.media_loss or self.media_jitter or self.media_freeze)


NO_TROUBLE = Trouble()


@dataclass(frozen=True)
class Step:
    """`load` is on the scenario's axis. For bursts it counts clients, and `seconds` is one burst's length."""

    load: float
    seconds: float = 10
    pause: float = 0  # Silence after the step.
    trouble: Trouble = NO_TROUBLE
    ramp_to: float | None = None


@dataclass(frozen=True)
class Device:
    """The DUT. Past `capacity` attempts a second it queues messages, or refuses attempts with `sheds`."""

    kind: str = "proxy"  # proxy, b2bua, registrar, or none for a caller wired to the callee.
    capacity: float | None = None
    sheds: int | None = None
    buffer: float = 2  # Seconds of work that the queue holds; later messages are dropped.
    workers: int = 1
    table: int | None = None  # It refuses calls while this many are open.
    packet_budget: float | None = None  # RTP packets that it can relay in a second.
    stops: tuple[tuple[float, float], ...] = ()  # From and to: it handles nothing, and then catches up.
    outages: tuple[tuple[float, float], ...] = ()  # From and to: it refuses every attempt with 503.
    stray_failures: float = 0  # The share that it answers with 500 at any load.
    latency: float = 0.001
    challenges: bool = False
    relays_media: bool = False
    link_header: str | None = None  # A B2BUA's X-Call-ID, Session-ID or P-Charging-Vector.


@dataclass(frozen=True)
class Scenario:
    steps: list[Step]
    device: Device = field(default_factory=Device)
    poisson: bool = False
    pacing_noise: float = 0.001
    tick: float = 0  # The generator wakes this often, and sends all that is due.
    hiccups: float = 0  # The longest of the generator's stops, one every five seconds or so.
    max_open_calls: int | None = None
    users: bool = False  # Each load is a number of users, who begin an attempt when their last one ends.
    # Gives the step after those run so far, or None, as a search does.
    next_step: Callable | None = None
    method: bytes = b"REGISTER"  # Of what a device of the kind "registrar" is sent.
    background: float = 0  # Attempts a second from another host, from before the test until after it.
    mirror_loss: float = 0
    epoch: int = 1_780_000_000  # The capture's clock at time zero.
    subnet: str = "192.0.2"
    hold: float = 1
    hold_spread: float = 0  # Call lengths vary evenly by this share of `hold`, either way.
    ring: float = 0.002  # From 180 to 200.
    register_first: str | None = None  # Paired with its call by "call_id" or by "user".
    same_numbers: bool = False  # Every call is from one user to one other, as SIPp dials by default.
    busy_share: float = 0
    echo: bool = False  # The callee sends back the RTP that reaches it.
    keep_alive: float | None = None  # Seconds between OPTIONS.
    bursts: int = 0  # In each step. More than none makes the test a registration storm.
    burst_gap: float = 0
    refreshes: int = 0
    refresh_after: float = 60
    retries: int = 0
    retry_after: float = 10
    t1: float = 0.5
    caller_side_only: bool = False
    cut_after: float | None = None  # The capture stops this long after the last step.

    @property
    def axis(self):
        if self.users:
            return "concurrent_calls"
        if self.device.kind == "registrar" and self.method != b"REGISTER":
            return "requests_per_s"
        if self.device.kind == "registrar":
            return "burst_size" if self.bursts else "registrations_per_s"
        return "concurrent_calls" if self.device.relays_media else "cps"

    def rate(self, load):
        """Attempts a second at a load (Little's law, for concurrent calls)."""
        return load / self.hold if self.axis == "concurrent_calls" else load

    def peak_rate(self, step):
        return step.load / self.bursts / step.seconds if self.bursts else self.rate(step.load)


def success_shares(success_pct_by_load, seconds=10, pause=5, **options):
    """A scenario in which the DUT refuses all but the given percentage of the attempts at each load."""
    steps = [
        Step(load, seconds, pause, Trouble(dut_refuses=1 - success_pct / 100))
        for load, success_pct in success_pct_by_load.items()
    ]
    return Scenario(steps, **options)
