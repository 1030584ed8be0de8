"""Altair charts of a run."""

from __future__ import annotations

import altair as alt
import polars as pl

from sipcap._charts import distributions
from sipcap._charts.against_load import against_load
from sipcap._charts.figures import limit_of
from sipcap._charts.over_time import over_time
from sipcap._charts.panel import Panel, Series
from sipcap._charts.theme import BLUE, BROKE, GREEN, GREY, ORANGE, PINK, SKY
from sipcap._results.result import Result

_SRD, _RRD = "Call setup delay (SRD)", "Registration delay (RRD)"


class Charts:
    """Plain Altair charts, which show in a notebook and save with `.save("name.png")`, .svg or .html.

    A chart for which the run has no data raises SipcapError, saying why.
    """

    def __init__(self, result: Result) -> None:
        self._result = result
        self._summary = result.summary

    def timeline(self) -> alt.VConcatChart:
        """Load, delay, failures, retransmissions, concurrent calls and media over time and steps."""
        return over_time(self._summary, self._result.scan("timeline"))

    def delay(self) -> alt.HConcatChart:
        """SRD and RRD against load: the median, 95th and 99th percentile of each step's steady part."""
        panels = [
            Panel(_SRD, "ms", _percentiles("calls.srd_ms"), limit_of(self._summary, "srd"), "p95"),
            Panel(_RRD, "ms", _percentiles("registrations.rrd_ms"), limit_of(self._summary, "rrd"), "p95"),
        ]
        if self._summary["capacity"]["axis"] == "requests_per_s":
            panels = [
                Panel(
                    "Response time",
                    "ms",
                    _percentiles("requests.delay_ms"),
                    limit_of(self._summary, "request_delay"),
                    "p95",
                )
            ]
        elif "sdd" in self._summary["capacity"]["limited_by"][:1]:
            panels.append(
                Panel(
                    "Hang-up time (SDD)",
                    "ms",
                    _percentiles("calls.sdd_ms"),
                    limit_of(self._summary, "sdd"),
                    "p95",
                )
            )
        if any(one["name"] == "handshake" for one in self._summary["capacity"]["criteria"]):
            series, limit = _percentiles("connections.handshake_ms"), limit_of(self._summary, "handshake")
            panels.append(Panel("TLS handshake time", "ms", series, limit, "p95"))
        return against_load(
            self._summary,
            panels,
            "There are no delays to draw: no attempt in a step succeeded.",
            same_scale=True,
        )

    def success(self) -> alt.HConcatChart:
        """The share of attempts that succeeded, and goodput beside the offered rate, against load."""
        rates = [
            Series("offered", "offered_per_s", GREY, dashed=True),
            Series("goodput", "goodput_per_s", GREEN),
        ]
        panels = [
            Panel(
                "Attempts that succeeded", "%", [Series("succeeded", "success_pct", GREEN)], full_scale=True
            )
        ]
        # A burst is over before its answers come, so a rate within it says nothing.
        if self._summary["capacity"]["axis"] != "burst_size":
            panels.append(Panel("Goodput: successes per second while the load ran", "per s", rates))
        return against_load(self._summary, panels, "There is no success to draw: no attempt came to an end.")

    def retransmissions(self) -> alt.HConcatChart:
        """Requests that the caller sent again, and attempts that failed or timed out, against load."""
        of_bursts = self._summary["capacity"]["axis"] == "burst_size"
        panels = [
            Panel(
                "Retransmissions per 100 attempts",
                "per 100 attempts",
                [Series("resent", "resent_per_100", PINK)],
                limit_of(self._summary, "retransmissions"),
            ),
            Panel(
                "Attempts that failed",
                "%",
                [
                    Series("set-up failed", "failed_pct", ORANGE),
                    Series("of which timed out", "timed_out_pct", BROKE),
                    Series("hang-up failed", "failed_byes_pct", BLUE),
                ],
                limit_of(self._summary, "burst_timeouts" if of_bursts else "failures"),
                "timeout" if of_bursts else "",
            ),
        ]
        return against_load(
            self._summary, panels, "There are no retransmissions to draw: no step has an attempt."
        )

    def media(self) -> alt.HConcatChart:
        """Jitter, max delta and loss against load, of all streams and of those that the DUT sent."""

        def series(stats: str, sent: str) -> list[Series]:
            return [*_percentiles(f"media.{stats}")[:2], Series("p95 from the DUT", f"media.{sent}", ORANGE)]

        jitter, delta = (
            series("mean_jitter_ms", "sent_jitter_p95_ms"),
            series("max_delta_ms", "sent_max_delta_p95_ms"),
        )
        loss = [
            Series("all streams", "media.loss_pct", BLUE),
            Series("from the DUT", "media.sent_loss_pct", ORANGE),
        ]
        panels = [
            Panel("Mean jitter", "ms", jitter, limit_of(self._summary, "jitter"), "p95"),
            Panel("Packet delay (max delta)", "ms", delta, limit_of(self._summary, "max_delta"), "p95"),
            Panel("RTP loss", "%", loss, limit_of(self._summary, "loss")),
        ]
        return against_load(self._summary, panels, "There is no media to draw: no step has an RTP stream.")

    def cpu(self) -> alt.HConcatChart:
        """The DUT's CPU and memory use, and CPU time for each attempt, against load. Needs `sar=`."""
        use = [Series("CPU", "cpu_pct", BLUE), Series("memory", "memory_pct", GREY)]
        panels = [
            Panel("Use of the DUT's host", "%", use, limit_of(self._summary, "cpu"), "CPU", full_scale=True),
            Panel("CPU time per attempt", "ms", [Series("CPU time", "cpu_per_attempt_ms", BLUE)]),
        ]
        sar = self._summary["settings"]["sar"]
        why = (
            f"no sample in {sar} overlaps a step." if sar else "give the DUT's sysstat report with sar=FILE."
        )
        return against_load(self._summary, panels, f"There is no CPU use to draw: {why}")

    def spread(self) -> alt.HConcatChart:
        """How the SRD and RRD of successes are distributed in each whole step; without steps, a histogram."""
        sources = {_SRD: ("calls", "answered", "srd_ms"), _RRD: ("registrations", "registered", "rrd_ms")}
        delays = {
            title: self._result.scan(table).filter(outcome=outcome).select("step", ms=pl.col(delay))
            for title, (table, outcome, delay) in sources.items()
        }
        return distributions.spread(self._summary, delays)

    def responses(self) -> alt.LayerChart:
        """SIP responses by code, on every hop, retransmissions included."""
        return distributions.responses(self._summary["sip"]["responses"])

    def time_spent(self) -> alt.HConcatChart:
        """The part of call setup spent inside the DUT and the part spent at the callee, against load."""
        panels = [
            Panel(
                f"Where setup time went: {name}",
                "ms",
                [
                    Series("inside the DUT", f"calls.dut_delay_ms.{rank}", BLUE),
                    Series("at the callee", f"calls.callee_delay_ms.{rank}", ORANGE),
                ],
            )
            for name, rank in (("median", "p50"), ("95th percentile", "p95"))
        ]
        why = "Setup time cannot be split: no answered call was seen on both sides of the DUT."
        return against_load(self._summary, panels, why, same_scale=True)


def _percentiles(stats: str) -> list[Series]:
    return [
        Series("median", f"{stats}.p50", SKY),
        Series("p95", f"{stats}.p95", BLUE),
        Series("p99", f"{stats}.p99", GREY, dashed=True),
    ]
