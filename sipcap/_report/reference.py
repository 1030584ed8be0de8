"""The figures to look up: RFC 6076's metrics, RFC 7502's report, media and the settings."""

from sipcap._present import words
from sipcap._present.step_table import Row, figure
from sipcap._report.markup import Html, clipped, joined, pairs, table, tag
from sipcap._report.numbers import number, share

_STATS = {
    ">Samples": "count",
    ">Min": "min",
    ">Mean": "mean",
    ">p50": "p50",
    ">p95": "p95",
    ">p99": "p99",
    ">Max": "max",
}
_DELAYS = {
    "registrations.rrd_ms": "Registration request delay (RRD)",
    "calls.srd_ms": "Session request delay (SRD), successful",
    "calls.failed_srd_ms": "Session request delay (SRD), failed",
    "calls.sdd_ms": "Session disconnect delay (SDD)",
    "calls.sdt_s": "Session duration time (SDT), successful",
    "calls.failed_sdt_s": "Session duration time (SDT), failed",
}
_RATIOS = {
    "calls.ser_pct": "Session establishment ratio (SER)",
    "calls.seer_pct": "Session establishment effectiveness (SEER)",
    "calls.isa_pct": "Ineffective session attempts (ISA)",
    "calls.scr_pct": "Session completion ratio (SCR)",
    "registrations.ira_pct": "Ineffective registration attempts (IRA)",
}
_SETUP = {
    "transport_in": ("Transport to the DUT", ""),
    "transport_out": ("Transport from the DUT", ""),
    "receives_on_one_connection": ("Receives on one connection", ""),
    "sends_on_one_connection": ("Sends on one connection", ""),
    "initial_rate_per_s": ("Initial attempt rate", " per s"),
    "session_duration_s": ("Session duration", " s"),
    "total_attempts": ("Total attempts", ""),
    "streams_per_session": ("Media streams per session", ""),
    "media_protocol": ("Media protocol", ""),
    "codec": ("Codec", ""),
    "packet_interval_ms": ("Audio packet interval", " ms"),
    "tls_cipher_suite": ("TLS cipher suite", ""),
    "threshold_time_s": ("Establishment threshold time", " s"),
}
_RESULTS = {
    "establishment_rate_per_s": ("Session establishment rate", " per s"),
    "registration_rate_per_s": ("Registration rate", " per s"),
    "media_relay": ("DUT relays media", ""),
    "trial_attempts": ("Attempts in the zero-failure trial", ""),
    "trial_duration_s": ("Length of that trial", " s"),
    "failure_bound_pct": ("Failure rate under (95% confidence)", "%"),
}


def rfc6076(summary: Row) -> Html:
    if not summary["calls"]["attempts"] and not summary["registrations"]["attempts"]:
        return Html()
    ratios = [
        (name, share(value)) for path, name in _RATIOS.items() if (value := figure(summary, path)) is not None
    ]
    outcomes = [
        (f"{part.capitalize()}: {name.replace('_', ' ')}", number(count))
        for part in ("calls", "registrations")
        for name, count in summary[part]["outcomes"].items()
        if count
    ]
    return joined([_pooled(summary), _stats(summary, _DELAYS), _columns(pairs(ratios), pairs(outcomes))])


def media(summary: Row) -> Html:
    found = summary["media"]
    if not found["streams"]:
        return Html()
    names = {"media.mean_jitter_ms": "Mean jitter of a stream", "media.max_delta_ms": "Max delta of a stream"}
    counts = [
        ("Streams", number(found["streams"])),
        ("Calls with one-way audio", number(found["one_way_calls"])),
    ]
    packets = [
        ("Packets", number(found["packets"])),
        ("Lost", f"{found['lost']:,} ({share(found['loss_pct'])})"),
    ]
    return joined([_pooled(summary), _stats(summary, names), _columns(pairs(counts), pairs(packets))])


def _pooled(summary: Row) -> Html | None:
    return tag("p.note", "Over the whole capture, all loads pooled.") if len(summary["steps"]) > 1 else None


def _columns(*parts: Html) -> Html:
    return tag("div.columns", *(tag("div", part) for part in parts))


def _stats(summary: Row, names: dict[str, str]) -> Html:
    rows = [
        [name, path.rpartition("_")[2], *(number(stats[key]) for key in _STATS.values())]
        for path, name in names.items()
        if (stats := figure(summary, path)) and stats["count"]
    ]
    return table(["Metric", "Unit", *_STATS], rows) if rows else Html()


def rfc7502(summary: Row) -> Html:
    if not summary["steps"]:
        return Html()

    def part(title: str, fields: dict[str, tuple[str, str]]) -> Html:
        rows = pairs(
            [(name, _field(summary["rfc7502"].get(key), unit)) for key, (name, unit) in fields.items()]
        )
        return rows and joined([tag("h3", title), rows])

    note = "Its rate is the highest without a failure, however slow, so it can exceed the load held."
    if summary["capacity"]["zero_failure_load"] is None:
        note = "No trial gave a zero-failure rate."
    note += " What the packets do not show is left out."
    return joined([tag("p.note", note), _columns(part("Test setup", _SETUP), part("Results", _RESULTS))])


def _field(value: str | float | None, unit: str) -> str | None:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return clipped(value, 60)
    return None if value is None else (number(value) if isinstance(value, int) else words.load(value)) + unit


def _reason(code: str) -> str:
    return " ".join(word.upper() if word in ("ip", "sip", "rtp") else word for word in code.split("_"))


def settings(summary: Row) -> Html:
    given, capture, sip = summary["settings"], summary["capture"], summary["sip"]
    dut = given["dut"] if isinstance(given["dut"], str) else ", ".join(given["dut"])
    options = [
        ("DUT", dut),
        ("Axis", given["axis"]),
        ("T1", f"{given['t1_ms']:g} ms"),
        ("Filter", given["filter"]),
        *((name.capitalize(), f"{given[name]:,.3f} s") for name in ("from", "to") if given[name] is not None),
        ("Steps file", given["steps"]),
        ("sysstat file", given["sar"]),
    ]
    limits = [
        (name, value if isinstance(value, str) else f"{value:g}")
        for name, value in given["limits"].items()
        if value is not None
    ]
    counts = {
        "Files": len(capture["files"]),
        "Packets": capture["packets"],
        "SIP messages": sip["messages"],
        "Malformed": sip["malformed"],
        "Duplicates": capture["duplicates"],
        "Truncated": capture["truncated"],
    } | {f"Skipped: {_reason(reason)}": count for reason, count in capture["skipped"].items()}
    read = [(words.capitalised(name), number(count)) for name, count in counts.items() if count]
    read.append(("Capture drops", "not recorded" if capture["drops"] is None else number(capture["drops"])))
    parts = {"Options": pairs(options), "Limits": pairs(limits), "Capture": pairs(read)}
    return _columns(*(joined([tag("h3", title), rows]) for title, rows in parts.items()))
