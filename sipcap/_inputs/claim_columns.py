"""The figures that a harness can claim, under sipcap's names and those that people write."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sipcap._inputs.numeric import COUNT, LOAD, MILLISECONDS, PERCENT
from sipcap._inputs.table import UNCHECKED as UNCHECKED
from sipcap._inputs.table import Column
from sipcap.errors import SipcapError

# "Latency" and "response time" are left out: they do not say which span was timed.
DELAYS = {
    "srd": ("srd", "pdd", "post dial delay", "session request delay"),
    "rrd": ("rrd", "registration time", "registration delay", "registration request delay"),
    "answer_delay": ("answer delay", "answer time", "time to answer"),
    "request": ("request delay", "request time"),
}
_STATISTICS = {"mean": ("mean", "avg", "average"), "p95": ("p95", "95th pct", "95th percentile", "95th")}
_UNITS_OF_LOAD = ("load", "rate", "cps", "caps", "rps", "call rate", "calls/s", "calls per second")


def _counted(*outcomes: str) -> tuple[str, ...]:
    nouns = ("calls", "registrations", "requests")
    return (
        *outcomes,
        *(form for one in outcomes for noun in nouns for form in (f"{one} {noun}", f"{noun} {one}")),
    )


def _delay(span: str, statistic: str) -> Column:
    stems = [
        form for one in DELAYS[span] for how in _STATISTICS[statistic] for form in (one + how, how + one)
    ]
    return Column(
        f"{span}_{statistic}_ms", MILLISECONDS, stems=(f"{span}_{statistic}",), alias_stems=tuple(stems)
    )


LOAD_COLUMN = Column(
    "load",
    LOAD,
    required=True,
    aliases=(
        *(f"{adjective} {noun}" for adjective in ("", "target", "offered") for noun in _UNITS_OF_LOAD),
        *("concurrent calls", "ringing calls", "concurrency", "users", "virtual users", "vus", "threads"),
        *("registrations/s", "requests/s", "clients"),
    ),
)
FIGURES = (
    Column("attempts", COUNT, aliases=(*_counted("", "total", "attempted")[1:], "call attempts", "samples")),
    Column(
        "successful", COUNT, aliases=(*_counted("ok", "successful", "succeeded", "answered"), "successes")
    ),
    Column("failed", COUNT, aliases=(*_counted("failed"), "failures", "errors", "ko")),
    Column(
        "success_pct",
        PERCENT,
        stems=("success", "success_rate"),
        aliases=("success rate", "success ratio", "asr"),
    ),
    Column(
        "failure_pct",
        PERCENT,
        aliases=("failure rate", "error rate"),
        alias_stems=("failed", "failures", "error", "errors"),
    ),
    Column("retransmissions", COUNT, aliases=("retrans", "retransmits", "resent")),
    Column("timeouts", COUNT, aliases=("timed out",)),
    *(_delay(span, statistic) for span in DELAYS for statistic in _STATISTICS),
    Column(
        "mean_jitter_ms", MILLISECONDS, stems=("mean_jitter",), alias_stems=("avg jitter", "average jitter")
    ),
    Column("max_delta_ms", MILLISECONDS, stems=("max_delta",)),
)


def with_user_names(columns: Sequence[Column], names: Mapping[str, str]) -> list[Column]:
    """The columns, each with the headings that --column gives it, and one for those to be left unchecked."""
    known = [*columns, Column(UNCHECKED, {})]
    for theirs, ours in names.items():
        if all(column.name != ours for column in known):
            raise SipcapError(
                f"--column {theirs}={ours}: there is no column {ours} for this kind of file. "
                f"The names are {', '.join(column.name for column in known)}."
            )
    return [replace(one, given=tuple(k for k, ours in names.items() if ours == one.name)) for one in known]
