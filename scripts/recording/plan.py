"""What a test offers, and what its device under test (DUT) is built to carry."""

from dataclasses import dataclass

# 160 bytes of G.711 under RTP, UDP, IPv4 and Ethernet headers, 50 times a second.
STREAM_BITS_PER_S = (160 + 12 + 8 + 20 + 14) * 8 * 50
STREAMS_SENT_PER_CALL = 2


@dataclass(frozen=True)
class Plan:
    kind: str
    loads: tuple[int, ...]
    step_seconds: int
    hold_seconds: int
    sleep_ms: float
    relay_calls: int | None = None

    @property
    def has_media(self) -> bool:
        return self.kind == "media"

    @property
    def axis(self) -> str:
        return {"proxy": "cps", "registrations": "burst_size", "media": "concurrent_calls"}[self.kind]

    @property
    def rate_period_s(self) -> int:
        """The time in which a step starts as many SIPp calls as its load."""
        return {"proxy": 1, "registrations": self.step_seconds, "media": self.hold_seconds}[self.kind]

    @property
    def relay_bits_per_s(self) -> int | None:
        if self.relay_calls is None:
            return None
        return self.relay_calls * STREAMS_SENT_PER_CALL * STREAM_BITS_PER_S

    def calls_in_step(self, load: int) -> int:
        return max(1, load * self.step_seconds // self.rate_period_s)

    def capacity(self) -> dict[str, object]:
        """The ceiling that the bottleneck sets. The DUT's real work keeps it a little below this."""
        if self.has_media:
            reason = f"the DUT may send {self.relay_bits_per_s} bit/s of RTP, two G.711 streams a call"
            return {"value": self.relay_calls, "unit": "concurrent_calls", "reason": reason}
        sleeps, attempt, unit = (
            (4, "call", "cps") if self.kind == "proxy" else (2, "registration", "registrations_per_s")
        )
        return {
            "value": round(1000 / (sleeps * self.sleep_ms), 2) if self.sleep_ms else None,
            "unit": unit,
            "reason": f"one worker sleeps {self.sleep_ms:g} ms on each of a {attempt}'s {sleeps} requests",
        }


DEFAULT_PLANS = {
    plan.kind: plan
    for plan in (
        Plan("proxy", (6, 12, 18, 24, 36, 48, 72), step_seconds=10, hold_seconds=1, sleep_ms=8),
        Plan("registrations", (10, 20, 35, 100, 300, 1000), step_seconds=1, hold_seconds=15, sleep_ms=10),
        Plan("media", (3, 6, 9, 12, 18, 21), step_seconds=12, hold_seconds=3, sleep_ms=0, relay_calls=15),
    )
}
