"""Where a generator's SIP goes in TLS that could not be read. Without them, a callee looks like the DUT."""

import polars as pl

from sipcap._facts.codes import endpoint
from sipcap._facts.facts import Facts
from sipcap._tuning import JUDGED_ATTEMPTS

SIP_PORTS = (5060, 5061)


def unread_hops(facts: Facts) -> pl.DataFrame:
    """By sender and receiver. `len` counts the records that could be requests, or else the connections."""
    unread = facts.tables["connections"].filter(
        pl.col("tls") & (~pl.col("decrypted") | (pl.col("unread_requests") > 0))
    )
    hops = unread.group_by("src", to=endpoint("dst")).agg(
        pl.min("start"), pl.all("opened"), len=pl.col("unread_requests").clip(1).sum()
    )
    return hops.sort("start", "to", "src").collect()


def unread_entries(unread: pl.DataFrame, first_hops: pl.DataFrame) -> pl.DataFrame:
    """The ways in: to SIP's ports, or to a host that sends about as much SIP on in the clear."""
    host = (pl.col("to") // 65536).alias("host")
    sent = dict(first_hops.group_by("src").agg(pl.sum("len")).rows())
    first_reached = dict(first_hops.group_by(host).agg(pl.min("start")).rows())
    receivers = unread.group_by("to", maintain_order=True).agg(
        pl.sum("len"), pl.min("start"), pl.all("opened"), sender=pl.col("src").get(pl.col("len").arg_max())
    )
    entries, hosts = [], set()
    for to, count, start, opened, sender in receivers.rows():
        passed_on = sent.get(to >> 16, 0)
        could_be_sip = to & 0xFFFF in SIP_PORTS or 0 < passed_on <= 2 * count
        # A DUT's own connection to the next hop opens after its first request has come.
        is_onward = sender in hosts or (
            sender in first_reached and (not passed_on or (opened and start > first_reached[sender]))
        )
        if could_be_sip and count >= JUDGED_ATTEMPTS and not is_onward:
            hosts.add(to >> 16)
            # It must outweigh the hop behind it.
            entries.append((sender, to, start, max(count, passed_on + 1)))
    return pl.DataFrame(entries, ["src", "to", "start", "len"], orient="row")
