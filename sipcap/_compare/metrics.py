"""The figures that are compared, under the names that a claims file gives them."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Metric:
    label: str
    unit: str
    # Where a step of a run's summary has it.
    path: tuple[str, ...]
    # Whether the tables on the screen and in the report have room for it.
    tabled: bool = False

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def read(self, step: dict[str, Any]) -> float | None:
        value: Any = step
        for name in self.path:
            value = (value or {}).get(name)  # an earlier release saved fewer figures
        return None if value is None else float(value)


METRICS = {
    "success_pct": Metric("Success", "%", ("success_pct",), tabled=True),
    "goodput_per_s": Metric("Goodput", "per s", ("goodput_per_s",)),
    "srd_mean_ms": Metric("SRD mean", "ms", ("calls", "srd_ms", "mean")),
    "srd_p95_ms": Metric("SRD p95", "ms", ("calls", "srd_ms", "p95"), tabled=True),
    "rrd_mean_ms": Metric("RRD mean", "ms", ("registrations", "rrd_ms", "mean")),
    "rrd_p95_ms": Metric("RRD p95", "ms", ("registrations", "rrd_ms", "p95"), tabled=True),
    "request_mean_ms": Metric("Response mean", "ms", ("requests", "delay_ms", "mean")),
    "request_p95_ms": Metric("Response p95", "ms", ("requests", "delay_ms", "p95"), tabled=True),
    "mean_jitter_ms": Metric("Jitter", "ms", ("media", "mean_jitter_ms", "mean"), tabled=True),
    "max_delta_ms": Metric("Max delta", "ms", ("media", "max_delta_ms", "max"), tabled=True),
    "loss_pct": Metric("RTP loss", "%", ("media", "loss_pct"), tabled=True),
    "cpu_pct": Metric("CPU", "%", ("cpu_pct",), tabled=True),
    "retransmissions": Metric("Resent", "", ("retransmissions",), tabled=True),
    "timeouts": Metric("Timeouts", "", ("timeouts",)),
    "attempts": Metric("Attempts", "", ("attempts",)),
    "successful": Metric("Successful", "", ("successful",)),
    "failed": Metric("Failed", "", ("failed",)),
}
