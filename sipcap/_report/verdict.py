"""The top of the report: what was tested, what held, what gave out first and how far to trust it."""

import re
from datetime import UTC, datetime

from sipcap._charts.figures import limit_of
from sipcap._charts.panel import written
from sipcap._options import LIMIT_OF_CRITERION
from sipcap._present import totals, words
from sipcap._present.commands import extract_command
from sipcap._present.step_table import Row
from sipcap._report.markup import Html, joined, pairs, table, tag
from sipcap._report.numbers import number

_FAULTS = {
    "dut": "in the device under test",
    "callee": "at the callee, not in the DUT",
    "generator": "in the generator, not in the DUT",
    "capture": "in the capture, which lost packets",
    "unknown": "in the DUT or behind it",
}
_DOUBTS = {
    "snaplen": "packets cut short",
    "one_direction": "one direction only",
    "no_sip": "no SIP",
    "ramp": "load was a ramp",
    "ended_early": "capture ended early",
    "unexplained_pauses": "RTP pauses may be loss",
    "mirror_suspected": "the mirror may have lost RTP",
    "sar_no_overlap": "CPU not judged",
}


def header(summary: Row) -> Html:
    capture = summary["capture"]
    facts = [words.count(capture["packets"], "packet")]
    if (first := capture["first_time"]) is not None:
        began = f"{datetime.fromtimestamp(first, UTC):%Y-%m-%d %H:%M:%S} UTC"
        facts[:0] = [began, _duration(capture["last_time"] - first)]
    lines = [tag("p", tag("strong", totals.capture_name(summary)), " ", " · ".join(facts))]
    if device := totals.device(summary):
        lines.append(tag("p", device))
    return tag("header", *lines)


def _duration(seconds: float) -> str:
    if seconds > 5 * 3600:
        return f"{seconds / 3600:,.1f} h"
    return (
        f"{seconds / 60:.0f} min"
        if seconds > 900
        else f"{seconds:.0f} s"
        if seconds > 10
        else f"{seconds:.2g} s"
    )


def tiles(summary: Row) -> Html:
    shown = _capacity_tiles(summary["capacity"]) or _count_tiles(summary)
    if warnings := summary["warnings"]:
        names = list(dict.fromkeys(_DOUBTS.get(w["code"], w["code"].replace("_", " ")) for w in warnings))
        named = ", ".join(names[:3]) + (" and more" if len(names) > 3 else "")
        shown.append(
            _tile(".doubt.words", "How far to trust it", words.count(len(warnings), "warning"), named)
        )
    else:
        shown.append(_tile(".words", "How far to trust it", "No warnings", ""))
    return tag("div.tiles", *shown)


def _tile(classes: str, label: str, value: str, detail: str) -> Html:
    return tag(f"div.tile{classes}", label, tag("strong", value), detail)


def _capacity_tiles(capacity: Row) -> list[Html]:
    unit, held, broke = (
        words.unit(capacity["axis"], capacity.get("workload")),
        capacity["load"],
        capacity["next_load"],
    )
    if capacity["axis"] == "burst_size":
        unit += " in one burst"
    shown = []
    if held is not None:
        shown.append(_tile(".held", "Held at least" if broke is None else "Held", words.load(held), unit))
    if broke is not None:
        shown.append(_tile(".broke", "Gave out at", words.load(broke), unit))
    fault = _FAULTS.get(capacity["attributed_to"], "")
    if capacity["limited_by"]:
        first = words.listed([words.criterion(name) for name in capacity["limited_by"][:2]])
        shown.append(_tile(".words", "First to go", words.capitalised(first), fault))
    elif fault:
        party = words.PARTIES.get(capacity["attributed_to"], "test bench")
        shown.append(_tile(".words", "First to go", f"The {party}", "the DUT's limit was not reached"))
    elif shown and capacity["status"] == "not_reached":
        shown.append(_tile(".words", "First to go", "Nothing", "no limit was reached"))
    return shown


def _count_tiles(summary: Row) -> list[Html]:
    shown = []
    for label, success in (("Calls", "answered"), ("Registrations", "registered")):
        if (part := summary[label.lower()])["attempts"]:
            shown.append(
                _tile("", label, number(part["attempts"]), f"{part['outcomes'][success]:,} {success}")
            )
    if (srd := summary["calls"]["srd_ms"])["count"]:
        shown.append(_tile("", "Call set-up time", words.delay(srd["p50"]), "median"))
    if (media := summary["media"])["streams"]:
        lost = f"{media['lost']:,} of {media['packets'] + media['lost']:,} packets lost"
        shown.append(_tile("", "RTP streams", number(media["streams"]), lost))
    return shown


def reasons(summary: Row) -> Html:
    verdict = summary["verdict"]
    return pairs(
        [
            ("What happened", _unbroken(verdict["first_to_go"])),
            ("Whose limit", _unbroken(verdict["fault"])),
            (
                "Evidence",
                _unbroken(" ".join(f"{one['what']} (frame {one['frame']})." for one in verdict["evidence"])),
            ),
            ("Nodes", " ".join(verdict.get("nodes", [])) or None),
            ("Incidents", " ".join(verdict.get("incidents", [])[:10]) or None),
            ("Packets", tag("code", command) if (command := extract_command(summary)) else None),
            ("Next test", verdict["next_test"]),
        ]
    )


def _unbroken(text: str | None) -> Html | None:
    """Keeps a figure on the same line as its unit."""
    parts = re.split(r"([\d.,]+ m?s\b|frame \d+)", text or "")
    return joined(tag("span.short", part) if index % 2 else part for index, part in enumerate(parts)) or None


def limits(summary: Row) -> Html:
    """Each criterion's bracket, the first to give out at the top."""
    capacity = summary["capacity"]
    if not capacity["criteria"]:
        return Html()
    unit = words.unit(capacity["axis"], capacity.get("workload"))
    criteria = sorted(capacity["criteria"], key=lambda one: (one["next_load"] is None, one["next_load"] or 0))
    rows = [
        [
            tag("span.short", words.capitalised(words.criterion(one["name"]))),
            tag("span.short", _limit(summary, one["name"])),
            number(None) if one["load"] is None else tag("span.held", words.load(one["load"])),
            number(None) if one["next_load"] is None else tag("span.broke", words.load(one["next_load"])),
            tag("span.note", one["reason"]) if one["next_load"] is None else one["reason"],
        ]
        for one in criteria
    ]
    note = tag("p.note", "A time also gives out below its default limit if its median leaps.")
    return joined([table(["Criterion", "Limit", f">Held|{unit}", f">Gave out|{unit}", "Why"], rows), note])


def _limit(summary: Row, criterion: str) -> str:
    limit = limit_of(summary, criterion)
    if limit is None:
        return "its ceiling" if criterion == "cpu" else "a sharp rise"
    if criterion not in LIMIT_OF_CRITERION:
        return f"{limit:g}"
    return (
        f"p95 {written(limit, 'ms')}"
        if LIMIT_OF_CRITERION[criterion].endswith("_ms")
        else written(limit, "%")
    )


def trust(summary: Row) -> Html:
    warnings = [tag("li.doubt", one["message"]) for one in summary["warnings"]]
    items = joined([*warnings, *(tag("li", note) for note in summary["verdict"]["notes"])])
    return items and tag("ul", items)
