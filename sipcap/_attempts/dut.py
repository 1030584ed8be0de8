"""Which endpoints are the device under test: every SIP element between the generator and the final callee."""

from dataclasses import dataclass

import polars as pl

from sipcap._attempts.hops import busiest_first
from sipcap._attempts.unread_entries import unread_entries, unread_hops
from sipcap._facts.codes import TRANSPORTS, endpoint
from sipcap._facts.facts import Facts
from sipcap._options import parse_endpoint
from sipcap._tuning import FEWEST_ATTEMPTS, MINOR_SHARE
from sipcap.errors import SipcapError


@dataclass(frozen=True)
class Dut:
    """Without endpoints the test is of the generator alone, or there is no SIP."""

    endpoints: list[int]
    names: list[str]
    inferred: bool
    transports: list[str]
    # Its Server or User-Agent header.
    software: str | None

    @property
    def hosts(self) -> list[int]:
        return [one >> 16 for one in self.endpoints]

    def receives(self) -> pl.Expr:
        return endpoint("dst").is_in(self.endpoints)


def find_dut(facts: Facts, hops: pl.DataFrame, given: list[str]) -> Dut:
    """`hops` are those of `count_hops`."""
    if (unread := unread_hops(facts)).height:
        hops = _with_unread(hops, unread if given else unread_entries(unread, hops.filter("first_hop")))
    if given == ["none"]:
        endpoints = []
    elif given:
        endpoints = [one for text in given for one in _matching(text, hops, facts)]
    else:
        loaded = _without_keep_alives(hops)
        entries = _entries(loaded.filter("first_hop"))
        endpoints = entries + sorted(
            _inner_nodes(loaded.filter(~pl.col("first_hop")), entries), key=facts.endpoint_name
        )
    endpoints = list(dict.fromkeys(endpoints))
    agents = {host << 16 | port: name for host, port, name in facts.totals["agents"]}
    transports = hops.filter(pl.col("to").is_in(endpoints))["transport"].unique().sort()
    return Dut(
        endpoints,
        names=[facts.endpoint_name(one) for one in endpoints],
        inferred=not given,
        transports=[TRANSPORTS[code] for code in transports],
        software=next((agents[one] for one in endpoints if one in agents), None),
    )


def _with_unread(hops: pl.DataFrame, unread: pl.DataFrame) -> pl.DataFrame:
    rows = unread.with_columns(
        transport=TRANSPORTS.index("tls"), first_hop=True, kind=pl.lit("calls"), forwarded=0
    ).select(pl.col(name).cast(dtype) for name, dtype in hops.schema.items())
    return busiest_first(pl.concat([hops, rows]))


def _without_keep_alives(hops: pl.DataFrame) -> pl.DataFrame:
    """Other requests name the DUT only where they are most of the traffic, and many."""
    others = hops.filter(pl.col("kind") != "requests")
    requests = hops.filter(kind="requests", first_hop=True)["len"].sum()
    return hops if requests > max(others["len"].sum(), FEWEST_ATTEMPTS / MINOR_SHARE) else others


def _entries(first_hops: pl.DataFrame) -> list[int]:
    receivers = first_hops.group_by("to", maintain_order=True).agg(
        pl.sum("len"), pl.min("start"), main_sender=pl.first("src")
    )
    # Minor receivers are strays, unless together they are not minor.
    minor = pl.col("len") < MINOR_SHARE * pl.max("len")
    receivers = receivers.filter(~minor | (pl.col("len").filter(minor).sum() > MINOR_SHARE * pl.sum("len")))
    chosen: list[int] = []
    hosts: set[int] = set()
    for receiver, _, _, sender in receivers.sort("len", "start", descending=[True, False]).rows():
        # What the DUT itself calls is a callee, even where the legs could not be joined.
        if sender not in hosts:
            chosen.append(receiver)
            hosts.add(receiver >> 16)
    return chosen


def _inner_nodes(later_hops: pl.DataFrame, entries: list[int]) -> list[int]:
    """Behind the entries, those that pass requests on, and registrars, which are nobody's callee."""
    receivers = later_hops.group_by("to", maintain_order=True).agg(
        passes_on=pl.sum("forwarded") >= MINOR_SHARE * pl.sum("len"),
        registrar=(pl.col("kind") == "registrations").all(),
        senders=pl.col("src"),
    )
    waiting = receivers.filter(pl.col("passes_on") | pl.col("registrar")).select("to", "senders").rows()
    nodes: list[int] = []
    hosts = {one >> 16 for one in entries}
    while reached := [node for node, senders in waiting if hosts.intersection(senders)]:
        nodes += reached
        waiting = [(node, senders) for node, senders in waiting if not hosts.intersection(senders)]
        hosts |= {node >> 16 for node in reached}
    return nodes


def _matching(text: str, hops: pl.DataFrame, facts: Facts) -> list[int]:
    address, port = parse_endpoint(text)
    receivers: list[int] = hops["to"].unique(maintain_order=True).to_list()
    hosts = facts.totals["hosts"]
    found = [one for one in receivers if hosts[one >> 16] == address and port in (None, one & 0xFFFF)]
    if not found:
        # A container's published port need not be its own.
        behind = {host for alias, host in facts.aliases if alias == address}
        found = [one for one in receivers if hosts[one >> 16] in behind]
        found = [one for one in found if one & 0xFFFF == port] or found
    if receivers and not found:
        busiest = ", ".join(facts.endpoint_name(one) for one in receivers[:3])
        raise SipcapError(
            f"--dut {text} received no INVITE, REGISTER or other new request in {facts.names[0]}. "
            f"These did: {busiest}. Give one of them, or leave --dut out."
        )
    return found
