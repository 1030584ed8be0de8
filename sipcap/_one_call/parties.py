"""Who takes part in an exchange: the columns of its ladder."""

from dataclasses import dataclass, field

from sipcap._facts.facts import Facts
from sipcap._one_call.find import Exchange, Row
from sipcap._options import format_endpoint


@dataclass(eq=False)
class Party:
    address: str
    ports: list[int]
    role: str = ""
    # The frame in which each method last reached it.
    received: dict[int, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return format_endpoint(self.address, self.ports[0])


class Parties:
    """In the order met. A device that sends from another port than it listens on is one party."""

    def __init__(self, exchange: Exchange, facts: Facts, dut: list[str]) -> None:
        self._hosts: list[str] = facts.totals["hosts"]
        self._by_endpoint: dict[tuple[int, int], Party] = {}
        self.all: list[Party] = []
        for message in exchange.messages:
            self._meet(message)
        for leg in exchange.legs:
            if not leg["forwarded"]:
                self._of(leg, "dst").role = "callee"
        if exchange.legs:
            self._of(exchange.legs[0], "src").role = "caller"
        elif exchange.kind == "registration":
            self.all[0].role = "client"
        for party in self.all:
            if any(format_endpoint(party.address, port) in dut for port in party.ports):
                party.role = "DUT"

    def ends(self, row: Row) -> tuple[int, int]:
        """The places of a message's sender and receiver."""
        return self.all.index(self._of(row, "src")), self.all.index(self._of(row, "dst"))

    def _of(self, row: Row, side: str) -> Party:
        return self._by_endpoint[_endpoint(row, side)]

    def _meet(self, message: Row) -> None:
        client, server = ("dst", "src") if message["status"] else ("src", "dst")
        for side in (client, server):
            host, port = endpoint = _endpoint(message, side)
            if endpoint in self._by_endpoint:
                continue
            party = self._owner(message, host, server) if side == client else None
            if party is None:
                party = Party(self._hosts[host], [])
                self.all.append(party)
            party.ports.append(port)
            self._by_endpoint[endpoint] = party
        if not message["status"]:
            self._of(message, server).received[message["method"]] = message["frame"]

    def _owner(self, message: Row, host: int, server: str) -> Party | None:
        """Whose a new client port is: the one on that host that passes the request on, or the only one."""
        peer, method = self._by_endpoint.get(_endpoint(message, server)), message["method"]
        on_host = [party for party in self.all if party.address == self._hosts[host] and party is not peer]
        if forwarders := [party for party in on_host if method in party.received]:
            return max(forwarders, key=lambda party: party.received[method])
        return on_host[0] if len(on_host) == 1 else None


def _endpoint(row: Row, side: str) -> tuple[int, int]:
    return row[side], row[f"{side}_port"]
