"""The table of steps, for the screen and the report alike. It reads the summary, of any release."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sipcap._present import words

Row = dict[str, Any]

_FAILED = {
    "failures": "errors", "srd": "slow", "rrd": "slow", "request_delay": "slow", "sdd": "slow BYEs",
    "backlog": "queue", "max_delta": "RTP gaps", "jitter": "jitter", "loss": "RTP loss", "cpu": "CPU",
    "burst_timeouts": "timeouts", "retransmissions": "resends", "first_response": "slow",
    "handshake": "handshakes",
}  # fmt: skip
_DOUBTS = {
    "too_small": "too small", "ended_early": "cut off", "capture_loss": "capture", "incident": "incident",
    "inherited_backlog": "old queue", "ramp_lag": "ramp", "encrypted": "encrypted", "saturated": "queueing",
    "unexplained_pauses": "RTP pauses",
}  # fmt: skip


@dataclass(frozen=True)
class Column:
    """`brief` columns make the short table. Where room is short, the last of the others goes first."""

    name: str
    detail: str
    read: Callable[[Row], float | None]
    write: Callable[[float], str] = "{:,}".format
    brief: bool = True

    def cell(self, step: Row) -> str:
        value = self.read(step)
        return "-" if value is None else self.write(value)


def figure(row: Row, path: str) -> Any:
    """Such as "calls.srd_ms.p95". None if it was not measured, or a saved result does not have it."""
    found: Any = row
    for name in path.split("."):
        found = found.get(name) if found else None
    return found


def _at(path: str) -> Callable[[Row], float | None]:
    return lambda step: figure(step, path)


def _refused(step: Row) -> int:
    return max(int(step["attempts"] - step["successful"] - step["failed"] - step["incomplete"]), 0)


def columns(summary: Row) -> list[Column]:
    """Those that have something to show."""
    steps, capacity, first = summary["steps"], summary["capacity"], summary["capture"]["first_time"]
    of_calls = any(step["cps"] and step["concurrent_calls"] is not None for step in steps)
    *name, detail = words.unit(capacity["axis"], capacity.get("workload")).split()
    # The streams that the DUT sends are the ones that it is judged on.
    sent = any(figure(step, "media.sent_loss_pct") is not None for step in steps)
    loss, gap, jitter = (
        ("sent_loss_pct", "sent_max_delta_p95_ms", "sent_jitter_p95_ms")
        if sent
        else ("loss_pct", "max_delta_ms.p95", "mean_jitter_ms.p95")
    )
    by_handshakes = any(one["name"] == "handshake" for one in capacity["criteria"])
    delay, percent = words.delay, words.percent

    def unless_zero(read: Callable[[Row], float | None]) -> Callable[[Row], float | None]:
        return read if any(map(read, steps)) else lambda _: None

    every = [
        Column("", "step", _at("step")),
        Column(" ".join(name), detail, _at("load"), words.load),
        Column("", "calls" if of_calls else "attempts", _at("attempts")),
        Column("set-up" if of_calls else "", "failed", _at("failed")),
        Column("hang-up", "failed", _at("failed_byes" if of_calls else "none")),
        Column("failed in", "mid-call", unless_zero(_at("failed_in_call"))),
        Column("other", "endings", unless_zero(_refused)),
        Column("handshake", "time (p95)", _at("connections.handshake_ms.p95"), delay, by_handshakes),
        Column("set-up time", "(p95)", _at("calls.srd_ms.p95"), delay),
        Column("REGISTER", "time (p95)", _at("registrations.rrd_ms.p95"), delay, not sent),
        Column(
            "response",
            "time (p95)",
            _at(
                "requests.delay_ms.p95"
                if capacity["axis"] == "requests_per_s"
                or not (of_calls or summary["registrations"]["attempts"])
                else "none"
            ),
            delay,
        ),
        Column("RTP", "lost", _at(f"media.{loss}"), percent),
        Column("longest RTP", "gap (p95)", _at(f"media.{gap}"), delay),
        Column("", "CPU", _at("cpu_pct"), percent),
        Column(
            "succeeded",
            "per s",
            _at("none" if capacity["axis"] == "burst_size" else "goodput_per_s"),
            words.load,
            capacity.get("workload") == "closed",
        ),
        Column("requests", "resent", _at("retransmissions"), brief=False),
        Column("timed", "out", _at("timeouts"), brief=False),
        Column("jitter", "(p95)", _at(f"media.{jitter}"), delay, False),
        Column("hang-up", "time (p95)", _at("calls.sdd_ms.p95"), delay, False),
        Column("time in the", "DUT (p95)", _at("calls.dut_delay_ms.p95"), delay, False),
        Column("lost by the", "capture", unless_zero(_at("capture_loss_pct")), percent, False),
        Column("handshakes", "per s", unless_zero(_at("handshakes_per_s")), words.load, False),
        Column("messages", "per s", _at("messages_per_s"), words.load, False),
        Column("", "Mbit/s", _at("bits_per_s"), lambda bits: words.load(bits / 1e6), False),
        Column("began", "at", lambda step: step["start"] - first, "{:,.0f} s".format, False),
    ]
    return [column for column in every if any(column.read(step) is not None for step in steps)]


def result(step: Row) -> tuple[str, str]:
    """The judgement, and a word or two on why."""
    if step["passed"]:
        return "pass", ""
    if step["passed"] is False:
        return "FAIL", _FAILED.get(name := step["failed_criteria"][0], name)
    if step.get("judgement") == "unsure":
        return "unsure", _DOUBTS.get(step["doubt"], "few samples")
    return "not judged", _DOUBTS.get(step.get("doubt") or "", "")


def sampled_steps(summary: Row, most: int) -> list[Row]:
    """Of very many steps: an even sample, and those around the knee."""
    steps: list[Row] = summary["steps"]
    if len(steps) <= most:
        return steps
    loads = [step["load"] for step in steps]
    knee = [
        loads.index(load) for name in ("load", "next_load") if (load := summary["capacity"][name]) in loads
    ]
    near = {index + offset for index in knee for offset in (-1, 0, 1)}
    spaced = most - len(near)
    wanted = near | {round(part * (len(steps) - 1) / (spaced - 1)) for part in range(spaced)}
    return [step for index, step in enumerate(steps) if index in wanted]


def legend(shown: list[Column], steps: int, summary: Row) -> str:
    sentences = ["p95 is the 95th percentile."] if any("p95" in column.detail for column in shown) else []
    if any(column.detail == "endings" for column in shown):
        sentences.append("Other endings are refusals, cancels and redirects.")
    if steps < len(summary["steps"]):
        sentences.append(f"{steps} of {len(summary['steps']):,} steps are shown.")
    return " ".join(sentences)
