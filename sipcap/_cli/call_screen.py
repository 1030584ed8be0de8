"""What `sipcap show` prints: for each call its outcome, ladder, figures and streams."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import polars as pl
from rich.console import Console
from rich.text import Text

from sipcap._cli.ladder import Arrow, Ladder, Lifeline, wrapped
from sipcap._cli.terminal import console, printable
from sipcap._facts.codes import LINKS, SECOND, TRANSPORTS
from sipcap._facts.facts import Facts
from sipcap._one_call.find import Exchange, Row
from sipcap._one_call.parties import Parties
from sipcap._options import format_endpoint
from sipcap._present import words
from sipcap._run import Run

_LABEL_WIDTH = 12
_TITLES = {"call": "Call", "registration": "REGISTER", "other": "Call-ID"}
_DELAYS = {
    "rrd_ms": "Registration took {} (registration request delay, RRD).",
    "first_response_ms": "The first response came after {}.",
    "srd_ms": "Set-up took {} (session request delay, SRD).",
    "answer_delay_ms": "The answer came after {}.",
    "sdd_ms": "Hanging up took {} (session disconnect delay, SDD).",
}
_OUTCOMES = {
    "timeout": "Timed out, with no response at all",
    "stalled": "Stalled: a provisional response came, but no final one",
    "incomplete": "Incomplete: the capture does not show how it ended",
    "auth_failed": "Authentication failed",
    "unreachable": "Unreachable: the network refused the request",
}
_RTP_KEY = "SSRC (synchronization source) identifies a stream."
_MOS_KEY = " MOS (mean opinion score) estimates its quality, from 1 (bad) to 4.5 (best)."
_AUDIO = {"one_way": "Audio flowed one way only.", "none": "No audio flowed."}
_CHALLENGES = (401, 407)
_SUCCESSES = ("answered", "registered")
# Without --all: for one Call-ID, and in one ladder.
_MOST_EXCHANGES = 10
_MOST_MESSAGES = 200
# Holds a number and its unit on one line. `printable` lets no such character through.
_TIE = "\ue000"


def print_exchanges(run: Run, exchanges: list[Exchange], whole: bool) -> None:
    screen = console()
    places = range(len(exchanges)) if whole else _worth_drawing(exchanges)
    for place in places:
        if place:
            screen.print()
        numbered = f" ({place + 1} of {len(exchanges)})" if len(exchanges) > 1 else ""
        for line in _lines(screen, run, exchanges[place], numbered, whole):
            line.rstrip()
            screen.print(line, soft_wrap=True)
    if len(places) < len(exchanges):
        outcomes = Counter(one.figures.get("outcome", "other").replace("_", " ") for one in exchanges)
        counts = words.listed([f"{count:,} {outcome}" for outcome, count in outcomes.most_common()])
        screen.print(
            f"\nThis Call-ID was used {len(exchanges):,} times ({counts}), and {len(places)} are drawn "
            "above. Add --all to draw them all, or choose some with --from and --to."
        )


def _worth_drawing(exchanges: list[Exchange]) -> Sequence[int]:
    """A phone keeps one Call-ID for months of refreshes. The ends and the first failures tell most."""
    places = range(len(exchanges))
    if len(places) <= _MOST_EXCHANGES:
        return places
    failed = [at for at in places if exchanges[at].figures.get("outcome") not in (None, *_SUCCESSES)]
    return sorted({*places[:2], *failed[: _MOST_EXCHANGES - 4], *places[-2:]})


def _lines(screen: Console, run: Run, exchange: Exchange, place: str, whole: bool) -> Iterator[Text]:
    facts, figures = run._facts, exchange.figures
    origin = exchange.messages[0]["time"]
    heading = [
        (_TITLES[exchange.kind], exchange.call_id + place),
        ("Between", f"{figures['caller']} and {figures['callee']}" if exchange.kind == "call" else ""),
        ("User", f"{figures['aor']} ({figures['kind']})" if exchange.kind == "registration" else ""),
        ("Began", _began(run, exchange, origin)),
        (
            "Outcome",
            _outcome(figures)
            if figures
            else "These messages belong to no call or registration that began in the capture.",
        ),
    ]
    parties = Parties(exchange, facts, run.summary["dut"])
    if any(one.role == "DUT" for one in parties.all):
        heading.append(("Ladder", "DUT marks the device under test."))
    yield from _labelled(screen, heading)
    yield Text()
    lifelines = [Lifeline(one.name, one.role, _other_ports(one.ports[1:])) for one in parties.all]
    messages, half = exchange.messages, _MOST_MESSAGES // 2
    left_out = 0 if whole else max(len(messages) - _MOST_MESSAGES, 0)
    drawn = messages[:half] + messages[half + left_out :]
    ladder = Ladder(screen, lifelines, [_arrow(message, parties, facts, origin) for message in drawn])
    note = f"{words.count(left_out, 'message')} left out here. Add --all to draw every one."
    yield from ladder.lines({half: note} if left_out else {})
    details = [
        *_delays(figures),
        ("Time spent", _time_spent(figures)),
        ("Duration", "" if figures.get("sdt_s") is None else f"The call lasted {figures['sdt_s']:,.1f} s."),
        ("Resent", _resent(exchange)),
        *_legs(exchange, facts),
        ("Audio", _AUDIO.get(figures.get("audio", ""), "")),
        *_streams(run, exchange, origin),
    ]
    if lines := list(_labelled(screen, details)):
        yield from (Text(), *lines)


def _labelled(screen: Console, rows: list[tuple[str, str]]) -> Iterator[Text]:
    for label, text in rows:
        if text:
            tied = re.sub(r"(?<=\d) (?=m?s\b)|(?<=MOS) ", _TIE, printable(text))
            for index, line in enumerate(wrapped(screen, tied, screen.width - _LABEL_WIDTH)):
                head = "" if index else label
                yield Text.assemble((head.ljust(_LABEL_WIDTH), "bold"), line.replace(_TIE, " "))


def _other_ports(ports: list[int]) -> str:
    return f"also port {', '.join(map(str, ports))}" if ports else ""


def _arrow(message: Row, parties: Parties, facts: Facts, origin: int) -> Arrow:
    status, method, resent = (
        message["status"],
        facts.totals["methods"][message["method"]],
        message["retransmission"],
    )
    label, style = method, ""
    if status:
        label = f"{status} {message['reason']}".rstrip() + ("" if method == "INVITE" else f" ({method})")
        style = (
            "green" if 200 <= status < 300 else "red" if status >= 400 and status not in _CHALLENGES else ""
        )
    if resent:
        label, style = f"{label} [resent]", "yellow"
    src, dst = parties.ends(message)
    return Arrow(
        (message["time"] - origin) / 1e6, message["frame"], src, dst, printable(label), style, resent
    )


def _began(run: Run, exchange: Exchange, origin: int) -> str:
    when = datetime.fromtimestamp(origin // SECOND, UTC).replace(microsecond=origin % SECOND // 1000)
    transports = dict.fromkeys(TRANSPORTS[one["transport"]].upper() for one in exchange.messages)
    text = f"{when:%Y-%m-%d %H:%M:%S.%f} UTC, over {'/'.join(transports)}"
    if (step := exchange.figures.get("step")) is not None:
        load = run.summary["steps"][step - 1]["load"]
        text += (
            f", in step {step} ({words.load(load)} {words.unit(run.capacity.axis, run.capacity.workload)})"
        )
    return text


def _outcome(figures: Row) -> str:
    outcome, status = figures["outcome"], figures["final_status"]
    text = _OUTCOMES.get(outcome) or str(outcome).replace("_", " ").capitalize()
    if status:
        text += f" ({status})"
    if party := figures.get("ended_by"):
        text += f", ended by the {'device' if party == 'dut' else party}"
    if figures.get("bye_timed_out"):
        text += ", but hanging up failed: the BYE timed out"
    elif (bye := figures.get("bye_status") or 0) >= 300:
        text += f", but hanging up {'did not finish' if bye in _CHALLENGES else 'failed'}: the BYE got {bye}"
    remarks = [
        text,
        figures.get("late_answer") and "The answer came after the caller's timer had run out",
        figures.get("lost_in_dut")
        and f"The {figures['lost_in_dut']} went into the device and never came out",
    ]
    return ". ".join(filter(None, remarks)) + "."


def _delays(figures: Row) -> Iterator[tuple[str, str]]:
    known = [
        form.format(words.delay(figures[key]))
        for key, form in _DELAYS.items()
        if figures.get(key) is not None
    ]
    yield from (("" if place else "Delays", sentence) for place, sentence in enumerate(known))


def _time_spent(figures: Row) -> str:
    places = {"dut_delay_ms": "inside the device", "callee_delay_ms": "at the callee"}
    known = [
        f"{words.delay(figures[key])} {at}" for key, at in places.items() if figures.get(key) is not None
    ]
    return f"Set-up spent {words.listed(known)}." if known else ""


def _resent(exchange: Exchange) -> str:
    again = [one for one in exchange.messages if one["retransmission"]]
    responses = sum(bool(one["status"]) for one in again)
    counts = [(len(again) - responses, "request"), (responses, "response")]
    listed = words.listed([words.count(*one) for one in counts if one[0]])
    return f"{listed} {'was' if len(again) == 1 else 'were'} sent again, counting every hop." if again else ""


def _path(row: Row, facts: Facts) -> str:
    ends = (format_endpoint(facts.totals["hosts"][row[side]], row[f"{side}_port"]) for side in ("src", "dst"))
    return " > ".join(ends)


def _legs(exchange: Exchange, facts: Facts) -> Iterator[tuple[str, str]]:
    """Those with a Call-ID of their own, since the link to them may be a guess."""
    for leg in exchange.legs:
        if leg["call_id"] != exchange.call_id:
            link = "" if leg["linked_by"] is None else f", linked by {LINKS[leg['linked_by']]}"
            yield "Leg", leg["call_id"]
            yield "", _path(leg, facts) + link


def _streams(run: Run, exchange: Exchange, origin: int) -> Iterator[tuple[str, str]]:
    if not exchange.streams:
        return
    first_frames = [stream["frame"] for stream in exchange.streams]
    public = run.scan("streams").filter(pl.col("frame").is_in(first_frames)).collect()
    by_frame = {row["frame"]: row for row in public.to_dicts()}
    for stream in exchange.streams:
        row = by_frame[stream["frame"]]
        codec = row["codec"] or f"payload type {row['payload_type']}"
        start, end = ((stream[edge] - origin) / SECOND for edge in ("start", "end"))
        yield "RTP", _path(stream, run._facts) + (" (sent by the device)" if row["from_dut"] else "")
        yield (
            "",
            f"{codec}, SSRC 0x{row['ssrc']:08X}, {start:,.1f} to {end:,.1f} s, from frame {row['frame']}.",
        )
        yield "", _quality(row)
    yield "Key", _RTP_KEY + _MOS_KEY * bool(public["mos"].count())


def _quality(stream: Row) -> str:
    lost = f"{stream['lost']:,} lost" + (
        f" ({words.percent(stream['loss_pct'])})" if stream["lost"] > 0 else ""
    )
    parts = [words.count(stream["packets"], "packet"), lost]
    parts += [f"{stream[name]:,} {name}" for name in ("duplicates", "reordered") if stream[name]]
    for key, name in (("mean_jitter_ms", "jitter"), ("max_delta_ms", "longest gap")):
        if stream[key] is not None:
            parts.append(f"{name} {words.delay(stream[key])}")
    if stream["mos"] is not None:
        parts.append(f"MOS {stream['mos']:.1f}")
    return ", ".join(parts) + "."
