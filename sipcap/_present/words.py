"""Figures and names as people write them."""

from datetime import UTC, datetime

UNITS = {
    "cps": "calls/s",
    "concurrent_calls": "concurrent calls",
    "registrations_per_s": "registrations/s",
    "burst_size": "clients",
    "requests_per_s": "requests/s",
    "connections_per_s": "connections/s",
    "ringing_calls": "ringing calls",
}
CRITERIA = {
    "failures": "failures",
    "handshake": "TLS handshake time",
    "srd": "call set-up time",
    "rrd": "registration time",
    "request_delay": "response time",
    "sdd": "hang-up time",
    "backlog": "a growing queue",
    "max_delta": "the longest gap between RTP packets",
    "jitter": "jitter",
    "loss": "media loss",
    "cpu": "CPU",
    "burst_timeouts": "timeouts in a burst",
    "retransmissions": "retransmissions",
    "first_response": "time to the first response",
}
PARTIES = {
    "dut": "DUT",
    "callee": "callee",
    "generator": "generator",
    "capture": "capture",
    "unknown": "DUT or callee",
}


def unit(axis: str, workload: str | None) -> str:
    return "virtual users" if workload == "closed" and axis == "concurrent_calls" else UNITS[axis]


def criterion(name: str) -> str:
    """A limit on a figure goes by the name that the user gave it."""
    return CRITERIA.get(name, name)


def capitalised(text: str) -> str:
    """A name such as ser_pct stays as it is typed."""
    return text if "_" in text.partition(" ")[0] else text[:1].upper() + text[1:]


def clock(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%H:%M:%S}"


def load(value: float) -> str:
    """Three figures. A load is measured, so 49.97 is 50."""
    if value >= 99.95 or abs(value - round(value)) < 0.005 * value:
        return f"{value:,.0f}"
    return f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def delay(milliseconds: float) -> str:
    if milliseconds >= 999.5:
        return f"{milliseconds / 1000:.1f} s"
    return f"{milliseconds:.0f} ms" if milliseconds >= 9.95 else f"{milliseconds:.1f} ms"


def percent(value: float) -> str:
    return f"{value:.0f}%" if value >= 20 else f"{value:.2g}%"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def steps(numbers: list[int]) -> str:
    """Such as "step 3" or "steps 1-4 and 7"."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and number == runs[-1][-1] + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    names = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return (
        f"step{'s' if len(numbers) > 1 else ''} {listed(names if len(names) <= 6 else [*names[:5], 'more'])}"
    )
