"""Sentences drawn from the summary of any release, for the screen and the report alike."""

from pathlib import PurePath

from sipcap._present import words
from sipcap._present.step_table import Row

_RATIOS = {
    "ser": "Session establishment ratio (SER)",
    "seer": "Session establishment effectiveness ratio (SEER)",
    "isa": "Ineffective session attempts (ISA)",
    "scr": "Session completion ratio (SCR)",
    "ira": "Ineffective registration attempts (IRA)",
}
_OUTCOMES = {
    "server_error": "got 408 or 5xx",
    "auth_failed": "failed authentication",
    "timeout": "timed out",
    "unreachable": "met a closed port or connection",
    "incomplete": "did not end within the capture",
}


def answer(summary: Row) -> tuple[str, str | None]:
    """The answer, and what qualifies it."""
    verdict = summary["verdict"]
    partial = summary["capture"].get("partial") and "This result is partial: reading was interrupted."
    qualifier = " ".join(filter(None, (partial, verdict.get("qualifier"))))
    return verdict.get("answer", verdict["headline"]), qualifier or None


def capture_name(summary: Row) -> str:
    files = summary["capture"]["files"]
    name = "standard input" if files[0] == "-" else PurePath(files[0]).name
    return name + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")


def device(summary: Row) -> str | None:
    about, names = summary["device"], summary["dut"]
    if not names:
        return None
    shown = ", ".join(names[:4]) + (f" and {len(names) - 4:,} more" if len(names) > 4 else "")
    software = f", {about['software'][:120]}" if about["software"] else ""
    return f"Device under test (DUT): {shown} over {'/'.join(about['transports']).upper()}{software}"


def limits(summary: Row) -> list[str]:
    """Each criterion's own bracket, the first to give out first."""
    capacity, lines = summary["capacity"], []
    unit = words.unit(capacity["axis"], capacity.get("workload"))
    for one in sorted(
        capacity["criteria"], key=lambda one: (one["next_load"] is None, one["next_load"] or 0)
    ):
        known = [f"held {words.load(one['load'])}"] if one["load"] is not None else []
        known += [f"gave out at {words.load(one['next_load'])}"] if one["next_load"] is not None else []
        told = f"{words.listed(known)} {unit}" if known else "could not be judged"
        lines.append(f"{words.capitalised(words.criterion(one['name']))}: {told}.")
    return lines


def totals(summary: Row) -> list[str]:
    """Over the whole capture. With steps the delays are in their table, and pooling them would mislead."""
    pooled, lines = not summary["steps"], []
    if summary.get("connections", {}).get("load_unread") and summary["sip"]["messages"]:
        lines.append(
            "These totals cover only the SIP that could be read, such as the hop from the DUT to its callee. "
            "They do not show what the generator sent or got back."
        )
    parts = [
        ("Calls", summary["calls"], "srd_ms", "Set-up time (session request delay, SRD)"),
        ("Registrations", summary["registrations"], "rrd_ms", "Registration request delay (RRD)"),
        *(
            (f"{method} requests", part, "delay_ms", "Response time")
            for method, part in summary["requests"].items()
        ),
    ]
    for label, part, delay, name in parts:
        if part["attempts"]:
            outcomes = [
                f"{n:,} {_OUTCOMES.get(outcome, outcome)}" for outcome, n in part["outcomes"].items() if n
            ]
            lines.append(f"{label}: {words.listed(outcomes)}.")
            lines += _spread(name, part[delay]) if pooled else []
            lines += [
                f"{text}: {part[key]:.4g}%."
                for short, text in _RATIOS.items()
                if part.get(key := f"{short}_pct") is not None
            ]
    if (media := summary["media"])["streams"]:
        lines.append(
            f"RTP: {words.count(media['streams'], 'stream')}, {media['packets']:,} "
            f"packets, {media['lost']:,} lost."
        )
        if pooled:
            lines += _spread("Jitter", media["mean_jitter_ms"]) + _spread(
                "Longest gap between RTP packets", media["max_delta_ms"]
            )
    if (opened := summary.get("connections")) and opened["opened"] + opened["tls"]:
        secure = f", {opened['tls']:,} with TLS, {opened['decrypted']:,} decrypted" * bool(opened["tls"])
        lines.append(f"Connections: {opened['opened']:,} opened, {opened['refused']:,} refused{secure}.")
        lines += _spread("TLS handshake time", opened["handshake_ms"]) if pooled else []
    if (sip := summary["sip"])["messages"]:
        resent, timeouts = (
            words.count(sip["retransmissions"], "request"),
            words.count(sip["timeouts"], "timeout"),
        )
        lines.append(
            f"SIP on all hops: {words.count(sip['messages'], 'message')}, {resent} resent, {timeouts}."
        )
    if skipped := sorted(summary["capture"]["skipped"].items(), key=lambda item: -item[1]):
        lines.append(
            "Packets skipped: "
            + ", ".join(f"{n:,} {reason.replace('_', ' ')}" for reason, n in skipped)
            + "."
        )
    return lines


def _spread(name: str, stats: Row) -> list[str]:
    if not stats["count"]:
        return []
    return [f"{name}: median {words.delay(stats['p50'])}, 95th percentile {words.delay(stats['p95'])}."]
