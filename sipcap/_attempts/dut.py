"""Which endpoints are the device under test."""

from dataclasses import dataclass

import polars as pl

from sipcap._facts.codes import TRANSPORTS, endpoint
from sipcap._facts.facts import Facts
from sipcap._options import parse_endpoint
from sipcap.errors import SipcapError

# A cluster's members, or a registrar beside a proxy, each get at least this share of the busiest's attempts.
_MEMBER_SHARE = 0.1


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

    def receives(self, side: str = "dst") -> pl.Expr:
        return endpoint(side).is_in(self.endpoints).fill_null(False)


def find_dut(facts: Facts, given: list[str]) -> Dut:
    hops = _hops(facts)
    if given == ["none"]:
        endpoints = []
    elif given:
        endpoints = [one for text in given for one in _matching(text, hops, facts)]
    else:
        endpoints = _inferred(hops.filter("first_hop"))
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


def _hops(facts: Facts) -> pl.DataFrame:
    """Attempts by sender and receiver, busiest first."""
    legs, registrations = facts.tables["legs"], facts.tables["registrations"]
    forwarded = facts.tables["request_legs"].filter(pl.col("depth") > 0)
    parts = [
        legs.select("src", "start", "transport", to=endpoint("dst"), first_hop=pl.col("depth") == 0),
        registrations.select("src", "start", "transport", to=endpoint("dst"), first_hop=True),
        forwarded.select("src", "start", "transport", to=endpoint("dst"), first_hop=False),
    ]
    counted = pl.concat(parts).group_by("src", "to", "transport", "first_hop").agg(pl.len(), pl.min("start"))
    return counted.sort("len", "start", "to", descending=[True, False, False]).collect()


def _inferred(first_hops: pl.DataFrame) -> list[int]:
    receivers = first_hops.group_by("to", maintain_order=True).agg(
        pl.sum("len"), pl.min("start"), main_sender=pl.first("src")
    )
    receivers = receivers.filter(pl.col("len") >= _MEMBER_SHARE * pl.max("len"))
    chosen: list[int] = []
    for receiver, _, _, sender in receivers.sort("len", "start", descending=[True, False]).head(64).rows():
        # What the DUT itself calls is a callee, even where the legs could not be joined.
        if sender not in [one >> 16 for one in chosen]:
            chosen.append(receiver)
    return chosen


def _matching(text: str, hops: pl.DataFrame, facts: Facts) -> list[int]:
    address, port = parse_endpoint(text)
    receivers: list[int] = hops["to"].unique(maintain_order=True).to_list()
    hosts = facts.totals["hosts"]
    found = [one for one in receivers if hosts[one >> 16] == address and port in (None, one & 0xFFFF)]
    if receivers and not found:
        busiest = ", ".join(facts.endpoint_name(one) for one in receivers[:3])
        raise SipcapError(
            f"--dut {text} received no INVITE or REGISTER in {facts.names[0]}. These did: {busiest}. "
            "Give one of them, or leave --dut out."
        )
    return found
